// The USE_WINDOWS_SHM branch: `windows [OTHER]` runs groups of two. One rank is this program, and
// the other is OTHER, which is the same body linked with the original file, or else this one again.
#include "check.h"
#include "child.h"
#include "mpidi_ch3_impl.h"

// Odd, so that the table after the caller's bytes is unaligned.
enum { RANKS = 2, BYTES = 1001 };

typedef struct slot {
  const char *volatile secret;
  volatile LONG stage;
} slot;

// Stands in for MPICH2's own barrier.
static void reach(slot *slots, int rank, LONG stage) {
  InterlockedExchange(&slots[rank].stage, stage);
  for (int tries = 0; slots[1 - rank].stage < stage; tries++) {
    CHECK(tries < 60000);
    Sleep(1);
  }
}

static void await_section(const char *key) {
  HANDLE section = NULL;
  for (int tries = 0; !(section = OpenFileMappingA(FILE_MAP_READ, FALSE, key)); tries++) {
    CHECK(tries < 60000);
    Sleep(1);
  }
  CloseHandle(section);
}

static void play(const char *key, int rank) {
  static const char secret[] = "secret";
  MPIDI_PG_t group = {.size = RANKS};
  snprintf(group.ch.key, sizeof group.ch.key, "%s", key);
  CHECK_EQ(MPIDI_CH3I_SHM_Get_mem(&group, BYTES, rank, RANKS, TRUE), MPI_SUCCESS);
  slot *slots = group.ch.addr;
  CHECK(slots[rank].secret == NULL && ((char *)group.ch.addr)[BYTES - 1] == 0);
  slots[rank].secret = secret;
  reach(slots, rank, 1);

  // The caller keeps using the id, which is the section's handle.
  slot *again = MapViewOfFile(group.ch.id, FILE_MAP_READ, 0, 0, 0);
  CHECK(again != NULL && again[rank].secret == secret && again[1 - rank].secret != NULL);
  CHECK(UnmapViewOfFile(again));

#ifdef HAVE_SHARED_PROCESS_READ
  const int final_table[RANKS][3] = {{-1, -1, 1}, {-1, -1, -1}};
  char copy[sizeof secret] = "";
  CHECK((char *)group.ch.pSHP == (char *)group.ch.addr + BYTES);
  CHECK(memcmp(group.ch.pSHP, final_table, sizeof final_table) == 0);
  CHECK(ReadProcessMemory(group.ch.pSharedProcessHandles[1 - rank], slots[1 - rank].secret, copy,
                          sizeof copy, NULL));
  CHECK(strcmp(copy, secret) == 0);
#endif
  reach(slots, rank, 2);
  CHECK_EQ(MPIDI_CH3I_SHM_Release_mem(&group, TRUE), MPI_SUCCESS);
  CHECK(group.ch.addr == NULL && group.ch.id == NULL);
}

int main(int argc, char **argv) {
  if (argc == 3) {
    play(argv[2], atoi(argv[1]));
    return 0;
  }
  // Each program gets a turn as each rank, and as the first to come.
  for (int turn = 0; turn < 4; turn++) {
    const int rank = turn % 2;
    char key[64];
    snprintf(key, sizeof key, "mapmoor-test-%lu-%d", GetCurrentProcessId(), turn);
    const child other = child_start(argv[argc - 1], rank ? "0" : "1", key);
    if (turn >= 2) await_section(key);
    play(key, rank);
    CHECK_EQ(child_wait(other), 0);
    CHECK(OpenFileMappingA(FILE_MAP_READ, FALSE, key) == NULL);
  }
  return 0;
}
