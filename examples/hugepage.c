// Allocates 8 MiB of huge pages, with no set-up, and says what it really got.
#include <stdio.h>
#include <string.h>

#include <mapmoor.h>

int main(void) {
  const size_t size = (size_t)8 << 20;
  void *block = NULL;
  mapmoor_backing backing = 0;
  uint64_t page_size = 0;
  if (mapmoor_hugepage_alloc(size, 0, NULL, &block) != MAPMOOR_OK ||
      mapmoor_hugepage_backing(block, &backing, &page_size) != MAPMOOR_OK) {
    fprintf(stderr, "%s\n", mapmoor_last_error());
    return 1;
  }
  memset(block, 1, size);

  const char *kind = backing == MAPMOOR_BACKING_RESERVED      ? "reserved huge"
                     : backing == MAPMOOR_BACKING_TRANSPARENT ? "transparent huge"
                                                              : "small";
  printf("8 MiB in %s pages of %u KiB\n", kind, (unsigned)(page_size >> 10));
  return mapmoor_hugepage_free(block) != MAPMOOR_OK;
}
