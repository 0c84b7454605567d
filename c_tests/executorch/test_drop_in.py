"""The drop-in beside the stock loader, in the real runtime: test_drop_in.py BUILD LIBRARY CASE."""

import json
import os
import random
import subprocess
import sys
import unittest
import zipfile
from pathlib import Path

from puppets import needs_original

HERE = Path(__file__).parent
BUILD, LIBRARY = Path(sys.argv.pop(1)), sys.argv.pop(1)
EXAMPLES = BUILD / "examples"
EXPECTED = json.loads((HERE / "models/expected.json").read_text())
# Settings, and whether FileDataLoader maps under them. The cache has tests of its own.
SETTINGS = [
    ({}, False),
    ({"MAPMOOR_MAP_MODELS": "1"}, True),
    ({"MAPMOOR_FAST": "1", "MAPMOOR_CACHE": "0"}, True),
    ({"MAPMOOR_FAST": "1", "MAPMOOR_CACHE": "0", "MAPMOOR_MAP_MODELS": "0"}, False),
]


def ways_in(program):
    """A path and an environment for the drop-in linked, and the same for it preloaded."""
    return [(f"{program}_mapmoor", {}), (f"{program}_stock", {"LD_PRELOAD": LIBRARY})]


def files(model):
    return sorted(HERE.glob(f"models/{model}.pt?"), reverse=True)


def start(*command, **env):
    env = {**os.environ, "MAPMOOR_LOG": "1", **env}
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


class Case(unittest.TestCase):
    def output(self, *command, opens, **env):
        """Runs a program, whose log must show that mapmoor opened so many files."""
        run = start(*command, **env)
        self.assertEqual(run.returncode, 0, run.stderr[-2000:])
        self.assertEqual(run.stderr.count("mapmoor: loader: opened"), opens, run.stderr[-2000:])
        return run.stdout

    def assert_matches_pytorch(self, model, output):
        for value, expected in zip(output.split()[1:5], EXPECTED[model], strict=True):
            self.assertAlmostEqual(float(value), expected, places=5)


class Models(Case):
    def test_every_model_gives_the_same_bits_in_every_mode(self):
        stock, linked = EXAMPLES / "run_model_stock", EXAMPLES / "run_model_mapmoor"
        for model in EXPECTED:
            for mode in "0123":
                with self.subTest(model=model, mode=mode):
                    words, opens = [mode, *files(model)], len(files(model))
                    expected = self.output(stock, *words, opens=0)
                    self.assert_matches_pytorch(model, expected)
                    self.assertEqual(self.output(linked, *words, opens=opens), expected)
                    preloaded = self.output(stock, *words, opens=opens, LD_PRELOAD=LIBRARY)
                    self.assertEqual(preloaded, expected)

    def test_the_default_loader_gives_the_same_bits_and_maps_only_if_asked(self):
        for model in EXPECTED:
            words = ["file", *files(model)]
            expected = self.output(EXAMPLES / "run_model_stock", *words, opens=0)
            for settings, maps in SETTINGS:
                for program, env in ways_in(EXAMPLES / "run_model"):
                    with self.subTest(model=model, settings=settings, env=env):
                        opens = maps * len(files(model))
                        ours = self.output(program, *words, opens=opens, **settings, **env)
                        self.assertEqual(ours, expected)

    def test_a_failed_load_is_explained_in_the_log_of_the_host(self):
        Path("cut.pte").write_bytes(files("mlp")[0].read_bytes()[:20])
        for mode in ("file", "0"):
            for program, env in ways_in(EXAMPLES / "run_model"):
                for name, cause in (("missing.pte", "No such file"), ("cut.pte", "offset 0")):
                    run = start(program, mode, name, MAPMOOR_LOG="", **env)
                    self.assertEqual(run.returncode, 1)
                    self.assertRegex(run.stderr, f"(?m)^E .*executorch:(?=.*{name}).*{cause}")

    def test_a_setting_that_makes_no_sense_is_named(self):
        command = [EXAMPLES / "run_model_mapmoor", "file", *files("mlp")]
        run = start(*command, MAPMOOR_LOG="", MAPMOOR_MAP_MODELS="maybe")
        self.assertEqual(run.returncode, 1)
        self.assertIn("bad MAPMOOR_MAP_MODELS", run.stderr)

    def test_the_preloaded_library_is_silent_and_needs_no_host(self):
        run = start("true", LD_PRELOAD=LIBRARY, LD_BIND_NOW="1")
        self.assertEqual((run.returncode, run.stderr), (0, ""))
        run = start(EXAMPLES / "run_model_mapmoor", "1", *files("mlp"), MAPMOOR_LOG="")
        self.assertEqual(run.returncode, 0)
        self.assertNotIn("mapmoor:", run.stderr)


class Linking(Case):
    def test_the_drop_in_works_from_a_static_library_with_hidden_visibility(self):
        for mode in ("file", "0"):
            command = [BUILD / "run_model_archive", mode, *files("mlp")]
            output = self.output(*command, opens=1, MAPMOOR_MAP_MODELS="1")
            self.assert_matches_pytorch("mlp", output)

    def test_a_program_keeps_a_file_loader_that_it_compiles_itself(self):
        program = BUILD / "run_model_own_loader"
        self.assertIn("NotImplemented", start(program, "file", *files("mlp")).stderr)
        self.assert_matches_pytorch("mlp", self.output(program, "0", *files("mlp"), opens=1))


class FileLoader(Case):
    def test_the_checks_hold_for_the_stock_class(self):
        self.output(BUILD / "file_loader_stock", opens=0)

    def test_they_hold_for_the_drop_in(self):
        for settings, maps in SETTINGS:
            for program, env in ways_in(BUILD / "file_loader"):
                run = start(program, "mapped" if maps else "copied", **settings, **env)
                self.assertEqual(run.returncode, 0, run.stderr[-2000:])


class Calls(Case):
    """The same random calls go to each loader, and their transcripts are compared."""

    def setUp(self):
        sizes = [0, 1, 4096, 12_345, 300_001]
        self.paths = [Path(f"{size}.bin") for size in sizes]
        for path, size in zip(self.paths, sizes, strict=True):
            path.write_bytes(random.Random(size).randbytes(size))

    def transcript(self, program, seed, ours, **env):
        words = [BUILD / program, str(seed), *self.paths, "missing"]
        return self.output(*words, opens=8 * len(self.paths) * ours, **env).splitlines()

    def assert_same(self, ours, theirs):
        self.assertGreater(len(ours), 5000)
        for line, expected in zip(ours, theirs, strict=True):
            self.assertEqual(line, expected)

    def test_agrees_with_the_stock_loader(self):
        for seed in range(3):
            stock = self.transcript("calls_stock", seed, False)
            self.assert_same(self.transcript("calls_mapmoor", seed, True), stock)
            self.assert_same(self.transcript("calls_stock", seed, True, LD_PRELOAD=LIBRARY), stock)

    @needs_original(BUILD / "calls_original")
    def test_agrees_with_the_original_file_except_on_overflow(self):
        def comparable(lines):
            return [line for line in lines if not line.startswith(("overflowing", "load_into"))]

        for seed in range(3):
            ours = self.transcript("calls_mapmoor", seed, True)
            original = self.transcript("calls_original", seed, False)
            self.assert_same(comparable(ours), comparable(original))
            codes = {line.split()[-1] for line in ours if line.startswith("overflowing")}
            self.assertEqual(codes, {"0x12", "0x2"})


class Zip(Case):
    def pack(self, model, padding, compression=zipfile.ZIP_STORED):
        with zipfile.ZipFile("app.zip", "w", compression) as archive:
            archive.writestr("pad", bytes(padding))
            archive.write(files(model)[0], "model.pte")

    def test_a_model_runs_from_any_offset(self):
        for model in ("mlp", "conv_xnn", "state"):
            expected = self.output(EXAMPLES / "run_model_stock", "0", *files(model), opens=0)
            # The headers take 72 bytes, so only the last of these is aligned.
            for padding, copied in ((1, True), (4, True), (8, False)):
                self.pack(model, padding)
                run = start(EXAMPLES / "run_from_zip", "app.zip", "model.pte")
                self.assertEqual(run.stdout, expected, run.stderr)
                self.assertEqual("loads are copies" in run.stderr, copied)

    def test_an_entry_that_cannot_be_used_is_explained(self):
        self.pack("mlp", 0, zipfile.ZIP_DEFLATED)
        for archive, entry, problem in (
            ("app.zip", "model.pte", "compressed"),
            ("app.zip", "other.pte", "no entry"),
            (files("mlp")[0], "model.pte", "not a zip"),
        ):
            run = start(EXAMPLES / "run_from_zip", archive, entry)
            self.assertEqual(run.returncode, 1)
            self.assertIn(problem, run.stderr)


@unittest.skipUnless(os.environ.get("EXECUTORCH_PYTHON"), "opt-in: make test-python")
class Python(Case):
    def test_preloading_changes_no_output(self):
        for model in EXPECTED:
            with self.subTest(model=model):
                command = [os.environ["EXECUTORCH_PYTHON"], HERE / "run_model.py", *files(model)]
                expected = self.output(*command, opens=0)
                self.assert_matches_pytorch(model, expected)
                preloaded = self.output(*command, opens=len(files(model)), LD_PRELOAD=LIBRARY)
                self.assertEqual(preloaded, expected)


if __name__ == "__main__":
    result = unittest.main(exit=False, verbosity=2).result
    skipped = len(result.skipped) == result.testsRun
    sys.exit(1 if not result.wasSuccessful() else 77 if skipped else 0)
