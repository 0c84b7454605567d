// The real Status, and the one macro that the adapter needs of a header that the wheel lacks.
#pragma once

#include "include/api/status.h"

#define CHECK_FAIL_RETURN_UNEXPECTED(condition, message)                                          \
  do {                                                                                            \
    if (!(condition)) return Status(StatusCode::kMDUnexpectedError, __LINE__, __FILE__, message); \
  } while (0)
