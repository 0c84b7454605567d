// One rank: `rank KEY SIZE RANK RANKS USE_SHM`. It calls Get, then obeys its input, a line for each
// line. The same body is linked with the original file and with the adapter.
#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#include "mpidi_ch3_impl.h"

static MPIDI_PG_t group;
static const char secret[] = "secret";

static int count_descriptors(void) {
  DIR *folder = opendir("/proc/self/fd");
  int count = 0;
  while (readdir(folder)) count++;
  closedir(folder);
  return count;
}

static int count_shared_mappings(void) {
  FILE *maps = fopen("/proc/self/maps", "r");
  char line[512];
  int count = 0;
  while (fgets(line, sizeof line, maps)) count += strstr(line, "s 0") != NULL;
  fclose(maps);
  return count;
}

// What MPICH2 does after its own barrier. Only one rank's call can find the name still there.
static long long size_by_id_then_remove(void) {
#ifdef USE_SYSV_SHM
  struct shmid_ds facts;
  if (shmctl(group.ch.id, IPC_STAT, &facts) != 0) return -1;
  shmctl(group.ch.id, IPC_RMID, NULL);
  return (long long)facts.shm_segsz;
#else
  struct stat facts;
  if (fstat(group.ch.id, &facts) != 0) return -1;
  shm_unlink(group.ch.key);
  return facts.st_size;
#endif
}

static void obey(const char *command, long first, long second, BOOL use_shm) {
  unsigned char *bytes = group.ch.addr;
  if (strcmp(command, "store") == 0) {
    const int old = bytes[first];
    bytes[first] = (unsigned char)second;
    printf("%d\n", old);
  } else if (strcmp(command, "load") == 0) {
    printf("%d\n", bytes[first]);
  } else if (strcmp(command, "table") == 0) {
    int words[3];
    memcpy(words, (char *)group.ch.pSHP + first * sizeof words, sizeof words);
    printf("%td %d %d %d\n", (unsigned char *)group.ch.pSHP - bytes, words[0], words[1], words[2]);
  } else if (strcmp(command, "secret") == 0) {
    printf("%ld\n", (long)secret);
  } else if (strcmp(command, "peer") == 0) {
    char copy[sizeof secret];
    int descriptor = group.ch.pSharedProcessFileDescriptors[first];
    BOOL has_read = pread(descriptor, copy, sizeof copy, second) == sizeof copy;
    printf("%d %s\n", group.ch.pSharedProcessIDs[first],
           descriptor == -1 ? "closed"
           : has_read       ? copy
                            : "unreadable");
  } else if (strcmp(command, "descriptor") == 0) {
    printf("%d\n", group.ch.pSharedProcessFileDescriptors[first]);
  } else if (strcmp(command, "get") == 0) {
    if (!MPIDI_CH3I_SHM_Get_mem(&group, (int)first, (int)second, group.size, use_shm)) puts("ok");
  } else if (strcmp(command, "remove") == 0) {
    printf("%lld\n", size_by_id_then_remove());
  } else if (strcmp(command, "release") == 0) {
    // The original closes descriptor 0, so this is the last command.
    printf("%d\n", MPIDI_CH3I_SHM_Release_mem(&group, use_shm));
  }
}

int main(int argc, char **argv) {
  char command[16];
  long first, second;
  if (argc != 6) return 2;
#ifdef USE_SYSV_SHM
  group.ch.key = atoi(argv[1]);
#else
  snprintf(group.ch.key, sizeof group.ch.key, "/%s", argv[1]);
#endif
  group.size = atoi(argv[4]);
  setvbuf(stdout, NULL, _IOLBF, 0);
  if (getenv("CLOSE_STDERR")) close(STDERR_FILENO);
  const int descriptors = count_descriptors(), mappings = count_shared_mappings();
  const BOOL use_shm = atoi(argv[5]);
  if (MPIDI_CH3I_SHM_Get_mem(&group, atoi(argv[2]), atoi(argv[3]), group.size, use_shm)) return 0;
  puts("ok");
  while (scanf("%15s %ld %ld", command, &first, &second) == 3) {
    obey(command, first, second, use_shm);
    if (strcmp(command, "release") == 0) break;
  }
  printf("input %s, ", fcntl(0, F_GETFD) == -1 ? "closed" : "open");
  printf("%d more descriptors, ", count_descriptors() - descriptors);
  printf("%d more mappings\n", count_shared_mappings() - mappings);
  return 0;
}
