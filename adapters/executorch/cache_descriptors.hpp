// XNNPACK's backend opens a draft for writing with no care for its descriptor, and keeps it.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef MAPMOOR_CACHE_DESCRIPTORS_HPP
#define MAPMOOR_CACHE_DESCRIPTORS_HPP

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#pragma GCC visibility push(hidden)

namespace mapmoor::detail::et {

// The backend would get that number, and what the program prints would land in the weights.
inline bool a_standard_stream_is_closed() {
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    // O_PATH marks the placeholder that mapmoor puts there while another thread opens a file.
    const int flags = fcntl(stream, F_GETFL);
    if (flags < 0 || (flags & O_PATH)) return true;
  }
  return false;
}

// Marks every descriptor of this file. A program that inherited one would keep the draft in memory.
inline void close_copies_on_exec(int fd) {
  struct stat file {
  }, other{};
  DIR *all = fstat(fd, &file) == 0 ? opendir("/proc/thread-self/fd") : nullptr;
  if (!all) return;
  while (const dirent *entry = readdir(all)) {
    const int copy = static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
    if (fstat(copy, &other) == 0 && other.st_dev == file.st_dev && other.st_ino == file.st_ino) {
      fcntl(copy, F_SETFD, FD_CLOEXEC);
    }
  }
  closedir(all);
}

}  // namespace mapmoor::detail::et

#pragma GCC visibility pop

#endif  // MAPMOOR_CACHE_DESCRIPTORS_HPP
