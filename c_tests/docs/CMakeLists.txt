if(CMAKE_CROSSCOMPILING OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

foreach(check reference_is_current links_lead_somewhere)
  mapmoor_add_shell_test(docs.${check} docs.sh ${check})
endforeach()

file(GLOB pages CONFIGURE_DEPENDS "${MAPMOOR_SOURCE_DIR}/README.md" "${MAPMOOR_SOURCE_DIR}/docs/*.md")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
execute_process(
  COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/extract.py" "${MAPMOOR_SOURCE_DIR}"
          "${CMAKE_CURRENT_BINARY_DIR}"
  OUTPUT_VARIABLE examples COMMAND_ERROR_IS_FATAL ANY)
include("${MAPMOOR_SOURCE_DIR}/cmake/ExecuTorchHost.cmake")

foreach(example ${examples})
  cmake_path(GET example STEM name)
  file(READ "${example}" code)
  if(code MATCHES "MPI_")
    mapmoor_add_shell_test(docs.${name} docs.sh mpi_example "${example}")
  elseif(code MATCHES "executorch" AND NOT TARGET executorch_host)
    mapmoor_missing_host(docs.${name} "no ExecuTorch; run scripts/need executorch")
  else()
    add_executable(docs_${name} "${example}")
    target_link_libraries(docs_${name} PRIVATE mapmoor::mapmoor)
    if(code MATCHES "executorch")
      target_link_libraries(docs_${name} PRIVATE executorch_host)
    endif()
    mapmoor_add_shell_test(docs.${name} docs.sh example $<TARGET_FILE:docs_${name}>)
  endif()
endforeach()

# The CMake examples name only targets that the package has.
foreach(page IN LISTS pages)
  file(READ "${page}" text)
  string(REGEX MATCHALL "PRIVATE mapmoor::[a-z0-9]+" uses "${text}")
  foreach(use IN LISTS uses)
    string(REPLACE "PRIVATE " "" target "${use}")
    if(NOT TARGET ${target})
      message(SEND_ERROR "${page} names ${target}, which the package lacks")
    endif()
  endforeach()
endforeach()
