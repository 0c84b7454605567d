if(NOT CMAKE_CROSSCOMPILING)
  mapmoor_add_test(skips python3 -B "${CMAKE_CURRENT_SOURCE_DIR}/test_skips.py" -v)
endif()
