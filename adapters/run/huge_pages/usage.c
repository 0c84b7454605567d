#include "usage.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../exports.h"
#include "text.h"

#define PART "huge pages"
#define SETTINGS "/sys/kernel/mm/transparent_hugepage/"

__attribute__((weak)) const char *gnu_get_libc_version(void);

// In KiB. Launchers and shells have less, and would only crowd the report.
enum { WORTH_A_LINE = 16 << 10 };

struct cause {
  const char *why, *remedy;
};

static bool is_set_to(const char *path, const char *choice) {
  char text[128];
  read_text(path, text, sizeof text);
  return strstr(text, choice) != NULL;
}

static bool has_tunable(void) {
  char *rest = NULL;
  return gnu_get_libc_version &&
         (strtol(gnu_get_libc_version(), &rest, 10) > 2 || strtol(rest + 1, NULL, 10) >= 35);
}

static struct cause of_shared_memory(void) {
  if (is_set_to(SETTINGS "shmem_enabled", "[deny]")) {
    return (struct cause){"the kernel denies them to shared memory",
                          "echo advise | sudo tee " SETTINGS "shmem_enabled"};
  }
  return (struct cause){
      "most is shared, which gets them only from Linux 6.1, in an MPI's allocation that leaves "
      "free half of the memory, of a cgroup's limit and of /dev/shm",
      "raise those limits, or mount /dev/shm with huge=within_size"};
}

static struct cause of_private_memory(bool is_malloc_glibcs) {
  const char *always = "echo always | sudo tee " SETTINGS "enabled";
  const char *tunables = getenv("GLIBC_TUNABLES");
  if (is_set_to(SETTINGS "enabled", "[never]")) {
    return (struct cause){"transparent huge pages are set to never",
                          "echo madvise | sudo tee " SETTINGS "enabled"};
  }
  if (!is_set_to(SETTINGS "enabled", "[always]")) {
    if (!has_tunable()) return (struct cause){"malloc asks for them only from glibc 2.35", always};
    if (!is_malloc_glibcs) {
      return (struct cause){"the program has an allocator of its own",
                            "turn on that one's huge pages, as with MALLOC_CONF=thp:always"};
    }
    if (!tunables || !strstr(tunables, "glibc.malloc.hugetlb=1")) {
      return (struct cause){"GLIBC_TUNABLES does not have glibc.malloc.hugetlb=1",
                            "leave that tunable to mapmoor; other values mean none, or the pool"};
    }
  }
  return (struct cause){
      "most is in small blocks, in threads' heaps or not from malloc, or else memory is fragmented",
      "add glibc.malloc.top_pad=67108864 to GLIBC_TUNABLES, or see `mapmoor doctor`"};
}

static struct cause find_cause(struct usage peak, bool is_malloc_glibcs) {
  if (access(SETTINGS "enabled", F_OK) != 0) {
    return (struct cause){"this kernel shows no transparent huge pages",
                          "reserve pages, and set GLIBC_TUNABLES=glibc.malloc.hugetlb=2"};
  }
  if (prctl(PR_GET_THP_DISABLE, 0L, 0L, 0L, 0L) == 1) {
    return (struct cause){"this process or a parent has turned them off",
                          "start it from one that does not set PR_SET_THP_DISABLE"};
  }
  if (peak.private_size + peak.shared_size < WORTH_A_LINE) {
    return (struct cause){"the process used too little memory to gain", "leave out --huge-pages"};
  }
  bool is_shared = peak.shared_size + peak.private_huge > peak.private_size + peak.shared_huge;
  return is_shared ? of_shared_memory() : of_private_memory(is_malloc_glibcs);
}

// The process that `mapmoor run` became.
static bool is_first_process(void) {
  const char *first = getenv("MAPMOOR_FIRST_PROCESS");
  return first && strtol(first, NULL, 10) == getpid();
}

void report_usage(struct usage peak, bool is_malloc_glibcs) {
  size_t size = peak.private_size + peak.shared_size;
  size_t huge = peak.private_huge + peak.shared_huge;
  if (size < WORTH_A_LINE && !is_first_process()) return;
  if (size == 0) {
    REPORT(PART, "/proc/self/smaps_rollup cannot be read, so their use is unknown", "mount /proc");
    return;
  }
  struct cause cause = {"", NULL};
  if (huge < size / 2) cause = find_cause(peak, is_malloc_glibcs);
  char fact[512];
  snprintf(fact, sizeof fact, "%zu of %zu MiB were on huge pages at the peak%s%s",
           (huge + 512) >> 10, (size + 512) >> 10, cause.remedy ? ": " : "", cause.why);
  REPORT(PART, fact, cause.remedy);
}
