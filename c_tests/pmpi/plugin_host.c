// usage: plugin_host LIBRARY ARGUMENT...
// Runs a library's main, with it and its MPI outside the global scope, as Python loads mpi4py.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
  void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  int (*run)(int, char **) = library ? dlsym(library, "main") : NULL;
  if (run) return run(argc - 1, argv + 1);
  fprintf(stderr, "%s\n", dlerror());
  return 1;
}
