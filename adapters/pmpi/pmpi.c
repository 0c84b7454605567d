#include "pmpi.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../preload/search.h"
#include "settings.h"

#define QUOTE(text) #text
#define TEXT(macro) QUOTE(macro)

// A later major version may have shared-pointer calls that would go past the layer.
#ifdef OPEN_MPI
#define BUILT_FOR "Open MPI " TEXT(OMPI_MAJOR_VERSION)
#elif MPICH_NUMVERSION / 10000000 == 3
#define BUILT_FOR "MPICH 3"
#elif MPICH_NUMVERSION / 10000000 == 4
#define BUILT_FOR "MPICH 4"
#else
#define BUILT_FOR "MPICH 5"
#endif

// The build copies this line, which has no NUL, into libmapmoor_mpi.host.
__attribute__((section(".mapmoor_host"))) const char built_for[sizeof BUILT_FOR] = BUILT_FOR "\n";

struct pmpi pmpi;
static bool is_served;

// Writes the MPI's name and major version, in the form of BUILT_FOR.
static void identify(char *name, size_t size) {
  static char text[1 << 14];  // More than any MPI's MPI_MAX_LIBRARY_VERSION_STRING.
  int (*get_version)(char *, int *) = hidden_definition("PMPI_Get_library_version");
  int length;
  char major[4];
  if (get_version) get_version(text, &length);
  if (sscanf(text, "Open MPI v%3[0-9]", major) == 1) {
    snprintf(name, size, "Open MPI %s\n", major);
  } else if (sscanf(text, "MPICH Version: %3[0-9]", major) == 1) {
    snprintf(name, size, "MPICH %s\n", major);
  } else {
    snprintf(name, size, "another MPI\n");
  }
}

// Fortran bindings call PMPI_*, so the layer has those names too. They reach it only if it comes
// before MPI in the global scope, which is not so if a plug-in brought it in, or if `mapmoor run`
// has redirected them.
static bool catches_all_callers(void) {
  return redirected_definition("PMPI_File_write_shared") ||
         is_in_this_library(dlsym(dlopen(NULL, RTLD_LAZY), "PMPI_File_write_shared"));
}

// `mapmoor run` sets this variable when it starts the launcher, not the ranks. Open MPI's launcher
// does not pass LD_PRELOAD to other nodes, and ranks with the layer would wait for those without
// it.
static bool misses_other_nodes(void) {
  const char *all = getenv("OMPI_COMM_WORLD_SIZE"), *here = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
  return getenv("MAPMOOR_LAUNCHER_ONLY") && all && here && strcmp(all, here) != 0;
}

static bool find_symbols(void) {
  bool is_whole = true;
#define FIND_FUNCTION(name) is_whole &= !!(pmpi.name = hidden_definition(TEXT(PROFILED(name))));
  PMPI_FUNCTIONS(FIND_FUNCTION)
  // The program may have its own copy of an object, and then that is the one in use.
#define FIND_OBJECT(name) \
  is_whole &= (pmpi.name = dlsym(RTLD_DEFAULT, #name)) || (pmpi.name = hidden_definition(#name));
  PMPI_OBJECTS(FIND_OBJECT)
  return is_whole;
}

static void examine(void) {
  char name[32];
  identify(name, sizeof name);
  if (strncmp(name, built_for, sizeof built_for) != 0) {
    char why[128];
    snprintf(why, sizeof why, "the layer was built for %s, and this is %.*s", BUILT_FOR,
             (int)strcspn(name, "\n"), name);
    note_passing_through(NULL, why, "build mapmoor with -DMPI_C_COMPILER set to this MPI's mpicc");
  } else if (!catches_all_callers()) {
    note_passing_through(NULL, "other libraries and Fortran would miss the layer; preload it",
                         "put it in LD_PRELOAD");
  } else if (misses_other_nodes()) {
    note_passing_through(
        NULL, "ranks on other nodes may lack the layer, with `mapmoor run` before the launcher",
        "put `mapmoor run` after the launcher");
  } else if (!find_symbols()) {
    note_passing_through(NULL, "this " BUILT_FOR " lacks a function that the layer needs",
                         "use a build of it that has MPI-IO and one-sided calls");
  } else {
    __atomic_store_n(&is_served, true, __ATOMIC_RELEASE);
  }
}

bool mpi_is_served(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (__atomic_load_n(&is_served, __ATOMIC_ACQUIRE)) return true;
  pthread_once(&once, examine);
  return is_served;
}
