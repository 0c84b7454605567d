"""Drives programs that answer each line of input with a line, in private namespaces."""

import os
import select
import shutil
import subprocess
import sys
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

ISOLATED = "MAPMOOR_TEST_ISOLATED"


class Puppet:
    def __init__(self, test, *command, env=None):
        pipe = subprocess.PIPE
        words, env = [str(word) for word in command], os.environ | (env or {})
        self.process = subprocess.Popen(words, stdin=pipe, stdout=pipe, bufsize=0, env=env)
        self.pid = self.process.pid
        test.addCleanup(self.kill)

    def hear(self, patience=30):
        """The next line; "" if the program has ended, and None if it is silent."""
        if select.select([self.process.stdout], [], [], patience)[0]:
            return self.process.stdout.readline().decode().strip()
        return None

    def ask(self, command, first=0, second=0):
        self.process.stdin.write(f"{command} {first} {second}\n".encode())
        return self.hear()

    def finish(self):
        self.process.stdin.close()
        return self.process.wait(30)

    def kill(self):
        self.process.kill()
        with self.process:
            pass


def leftovers():
    segments = Path("/proc/sysvipc/shm").read_text().splitlines()[1:]
    return [*os.listdir("/dev/shm"), *segments]


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def needs_original(program: Path) -> Callable[[Any], Any]:
    """Skips a test or a class unless this program was built from an original."""
    if not os.environ.get("MAPMOOR_ORIGINALS"):
        return unittest.skip("MAPMOOR_ORIGINALS is not set")
    return unittest.skipUnless(program.exists(), "MAPMOOR_ORIGINALS lacks this original")


def main():
    """Runs the calling file's tests. Its first argument is the folder of its programs."""
    if ISOLATED not in os.environ:
        unshare = ["unshare", "--mount", "--ipc", "--net"]
        unshare += ["--map-root-user"] if os.geteuid() else []
        if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode:
            print("skipped: this system allows no private namespaces")
            sys.exit(77)
        os.execvpe(
            "unshare", [*unshare, sys.executable, "-B", *sys.argv], os.environ | {ISOLATED: "1"}
        )
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", "/dev/shm"], check=True)
    result = unittest.main(argv=[sys.argv[0], "-v", *sys.argv[2:]], exit=False).result
    sys.exit(
        1 if not result.wasSuccessful() else 77 if len(result.skipped) >= result.testsRun else 0
    )
