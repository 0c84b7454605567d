// launch [PATH...] -- COMMAND...: drops these files and folders from the page cache, and becomes
// the command. STARTED_AT tells it when that was, in milliseconds of the steady clock.
#include <string>

#include "cold.hpp"

int main(int, char **argv) {
  size_t size = 0;
  const auto drop = [&](const std::filesystem::path &path) {
    if (!is_regular_file(path) || is_empty(path)) return;
    chill(path.c_str());
    size = std::max<size_t>(size, file_size(path));
  };
  for (++argv; *argv && *argv != std::string("--"); ++argv) {
    drop(*argv);
    if (!std::filesystem::is_directory(*argv)) continue;
    for (const auto &entry : std::filesystem::recursive_directory_iterator(*argv)) drop(entry);
  }
  require(argv[0] && argv[1], "usage: launch [PATH...] -- COMMAND...");
  // Room for the file, a copy of it, and its weights packed.
  if (size > 0) warm_free_memory(3 * size);

  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  setenv("STARTED_AT",
         std::to_string(std::chrono::duration<double, std::milli>(now).count()).c_str(), 1);
  execv(argv[1], argv + 1);
  std::perror(argv[1]);
  return 1;
}
