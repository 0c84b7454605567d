# What `mapmoor run --huge-pages` preloads beside libmapmoor_run.so, and with `--report` too.
add_library(mapmoor_huge_pages MODULE align.c mpi.c promote.c spare.c text.c ../../preload/search.c)
add_library(mapmoor_huge_report MODULE peak.c text.c usage.c)
# For its weak declarations: one strong use of a name makes all of them strong.
set_source_files_properties(../../preload/search.c PROPERTIES COMPILE_OPTIONS
                            "-include;${CMAKE_CURRENT_SOURCE_DIR}/hook.h")

set(versions "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
foreach(target mapmoor_huge_pages mapmoor_huge_report)
  # They are in the same processes as that library, and so are built as it is.
  foreach(property C_VISIBILITY_PRESET COMPILE_DEFINITIONS COMPILE_OPTIONS LINK_OPTIONS LINK_LIBRARIES)
    get_target_property(value mapmoor_run ${property})
    set_property(TARGET ${target} PROPERTY ${property} "${value}")
  endforeach()
  target_link_options(${target} PRIVATE "LINKER:--version-script=${versions}")
  set_property(TARGET ${target} PROPERTY LINK_DEPENDS "${versions}")
endforeach()
