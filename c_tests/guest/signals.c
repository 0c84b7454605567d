// Signal handlers that exit or fork, whatever the library was doing.
#include <signal.h>
#include <sys/time.h>
#include <time.h>

#include "guest.h"

enum { RECORD = 64 };

static mapmoor_sharedfp *log_file;
static volatile long *records_written;
static suseconds_t delay;

// Counts processor time, so the signal comes while the process is at work.
static void signal_after(suseconds_t first, suseconds_t every, void (*handler)(int)) {
  CHECK_EQ(sigaction(SIGPROF, &(struct sigaction){.sa_handler = handler}, NULL), 0);
  CHECK_EQ(setitimer(ITIMER_PROF, &(struct itimerval){{0, every}, {0, first}}, NULL), 0);
}

static void write_record(void) {
  char record[RECORD];
  CHECK_OK(mapmoor_sharedfp_write(log_file, memset(record, 'r', RECORD), RECORD));
  ++*records_written;
}

static void write_until_exit(void) {
  log_file = open_log(0, 1, MAPMOOR_ON);
  // It runs before the library's own exit handler, as the destructor of a C++ static would.
  atexit(write_record);
  signal_after(delay, 0, exit);
  for (;;) write_record();
}

static long count_records(void) {
  FILE *file = fopen("log", "rb");
  long count = 0;
  for (char record[RECORD]; fread(record, RECORD, 1, file) == 1;) {
    count += record[0] == 'r' && record[RECORD - 1] == 'r';
  }
  fclose(file);
  return count;
}

static void exit_from_a_handler_loses_no_finished_record(void) {
  records_written = shared_zeros(sizeof *records_written);
  for (delay = 500; delay < 20000; delay += 500) {
    *records_written = 0;
    name_the_group();
    CHECK_EQ(status_of(start(write_until_exit)), SIGPROF);
    // The interrupted record may be there without having been counted.
    long uncounted = count_records() - *records_written;
    CHECK(uncounted == 0 || uncounted == 1);
  }
  remove("log");
}

static void seek_until_exit(void) {
  log_file = open_log(0, 1, MAPMOOR_ON);
  // Processor time is counted in ticks, which would make so many tries slow.
  CHECK_EQ(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = exit}, NULL), 0);
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
  CHECK_EQ(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
  CHECK_OK(mapmoor_sharedfp_seek(log_file, 0, MAPMOOR_SHAREDFP_SEEK_START));
  CHECK_EQ(timer_settime(timer, 0, &(struct itimerspec){{0, 0}, {0, delay * 10}}, NULL), 0);
  for (;;) CHECK_OK(mapmoor_sharedfp_seek(log_file, 0, MAPMOOR_SHAREDFP_SEEK_START));
}

static void exit_from_a_handler_ends_a_seek(void) {
  for (delay = 10000; delay < 11000; delay++) {
    name_the_group();
    CHECK_EQ(status_of(start(seek_until_exit)), SIGUSR1);
  }
  remove("log");
}

static volatile sig_atomic_t forks;

static void fork_and_wait(int signal) {
  pid_t child = fork();
  if (child == 0) _exit(signal);
  forks += status_of(child) == signal;
}

static void a_handler_can_fork_in_the_middle_of_an_allocation(void) {
  void *block = NULL;
  // The first takes a chunk, with `malloc`, which no handler may interrupt to fork.
  CHECK_OK(mapmoor_hugepage_alloc(100, 0, NULL, &block));
  signal_after(1000, 1000, fork_and_wait);
  while (forks < 50) {
    CHECK_OK(mapmoor_hugepage_alloc(100, 0, NULL, &block));
    CHECK_OK(mapmoor_hugepage_free(block));
  }
  signal_after(0, 0, SIG_IGN);
}

int main(void) {
  RUN_IN_CHILD(exit_from_a_handler_loses_no_finished_record);
  RUN_IN_CHILD(exit_from_a_handler_ends_a_seek);
  RUN_IN_CHILD(a_handler_can_fork_in_the_middle_of_an_allocation);
  return 0;
}
