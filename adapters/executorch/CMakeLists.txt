mapmoor_source_adapter(executorch cache.cpp cache_descriptors.hpp cache_host.hpp
                       file_data_loader.cpp mmap_data_loader.cpp)
# If these files are in a static library, nothing makes the linker take them: ExecuTorch's own
# definitions satisfy it. So each has a function to ask for. As libraries, unlike as options, the
# requests reach the final program under every CMake policy.
if(MSVC)
  set(request -INCLUDE:)
elseif(APPLE)
  set(request -Wl,-u,_)
else()
  set(request -Wl,-u,)
endif()
foreach(file cache file_data_loader mmap_data_loader)
  target_link_libraries(mapmoor_executorch_source INTERFACE ${request}mapmoor_executorch_${file})
endforeach()
# The static library is one object, so a program gets just the parts that it calls only if its linker
# drops the rest. MSVC's does that by itself.
if(APPLE)
  target_link_libraries(mapmoor_executorch_source INTERFACE -Wl,-dead_strip)
elseif(NOT MSVC)
  target_link_libraries(mapmoor_executorch_source INTERFACE -Wl,--gc-sections)
endif()
install(DIRECTORY include/ TYPE INCLUDE)
foreach(library mapmoor_shared mapmoor_static)
  target_include_directories(${library}
                             INTERFACE "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
endforeach()

if(NOT MAPMOOR_DROP_INS OR NOT CMAKE_SYSTEM_NAME MATCHES "Linux|Android")
  return()
endif()
find_package(executorch CONFIG QUIET)
if(NOT executorch_FOUND)
  message(STATUS "No libmapmoor_executorch.so: set executorch_DIR to build it")
  return()
endif()

enable_language(CXX)
add_library(mapmoor_executorch MODULE host_log.cpp preload.cpp ../preload/search.c)
target_link_libraries(mapmoor_executorch PRIVATE mapmoor::executorch)
target_include_directories(mapmoor_executorch SYSTEM PRIVATE ${EXECUTORCH_INCLUDE_DIRS})
target_compile_definitions(mapmoor_executorch PRIVATE C10_USING_CUSTOM_GENERATED_MACROS _GNU_SOURCE)
mapmoor_preloadable(mapmoor_executorch CXX "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
# See preload.cpp, which has one form of `operator delete`.
target_compile_options(mapmoor_executorch PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-sized-deallocation>)
foreach(name mapmoor_cache_is_wanted mapmoor_loader_maps_models mapmoor_loader_open _ZdlPv)
  target_link_options(mapmoor_executorch PRIVATE LINKER:--wrap=${name})
endforeach()
mapmoor_install_drop_in(mapmoor_executorch "ExecuTorch ${executorch_VERSION}")

# The host's functions, by which `mapmoor run` knows this release once it has left its wheel.
set(host "${EXECUTORCH_RUNTIME_LIBRARY_DIR}/libexecutorch.so")
if(EXISTS "${host}")
  execute_process(COMMAND "${CMAKE_NM}" --dynamic --defined-only --portability "${host}"
                  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "_Z[^ \n]+ T " functions "${symbols}")
  string(REGEX REPLACE " T ;?" "\n" functions "${functions}")
  file(CONFIGURE OUTPUT libmapmoor_executorch.functions CONTENT "${functions}")
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/libmapmoor_executorch.functions"
          DESTINATION "${MAPMOOR_DROP_IN_DIR}")
endif()
