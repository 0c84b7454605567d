// Preparing a cold start.
#ifndef COLD_HPP
#define COLD_HPP

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <thread>
#include <vector>

inline void require(bool condition, const char *problem, int code = 1) {
  if (condition) return;
  std::fprintf(stderr, "%s\n", problem);
  std::exit(code);
}

// Drops the file from the page cache, and confirms that it is gone.
inline void chill(const char *path) {
  const int fd = open(path, O_RDONLY);
  const size_t size = std::filesystem::file_size(path);
  void *map = mmap(nullptr, size, PROT_READ, MAP_SHARED, fd, 0);
  std::vector<unsigned char> cached(size / getpagesize() + 1);
  fdatasync(fd);
  // Pages that an earlier sample is still reading ahead cannot be dropped yet.
  for (int tries = 0;; ++tries) {
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    require(mincore(map, size, cached.data()) == 0, "mincore failed");
    if (std::none_of(cached.begin(), cached.end(), [](auto page) { return page & 1; })) break;
    require(tries < 100, "the file cannot be dropped from the page cache", 77);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  munmap(map, size);
  close(fd);
}

// A virtual machine may have handed its free memory back to its host, which makes the first touch
// many times slower. That would fall on whichever contender came next.
inline void warm_free_memory(size_t size) {
  void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(memory != MAP_FAILED, "not enough memory", 77);
  madvise(memory, size, MADV_HUGEPAGE);
  for (size_t i = 0; i < size; i += 4096) static_cast<volatile char *>(memory)[i] = 1;
  munmap(memory, size);
}

#endif  // COLD_HPP
