// Assertions for the C and C++ tests. A failed one prints its place and ends the program.
#ifndef CHECK_H
#define CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <mapmoor.h>

#define CHECK_END(code, ...) (fprintf(stderr, __VA_ARGS__), exit(code))

#define CHECK(condition) \
  ((condition) ? (void)0 : CHECK_END(1, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition))

// Compares two integers, and prints both if they differ.
#define CHECK_EQ(actual, expected) \
  check_eq((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)

#define CHECK_OK(call) CHECK_FAILS(call, MAPMOOR_OK, "")

// The call returns `status`, and its message contains `text`.
#define CHECK_FAILS(call, status, text) check_status(call, status, text, #call, __FILE__, __LINE__)

// The call refuses its parameter `name` for being NULL.
#define CHECK_REFUSES_NULL(call, name) \
  CHECK_FAILS(call, MAPMOOR_ERROR_INVALID_ARGUMENT, name " is NULL")

// A file name that is not UTF-8, where the system has such names.
#if defined(_WIN32) || defined(__APPLE__)
#define ODD_PATH "caf\xc3\xa9"
#else
#define ODD_PATH "caf\xe9\xff"
#endif

// The C library's calls on it. On Windows, its narrow names are not UTF-8.
#ifdef _WIN32
#define OPEN_ODD_PATH(mode) _wfopen(L"caf\xe9", L"" mode)
#define REMOVE_ODD_PATH() _wremove(L"caf\xe9")
#else
#define OPEN_ODD_PATH(mode) fopen(ODD_PATH, mode)
#define REMOVE_ODD_PATH() remove(ODD_PATH)
#endif

// Runs a test function, after printing its name.
#define RUN(test) (puts(#test), fflush(stdout), test())

// Whether this runs under Wine or qemu.
#define IS_EMULATED (getenv("MAPMOOR_TEST_RUNNER") != NULL)

// Ends the program as skipped.
#define SKIP(reason) CHECK_END(77, "skipped: %s\n", reason)

// Says that the calling function leaves out some of its checks. The program goes on.
#define SKIP_PART(reason) (printf("%s: skipped: %s\n", __func__, reason), fflush(stdout))

static inline void check_eq(long long actual, long long expected, const char *what,
                            const char *file, int line) {
  if (actual != expected) {
    CHECK_END(1, "%s:%d: %s is %lld, not %lld\n", file, line, what, actual, expected);
  }
}

static inline void check_status(mapmoor_status actual, mapmoor_status expected, const char *text,
                                const char *call, const char *file, int line) {
  const char *message = actual == MAPMOOR_OK ? "" : mapmoor_last_error();
  if (actual != expected || !strstr(message, text)) {
    CHECK_END(1, "%s:%d: %s\n  gave %d \"%s\"\n  not  %d \"%s\"\n", file, line, call, (int)actual,
              message, (int)expected, text);
  }
}

#endif  // CHECK_H
