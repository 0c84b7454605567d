// Puts 1 ms between simulated nodes, with no help from the kernel. Each message waits that long
// before it is sent, and each file lock waits for a round trip, as on a network file system.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { DELAY_US = 1000 };

// Open MPI sends over TCP with this.
ssize_t writev(int fd, const struct iovec *pieces, int count) {
  __typeof__(writev) *next = dlsym(RTLD_NEXT, "writev");
  usleep(DELAY_US);
  return next(fd, pieces, count);
}

long syscall(long number, ...) {
  long (*next)(long, ...) = dlsym(RTLD_NEXT, "syscall"), words[6];
  va_list rest;
  va_start(rest, number);
  for (int i = 0; i < 6; i++) words[i] = va_arg(rest, long);
  va_end(rest);
  int command = number == SYS_fcntl ? (int)words[1] : -1;
  int locks = command == F_SETLK || command == F_SETLKW || command == F_OFD_SETLK ||
              command == F_OFD_SETLKW;
  if (locks && ((struct flock *)words[2])->l_type != F_UNLCK) usleep(2 * DELAY_US);
  return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

int fcntl(int fd, int command, ...) {
  va_list rest;
  va_start(rest, command);
  long argument = va_arg(rest, long);
  va_end(rest);
  return (int)syscall(SYS_fcntl, (long)fd, (long)command, argument, 0L, 0L, 0L);
}
