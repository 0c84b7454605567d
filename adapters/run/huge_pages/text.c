#include "text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

void read_text(const char *path, char *text, size_t room) {
  // `free` must not become a cancellation point, as the C library's wrappers are.
  long file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  long length = file < 0 ? 0 : syscall(SYS_read, file, text, room - 1);
  if (file >= 0) syscall(SYS_close, file);
  text[length > 0 ? length : 0] = '\0';
}

uint64_t number_after(const char *text, const char *name) {
  const char *found = strstr(text, name);
  return found ? strtoull(found + strlen(name), NULL, 10) : 0;
}
