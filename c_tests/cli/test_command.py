#!/usr/bin/env python3
"""The installed `mapmoor` command."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import puppets
from puppets import Puppet, leftovers

BUILD = Path(sys.argv[1])
SOURCE, PREFIX, DROP_INS = (
    Path(os.environ[f"MAPMOOR_{place}"]) for place in ("SOURCE_DIR", "PREFIX", "DROP_IN_DIR")
)
MAPMOOR = PREFIX / "bin/mapmoor"
ODD = 'a "quoted"\nname \x1b[2J \x9b \\ \u202e'


def run(*words, check=True, **env):
    done = subprocess.run([*map(str, words)], env=os.environ | env, capture_output=True, text=True)
    assert not check or done.returncode == 0, done
    return done


def ask(*words):
    return json.loads(run(MAPMOOR, *words, "--json").stdout)


class Case(unittest.TestCase):
    def folder(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    def hold(self, kind, name):
        holder = Puppet(self, BUILD / "holder", kind, name)
        self.assertEqual(holder.hear(), "holding")
        return holder

    def tearDown(self):
        self.doCleanups()
        os.system("rm -rf /dev/shm/*; ipcrm --all=shm")


class Segments(Case):
    def states(self, *words, names):
        found = [entry for entry in ask(*words) if entry["name"] in names]
        return {entry["name"]: (entry["kind"], entry["state"]) for entry in found}

    def test_ls_tells_live_from_stale_and_gc_removes_only_the_stale(self):
        live = {
            "a": "anonymous",
            "p": "posix",
            "0x00000001": "system-v",
            "0x00000002": "arena",
            "f": "sharedfp",
        }
        stale = {"q": "posix", "0x00000003": "system-v", "0x00000004": "arena"}
        holders = {name: self.hold(kind, name) for name, kind in (live | stale).items()}
        for name in stale:
            holders.pop(name).kill()

        def as_(state, kinds):
            return {name: (kind, state) for name, kind in kinds.items()}

        names, before = live | stale, leftovers()
        self.assertEqual(self.states("ls", names=names), as_("live", live) | as_("stale", stale))
        self.assertRegex(run(MAPMOOR, "ls").stdout, r"\nposix +2 KiB +root +stale +q\n")
        self.assertEqual(self.states("gc", "--dry-run", names=names), as_("stale", stale))
        self.assertEqual(len(leftovers()), len(before))
        self.assertEqual(self.states("gc", names=names), as_("removed", stale))
        self.assertEqual(self.states("ls", names=names), as_("live", live))
        self.assertEqual([holder.finish() for holder in holders.values()], [0] * len(live))
        self.assertEqual(leftovers(), [])

    def test_gc_keeps_what_only_looks_like_ours(self):
        shm, precious = Path("/dev/shm"), self.folder() / "precious"
        precious.touch()
        (shm / "mapmoor-0123456789abcdef0123").write_text("theirs")
        (shm / "mapmoor-group-notes").touch()
        (shm / f"mapmoor-group-{1:032x}").write_text("theirs")
        (shm / f"mapmoor-group-{2:032x}").write_bytes(bytes(100) + b"theirs" + bytes(406))
        (shm / f"mapmoor-group-{3:032x}").symlink_to(precious)
        (shm / f"mapmoor-group-{4:032x}").mkdir()
        os.mkfifo(shm / f"mapmoor-group-{5:032x}")
        run("ipcmk", "--shmem", 0xEC0, "--mode", "0600")
        before = len(leftovers())
        self.assertEqual((ask("gc"), len(leftovers()), precious.exists()), ([], before, True))

    def test_names_stay_text(self):
        self.hold("posix", ODD).kill()
        self.assertIn(ODD, [entry["name"] for entry in ask("ls")])
        for words in (["ls"], ["ls", "--json"], ["gc", "--dry-run"], ["gc"]):
            lines = run(MAPMOOR, *words).stdout.split("\n")
            self.assertTrue(all(line.isprintable() for line in lines), lines)
            self.assertEqual(sum("quoted" in line and "name" in line for line in lines), 1)


class Doctor(Case):
    def finding(self, subject):
        return next(finding for finding in ask("doctor") if finding["subject"] == subject)

    def test_it_covers_every_subject_and_changes_nothing(self):
        self.hold("posix", "crashed").kill()
        before, text = leftovers(), run(MAPMOOR, "doctor").stdout
        subjects = "/dev/shm, System V, mlock limit, hugetlbfs, hugetlb cgroup, transparent pages"
        for subject in [*subjects.split(", "), "peer access", "MPI", "drop-in"]:
            self.assertIn(self.finding(subject)["summary"][:3], text.split(subject, 1)[1])
        self.assertEqual(leftovers(), before)
        self.assertIn("mca_mpool_mapmoor.so, for Open MPI", text)

    def test_each_remedy_mends_its_problem(self):
        self.hold("posix", "crashed").kill()
        self.assertEqual(self.finding("/dev/shm")["facts"]["size"], 64 << 20)
        Path("/proc/sys/kernel/shmmax").write_text("1000000")
        for subject in ("/dev/shm", "System V", "segments"):
            remedy = self.finding(subject)["remedy"].removeprefix("sudo ")
            run("sh", "-c", remedy, PATH=f"{MAPMOOR.parent}:/sbin:/usr/sbin:{os.environ['PATH']}")
            self.assertIsNone(self.finding(subject)["problem"])

    def test_a_low_mlock_limit_is_a_problem_only_where_it_binds(self):
        unprivileged = ["prlimit", "--memlock=65536", "setpriv", "--bounding-set=-ipc_lock"]
        self.assertRegex(
            run(*unprivileged, MAPMOOR, "doctor").stdout, "64 KiB\n.*cannot lock.*\n.*prlimit"
        )


class Run(Case):
    def test_arguments_and_the_exit_status_pass_through(self):
        words = ["", "--json", "two words", "$HOME", ODD]
        echo = "import json, sys; print(json.dumps(sys.argv[1:])); sys.exit(42)"
        for dashes in (["--"], []):
            done = run(MAPMOOR, "run", *dashes, sys.executable, "-c", echo, *words, check=False)
            self.assertEqual(
                (json.loads(done.stdout), done.stderr, done.returncode), (words, "", 42)
            )
        missing = run(MAPMOOR, "run", "--", "no-such-program", check=False)
        self.assertEqual((missing.returncode, "no-such-program" in missing.stderr), (127, True))

    def test_signals_pass_through(self):
        program = Puppet(self, MAPMOOR, "run", "--", "cat")
        self.assertEqual(program.ask("started"), "started 0 0")
        os.kill(program.pid, signal.SIGUSR1)
        self.assertEqual(program.process.wait(30), -signal.SIGUSR1)
        for trap in ("", "trap '' PIPE HUP;"):
            shell, show = (
                ["sh", "-c", f'{trap} exec "$@"', "sh"],
                ["grep", "^Sig[IB]", "/proc/self/status"],
            )
            self.assertEqual(run(*shell, MAPMOOR, "run", *show).stdout, run(*shell, *show).stdout)

    def test_the_user_s_own_settings_are_kept(self):
        def seen(name, **env):
            return (
                run(MAPMOOR, "run", MAPMOOR, "run", "printenv", name, **env)
                .stdout.strip()
                .split(":")
            )

        preloads = seen("LD_PRELOAD", LD_PRELOAD="libm.so.6")
        self.assertEqual((preloads[0], len(preloads)), ("libm.so.6", len(set(preloads))))
        self.assertEqual(seen("OMPI_MCA_btl", OMPI_MCA_btl="self"), ["self"])
        path = "OMPI_MCA_mca_base_component_path"
        self.assertEqual(seen(path, **{path: "/mine"}), [str(DROP_INS), "/mine"])
        home = self.folder()
        (home / ".openmpi").mkdir()
        (home / ".openmpi/mca-params.conf").write_text(
            "# Mine\n mca_base_component_path = /filed\r\n"
        )
        self.assertEqual(seen(path, HOME=str(home)), [str(DROP_INS), "/filed"])

    def test_a_sanitized_program_runs(self):
        program = self.folder() / "sanitized"
        program.with_suffix(".c").write_text("int main(void) { return 0; }")
        run("gcc", "-fsanitize=address", program.with_suffix(".c"), "-o", program)
        self.assertEqual(run(MAPMOOR, "run", program).stderr, "")

    def test_the_layer_is_told_whether_every_rank_has_it(self):
        marker = ["printenv", "MAPMOOR_LAUNCHER_ONLY"]
        self.assertEqual(run(MAPMOOR, "run", *marker).stdout, "1\n")
        as_rank = ["env", "OMPI_COMM_WORLD_RANK=0", MAPMOOR, "run", *marker]
        self.assertEqual(run(MAPMOOR, "run", *as_rank, check=False).stdout, "")

    def test_a_moved_installation_works(self):
        moved = shutil.copytree(PREFIX, self.folder() / "moved here", symlinks=True)
        maps = run(moved / "bin/mapmoor", "run", "cat", "/proc/self/maps")
        self.assertEqual(maps.stderr, "")
        libraries = set(re.findall(rf"{moved}/.*/(.*)", maps.stdout))
        self.assertEqual(libraries, {"libmapmoor_run.so"})

    def test_the_cmake_folder_is_its_own_or_an_error(self):
        moved = shutil.copytree(PREFIX, self.folder() / "moved here", symlinks=True)
        (config,) = moved.rglob("mapmoorConfig.cmake")
        command = [moved / "bin/mapmoor", "--cmake-dir"]
        self.assertEqual(run(*command).stdout, f"{config.parent}\n")
        self.assertEqual(run(*command, "ls", check=False).returncode, 2)
        config.unlink()
        done = run(*command, check=False)
        self.assertEqual((done.returncode, done.stdout), (1, ""))
        self.assertIn("no mapmoorConfig.cmake", done.stderr)


class Hosts(Case):
    def need(self, is_there, what):
        if not is_there:
            (self.fail if os.environ.get("CI") == "true" else self.skipTest)(f"no {what}")

    def test_mpirun_is_switched_over_under_each_mpi(self):
        for mpi in ("openmpi4", "openmpi5", "mpich"):
            launcher, folder = [SOURCE / "scripts/mpi", mpi], self.folder()
            self.need(run(*launcher, "check", check=False).returncode == 0, mpi)
            run(*launcher, "cc", Path(__file__).with_name("log.c"), "-o", folder / "log")
            job = [*launcher, "run", "-n", 2, folder / "log", folder / "out"]
            log = run(MAPMOOR, "run", *job, MAPMOOR_LOG="1").stderr
            self.assertEqual((folder / "out").read_text(), "record\n" * 2)
            self.assertEqual(
                [line for line in log.splitlines() if not line.startswith("mapmoor: ")], []
            )
            self.assertEqual(log.count("active in shared memory"), 2, log)
            self.assertEqual("mpool: active" in log, mpi != "mpich", log)
            self.assertEqual("mapmoor: sharedfp" in log, mpi != "mpich", log)


puppets.main()
