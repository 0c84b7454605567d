// The class as MindSpore 2.0.0 lays it out. Its wheel ships no header for it.
#pragma once

#include <sys/ipc.h>
#include <sys/shm.h>

#include <mutex>
#include <string>

#include "minddata/dataset/util/status.h"

namespace mindspore::dataset::gnn {

const int kGnnSharedMemoryId = 65;

class GraphSharedMemory {
 public:
  GraphSharedMemory(int64_t memory_size, key_t memory_key);
  GraphSharedMemory(int64_t memory_size, const std::string &mr_file);
  ~GraphSharedMemory();

  Status CreateSharedMemory();
  Status GetSharedMemory();
  Status DeleteSharedMemory();
  Status InsertData(const uint8_t *data, int64_t len, int64_t *offset);
  Status GetData(uint8_t *data, int64_t data_len, int64_t offset, int64_t get_data_len);

  key_t memory_key() { return memory_key_; }
  int64_t memory_size() { return memory_size_; }

 private:
  Status SharedMemoryImpl(const int &shmflg);

  std::string mr_file_;
  int64_t memory_size_;
  key_t memory_key_;
  std::string memory_key_str_;
  uint8_t *memory_ptr_;
  int64_t memory_offset_;
  std::mutex mutex_;
  bool is_new_create_;
};

}  // namespace mindspore::dataset::gnn
