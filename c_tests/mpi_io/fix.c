// The faults of Open MPI's sharedfp/sm. Each case expects the right result.
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include "harness.h"

// These stand in front of libc, to make a rank slow, or kill it, at a chosen step of an open.
static __thread bool is_slow, is_doomed;

void *sem_open(const char *name, int flags, ...) {
  void *(*next)(const char *, int, ...) = dlsym(RTLD_NEXT, "sem_open");
  va_list rest;
  va_start(rest, flags);
  unsigned mode = flags & O_CREAT ? va_arg(rest, unsigned) : 0;
  unsigned value = flags & O_CREAT ? va_arg(rest, unsigned) : 0;
  va_end(rest);
  if (is_slow) usleep(20000);
  void *semaphore = next(name, flags, mode, value);
  if (is_doomed) raise(SIGKILL);
  return semaphore;
}

ssize_t sendmsg(int socket, const void *message, int flags) {
  ssize_t (*next)(int, const void *, int) = dlsym(RTLD_NEXT, "sendmsg");
  ssize_t sent = next(socket, message, flags);
  if (is_doomed) raise(SIGKILL);
  return sent;
}

static void make_folders(void) {
  EXPECT(rank != 0 || (mkdir("a", 0700) == 0 && mkdir("b", 0700) == 0));
  barrier();
}

// Through a link, since some MPIs put files of their own beside the one that they open.
static MPI_File open_device(const char *device) {
  EXPECT(rank != 0 || symlink(device, "device") == 0);
  barrier();
  return open_with(MPI_COMM_WORLD, "device", MPI_MODE_WRONLY);
}

static void same_base_name(void) {
  make_folders();
  MPI_File a = create("a/out"), b = create("b/out");
  OK(MPI_File_write_shared(a, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  EXPECT_EQ(position(a), ranks * sizeof(int));
  EXPECT_EQ(position(b), 0);
  OK(MPI_File_close(&a));
  OK(MPI_File_close(&b));
}

// Ranks 0 and 1 write one file. While they open it, rank 2 opens another of the same base name.
static void other_communicator(void) {
  enum { RECORDS = 20000, MODE = MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE };
  if (ranks < 3) {
    skip("it needs 3 ranks");
    return;
  }
  MPI_Comm team;
  MPI_Comm_split(MPI_COMM_WORLD, rank < 2 ? 0 : rank, rank, &team);
  make_folders();
  for (long round = 0; round < setting("RACE_ROUNDS", 2) && !has_failed(); round++) {
    is_slow = rank == 1;
    MPI_File file = rank < 2 ? open_with(team, "a/out", MODE) : MPI_FILE_NULL;
    is_slow = false;
    MPI_Request opened;
    MPI_Ibarrier(MPI_COMM_WORLD, &opened);
    for (int done = 0; !done; MPI_Test(&opened, &done, MPI_STATUS_IGNORE)) {
      MPI_File other = rank == 2 ? open_with(team, "b/out", MODE) : MPI_FILE_NULL;
      if (rank == 2) OK(MPI_File_close(&other));
    }
    if (rank < 2) {
      MPI_Offset size = 0;
      for (int i = 0; i < RECORDS; i++) {
        OK(MPI_File_write_shared(file, &i, 1, MPI_INT, MPI_STATUS_IGNORE));
      }
      MPI_Barrier(team);
      OK(MPI_File_get_size(file, &size));
      EXPECT_EQ(size, sizeof(int[2][RECORDS]));
      OK(MPI_File_close(&file));
    }
  }
  MPI_Comm_free(&team);
}

static void call_of_2_gib(void) {
  const long long size = 1LL << 31;
  void *zeros = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  MPI_Status status;
  MPI_Count count = 0;
  MPI_File file = open_device("/dev/null");
  if (rank == 0) {
    OK(MPI_File_write_shared(file, zeros, size / 8, MPI_INT64_T, &status));
    OK(MPI_Get_elements_x(&status, MPI_INT64_T, &count));
    EXPECT_EQ(count, size / 8);
  }
  EXPECT_EQ(position(file), size);
  OK(MPI_File_write_ordered(file, zeros, size / 8, MPI_INT64_T, MPI_STATUS_IGNORE));
  EXPECT_EQ(position(file), (1 + ranks) * size);
  OK(MPI_File_close(&file));
  munmap(zeros, size);
}

static void seek_to_the_end_of_a_view(void) {
  static const char bytes[400];
  MPI_Datatype every_third;
  MPI_Type_create_resized(MPI_INT, 0, 12, &every_third);
  MPI_Type_commit(&every_third);
  plant("in", bytes, sizeof bytes);
  MPI_File file = open_with(MPI_COMM_WORLD, "in", MPI_MODE_RDONLY);
  const struct {
    MPI_Datatype filetype;
    int displacement, end;
  } views[] = {{MPI_INT, 100, 75}, {every_third, 100, 25}, {MPI_INT, 102, 75}, {MPI_INT, 500, 0}};
  for (size_t i = 0; i < sizeof views / sizeof *views; i++) {
    OK(MPI_File_set_view(file, views[i].displacement, MPI_INT, views[i].filetype, "native",
                         MPI_INFO_NULL));
    OK(MPI_File_seek_shared(file, 0, MPI_SEEK_END));
    EXPECT_EQ(position(file), views[i].end);
  }
  OK(MPI_File_close(&file));
  MPI_Type_free(&every_third);
}

static void seek_out_of_range(void) {
  MPI_File file = create("out");
  OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
  OK(MPI_File_seek_shared(file, 2, MPI_SEEK_SET));
  EXPECT(MPI_File_seek_shared(file, -25, MPI_SEEK_CUR) != MPI_SUCCESS);
  EXPECT(MPI_File_seek_shared(file, -1, MPI_SEEK_END) != MPI_SUCCESS);
  EXPECT(MPI_File_seek_shared(file, 1LL << 62, MPI_SEEK_SET) != MPI_SUCCESS);
  EXPECT_EQ(position(file), 2);
  OK(MPI_File_close(&file));
}

static void long_file_name(void) {
  char name[251] = "";
  memset(name, 'n', 250);
  MPI_File file = create(name);
  OK(MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  EXPECT_EQ(position(file), ranks * sizeof(int));
  OK(MPI_File_close(&file));
}

// With write-behind the error may come as late as the close, and in another rank.
static void expect_refusal(int written, MPI_File *file) {
  int closed = MPI_File_close(file);
  const char *mode = getenv("MAPMOOR_WRITE_BEHIND");
  if (mode && strcmp(mode, "0") != 0) {
    EXPECT(sum(written != MPI_SUCCESS || closed != MPI_SUCCESS) > 0);
  } else {
    EXPECT(written != MPI_SUCCESS);
  }
}

static void refused_write(void) {
  int data[3] = {0};
  MPI_Datatype with_hole;
  MPI_Type_vector(2, 1, 2, MPI_INT, &with_hole);
  MPI_Type_commit(&with_hole);
  MPI_File file = open_device("/dev/full");
  OK(MPI_File_close(&file));
  for (int way = 0; way < 4; way++) {
    MPI_Datatype type = way & 1 ? with_hole : MPI_INT;
    file = open_with(MPI_COMM_WORLD, "device", MPI_MODE_WRONLY);
    expect_refusal((way & 2 ? MPI_File_write_ordered : MPI_File_write_shared)(file, data, 1, type,
                                                                              MPI_STATUS_IGNORE),
                   &file);
  }
  MPI_Type_free(&with_hole);
}

// Stock crashes.
static void refused_nonblocking_write(void) {
  int data[1] = {0};
  MPI_Request request;
  MPI_File file = open_device("/dev/full");
  int started = MPI_File_iwrite_shared(file, data, 1, MPI_INT, &request);
  expect_refusal(started ? started : MPI_Wait(&request, MPI_STATUS_IGNORE), &file);
}

static void write_cut_short(void) {
  static const char data[100];
  struct rlimit usual;
  getrlimit(RLIMIT_FSIZE, &usual);
  MPI_File file = create("out");
  signal(SIGXFSZ, SIG_IGN);
  OK(MPI_File_seek_shared(file, (1 << 30) - 10, MPI_SEEK_SET));
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 30, usual.rlim_max});
  expect_refusal(MPI_File_write_shared(file, data, 100, MPI_BYTE, MPI_STATUS_IGNORE), &file);
  setrlimit(RLIMIT_FSIZE, &usual);
}

// Opens a file, and gives whether that worked, which must be the same in all ranks.
static bool all_can_open(void) {
  MPI_File file = MPI_FILE_NULL;
  int mode = MPI_MODE_CREATE | MPI_MODE_RDWR;
  long opened =
      sum(MPI_File_open(MPI_COMM_WORLD, "out", mode, MPI_INFO_NULL, &file) == MPI_SUCCESS);
  EXPECT(opened == 0 || opened == ranks);
  if (opened == ranks) {
    OK(MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    EXPECT_EQ(position(file), ranks * sizeof(int));
    OK(MPI_File_close(&file));
  }
  return opened == ranks;
}

// With each further descriptor, the open fails at a later step.
static void one_rank_lacks_descriptors(void) {
  enum { LIMIT = 200, PLENTY = 10 };
  struct rlimit usual;
  getrlimit(RLIMIT_NOFILE, &usual);
  for (int poor = ranks - 1; poor >= 0; poor--) {
    int taken[LIMIT], count = 0, spare = 0;
    MPI_File ballast[BALLAST];
    open_ballast(ballast);
    if (rank == poor) {
      setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, usual.rlim_max});
      while ((taken[count] = dup(STDERR_FILENO)) >= 0) count++;
    }
    for (; spare < PLENTY && !all_can_open(); spare++) {
      if (count > 0) close(taken[--count]);
    }
    EXPECT(spare > 0 && spare < PLENTY);
    while (count > 0) close(taken[--count]);
    setrlimit(RLIMIT_NOFILE, &usual);
    close_ballast(ballast);
  }
}

const struct test_case fix_cases[] = {
    CASE(same_base_name),
    CASE(other_communicator),
    CASE(call_of_2_gib),
    CASE(seek_to_the_end_of_a_view),
    CASE(seek_out_of_range),
    CASE(refused_write),
    CASE(refused_nonblocking_write),
    CASE(write_cut_short),
    CASE(one_rank_lacks_descriptors),
    {0},
};

// mapmoor reads this setting once, so no other case may come first.
static void one_rank_has_a_bad_setting(void) {
  if (rank == ranks - 1) setenv("MAPMOOR_LOG", "perhaps", 1);
  EXPECT(!all_can_open());
}

// These two never return: the script looks at what they leave.
static void killed_while_opening(void) {
  is_doomed = true;
  all_can_open();
  EXPECT(!"the open had no step to die in");
}

static void die(int number) {
  (void)number;
  raise(SIGKILL);
}

static void killed_at_any_moment(void) {
  EXPECT(all_can_open());
  signal(SIGALRM, die);
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = setting("KILL_US", 5000)}, NULL);
  for (MPI_File ballast[BALLAST]; all_can_open(); close_ballast(ballast)) open_ballast(ballast);
}

const struct test_case lone_cases[] = {
    CASE(long_file_name),
    CASE(one_rank_has_a_bad_setting),
    CASE(killed_while_opening),
    CASE(killed_at_any_moment),
    {0},
};
