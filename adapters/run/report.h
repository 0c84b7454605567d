// The lines of `mapmoor run --report`. exports.h has the function that adds one.
#ifndef REPORT_H
#define REPORT_H

#include <stdbool.h>

bool report_is_wanted(void);

// Prints the lines that this very process has added, and none that came with a fork.
void report_print(void);

// Adds the line that a part is passed over, and prints it at once if MAPMOOR_LOG is on.
__attribute__((format(printf, 3, 4))) void pass_over(const char *part, const char *remedy,
                                                     const char *why, ...);

#endif  // REPORT_H
