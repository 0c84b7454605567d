// Places large shared mappings where they can have huge pages.
//
// A huge page needs an address and a file offset that are both multiples of its size. The kernel
// sees to that only if shared memory is huge by default, which it seldom is, and an MPI cannot be
// told.
#include <errno.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hook.h"

#ifdef __LP64__

static void *map_directly(void *at, size_t size, int access, int flags, int file, off_t offset) {
  return (void *)syscall(SYS_mmap, at, size, (long)access, (long)flags, (long)file, offset);
}

// `dlsym` may allocate, and an allocator may map, so this is not left to the first call.
static void *(*next_mmap)(void *, size_t, int, int, int, off_t) = map_directly;

__attribute__((constructor)) static void find_next(void) {
  void *next = NEXT("mmap");
  if (next) *(void **)&next_mmap = next;
}

// An address that was free a moment ago. As a hint, it does no harm if another thread has taken it.
static void *vacancy(size_t size, off_t offset) {
  int saved_errno = errno;
  size_t room = size + HUGE_PAGE;
  char *probe = map_directly(NULL, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (probe != MAP_FAILED) syscall(SYS_munmap, probe, room);
  errno = saved_errno;
  return probe == MAP_FAILED ? NULL : probe + ((uintptr_t)offset - (uintptr_t)probe) % HUGE_PAGE;
}

EXPORTED void *hook_mmap(void *at, size_t size, int access, int flags, int file, off_t offset) {
  // With any other flag, the caller may have its own idea of the place.
  int plain_flags = flags & ~(MAP_ANONYMOUS | MAP_NORESERVE | MAP_POPULATE);
  if (!at && plain_flags == MAP_SHARED && (access & PROT_WRITE) && size >= HUGE_PAGE) {
    at = vacancy(size, offset);
  }
  return next_mmap(at, size, access, flags, file, offset);
}
STAND_IN(hook_mmap, mmap);

EXPORTED __typeof__(hook_mmap) hook_mmap64 __attribute__((alias("hook_mmap")));
STAND_IN(hook_mmap64, mmap64);

#endif
