#include "check.h"
#include "child.h"

static const char *program;

static mapmoor_queue *create(uint64_t capacity, uint32_t flags) {
  mapmoor_queue_options options = MAPMOOR_OPTIONS_INIT(mapmoor_queue_options);
  mapmoor_queue *queue;
  options.flags = flags;
  CHECK_OK(mapmoor_queue_create(NULL, capacity, &options, &queue));
  return queue;
}

static void send_one_and_die_in_the_next(const char *token) {
  mapmoor_queue *queue;
  void *data;
  CHECK_OK(mapmoor_queue_attach(token, NULL, &queue));
  CHECK_OK(mapmoor_queue_reserve(queue, 500, MAPMOOR_FOREVER, &data));
  memcpy(data, "whole", sizeof "whole");
  CHECK_OK(mapmoor_queue_commit(queue, data, sizeof "whole", 0));
  CHECK_OK(mapmoor_queue_reserve(queue, 500, MAPMOOR_FOREVER, &data));
  memcpy(data, "half", sizeof "half");
  child_die();
}

static void outlive_a_producer(uint32_t flags, uint32_t timeout_ms, mapmoor_status at_the_end) {
  mapmoor_queue *queue = create(1000, flags);
  const char *token;
  void *data;
  uint64_t size;
  CHECK_OK(mapmoor_queue_token(queue, &token));
  CHECK_EQ(child_wait(child_start(program, "send", token)), CHILD_DIED);
  CHECK_OK(mapmoor_queue_receive(queue, 0, &data, &size));
  CHECK(size == sizeof "whole" && strcmp(data, "whole") == 0 && (uintptr_t)data % 64 == 0);
  CHECK_OK(mapmoor_queue_release(queue, data));
  CHECK_FAILS(mapmoor_queue_receive(queue, timeout_ms, &data, &size), at_the_end, "it is empty");
  CHECK_OK(mapmoor_queue_capacity(queue, &size));
  CHECK_OK(mapmoor_queue_reserve(queue, size, 0, &data));
  mapmoor_queue_close(queue);
}

static void a_dead_producer_leaves_only_what_it_committed(void) {
  outlive_a_producer(0, MAPMOOR_FOREVER, MAPMOOR_ERROR_PEER_GONE);
  outlive_a_producer(MAPMOOR_QUEUE_KEEP_WAITING, 1, MAPMOOR_ERROR_TIMEOUT);
  outlive_a_producer(MAPMOOR_QUEUE_PRODUCER | MAPMOOR_QUEUE_EXCLUSIVE, 1, MAPMOOR_ERROR_TIMEOUT);
}

static void misuse_is_refused(void) {
  const mapmoor_status invalid = MAPMOOR_ERROR_INVALID_ARGUMENT;
  mapmoor_queue *queue = create(256, 0);
  void *data, *more;
  uint64_t size;
  CHECK_FAILS(mapmoor_queue_reserve(queue, 257, 0, &data), MAPMOOR_ERROR_OUT_OF_RANGE, "256");
  CHECK_OK(mapmoor_queue_reserve(queue, 200, 0, &data));
  CHECK_FAILS(mapmoor_queue_reserve(queue, 1, 0, &more), MAPMOOR_ERROR_TIMEOUT, "it is full");
  CHECK_FAILS(mapmoor_queue_commit(queue, data, 201, 0), MAPMOOR_ERROR_OUT_OF_RANGE, "200");
  CHECK_FAILS(mapmoor_queue_commit(queue, (char *)data + 1, 1, 0), invalid, "not a message");
  CHECK_FAILS(mapmoor_queue_commit(queue, (char *)data + 64, 1, 0), invalid, "has not reserved");
  CHECK_FAILS(mapmoor_queue_release(queue, NULL), invalid, "not a message");
  CHECK_OK(mapmoor_queue_commit(queue, data, 200, 0));
  CHECK_FAILS(mapmoor_queue_commit(queue, data, 200, 0), invalid, "has not reserved");
  CHECK_FAILS(mapmoor_queue_release(queue, data), invalid, "does not have it");
  CHECK_REFUSES_NULL(mapmoor_queue_receive(queue, 0, &data, NULL), "size");
  CHECK_OK(mapmoor_queue_receive(queue, 0, &data, &size));
  CHECK_FAILS(mapmoor_queue_commit(queue, data, 1, 0), invalid, "has not reserved");
  CHECK_OK(mapmoor_queue_release(queue, data));
  CHECK_FAILS(mapmoor_queue_release(queue, data), invalid, "does not have it");
  CHECK_REFUSES_NULL(mapmoor_queue_reserve(queue, 1, 0, NULL), "data");
  CHECK_REFUSES_NULL(mapmoor_queue_release(NULL, data), "queue");
  mapmoor_queue_close(queue);
  mapmoor_queue_close(NULL);
}

int main(int argc, char **argv) {
  program = argv[0];
  if (argc == 3) send_one_and_die_in_the_next(argv[2]);
#ifndef __linux__
  mapmoor_queue *queue;
  CHECK_FAILS(mapmoor_queue_create(NULL, 1, NULL, &queue), MAPMOOR_ERROR_UNSUPPORTED, "later");
  return 0;
#endif
  RUN(a_dead_producer_leaves_only_what_it_committed);
  RUN(misuse_is_refused);
  return 0;
}
