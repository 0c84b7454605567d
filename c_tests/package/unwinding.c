// Fails if the unwinder cannot get through mapmoor's code. A panic there would then abort.
#include <unwind.h>

#include <mapmoor.h>

int main(void) {
  // It takes a return address, and so looks one byte before it.
  char *inside = (char *)mapmoor_loader_open + 2;
  return _Unwind_FindEnclosingFunction(inside) != (void *)mapmoor_loader_open;
}
