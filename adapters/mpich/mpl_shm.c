// MPICH's MPL_shm_* functions, over mapmoor's segments. It replaces mpl_shm.c and mpl_shm_mmap.c.
// SPDX-License-Identifier: MIT OR Apache-2.0
//
// MPICH never looks inside a handle, so this file needs none of its declarations. A serialised
// handle is the segment's token.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <mapmoor.h>

#if __has_include("mpl_err.h")
#include "mpl_err.h"
#else
// An installed MPICH has no such header, and 4.1 moved these numbers.
#include <mpi.h>
#ifndef MPICH_NUMVERSION
#error "mapmoor::mpich needs MPICH's mpi.h"
#endif
enum {
  MPL_SUCCESS = 0,
  MPL_ERR_SHM_INTERN = MPICH_NUMVERSION < 40100000 ? 9 : 10,
  MPL_ERR_SHM_INVAL,
  MPL_ERR_SHM_NOMEM
};
#endif

// MPICH sends this many bytes of a serialised handle, whatever its length.
enum { SERIALISED_SIZE = 50 };

typedef struct handle {
  mapmoor_segment *segment;
  // Whether MPICH has been given the segment's address.
  bool is_attached;
  char token[SERIALISED_SIZE];
} handle;

static int translate(mapmoor_status status) {
  switch (status) {
    case MAPMOOR_OK:
      return MPL_SUCCESS;
    // The address is taken or unfit. At this code, MPICH tries another.
    case MAPMOOR_ERROR_IN_USE:
    case MAPMOOR_ERROR_INVALID_ARGUMENT:
      return MPL_ERR_SHM_INVAL;
    case MAPMOOR_ERROR_NO_MEMORY:
    case MAPMOOR_ERROR_NO_SPACE:
      return MPL_ERR_SHM_NOMEM;
    default:
      return MPL_ERR_SHM_INTERN;
  }
}

// Lets go of the segment. One that MPICH has not detached stays mapped, as in the original.
static void forget(handle *self) {
  if (!self->is_attached) mapmoor_segment_close(self->segment);
  self->segment = NULL;
  self->is_attached = false;
}

// Creates a segment or attaches to the handle's: at `fixed`, if that is not NULL. Gives MPICH the
// address, if it has a place for that.
static int obtain(handle *self, bool is_new, intptr_t size, void *fixed, void **address) {
  mapmoor_segment_options options = MAPMOOR_OPTIONS_INIT(mapmoor_segment_options);
  // Each rank's part of a window should come from the NUMA node of the rank that touches it first.
  options.flags = MAPMOOR_SEGMENT_LAZY;
  options.address = fixed;
  // MPICH aligns the addresses that it chooses only for small pages.
  if (fixed) options.huge_pages = MAPMOOR_HUGE_PAGES_OFF;
  if (size < 0) return MPL_ERR_SHM_INVAL;

  mapmoor_segment *segment;
  const char *token = "";
  uint64_t room = 0;
  const mapmoor_status status = is_new ? mapmoor_segment_create(NULL, size, &options, &segment)
                                       : mapmoor_segment_attach(self->token, &options, &segment);
  if (status != MAPMOOR_OK) return translate(status);
  if (mapmoor_segment_token(segment, &token) || mapmoor_segment_size(segment, &room) ||
      room < (uint64_t)size || (address && mapmoor_segment_data(segment, address))) {
    mapmoor_segment_close(segment);
    return MPL_ERR_SHM_INTERN;
  }
  forget(self);
  snprintf(self->token, sizeof self->token, "%s", token);
  self->segment = segment;
  self->is_attached = address != NULL;
  return MPL_SUCCESS;
}

int MPL_shm_hnd_init(handle **self) {
  *self = calloc(1, sizeof **self);
  return *self ? MPL_SUCCESS : MPL_ERR_SHM_NOMEM;
}

int MPL_shm_hnd_finalize(handle **self) {
  if (*self) forget(*self);
  free(*self);
  *self = NULL;
  return MPL_SUCCESS;
}

int MPL_shm_seg_create(handle *self, intptr_t size) { return obtain(self, true, size, NULL, NULL); }

// Only checks that the segment is there. To hold it could take the address of a fixed attach.
int MPL_shm_seg_open(handle *self, intptr_t size) {
  handle probe = {NULL, false, ""};
  memcpy(probe.token, self->token, sizeof probe.token);
  const int outcome = obtain(&probe, false, size, NULL, NULL);
  forget(&probe);
  return outcome;
}

// The original ignores the offsets too.
int MPL_shm_seg_create_and_attach(handle *self, intptr_t size, void **address, int offset) {
  (void)offset;
  return obtain(self, true, size, NULL, address);
}

int MPL_shm_seg_attach(handle *self, intptr_t size, void **address, int offset) {
  (void)offset;
  return obtain(self, false, size, NULL, address);
}

int MPL_shm_fixed_seg_create_and_attach(handle *self, intptr_t size, void **address, int offset) {
  (void)offset;
  return *address ? obtain(self, true, size, *address, address) : MPL_ERR_SHM_INVAL;
}

int MPL_shm_fixed_seg_attach(handle *self, intptr_t size, void **address, int offset) {
  (void)offset;
  return *address ? obtain(self, false, size, *address, address) : MPL_ERR_SHM_INVAL;
}

int MPL_shm_seg_detach(handle *self, void **address, intptr_t size) {
  (void)size;
  if (!self->is_attached) return MPL_ERR_SHM_INTERN;
  self->is_attached = false;
  forget(self);
  *address = NULL;
  return MPL_SUCCESS;
}

// The segment has no name to remove.
int MPL_shm_seg_remove(handle *self) {
  (void)self;
  return MPL_SUCCESS;
}

int MPL_shm_hnd_serialize(char *text, handle *self, int size) {
  const bool fits = size > 0 && snprintf(text, size, "%s", self->token) < size;
  return fits ? MPL_SUCCESS : MPL_ERR_SHM_INTERN;
}

int MPL_shm_hnd_get_serialized_by_ref(handle *self, char **text) {
  *text = self->token;
  return MPL_SUCCESS;
}

int MPL_shm_hnd_deserialize(handle *self, const char *text, size_t length) {
  if (length >= sizeof self->token) return MPL_ERR_SHM_INTERN;
  memmove(self->token, text, length);
  self->token[length] = '\0';
  return MPL_shm_seg_open(self, 0);
}

int MPL_shm_hnd_deserialize_by_ref(handle *self, char **text) {
  return MPL_shm_hnd_deserialize(self, *text, strlen(*text));
}
