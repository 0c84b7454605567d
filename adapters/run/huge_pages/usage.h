// How much of this process's memory is on huge pages, and the line of the report that says so.
#ifndef USAGE_H
#define USAGE_H

#include <stdbool.h>
#include <stddef.h>

// In KiB. Mapped files are left out.
struct usage {
  size_t private_size, private_huge, shared_size, shared_huge;
};

void report_usage(struct usage peak, bool is_malloc_glibcs);

#endif  // USAGE_H
