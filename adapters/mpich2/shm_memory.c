// MPICH2's MPIDI_CH3I_SHM_Get_mem and Release_mem, on mapmoor.
// SPDX-License-Identifier: MIT OR Apache-2.0

#include "mpidi_ch3_impl.h"

#include <mapmoor.h>

#if !defined(USE_POSIX_SHM) && !defined(USE_SYSV_SHM) && !defined(USE_WINDOWS_SHM)
#error Define USE_POSIX_SHM, USE_SYSV_SHM or USE_WINDOWS_SHM
#endif

#ifdef _WIN32
static SRWLOCK holds_lock = SRWLOCK_INIT;
#define LOCK_HOLDS() AcquireSRWLockExclusive(&holds_lock)
#define UNLOCK_HOLDS() ReleaseSRWLockExclusive(&holds_lock)
#else
#include <pthread.h>
static pthread_mutex_t holds_lock = PTHREAD_MUTEX_INITIALIZER;
#define LOCK_HOLDS() pthread_mutex_lock(&holds_lock)
#define UNLOCK_HOLDS() pthread_mutex_unlock(&holds_lock)
#endif

#define FAIL(message)                                                                            \
  MPIR_Err_create_code(MPI_SUCCESS, MPIR_ERR_FATAL, __func__, __LINE__, MPI_ERR_OTHER, "**fail", \
                       "**fail %s", message)

// What one Get took. A process group has no field for it, so it is found again by its address.
typedef struct hold {
  struct hold *next;
  mapmoor_shm *shm;
  void *address;
  int64_t id;  // The system's own name for the segment.
  int rank;
  int peers;  // The length of the group's arrays of peers, or 0 if it has none.
} hold;

static hold *holds;

static void keep(hold *held) {
  LOCK_HOLDS();
  held->next = holds;
  holds = held;
  UNLOCK_HOLDS();
}

static hold **link_to(const void *address) {
  hold **link = &holds;
  while (*link && (*link)->address != address) link = &(*link)->next;
  return link;
}

static BOOL is_held(const void *address) {
  LOCK_HOLDS();
  BOOL is_there = *link_to(address) != NULL;
  UNLOCK_HOLDS();
  return is_there;
}

static hold *take(const void *address) {
  LOCK_HOLDS();
  hold **link = link_to(address), *held = *link;
  if (held) *link = held->next;
  UNLOCK_HOLDS();
  return held;
}

#if !defined(HAVE_SHARED_PROCESS_READ)

static BOOL open_peers(MPIDI_PG_t *pg, hold *held, int size, int ranks) {
  (void)pg, (void)held, (void)size, (void)ranks;
  return TRUE;
}

static void close_peers(MPIDI_PG_t *pg, const hold *held) { (void)pg, (void)held; }

#elif defined(USE_WINDOWS_SHM)

static BOOL open_peers(MPIDI_PG_t *pg, hold *held, int size, int ranks) {
  const DWORD rights = PROCESS_VM_READ | PROCESS_VM_WRITE | PROCESS_VM_OPERATION;
  HANDLE *handles = (HANDLE *)MPIU_Malloc(sizeof(HANDLE) * ranks);
  if (!handles) return FALSE;
  for (int peer = 0; peer < ranks; peer++) {
    uint32_t pid;
    BOOL known = peer != held->rank && mapmoor_shm_peer_pid(held->shm, peer, &pid) == MAPMOOR_OK;
    handles[peer] = known ? OpenProcess(rights, FALSE, pid) : NULL;
  }
  pg->ch.pSHP = (MPIDI_CH3I_Shared_process_t *)((char *)held->address + size);
  pg->ch.pSharedProcessHandles = handles;
  held->peers = ranks;
  return TRUE;
}

static void close_peers(MPIDI_PG_t *pg, const hold *held) {
  for (int peer = 0; peer < held->peers; peer++) {
    if (pg->ch.pSharedProcessHandles[peer]) CloseHandle(pg->ch.pSharedProcessHandles[peer]);
  }
  MPIU_Free(pg->ch.pSharedProcessHandles);
  pg->ch.pSharedProcessHandles = NULL;
}

#else

// Above the standard descriptors, where a stray `printf` cannot write into the peer.
static int open_memory(int pid) {
  char path[32];
  MPIU_Snprintf(path, sizeof path, "/proc/%d/mem", pid);
  int opened = open(path, O_RDWR | O_CLOEXEC);
  if (opened < 0 || opened > STDERR_FILENO) return opened;
  int moved = fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(opened);
  return moved;
}

// A peer that cannot be reached has the descriptor -1, and if it has no pid here, the pid -1.
static BOOL open_peers(MPIDI_PG_t *pg, hold *held, int size, int ranks) {
  int *pids = (int *)MPIU_Malloc(sizeof(int) * ranks);
  int *descriptors = pids ? (int *)MPIU_Malloc(sizeof(int) * ranks) : NULL;
  if (!descriptors) {
    if (pids) MPIU_Free(pids);
    return FALSE;
  }
  for (int peer = 0; peer < ranks; peer++) {
    uint32_t pid;
    pids[peer] = descriptors[peer] = peer == held->rank ? 0 : -1;
    if (peer != held->rank && mapmoor_shm_peer_pid(held->shm, peer, &pid) == MAPMOOR_OK) {
      pids[peer] = (int)pid;
      descriptors[peer] = open_memory((int)pid);
    }
  }
  pg->ch.pSHP = (MPIDI_CH3I_Shared_process_t *)((char *)held->address + size);
  pg->ch.pSharedProcessIDs = pids;
  pg->ch.pSharedProcessFileDescriptors = descriptors;
  held->peers = ranks;
  return TRUE;
}

static void close_peers(MPIDI_PG_t *pg, const hold *held) {
  for (int peer = 0; peer < held->peers; peer++) {
    int descriptor = pg->ch.pSharedProcessFileDescriptors[peer];
    if (peer != held->rank && descriptor >= 0) close(descriptor);
  }
  MPIU_Free(pg->ch.pSharedProcessFileDescriptors);
  MPIU_Free(pg->ch.pSharedProcessIDs);
  pg->ch.pSharedProcessFileDescriptors = pg->ch.pSharedProcessIDs = NULL;
}

#endif

static mapmoor_status get_private(int size, hold *held) {
  mapmoor_shm_options options = {.struct_size = sizeof options, .backend = MAPMOOR_SHM_PRIVATE};
  return mapmoor_shm_get("MPICH2", 0, 1, size, &options, &held->shm);
}

static mapmoor_status get_shared(MPIDI_PG_t *pg, int size, int ranks, hold *held) {
  mapmoor_shm_options options = {.struct_size = sizeof options};
  const char *name = "MPICH2";
#ifdef USE_SYSV_SHM
  options.backend = MAPMOOR_SHM_SYSTEM_V;
  options.key = pg->ch.key;
#else
  options.backend = MAPMOOR_SHM_POSIX;
  name = pg->ch.key;
#endif
#ifdef HAVE_SHARED_PROCESS_READ
  options.meeting = MAPMOOR_SHM_MEET_MPICH2_TABLE;
#else
  options.meeting = MAPMOOR_SHM_MEET_MPICH2_PLAIN;
#endif
  mapmoor_status status = mapmoor_shm_get(name, held->rank, ranks, size, &options, &held->shm);
  return status == MAPMOOR_OK ? mapmoor_shm_system_id(held->shm, &held->id) : status;
}

int MPIDI_CH3I_SHM_Get_mem(MPIDI_PG_t *pg, int size, int rank, int ranks, BOOL use_shm) {
  // A failure leaves NULL, as callers expect, unless that would lose a segment that is in use.
  if (!is_held(pg->ch.addr)) pg->ch.addr = NULL;
  if (size < 1) return FAIL("the size of the shared memory is below 1");
#ifdef USE_SYSV_SHM
  if (use_shm && pg->ch.key == 0) return FAIL("key 0 is IPC_PRIVATE, which ranks cannot share");
#endif
  hold *held = (hold *)MPIU_Malloc(sizeof *held);
  if (!held) return FAIL("out of memory");
  *held = (hold){.rank = rank};

  mapmoor_status status = use_shm ? get_shared(pg, size, ranks, held) : get_private(size, held);
  if (status == MAPMOOR_OK) status = mapmoor_shm_address(held->shm, &held->address);
  if (status != MAPMOOR_OK || (use_shm && !open_peers(pg, held, size, ranks))) {
    mapmoor_shm_release(held->shm);
    MPIU_Free(held);
    return FAIL(status == MAPMOOR_OK ? "out of memory" : mapmoor_last_error());
  }
  pg->ch.addr = held->address;
#ifdef USE_WINDOWS_SHM
  if (use_shm) pg->ch.id = (HANDLE)(intptr_t)held->id;
#else
  if (use_shm) pg->ch.id = (int)held->id;
#endif
  keep(held);
  return MPI_SUCCESS;
}

int MPIDI_CH3I_SHM_Release_mem(MPIDI_PG_t *pg, BOOL use_shm) {
  hold *held = take(pg->ch.addr);
  (void)use_shm;
  if (held) {
    if (held->peers) close_peers(pg, held);
    mapmoor_shm_release(held->shm);
    MPIU_Free(held);
    pg->ch.addr = NULL;
#ifdef USE_WINDOWS_SHM
    pg->ch.id = NULL;
#endif
  }
  return MPI_SUCCESS;
}
