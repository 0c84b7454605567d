if(CMAKE_CROSSCOMPILING OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

include(host/Host.cmake)
mindspore_programs(store.cc)
mapmoor_add_puppet_tests(mindspore test_drop_in.py Adapter Mixed Real)
set_property(TEST mindspore.real APPEND PROPERTY ENVIRONMENT
             "MINDSPORE_DROP_IN=${MAPMOOR_DROP_IN_DIR}/libmapmoor_mindspore.so")
