"""A new user of the packages, who has an empty home and works outside the checkout."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1]
DIST = Path(sys.argv[1]).resolve()
DEPS = Path(os.environ["MAPMOOR_DEPS"]).resolve()
OLDEST_PYTHON = DEPS / "python3.9/bin/python"
PIP = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(DEPS / "dist-tests"), "PIP_NO_CACHE_DIR": "1"}


def package(ending: str) -> Path:
    (path,) = DIST.glob(f"*.{ending}")
    return path


def files_in(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


class User(unittest.TestCase):
    def setUp(self) -> None:
        self.home = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(shutil.rmtree, self.home)
        self.env = {"HOME": self.home, "TMPDIR": self.home, "PATH": os.environ["PATH"], **PIP}

    def attempt(self, *words: object, **env: object) -> subprocess.CompletedProcess[str]:
        settings = {name: str(value) for name, value in (self.env | env).items()}
        return subprocess.run(
            [*map(str, words)],
            env=settings,
            cwd=self.home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=1200,
        )

    def do(self, *words: object, **env: object) -> subprocess.CompletedProcess[str]:
        done = self.attempt(*words, **env)
        self.assertEqual(done.returncode, 0, f"{words}\n{done.stdout}\n{done.stderr}")
        return done

    def ask(self, *words: object, **env: object) -> str:
        return self.do(*words, **env).stdout.strip()

    def make_venv(self, python: object = sys.executable) -> Path:
        self.do(python, "-m", "venv", "venv")
        return self.home / "venv"

    def install_wheel(self, *others: str, python: object = sys.executable) -> Path:
        """From here on, the new environment is the whole of PATH."""
        venv = self.make_venv(python)
        self.env["PATH"] = venv / "bin"
        for tool in ("cargo", "rustc", "cc", "gcc", "clang"):
            self.assertIsNone(shutil.which(tool, path=venv / "bin"))
        self.do("pip", "install", package("whl"), *others)
        return venv

    def assert_queue_works(self, *python: object) -> None:
        script = shutil.copy(HERE / "pass_message.py", self.home)
        self.assertEqual(self.ask(*python, script), "from the worker")
