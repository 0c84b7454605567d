// An ExecuTorch program that uses models in the ways that matter to a cache: cache_app HOW MODEL...
// mapmoor has no part in it.
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <fstream>
#include <iostream>
#include <iterator>
#include <memory>
#include <thread>

#include <executorch/extension/data_loader/buffer_data_loader.h>
#include <executorch/extension/data_loader/file_data_loader.h>
#include <executorch/runtime/backend/interface.h>

#include "inference.hpp"

namespace {

using namespace executorch::extension;
using namespace executorch::runtime;

// Stands for a loader that decrypts.
class Wrapper final : public DataLoader {
 public:
  explicit Wrapper(const char *path) : file_(std::move(FileDataLoader::from(path).get())) {}
  Result<FreeableBuffer> load(size_t offset, size_t size, const SegmentInfo &info) const override {
    return file_.load(offset, size, info);
  }
  Result<size_t> size() const override { return file_.size(); }

 private:
  FileDataLoader file_;
};

void load_methods(Module &module) {
  const auto names = module.method_names();
  for (const auto &name : *names) ET_CHECK(module.load_method(name) == Error::Ok);
}

// Each model three times over, all loaded at once and all alive together.
int in_threads(const std::vector<std::string> &paths) {
  std::deque<Module> modules;
  for (int round = 0; round < 3; ++round) {
    for (const auto &path : paths) modules.emplace_back(path);
  }
  std::vector<std::thread> threads;
  threads.reserve(modules.size());
  for (Module &module : modules) threads.emplace_back(load_methods, std::ref(module));
  for (auto &thread : threads) thread.join();
  return std::any_of(modules.begin(), modules.end(), run_and_print);
}

// Each stays alive while the next gets the same descriptors.
int in_turn(const std::vector<std::string> &paths) {
  std::deque<Module> modules;
  return std::any_of(paths.begin(), paths.end(),
                     [&](auto &path) { return run_and_print(modules.emplace_back(path)); });
}

// Runs in a child that has put files of its own in the place of all that it inherited.
int run_as_a_daemon(Module &module) {
  int status = 0;
  if (fork() > 0) return wait(&status) < 0 || status != 0;
  for (int fd = 3; fd < 20; ++fd) dup2(STDIN_FILENO, fd);
  status = run_and_print(module);
  for (int fd = 3; fd < 20; ++fd) status |= close(fd);
  std::cout.flush();
  _exit(status);
}

void pause_for_a_line() {
  std::cout << "waiting" << std::endl;
  std::cin.ignore();
}

}  // namespace

int main(int argc, char **argv) {
  const std::string how = argv[1];
  if (how == "threads") return in_threads({argv + 2, argv + argc});
  if (how == "turns") return in_turn({argv + 2, argv + argc});
  if (how == "wrapped") {
    Module module(std::make_unique<Wrapper>(argv[2]));
    return run_and_print(module);
  }
  if (how == "data-in-a-buffer") {
    std::ifstream file(argv[3], std::ios::binary);
    const std::vector<char> data(std::istreambuf_iterator<char>(file), {});
    Module module(std::make_unique<FileDataLoader>(std::move(FileDataLoader::from(argv[2]).get())),
                  nullptr, nullptr, nullptr,
                  std::make_unique<BufferDataLoader>(data.data(), data.size()));
    return run_and_print(module);
  }

  Module module(argv[2]);
  BackendOptions<2> options;
  if (how == "own-file") {
    options.set_option("weight_cache_enabled", true);
    options.set_option("packed_cache_path", "own.cache");
  } else if (how == "off" || how == "off-for-all") {
    options.set_option("weight_cache_enabled", false);
  } else if (how == "workspace" || how == "bad-workspace") {
    options.set_option("workspace_sharing_mode", how == "workspace" ? 0 : 99);
  }
  LoadBackendOptionsMap map;
  ET_CHECK((how == "off-for-all" ? set_option("XnnpackBackend", options.view())
                                 : map.set_options("XnnpackBackend", options.view())) == Error::Ok);
  ET_CHECK(module.load(map) == Error::Ok);
  if (how == "pause-before-method") pause_for_a_line();
  if (how == "pause-before-run" || how == "never-run" || how == "chat" || how == "daemon") {
    load_methods(module);
  }
  if (how == "chat") std::cerr << std::string(100000, '~');
  if (how == "daemon") return run_as_a_daemon(module);
  if (how == "pause-before-run") pause_for_a_line();
  return how == "never-run" ? 0 : run_and_print(module);
}
