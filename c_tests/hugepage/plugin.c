#include <stddef.h>

#include <mapmoor.h>

void *take(void) {
  void *block = NULL;
  mapmoor_hugepage_alloc(100, 0, NULL, &block);
  return block;
}

mapmoor_status give(void *block) { return mapmoor_hugepage_free(block); }

// Leaves a freed block in the thread's cache, and gives its address.
void *use_and_free(void) {
  void *block = take();
  return give(block) == MAPMOOR_OK ? block : NULL;
}
