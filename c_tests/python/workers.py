"""Real processes for the tests."""

import contextlib
import multiprocessing
import subprocess
import sys

METHODS = ["fork", "spawn", "forkserver"]
# Long enough for any machine. No test waits for it to pass.
PATIENCE = 60


@contextlib.contextmanager
def started(method, function, *arguments):
    process = multiprocessing.get_context(method).Process(target=function, args=arguments)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def run(method, function, *arguments):
    """Gives the exit code of a worker."""
    with started(method, function, *arguments) as process:
        process.join(PATIENCE)
        return process.exitcode


def alone(code, setup="true"):
    """Runs code with System V tables and mounts of its own, and then lists the segments there."""
    script = f'{setup} && "$@"; status=$?; tail -n +2 /proc/sysvipc/shm; exit $status'
    command = ["unshare", "--map-root-user", "--ipc", "--mount", "sh", "-c", script, "sh"]
    return subprocess.run(
        [*command, sys.executable, "-c", code], capture_output=True, text=True, timeout=PATIENCE
    )
