// What stock MPI does, and the layer must not spoil. These run only when they are named.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "layer_cases.h"

// All but the last rank write around holes, over and over. Open MPI 5 reads the holes and writes
// them back, under a lock. The last rank fills them through a handle of its own.
static void collective_writes_keep_the_holes(void) {
  enum { RECORDS = 1500, SIZE = 64, MOST = 4 };
  static char data[RECORDS][SIZE], all[RECORDS][MOST][SIZE];
  bool is_filler = rank == ranks - 1;
  MPI_Comm team;
  MPI_Datatype spread;
  memset(data, 'a' + rank, sizeof data);
  plant("out", all, sizeof all);
  MPI_Comm_split(MPI_COMM_WORLD, is_filler, rank, &team);
  MPI_Type_vector(RECORDS, SIZE, MOST * SIZE, MPI_BYTE, &spread);
  MPI_Type_commit(&spread);
  MPI_File file = open_with(team, "out", MPI_MODE_RDWR);
  if (!is_filler)
    OK(MPI_File_set_view(file, rank * SIZE, MPI_BYTE, spread, "native", MPI_INFO_NULL));
  for (int i = 0; is_filler && i < RECORDS; i++) {
    usleep(100);
    OK(MPI_File_seek_shared(file, (i * MOST + rank) * SIZE, MPI_SEEK_SET));
    OK(MPI_File_write_shared(file, data, SIZE, MPI_BYTE, MPI_STATUS_IGNORE));
  }
  if (is_filler) close(creat("done", 0600));
  for (int is_done = is_filler; !is_done; MPI_Bcast(&is_done, 1, MPI_INT, 0, team)) {
    OK(MPI_File_write_at_all(file, 0, data, sizeof data, MPI_BYTE, MPI_STATUS_IGNORE));
    is_done = access("done", F_OK) == 0;
  }
  OK(MPI_File_close(&file));
  slurp("out", all, sizeof all);
  for (int i = 0; i < RECORDS; i++) EXPECT_EQ(all[i][rank][0], 'a' + rank);
  MPI_Type_free(&spread);
  MPI_Comm_free(&team);
}

// It stands in front of libc's, so that the layer finds the file on NFS.
static bool is_nfs;
int fstatfs64(int fd, struct statfs64 *facts) {
  char path[32];
  snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
  int result = statfs64(path, facts);
  if (is_nfs) facts->f_type = 0x6969;
  return result;
}

// Rank 0's record must not reach the file while rank 1 has locked its range.
static void writes_on_nfs_are_locked(void) {
  struct stat facts = {0};
  is_nfs = true;
  MPI_File file = create("out");
  is_nfs = false;
  int fd = open("out", O_RDWR);
  EXPECT(rank != 1 || fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = 1}) == 0);
  barrier();
  if (rank == 0) {
    OK(MPI_File_write_shared(file, "abcd", 4, MPI_CHAR, MPI_STATUS_IGNORE));
    OK(MPI_File_get_size(file, &(MPI_Offset){0}));
  } else if (rank == 1) {
    usleep(100000);
    EXPECT(fstat(fd, &facts) == 0 && facts.st_size == 0);
  }
  close(fd);
  OK(MPI_File_close(&file));
  EXPECT_EQ(slurp("out", NULL, 0), 4);
}

// MPICH has 2,048 communicators, and takes one for each file. Ranks on several nodes share one
// more.
static void as_many_files_as_stock(void) {
  enum { FILES = 2046 };
  static MPI_File files[FILES];
  int count = FILES - (int)setting("TWO_NODES", 0);
  OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){2 * FILES + 500, 2 * FILES + 500}));
  for (int i = 0; i < count; i++) files[i] = create("out");
  OK(MPI_File_write_ordered(files[count - 1], &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  for (int i = 0; i < count; i++) OK(MPI_File_close(&files[i]));
  EXPECT_EQ(slurp("out", NULL, 0), ranks * sizeof(int));
}

// This host cannot read it either, and says so. The layer's own copy would crash.
static void unreadable_buffer_goes_to_the_host(void) {
  MPI_Datatype pair;
  MPI_Status status = {0};
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Type_commit(&pair);
  char *device = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  MPI_File file = create("out");
  for (int way = 0; way < 2; way++) {
    MPI_Datatype type = way ? pair : MPI_INT;
    EXPECT(MPI_File_write_shared(file, device, 1, type, &status) != MPI_SUCCESS);
    EXPECT(MPI_File_write_ordered(file, device, 1, type, &status) != MPI_SUCCESS);
    // Open MPI 4 calls a refused write a success.
    EXPECT(MPI_File_write_at(file, 0, device, 1, type, &status) || bytes_in(&status) == 0);
  }
  OK(MPI_File_close(&file));
  MPI_Type_free(&pair);
}

// Rank 0 stays outside MPI until it sees the last rank's record.
static void write_needs_no_other_rank(void) {
  struct stat facts = {0};
  MPI_File file = create("out");
  if (rank == ranks - 1) {
    OK(MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_get_size(file, &(MPI_Offset){0}));
  }
  while (rank == 0 && stat("out", &facts) == 0 && facts.st_size == 0) usleep(1000);
  OK(MPI_File_close(&file));
}

const char *hint_of(MPI_File file) {
  static char value[20];
  int is_set = 0;
  MPI_Info info;
  OK(MPI_File_get_info(file, &info));
  OK(MPI_Info_get(info, "mapmoor_write_behind", sizeof value - 1, value, &is_set));
  MPI_Info_free(&info);
  return is_set ? value : "";
}

static void hints_in_force_are_reported(void) {
  const char *const hints[][2] = {
      {"1", "true"}, {" ALL ", "all"}, {"Relaxed", "relaxed"}, {"no", ""}};
  for (int i = 0; i < 4; i++) {
    MPI_File file;
    OK(open_hinted("out", hints[i][0], &file));
    bool is_in_force = !setting("TWO_NODES", 0) || i == 2;
    EXPECT_EQ(strcmp(hint_of(file), is_in_force ? hints[i][1] : ""), 0);
    OK(MPI_File_close(&file));
  }
}

static void fatal_handler_looks_unchanged(void) {
  MPI_Errhandler handler;
  MPI_File file = create("out");
  OK(MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler));
  EXPECT(handler == MPI_ERRORS_ARE_FATAL);
  OK(MPI_File_set_errhandler(file, handler));
  OK(MPI_File_get_errhandler(file, &handler));
  EXPECT(handler == MPI_ERRORS_ARE_FATAL);
  OK(MPI_File_close(&file));
}

// In MPICH, a communicator with no handler of its own falls back on the world's.
static void errors_return_as_on_stock(void) {
  MPI_Comm comm;
  MPI_Datatype type;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  EXPECT(MPI_Type_contiguous(-1, MPI_INT, &type) != MPI_SUCCESS);
  EXPECT(MPI_Send(NULL, 0, MPI_INT, ranks, 0, comm) != MPI_SUCCESS);
  EXPECT(MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_SELF) != MPI_SUCCESS);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

static void one_file_by_two_names_has_one_pointer(void) {
  EXPECT(rank != 0 || (mkdir("folder", 0700) == 0 && symlink("../out", "folder/out") == 0));
  plant("out", "", 0);
  MPI_File file = create(rank ? "folder/out" : "out");
  OK(MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_close(&file));
  EXPECT_EQ(slurp("out", NULL, 0), ranks * sizeof(int));
}

// Open MPI 5 locks the range of the large write until it makes progress again.
static void a_flush_passes_a_write_that_is_under_way(void) {
  static char large[1 << 20];
  struct stat facts = {0};
  MPI_Request request;
  char name[] = {'f', (char)('a' + rank), 0};
  MPI_File file = open_with(MPI_COMM_SELF, name, MPI_MODE_CREATE | MPI_MODE_RDWR);
  OK(MPI_File_iwrite_at(file, 1, large, sizeof large, MPI_BYTE, &request));
  OK(MPI_File_write_at(file, 0, "a", 1, MPI_BYTE, MPI_STATUS_IGNORE));
  OK(MPI_File_write_at(file, 1 + sizeof large, "b", 1, MPI_BYTE, MPI_STATUS_IGNORE));
  while (stat(name, &facts) == 0 && facts.st_size < 2 + (long)sizeof large) usleep(1000);
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  OK(MPI_File_close(&file));
}

// Rank 0's records exactly fill the room in which they wait, while a reader's lock holds up a
// flush. Then rank 1 writes the next record, and rank 0 overwrites it. It takes four ranks.
static void a_write_that_waits_for_room_still_wins(void) {
  enum { SIZE = 64, EARLY = 1000, FULL = 8192 };
  static char bytes[(FULL + 2) * SIZE];
  char record[SIZE];
  MPI_Offset size = 0;
  MPI_Offset next = 1;
  memset(record, 'a' + rank, SIZE);
  MPI_File file = create("out");
  for (; rank == 0 && next <= EARLY; next++) {
    OK(MPI_File_write_at(file, next * SIZE, record, SIZE, MPI_BYTE, MPI_STATUS_IGNORE));
  }
  const int reader = open("out", O_RDONLY);
  struct flock lock = {.l_type = F_RDLCK, .l_start = SIZE, .l_len = 1};
  EXPECT(rank != 3 || fcntl(reader, F_OFD_SETLKW, &lock) == 0);
  barrier();
  if (rank == 3) usleep(600 * 1000);
  close(reader);
  if (rank == 2) OK(MPI_File_get_size(file, &size));
  if (rank == 0) usleep(200 * 1000);
  for (; rank == 0 && next <= FULL; next++) {
    OK(MPI_File_write_at(file, next * SIZE, record, SIZE, MPI_BYTE, MPI_STATUS_IGNORE));
  }
  if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
  if (rank < 2) {
    MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    OK(MPI_File_write_at(file, sizeof bytes - SIZE, record, SIZE, MPI_BYTE, MPI_STATUS_IGNORE));
  }
  if (rank == 1) MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
  OK(MPI_File_close(&file));
  EXPECT_EQ(slurp("out", bytes, sizeof bytes), sizeof bytes);
  EXPECT_EQ(bytes[sizeof bytes - 1], 'a');
}

const struct test_case lock_cases[] = {
    CASE(a_write_that_waits_for_room_still_wins),
    CASE(collective_writes_keep_the_holes),
    CASE(writes_on_nfs_are_locked),
    CASE(as_many_files_as_stock),
    CASE(unreadable_buffer_goes_to_the_host),
    CASE(write_needs_no_other_rank),
    CASE(hints_in_force_are_reported),
    CASE(fatal_handler_looks_unchanged),
    CASE(errors_return_as_on_stock),
    CASE(one_file_by_two_names_has_one_pointer),
    CASE(a_flush_passes_a_write_that_is_under_way),
    {0},
};
const struct test_case keep_cases[] = {{0}}, load_cases[] = {{0}}, model_cases[] = {{0}},
                       hardship_cases[] = {{0}};
