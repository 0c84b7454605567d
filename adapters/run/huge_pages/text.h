// Reading the kernel's small files, with no allocation.
#ifndef TEXT_H
#define TEXT_H

#include <stddef.h>
#include <stdint.h>

// Reads the start of a file as text, which is empty on failure.
void read_text(const char *path, char *text, size_t room);

// The number that follows the first `name` in a text, or else 0.
uint64_t number_after(const char *text, const char *name);

#endif  // TEXT_H
