/* Stand-in for the MPICH2 header: just what shm_memory.c uses from its host.
 * Define USE_POSIX_SHM, USE_SYSV_SHM or USE_WINDOWS_SHM, and optionally HAVE_SHARED_PROCESS_READ.
 * The program supplies MPIR_Err_create_code. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef USE_WINDOWS_SHM
#include <windows.h>
#define HAVE_WINDOWS_H
#define MPIDU_Yield() Sleep(0)
#else
#include <sched.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>
#define BOOL int
#define TRUE 1
#define FALSE 0
#define MPIDU_Yield() sched_yield()
#endif

#define MPI_SUCCESS 0
#define MPI_ERR_OTHER 15
#define MPIR_ERR_FATAL 1

#define MPIDI_QUOTE_(x) #x
#define MPIDI_QUOTE(x) MPIDI_QUOTE_(x)
#define MPIDI_STATE_DECL(state)
#define MPIDI_FUNC_ENTER(state)
#define MPIDI_FUNC_EXIT(state)
#define MPIU_DBG_PRINTF(args)
#define MPIU_Malloc malloc
#define MPIU_Free free
#define MPIU_Snprintf snprintf
#define MPIDI_PG_Get_size(pg) ((pg)->size)

typedef struct {
  int nRank;
  int nPid;
  BOOL bFinished;
} MPIDI_CH3I_Shared_process_t;

typedef struct {
  int size;
  struct {
    MPIDI_CH3I_Shared_process_t *pSHP;
    void *addr;
#ifdef USE_WINDOWS_SHM
    HANDLE *pSharedProcessHandles;
    HANDLE id;
#else
    int *pSharedProcessIDs;
    int *pSharedProcessFileDescriptors;
    int id;
#endif
#ifdef USE_SYSV_SHM
    int key;
#else
    char key[100];
#endif
  } ch;
} MPIDI_PG_t;

int MPIR_Err_create_code(int last, int fatal, const char *function, int line, int error_class,
                         const char *generic, const char *specific, ...);
int MPIDI_CH3I_SHM_Get_mem(MPIDI_PG_t *pg, int size, int rank, int ranks, BOOL use_shm);
int MPIDI_CH3I_SHM_Release_mem(MPIDI_PG_t *pg, BOOL use_shm);
