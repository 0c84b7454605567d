// Prints the standard that it was compiled for.
#include <cstdio>

#include <mapmoor.h>

int main() { std::printf("%ld %s\n", __cplusplus, mapmoor_status_name(MAPMOOR_OK)); }
