// libmapmoor_run.so is in every process under `mapmoor run`, so it does nothing until one loads a
// host, and exports none of a host's names. This file notices that moment; hosts.c then loads the
// drop-in, and redirect.c binds the host's functions to it.
//
// The start-up code of every library calls `__gmon_start__`, the profiler's hook, if some object
// defines it. The dynamic linker has then bound the new libraries, and has run none of their
// constructors. That holds at the start of a program and in each `dlopen`.
//
// Wrapping `dlopen` would change whose search path it uses. LD_AUDIT makes glibc size its
// thread-local storage too early, so that programs with jemalloc or a sanitizer do not start.
#include <errno.h>
#include <unistd.h>

#include "hosts.h"
#include "report.h"

// A program may have no C library at all.
#pragma weak dl_iterate_phdr
#pragma weak environ
#pragma weak program_invocation_short_name

// A library may start before the C library does, as Valgrind's do. A `dlopen` at that point would
// start the C library with no arguments and no environment. Either may be empty later, but not
// both.
static bool has_c_library_started(void) {
  return dl_iterate_phdr && (environ || *program_invocation_short_name);
}

struct census {
  size_t objects;
  unsigned long long loads;  // Of all objects so far, even those that have been unloaded.
};

static int count(struct dl_phdr_info *loaded, size_t size, void *context) {
  (void)size;
  struct census *census = context;
  census->objects++;
  census->loads = loaded->dlpi_adds;
  return 0;
}

static int count_loads(struct dl_phdr_info *loaded, size_t size, void *context) {
  count(loaded, size, context);
  return 1;
}

// Serves the hosts that were loaded since the last look.
static void look(bool is_exiting) {
  static unsigned long long seen;
  // Loading a drop-in leads back here.
  static bool is_looking;
  if (!has_c_library_started() || __atomic_exchange_n(&is_looking, true, __ATOMIC_ACQUIRE)) return;
  int saved_errno = errno;
  struct census census = {0};
  dl_iterate_phdr(count_loads, &census);
  if (census.loads != seen) {
    census.objects = 0;
    dl_iterate_phdr(count, &census);
    // New objects join the end of the list.
    unsigned long long added = census.loads - seen;
    size_t next = added < census.objects ? census.objects - added : 0;
    for (struct object library; object_find(&next, is_host, NULL, &library);) {
      // A library that does not call the hook may have been in use since an earlier `dlopen`.
      serve_host(&library, !is_exiting && (!seen || object_imports(&library, "__gmon_start__")));
    }
    seen = census.loads;
  }
  errno = saved_errno;
  __atomic_store_n(&is_looking, false, __ATOMIC_RELEASE);
}

__attribute__((visibility("default"))) void __gmon_start__(void) { look(false); }

// A program that is built with -pg has a hook of its own, which hides that one.
__attribute__((constructor)) static void start(void) { look(false); }

__attribute__((destructor)) static void finish(void) {
  if (!report_is_wanted()) return;
  look(true);
  report_print();
}
