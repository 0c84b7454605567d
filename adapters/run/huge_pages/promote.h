// Moving memory that an MPI has allocated to huge pages.
#ifndef PROMOTE_H
#define PROMOTE_H

#include <stddef.h>

// Does what the kernel allows for these bytes, and never changes them. Other processes may be using
// them. It may change `errno`.
void promote(void *start, size_t size);

#endif  // PROMOTE_H
