// Two processes write one file through one pointer, in rank order, with no MPI.
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <mapmoor.h>

static int fail(void) {
  fprintf(stderr, "%s\n", mapmoor_last_error());
  return 1;
}

int main(void) {
  char name[MAPMOOR_UNIQUE_NAME_SIZE];
  if (mapmoor_shm_unique_name(name, sizeof name)) return fail();
  const uint32_t rank = fork() == 0;

  mapmoor_sharedfp_options options = MAPMOOR_OPTIONS_INIT(mapmoor_sharedfp_options);
  options.flags = MAPMOOR_SHAREDFP_TRUNCATE;
  mapmoor_sharedfp *file;
  const char *line = rank == 0 ? "rank 0 comes first\n" : "rank 1 follows\n";
  char text[64];
  uint64_t count;
  if (mapmoor_sharedfp_open("sharedfp.txt", name, rank, 2, &options, &file) ||
      mapmoor_sharedfp_write_ordered(file, line, strlen(line)) ||
      mapmoor_sharedfp_seek(file, 0, MAPMOOR_SHAREDFP_SEEK_START) ||
      mapmoor_sharedfp_read(file, text, rank == 0 ? sizeof text : 0, &count) ||
      mapmoor_sharedfp_close(file)) {
    return fail();
  }
  if (rank == 0) {
    printf("sharedfp.txt holds:\n%.*s", (int)count, text);
    wait(NULL);
  }
  return 0;
}
