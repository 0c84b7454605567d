// An ordinary ExecuTorch program. It gets mapmoor's loaders by linking or preloading alone.
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "inference.hpp"

int main(int argc, char **argv) {
  // Module's default, and then the numbers of MmapDataLoader::MlockConfig.
  const std::map<std::string, Module::LoadMode> modes = {
      {"file", Module::LoadMode::File},
      {"0", Module::LoadMode::Mmap},
      {"1", Module::LoadMode::MmapUseMlock},
      {"2", Module::LoadMode::MmapUseMlockIgnoreErrors},
      {"3", Module::LoadMode::MmapUseMadvise}};
  if (argc < 3 || !modes.count(argv[1])) {
    std::fprintf(stderr, "usage: %s file|0|1|2|3 MODEL.pte [WEIGHTS.ptd...]\n", argv[0]);
    return 2;
  }
  Module module(argv[2], std::vector<std::string>(argv + 3, argv + argc), modes.at(argv[1]));
  return run_and_print(module);
}
