// Stands in for the MPI calls that allocate, and promotes what they give.
//
// Every MPI's handles and sizes are integers or pointers, each passed in a word of its own, and
// success is 0. So one binary serves them all. Fortran's bindings call either name of a function.
#include <errno.h>
#include <stdint.h>
#include <unistd.h>

#include "../../preload/search.h"
#include "hook.h"
#include "promote.h"

typedef intptr_t word;
typedef int alloc_mem(word size, word info, void **base);
typedef int win_allocate(word size, word unit, word info, word group, void **base, void *window);

// Some error's code in every MPI.
enum { NO_MPI = 1 };

// A caller that sees `name` here cannot know that its MPI has only the `older` form.
static void *original(void **known, const char *name, const char *older) {
  void *function = __atomic_load_n(known, __ATOMIC_RELAXED);
  if (function || !dlsym) return function;
  function = hidden_definition(name);
  if (!function && older) function = hidden_definition(older);
  __atomic_store_n(known, function, __ATOMIC_RELAXED);
  return function;
}

static int promoted(int status, void *const *base, word size) {
  int saved_errno = errno;
  if (status == 0 && size > 0) promote(*base, (size_t)size);
  errno = saved_errno;
  return status;
}

// A small block cannot fill a huge page, and must not pay for finding that out.
#define ALLOC_MEM(name)                                                      \
  EXPORTED int name(word size, word info, void **base) {                     \
    static void *known;                                                      \
    alloc_mem *next = NULL;                                                  \
    *(void **)&next = original(&known, #name, NULL);                         \
    int status = next ? next(size, info, base) : NO_MPI;                     \
    return (size_t)size < HUGE_PAGE ? status : promoted(status, base, size); \
  }

#define WIN_ALLOCATE(name, older)                                                             \
  EXPORTED int name(word size, word unit, word info, word group, void **base, void *window) { \
    static void *known;                                                                       \
    win_allocate *next = NULL;                                                                \
    *(void **)&next = original(&known, #name, older);                                         \
    return promoted(next ? next(size, unit, info, group, base, window) : NO_MPI, base, size); \
  }

ALLOC_MEM(MPI_Alloc_mem)
ALLOC_MEM(PMPI_Alloc_mem)
WIN_ALLOCATE(MPI_Win_allocate, NULL)
WIN_ALLOCATE(PMPI_Win_allocate, NULL)
WIN_ALLOCATE(MPI_Win_allocate_c, "MPI_Win_allocate")
WIN_ALLOCATE(PMPI_Win_allocate_c, "PMPI_Win_allocate")
WIN_ALLOCATE(MPI_Win_allocate_shared, NULL)
WIN_ALLOCATE(PMPI_Win_allocate_shared, NULL)
WIN_ALLOCATE(MPI_Win_allocate_shared_c, "MPI_Win_allocate_shared")
WIN_ALLOCATE(PMPI_Win_allocate_shared_c, "PMPI_Win_allocate_shared")
