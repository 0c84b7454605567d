// An ordinary ExecuTorch program. It gets mapmoor's loader by linking or preloading alone.
#include <cstdio>
#include <string>
#include <vector>

#include "inference.hpp"

int main(int argc, char **argv) {
  // In the order of MmapDataLoader::MlockConfig.
  const Module::LoadMode modes[] = {Module::LoadMode::Mmap, Module::LoadMode::MmapUseMlock,
                                    Module::LoadMode::MmapUseMlockIgnoreErrors,
                                    Module::LoadMode::MmapUseMadvise};
  const std::string mode = argc < 3 ? "" : argv[1];
  if (mode.size() != 1 || mode < "0" || mode > "3") {
    std::fprintf(stderr, "usage: %s 0|1|2|3 MODEL.pte [WEIGHTS.ptd...]\n", argv[0]);
    return 2;
  }
  Module module(argv[2], std::vector<std::string>(argv + 3, argv + argc), modes[mode[0] - '0']);
  return run_and_print(module);
}
