mapmoor_source_adapter(executorch mmap_data_loader.cpp)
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
add_library(mapmoor_executorch MODULE preload.cpp)
target_link_libraries(mapmoor_executorch PRIVATE mapmoor::executorch)
target_compile_features(mapmoor_executorch PRIVATE cxx_std_17)
target_include_directories(mapmoor_executorch SYSTEM PRIVATE ${EXECUTORCH_INCLUDE_DIRS})
# Without the host's log it needs no symbol of the host's, which Python loads long after it.
target_compile_definitions(mapmoor_executorch PRIVATE C10_USING_CUSTOM_GENERATED_MACROS
                                                      ET_LOG_ENABLED=0)
mapmoor_preloadable(mapmoor_executorch CXX "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
# See preload.cpp, which has one form of `operator delete`.
target_compile_options(mapmoor_executorch PRIVATE -fno-sized-deallocation)
target_link_options(mapmoor_executorch PRIVATE LINKER:--wrap=mapmoor_loader_open,--wrap=_ZdlPv)
mapmoor_install_drop_in(mapmoor_executorch "ExecuTorch ${executorch_VERSION}")
