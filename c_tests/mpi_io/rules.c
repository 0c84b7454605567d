// MPI's rules, on which the component and the layer must agree. The group is "rules".
#include <string.h>

#include "harness.h"

static void current_displacement_follows_the_data(void) {
  enum { MODE = MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL, VIEWS = 3 };
  int values[100], mode = 0;
  MPI_File file = open_with(MPI_COMM_WORLD, "out", MODE);
  OK(MPI_File_get_amode(file, &mode));
  EXPECT_EQ(mode, MODE);
  for (int view = 0; view < VIEWS; view++) {
    OK(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native",
                         MPI_INFO_NULL));
    EXPECT_EQ(position(file), 0);
    OK(MPI_File_write_ordered(file, &(int){view * ranks + rank}, 1, MPI_INT, MPI_STATUS_IGNORE));
  }
  OK(MPI_File_close(&file));
  EXPECT_EQ(slurp("out", values, sizeof values), ranks * sizeof(int[VIEWS]));
  for (int i = 0; i < VIEWS * ranks; i++) EXPECT_EQ(values[i], i);
}

// A long has 4 bytes in external32, whatever it has in memory. As an etype it needs one node.
static void external32_moves_by_the_size_in_the_file(void) {
  const MPI_Datatype etypes[] = {MPI_BYTE, MPI_LONG};
  for (int i = 0; i < (setting("TWO_NODES", 0) ? 1 : 2); i++) {
    unsigned char bytes[200] = "";
    long values[2] = {2 * rank + 1, 2 * rank + 2}, back[2] = {0};
    MPI_Status status;
    const int size = 4;
    MPI_File file = create(i ? "longs" : "bytes");
    OK(MPI_File_set_view(file, 0, etypes[i], etypes[i], "external32", MPI_INFO_NULL));
    OK(MPI_File_write_ordered(file, values, 2, MPI_LONG, &status));
    EXPECT_EQ(bytes_in(&status), sizeof values);
    EXPECT_EQ(position(file), 2 * ranks * (i ? 1 : size));
    OK(MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
    OK(MPI_File_read_ordered(file, back, 2, MPI_LONG, &status));
    EXPECT_EQ(bytes_in(&status), sizeof values);
    EXPECT_EQ(memcmp(back, values, sizeof values), 0);
    OK(MPI_File_close(&file));
    EXPECT_EQ(slurp(i ? "longs" : "bytes", bytes, sizeof bytes), 2 * ranks * size);
    for (int at = 1; at <= 2 * ranks; at++) EXPECT_EQ(bytes[at * size - 1], at);
  }
}

static void bad_arguments_hang_nobody(void) {
  MPI_Datatype uncommitted;
  MPI_Type_contiguous(2, MPI_INT, &uncommitted);
  int data[2] = {0};
  MPI_File file = create("out");
  OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
  const struct {
    void *buffer;
    MPI_Datatype type;
    int count, class;
  } calls[] = {{data, MPI_INT, -1, MPI_ERR_COUNT},
               {NULL, MPI_INT, 1, MPI_ERR_BUFFER},
               {data, MPI_DATATYPE_NULL, 1, MPI_ERR_TYPE},
               {data, uncommitted, 1, MPI_ERR_TYPE}};
  for (int i = 0; i < (int)(sizeof calls / sizeof *calls); i++) {
    if (rank == 0) {
      EXPECT_EQ(class_of(MPI_File_write_ordered(file, calls[i].buffer, calls[i].count,
                                                calls[i].type, MPI_STATUS_IGNORE)),
                calls[i].class);
    } else {
      OK(MPI_File_write_ordered(file, data, 1, MPI_INT, MPI_STATUS_IGNORE));
    }
    EXPECT_EQ(position(file), (i + 1) * (ranks - 1));
  }
  OK(MPI_File_close(&file));
  MPI_Type_free(&uncommitted);
}

static void mistakes_have_one_class_each(void) {
#ifdef OPEN_MPI
  const int misuse = MPI_ERR_REQUEST;
#else
  const int misuse = MPI_ERR_IO;
#endif
  int data[2] = {0};
  MPI_File file = create("out");
  OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
  EXPECT(ranks == 1 ||
         class_of(MPI_File_seek_shared(file, rank, MPI_SEEK_SET)) == MPI_ERR_NOT_SAME);
  EXPECT_EQ(class_of(MPI_File_write_shared(file, data, 3, MPI_BYTE, MPI_STATUS_IGNORE)),
            MPI_ERR_TYPE);
  EXPECT_EQ(class_of(MPI_File_write_ordered(file, data, rank ? 4 : 5, MPI_BYTE, MPI_STATUS_IGNORE)),
            rank ? MPI_SUCCESS : MPI_ERR_TYPE);
  EXPECT_EQ(position(file), ranks - 1);
  EXPECT_EQ(class_of(MPI_File_write_ordered_end(file, data, MPI_STATUS_IGNORE)), misuse);
  OK(MPI_File_read_ordered_begin(file, data, 1, MPI_INT));
  EXPECT_EQ(class_of(MPI_File_write_ordered_end(file, data, MPI_STATUS_IGNORE)), misuse);
  OK(MPI_File_read_ordered_end(file, data, MPI_STATUS_IGNORE));
  OK(MPI_File_close(&file));
}

static void large_nonblocking_reads_end_at_the_end(void) {
  enum { SIZE = 100000 };
  static char bytes[2 * SIZE];
  MPI_Request request;
  MPI_Status status;
  plant("in", memset(bytes, 'x', sizeof bytes), SIZE + 10);
  memset(bytes, 0, sizeof bytes);
  MPI_File file = open_with(MPI_COMM_WORLD, "in", MPI_MODE_RDONLY);
  for (int i = 0; rank == 0 && i < 2; i++) {
    OK(MPI_File_iread_shared(file, bytes + i * SIZE, SIZE, MPI_BYTE, &request));
    OK(MPI_Wait(&request, &status));
    EXPECT_EQ(bytes_in(&status), i ? 10 : SIZE);
  }
  EXPECT(rank != 0 || strlen(bytes) == SIZE + 10);
  OK(MPI_File_close(&file));
}

static void ranks_may_have_different_views(void) {
  int values[100];
  MPI_File file = create("out");
  OK(MPI_File_set_view(file, rank * (MPI_Offset)sizeof(int), MPI_INT, MPI_INT, "native",
                       MPI_INFO_NULL));
  OK(MPI_File_write_all(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  EXPECT_EQ(position(file), 0);
  OK(MPI_File_close(&file));
  EXPECT_EQ(slurp("out", values, sizeof values), ranks * sizeof(int));
  EXPECT_EQ(values[rank], rank);
}

static void scattered_records_of_any_size_arrive(void) {
  enum { MOST = 30000 };
  static int data[MOST][2], back[MOST];
  for (int i = 0; i < MOST; i++) data[i][0] = i + rank;
  MPI_File file = create("out");
  for (int count = 3; count <= MOST; count *= 100) {
    MPI_Datatype column;
    MPI_Type_vector(count, 1, 2, MPI_INT, &column);
    MPI_Type_commit(&column);
    OK(MPI_File_write_ordered(file, data, 1, column, MPI_STATUS_IGNORE));
    OK(MPI_File_seek_shared(file, -ranks * (MPI_Offset)sizeof(int) * count, MPI_SEEK_CUR));
    OK(MPI_File_read_ordered(file, back, count, MPI_INT, MPI_STATUS_IGNORE));
    for (int i = 0; i < count; i++) EXPECT_EQ(back[i], i + rank);
    MPI_Type_free(&column);
  }
  OK(MPI_File_close(&file));
}

static void large_count_forms_share_the_pointer(void) {
#if MPI_VERSION >= 4
  int back[4] = {-1, -1, -1, -1};
  MPI_Request request;
  MPI_File file = create("out");
  OK(MPI_File_write_ordered_c(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_write_ordered_begin_c(file, &rank, 1, MPI_INT));
  OK(MPI_File_write_ordered_end(file, &rank, MPI_STATUS_IGNORE));
  OK(MPI_File_write_shared_c(file, &ranks, 1, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_iwrite_shared_c(file, &ranks, 1, MPI_INT, &request));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  EXPECT_EQ(position(file), ranks * sizeof back);
  OK(MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
  OK(MPI_File_read_ordered_c(file, &back[0], 1, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_read_ordered_begin_c(file, &back[1], 1, MPI_INT));
  OK(MPI_File_read_ordered_end(file, &back[1], MPI_STATUS_IGNORE));
  OK(MPI_File_read_shared_c(file, &back[2], 1, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_iread_shared_c(file, &back[3], 1, MPI_INT, &request));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  EXPECT_EQ(memcmp(back, (int[]){rank, rank, ranks, ranks}, sizeof back), 0);
  OK(MPI_File_close(&file));
#else
  skip("this MPI has no large-count forms");
#endif
}

static void a_type_may_hold_absolute_addresses(void) {
  int values[100];
  MPI_Aint address;
  MPI_Datatype type;
  MPI_Get_address(&rank, &address);
  MPI_Type_create_hindexed_block(1, 1, &address, MPI_INT, &type);
  MPI_Type_commit(&type);
  MPI_File file = create("out");
  OK(MPI_File_write_ordered(file, MPI_BOTTOM, 1, type, MPI_STATUS_IGNORE));
  OK(MPI_File_close(&file));
  MPI_Type_free(&type);
  EXPECT_EQ(slurp("out", values, sizeof values), ranks * sizeof(int));
  EXPECT_EQ(values[rank], rank);
}

// It holds on stock too, for the runs in which the layer must stay out of the way.
static void plain_use(void) {
  int values[100];
  MPI_Status status;
  MPI_File file = create("out");
  OK(MPI_File_set_view(file, 4, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
  OK(MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  barrier();
  OK(MPI_File_write_shared(file, &ranks, 1, MPI_INT, &status));
  EXPECT_EQ(bytes_in(&status), sizeof(int));
  EXPECT_EQ(position(file), 2 * ranks);
  OK(MPI_File_write_at(file, 2 * ranks + rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_close(&file));
  EXPECT_EQ(slurp("out", values, sizeof values), (1 + 3 * ranks) * sizeof(int));
  for (int i = 0; i < 3 * ranks; i++) EXPECT_EQ(values[1 + i], i / ranks == 1 ? ranks : i % ranks);
}

static void a_refused_view_leaves_the_pointer(void) {
  enum { TIMES = 50 };
  MPI_File file = create("out");
  for (int i = 0; i < TIMES; i++) {
    EXPECT(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "none", MPI_INFO_NULL) != MPI_SUCCESS);
    OK(MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  }
  OK(MPI_File_close(&file));
  EXPECT_EQ(slurp("out", NULL, 0), sizeof(int) * TIMES * ranks);
}

const struct test_case rule_cases[] = {
    CASE(a_refused_view_leaves_the_pointer),
    CASE(current_displacement_follows_the_data),
    CASE(external32_moves_by_the_size_in_the_file),
    CASE(bad_arguments_hang_nobody),
    CASE(mistakes_have_one_class_each),
    CASE(large_nonblocking_reads_end_at_the_end),
    CASE(ranks_may_have_different_views),
    CASE(scattered_records_of_any_size_arrive),
    CASE(large_count_forms_share_the_pointer),
    CASE(a_type_may_hold_absolute_addresses),
    CASE(plain_use),
    {0},
};
