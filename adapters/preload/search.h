// For preloaded libraries: finding the definition that they hide.
#ifndef SEARCH_H
#define SEARCH_H

#include <stdbool.h>

// Whether `address` is in the library that this file was compiled into.
bool is_in_this_library(const void *address);

// The host's definition of `name` if `mapmoor run` has redirected it to this library, or NULL.
void *redirected_definition(const char *name);

// The definition of `name` that a caller would have reached without this library, or NULL.
void *hidden_definition(const char *name);

#endif  // SEARCH_H
