// Allocates 64 MiB in each way, shows its pages, and frees it. With an argument, it first turns
// transparent huge pages off.
#include <sys/prctl.h>
#include <thread>

#include "pages.h"

namespace {

constexpr size_t kSize = 64 << 20;

void show_and_free(const char *name, void *block) {
  fill_and_show(name, block, kSize);
  free(block);
}

}  // namespace

int main(int argc, char ** /*argv*/) {
  if (argc > 1 && prctl(PR_SET_THP_DISABLE, 1L, 0L, 0L, 0L) != 0) return 1;
  show_and_free("malloc", malloc(kSize));
  show_and_free("calloc", calloc(kSize, 1));
  show_and_free("realloc", realloc(malloc(100), kSize));
  show_and_free("aligned_alloc", aligned_alloc(4096, kSize));
  std::thread([] { show_and_free("thread", malloc(kSize)); }).join();
  char *array = new char[kSize];
  fill_and_show("new", array, kSize);
  delete[] array;
  return 0;
}
