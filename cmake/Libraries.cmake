# mapmoor::mapmoor and mapmoor::static, both from the one archive that cargo builds.

include("${CMAKE_CURRENT_LIST_DIR}/Functions.cmake")

set(header "${PROJECT_SOURCE_DIR}/include/mapmoor.h")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
mapmoor_functions(functions "${header}")

mapmoor_cargo_staticlib(mapmoor_rust mapmoor)
get_target_property(archive mapmoor_rust IMPORTED_LOCATION)

mapmoor_rust_library(mapmoor_shared SHARED mapmoor_rust
                     MAP "${CMAKE_CURRENT_LIST_DIR}/mapmoor.map" EXPORTS ${functions})
# The ABI only grows, so the SONAME never changes.
set_target_properties(mapmoor_shared PROPERTIES EXPORT_NAME mapmoor OUTPUT_NAME mapmoor
                                                VERSION ${PROJECT_VERSION} SOVERSION 1)

if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  # One object in which only the API is global. Cargo's archive would clash with any other Rust
  # library in the program, and is ten times the size.
  set(object "${PROJECT_BINARY_DIR}/mapmoor.o")
  list(TRANSFORM functions PREPEND --undefined= OUTPUT_VARIABLE roots)
  # The linker keeps the undefined names of the code that it drops, and makes the weak ones strong,
  # which would break another library's weak use of them. So of unneeded names, only Rust's stay.
  set(stripping --strip-unneeded --keep-symbol=_R* --keep-symbol=_ZN*)
  # A name that one object hides is hidden once they are linked. So a plug-in exports none of the
  # API, and uses its own copy whatever dlopen's flags are.
  list(TRANSFORM functions REPLACE ".+" "__asm__(\".hidden \\0\")" OUTPUT_VARIABLE hiding)
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/hidden.c" CONTENT "${hiding};\n")
  add_library(mapmoor_hidden OBJECT "${PROJECT_BINARY_DIR}/hidden.c")
  target_compile_options(mapmoor_hidden PRIVATE -fno-lto)
  add_custom_command(
    OUTPUT "${object}"
    COMMAND "${CMAKE_LINKER}" -r --gc-sections --force-group-allocation ${roots}
            "$<TARGET_OBJECTS:mapmoor_hidden>" "${archive}" -o "${object}"
    COMMAND "${CMAKE_OBJCOPY}" --wildcard --keep-global-symbol=mapmoor_* ${stripping}
            --remove-section=.llvmbc --remove-section=.llvmcmd "${object}"
    DEPENDS "${archive}" "${header}" mapmoor_hidden
    VERBATIM)
  add_library(mapmoor_static STATIC "${object}")
  set_target_properties(mapmoor_static PROPERTIES LINKER_LANGUAGE C)
else()
  # Other linkers have no such step, so cargo's archive takes the place of an empty one.
  set(stub "${PROJECT_BINARY_DIR}/mapmoor_static.c")
  file(CONFIGURE OUTPUT "${stub}" CONTENT "int mapmoor_static;\n")
  set_source_files_properties("${stub}" PROPERTIES OBJECT_DEPENDS "${archive}")
  add_library(mapmoor_static STATIC "${stub}")
  add_custom_command(
    TARGET mapmoor_static POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E copy "${archive}" "$<TARGET_FILE:mapmoor_static>"
    VERBATIM)
endif()
add_dependencies(mapmoor_static mapmoor_rust_cargo)
target_link_libraries(mapmoor_static INTERFACE ${MAPMOOR_SYSTEM_LIBRARIES})
set_target_properties(mapmoor_static PROPERTIES EXPORT_NAME static)
if(NOT MSVC) # There, mapmoor.lib is the DLL's import library.
  set_target_properties(mapmoor_static PROPERTIES OUTPUT_NAME mapmoor)
endif()

foreach(library mapmoor_shared mapmoor_static)
  target_include_directories(
    ${library} INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                         "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
endforeach()
add_library(mapmoor::mapmoor ALIAS mapmoor_shared)
add_library(mapmoor::static ALIAS mapmoor_static)
