// A queue of messages, between processes that come and go.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef MAPMOOR_QUEUE_HPP
#define MAPMOOR_QUEUE_HPP

#include "arguments.hpp"
#include "base.hpp"
#include "options.hpp"

namespace mapmoor {

// A handle on a queue. Each method is the mapmoor_queue_* function of its name.
class Queue : public Owner<mapmoor_queue, mapmoor_queue_close> {
 public:
  using Options = mapmoor_queue_options;
  using Owner::Owner;

  // A message that this handle has received, or reserved. It is released when this ends, which must
  // be before its Queue does. Move-only.
  class Message {
   public:
    Message() noexcept = default;

    void *data() const noexcept { return data_.get(); }
    uint64_t size() const noexcept { return data_ ? size_ : 0; }

   protected:
    Message(mapmoor_queue *queue, void *start, uint64_t length) noexcept
        : data_(start, Releaser{queue}), size_(length) {}

    Status publish(uint64_t length, uint32_t timeout_ms) {
      Status status = mapmoor_queue_commit(data_.get_deleter().queue, data(), length, timeout_ms);
      if (status) static_cast<void>(data_.release());
      return status;
    }

   private:
    friend class Queue;
    struct Releaser {
      mapmoor_queue *queue;
      void operator()(void *start) const noexcept { mapmoor_queue_release(queue, start); }
    };

    std::unique_ptr<void, Releaser> data_;
    uint64_t size_ = 0;
  };

  // Room for a message. If it ends with no commit, nobody sees the message.
  class Room : public Message {
   public:
    Room() noexcept = default;

    Status commit() { return commit(size()); }
    Status commit(uint64_t length, uint32_t timeout_ms = MAPMOOR_FOREVER) {
      return publish(length, timeout_ms);
    }

   private:
    friend class Queue;
    Room(mapmoor_queue *queue, void *start, uint64_t length) noexcept
        : Message(queue, start, length) {}
  };

  // With the name nullptr, only the token leads to it.
  static Result<Queue> create(const detail::Text &name, uint64_t capacity,
                              const Options &how = options<Options>()) {
    if (Status status = name.check("name"); !status) return status;
    return detail::call<Queue, mapmoor_queue *>(mapmoor_queue_create, name.c_str(), capacity, &how);
  }

  static Result<Queue> attach(const detail::Text &name_or_token,
                              const Options &how = options<Options>()) {
    if (Status status = name_or_token.check("name_or_token"); !status) return status;
    return detail::call<Queue, mapmoor_queue *>(mapmoor_queue_attach, name_or_token.c_str(), &how);
  }

  Result<std::string> token() const {
    const char *text = "";
    Status status = mapmoor_queue_token(handle(), &text);
    return {std::move(status), text};
  }

  Result<uint64_t> capacity() const {
    return detail::call<uint64_t>(mapmoor_queue_capacity, handle());
  }

  Result<Room> reserve(uint64_t size, uint32_t timeout_ms = MAPMOOR_FOREVER) {
    void *data = nullptr;
    Status status = mapmoor_queue_reserve(handle(), size, timeout_ms, &data);
    return {std::move(status), Room(handle(), data, size)};
  }

  Result<Message> receive(uint32_t timeout_ms = MAPMOOR_FOREVER) {
    void *data = nullptr;
    uint64_t size = 0;
    Status status = mapmoor_queue_receive(handle(), timeout_ms, &data, &size);
    return {std::move(status), Message(handle(), data, size)};
  }
};

}  // namespace mapmoor

#endif  // MAPMOOR_QUEUE_HPP
