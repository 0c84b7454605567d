// The loader's C API.
#include <fcntl.h>
#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

#include "check.h"

#define PATH "sample.bin"
#define SIZE 10000
#define INVALID MAPMOOR_ERROR_INVALID_ARGUMENT

static unsigned char sample[SIZE];

static void write_sample(void) {
  for (int i = 0; i < SIZE; ++i) sample[i] = (unsigned char)(i % 251);
  FILE *file = fopen(PATH, "wb");
  CHECK(file && fwrite(sample, 1, SIZE, file) == SIZE && fclose(file) == 0);
}

static void free_buffer(mapmoor_loader_buffer buffer) {
  buffer.free_fn(buffer.context, (void *)buffer.data, (size_t)buffer.size);
}

static void buffers_outlive_the_loader_in_every_mode(void) {
  for (uint32_t mode = MAPMOOR_LOADER_LAZY; mode <= MAPMOOR_LOADER_PREFETCH; ++mode) {
    mapmoor_loader_options options = {.struct_size = sizeof options, .mode = mode};
    mapmoor_loader *loader;
    mapmoor_loader_buffer buffer;
    unsigned char copy[100];
    uint64_t size;
    CHECK_OK(mapmoor_loader_open(PATH, &options, &loader));
    CHECK_OK(mapmoor_loader_size(loader, &size));
    CHECK_OK(mapmoor_loader_load(loader, 4000, 200, &buffer));
    CHECK_OK(mapmoor_loader_load_into(loader, SIZE - 100, 100, copy));
    mapmoor_loader_close(loader);
    CHECK_EQ(size, SIZE);
    CHECK_EQ(buffer.size, 200);
    CHECK_EQ(buffer.locked, mode == MAPMOOR_LOADER_LOCK || mode == MAPMOOR_LOADER_TRY_LOCK);
    CHECK(memcmp(buffer.data, sample + 4000, 200) == 0);
    CHECK(memcmp(copy, sample + SIZE - 100, 100) == 0);
    free_buffer(buffer);
  }
}

static void an_empty_or_failed_load_gives_a_null_buffer_that_can_be_freed(void) {
  mapmoor_loader *loader;
  mapmoor_loader_buffer empty, failed;
  CHECK_OK(mapmoor_loader_open(PATH, NULL, &loader));
  CHECK_OK(mapmoor_loader_load(loader, SIZE, 0, &empty));
  CHECK_OK(mapmoor_loader_load_into(loader, SIZE, 0, NULL));
  CHECK_FAILS(mapmoor_loader_load(loader, 200, UINT64_MAX - 100, &failed),
              MAPMOOR_ERROR_OUT_OF_RANGE, PATH);
  CHECK(!empty.data && !empty.size && !failed.data && !failed.size);
  free_buffer(empty);
  free_buffer(failed);
  mapmoor_loader_close(loader);
}

static void the_caller_keeps_its_descriptor(void) {
  mapmoor_loader *loader;
  mapmoor_loader_buffer buffer;
  const int fd = open(PATH, O_RDONLY);
  CHECK_OK(mapmoor_loader_open_fd(fd, 4, MAPMOOR_LOADER_TO_END, NULL, &loader));
  CHECK_EQ(close(fd), 0);
  CHECK_OK(mapmoor_loader_load(loader, 0, SIZE - 4, &buffer));
  CHECK_EQ((uintptr_t)buffer.data % 16, 0);
  CHECK(memcmp(buffer.data, sample + 4, SIZE - 4) == 0);
  free_buffer(buffer);
  mapmoor_loader_close(loader);
  CHECK_FAILS(mapmoor_loader_open_fd(-1, 0, 0, NULL, &loader), INVALID, "descriptor -1");
#ifndef _WIN32
  const int write_only = open(PATH, O_WRONLY);
  CHECK_FAILS(mapmoor_loader_open_fd(write_only, 0, 1, NULL, &loader), INVALID, "for reading");
  close(write_only);
#endif
}

static void bad_arguments_are_named(void) {
  mapmoor_loader *loader;
  mapmoor_loader_buffer buffer;
  uint64_t size;
  const mapmoor_loader_options no_size = {0}, bad_mode = {.struct_size = 8, .mode = 4},
                               bad_prefetch = {.struct_size = 12, .prefetch = 3};
  CHECK_FAILS(mapmoor_loader_open(NULL, NULL, &loader), INVALID, "path is NULL");
  CHECK(!loader);
  CHECK_FAILS(mapmoor_loader_open(PATH, NULL, NULL), INVALID, "loader is NULL");
  CHECK_FAILS(mapmoor_loader_open(PATH, &no_size, &loader), INVALID, "struct_size");
  CHECK_FAILS(mapmoor_loader_open(PATH, &bad_mode, &loader), INVALID, "options.mode");
  CHECK_FAILS(mapmoor_loader_open(PATH, &bad_prefetch, &loader), INVALID, "options.prefetch");
  CHECK_FAILS(mapmoor_loader_open("missing", NULL, &loader), MAPMOOR_ERROR_NOT_FOUND, "missing");
  CHECK(mapmoor_last_os_error() != 0);
  CHECK_FAILS(mapmoor_loader_size(NULL, &size), INVALID, "loader is NULL");
  CHECK_FAILS(mapmoor_loader_load(NULL, 0, 1, &buffer), INVALID, "loader is NULL");
  CHECK_FAILS(mapmoor_loader_load_into(NULL, 0, 1, &size), INVALID, "loader is NULL");
  mapmoor_loader_close(NULL);

  CHECK_OK(mapmoor_loader_open(PATH, NULL, &loader));
  CHECK_FAILS(mapmoor_loader_size(loader, NULL), INVALID, "size is NULL");
  CHECK_FAILS(mapmoor_loader_load(loader, 0, 1, NULL), INVALID, "buffer is NULL");
  CHECK_FAILS(mapmoor_loader_load_into(loader, 0, 1, NULL), INVALID, "destination is NULL");
  mapmoor_loader_close(loader);
}

static void models_are_mapped_only_if_the_user_asks(void) {
  uint32_t is_on = 2;
  CHECK_OK(mapmoor_loader_maps_models(&is_on));
  CHECK_EQ(is_on, 0);
  CHECK_REFUSES_NULL(mapmoor_loader_maps_models(NULL), "is_on");
}

int main(void) {
  write_sample();
  RUN(buffers_outlive_the_loader_in_every_mode);
  RUN(an_empty_or_failed_load_gives_a_null_buffer_that_can_be_freed);
  RUN(the_caller_keeps_its_descriptor);
  RUN(bad_arguments_are_named);
  RUN(models_are_mapped_only_if_the_user_asks);
  return remove(PATH);
}
