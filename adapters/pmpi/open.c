// Opening and closing. All ranks take a file, or all leave it to the host, or all fail.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../run/exports.h"
#include "layer.h"
#include "pointer.h"
#include "ranks.h"
#include "settings.h"

#define SWITCH_WORDS "1, true, yes, on, 0, false, no or off"

// What rank 0 tells the others.
struct invitation {
  // For the core with the file, and for the pointer alone if that fails.
  char names[2][MAPMOOR_UNIQUE_NAME_SIZE];
  char node[MPI_MAX_PROCESSOR_NAME];
  uint64_t scope;
};

// In rising order of precedence. A rank that cannot tell is most likely out of descriptors, and
// would hang the making of a window.
enum distance { NEAR, APART, UNKNOWN };

// Says whether all ranks can share memory. Collective.
static enum distance invite(const struct file *file, struct invitation *invitation) {
  struct invitation own = {0};
  bool is_known = pmpi.Get_processor_name(own.node, &(int){0}) == MPI_SUCCESS &&
                  mapmoor_shm_scope(&own.scope) == MAPMOOR_OK;
  for (int i = 0; i < 2 && file->rank == 0; i++) {
    is_known &= mapmoor_shm_unique_name(own.names[i], sizeof own.names[i]) == MAPMOOR_OK;
  }
  *invitation = own;
  is_known &= pmpi.Bcast(invitation, sizeof own, MPI_BYTE, 0, file->comm) == MPI_SUCCESS;
  bool is_near = invitation->scope == own.scope && strcmp(invitation->node, own.node) == 0 &&
                 file->ranks <= MAPMOOR_MAX_RANKS;
  return ranks_worst(file, !is_known ? UNKNOWN : is_near ? NEAR : APART);
}

static enum switch_value wants_write_behind(const char *path, MPI_Info info) {
  char hint[MPI_MAX_INFO_VAL + 1];
  const char *key = "mapmoor_write_behind", *variable = "MAPMOOR_WRITE_BEHIND";
  int has_hint = 0;
  if (info != MPI_INFO_NULL) pmpi.Info_get(info, key, MPI_MAX_INFO_VAL, hint, &has_hint);
  enum switch_value value = parse_switch(has_hint ? hint : secure_getenv(variable));
  if (value == SWITCH_BAD) {
    print_line(path, "error: %s is not " SWITCH_WORDS, has_hint ? key : variable);
  }
  return value;
}

// Gives the same error class in all ranks. It comes before the host's open, which may make the
// file.
static int read_settings(const struct file *file, MPI_Info info, bool *is_behind) {
  enum switch_value behind = wants_write_behind(file->path, info);
  bool is_log_bad = parse_switch(secure_getenv("MAPMOOR_LOG")) == SWITCH_BAD;
  if (is_log_bad) print_line(file->path, "error: bad MAPMOOR_LOG: it is not " SWITCH_WORDS);
  *is_behind = behind == SWITCH_ON;
  if (ranks_agree(file, behind, is_log_bad)) {
    return is_log_bad ? MPI_ERR_ARG : behind == SWITCH_BAD ? MPI_ERR_INFO_VALUE : MPI_SUCCESS;
  }
  if (ranks_worst(file, is_log_bad)) return MPI_ERR_ARG;
  print_line(file->path, "error: the ranks differ in their choice of write-behind");
  return MPI_ERR_NOT_SAME;
}

// A name such as "ufs:out" means another file to the host than to the system.
static bool has_prefix(const char *path) {
  int length = 0;
  sscanf(path, "%*[A-Za-z0-9]:%n", &length);
  return length > 0;
}

// Whether to leave the remaining descriptors to the host, of which a pointer alone takes none.
static bool is_scarce(int descriptor) {
  struct rlimit limit;
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)descriptor >= limit.rlim_cur / 8;
}

// Gives a descriptor above the standard ones, where a stray `printf` cannot reach the file, or -1.
static int open_descriptor(const struct file *file) {
  int flags = (file->mode & MPI_MODE_RDONLY ? O_RDONLY : O_WRONLY) | O_CLOEXEC | O_NOCTTY;
  // It must not wait for the other end of a FIFO, but must wait for a lease to be given up.
  int opened = open(file->path, flags | O_NONBLOCK);
  while (opened < 0 && (errno == EWOULDBLOCK || errno == EINTR)) opened = open(file->path, flags);
  if (opened < 0 || opened > STDERR_FILENO) return opened;
  int moved = fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(opened);
  return moved;
}

// Opens the core with the file, in place of any that is a pointer alone. Collective.
static bool open_core_with_file(struct file *file, const char *name, bool is_behind) {
  int descriptor = has_prefix(file->path) ? -1 : open_descriptor(file);
  bool is_able = !ranks_worst(file, descriptor < 0 || is_scarce(descriptor));
  mapmoor_sharedfp *core = is_able ? ranks_meet(file, file->path, name, is_behind) : NULL;
  if (!core) {
    if (descriptor >= 0) close(descriptor);
    return false;
  }
  mapmoor_sharedfp_leave(file->core);
  file->core = core;
  file->descriptor = descriptor;
  return true;
}

// Collective.
static bool open_core_as_pointer(struct file *file, const char *name) {
  if (!file->core) file->core = ranks_meet(file, NULL, name, false);
  return file->core;
}

static void note_taken(const struct file *file, bool is_behind) {
  if (!file->core) {
    LOG(file->path, "active in a window%s", is_behind ? "; write-behind needs one node" : "");
    REPORT(PART_LAYER, "it held a shared pointer in an MPI window", NULL);
    REPORT(PART_WRITE_BEHIND, "a file's ranks share no memory", "open a file for each node");
    return;
  }
  REPORT(PART_LAYER, "it held a shared pointer in shared memory", NULL);
  if (file->descriptor < 0) {
    LOG(file->path,
        "active in shared memory; only MPI can open it, or many files are open, so no "
        "write-behind");
    REPORT(PART_WRITE_BEHIND, "only MPI can open a file, or many files are open",
           "name it with no prefix such as ufs:, or raise ulimit -n");
    return;
  }
  LOG(file->path, "active in shared memory%s", is_behind ? ", with write-behind" : "");
  if (is_behind) {
    REPORT(PART_WRITE_BEHIND, "it was on for a file", NULL);
  } else if (!(file->mode & MPI_MODE_RDONLY)) {
    REPORT(PART_WRITE_BEHIND, "it was off for a file",
           "set MAPMOOR_WRITE_BEHIND=1, or the info key mapmoor_write_behind");
  }
}

// The steps after the host's open. It says whether all ranks have taken the file.
static bool take(struct file *file, const struct invitation *invitation, bool is_behind) {
  bool has_pointer = file->window != MPI_WIN_NULL ||
                     open_core_with_file(file, invitation->names[0], is_behind) ||
                     open_core_as_pointer(file, invitation->names[1]);
  if (!has_pointer) return false;
  if (ranks_worst(file, !file_add(file))) {
    file_remove(file);
    return false;
  }
  note_taken(file, is_behind);
  return true;
}

static void release(struct file *file) {
  pointer_close(file);
  if (file->descriptor >= 0) close(file->descriptor);
  pmpi.Comm_free(&file->comm);
  free(file);
}

// Gives NULL in all ranks if any has no memory.
static struct file *make_file(MPI_Comm comm, const char *path, int mode) {
  struct file start = {.mode = mode,
                       .window = MPI_WIN_NULL,
                       .descriptor = -1,
                       .view = {.etype_size = 1, .is_plain = true}};
  if (pmpi.Comm_dup(comm, &start.comm) != MPI_SUCCESS) return NULL;
  pmpi.Comm_set_errhandler(start.comm, MPI_ERRORS_RETURN);
  pmpi.Comm_rank(start.comm, &start.rank);
  pmpi.Comm_size(start.comm, &start.ranks);
  size_t path_size = strlen(path) + 1;
  struct file *file = malloc(sizeof *file + path_size);
  if (ranks_worst(&start, !file)) {
    pmpi.Comm_free(&start.comm);
    free(file);
    return NULL;
  }
  *file = start;
  file->path = memcpy(file + 1, path, path_size);
  return file;
}

static bool is_intracommunicator(MPI_Comm comm) {
  int is_inter = 1;
  return comm != MPI_COMM_NULL && pmpi.Comm_test_inter(comm, &is_inter) == MPI_SUCCESS && !is_inter;
}

static void note_no_shared_memory(const char *path) {
  note_passing_through(path, "a rank cannot make a pointer in shared memory",
                       "allow /proc, memfd_create, Unix sockets and OFD locks, and check the "
                       "limits on memory and descriptors; MAPMOOR_LOG=1 names the cause");
}

// What can be known before the host's open. It says whether the layer goes on with the file.
static bool prepare(struct file *file, struct invitation *invitation) {
  enum distance distance = invite(file, invitation);
  if (distance == APART) {
    if (pointer_open_window(file)) return true;
    note_passing_through(file->path, "the ranks share no memory, and MPI gives them no window",
                         "turn on MPI's one-sided calls, as with --mca osc pt2pt");
    return false;
  }
  // The host is not told that a file is sequential, so it could not take such a file over later.
  bool needs_pointer_now = file->mode & MPI_MODE_SEQUENTIAL;
  if (distance == NEAR &&
      (!needs_pointer_now || open_core_as_pointer(file, invitation->names[1]))) {
    return true;
  }
  note_no_shared_memory(file->path);
  return false;
}

// Only the host can call the error handler for files that are not open. It does so for a mode of 0,
// and touches nothing.
static int refuse_open(MPI_Comm comm, const char *path, MPI_File *handle, int error) {
  pmpi.File_open(comm, path, 0, MPI_INFO_NULL, handle);
  *handle = MPI_FILE_NULL;
  return error;
}

int layer_open(MPI_Comm comm, const char *path, int mode, MPI_Info info, MPI_File *handle) {
  // The host refuses these in its own words.
  if (!path || !handle || !is_intracommunicator(comm)) {
    return pmpi.File_open(comm, path, mode, info, handle);
  }
  struct file *file = make_file(comm, path, mode);
  if (!file) {
    note_passing_through(path, "a rank lacks memory or communicators", "keep fewer files open");
    return pmpi.File_open(comm, path, mode, info, handle);
  }
  struct invitation invitation;
  bool is_behind;
  int error = read_settings(file, info, &is_behind);
  if (error || !prepare(file, &invitation)) {
    release(file);
    return error ? refuse_open(comm, path, handle, error)
                 : pmpi.File_open(comm, path, mode, info, handle);
  }

  // The host would refuse explicit offsets in a sequential file. It must still refuse a bad mode.
  if (!(mode & MPI_MODE_RDWR)) mode &= ~MPI_MODE_SEQUENTIAL;
  error = pmpi.File_open(comm, path, mode, info, handle);
  if (ranks_worst(file, error != MPI_SUCCESS)) {
    release(file);
    // Closing is collective, so a handle that only some ranks have must stay open.
    *handle = MPI_FILE_NULL;
    return error ? error : MPI_ERR_IO;
  }
  file->handle = *handle;
  memcpy(file->name, invitation.names[0], sizeof file->name);
  if (!take(file, &invitation, is_behind && !(mode & MPI_MODE_RDONLY))) {
    note_no_shared_memory(path);
    release(file);
    return MPI_SUCCESS;
  }
  if (mode & MPI_MODE_APPEND) error = layer_seek(file, 0, MPI_SEEK_END);
  if (error) layer_close(file, handle);
  return error;
}

int layer_close(struct file *file, MPI_File *handle) {
  file_remove(file);
  int error = pointer_close(file);
  error = file_raise(file, error ? error : file_take_late_error(file));
  release(file);
  int host_error = pmpi.File_close(handle);
  return error ? error : host_error;
}

void layer_hand_back(struct file *file) {
  MPI_Offset position = 0;
  pmpi.Barrier(file->comm);
  if (!ranks_worst(file, layer_position(file, &position))) {
    pmpi.File_seek_shared(file->handle, position, MPI_SEEK_SET);
  }
  file_remove(file);
  release(file);
}
