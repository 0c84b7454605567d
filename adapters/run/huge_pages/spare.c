#include "spare.h"

#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>

#include "text.h"

enum { TEXT_ROOM = 4096 };

// Where a version of cgroups keeps its figures.
struct version {
  const char *line;  // What comes before the group's path in /proc/self/cgroup.
  const char *mount, *limit, *used, *active_files, *inactive_files;
};

static const struct version VERSIONS[] = {
    {"0::", "/sys/fs/cgroup", "max", "current", "\nactive_file ", "\ninactive_file "},
    {":memory:", "/sys/fs/cgroup/memory", "limit_in_bytes", "usage_in_bytes",
     "\ntotal_active_file ", "\ntotal_inactive_file "},
};

// A total of 0 is unknown, or no limit.
static bool leaves_half(uint64_t size, uint64_t total, uint64_t available) {
  return total == 0 || available >= size + total / 2;
}

static bool fits_file_system(uint64_t size, const char *folder) {
  struct statvfs disk;
  // Shared memory that has no file is listed as /dev/zero.
  if (strcmp(folder, "/dev") == 0 || statvfs(folder, &disk) != 0) return true;
  uint64_t block = disk.f_frsize;
  return leaves_half(size, block * disk.f_blocks, block * disk.f_bavail);
}

static bool fits_machine(uint64_t size) {
  char text[TEXT_ROOM];
  read_text("/proc/meminfo", text, sizeof text);
  // Reserved pages are in the total, but can never be available.
  uint64_t total = number_after(text, "MemTotal:") - number_after(text, "\nHugetlb:");
  return leaves_half(size, total << 10, number_after(text, "MemAvailable:") << 10);
}

static const char *read_figures(const struct version *version, const char *group, const char *name,
                                char text[TEXT_ROOM]) {
  char path[TEXT_ROOM];
  snprintf(path, sizeof path, "%s%s/memory.%s", version->mount, group, name);
  read_text(path, text, TEXT_ROOM);
  return text;
}

static bool fits_group(uint64_t size, const struct version *version, const char *group) {
  char text[TEXT_ROOM];
  uint64_t limit = number_after(read_figures(version, group, version->limit, text), "");
  if (limit == 0) return true;
  uint64_t used = number_after(read_figures(version, group, version->used, text), "");
  read_figures(version, group, "stat", text);
  uint64_t room = limit + number_after(text, version->active_files) +
                  number_after(text, version->inactive_files);
  return room > used && leaves_half(size, limit, room - used);
}

// A limit may be on any ancestor. In a container, the mount may show only the last of the groups.
static bool fits_groups(uint64_t size, const struct version *version) {
  char text[TEXT_ROOM];
  read_text("/proc/self/cgroup", text, sizeof text);
  char *group = strstr(text, version->line);
  if (!group) return true;
  group += strlen(version->line);
  for (char *end = strchr(group, '\n'); end; end = strrchr(group, '/')) {
    *end = '\0';
    if (!fits_group(size, version, group)) return false;
  }
  return true;
}

bool can_spare(uint64_t size, const char *folder) {
  return fits_file_system(size, folder) && fits_machine(size) && fits_groups(size, &VERSIONS[0]) &&
         fits_groups(size, &VERSIONS[1]);
}
