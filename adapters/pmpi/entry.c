// Every exported function. Each has its MPI_ name, and its PMPI_ name for Fortran's bindings.
//
// The caller may belong to another MPI, whose handles are wider than this mpi.h says. So they are
// declared as whole words, and reach that MPI as they came.
#include <dlfcn.h>

#include "../preload/search.h"
#include "layer.h"
#include "settings.h"

typedef uintptr_t word;

// The function that the caller would have reached. `known` remembers it.
static void *next(void **known, const char *name) {
  void *function = __atomic_load_n(known, __ATOMIC_RELAXED);
  if (function) return function;
  function = hidden_definition(name);
  if (!function) print_line(NULL, "error: %s was called, but no loaded library has it", name);
  __atomic_store_n(known, function, __ATOMIC_RELAXED);
  return function;
}

// Whether a profiling library, which comes after the layer, wraps an MPI_ name. That one must go
// first; it comes back through the PMPI_ name. `known` is 0 until the answer is known.
static bool is_wrapped(int *known, const char *profiled_name) {
  int answer = __atomic_load_n(known, __ATOMIC_RELAXED);
  if (!answer) {
    Dl_info plain, profiled;
    bool is_apart = dladdr(hidden_definition(profiled_name + 1), &plain) &&
                    dladdr(hidden_definition(profiled_name), &profiled) &&
                    plain.dli_fbase != profiled.dli_fbase;
    __atomic_store_n(known, answer = is_apart ? 1 : -1, __ATOMIC_RELAXED);
  }
  return answer > 0;
}

// NOLINTBEGIN(bugprone-macro-parentheses)

// Defines `symbol`. In the MPI that the layer serves it runs `body`, which may return. Otherwise,
// or after that, it hands the call on.
#define SYMBOL(symbol, parameters, arguments, body)                                      \
  __attribute__((visibility("default"))) int entry_##symbol parameters __asm__(#symbol); \
  int entry_##symbol parameters {                                                        \
    static void *known;                                                                  \
    static int wrapped;                                                                  \
    if (mpi_is_served() && (#symbol[0] == 'P' || !is_wrapped(&wrapped, "P" #symbol))) {  \
      body;                                                                              \
    }                                                                                    \
    int(*function) parameters = next(&known, #symbol);                                   \
    return function ? function arguments : MPI_ERR_OTHER;                                \
  }
#define ENTRY(name, ...) SYMBOL(MPI_##name, __VA_ARGS__) SYMBOL(PMPI_##name, __VA_ARGS__)

// The same for a call on `handle`. `body` runs only if the layer has taken that `file`.
#define ON_FILE(name, parameters, arguments, body)                                           \
  ENTRY(File_##name, parameters, arguments, struct file *file = file_find((MPI_File)handle); \
        if (file) body)

ENTRY(File_open, (word comm, const char *path, int mode, word info, MPI_File *handle),
      (comm, path, mode, info, handle),
      return layer_open((MPI_Comm)comm, path, mode, (MPI_Info)info, handle))
ENTRY(File_close, (MPI_File * handle), (handle),
      struct file *file = handle ? file_find(*handle) : NULL;
      if (file) return layer_close(file, handle))
ENTRY(Finalize, (void), (), return layer_finalize())
ENTRY(Abort, (word comm, int code), (comm, code), return layer_abort((MPI_Comm)comm, code))

ON_FILE(set_view,
        (word handle, MPI_Offset displacement, word etype, word filetype, const char *format,
         word info),
        (handle, displacement, etype, filetype, format, info),
        return layer_set_view(file, displacement, (MPI_Datatype)etype, (MPI_Datatype)filetype,
                              format, (MPI_Info)info))
ON_FILE(seek_shared, (word handle, MPI_Offset offset, int whence), (handle, offset, whence),
        return layer_seek(file, offset, whence))
ON_FILE(get_position_shared, (word handle, MPI_Offset *offset), (handle, offset),
        return layer_position(file, offset))
ON_FILE(sync, (word handle), (handle), return layer_sync(file))
ON_FILE(set_atomicity, (word handle, int flag), (handle, flag),
        return layer_set_atomicity(file, flag))
// The host was not told of MPI_MODE_SEQUENTIAL.
ON_FILE(get_amode, (word handle, int *mode), (handle, mode),
        if (mode) return (*mode = file->mode, MPI_SUCCESS))

ON_FILE(get_size, (word handle, MPI_Offset *size), (handle, size), file_flush(file))
ON_FILE(set_size, (word handle, MPI_Offset size), (handle, size), file_flush(file))
ON_FILE(preallocate, (word handle, MPI_Offset size), (handle, size), file_flush(file))
ON_FILE(seek, (word handle, MPI_Offset offset, int whence), (handle, offset, whence),
        file_flush(file))

ON_FILE(read_ordered_end, (word handle, void *buffer, MPI_Status *status), (handle, buffer, status),
        return layer_end(file, READ, status))
ON_FILE(write_ordered_end, (word handle, void *buffer, MPI_Status *status),
        (handle, buffer, status), return layer_end(file, WRITE, status))

// The calls that move data. `result` is a status or a request.
#define DATA(count_type) void *buffer, count_type count, word type
#define WITH_RESULT(name, count_type, body)                    \
  ON_FILE(name, (word handle, DATA(count_type), void *result), \
          (handle, buffer, count, type, result), body)
#define BEGIN(name, count_type, body) \
  ON_FILE(name, (word handle, DATA(count_type)), (handle, buffer, count, type), body)
#define AT(name, count_type)                                                      \
  ON_FILE(name, (word handle, MPI_Offset offset, DATA(count_type), void *result), \
          (handle, offset, buffer, count, type, result), file_flush(file))
#define BEGIN_AT(name, count_type)                                  \
  ON_FILE(name, (word handle, MPI_Offset offset, DATA(count_type)), \
          (handle, offset, buffer, count, type), file_flush(file))
#define TRANSFER(direction, is_ordered) \
  (&(struct transfer){direction, is_ordered, buffer, count, (MPI_Datatype)type})

// clang-format off
#define DATA_CALLS(verb, way, c, type) \
  WITH_RESULT(verb##_shared##c, type, return layer_blocking(file, TRANSFER(way, false), result)) \
  WITH_RESULT(verb##_ordered##c, type, return layer_blocking(file, TRANSFER(way, true), result)) \
  WITH_RESULT(i##verb##_shared##c, type, \
              return layer_nonblocking(file, TRANSFER(way, false), result)) \
  BEGIN(verb##_ordered_begin##c, type, return layer_begin(file, TRANSFER(way, true))) \
  WITH_RESULT(verb##c, type, file_flush(file)) \
  WITH_RESULT(verb##_all##c, type, file_flush(file)) \
  WITH_RESULT(i##verb##c, type, file_flush(file)) \
  WITH_RESULT(i##verb##_all##c, type, file_flush(file)) \
  BEGIN(verb##_all_begin##c, type, file_flush(file)) \
  AT(verb##_at##c, type) \
  AT(verb##_at_all##c, type) \
  AT(i##verb##_at##c, type) \
  AT(i##verb##_at_all##c, type) \
  BEGIN_AT(verb##_at_all_begin##c, type)
// clang-format on

// NOLINTEND(bugprone-macro-parentheses)

DATA_CALLS(read, READ, , int)
DATA_CALLS(write, WRITE, , int)
#if MPI_VERSION >= 4
DATA_CALLS(read, READ, _c, MPI_Count)
DATA_CALLS(write, WRITE, _c, MPI_Count)
#endif
