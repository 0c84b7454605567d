# Defines mapmoor::mapmoor (shared), mapmoor::static, and a target for each source adapter.
include("${CMAKE_CURRENT_LIST_DIR}/mapmoorTargets.cmake")
