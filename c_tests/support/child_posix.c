#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "check.h"
#include "child.h"

extern char **environ;

child child_start(const char *program, const char *role, const char *argument) {
  const char *argv[] = {EMULATOR program, role, argument, NULL};
  pid_t pid = 0;
  CHECK_EQ(posix_spawnp(&pid, argv[0], NULL, NULL, (char **)argv, environ), 0);
  return pid;
}

int child_wait(child process) {
  int status = 0;
  CHECK_EQ(waitpid((pid_t)process, &status, 0), process);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void child_die(void) { raise(SIGKILL); }
