// Prints its own first four bytes, read through mapmoor.
#include <stdio.h>

#include <mapmoor.h>

int main(int argc, char **argv) {
  mapmoor_loader *loader = NULL;
  char magic[4];
  if (argc != 1 || mapmoor_loader_open(argv[0], NULL, &loader) != MAPMOOR_OK ||
      mapmoor_loader_load_into(loader, 0, sizeof magic, magic) != MAPMOOR_OK) {
    fprintf(stderr, "%s\n", mapmoor_last_error());
    return 1;
  }
  mapmoor_loader_close(loader);
  printf("%.3s\n", magic + 1);
  return 0;
}
