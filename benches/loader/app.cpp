// app start|anonymous|steady MODEL [CACHE]: an ordinary ExecuTorch program, which prints one
// sample. It has default settings, unless it is given a file for ExecuTorch's own cache of packed
// weights.
#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <string>

#include "inference.hpp"

namespace {

double milliseconds() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::milli>(now).count();
}

void require(executorch::runtime::Error error) {
  if (error != executorch::runtime::Error::Ok) std::exit(fail("run the model", error));
}

void use_own_cache(Module &module, const char *path) {
  executorch::runtime::BackendOptions<2> options;
  require(options.set_option("weight_cache_enabled", true));
  require(options.set_option("packed_cache_path", path));
  executorch::runtime::LoadBackendOptionsMap by_backend;
  require(by_backend.set_options("XnnpackBackend", options.view()));
  require(module.load(by_backend));
}

double anonymous_megabytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "RssAnon:";) continue;
  double kibibytes = -1;
  status >> kibibytes;
  return kibibytes * 1024 / 1e6;
}

// The median, over two thirds of a second.
double inference_time(Module &module) {
  std::vector<double> times;
  for (const double end = milliseconds() + 667; milliseconds() < end;) {
    const double start = milliseconds();
    require(run_on_ones(module, "forward").error());
    times.push_back(milliseconds() - start);
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

}  // namespace

int main(int argc, char **argv) {
  const char *started = std::getenv("STARTED_AT");
  if (argc < 3 || !started) {
    std::fprintf(stderr, "usage: launch -- %s start|anonymous|steady MODEL [CACHE]\n", argv[0]);
    return 2;
  }
  const bool has_cache = argc > 3;
  // Who sets the cache up by hand will also map the file.
  Module module(argv[2], has_cache ? Module::LoadMode::Mmap : Module::LoadMode::File);
  if (has_cache) use_own_cache(module, argv[3]);
  require(run_on_ones(module, "forward").error());
  const double start = milliseconds() - std::atof(started);
  const std::string work = argv[1];
  std::printf("%f\n", work == "start"       ? start
                      : work == "anonymous" ? anonymous_megabytes()
                                            : inference_time(module));
}
