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
  # Only GNU ld can drop unused code at this step: gold refuses, and lld drops the unwind tables too,
  # without which a panic would abort. What they keep, a program's own --gc-sections drops.
  execute_process(COMMAND "${CMAKE_LINKER}" --version OUTPUT_VARIABLE linker)
  if(linker MATCHES "^GNU ld")
    list(APPEND roots --gc-sections)
  endif()
  # The linker keeps the undefined names of the code that it drops, and makes the weak ones strong,
  # which would break another library's weak use of them. So of unneeded names, only Rust's stay.
  set(stripping --strip-unneeded --keep-symbol=_R* --keep-symbol=_ZN*)
  # Every Rust library has a section group of the same name, and a program keeps only the first.
  # Ours has turned local, so it can neither stand in for another nor be replaced: it is ungrouped.
  list(APPEND stripping --remove-section=.group)
  # A name that one object hides is hidden once they are linked. So a plug-in exports none of the
  # API, and uses its own copy whatever dlopen's flags are.
  list(TRANSFORM functions REPLACE ".+" "__asm__(\".hidden \\0\")" OUTPUT_VARIABLE hiding)
  # Rust's constructors have the flag "retain", which only an object of GNU's ABI may use. lld takes
  # the ABI from its first input. With another, gold would leave out some of a program's constructors.
  if(linker MATCHES "LLD")
    list(APPEND hiding "__attribute__((used, retain)) static const char gnu_abi = 0")
  endif()
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/hidden.c" CONTENT "${hiding};\n")
  add_library(mapmoor_hidden OBJECT "${PROJECT_BINARY_DIR}/hidden.c")
  target_compile_options(mapmoor_hidden PRIVATE -fno-lto)
  add_custom_command(
    OUTPUT "${object}"
    COMMAND "${CMAKE_LINKER}" -r ${roots} "$<TARGET_OBJECTS:mapmoor_hidden>" "${archive}"
            -o "${object}"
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

# For the C++ headers. In a folder with no C++ compiler the feature would be an error, if any other
# folder of the project had one.
set(has_cxx "$<BOOL:$<CXX_COMPILER_ID>>")
set(wants_cxx "$<NOT:$<BOOL:$<TARGET_PROPERTY:MAPMOOR_C_API_ONLY>>>")
foreach(library mapmoor_shared mapmoor_static)
  target_compile_features(${library} INTERFACE "$<$<AND:${has_cxx},${wants_cxx}>:cxx_std_17>")
  target_include_directories(
    ${library} INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                         "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
endforeach()
add_library(mapmoor::mapmoor ALIAS mapmoor_shared)
add_library(mapmoor::static ALIAS mapmoor_static)
