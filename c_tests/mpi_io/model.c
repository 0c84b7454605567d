// Random programs, checked against a model of the standard's rules that each rank keeps.
//
// MODEL_SEED is the first seed, and MODEL_SEEDS their number. MODEL_TRACE=1 prints each step.
// MODEL_WITHOUT names what to leave out, for an MPI that gets it wrong: "short_reads" (past the end
// of the file), "seek_end", "nonblocking_collectives" or "bad_seeks". With MODEL_SYNC=1 the ranks
// sync the file between steps, as the standard asks; otherwise a barrier must do.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"

enum { STEPS = 60, MAX_COUNT = 24, MAX_ETYPE = 8, MAX_TILE = 6, MAX_RANKS = 8 };
enum { ROOM = 1 << 20 };

static struct {
  unsigned char bytes[ROOM];
  bool is_written[ROOM];  // The standard leaves the other bytes undefined.
  long size;
  long pointer, own_pointers[MAX_RANKS];  // In etypes.
  // The view: from `displacement`, tiles of `tile` etypes, of which those in `slots` are visible.
  long displacement;
  MPI_Datatype etype;
  int etype_size, tile, visible, slots[MAX_TILE];
} model;
static MPI_File file;
static uint64_t random_state;

// The same in every rank.
static int below(long limit) {
  random_state = random_state * 6364136223846793005U + 1442695040888963407U;
  return (int)((random_state >> 33) % limit);
}

static bool without(const char *feature) {
  const char *list = getenv("MODEL_WITHOUT");
  if (list) skip("the calls that MODEL_WITHOUT names");
  return list && strstr(list, feature);
}

#define TRACE(...) (void)(rank == 0 && setting("MODEL_TRACE", 0) && fprintf(stderr, __VA_ARGS__))

static long offset_of(long index) {
  long slot = index / model.visible * model.tile + model.slots[index % model.visible];
  return model.displacement + slot * model.etype_size;
}

// The first etype that starts after the last byte of the file.
static long end_of_view(void) {
  long index = 0;
  while (offset_of(index) < model.size) index++;
  return index;
}

// `count` etypes in memory, laid out in one of four ways.
struct data {
  unsigned char bytes[2 * MAX_COUNT * MAX_ETYPE];
  int etypes, places[MAX_COUNT];
  int count;
  MPI_Datatype type;
};

static struct data make_data(int etypes) {
  enum { PLAIN, BLOCK, SPREAD, REVERSED, LAYOUTS };
  struct data data = {.etypes = etypes, .count = 1, .type = model.etype};
  int layout = below(2) ? PLAIN : below(LAYOUTS);
  TRACE(" [%d etypes, layout %d]", etypes, layout);
  for (size_t i = 0; i < sizeof data.bytes; i++) data.bytes[i] = 1 + below(255);
  for (int i = 0; i < etypes; i++) {
    data.places[i] = layout == SPREAD ? 2 * i : layout == REVERSED ? etypes - 1 - i : i;
  }
  if (layout == PLAIN || etypes == 0) {
    data.count = etypes;
    return data;
  }
  if (layout == BLOCK) {
    MPI_Type_contiguous(etypes, model.etype, &data.type);
  } else {
    MPI_Type_create_indexed_block(etypes, 1, data.places, model.etype, &data.type);
  }
  MPI_Type_commit(&data.type);
  return data;
}

static void free_data(struct data *data) {
  if (data->type != model.etype) MPI_Type_free(&data->type);
}

// Does a read or a write in the model, and gives the bytes moved.
static int imitate(bool is_write, long index, struct data *data) {
  int moved = 0;
  for (int i = 0; i < data->etypes; i++) {
    for (int byte = 0; byte < model.etype_size; byte++) {
      long at = offset_of(index + i) + byte;
      unsigned char *in_memory = &data->bytes[data->places[i] * model.etype_size + byte];
      if (is_write) {
        model.bytes[at] = *in_memory;
        model.is_written[at] = true;
        if (at >= model.size) model.size = at + 1;
      } else if (at < model.size) {
        *in_memory = model.bytes[at];
      } else {
        return moved;
      }
      moved++;
    }
  }
  return moved;
}

// From EXPLICIT on they do not use the shared pointer. Those with an offset are even.
enum form { BLOCKING, NONBLOCKING, ORDERED, SPLIT, EXPLICIT };
enum {
  AT = EXPLICIT,
  OWN,
  START_AT,
  START_OWN,
  ALL_AT,
  ALL_OWN,
  START_ALL_AT,
  START_ALL_OWN,
  SPLIT_AT,
  SPLIT_OWN
};

static void perform(bool is_write, int form, long index, struct data *data, MPI_Status *status) {
  MPI_Request request = MPI_REQUEST_NULL;
#define EITHER(write, read, ...) OK(is_write ? write(__VA_ARGS__) : read(__VA_ARGS__))
#define DATA data->bytes, data->count, data->type
  switch (form) {
    case BLOCKING:
      EITHER(MPI_File_write_shared, MPI_File_read_shared, file, DATA, status);
      break;
    case NONBLOCKING:
      EITHER(MPI_File_iwrite_shared, MPI_File_iread_shared, file, DATA, &request);
      break;
    case ORDERED:
      EITHER(MPI_File_write_ordered, MPI_File_read_ordered, file, DATA, status);
      break;
    case SPLIT:
      EITHER(MPI_File_write_ordered_begin, MPI_File_read_ordered_begin, file, DATA);
      EITHER(MPI_File_write_ordered_end, MPI_File_read_ordered_end, file, data->bytes, status);
      break;
    case AT:
      EITHER(MPI_File_write_at, MPI_File_read_at, file, index, DATA, status);
      break;
    case OWN:
      EITHER(MPI_File_write, MPI_File_read, file, DATA, status);
      break;
    case START_AT:
      EITHER(MPI_File_iwrite_at, MPI_File_iread_at, file, index, DATA, &request);
      break;
    case START_OWN:
      EITHER(MPI_File_iwrite, MPI_File_iread, file, DATA, &request);
      break;
    case ALL_AT:
      EITHER(MPI_File_write_at_all, MPI_File_read_at_all, file, index, DATA, status);
      break;
    case ALL_OWN:
      EITHER(MPI_File_write_all, MPI_File_read_all, file, DATA, status);
      break;
    case START_ALL_AT:
      EITHER(MPI_File_iwrite_at_all, MPI_File_iread_at_all, file, index, DATA, &request);
      break;
    case START_ALL_OWN:
      EITHER(MPI_File_iwrite_all, MPI_File_iread_all, file, DATA, &request);
      break;
    case SPLIT_AT:
      EITHER(MPI_File_write_at_all_begin, MPI_File_read_at_all_begin, file, index, DATA);
      EITHER(MPI_File_write_at_all_end, MPI_File_read_at_all_end, file, data->bytes, status);
      break;
    default:
      EITHER(MPI_File_write_all_begin, MPI_File_read_all_begin, file, DATA);
      EITHER(MPI_File_write_all_end, MPI_File_read_all_end, file, data->bytes, status);
  }
  if (request != MPI_REQUEST_NULL) OK(MPI_Wait(&request, status));
}

// One rank's call. Every rank imitates it.
static void transfer(int who, bool is_write, int form, long index, int etypes) {
  while (!is_write && etypes > 0 && (form >= EXPLICIT || without("short_reads")) &&
         offset_of(index + etypes - 1) + model.etype_size > model.size) {
    etypes--;
  }
  struct data actual = make_data(etypes), expected = actual;
  int moved = imitate(is_write, index, &expected);
  bool is_own = form >= EXPLICIT && form % 2, must_seek = model.own_pointers[who] != index;
  if (form < EXPLICIT) model.pointer += etypes;
  if (is_own) model.own_pointers[who] = index + etypes;
  if (who == rank) {
    if (is_own && must_seek) OK(MPI_File_seek(file, index, MPI_SEEK_SET));
    MPI_Status status = {0};
    perform(is_write, form, index, &actual, &status);
    // The hosts leave the status of some of their own calls empty.
    if (form <= OWN) EXPECT_EQ(bytes_in(&status), moved);
    for (int byte = 0; byte < etypes * model.etype_size; byte++) {
      int i = byte / model.etype_size, rest = byte % model.etype_size;
      int at = actual.places[i] * model.etype_size + rest;
      if (!model.is_written[offset_of(index + i) + rest]) expected.bytes[at] = actual.bytes[at];
    }
    EXPECT_EQ(memcmp(actual.bytes, expected.bytes, sizeof actual.bytes), 0);
  }
  free_data(&actual);
}

static void one_rank_transfers(void) {
  for (int who = below(ranks), calls = 1 + below(3); calls > 0; calls--) {
    int is_write = below(3) > 0, form = below(2);
    TRACE("rank %d %s in form %d", who, is_write ? "writes" : "reads", form);
    transfer(who, is_write, form, model.pointer, below(MAX_COUNT));
  }
}

static void all_transfer_in_order(void) {
  for (int is_write = below(3) > 0, calls = 1 + below(3); calls > 0; calls--) {
    int form = ORDERED + below(2);
    TRACE("all %s in form %d", is_write ? "write" : "read", form);
    for (int who = 0; who < ranks; who++) {
      transfer(who, is_write, form, model.pointer, below(4) ? below(MAX_COUNT) : 0);
    }
  }
}

// All write the same bytes, so that their order does not matter.
static void all_write_at_once(void) {
  int form = below(2), etypes = below(MAX_COUNT);
  uint64_t same = random_state;
  TRACE("all race in form %d", form);
  for (int who = 0; who < ranks; who++) {
    random_state = same;
    transfer(who, true, form, model.pointer, etypes);
  }
}

static void one_rank_uses_its_own_place(void) {
  for (int who = below(ranks), calls = 1 + below(4); calls > 0; calls--) {
    int is_write = below(4) > 0, form = AT + below(4);
    long index = below(2) ? model.own_pointers[who] : below(model.pointer + 40);
    TRACE("rank %d %s at %ld in form %d", who, is_write ? "writes" : "reads", index, form);
    transfer(who, is_write, form, index, 1 + below(MAX_COUNT - 1));
  }
}

// Their ranges follow each other, starting from any rank's.
static void all_use_their_own_places(void) {
  int is_write = below(4) > 0, form = ALL_AT + below(6), first = below(ranks);
  if (form / 2 == START_ALL_AT / 2 && without("nonblocking_collectives")) form -= 2;
  long index = below(model.pointer + 40);
  TRACE("all %s from %ld in form %d", is_write ? "write" : "read", index, form);
  for (int i = 0; i < ranks; i++) {
    int etypes = below(MAX_COUNT);
    transfer((first + i) % ranks, is_write, form, index, etypes);
    index += etypes;
  }
}

static void seek(void) {
  const int whences[] = {MPI_SEEK_SET, MPI_SEEK_CUR, MPI_SEEK_END};
  const long bases[] = {0, model.pointer, end_of_view()};
  int from = below(without("seek_end") ? 2 : 3);
  bool is_bad = below(5) == 0 && !without("bad_seeks");
  long target = is_bad ? -1 - below(50) : below(bases[2] + 10);
  TRACE("seek from base %d to %ld", from, target);
  EXPECT_EQ(MPI_File_seek_shared(file, target - bases[from], whences[from]) != MPI_SUCCESS, is_bad);
  if (!is_bad) model.pointer = target;
}

static void model_plain_view(long displacement, MPI_Datatype etype) {
  model.displacement = displacement;
  model.etype = etype;
  MPI_Type_size(etype, &model.etype_size);
  model.tile = model.visible = 1;
  model.pointer = model.slots[0] = 0;
  memset(model.own_pointers, 0, sizeof model.own_pointers);
}

static void set_view(void) {
  const MPI_Datatype etypes[] = {MPI_BYTE, MPI_INT16_T, MPI_INT32_T, MPI_INT64_T};
  long displacement = below(2) ? below(200) : 0;
  model_plain_view(displacement, etypes[below(4)]);
  MPI_Datatype blocks, filetype = model.etype;
  if (below(2)) {
    model.tile = 1 + below(MAX_TILE);
    model.slots[0] = below(model.tile);
    for (int slot = model.slots[0] + 1; slot < model.tile; slot++) {
      if (below(2)) model.slots[model.visible++] = slot;
    }
    MPI_Type_create_indexed_block(model.visible, 1, model.slots, model.etype, &blocks);
    MPI_Type_create_resized(blocks, 0, (MPI_Aint)model.tile * model.etype_size, &filetype);
    MPI_Type_commit(&filetype);
    MPI_Type_free(&blocks);
  }
  TRACE("view from %ld of %d in %d etypes of %d bytes, from slot %d", displacement, model.visible,
        model.tile, model.etype_size, model.slots[0]);
  OK(MPI_File_set_view(file, displacement, model.etype, filetype, "native", MPI_INFO_NULL));
  if (filetype != model.etype) MPI_Type_free(&filetype);
}

static void get_size(void) {
  MPI_Offset size = -1;
  TRACE("get the size");
  OK(MPI_File_get_size(file, &size));
  EXPECT_EQ(size, model.size);
}

static void set_size(void) {
  long size = below(model.size + 50);
  TRACE("set the size to %ld", size);
  if (size < model.size) memset(model.is_written + size, 0, model.size - size);
  model.size = size;
  OK(MPI_File_set_size(file, size));
}

static void set_atomicity(void) {
  int flag = below(3) == 0;
  TRACE("set atomicity to %d", flag);
  OK(MPI_File_set_atomicity(file, flag));
}

static void open_file(int extra_mode) {
  file = open_with(MPI_COMM_WORLD, "out", MPI_MODE_RDWR | extra_mode);
  model_plain_view(0, MPI_BYTE);
  if (extra_mode == MPI_MODE_APPEND) model.pointer = model.size;
  for (int who = 0; who < ranks; who++) model.own_pointers[who] = model.pointer;
}

static void close_and_compare(void) {
  static unsigned char bytes[ROOM];
  OK(MPI_File_close(&file));
  EXPECT_EQ(slurp("out", bytes, ROOM), model.size);
  for (long at = 0; at < model.size; at++) {
    if (model.is_written[at]) EXPECT_EQ(bytes[at], model.bytes[at]);
  }
}

static void reopen(void) {
  TRACE("reopen");
  close_and_compare();
  open_file(below(2) ? MPI_MODE_APPEND : 0);
}

// Asking for the shared pointer flushes, so most steps must do without that.
static void check_step(void) {
  for (int i = 0; i < 2 * setting("MODEL_SYNC", 0); i++) {
    OK(MPI_File_sync(file));
    barrier();
  }
  if (below(5) > 0) return;
  MPI_Offset own = -1;
  EXPECT_EQ(position(file), model.pointer);
  OK(MPI_File_get_position(file, &own));
  EXPECT_EQ(own, model.own_pointers[rank]);
}

static void random_programs(void) {
  static const struct {
    void (*run)(void);
    int weight;
  } steps[] = {{one_rank_transfers, 18},
               {all_transfer_in_order, 14},
               {all_write_at_once, 5},
               {seek, 10},
               {one_rank_uses_its_own_place, 22},
               {all_use_their_own_places, 13},
               {set_view, 8},
               {get_size, 4},
               {set_size, 2},
               {set_atomicity, 2},
               {reopen, 2}};
  long first = setting("MODEL_SEED", 1);
  for (long seed = first; seed < first + setting("MODEL_SEEDS", 50); seed++) {
    random_state = seed * 0x9e3779b97f4a7c15U;
    memset(model.is_written, 0, model.size);
    model.size = 0;
    EXPECT(rank != 0 || seed == first || remove("out") == 0);
    barrier();
    open_file(MPI_MODE_CREATE);
    for (int step = 0; step < STEPS && !has_failed(); step++) {
      int kind = 0;
      for (int lot = below(100); lot >= steps[kind].weight; kind++) lot -= steps[kind].weight;
      steps[kind].run();
      TRACE("; the pointer is %ld, and the size %ld\n", model.pointer, model.size);
      check_step();
    }
    close_and_compare();
    if (has_failed()) {
      if (rank == 0) printf("to see why, set MODEL_SEED=%ld MODEL_TRACE=1\n", seed);
      return;
    }
  }
}

const struct test_case model_cases[] = {CASE(random_programs), {0}};
