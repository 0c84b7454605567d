// `native WORK RANKS ROUNDS`: the C API and its peers, in microseconds for each round.
#include <algorithm>
#include <cstring>
#include <map>
#include <string>

#include <boost/interprocess/managed_shared_memory.hpp>

#include <mapmoor.h>

#include "ranks.h"

namespace {

namespace ipc = boost::interprocess;

std::string name(const job *shared, int round) {
  return "bench-" + std::to_string(shared->id) + "-" + std::to_string(round);
}

mapmoor_shm *get(const job *shared, int rank, int round, uint64_t size) {
  mapmoor_shm *shm = nullptr;
  auto status =
      mapmoor_shm_get(name(shared, round).c_str(), rank, shared->ranks, size, nullptr, &shm);
  require(status == MAPMOOR_OK, mapmoor_last_error());
  return shm;
}

void get_mapmoor(job *shared, int rank) {
  for (int round = 0; round < shared->rounds; round++) {
    void *address = nullptr;
    mapmoor_shm *shm = get(shared, rank, round, SEGMENT_SIZE);
    mapmoor_shm_address(shm, &address);
    write_every_page(address, rank);
    pthread_barrier_wait(&shared->barrier);
    mapmoor_shm_release(shm);
  }
}

void get_boost(job *shared, int rank) {
  for (int round = 0; round < shared->rounds; round++) {
    ipc::shared_memory_object object(ipc::open_or_create, name(shared, round).c_str(),
                                     ipc::read_write);
    object.truncate(SEGMENT_SIZE);
    ipc::mapped_region region(object, ipc::read_write);
    pthread_barrier_wait(&shared->barrier);  // The meeting, which it leaves to its caller.
    write_every_page(region.get_address(), rank);
    pthread_barrier_wait(&shared->barrier);
    ipc::shared_memory_object::remove(object.get_name());
  }
}

void barrier_mapmoor(job *shared, int rank) {
  mapmoor_shm *shm = get(shared, rank, 0, 1);
  for (int round = 0; round < shared->rounds; round++)
    require(!mapmoor_shm_barrier(shm), "barrier");
}

void barrier_pthread(job *shared, int) {
  for (int round = 0; round < shared->rounds; round++) pthread_barrier_wait(&shared->barrier);
}

// One process inserts 64-byte records.
void insert_boost(job *shared, int) {
  const std::string segment_name = name(shared, 0), record(64, 'x');
  ipc::managed_shared_memory segment(ipc::create_only, segment_name.c_str(),
                                     shared->rounds * 96UL + 4096);
  ipc::shared_memory_object::remove(segment_name.c_str());
  for (int round = 0; round < shared->rounds; round++)
    memcpy(segment.allocate(64), record.data(), 64);
}

// Rank 0 ends without a release while the others wait; each of those notes when it learns of that.
double *moments;

void die(job *shared, int rank) {
  mapmoor_shm *shm = get(shared, rank, 0, 1);
  if (rank == 0) {
    usleep(100000 + shared->id % 40 * 1000);
    moments[0] = microseconds();
    _exit(0);
  }
  require(mapmoor_shm_barrier(shm) == MAPMOOR_ERROR_PEER_GONE, "the death is noticed");
  moments[rank] = microseconds();
  usleep(100000);  // Ending now would take the cores from ranks that have yet to wake.
}

double time_death(int ranks) {
  const int access = PROT_READ | PROT_WRITE, flags = MAP_SHARED | MAP_ANONYMOUS;
  moments = static_cast<double *>(mmap(nullptr, ranks * sizeof(double), access, flags, -1, 0));
  time_ranks(ranks, 1, die);
  return *std::max_element(moments, moments + ranks) - moments[0];
}

}  // namespace

int main(int argc, char **argv) {
  require(argc == 4, "usage");
  const std::string work = argv[1];
  const int ranks = atoi(argv[2]), rounds = atoi(argv[3]);
  const std::map<std::string, void (*)(job *, int)> bodies = {{"get-mapmoor", get_mapmoor},
                                                              {"get-boost", get_boost},
                                                              {"barrier-mapmoor", barrier_mapmoor},
                                                              {"barrier-pthread", barrier_pthread},
                                                              {"insert-boost", insert_boost}};
  printf("%f\n", work == "death" ? time_death(ranks) : time_ranks(ranks, rounds, bodies.at(work)));
}
