#include <stddef.h>

#include <mapmoor.h>

// Leaves a freed block in the cache, and gives its address.
void *use_and_free(void) {
  void *block = NULL;
  mapmoor_hugepage_alloc(1 << 20, 0, NULL, &block);
  return mapmoor_hugepage_free(block) == MAPMOOR_OK ? block : NULL;
}
