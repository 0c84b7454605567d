// lock mapmoor|pthread|boost COUNT: the microseconds to lock and unlock, with nobody else there.
// lock death|queue-death: those from a holder's death until a process that waits for it goes on.
#include <signal.h>

#include <boost/interprocess/sync/interprocess_mutex.hpp>
#include <string>
#include <thread>

#include <mapmoor.hpp>

#include "../shm/ranks.h"

namespace {

template <typename Pair>
double time_each(long count, Pair pair) {
  const double start = microseconds();
  for (long round = 0; round < count; round++) require(pair(), "the lock");
  return (microseconds() - start) / static_cast<double>(count);
}

double uncontended(const std::string &kind, long count) {
  auto segment = mapmoor::Segment::create(nullptr, 4096);
  if (kind == "mapmoor") {
    bool died = false;
    return time_each(count, [&, handle = segment->handle()] {
      return !mapmoor_segment_lock(handle, MAPMOOR_FOREVER, &died) &&
             !mapmoor_segment_unlock(handle);
    });
  }
  if (kind == "boost") {
    auto *mutex = new (*segment->data()) boost::interprocess::interprocess_mutex;
    return time_each(count, [&] { return mutex->lock(), mutex->unlock(), true; });
  }
  auto *mutex = static_cast<pthread_mutex_t *>(*segment->data());
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(mutex, &attributes);
  return time_each(count,
                   [&] { return !pthread_mutex_lock(mutex) && !pthread_mutex_unlock(mutex); });
}

// A child takes the lock and all of a queue's space. It dies just after the waiter has fallen
// asleep, which is the worst moment.
double death(bool is_queue) {
  auto segment = mapmoor::Segment::create(nullptr, sizeof(double));
  auto queue = mapmoor::Queue::create(nullptr, 64);
  auto *moment = static_cast<volatile double *>(*segment->data());
  if (fork() == 0) {
    auto own_segment = mapmoor::Segment::attach(*segment->token());
    auto own_queue = mapmoor::Queue::attach(*queue->token());
    const auto lock = own_segment->lock();
    const auto room = own_queue->reserve(64);
    require(lock && room && own_segment->notify(), "taking them");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    *moment = microseconds();
    raise(SIGKILL);
  }
  uint64_t seen = 0;
  require(segment->wait(seen).ok(), "the wait");
  require(is_queue ? queue->reserve(64).ok() : segment->lock()->owner_died(), "going on");
  const double time = microseconds() - *moment;
  wait(nullptr);
  return time;
}

}  // namespace

int main(int argc, char **argv) try {
  require(argc == 2 || argc == 3, "one or two arguments");
  const std::string kind = argv[1];
  printf("%g\n", argc == 3 ? uncontended(kind, std::stol(argv[2])) : death(kind == "queue-death"));
} catch (const std::exception &error) {
  require(0, error.what());
}
