// MindSpore's GraphSharedMemory, on a mapmoor arena.
// SPDX-License-Identifier: MIT OR Apache-2.0

#include "minddata/dataset/engine/gnn/graph_shared_memory.h"

#include <cstring>

#include <mapmoor.h>

namespace mindspore {
namespace dataset {
namespace gnn {
namespace {

constexpr key_t kNoKey = -1;

// The layout of the class is fixed, so `memory_ptr_`, which no caller sees, carries the handle.
mapmoor_arena *Handle(uint8_t *memory_ptr) { return reinterpret_cast<mapmoor_arena *>(memory_ptr); }

Status Translate(mapmoor_status status) {
  CHECK_FAIL_RETURN_UNEXPECTED(status == MAPMOOR_OK, std::string(mapmoor_last_error()));
  return Status::OK();
}

// dataset.Graph calls ftok itself, on a temporary file, and passes the result as a plain key.
bool IsDerived(key_t key) { return static_cast<uint32_t>(key) >> 24 == kGnnSharedMemoryId; }

#define CHECK_ATTACHED(memory_ptr) \
  CHECK_FAIL_RETURN_UNEXPECTED(memory_ptr, "Call CreateSharedMemory or GetSharedMemory first.")

// The address of the first `size` bytes, for `memory_offset_` to carry; 0 if there are none.
int64_t AddressOfRecords(const mapmoor_arena *arena, int64_t size) {
  const void *records = nullptr;
  if (size == 0 || mapmoor_arena_view(arena, 0, size, &records) != MAPMOOR_OK) return 0;
  return reinterpret_cast<intptr_t>(records);
}

[[gnu::noinline]] Status GetChecked(uint8_t *memory_ptr, uint8_t *data, int64_t data_len,
                                    int64_t offset, int64_t get_data_len) {
  CHECK_ATTACHED(memory_ptr);
  CHECK_FAIL_RETURN_UNEXPECTED(get_data_len > 0, "The length is below 1.");
  CHECK_FAIL_RETURN_UNEXPECTED(data_len >= get_data_len, "The destination is too short.");
  CHECK_FAIL_RETURN_UNEXPECTED(offset >= 0, "The offset is negative.");
  return Translate(mapmoor_arena_get(Handle(memory_ptr), offset, get_data_len, data));
}

}  // namespace

GraphSharedMemory::GraphSharedMemory(int64_t memory_size, key_t memory_key)
    : memory_size_(memory_size),
      memory_key_(memory_key),
      memory_ptr_(nullptr),
      memory_offset_(0),
      is_new_create_(false) {}

GraphSharedMemory::GraphSharedMemory(int64_t memory_size, const std::string &mr_file)
    : GraphSharedMemory(memory_size, kNoKey) {
  mr_file_ = mr_file;
}

GraphSharedMemory::~GraphSharedMemory() { mapmoor_arena_close(Handle(memory_ptr_)); }

Status GraphSharedMemory::CreateSharedMemory() { return SharedMemoryImpl(IPC_CREAT); }

Status GraphSharedMemory::GetSharedMemory() { return SharedMemoryImpl(0); }

Status GraphSharedMemory::SharedMemoryImpl(const int &shmflg) {
  CHECK_FAIL_RETURN_UNEXPECTED(memory_size_ >= 0, "The size of the shared memory is negative.");
  std::lock_guard<std::mutex> lock(mutex_);
  if (shmflg == IPC_CREAT ? is_new_create_ : memory_ptr_ != nullptr) return Status::OK();

  mapmoor_arena_options options{};
  options.struct_size = sizeof options;
  mapmoor_arena *arena = nullptr;
  mapmoor_status status = MAPMOOR_OK;
  if (shmflg != IPC_CREAT) {
    status = mapmoor_arena_attach(memory_key_, memory_size_, &options, &arena);
  } else if (memory_key_ == kNoKey) {
    status = mapmoor_arena_create_for_file(mr_file_.c_str(), memory_size_, &options, &arena);
  } else {
    options.flags = IsDerived(memory_key_) ? MAPMOOR_ARENA_KEY_IS_HINT : 0;
    status = mapmoor_arena_create(memory_key_, memory_size_, &options, &arena);
  }
  if (status != MAPMOOR_OK) return Translate(status);
  mapmoor_arena_close(Handle(memory_ptr_));
  memory_ptr_ = reinterpret_cast<uint8_t *>(arena);
  memory_offset_ = AddressOfRecords(arena, memory_size_);
  is_new_create_ = shmflg == IPC_CREAT;
  return Translate(mapmoor_arena_key(arena, &memory_key_));
}

Status GraphSharedMemory::DeleteSharedMemory() {
  CHECK_ATTACHED(memory_ptr_);
  mapmoor_status status = mapmoor_arena_delete(Handle(memory_ptr_));
  if (status == MAPMOOR_OK) is_new_create_ = false;
  return Translate(status);
}

Status GraphSharedMemory::InsertData(const uint8_t *data, int64_t len, int64_t *offset) {
  CHECK_ATTACHED(memory_ptr_);
  CHECK_FAIL_RETURN_UNEXPECTED(len > 0, "The length is below 1.");
  auto *result = reinterpret_cast<uint64_t *>(offset);
  return Translate(mapmoor_arena_insert(Handle(memory_ptr_), data, len, result));
}

// Random reads wait for memory, and the processor overlaps as many as fit in a few hundred
// instructions. So a valid one copies straight from a view.
Status GraphSharedMemory::GetData(uint8_t *data, int64_t data_len, int64_t offset,
                                  int64_t get_data_len) {
  if (memory_offset_ == 0 || !data || get_data_len < 1 || data_len < get_data_len || offset < 0 ||
      offset > memory_size_ - get_data_len) {
    return GetChecked(memory_ptr_, data, data_len, offset, get_data_len);
  }
  const auto *records = reinterpret_cast<const uint8_t *>(static_cast<intptr_t>(memory_offset_));
  std::memmove(data, records + offset, static_cast<size_t>(get_data_len));
  return Status::OK();
}

}  // namespace gnn
}  // namespace dataset
}  // namespace mindspore
