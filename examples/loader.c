// Reads a part of a file without copying it: here, the start of this very program.
#include <stdio.h>

#include <mapmoor.h>

int main(int argc, char **argv) {
  const char *path = argv[argc > 1];
  mapmoor_loader_options options = MAPMOOR_OPTIONS_INIT(mapmoor_loader_options);
  options.mode = MAPMOOR_LOADER_TRY_LOCK;
  mapmoor_loader *loader = NULL;
  mapmoor_loader_buffer buffer;
  uint64_t size;
  if (mapmoor_loader_open(path, &options, &loader) || mapmoor_loader_size(loader, &size) ||
      mapmoor_loader_load(loader, 1, 3, &buffer)) {
    fprintf(stderr, "%s\n", mapmoor_last_error());
    mapmoor_loader_close(loader);
    return 1;
  }
  mapmoor_loader_close(loader);  // The buffer outlives it.

  const unsigned char *bytes = buffer.data;
  printf("%s has %llu bytes; bytes 1 to 3 are %02x %02x %02x, %s in memory\n", path,
         (unsigned long long)size, bytes[0], bytes[1], bytes[2],
         buffer.locked ? "locked" : "not locked");
  buffer.free_fn(buffer.context, (void *)buffer.data, (size_t)buffer.size);
  return 0;
}
