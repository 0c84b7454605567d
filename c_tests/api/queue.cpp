// The C++ owners of segments, queues and their messages.
#include <mapmoor.hpp>

#include "check.h"

using mapmoor::Queue;
using mapmoor::Segment;

static void a_lock_ends_with_its_owner() {
  mapmoor::SegmentOptions options;
  options.exclusive = true;
  const std::string name = *mapmoor::Shm::unique_name();
  Segment first = *Segment::create(name, 10, options);
  CHECK_EQ(Segment::create(name, 10, options).status().code(), MAPMOOR_ERROR_IN_USE);
  options.read_only = true;
  Segment second = *Segment::attach(*first.token(), options);
  CHECK(first.creator()->is_this_handle && !second.creator()->is_this_handle);
  {
    auto lock = first.lock();
    CHECK(!lock->owner_died());
    *static_cast<char *>(*first.data()) = 7;
    CHECK_EQ(second.lock(0).status().code(), MAPMOOR_ERROR_TIMEOUT);
  }
  CHECK(!second.lock(0)->owner_died());
  uint64_t seen = 0;
  CHECK(first.notify() && second.wait(seen) && first.unlink());
  CHECK(*static_cast<char *>(*second.data()) == 7 && *second.size() == 10);
  static_cast<void>(first.lock()->into_handle());
  first = Segment();
  CHECK(second.lock()->owner_died());
}

static void a_message_is_abandoned_or_released_when_it_ends() {
  Queue consumer = *Queue::create(nullptr, 64);
  mapmoor::QueueOptions options;
  options.producer = true;
  Queue producer = *Queue::attach(*consumer.token(), options);
  CHECK(producer.reserve(*producer.capacity(), 0));
  CHECK_EQ(consumer.receive(0).status().code(), MAPMOOR_ERROR_TIMEOUT);
  for (char round = 0; round < 3; round++) {
    Queue::Room room = *producer.reserve(64, 0);
    *static_cast<char *>(room.data()) = round;
    CHECK_EQ(room.commit(65).code(), MAPMOOR_ERROR_OUT_OF_RANGE);
    CHECK(round ? room.commit(1) : room.commit());
    CHECK(!room.data() && !room.commit());
    const Queue::Message message = *consumer.receive();
    CHECK(message.size() == (round ? 1 : 64) && *static_cast<char *>(message.data()) == round);
  }
  producer = Queue();
  CHECK_EQ(consumer.receive().status().code(), MAPMOOR_ERROR_PEER_GONE);
}

static void an_arena_s_room_is_filled_in_place() {
  mapmoor::Arena arena = *mapmoor::Arena::create(0, 1000);
  CHECK(arena.insert("x", 1));
  const mapmoor::Arena::Room room = *arena.reserve(100, 64);
  CHECK(room.data == *arena.view(64, 100) && arena.commit(room, 10));
  CHECK_EQ(*arena.used(), 74);
}

int main() {
  RUN(an_arena_s_room_is_filled_in_place);
#ifndef __linux__
  CHECK_EQ(Queue::create(nullptr, 1).status().code(), MAPMOOR_ERROR_UNSUPPORTED);
  return 0;
#endif
  RUN(a_lock_ends_with_its_owner);
  RUN(a_message_is_abandoned_or_released_when_it_ends);
}
