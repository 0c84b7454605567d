// `items windows|blocks COUNT`: takes so many items, frees them in the same order, and prints the
// microseconds for one.
#include <fcntl.h>
#include <mapmoor.h>
#include <string.h>
#include <unistd.h>

#include "../hugepage/sample.h"

static void check(mapmoor_status status) {
  if (status != MAPMOOR_OK) quit(1, mapmoor_last_error());
}

// Buffers so far apart, in a file so large, that each needs a window of its own.
static void windows(long count) {
  int file = open("sparse", O_CREAT | O_WRONLY, 0644);
  if (file < 0 || ftruncate(file, 2LL << 40) != 0) quit(77, "no sparse file of 2 TiB here");
  close(file);
  mapmoor_loader *loader = NULL;
  check(mapmoor_loader_open("sparse", NULL, &loader));
  unlink("sparse");
  mapmoor_loader_buffer *buffers = calloc(count, sizeof *buffers);
  for (long i = 0; i < count; i++) check(mapmoor_loader_load(loader, i << 20, 100, &buffers[i]));
  for (long i = 0; i < count; i++) {
    buffers[i].free_fn(buffers[i].context, (void *)buffers[i].data, buffers[i].size);
  }
  free(buffers);
  mapmoor_loader_close(loader);
}

// Blocks so large that each has a chunk of its own.
static void blocks(long count) {
  mapmoor_hugepage_options lazy = {.struct_size = sizeof lazy, .flags = MAPMOOR_HUGEPAGE_LAZY};
  void **blocks = (void **)calloc(count, sizeof *blocks);
  for (long i = 0; i < count; i++) check(mapmoor_hugepage_alloc(8 << 20, 0, &lazy, &blocks[i]));
  for (long i = 0; i < count; i++) check(mapmoor_hugepage_free(blocks[i]));
  free((void *)blocks);
}

int main(int argc, char **argv) {
  if (argc != 3) quit(2, "usage: items windows|blocks COUNT");
  const long count = strtol(argv[2], NULL, 10);
  const double start = now_ns();
  (strcmp(argv[1], "windows") == 0 ? windows : blocks)(count);
  printf("%f\n", (now_ns() - start) / 1e3 / (double)count);
  return 0;
}
