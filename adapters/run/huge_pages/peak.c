// Finds the process's use of huge pages when its memory was at its largest.
//
// By the exit most programs have freed it, and no counter keeps a peak. So this looks just before
// each large `free` or `munmap`, and at the exit. Only `--report` loads it.
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hook.h"
#include "text.h"
#include "usage.h"

// A program may have no C library at all, or another than glibc.
#pragma weak __libc_free
#pragma weak getppid
void __libc_free(void *block);

// A sanitizer frees blocks while it starts, and then cannot be asked for their size.
__attribute__((weak)) size_t __sanitizer_get_allocated_size(const volatile void *block);

enum { LARGE = 1 << 20 };

static void (*next_free)(void *);
static size_t (*usable_size)(void *);
static int (*next_munmap)(void *, size_t);

// The process that is using `peak`, or 0. A forked child may find its parent here.
static pid_t holder;
static struct {
  pid_t process;
  size_t resident_pages;
  struct usage usage;
} peak;

static void measure(void) {
  char text[4096];
  read_text("/proc/self/statm", text, sizeof text);
  size_t pages = number_after(text, " ");
  // The rest walks the page tables, so it is done only after a real growth.
  if (peak.process == getpid() && pages <= peak.resident_pages + peak.resident_pages / 32) return;
  read_text("/proc/self/status", text, sizeof text);
  size_t shared = number_after(text, "RssShmem:");
  read_text("/proc/self/smaps_rollup", text, sizeof text);
  size_t private_reserved = number_after(text, "Private_Hugetlb:");
  size_t shared_reserved = number_after(text, "Shared_Hugetlb:");
  peak.process = getpid();
  peak.resident_pages = pages;
  peak.usage = (struct usage){
      .private_size = number_after(text, "Anonymous:") + private_reserved,
      .private_huge = number_after(text, "AnonHugePages:") + private_reserved,
      .shared_size = shared + shared_reserved,
      .shared_huge = number_after(text, "ShmemPmdMapped:") + shared_reserved,
  };
}

// A thread that finds another at it need not wait.
static void look(void) {
  if (__atomic_exchange_n(&holder, getpid(), __ATOMIC_ACQUIRE) == getpid()) return;
  int saved_errno = errno;
  measure();
  errno = saved_errno;
  __atomic_store_n(&holder, 0, __ATOMIC_RELEASE);
}

static bool are_in_one_library(void *first, void *second) {
  Dl_info one, other;
  return first && second && dladdr(first, &one) && dladdr(second, &other) &&
         one.dli_fbase == other.dli_fbase;
}

// Other libraries' constructors may free before this one runs, and `dlsym` itself may.
__attribute__((constructor)) static void find_next(void) {
  static bool has_begun;
  if (__atomic_exchange_n(&has_begun, true, __ATOMIC_RELAXED)) return;
  void *found = NEXT("free");
  void *measurer = NEXT("malloc_usable_size");
  if (!__sanitizer_get_allocated_size && are_in_one_library(found, measurer)) {
    *(void **)&usable_size = measurer;
  }
  *(void **)&next_munmap = NEXT("munmap");
  *(void **)&next_free = found;
  if (!found) next_free = __libc_free;
}

EXPORTED void hook_free(void *block) {
  if (!next_free) find_next();
  if (block && usable_size && usable_size(block) >= LARGE) look();
  if (next_free) next_free(block);
}
STAND_IN(hook_free, free);

EXPORTED int hook_munmap(void *start, size_t size) {
  if (size >= LARGE) look();
  return next_munmap ? next_munmap(start, size) : (int)syscall(SYS_munmap, start, size);
}
STAND_IN(hook_munmap, munmap);

// It runs before that of libmapmoor_run.so, which prints, since this library is preloaded first.
__attribute__((destructor)) static void finish(void) {
  if (!getppid) return;
  look();
  bool is_glibcs = !dlsym || dlsym(RTLD_DEFAULT, "free") == dlsym(RTLD_DEFAULT, "__libc_free");
  report_usage(peak.usage, is_glibcs);
}
