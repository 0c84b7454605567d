# The real ExecuTorch runtime, for the tests, examples and benchmarks. Not part of the package.
# Defines the target executorch_host if `scripts/need executorch` has run.

if(CMAKE_CROSSCOMPILING OR TARGET executorch_host)
  return()
endif()
find_package(executorch CONFIG QUIET HINTS "${MAPMOOR_DEPS}/executorch/executorch")
if(NOT executorch_FOUND)
  return()
endif()

# Not the package's own targets, which need CMake 3.28, nor its list, which needs a GPU's libraries.
add_library(executorch_host INTERFACE)
target_include_directories(executorch_host SYSTEM INTERFACE ${EXECUTORCH_INCLUDE_DIRS})
target_include_directories(executorch_host INTERFACE "${MAPMOOR_SOURCE_DIR}/examples/executorch")
target_compile_definitions(executorch_host INTERFACE ${EXECUTORCH_COMPILE_DEFINITIONS})
target_link_directories(executorch_host INTERFACE "${EXECUTORCH_RUNTIME_LIBRARY_DIR}")
# Kernels and back ends register themselves when they are loaded.
target_link_options(executorch_host INTERFACE $<$<PLATFORM_ID:Linux>:LINKER:--no-as-needed>)
target_link_libraries(
  executorch_host INTERFACE -lexecutorch -lexecutorch_threadpool -lexecutorch_kernels_optimized
                            -lexecutorch_kernels_quantized -lexecutorch_backend_xnnpack)

# executorch_programs(<name> <source>)
# Builds one unchanged source twice: <name>_stock, and <name>_mapmoor with the drop-in linked.
function(executorch_programs name source)
  if(NOT TARGET executorch_drop_in)
    add_library(executorch_drop_in OBJECT)
    target_link_libraries(executorch_drop_in PRIVATE executorch_host mapmoor::executorch)
  endif()
  add_library(${name} OBJECT "${source}")
  target_link_libraries(${name} PUBLIC executorch_host)
  add_executable(${name}_stock)
  target_link_libraries(${name}_stock PRIVATE ${name})
  add_executable(${name}_mapmoor)
  target_link_libraries(${name}_mapmoor PRIVATE ${name} executorch_drop_in)
endfunction()
