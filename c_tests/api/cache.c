// The cache, through the C API. tests/cache has its behaviour under trouble.
#include <mapmoor.h>

#include "check.h"

#ifndef _WIN32
#include <poll.h>
#include <unistd.h>

static void keeps_a_draft(const mapmoor_loader *model) {
  mapmoor_cache_entry *entry = NULL;
  int32_t fd = -1;
  uint32_t found = 1;
  CHECK_OK(mapmoor_cache_open(&model, 1, "upper case", "cache", &entry));
  CHECK_OK(mapmoor_cache_file(entry, &fd, &found));
  CHECK(!found && pwrite(fd, "ABC", 3, 0) == 3);
  CHECK_EQ(mapmoor_cache_file(entry, NULL, &found), MAPMOOR_ERROR_INVALID_ARGUMENT);
  CHECK_OK(mapmoor_cache_publish(entry));
  CHECK_EQ(mapmoor_cache_publish(entry), MAPMOOR_ERROR_INVALID_ARGUMENT);
  // The limit only turns a hang into a failure.
  for (int tries = 0; !found && tries < 6000; tries++) {
    mapmoor_cache_close(entry);
    poll(NULL, 0, 10);
    CHECK_OK(mapmoor_cache_open(&model, 1, "upper case", "cache", &entry));
    CHECK_OK(mapmoor_cache_file(entry, &fd, &found));
  }
  char text[4] = "";
  CHECK(found && pread(fd, text, 4, 0) == 3 && memcmp(text, "ABC", 3) == 0);
  CHECK(pwrite(fd, "x", 1, 0) < 0);
#ifdef __linux__
  CHECK_OK(mapmoor_cache_save_reads(entry));
#endif
  mapmoor_cache_close(entry);
}
#endif

int main(void) {
  FILE *file = fopen("model.txt", "w");
  CHECK(file && fputs("abc", file) >= 0 && fclose(file) == 0);
#ifndef _WIN32
  poll(NULL, 0, 50);  // Nothing is kept of a file that was written only a moment ago.
#endif
  mapmoor_loader *loader = NULL;
  CHECK_OK(mapmoor_loader_open("model.txt", NULL, &loader));
  const mapmoor_loader *model = loader, *none = NULL;

  uint32_t is_wanted = 1;
  CHECK_OK(mapmoor_cache_is_wanted(&is_wanted));
  CHECK_EQ(is_wanted, 0);

  const mapmoor_status invalid = MAPMOOR_ERROR_INVALID_ARGUMENT;
  mapmoor_cache_entry *entry = NULL;
  CHECK_EQ(mapmoor_cache_is_wanted(NULL), invalid);
  CHECK_EQ(mapmoor_cache_open(NULL, 1, "", "cache", &entry), invalid);
  CHECK_EQ(mapmoor_cache_open(&none, 1, "", "cache", &entry), invalid);
  CHECK_EQ(mapmoor_cache_open(&model, 0, "", "cache", &entry), invalid);
  CHECK_EQ(mapmoor_cache_open(&model, 1, NULL, "cache", &entry), invalid);
  CHECK_EQ(mapmoor_cache_open(&model, 1, "\xff", "cache", &entry), invalid);
  CHECK_EQ(mapmoor_cache_open(&model, 1, "", "cache", NULL), invalid);
  CHECK_EQ(mapmoor_cache_publish(NULL), invalid);
  CHECK_EQ(mapmoor_cache_save_reads(NULL), invalid);
  CHECK(!entry);
  mapmoor_cache_close(NULL);

#ifdef _WIN32
  CHECK_EQ(mapmoor_cache_open(&model, 1, "", "cache", &entry), MAPMOOR_ERROR_UNSUPPORTED);
#else
  keeps_a_draft(model);
#endif
  mapmoor_loader_close(loader);
  return 0;
}
