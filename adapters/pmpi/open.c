// Opening and closing. All ranks take a file, or all leave it to the host, or all fail.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "layer.h"
#include "pointer.h"
#include "ranks.h"
#include "settings.h"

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
  bool is_known = host.Get_processor_name(own.node, &(int){0}) == MPI_SUCCESS &&
                  mapmoor_shm_scope(&own.scope) == MAPMOOR_OK;
  for (int i = 0; i < 2 && file->rank == 0; i++) {
    is_known &= mapmoor_shm_unique_name(own.names[i], sizeof own.names[i]) == MAPMOOR_OK;
  }
  *invitation = own;
  is_known &= host.Bcast(invitation, sizeof own, MPI_BYTE, 0, file->comm) == MPI_SUCCESS;
  bool is_near = invitation->scope == own.scope && strcmp(invitation->node, own.node) == 0 &&
                 file->ranks <= MAPMOOR_MAX_RANKS;
  return ranks_worst(file, !is_known ? UNKNOWN : is_near ? NEAR : APART);
}

static enum switch_value wants_write_behind(const char *path, MPI_Info info) {
  char hint[MPI_MAX_INFO_VAL + 1];
  const char *key = "mapmoor_write_behind", *variable = "MAPMOOR_WRITE_BEHIND";
  int has_hint = 0;
  if (info != MPI_INFO_NULL) host.Info_get(info, key, MPI_MAX_INFO_VAL, hint, &has_hint);
  enum switch_value value = parse_switch(has_hint ? hint : secure_getenv(variable));
  if (value == SWITCH_BAD) {
    print_line(path, "error: %s is not 1, true, yes, on, 0, false, no or off",
               has_hint ? key : variable);
  }
  return value;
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

// Opens the core: with the file if all ranks can, or else as a pointer alone.
static int open_core(struct file *file, const struct invitation *invitation, bool is_behind) {
  if (!has_prefix(file->path)) {
    int access = file->mode & MPI_MODE_RDONLY ? O_RDONLY : O_WRONLY;
    file->descriptor = open(file->path, access | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  }
  if (!ranks_worst(file, file->descriptor < 0 || is_scarce(file->descriptor)) &&
      !ranks_meet(file, file->path, invitation->names[0], is_behind)) {
    LOG(file->path, "active in shared memory%s", is_behind ? ", with write-behind" : "");
    return MPI_SUCCESS;
  }
  if (file->descriptor >= 0) close(file->descriptor);
  file->descriptor = -1;
  int error = ranks_meet(file, NULL, invitation->names[1], false);
  if (!error)
    LOG(file->path,
        "active in shared memory; only MPI can open it, or many files are open, so no "
        "write-behind");
  return error;
}

// The steps after the host's open.
static int take(struct file *file, const struct invitation *invitation, MPI_Info info) {
  enum switch_value behind = wants_write_behind(file->path, info);
  if (!ranks_agree(file, behind, 0)) {
    print_line(file->path, "error: the ranks differ in their choice of write-behind");
    return MPI_ERR_NOT_SAME;
  }
  if (behind == SWITCH_BAD) return MPI_ERR_INFO_VALUE;
  if (file->window == MPI_WIN_NULL) {
    int error = open_core(file, invitation, behind && !(file->mode & MPI_MODE_RDONLY));
    if (error) return error;
  } else {
    LOG(file->path, "active in a window%s", behind ? "; write-behind needs one node" : "");
  }
  return ranks_worst(file, file_add(file) ? MPI_SUCCESS : MPI_ERR_NO_MEM);
}

static void release(struct file *file) {
  pointer_close(file);
  if (file->descriptor >= 0) close(file->descriptor);
  host.Comm_free(&file->comm);
  free(file);
}

// Gives NULL in all ranks if any has no memory.
static struct file *make_file(MPI_Comm comm, const char *path, int mode) {
  struct file start = {.mode = mode,
                       .window = MPI_WIN_NULL,
                       .descriptor = -1,
                       .view = {.etype_size = 1, .is_plain = true}};
  if (host.Comm_dup(comm, &start.comm) != MPI_SUCCESS) return NULL;
  host.Comm_set_errhandler(start.comm, MPI_ERRORS_RETURN);
  host.Comm_rank(start.comm, &start.rank);
  host.Comm_size(start.comm, &start.ranks);
  size_t path_size = strlen(path) + 1;
  struct file *file = malloc(sizeof *file + path_size);
  if (ranks_worst(&start, !file)) {
    host.Comm_free(&start.comm);
    free(file);
    return NULL;
  }
  *file = start;
  file->path = memcpy(file + 1, path, path_size);
  return file;
}

static bool is_intracommunicator(MPI_Comm comm) {
  int is_inter = 1;
  return comm != MPI_COMM_NULL && host.Comm_test_inter(comm, &is_inter) == MPI_SUCCESS && !is_inter;
}

int layer_open(MPI_Comm comm, const char *path, int mode, MPI_Info info, MPI_File *handle) {
  // The host refuses these in its own words.
  if (!path || !handle || !is_intracommunicator(comm)) {
    return host.File_open(comm, path, mode, info, handle);
  }
  struct invitation invitation;
  struct file *file = make_file(comm, path, mode);
  enum distance distance = file ? invite(file, &invitation) : UNKNOWN;
  if (distance != NEAR && !(distance == APART && pointer_open_window(file))) {
    LOG(path, "passes through: %s",
        distance == APART ? "the ranks share no memory, and MPI gives them no window"
                          : "a rank lacks memory, descriptors, communicators or /proc");
    if (file) release(file);
    return host.File_open(comm, path, mode, info, handle);
  }

  // The host would refuse explicit offsets in a sequential file. It must still refuse a bad mode.
  if (!(mode & MPI_MODE_RDWR)) mode &= ~MPI_MODE_SEQUENTIAL;
  int error = host.File_open(comm, path, mode, info, handle);
  if (ranks_worst(file, error != MPI_SUCCESS)) {
    release(file);
    // Closing is collective, so a handle that only some ranks have must stay open.
    *handle = MPI_FILE_NULL;
    return error ? error : MPI_ERR_IO;
  }
  file->handle = *handle;
  memcpy(file->name, invitation.names[0], sizeof file->name);
  error = file_raise(file, take(file, &invitation, info));
  if (!error && (mode & MPI_MODE_APPEND)) error = layer_seek(file, 0, MPI_SEEK_END);
  if (error) layer_close(file, handle);
  return error;
}

int layer_close(struct file *file, MPI_File *handle) {
  file_remove(file);
  int error = pointer_close(file);
  error = file_raise(file, error ? error : file_take_late_error(file));
  release(file);
  int host_error = host.File_close(handle);
  return error ? error : host_error;
}

void layer_hand_back(struct file *file) {
  MPI_Offset position = 0;
  host.Barrier(file->comm);
  if (!ranks_worst(file, layer_position(file, &position))) {
    host.File_seek_shared(file->handle, position, MPI_SEEK_SET);
  }
  file_remove(file);
  release(file);
}
