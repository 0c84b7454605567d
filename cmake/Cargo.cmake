# Builds crates of the Cargo workspace. They share one target folder, so a dependency builds once.

include("${CMAKE_CURRENT_LIST_DIR}/RustTarget.cmake")

find_program(MAPMOOR_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" NO_CMAKE_FIND_ROOT_PATH)
if(NOT MAPMOOR_CARGO)
  message(FATAL_ERROR "mapmoor needs Rust's cargo; install it, or name it with -DMAPMOOR_CARGO=")
endif()
cmake_path(GET MAPMOOR_CARGO PARENT_PATH rust_programs)
find_program(MAPMOOR_RUSTC rustc HINTS "${rust_programs}" NO_CMAKE_FIND_ROOT_PATH REQUIRED)
if(NOT MAPMOOR_RUST_TARGET)
  mapmoor_rust_target(MAPMOOR_RUST_TARGET)
endif()
set(MAPMOOR_RUST_TARGET "${MAPMOOR_RUST_TARGET}" CACHE STRING "Rust target; empty for this machine")
set(MAPMOOR_CARGO_PROFILE release CACHE STRING "Cargo profile: release or dev")
set(MAPMOOR_CARGO_FLAGS "" CACHE STRING "More arguments for cargo, as a list")
set(MAPMOOR_CARGO_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Cargo's target folder")

# What Rust's standard library needs from the system.
if(WIN32)
  set(MAPMOOR_SYSTEM_LIBRARIES advapi32 bcrypt dbghelp ntdll userenv ws2_32)
elseif(APPLE)
  set(MAPMOOR_SYSTEM_LIBRARIES "")
elseif(ANDROID)
  set(MAPMOOR_SYSTEM_LIBRARIES dl m)
else()
  set(MAPMOOR_SYSTEM_LIBRARIES pthread dl m rt)
endif()

# Debian's musl-gcc has only glibc's unwinder, so libraries take the one that comes with Rust. And
# the static position-independent programs that it links crash.
set(MAPMOOR_RUSTC_LIBRARY_FLAGS "")
set(MAPMOOR_RUSTC_PROGRAM_FLAGS "")
if(MAPMOOR_RUST_TARGET MATCHES "-musl")
  execute_process(COMMAND "${MAPMOOR_RUSTC}" --print target-libdir --target ${MAPMOOR_RUST_TARGET}
                  OUTPUT_VARIABLE rust_libraries OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
  if(NOT EXISTS "${rust_libraries}/self-contained/libunwind.a")
    message(FATAL_ERROR "mapmoor cannot build for musl without Rust's libraries for it; "
                        "run: rustup target add ${MAPMOOR_RUST_TARGET}")
  endif()
  set(MAPMOOR_RUSTC_LIBRARY_FLAGS -- "-Lnative=${rust_libraries}/self-contained" -lstatic=unwind)
  set(MAPMOOR_RUSTC_PROGRAM_FLAGS -- -Crelocation-model=static)
endif()

# Adds `target`, which runs `cargo rustc` with the remaining arguments and copies the `file` that
# it makes into the current build folder. Cargo decides what is out of date.
function(_mapmoor_cargo target file)
  set(flags --locked --profile ${MAPMOOR_CARGO_PROFILE} --target-dir "${MAPMOOR_CARGO_DIR}")
  if(MAPMOOR_RUST_TARGET)
    list(APPEND flags --target ${MAPMOOR_RUST_TARGET}
         --config "target.${MAPMOOR_RUST_TARGET}.linker='${CMAKE_C_COMPILER}'")
  endif()
  string(REGEX REPLACE "^dev$" debug profile ${MAPMOOR_CARGO_PROFILE})
  set(built "${MAPMOOR_CARGO_DIR}/${MAPMOOR_RUST_TARGET}/${profile}/${file}")
  set(copy "${CMAKE_CURRENT_BINARY_DIR}/rust/${file}")
  # Ninja must be told what makes a library. CMake warns about installing a byproduct.
  set(byproducts "")
  if("--lib" IN_LIST ARGN)
    set(byproducts BYPRODUCTS "${copy}")
  endif()
  add_custom_target(
    ${target}
    # An outer make's job server is closed to this command, which cargo would warn about.
    COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS --unset=MFLAGS
            "${MAPMOOR_CARGO}" rustc ${flags} ${MAPMOOR_CARGO_FLAGS} ${ARGN}
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${built}" "${copy}"
    ${byproducts}
    WORKING_DIRECTORY "${mapmoor_SOURCE_DIR}"
    USES_TERMINAL VERBATIM)
  set_target_properties(${target} PROPERTIES MAPMOOR_FILE "${copy}")

  # One at a time: cargo locks its target folder, and complains while it waits for the lock.
  get_property(previous GLOBAL PROPERTY MAPMOOR_LAST_CARGO_TARGET)
  if(previous)
    add_dependencies(${target} ${previous})
  endif()
  set_property(GLOBAL PROPERTY MAPMOOR_LAST_CARGO_TARGET ${target})
endfunction()

# mapmoor_cargo_staticlib(<target> <package> [cargo arguments...])
# Makes <target>, a library to link: the package's library, with Rust's own inside.
function(mapmoor_cargo_staticlib target package)
  string(REPLACE "-" "_" crate ${package})
  _mapmoor_cargo(
    ${target}_cargo ${CMAKE_STATIC_LIBRARY_PREFIX}${crate}${CMAKE_STATIC_LIBRARY_SUFFIX}
    --package ${package} --lib --crate-type staticlib ${ARGN} ${MAPMOOR_RUSTC_LIBRARY_FLAGS})
  get_target_property(archive ${target}_cargo MAPMOOR_FILE)
  add_library(${target} STATIC IMPORTED GLOBAL)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${archive}")
  target_link_libraries(${target} INTERFACE ${MAPMOOR_SYSTEM_LIBRARIES})
  add_dependencies(${target} ${target}_cargo)
endfunction()

# mapmoor_cargo_program(<target> <package> <binary> [cargo arguments...])
# Builds the package's binary, and installs it in bin.
function(mapmoor_cargo_program target package binary)
  _mapmoor_cargo(${target} ${binary}${CMAKE_EXECUTABLE_SUFFIX}
                 --package ${package} --bin ${binary} ${ARGN} ${MAPMOOR_RUSTC_PROGRAM_FLAGS})
  set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL FALSE)
  get_target_property(program ${target} MAPMOOR_FILE)
  install(PROGRAMS "${program}" TYPE BIN)
endfunction()

# mapmoor_rust_library(<target> SHARED|MODULE <staticlib target> [MAP <file>] EXPORTS <symbols...>)
# Links a Rust static library into a shared one that exports those symbols alone. rustc could link
# it, but ignores version scripts. MAP replaces the unversioned script that ELF systems get.
function(mapmoor_rust_library target kind archive)
  cmake_parse_arguments(arg "" MAP EXPORTS ${ARGN})
  set(base "${CMAKE_CURRENT_BINARY_DIR}/${target}")
  file(CONFIGURE OUTPUT "${base}.c" CONTENT "typedef int all_the_code_is_in_rust;\n")
  add_library(${target} ${kind} "${base}.c")
  target_link_libraries(${target} PRIVATE ${archive})

  if(WIN32)
    list(JOIN arg_EXPORTS "\n" names)
    file(CONFIGURE OUTPUT "${base}.def" CONTENT "EXPORTS\n${names}\n")
    target_sources(${target} PRIVATE "${base}.def")
    target_link_options(${target} PRIVATE "$<$<BOOL:${MINGW}>:-static-libgcc;LINKER:--gc-sections>")
  elseif(APPLE)
    foreach(name IN LISTS arg_EXPORTS)
      target_link_options(${target} PRIVATE "LINKER:-u,_${name},-exported_symbol,_${name}")
    endforeach()
    target_link_options(${target} PRIVATE LINKER:-dead_strip)
  else()
    if(NOT arg_MAP)
      set(arg_MAP "${base}.map")
      file(CONFIGURE OUTPUT "${arg_MAP}" CONTENT "{ global: ${arg_EXPORTS}; local: *; };\n")
    endif()
    list(TRANSFORM arg_EXPORTS PREPEND "LINKER:--undefined=")
    # nodelete: thread-local destructors and fork handlers point into the library after dlclose.
    target_link_options(${target} PRIVATE ${arg_EXPORTS} "LINKER:--version-script=${arg_MAP}"
                        LINKER:--gc-sections,--as-needed,-z,nodelete,-z,relro,-z,now)
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${arg_MAP}")
  endif()
endfunction()
