// For Fortran and Python.
#include "pages.h"

void show(const char *name, void *block, size_t size) { fill_and_show(name, block, size); }
