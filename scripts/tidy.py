"""Runs clang-tidy once on each of our C and C++ sources, with the flags that a build gave it."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATABASE = ROOT / "build/tidy/compile_commands.json"
MPICH2 = [f"-I{ROOT}/c_tests/mpich2/host", "-DHAVE_SHARED_PROCESS_READ"]
WINDOWS = "--target=x86_64-w64-mingw32"
# More flags for sources that builds compile only as installed copies, or for another system.
FLAGS = {
    "shm_memory.c": [*MPICH2, "-DUSE_POSIX_SHM"],
    "mpl_shm.c": ["-DMPICH_NUMVERSION=40002300"],
    "graph_shared_memory.cc": [
        f"-I{ROOT}/c_tests/mindspore/host",
        f"-I{ROOT}/adapters/mindspore/class",
    ],
    "windows.c": [*MPICH2, "-DUSE_WINDOWS_SHM", WINDOWS],
    "child_windows.c": [WINDOWS],
}


def ours(*patterns: str) -> list[Path]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", *patterns]
    names = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return [ROOT / name for name in names]


def merge_databases() -> set[Path]:
    """Keeps one command for each file: clang-tidy would run every one."""
    commands = {
        Path(command["file"]).resolve(): command
        for database in sorted(ROOT.glob("build/*/compile_commands.json"))
        if database != DATABASE
        for command in json.loads(database.read_text())
    }
    DATABASE.parent.mkdir(exist_ok=True)
    DATABASE.write_text(json.dumps(list(commands.values())))
    return set(commands)


def mpi_headers() -> list[str]:
    command = [str(ROOT / "scripts/mpi"), "openmpi4", "cc", "--showme:incdirs"]
    return [f"-isystem{folder}" for folder in subprocess.check_output(command, text=True).split()]


def main() -> int:
    built, mpi = merge_databases(), mpi_headers()
    headers = "|".join(str(header.name) for header in ours("*.h", "*.hpp"))
    header_filter = f"--header-filter=/({headers})$"

    def passes(source: Path) -> bool:
        # Some sources are compiled by a test script, or only on another system.
        plain = ["--", f"-I{ROOT}/include", f"-I{ROOT}/c_tests/support", "-D_GNU_SOURCE", *mpi]
        plain += FLAGS.get(source.name, [])
        flags = ["-p", str(DATABASE.parent)] if source in built else plain
        # CMake leaves the standard out where it is gcc's default, which need not be clang's.
        standard = "--extra-arg-before=-std=" + ("gnu99" if source.suffix == ".c" else "gnu++17")
        command = ["clang-tidy", "--quiet", header_filter, standard, str(source), *flags]
        run = subprocess.run(command, capture_output=True, text=True)
        if source not in built and "file not found" in run.stdout:
            print(
                f"clang-tidy: skipped {source.relative_to(ROOT)}: it needs headers not found here"
            )
        elif run.returncode:
            print(run.stdout + run.stderr, flush=True)
            return False
        return True

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return int(not all(list(pool.map(passes, ours("*.c", "*.cc", "*.cpp")))))


if __name__ == "__main__":
    sys.exit(main())
