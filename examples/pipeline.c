// Workers fill batches in place, and a consumer reads them. A worker that crashes is replaced.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <mapmoor.h>

static const uint64_t batch_size = 1 << 20;

static void check(mapmoor_status status) {
  if (status == MAPMOOR_OK) return;
  fprintf(stderr, "%s\n", mapmoor_last_error());
  exit(1);
}

static void start_worker(const char *token, int worker) {
  if (fork() != 0) return;
  mapmoor_queue *queue;
  check(mapmoor_queue_attach(token, NULL, &queue));
  for (int batch = 1; batch <= 2; batch++) {
    void *data;
    check(mapmoor_queue_reserve(queue, batch_size, MAPMOOR_FOREVER, &data));
    snprintf(data, batch_size, "batch %d of worker %d", batch, worker);
    if (worker == 1 && batch == 2) raise(SIGKILL);  // Nobody will see this batch.
    check(mapmoor_queue_commit(queue, data, batch_size, MAPMOOR_FOREVER));
  }
  _exit(0);
}

// It counts as a producer itself, so the consumer waits on while a worker is being replaced.
static void supervise(const char *token) {
  mapmoor_queue_options options = MAPMOOR_OPTIONS_INIT(mapmoor_queue_options);
  options.flags = MAPMOOR_QUEUE_PRODUCER;
  mapmoor_queue *queue;
  check(mapmoor_queue_attach(token, &options, &queue));
  int workers = 0, ending;
  while (workers < 2) start_worker(token, ++workers);
  while (wait(&ending) > 0) {
    if (WIFSIGNALED(ending)) start_worker(token, ++workers);
  }
  _exit(0);
}

int main(void) {
  mapmoor_queue *queue;
  const char *token;
  check(mapmoor_queue_create(NULL, 4 * batch_size, NULL, &queue));
  check(mapmoor_queue_token(queue, &token));
  if (fork() == 0) supervise(token);

  void *data;
  uint64_t size;
  mapmoor_status status;
  while ((status = mapmoor_queue_receive(queue, 10000, &data, &size)) == MAPMOOR_OK) {
    puts(data);
    check(mapmoor_queue_release(queue, data));
  }
  if (status != MAPMOOR_ERROR_PEER_GONE) check(status);
  puts("no producer is left");
  mapmoor_queue_close(queue);
  wait(NULL);
  return 0;
}
