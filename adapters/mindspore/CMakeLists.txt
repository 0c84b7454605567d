mapmoor_source_adapter(mindspore graph_shared_memory.cc)

set(MAPMOOR_MINDSPORE_DIR "" CACHE PATH "MindSpore 2.0.0's package folder, site-packages/mindspore")
if(NOT MAPMOOR_DROP_INS OR NOT MAPMOOR_MINDSPORE_DIR)
  return()
endif()

# The class's layout is known for this release only.
if(EXISTS "${MAPMOOR_MINDSPORE_DIR}/version.py")
  file(STRINGS "${MAPMOOR_MINDSPORE_DIR}/version.py" release REGEX "'2\\.0\\.0'")
endif()
if(NOT release)
  message(FATAL_ERROR "MAPMOOR_MINDSPORE_DIR is not MindSpore 2.0.0: ${MAPMOOR_MINDSPORE_DIR}")
endif()

enable_language(CXX)
add_library(mapmoor_mindspore MODULE preload/report.cc preload/status.cc)
target_link_libraries(mapmoor_mindspore PRIVATE mapmoor::mindspore)
target_include_directories(mapmoor_mindspore PRIVATE class preload)
target_include_directories(mapmoor_mindspore SYSTEM PRIVATE "${MAPMOOR_MINDSPORE_DIR}")
# The wheel has the old std::string.
target_compile_definitions(mapmoor_mindspore PRIVATE _GLIBCXX_USE_CXX11_ABI=0)
mapmoor_preloadable(mapmoor_mindspore CXX "${CMAKE_CURRENT_SOURCE_DIR}/preload/exports.map")
target_link_options(mapmoor_mindspore PRIVATE LINKER:--wrap=mapmoor_arena_key)
mapmoor_install_drop_in(mapmoor_mindspore "MindSpore 2.0.0")
