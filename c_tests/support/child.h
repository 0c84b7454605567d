// Child processes for tests, on every system. Windows has no fork, so a child is this same program
// started again, and main() looks at its arguments to see which role to play.
#ifndef CHILD_H
#define CHILD_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef intptr_t child;

// Starts `program` (main's argv[0]) with the arguments `role` and `argument`. Neither may be empty
// or hold a space or a quote.
child child_start(const char *program, const char *role, const char *argument);

// The exit code after child_die().
enum { CHILD_DIED = 137 };

// Waits for the child, and gives its exit code.
int child_wait(child process);

// Ends the calling process at once, with no clean-up, as a crash would.
void child_die(void);

#ifdef __cplusplus
}
#endif

#endif  // CHILD_H
