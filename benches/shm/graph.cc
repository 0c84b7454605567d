// `graph insert THREADS RECORDS` gives microseconds for each 64-byte record. `graph fill MIB 0` and
// `graph read MIB READS` give them for the whole work.
#include <cstring>
#include <random>
#include <thread>
#include <vector>

#include "../hugepage/sample.h"
#include "minddata/dataset/engine/gnn/graph_shared_memory.h"
#include "ranks.h"

using mindspore::dataset::gnn::GraphSharedMemory;

namespace {

const key_t kKey = 0x62000000 | getpid();

void Insert(GraphSharedMemory *memory, int64_t records, int64_t size) {
  const std::vector<uint8_t> record(size, 1);
  for (int64_t offset = 0; records > 0; records--) {
    require(memory->InsertData(record.data(), size, &offset).IsOk(), "insert");
  }
}

double TimeInserts(int64_t threads, int64_t records) {
  const double start = microseconds();
  GraphSharedMemory memory(records * 64, kKey);
  require(memory.CreateSharedMemory().IsOk(), "create");
  std::vector<std::thread> writers(threads);
  for (auto &writer : writers) writer = std::thread(Insert, &memory, records / threads, 64);
  for (auto &writer : writers) writer.join();
  return (microseconds() - start) / static_cast<double>(records);
}

void PrintTimeOfReads(int64_t size, int64_t reads) {
  const double start = microseconds();
  GraphSharedMemory memory(size, kKey);
  require(memory.GetSharedMemory().IsOk(), "attach");
  std::minstd_rand random;
  for (uint8_t record[64] = {}; reads > 0; reads--) {
    const int64_t offset = static_cast<int64_t>(random()) % (size / 64) * 64;
    require(memory.GetData(record, 64, offset, 64).IsOk() && record[63] == 1, "read");
  }
  printf("%f\n", microseconds() - start);
  fflush(stdout);
}

}  // namespace

int main(int argc, char **argv) {
  require(argc == 4, "usage");
  const int64_t first = atol(argv[2]), second = atol(argv[3]);
  if (strcmp(argv[1], "insert") == 0) return printf("%f\n", TimeInserts(first, second)) < 0;

  warm_up((first + first / 8) << 20);
  const double start = microseconds();
  GraphSharedMemory memory(first << 20, kKey);
  require(memory.CreateSharedMemory().IsOk(), "create");
  Insert(&memory, first << 8, 4096);
  if (strcmp(argv[1], "fill") == 0) return printf("%f\n", microseconds() - start) < 0;

  // A child inherits no page tables for shared memory, so it is a fresh reader.
  int status = 0;
  if (fork() == 0) PrintTimeOfReads(first << 20, second), _exit(0);
  return wait(&status) < 0 || status != 0;
}
