# A script. Writes, in the folder NOTICES, the licence texts of all the code that is compiled in.
# Install.cmake runs it in the source folder, with CARGO, CARGO_FLAGS, RUSTC, RUST_TARGET and
# EXECUTORCH_DIR.
cmake_minimum_required(VERSION 3.22)
# The job server of make is closed to cargo, which would warn.
unset(ENV{MAKEFLAGS})
unset(ENV{MFLAGS})

function(ask result)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${answer}" PARENT_SCOPE)
endfunction()

# Appends a heading, and the licence files of a folder.
function(add_notice heading folder)
  file(GLOB files LIST_DIRECTORIES false "${folder}/LICEN[CS]E*" "${folder}/licen[cs]e*"
       "${folder}/COPY*" "${folder}/NOTICE*" "${folder}/UNLICENSE")
  if(NOT files)
    message(FATAL_ERROR "${heading} has no licence file in ${folder}")
  endif()
  string(APPEND notices "\n\n======== ${heading}\n")
  foreach(file IN LISTS files)
    file(READ "${file}" text)
    cmake_path(GET file FILENAME name)
    string(APPEND notices "\n---- ${name}\n\n${text}")
  endforeach()
  set(notices "${notices}" PARENT_SCOPE)
endfunction()

file(REMOVE_RECURSE "${NOTICES}")
file(MAKE_DIRECTORY "${NOTICES}")
set(notices "mapmoor is under the MIT licence or Apache 2.0, as you choose: see LICENSE-MIT and
LICENSE-APACHE. Its programs and libraries hold code from the projects below, and from
Rust's standard library, which is under the same two licences.")

ask(sysroot "${RUSTC}" --print sysroot)
# Not every distribution of Rust has this file.
if(EXISTS "${sysroot}/share/doc/rust/COPYRIGHT-library.html")
  file(COPY_FILE "${sysroot}/share/doc/rust/COPYRIGHT-library.html" "${NOTICES}/copyright-rust.html")
  string(APPEND notices " Its notices are in copyright-rust.html.")
endif()

if(NOT RUST_TARGET)
  ask(RUST_TARGET "${RUSTC}" --print host-tuple)
endif()
# Of the build's flags, those that say where crates come from.
string(REPLACE "--config;" "--config=" flags "${CARGO_FLAGS}")
list(FILTER flags INCLUDE REGEX "^--(offline|frozen|config=)")
ask(metadata "${CARGO}" metadata --quiet --locked ${flags} --format-version 1
    --filter-platform ${RUST_TARGET})
ask(tree "${CARGO}" tree --quiet --locked ${flags} --workspace --target ${RUST_TARGET}
    --edges normal,no-proc-macro --prefix none)

string(JSON packages GET "${metadata}" packages)
string(JSON count LENGTH "${packages}")
math(EXPR last "${count} - 1")
foreach(index RANGE ${last})
  string(JSON package GET "${packages}" ${index})
  foreach(field name version license source manifest_path)
    string(JSON ${field} GET "${package}" ${field})
  endforeach()
  # The workspace's own crates have no source.
  string(FIND "\n${tree}" "\n${name} v${version}" place)
  if(source AND place GREATER -1)
    cmake_path(GET manifest_path PARENT_PATH folder)
    add_notice("${name} ${version}: ${license}" "${folder}")
  endif()
endforeach()

# The drop-in holds inline functions from its headers. A wheel keeps the licence beside the package.
if(EXECUTORCH_DIR)
  string(REGEX REPLACE "/executorch/(lib|share)/cmake.*" "" packages "${EXECUTORCH_DIR}")
  file(GLOB folder "${packages}/executorch-*.dist-info/licenses")
  if(folder)
    add_notice("ExecuTorch" "${folder}")
  endif()
endif()
file(WRITE "${NOTICES}/copyright" "${notices}")
