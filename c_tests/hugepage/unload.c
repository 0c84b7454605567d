// Unloading a plug-in gives back its cache, and leaves no hook for a later fork or exit to call.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static int is_mapped(void *page) { return msync(page, 1, MS_ASYNC) == 0; }

int main(int argc, char **argv) {
  CHECK_EQ(argc, 2);
  void *plugin = dlopen(argv[1], RTLD_NOW);
  CHECK(plugin != NULL);
  void *(*use_and_free)(void) = NULL;
  *(void **)&use_and_free = dlsym(plugin, "use_and_free");
  void *cached = use_and_free();
  CHECK(is_mapped(cached));

  CHECK_EQ(dlclose(plugin), 0);
  CHECK(dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD) == NULL);
  CHECK(!is_mapped(cached));
  int status = -1;
  if (fork() == 0) return 0;
  wait(&status);
  CHECK_EQ(status, 0);
  return 0;
}
