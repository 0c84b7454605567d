// The files that say which release a host is, and which one a drop-in was built for.
#ifndef RELEASE_H
#define RELEASE_H

#include <stdbool.h>

#include "object.h"

enum { RELEASE_SIZE = 32 };

// The release in the `version.py` of the Python package that a library belongs to.
bool release_of_package(const char *library, char release[RELEASE_SIZE]);

// The release in the `.host` file beside a drop-in.
bool release_of_drop_in(const char *drop_in, char release[RELEASE_SIZE]);

// Whether a library exports just the C++ functions in the `.functions` file beside a drop-in. They
// differ from one release to the next, and survive copying, renaming and stripping. Weak ones do
// not count, since they are whatever the compiler did not inline.
bool has_functions_of_release(const struct object *library, const char *drop_in);

#endif  // RELEASE_H
