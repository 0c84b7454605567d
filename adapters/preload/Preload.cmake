include_guard(GLOBAL)
include(CheckLinkerFlag)

# mapmoor_preloadable(<target> C|CXX <version script>)
# Links a library that can be preloaded. It exports what the script lists, and needs libc alone: a
# libgcc_s or libstdc++ that it brought in would keep out a newer one that the program ships.
function(mapmoor_preloadable target language script)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE "LINKER:--version-script=${script}" -static-libgcc
                      LINKER:--gc-sections,--as-needed,-z,defs,-z,nodelete)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${script}")
  if(language STREQUAL CXX)
    # Some systems have it in a package of its own.
    check_linker_flag(CXX -static-libstdc++ MAPMOOR_HAS_STATIC_LIBSTDCXX)
    target_link_options(${target} PRIVATE $<$<BOOL:${MAPMOOR_HAS_STATIC_LIBSTDCXX}>:-static-libstdc++>)
  endif()
endfunction()
