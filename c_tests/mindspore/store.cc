// One GraphSharedMemory: `store SIZE KEY`, or `store SIZE file PATH`. It obeys its input, a line
// for each line. The same body is linked with the original file and with the adapter.
#include <sys/wait.h>
#include <unistd.h>

#include <iostream>
#include <memory>
#include <vector>

#include "minddata/dataset/engine/gnn/graph_shared_memory.h"

using mindspore::dataset::Status;
using mindspore::dataset::gnn::GraphSharedMemory;

namespace {

std::string Say(const Status &status, const std::string &result = "ok") {
  return status.IsOk() ? result : "error " + status.ToString();
}

std::string Obey(std::unique_ptr<GraphSharedMemory> &memory, const std::string &command,
                 int64_t first, int64_t second) {
  std::vector<uint8_t> bytes(1000, static_cast<uint8_t>(second));
  int64_t offset = -1;
  if (command == "create") return Say(memory->CreateSharedMemory());
  if (command == "attach") return Say(memory->GetSharedMemory());
  if (command == "delete") return Say(memory->DeleteSharedMemory());
  if (command == "key") return std::to_string(memory->memory_key());
  if (command == "insert-null") return Say(memory->InsertData(nullptr, 1, &offset));
  if (command == "insert-nowhere") return Say(memory->InsertData(bytes.data(), 1, nullptr));
  if (command == "get-null") return Say(memory->GetData(nullptr, 1, 0, 1));
  if (command == "get-short") return Say(memory->GetData(bytes.data(), 1, 0, 2));
  if (command == "insert") {
    Status status = memory->InsertData(bytes.data(), first, &offset);
    return Say(status, std::to_string(offset));
  }
  if (command == "get") {
    Status status = memory->GetData(bytes.data(), 1000, first, second);
    return Say(status, std::string(bytes.begin(), bytes.begin() + (second > 0 ? second : 0)));
  }
  if (command == "destroy-in-child") {
    if (fork() == 0) memory.reset(), _exit(0);
    return std::to_string(wait(nullptr) > 0);
  }
  // "cycle": makes and destroys so many others.
  Status status;
  for (int64_t cycle = 0; cycle < first && status.IsOk(); cycle++) {
    status = GraphSharedMemory(10, memory->memory_key()).CreateSharedMemory();
  }
  return Say(status);
}

}  // namespace

int main(int argc, char **argv) {
  const int64_t size = std::stoll(argv[1]);
  auto memory = argc > 3 ? std::make_unique<GraphSharedMemory>(size, std::string(argv[3]))
                         : std::make_unique<GraphSharedMemory>(size, std::stoi(argv[2]));
  std::string command;
  for (int64_t first = 0, second = 0; std::cin >> command >> first >> second;) {
    std::cout << Obey(memory, command, first, second) << '\n' << std::flush;
  }
}
