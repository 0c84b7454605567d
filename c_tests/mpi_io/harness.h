// Runs many cases in one launch. It is plain MPI, and knows nothing of mapmoor.
#ifndef HARNESS_H
#define HARNESS_H

#include <mpi.h>
#include <stdbool.h>

// Every rank runs a case, in an empty folder. A list ends with {0}.
struct test_case {
  const char *name;
  void (*run)(void);
};
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CASE(function) \
  { #function, function }

extern const struct test_case keep_cases[], fix_cases[], load_cases[], model_cases[];
extern const struct test_case rule_cases[], mode_cases[];
// These run only when they are named.
extern const struct test_case lock_cases[], hardship_cases[], lone_cases[];

extern int rank, ranks;

// A failed expectation fails the case, which still goes on, so that the ranks stay in step.
#define EXPECT_EQ(actual, expected) \
  expect_eq((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)
#define EXPECT(condition) EXPECT_EQ((bool)(condition), true)
#define OK(call) EXPECT_EQ(call, MPI_SUCCESS)
void expect_eq(long long actual, long long expected, const char *what, const char *file, int line);

// Whether the case has failed in any rank so far. Collective.
bool has_failed(void);
void skip(const char *reason);

// A number from the environment.
long setting(const char *name, long otherwise);

MPI_File open_with(MPI_Comm comm, const char *path, int mode);
// For reading and writing, in all ranks.
MPI_File create(const char *path);
// Opens so many files that the next open cannot reuse anything from an earlier one.
enum { BALLAST = 5 };
void open_ballast(MPI_File files[BALLAST]);
void close_ballast(MPI_File files[BALLAST]);
// The pointer, between two barriers of MPI_COMM_WORLD.
MPI_Offset position(MPI_File file);
int class_of(int error);
int bytes_in(const MPI_Status *status);
// Reads a closed file without MPI, and gives its size.
long slurp(const char *path, void *into, long room);
// Rank 0 makes a file, and all wait for it.
void plant(const char *path, const void *bytes, long size);
long sum(long own);
void barrier(void);

#endif  // HARNESS_H
