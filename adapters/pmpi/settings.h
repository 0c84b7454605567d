// Switches, the log and the report. The first two follow the core's rules, which its C API does not
// offer.
#ifndef SETTINGS_H
#define SETTINGS_H

#include <stdlib.h>

enum switch_value { SWITCH_OFF, SWITCH_ON, SWITCH_BAD };

// NULL and blank text are off.
enum switch_value parse_switch(const char *text);

// Prints a line on standard error: "mapmoor: mpi: ", the quoted path if there is one, and the rest.
__attribute__((format(printf, 2, 3))) void print_line(const char *path, const char *format, ...);

// The same, if MAPMOOR_LOG is on.
#define LOG(...) \
  (parse_switch(secure_getenv("MAPMOOR_LOG")) == SWITCH_ON ? print_line(__VA_ARGS__) : (void)0)

// Logs why a file, or with no `path` every call, is left to the host, and adds that to the report
// of `mapmoor run`.
void note_passing_through(const char *path, const char *why, const char *remedy);

#endif  // SETTINGS_H
