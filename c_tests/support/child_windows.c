#include <process.h>
#include <windows.h>

#include "check.h"
#include "child.h"

child child_start(const char *program, const char *role, const char *argument) {
  child process = _spawnl(_P_NOWAIT, program, "child", role, argument, NULL);
  CHECK(process != -1);
  return process;
}

int child_wait(child process) {
  int code = 0;
  CHECK(_cwait(&code, process, _WAIT_CHILD) != -1);
  return code;
}

void child_die(void) { TerminateProcess(GetCurrentProcess(), CHILD_DIED); }
