#include "hosts.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "exports.h"
#include "redirect.h"
#include "release.h"
#include "report.h"

// Before glibc 2.34 these are in libdl, which most programs lack. Every host loads it.
#pragma weak dladdr
#pragma weak dlerror
#pragma weak dlopen
#pragma weak dlsym

struct host {
  const char *part;
  // A library that exports this function is the host, unless it exports the second one too.
  const char *marker, *unless;
  // The drop-in's file, or NULL if the host loads it by itself, and a function that it replaces.
  const char *drop_in, *replaced;
  // The drop-in relies on the layout of a class, so it fits only the release that it was built for.
  // One that does not, checks its host by itself, and serves one library at a time.
  bool needs_its_release;
  // The report's words if no call reaches the drop-in, and its remedy if there is no drop-in.
  const char *why_idle, *remedy_if_idle, *how_to_build;
};

#define LOADER_FROM "_ZN10executorch9extension14MmapDataLoader4fromEPKcNS1_11MlockConfigE"
#define WEIGHTS_CACHE "_ZN10executorch8backends7xnnpack8delegate15XNNWeightsCache"
#define GRAPH_CREATE "_ZN9mindspore7dataset3gnn17GraphSharedMemory18CreateSharedMemoryEv"

static const struct host hosts[] = {
    {.part = PART_EXECUTORCH,
     .marker = LOADER_FROM,
     .drop_in = "libmapmoor_executorch.so",
     .replaced = LOADER_FROM,
     .needs_its_release = true,
     .why_idle = "no model was opened with FileDataLoader or MmapDataLoader",
     .remedy_if_idle = "load the model by its path, and use mapmoor run --fast",
     .how_to_build = "build mapmoor with -Dexecutorch_ROOT set to this ExecuTorch"},
    // XNNPACK's backend, where it is a library of its own.
    {.part = PART_CACHE,
     .marker = WEIGHTS_CACHE "17load_packed_cacheEv",
     .unless = LOADER_FROM,
     .drop_in = "libmapmoor_executorch.so",
     .replaced = WEIGHTS_CACHE "7look_upEPS3_PK29xnn_weights_cache_look_up_key",
     .why_idle = "it was not asked for, or no model with weights was loaded",
     .remedy_if_idle = "use mapmoor run --fast",
     .how_to_build = "build mapmoor with -Dexecutorch_ROOT set to this ExecuTorch"},
    {.part = PART_MINDSPORE,
     .marker = GRAPH_CREATE,
     .drop_in = "libmapmoor_mindspore.so",
     .replaced = GRAPH_CREATE,
     .needs_its_release = true,
     .why_idle = "no graph was put in shared memory",
     .remedy_if_idle = "run dataset.Graph as a server and its clients",
     .how_to_build = "use MindSpore 2.0.0, and build mapmoor with -DMAPMOOR_MINDSPORE_DIR"},
    {.part = PART_LAYER,
     .marker = "PMPI_Get_library_version",
     .drop_in = "libmapmoor_mpi.so",
     .replaced = "PMPI_File_open",
     .why_idle = "no file was opened with MPI_File_open",
     .remedy_if_idle = "none is needed, unless the program should use MPI-IO",
     .how_to_build = "install mapmoor again"},
    {.part = PART_SHAREDFP,
     .marker = "ompi_mpi_init",
     .why_idle = "Open MPI did not ask it: no file was opened with ompio, or it was not loaded",
     .remedy_if_idle = "if the program uses MPI-IO, check that --mca io, sharedfp and "
                       "mca_base_component_path do not leave it out"},
    {.part = PART_MPOOL,
     .marker = "ompi_mpi_init",
     .why_idle = "Open MPI did not load it",
     .remedy_if_idle = "if the program calls MPI_Init, check that --mca mpool and "
                       "mca_base_component_path do not leave it out, and that this Open MPI was "
                       "built to load components"},
};
enum { HOST_COUNT = sizeof hosts / sizeof *hosts };

static bool is_named(const char *path, const char *name) {
  const char *slash = strrchr(path, '/');
  return name && strcmp(slash ? slash + 1 : path, name) == 0;
}

static bool is_library_of(const struct host *host, const struct object *object) {
  return object_function(object, host->marker) && !is_named(object->path, host->drop_in) &&
         !(host->unless && object_function(object, host->unless));
}

bool is_host(const struct object *object, void *unused) {
  (void)unused;
  for (size_t i = 0; i < HOST_COUNT; i++) {
    if (is_library_of(&hosts[i], object)) return true;
  }
  return false;
}

// Whether the user has preloaded or linked the drop-in, so that calls reach it already.
static bool is_in_front(const struct host *host) {
  Dl_info first;
  void *function = dlsym(RTLD_DEFAULT, host->replaced);
  return function && dladdr(function, &first) && is_named(first.dli_fname, host->drop_in);
}

static bool is_redirected(const struct object *object, void *name) {
  const symbol *function = object_function(object, name);
  return function && !object_holds(object, object->base + function->st_value);
}

static bool holds_address(const struct object *object, void *address) {
  return object_holds(object, (uintptr_t)address);
}

// This library is in run/<platform>, below the folder of the drop-ins.
static void find_drop_in(const struct host *host, char path[PATH_MAX]) {
  struct object own = {.path = ""};
  object_find(&(size_t){0}, holds_address, (void *)hosts, &own);
  int length = (int)strlen(own.path);
  for (int slashes = 0; length > 0 && slashes < 3;) slashes += own.path[--length] == '/';
  snprintf(path, PATH_MAX, "%.*s/%s", length, own.path, host->drop_in);
}

static bool fits(const struct host *host, const struct object *library, const char *drop_in) {
  if (!host->needs_its_release) {
    if (!object_find(&(size_t){0}, is_redirected, (void *)host->replaced, NULL)) return true;
    pass_over(host->part, "load only one", "%s is the second such library", library->path);
    return false;
  }
  if (has_functions_of_release(library, drop_in)) return true;
  char wanted[RELEASE_SIZE] = "unknown", found[RELEASE_SIZE];
  release_of_drop_in(drop_in, wanted);
  if (!release_of_package(library->path, found)) {
    pass_over(
        host->part, "if it is that release, put the drop-in in LD_PRELOAD yourself",
        "%s is for release %s, and neither its functions nor a version.py show that %s is that one",
        host->drop_in, wanted, library->path);
    return false;
  }
  if (strcmp(wanted, found) == 0) return true;
  pass_over(host->part, host->how_to_build, "%s is for release %s, and this one is %s",
            host->drop_in, wanted, found);
  return false;
}

static void switch_over(const struct host *host, const struct object *library, const char *path) {
  // Privately, so that the program finds no symbol that it would not have found.
  void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  void *function = handle ? dlsym(handle, host->replaced) : NULL;
  struct object drop_in;
  if (!function || !object_find(&(size_t){0}, holds_address, function, &drop_in)) {
    pass_over(host->part, host->how_to_build, "%s", dlerror());
  } else if (!redirect(library, &drop_in)) {
    pass_over(host->part, "put the drop-in in LD_PRELOAD yourself",
              "the system does not let the tables of %s be changed", library->path);
  }
}

// A library that was passed over may be in use by now, so it never gets a second chance.
static struct refusal {
  const struct refusal *next;
  const void *library;
} * refusals;

static bool was_passed_over(const struct object *library) {
  const struct refusal *refusal = refusals;
  while (refusal && refusal->library != library->dynamic) refusal = refusal->next;
  return refusal;
}

static void remember_refusal(const struct object *library) {
  struct refusal *refusal = malloc(sizeof *refusal);
  if (!refusal) return;
  *refusal = (struct refusal){refusals, library->dynamic};
  refusals = refusal;
}

static void serve(const struct host *host, const struct object *library, bool is_in_time) {
  mapmoor_run_report(host->part, host->why_idle, host->remedy_if_idle, true);
  if (!host->drop_in || is_redirected(library, (void *)host->replaced)) return;
  if (was_passed_over(library) || (dlopen && is_in_front(host))) return;
  char path[PATH_MAX];
  find_drop_in(host, path);
  if (!*library->path) {
    pass_over(host->part, "link mapmoor into the program, if it is not there already",
              "the program has these functions in itself, where they cannot be replaced");
  } else if (!object_function(library, host->replaced)) {
    pass_over(host->part, "use a build of the host that has it", "%s has no %s", library->path,
              host->replaced);
  } else if (access(path, F_OK) != 0) {
    pass_over(host->part, host->how_to_build, "%s is not installed", path);
  } else if (!is_in_time || !dlopen) {
    pass_over(host->part, "put the drop-in in LD_PRELOAD yourself",
              "%s was loaded unnoticed, as in a program built with -pg", library->path);
  } else if (fits(host, library, path)) {
    switch_over(host, library, path);
  }
  if (!is_redirected(library, (void *)host->replaced)) remember_refusal(library);
}

void serve_host(const struct object *library, bool is_in_time) {
  for (size_t i = 0; i < HOST_COUNT; i++) {
    if (is_library_of(&hosts[i], library)) serve(&hosts[i], library, is_in_time);
  }
  // A failed lookup of ours must not become the program's.
  if (dlerror) dlerror();
}
