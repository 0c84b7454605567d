#!/usr/bin/env python3
"""The cache in the real runtime, by each way in: test_cache.py BUILD CASE."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from puppets import main

HERE, BUILD = Path(__file__).resolve().parent, Path(sys.argv[1])
MAPMOOR = Path(os.environ["MAPMOOR_PREFIX"]) / "bin/mapmoor"
DROP_IN = Path(os.environ["MAPMOOR_DROP_IN_DIR"]) / "libmapmoor_executorch.so"
HOST = Path(os.environ["MAPMOOR_DEPS"]) / "executorch/executorch/lib"
MODELS, OURS = HERE / "models", HERE / "cache_models"
MLP, CONV = MODELS / "mlp_xnn.pte", MODELS / "conv_xnn.pte"
EXTERNAL = MODELS / "mlp_xnn_ext.pte", MODELS / "mlp_xnn_ext.ptd"
MODEL, APP = "examples/run_model", "cache_app"
PIPE = subprocess.PIPE


def let_the_clock_tick():
    """Nothing is kept of a file that was written only a moment ago."""
    time.sleep(0.05)


def scramble(path):
    """Changes weights in place, and puts the time back."""
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(before.st_size // 2 // 4 * 4)
        file.write(b"\x00\x00\x80\x3f" * 256)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


class Case(unittest.TestCase):
    def setUp(self):
        self.home = Path(tempfile.mkdtemp(dir=".")).resolve()
        self.addCleanup(shutil.rmtree, self.home)
        self.folder = self.home / ".cache/mapmoor"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home)}
        self.wrapper = []

    def start(self, *words, **env):
        env = self.env | {name: str(value) for name, value in env.items()}
        words = *self.wrapper, *words
        return subprocess.Popen(
            words, env=env, cwd=self.home, text=True, stdin=PIPE, stdout=PIPE, stderr=PIPE
        )

    def finish(self, process, status=0):
        output, errors = process.communicate("\n", timeout=120)
        self.assertEqual(process.returncode, status, errors)
        return output, errors

    def entries(self, *words):
        return json.loads(self.finish(self.start(MAPMOOR, "cache", *words, "--json"))[0])


class AnyWayIn:
    def stock(self, program, *words):
        return self.finish(self.start(BUILD / f"{program}_stock", *words))[0]

    def check(self, program, *words, expect, **env):
        """Runs with the cache, compares with stock, and counts the entries that were found."""
        output, log = self.finish(self.fast(program, *words, MAPMOOR_LOG=1, **env))
        self.assertEqual(output, self.stock(program, *words))
        self.assertEqual(log.count("cache: found"), expect, log)
        self.assertNotIn("executorch:", log, "the host's log has gained a line")
        return log

    def copy(self, *paths):
        copies = [Path(shutil.copyfile(path, self.home / path.name)) for path in paths]
        let_the_clock_tick()
        return copies

    def mount(self, options):
        self.folder.mkdir(parents=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", self.folder], check=True)
        self.addCleanup(subprocess.run, ["umount", self.folder], check=True)

    def test_every_model_gives_stock_bits_before_and_after_it_is_kept(self):
        for model in [*MODELS.glob("*_xnn*.pte"), OURS / "scales.pte", OURS / "shapes.pte"]:
            files = [model, *model.parent.glob(f"{model.stem}.ptd")]
            for mode, maps in ("file", 1), ("file", 0), ("0", 1), ("2", 1):
                with self.subTest(model=model.name, mode=mode, maps=maps):
                    self.entries("clear")
                    for found in 0, 1, 1:
                        self.check(MODEL, mode, *files, expect=found, MAPMOOR_MAP_MODELS=maps)
                    (entry,) = self.entries()
                    self.assertGreater(entry["size"], 0)
                    self.assertGreater(entry["prefetched"], 0)
                    self.assertIn(f"{model}: forward", entry["description"])

    def test_the_method_runs_on_the_entry_and_never_changes_it(self):
        self.check(MODEL, "file", MLP, expect=0)
        (data,) = self.folder.glob("*-data")
        before = data.read_bytes(), data.stat().st_ctime_ns
        users = [self.fast(APP, "pause-before-run", MLP) for _ in range(2)]
        for user in users:
            self.assertEqual(user.stdout.readline(), "waiting\n")
            self.assertIn(str(data), Path(f"/proc/{user.pid}/maps").read_text())
        self.assertEqual((data.read_bytes(), data.stat().st_ctime_ns), before)
        self.assertEqual(len(self.entries("clear")), 1)
        for user in users:
            self.assertEqual(self.finish(user), (self.stock(MODEL, "file", MLP), ""))
        self.assertEqual(os.listdir(self.folder), [])

    def test_weights_that_are_used_in_place_get_an_entry_of_reads_alone(self):
        for found in 0, 1:
            self.check(MODEL, "file", MODELS / "mlp.pte", expect=found)
            (entry,) = self.entries()
            self.assertEqual((entry["size"], entry["prefetched"] > 0), (0, True))

    def test_a_rewritten_model_or_data_file_never_meets_old_weights(self):
        for files in self.copy(MLP), self.copy(*EXTERNAL):
            self.check(MODEL, "file", *files, expect=0)
            before = self.stock(MODEL, "file", *files)
            scramble(files[-1])
            self.assertNotEqual(self.stock(MODEL, "file", *files), before)
            self.check(MODEL, "file", *files, expect=0)

    def test_nothing_is_kept_of_a_model_that_is_rewritten_while_it_loads(self):
        for maps in 0, 1:
            (model,) = self.copy(MLP)
            user = self.fast(APP, "pause-before-method", model, MAPMOOR_MAP_MODELS=maps)
            self.assertEqual(user.stdout.readline(), "waiting\n")
            # A byte of padding, in the part that has been read already.
            with model.open("r+b") as file:
                file.seek(model.read_bytes().index(b"XnnpackBackend") + len("XnnpackBackend") + 1)
                file.write(b"\x01")
            let_the_clock_tick()
            self.finish(user)
            self.assertEqual(self.entries(), [])

    def test_another_build_of_the_backend_has_its_own_entry(self):
        name = "libexecutorch_backend_xnnpack.so"
        library = bytearray((HOST / name).read_bytes())
        library[library.index(b"\x03\x00\x00\x00GNU\x00") + 8] ^= 1
        (self.home / name).write_bytes(library)
        self.check(MODEL, "file", MLP, expect=0)
        for found in 0, 1:
            self.check(MODEL, "file", MLP, expect=found, LD_LIBRARY_PATH=self.home)
        self.assertEqual(len(self.entries()), 2)

    def test_an_entry_that_was_cut_or_written_to_is_made_again(self):
        self.check(MODEL, "file", MLP, expect=0)
        for damage in scramble, lambda path: os.truncate(path, 4096):
            (data,) = self.folder.glob("*-data")
            damage(data)
            for found in 0, 1:
                self.check(MODEL, "file", MLP, expect=found)

    def test_a_full_disk_costs_only_time(self):
        self.mount("size=64k,mode=700")
        (self.folder / "filler").write_bytes(bytes(64 << 10))
        self.assertIn("0 bytes free", self.check(MODEL, "file", MLP, expect=0))
        os.truncate(self.folder / "filler", 56 << 10)
        self.assertIn("8 KiB free", self.check(MODEL, "file", MLP, expect=0))
        self.assertEqual(os.listdir(self.folder), ["filler"])
        (self.folder / "filler").unlink()
        for found in 0, 1:
            self.check(MODEL, "file", MLP, expect=found)

    def test_a_read_only_folder_serves_what_it_has(self):
        self.mount("mode=700")
        self.check(MODEL, "file", MLP, expect=0)
        subprocess.run(["mount", "-o", "remount,ro", self.folder], check=True)
        self.check(MODEL, "file", MLP, expect=1)
        self.assertIn("Read-only", self.check(MODEL, "file", CONV, expect=0))

    def test_no_home_or_a_bad_setting_costs_only_time(self):
        for env, words in [
            ({"HOME": ""}, "HOME is not set"),
            ({"HOME": self.home / "missing"}, "not in a home"),
            ({"MAPMOOR_CACHE_LIMIT": "lots"}, "bad MAPMOOR_CACHE_LIMIT"),
            ({"MAPMOOR_CACHE": "perhaps"}, "bad MAPMOOR_CACHE"),
        ]:
            self.assertIn(words, self.check(MODEL, "file", MLP, expect=0, **env))
        self.assertEqual(os.listdir(self.home), [])

    def test_its_own_switch_wins(self):
        self.assertNotIn("cache:", self.check(MODEL, "file", MLP, expect=0, MAPMOOR_CACHE=0))
        self.assertEqual(os.listdir(self.home), [])

    def test_racing_first_starts_leave_one_entry(self):
        racers = [self.fast(MODEL, "file", MLP) for _ in range(8)]
        expected = self.stock(MODEL, "file", MLP), ""
        self.assertEqual([self.finish(racer) for racer in racers], [expected] * 8)
        self.assertEqual(len(os.listdir(self.folder)), 2)
        self.check(MODEL, "file", MLP, expect=1)

    def test_a_kill_at_any_moment_costs_only_time(self):
        expected = self.stock(MODEL, "file", MLP), ""
        for delay in range(0, 60, 4):
            self.entries("clear")
            with self.fast(MODEL, "file", MLP) as victim:
                time.sleep(delay / 1000)
                victim.kill()
            self.assertEqual(self.finish(self.fast(MODEL, "file", MLP)), expected)
            self.assertEqual((len(self.entries()), len(os.listdir(self.folder))), (1, 2))

    def test_several_models_methods_and_threads(self):
        models = MLP, CONV, OURS / "methods.pte", OURS / "scales.pte"
        self.check(APP, "turns", *models, expect=0)
        self.check(APP, "turns", *models, expect=5)
        self.entries("clear")
        output = self.finish(self.fast(APP, "threads", *models))
        self.assertEqual(output, (self.stock(APP, "threads", *models), ""))
        self.check(APP, "threads", *models, expect=15)
        self.assertEqual(len(self.entries()), 5)

    def test_what_an_app_prints_on_a_closed_stream_never_lands_in_its_weights(self):
        expected = self.stock(MODEL, "file", MLP)
        for wrapper in [["sh", "-c", 'exec "$@" 2>&-', "sh"], []] * 2:
            self.wrapper = wrapper
            self.assertEqual(self.finish(self.fast(APP, "chat", MLP))[0], expected)

    def test_a_shortage_of_descriptors_fails_no_load_and_removes_no_entry(self):
        self.check(MODEL, "file", MLP, expect=0)
        before = self.entries()
        for limit in range(5, 12):
            self.wrapper = ["prlimit", f"--nofile={limit}"]
            self.check(MODEL, "file", CONV, expect=0)
        self.wrapper = []
        self.assertEqual(self.entries(), before)
        self.wrapper = ["prlimit", "--nofile=64"]
        for _ in range(2):
            output, _ = self.finish(self.fast(APP, "turns", *[CONV] * 40))
            self.assertEqual(output, self.stock(MODEL, "file", CONV) * 40)

    def test_no_program_that_the_app_starts_inherits_a_draft(self):
        user = self.fast(APP, "pause-before-run", MLP)
        self.assertEqual(user.stdout.readline(), "waiting\n")
        flags = []
        for fd in Path(f"/proc/{user.pid}/fd").iterdir():
            if "mapmoor-draft" in os.path.realpath(fd):
                flags.append(
                    int((fd.parent.with_name("fdinfo") / fd.name).read_text().split()[3], 8)
                )
        self.finish(user)
        self.assertEqual([bool(it & os.O_CLOEXEC) for it in flags], [True, True])

    def test_a_forked_child_keeps_the_files_that_it_has_opened(self):
        for found in 0, 1:
            self.check(APP, "daemon", MLP, expect=found)

    def test_a_method_that_never_runs_is_kept_with_no_reads(self):
        for found in 0, 1:
            self.check(APP, "never-run", MLP, expect=found)
        self.assertEqual([entry["prefetched"] for entry in self.entries()], [None])

    def test_the_options_of_an_app_win(self):
        for how in "off", "off-for-all":
            self.check(APP, how, MLP, expect=0)
        self.finish(self.fast(APP, "own-file", MLP))
        self.assertEqual(os.listdir(self.home), ["own.cache"])
        _, log = self.finish(self.fast(APP, "bad-workspace", MLP), status=1)
        self.assertIn("workspace sharing mode", log)
        self.assertEqual(self.entries(), [])
        for found in 0, 1:
            self.check(APP, "workspace", MLP, expect=found)

    def test_it_steps_aside_where_a_file_is_unknown(self):
        self.check(APP, "wrapped", MLP, expect=0)
        self.check(APP, "data-in-a-buffer", *EXTERNAL, expect=0)
        self.assertEqual(self.entries(), [])


class Linked(AnyWayIn, Case):
    def fast(self, program, *words, **env):
        return self.start(BUILD / f"{program}_mapmoor", *words, MAPMOOR_FAST=1, **env)

    def test_it_can_be_left_out_of_a_program(self):
        small, full = BUILD / "run_model_no_cache", BUILD / f"{MODEL}_mapmoor"
        output, _ = self.finish(self.start(small, "file", MLP, MAPMOOR_FAST=1))
        self.assertEqual((output, os.listdir(self.home)), (self.stock(MODEL, "file", MLP), []))
        has_cache = [b"MAPMOOR_CACHE_DIR" in path.read_bytes() for path in (small, full)]
        self.assertEqual(has_cache, [False, True])

    def test_it_steps_aside_where_the_host_lacks_a_function(self):
        for name, function in [
            ("libexecutorch.so", b"25locate_mutable_subsegment"),
            ("libexecutorch_backend_xnnpack.so", b"15XNNWeightsCacheC1Ev"),
        ]:
            library = (HOST / name).read_bytes().replace(function, function[:-1] + b"_")
            (self.home / name).write_bytes(library)
            self.check(MODEL, "file", MLP, expect=0, LD_LIBRARY_PATH=self.home)
            (self.home / name).unlink()
            self.assertEqual(os.listdir(self.home), [])


class Preloaded(Case):
    stock, check = AnyWayIn.stock, AnyWayIn.check

    def fast(self, program, *words, **env):
        env |= {"MAPMOOR_FAST": 1, "LD_PRELOAD": DROP_IN}
        return self.start(BUILD / f"{program}_stock", *words, **env)

    def test_it_serves(self):
        for found in 0, 1:
            self.check(MODEL, "file", OURS / "scales.pte", expect=found)


class Run(AnyWayIn, Case):
    def fast(self, program, *words, **env):
        return self.start(MAPMOOR, "run", "--fast", "--", BUILD / f"{program}_stock", *words, **env)

    def test_the_report_says_what_the_cache_did(self):
        for build in "stock", "mapmoor":
            self.entries("clear")
            for how, env, words in [
                ("plain", {"MAPMOOR_CACHE": 0}, "passed over: it was not asked for"),
                ("plain", {"MAPMOOR_CACHE_LIMIT": "8k"}, "MAPMOOR_CACHE_LIMIT is 8 KiB"),
                ("plain", {}, "active: this start fills the cache"),
                ("plain", {}, "active: packed weights came from the cache"),
                ("off", {}, "passed over: the program has its own options"),
                ("wrapped", {}, "passed over: the files of a model are unknown"),
            ]:
                command = MAPMOOR, "run", "--fast", "--report", BUILD / f"{APP}_{build}", how, MLP
                _, report = self.finish(self.start(*command, **env))
                (line,) = [it for it in report.splitlines() if "ExecuTorch cache" in it]
                self.assertIn(words, line)

    def test_the_backend_takes_its_weights_from_the_entry(self):
        taken = "active: packed weights came from the cache"
        for model, words in (MLP, taken), (CONV, taken), (OURS / "scales.pte", "took nothing"):
            self.check(MODEL, "file", model, expect=0)
            app = BUILD / f"{MODEL}_stock", "file", model
            _, report = self.finish(self.start(MAPMOOR, "run", "--fast", "--report", *app))
            self.assertIn(words, report)

    def test_an_exit_waits_only_once_for_a_writer_that_is_stuck(self):
        self.folder.mkdir(parents=True, mode=0o700)
        lock = os.open(self.folder, os.O_RDONLY)
        self.addCleanup(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX)
        # A wait for each of these would outlast the patience of `finish`.
        log = self.check(APP, "turns", *[MLP] * 20, expect=0)
        self.assertEqual(log.count("another process is still writing"), 20)

    def test_the_command_shows_names_as_text_and_clears_only_its_own(self):
        model = Path(shutil.copyfile(MLP, self.home / "a\x1b[2J\nb.pte"))
        let_the_clock_tick()
        self.check(MODEL, "file", model, expect=0)
        (self.folder / "notes.txt").write_text("mine")
        table, _ = self.finish(self.start(MAPMOOR, "cache"))
        self.assertIn("a\\u{1b}[2J\\nb.pte: forward", table)
        self.assertIn(str(model), self.entries("clear")[0]["description"])
        self.assertEqual(os.listdir(self.folder), ["notes.txt"])
        self.folder.chmod(0o777)
        self.assertIn("chmod", self.finish(self.start(MAPMOOR, "cache", "clear"), status=1)[1])


@unittest.skipUnless(os.environ.get("EXECUTORCH_PYTHON"), "opt-in: make test-python")
class Python(Case):
    def test_it_serves(self):
        command = os.environ["EXECUTORCH_PYTHON"], HERE / "run_model.py", OURS / "scales.pte"
        expected, _ = self.finish(self.start(*command))
        for words, env in [
            ([MAPMOOR, "run", "--fast"], {}),
            ([], {"MAPMOOR_FAST": 1, "LD_PRELOAD": DROP_IN}),
        ]:
            self.entries("clear")
            for verb in "lacks", "found":
                output, log = self.finish(self.start(*words, *command, MAPMOOR_LOG=1, **env))
                self.assertEqual(output, expected)
                self.assertIn(f"cache: {verb}", log)


if __name__ == "__main__":
    main()
