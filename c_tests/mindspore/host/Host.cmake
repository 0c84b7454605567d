# mindspore_programs(<source>)
# Builds <name>_mapmoor, and <name>_original if MAPMOOR_ORIGINALS has the file, which is not ours to
# ship.
function(mindspore_programs source)
  cmake_path(GET source STEM name)
  find_package(Threads REQUIRED)
  add_library(${name} OBJECT "${source}")
  target_link_libraries(${name} PUBLIC Threads::Threads)
  target_include_directories(${name} PUBLIC "${CMAKE_CURRENT_FUNCTION_LIST_DIR}"
                                            "${MAPMOOR_SOURCE_DIR}/adapters/mindspore/class")
  add_executable(${name}_mapmoor)
  target_link_libraries(${name}_mapmoor PRIVATE ${name} mapmoor::mindspore)
  set(original "$ENV{MAPMOOR_ORIGINALS}/mindspore/graph_shared_memory.cc")
  if(EXISTS "${original}")
    add_executable(${name}_original "${original}")
    target_link_libraries(${name}_original PRIVATE ${name})
  endif()
endfunction()
