// Calls MPI_Alloc_mem as told, and prints what came of it. It knows nothing of mapmoor.
//
//   probe pages HINTS...      for each, the pages behind a block with those hints ("-" for none)
//   probe reuse COUNTERS...   each counter, in MiB, after eight small blocks have come and gone
//   probe threads             "done", after several threads have used the pool at once
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>

#include "check.h"

static char *alloc(MPI_Aint size, const char *hints) {
  MPI_Info info = MPI_INFO_NULL;
  char *block = NULL;
  if (strcmp(hints, "-") != 0) {
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpool_hints", hints);
  }
  MPI_Alloc_mem(size, info, (void *)&block);
  if (info != MPI_INFO_NULL) MPI_Info_free(&info);
  return block;
}

// What the kernel says of the mapping that holds `block`.
static const char *pages_of(const char *block) {
  FILE *smaps = fopen("/proc/self/smaps", "r");
  CHECK(smaps != NULL);
  const char *pages = "small";
  char line[4096];
  int inside = 0;
  while (fgets(line, sizeof line, smaps)) {
    char *rest = NULL;
    uintptr_t start = strtoull(line, &rest, 16);
    if (*rest == '-') {
      inside = start <= (uintptr_t)block && (uintptr_t)block < strtoull(rest + 1, NULL, 16);
    } else if (inside && strstr(line, "VmFlags:") && strstr(line, " ht")) {
      pages = "reserved";
    } else if (inside && strstr(line, "AnonHugePages:") && !strstr(line, " 0 kB")) {
      pages = "transparent";
    }
  }
  fclose(smaps);
  return pages;
}

static unsigned long held_mib(const char *counter) {
  int provided = 0;
  int index = 0;
  int count = 0;
  unsigned long bytes = 0;
  MPI_T_pvar_session session = MPI_T_PVAR_SESSION_NULL;
  MPI_T_pvar_handle handle = MPI_T_PVAR_HANDLE_NULL;
  CHECK_EQ(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided), MPI_SUCCESS);
  CHECK_EQ(MPI_T_pvar_get_index(counter, MPI_T_PVAR_CLASS_SIZE, &index), MPI_SUCCESS);
  CHECK_EQ(MPI_T_pvar_session_create(&session), MPI_SUCCESS);
  CHECK_EQ(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count), MPI_SUCCESS);
  CHECK_EQ(MPI_T_pvar_read(session, handle, &bytes), MPI_SUCCESS);
  MPI_T_pvar_session_free(&session);
  MPI_T_finalize();
  return bytes >> 20;
}

static void *churn(void *mark) {
  for (int size = 0; size < 100000; size += 97) {
    char *block = alloc(size + 1, "mpool=mapmoor");
    memset(block, *(char *)mark, size + 1);
    CHECK(block[0] == *(char *)mark && memcmp(block, block + 1, size) == 0);
    MPI_Free_mem(block);
  }
  return NULL;
}

// Adds up the ranks' numbers in a block, so that the host moves data through the pool.
static void communicate(void) {
  enum { COUNT = 100000 };
  int ranks = 0;
  int *numbers = (int *)alloc(COUNT * sizeof(int), "-");
  for (int i = 0; i < COUNT; i++) numbers[i] = i;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Allreduce(MPI_IN_PLACE, numbers, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  CHECK_EQ(numbers[COUNT - 1], (COUNT - 1) * ranks);
  MPI_Free_mem(numbers);
}

int main(int argc, char **argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  if (strcmp(argv[1], "pages") == 0) {
    for (int i = 2; i < argc; i++) {
      // Under a huge page, so that a kernel that gives them to everyone does not give one to
      // malloc.
      char *block = alloc(1 << 20, argv[i]);
      memset(block, 1, 1 << 20);
      printf("%s ", pages_of(block));
      MPI_Free_mem(block);
    }
  } else if (strcmp(argv[1], "reuse") == 0) {
    for (int i = 0; i < 8; i++) MPI_Free_mem(alloc(64, "page_size=2M"));
    for (int i = 2; i < argc; i++) printf("%lu ", held_mib(argv[i]));
  } else {
    char marks[] = "abc";
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) CHECK_EQ(pthread_create(&threads[i], NULL, churn, &marks[i]), 0);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    printf("done ");
  }
  communicate();
  MPI_Finalize();
  return 0;
}
