# What `mapmoor run` preloads in place of the ExecuTorch and MindSpore drop-ins.
if(NOT MAPMOOR_DROP_INS OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  return()
endif()

enable_language(CXX)
add_library(mapmoor_gate MODULE gate.cpp choice.c ../preload/search.c)
target_compile_definitions(mapmoor_gate PRIVATE _GNU_SOURCE)
set_target_properties(mapmoor_gate PROPERTIES C_VISIBILITY_PRESET hidden)
target_link_libraries(mapmoor_gate PRIVATE ${CMAKE_DL_LIBS})
target_link_options(mapmoor_gate PRIVATE LINKER:--as-needed,-z,defs,-z,nodelete)
install(TARGETS mapmoor_gate DESTINATION "${MAPMOOR_DROP_IN_DIR}")
