#!/usr/bin/env python3
"""`mapmoor run`: what it leaves alone, what it switches over, and what it reports."""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import puppets

BUILD = Path(sys.argv[1])
SOURCE, PREFIX, DROP_INS, DEPS = (
    Path(os.environ[f"MAPMOOR_{place}"])
    for place in ("SOURCE_DIR", "PREFIX", "DROP_IN_DIR", "DEPS")
)
RUN = [PREFIX / "bin/mapmoor", "run"]
REPORT = [*RUN, "--report"]
MODEL = SOURCE / "c_tests/executorch/models/mlp_xnn.pte"
NOTHING = "int main(void) { return 0; }"
# A user who is not root, and has none of root's powers, but can read what this one can.
NEW_USER = ["unshare", "--map-user=1234", "--map-group=1234"]


def run(*words, **env):
    done = subprocess.run([*map(str, words)], env=os.environ | env, capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def succeed(self, *words, **env):
        status, output, errors = run(*words, **env)
        self.assertEqual(status, 0, errors)
        return output, errors

    def compile(self, name, code, *flags, compiler=("cc",)):
        made, source = self.folder / name, self.folder / "source.c"
        source.write_text(code)
        self.succeed(*compiler, "-D_GNU_SOURCE", source, "-o", made, *flags)
        return made

    def library(self, name, code, *flags):
        return self.compile(name, code, "-shared", "-fPIC", f"-Wl,-soname,{name}", *flags)

    def need(self, is_there, what):
        if not is_there:
            self.skipTest(f"a host is missing: run scripts/need {what}")


class Bystanders(Case):
    """A process with no host gives the same status and output as it does alone."""

    def assert_undisturbed(self, *command, status=0):
        alone = run(*command)
        self.assertEqual(alone[0], status, alone)
        self.assertEqual(run(*RUN, *command), alone)
        self.assertEqual(run(*REPORT, "sh", "-c", '"$@"', "sh", *command), alone)

    def test_no_function_of_a_host_appears(self):
        code = r"""
            #include <dlfcn.h>
            #include <errno.h>
            #include <stdio.h>
            int MPI_Finalize(void) __attribute__((weak));
            int main(int argc, char **argv) {
              printf("%d %d %d\n", errno, !!dlerror(), !!MPI_Finalize);
              while (*++argv) printf("%p\n", dlsym(RTLD_DEFAULT, *argv)), puts(dlerror());
            }"""
        names = ["MPI_File_open", "PMPI_Abort", "_ZN10executorch9extension14MmapDataLoaderD1Ev"]
        self.assert_undisturbed(self.compile("probe", code, "-ldl"), *names)

    def test_dlopen_searches_and_fails_as_before(self):
        self.library("libfound.so", "int found;")
        self.library(
            "libneedy.so", "int MPI_Finalize(void); int f(void) { return MPI_Finalize(); }"
        )
        code = r"""
            #include <dlfcn.h>
            int main(void) {
              return !dlopen("libfound.so", RTLD_NOW) || dlopen("libneedy.so", RTLD_NOW);
            }"""
        self.assert_undisturbed(self.compile("opener", code, "-ldl", "-Wl,-rpath,$ORIGIN"))

    def test_closed_standard_descriptors_stay_closed(self):
        code = """
            #include <fcntl.h>
            int main(void) {
              int closed = 0;
              for (int fd = 0; fd < 3; fd++) closed |= (fcntl(fd, F_GETFD) < 0) << fd;
              return closed;
            }"""
        program = self.compile("closed", code)
        for closing, closed in [("<&-", 1), (">&-", 2), ("2>&-", 4), ("<&- >&- 2>&-", 7)]:
            shell = ["sh", "-c", f'exec "$@" {closing}', "sh"]
            self.assertEqual(run(*shell, *REPORT, program), (closed, "", ""))

    def test_a_library_gets_the_runtime_that_it_ships(self):
        for runtime in ("libgcc_s.so.1", "libstdc++.so.6"):
            own = self.library(runtime, "int newer(void) { return 0; }")
            code = "int newer(void); int call(void) { return newer(); }"
            user = self.library("libuser.so", code, own, "-Wl,-rpath,$ORIGIN")
            code = """
                #include <dlfcn.h>
                int main(int argc, char **argv) { return !dlopen(argv[1], RTLD_NOW); }"""
            program = self.compile("program", code, "-ldl")
            self.assert_undisturbed(program, user)
            for drop_in in DROP_INS.glob("libmapmoor_*.so"):
                self.assertEqual(run(program, user, LD_PRELOAD=str(drop_in)), (0, "", ""), drop_in)

    def test_a_musl_program(self):
        folder = Path(f"/usr/lib/{platform.machine()}-linux-musl")
        self.need(folder.exists(), "other-programs")
        parts = [folder / name for name in ("Scrt1.o", "crti.o", "libc.so", "crtn.o")]
        linker = f"-Wl,--dynamic-linker={folder}/libc.so"
        self.assert_undisturbed(self.compile("musl", NOTHING, "-nostdlib", *parts, linker))

    if platform.machine() == "x86_64":

        def test_a_32_bit_program(self):
            self.need(Path("/lib32/libc.so.6").exists(), "other-programs")
            self.assert_undisturbed("/lib32/libc.so.6")

    def test_programs_with_much_thread_local_storage(self):
        code = '__thread char much[65536] __attribute__((tls_model("initial-exec")));'
        library = self.library("libmuch.so", code + "char *get(void) { return much; }")
        flags = ["-Wl,--no-as-needed,-rpath,$ORIGIN", library]
        self.assert_undisturbed(self.compile("much", NOTHING, *flags))
        self.assert_undisturbed(self.compile("leak", NOTHING, "-fsanitize=leak"))

    def test_a_program_with_no_c_library(self):
        code = "void _start(void) { __builtin_trap(); }"
        program = self.compile("bare", code, "-nostdlib", "-pie", "-fPIE")
        self.assertEqual(run(*RUN, program), run(program))

    def test_a_system_with_no_proc(self):
        hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh"]
        self.assertEqual(run(*hide, *RUN, "echo", "fine"), (0, "fine\n", ""))


class Mpi(Case):
    def each(self, *mpis):
        for mpi in mpis:
            with self.subTest(mpi):
                self.mpi = [SOURCE / "scripts/mpi", mpi]
                self.need(run(*self.mpi, "check")[0] == 0, mpi)
                self.program = self.folder / "log"
                self.succeed(*self.mpi, "cc", Path(__file__).with_name("log.c"), "-o", self.program)
            yield mpi

    def job(self, *words, options=(), **env):
        """Runs log.c as a new user, behind these words, and gives its standard error."""
        out = self.folder / "out"
        out.unlink(missing_ok=True)
        home_is_empty = [
            "sh",
            "-c",
            'test -z "$(ls -A ~)" -o -d ~/.openmpi/components && exec "$@"',
        ]
        command = [*self.mpi, *options, "exec", *NEW_USER, *home_is_empty, "sh", *words]
        errors = self.succeed(*command, self.program, out, TMPDIR=str(self.folder), **env)[1]
        self.assertRegex(out.read_text(), "^(record\n)+$")
        return errors

    def test_a_new_user_gets_the_components_by_every_way_in(self):
        for mpi in self.each("openmpi4", "openmpi5"):
            name = "mpiexec.openmpi" if mpi == "openmpi4" else "mpiexec"
            launcher = [name, "--oversubscribe", "--bind-to", "none", "-n", 2]
            copies = [word for path in DROP_INS.glob("mca_*.so") for word in ("--component", path)]
            for log in (
                self.job(*RUN, *launcher, MAPMOOR_LOG="1"),
                self.job(*launcher, *RUN, MAPMOOR_LOG="1"),
                self.job(*launcher, options=copies, MAPMOOR_LOG="1"),
            ):
                self.assertEqual(log.count("mpool: active"), 2, log)
                self.assertEqual(log.count("sharedfp: active"), 2, log)

    def test_the_report_names_what_was_active_and_what_was_not(self):
        for mpi in self.each("openmpi4", "openmpi5", "mpich"):
            report = self.job(*REPORT)
            line = r"mapmoor: log\[\d+\]: [^:]+: (active: .+|passed over: .+\. Remedy: .+)\n"
            self.assertRegex(report, f"^({line})+$")
            self.assertEqual(report.count("component: active"), 0 if mpi == "mpich" else 2, report)
            self.assertIn("MPI layer: active", report)
            self.assertRegex(report, "write-behind: passed over: .*MAPMOOR_WRITE_BEHIND=1")
            self.assertIn("write-behind: active", self.job(*REPORT, MAPMOOR_WRITE_BEHIND="1"))
            self.assertEqual(report.count("MPI layer:"), 1, report)
            self.assertEqual(self.job(*RUN), "")

    def test_the_report_names_components_that_lost_or_were_left_out(self):
        for _ in self.each("openmpi4", "openmpi5"):
            low = {
                "OMPI_MCA_sharedfp_mapmoor_priority": "1",
                "OMPI_MCA_mpool_hugepage_priority": "1",
            }
            report = self.job(*REPORT, **low)
            self.assertEqual(len(re.findall("component: passed over: .*outbid", report)), 2, report)
            report = self.job(*REPORT, OMPI_MCA_sharedfp="^mapmoor", OMPI_MCA_mpool="^mapmoor")
            self.assertEqual(len(re.findall("component: passed over: .*load", report)), 2, report)

    def test_a_forked_child_does_not_repeat_the_report(self):
        code = """
            #include <mpi.h>
            #include <sys/wait.h>
            #include <unistd.h>
            int main(void) {
              if (fork()) wait(0);
              return MPI_Initialized(&(int){0});
            }"""
        for _ in self.each("mpich"):
            program = self.compile("odd\x1b[2J\nname", code, compiler=[*self.mpi, "cc"])
            (line,) = self.succeed(*REPORT, program)[1].splitlines()
            self.assertRegex(line, r"^mapmoor: odd\?\[2J\?name.*passed over: no file was opened")


class ExecuTorch(Case):
    def setUp(self):
        super().setUp()
        self.program = BUILD / "ordinary_app"
        self.need(self.program.exists(), "executorch")

    def test_its_own_release_is_switched_over(self):
        command = [self.program, 0, MODEL]
        for binding in ("", "1"):
            output, log = self.succeed(
                *NEW_USER, *REPORT, *command, MAPMOOR_LOG="yes", LD_BIND_NOW=binding
            )
            self.assertEqual(output, self.succeed(*command)[0])
            self.assertIn("mapmoor: loader: opened", log)
            self.assertEqual(re.findall("ExecuTorch loader: (active|passed)", log), ["active"])

    def test_a_library_may_start_before_the_c_library(self):
        early = self.library("libearly.so", "int early;", "-Wl,-z,initfirst")
        report = self.succeed(*REPORT, self.program, 0, MODEL, LD_PRELOAD=str(early))[1]
        self.assertIn("loader: active", report)

    def test_its_own_release_is_known_outside_its_wheel(self):
        library = self.folder / "libexecutorch.so"
        self.succeed("strip", DEPS / "executorch/executorch/lib/libexecutorch.so", "-o", library)
        (self.folder / "version.py").write_text('__version__ = "3.0"  # The app\'s own.\n')
        report = self.succeed(*REPORT, self.program, 0, MODEL, LD_PRELOAD=str(library))[1]
        self.assertEqual(re.findall("ExecuTorch loader: (active|passed)", report), ["active"])

    def test_another_release_is_left_alone(self):
        names = (DROP_INS / "libmapmoor_executorch.functions").read_text().split()
        program, version = self.compile("program", NOTHING), self.folder / "version.py"
        for functions in (names[1:], [*names, "_Z5addedv"], [*names[1:], "_Z7renamedv"]):
            code = "".join(f"void {name}(void) {{}}" for name in functions)
            library = str(self.library("libexecutorch.so", code))
            version.unlink(missing_ok=True)
            for why in ("nor a version.py", "for release 1.6.0, and this one is 1.6.1"):
                self.assertIn(why, self.succeed(*REPORT, program, LD_PRELOAD=library)[1])
                version.write_text('__version__ = "1.6.1"\n')

    def test_the_report_says_when_the_default_loader_was_used(self):
        command = [self.program, "file", MODEL]
        output, report = self.succeed(*REPORT, *command)
        self.assertRegex(report, "loader: passed over: FileDataLoader.*Remedy: .*run --fast")
        self.assertRegex(report, "cache: passed over: .*Remedy: .*run --fast")
        cache = str(self.folder / "cache")
        fast, report = self.succeed(*REPORT, "--fast", *command, MAPMOOR_CACHE_DIR=cache)
        self.assertEqual(re.findall("ExecuTorch loader: (active|passed)", report), ["active"])
        self.assertEqual(fast, output)

    def test_a_drop_in_that_cannot_be_loaded_is_passed_over(self):
        moved = self.folder / "moved here"
        shutil.copytree(PREFIX / "bin", moved / "bin")
        drop_ins = moved / DROP_INS.relative_to(PREFIX)
        shutil.copytree(DROP_INS, drop_ins, ignore=shutil.ignore_patterns("mca_*"))
        command = [moved / "bin/mapmoor", "run", "--report", self.program, 0, MODEL]
        self.assertIn("loader: active", self.succeed(*command)[1])
        (drop_ins / "libmapmoor_executorch.so").write_text("damaged")
        self.assertRegex(self.succeed(*command)[1], "passed over: .*libmapmoor_executorch.so")


@unittest.skipUnless(os.environ.get("EXECUTORCH_PYTHON"), "opt-in: make test-python")
class Python(Case):
    def test_executorch_is_switched_over(self):
        script = SOURCE / "c_tests/executorch/run_model.py"
        command = [os.environ["EXECUTORCH_PYTHON"], script, MODEL]
        output, report = self.succeed(*REPORT, *command)
        self.assertEqual(output, self.succeed(*command)[0])
        self.assertIn("ExecuTorch loader: active", report)

    def assert_gains(self, script, model):
        """The second start under --fast packs nothing, and its last line is that of stock."""
        command = [os.environ["EXECUTORCH_PYTHON"], SOURCE / "c_tests/executorch" / script, model]
        expected = self.succeed(*command)[0].splitlines()[-1]
        for fact in ("this start fills the cache", "packed weights came from the cache"):
            cache = str(self.folder / "cache")
            output, report = self.succeed(*REPORT, "--fast", *command, MAPMOOR_CACHE_DIR=cache)
            self.assertEqual(output.splitlines()[-1], expected)
            self.assertIn(f"ExecuTorch cache: active: {fact}", report)

    def test_a_model_that_is_loaded_by_path_gains(self):
        self.assert_gains("run_model.py", MODEL)

    def test_the_llm_runner_gains(self):
        export = SOURCE / "c_tests/executorch/models/export.py"
        self.succeed(os.environ["EXECUTORCH_PYTHON"], export, "llm", self.folder)
        self.assert_gains("run_llm.py", self.folder / "llm_xnn.pte")

    def test_a_failed_load_is_explained(self):
        script = SOURCE / "c_tests/executorch/run_model.py"
        errors = run(*RUN, os.environ["EXECUTORCH_PYTHON"], script, "missing.pte")[2]
        self.assertIn('cannot open "missing.pte": No such file', errors)


@unittest.skipUnless(os.environ.get("MINDSPORE_PYTHON"), "opt-in: make test-mindspore")
class MindSpore(Case):
    def test_a_server_and_its_client_are_switched_over(self):
        self.succeed("ip", "link", "set", "lo", "up")
        graph = [os.environ["MINDSPORE_PYTHON"], "-B", SOURCE / "c_tests/mindspore/graph.py"]
        expected, report = self.succeed(*REPORT, *graph, "local", 50080, 1)
        self.assertIn("MindSpore graph memory: passed over: no graph", report)
        command = [*REPORT, *graph, "server", "50080", "1"]
        server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        self.addCleanup(server.kill)
        tables = [Path("/proc/net/tcp"), Path("/proc/net/tcp6")]
        puppets.eventually(lambda: any(":C3A0 " in t.read_text() for t in tables if t.exists()))
        answers, report = self.succeed(*REPORT, *graph, "client", 50080, 9)
        self.assertEqual(answers, expected)
        self.assertIn("MindSpore graph memory: active", report)
        self.assertIn("MindSpore graph memory: active", server.communicate(timeout=120)[1])


puppets.main()
