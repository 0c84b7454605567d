// channels mapmoor|boost|socket stream|echo SIZE DEPTH COUNT: two processes pass messages of SIZE
// bytes, DEPTH of which may wait. It prints the microseconds for one message, or one round trip.
// iceoryx2/src/main.rs does the same work.
#include <sys/socket.h>

#include <algorithm>
#include <boost/interprocess/ipc/message_queue.hpp>
#include <string>
#include <vector>

#include <mapmoor.h>

#include "../shm/ranks.h"

namespace {

size_t size, depth;

void fill(void *data, uint64_t number) {
  std::fill_n(static_cast<uint64_t *>(data), size / sizeof number, number);
}

// Reads a word of each cache line.
void check(const void *data, uint64_t number) {
  uint64_t wrong = 0;
  for (size_t at = 0; at < size / 8; at += 8)
    wrong |= static_cast<const uint64_t *>(data)[at] ^ number;
  require(wrong == 0, "the message");
}

class Mapmoor {
 public:
  Mapmoor() { ok(mapmoor_queue_create(nullptr, depth * (size + 64), nullptr, &queue_)); }

  void after_fork() {
    const char *token = nullptr;
    ok(mapmoor_queue_token(queue_, &token));
    ok(mapmoor_queue_attach(token, nullptr, &queue_));
  }

  void send(uint64_t number) {
    void *data = nullptr;
    ok(mapmoor_queue_reserve(queue_, size, MAPMOOR_FOREVER, &data));
    fill(data, number);
    ok(mapmoor_queue_commit(queue_, data, size, MAPMOOR_FOREVER));
  }

  void receive(uint64_t number) {
    void *data = nullptr;
    uint64_t length = 0;
    ok(mapmoor_queue_receive(queue_, MAPMOOR_FOREVER, &data, &length));
    check(data, number);
    ok(mapmoor_queue_release(queue_, data));
  }

 private:
  static void ok(mapmoor_status status) {
    if (status != MAPMOOR_OK) require(0, mapmoor_last_error());
  }

  mapmoor_queue *queue_ = nullptr;
};

class Boost {
 public:
  Boost() { Queue::remove(name_.c_str()); }

  void after_fork() {}

  void send(uint64_t number) {
    fill(buffer_.data(), number);
    queue_.send(buffer_.data(), size, 0);
  }

  void receive(uint64_t number) {
    size_t length = 0;
    unsigned priority = 0;
    queue_.receive(buffer_.data(), size, length, priority);
    check(buffer_.data(), number);
  }

 private:
  using Queue = boost::interprocess::message_queue;
  std::string name_ = "mapmoor-bench-" + std::to_string(getpid());
  Queue queue_{boost::interprocess::create_only, name_.c_str(), depth, size};
  std::vector<uint64_t> buffer_ = std::vector<uint64_t>(size / 8);
};

class Socket {
 public:
  Socket() {
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends_) == 0, "socketpair");
    // The system cuts this to its limit.
    const int room = static_cast<int>(std::max<size_t>(depth * size, 1 << 18));
    setsockopt(ends_[0], SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
  }

  void after_fork() {}

  void send(uint64_t number) {
    fill(buffer_.data(), number);
    require(::send(ends_[0], buffer_.data(), size, 0) == static_cast<ssize_t>(size), "send");
  }

  void receive(uint64_t number) {
    require(recv(ends_[1], buffer_.data(), size, MSG_WAITALL) == static_cast<ssize_t>(size),
            "recv");
    check(buffer_.data(), number);
  }

 private:
  int ends_[2] = {-1, -1};
  std::vector<uint64_t> buffer_ = std::vector<uint64_t>(size / 8);
};

// As many messages as are timed go first, as a warm-up.
template <typename Channel>
double measure(bool is_echo, uint64_t count) {
  Channel there, back;
  if (fork() == 0) {
    there.after_fork();
    back.after_fork();
    for (uint64_t number = 0; number < 2 * count; number++) {
      if (is_echo) there.receive(number);
      back.send(number);
    }
    _exit(0);
  }
  double start = 0;
  for (uint64_t number = 0; number < 2 * count; number++) {
    if (number == count) start = microseconds();
    if (is_echo) there.send(number);
    back.receive(number);
  }
  const double time = microseconds() - start;
  int status = 0;
  require(wait(&status) > 0 && status == 0, "the other process");
  return time / static_cast<double>(count);
}

}  // namespace

int main(int argc, char **argv) try {
  require(argc == 6, "five arguments");
  const std::string channel = argv[1];
  size = std::stoul(argv[3]);
  depth = std::stoul(argv[4]);
  const auto run = channel == "mapmoor" ? measure<Mapmoor>
                   : channel == "boost" ? measure<Boost>
                                        : measure<Socket>;
  printf("%g\n", run(std::string(argv[2]) == "echo", std::stoul(argv[5])));
} catch (const std::exception &error) {
  require(0, error.what());
}
