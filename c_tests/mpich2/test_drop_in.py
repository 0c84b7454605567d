#!/usr/bin/env python3
"""The adapter and the original file, behind one program, alone and in mixed groups."""

import itertools
import os
import re
import signal
import sys
import unittest
from pathlib import Path

import puppets
from puppets import Puppet, eventually, leftovers

BUILD = Path(sys.argv[1])
TABLE = ["posix_table", "sysv_table"]
PLAIN = ["posix_plain", "sysv_plain"]
SIZE = 10_001  # So that the table is not aligned.
KEYS = itertools.count(1000)
CLEAN = "input open, 0 more descriptors, 0 more mappings"


class Case(unittest.TestCase):
    def each(self, variants):
        for self.variant in variants:
            self.key = next(KEYS)
            yield

    def start(self, kind, rank, ranks=2, size=SIZE, shared=1, wrapper=(), **env):
        program = BUILD / f"rank_{self.variant}_{kind}"
        return Puppet(self, *wrapper, program, self.key, size, rank, ranks, shared, env=env)

    def has_marked_the_table(self, puppet: Puppet, rank: int) -> bool:
        """Whether a rank has stored its mark, which is the last step of arriving."""
        maps = Path(f"/proc/{puppet.pid}/maps").read_text()
        segment = re.search(rf"^(\w+)-.*(/dev/shm/{self.key}$|/SYSV)", maps, re.MULTILINE)
        if not segment:
            return False
        with open(f"/proc/{puppet.pid}/mem", "rb", buffering=0) as memory:
            mark = os.pread(memory.fileno(), 4, int(segment[1], 16) + SIZE + 12 * rank)
        return int.from_bytes(mark, sys.byteorder) == (rank or 0x12345678)

    def arrive(self, kind, rank, ranks=2, **options):
        puppet = self.start(kind, rank, ranks, **options)
        eventually(lambda: self.has_marked_the_table(puppet, rank))
        # It sleeps only after it has looked for the others. An original never sleeps.
        stat = Path(f"/proc/{puppet.pid}/stat")
        eventually(lambda: kind == "original" or ") S " in stat.read_text())
        return puppet

    def meet(self, *kinds):
        ranks = [self.start(kind, rank, len(kinds)) for rank, kind in enumerate(kinds)]
        self.assertEqual([rank.hear() for rank in ranks], ["ok"] * len(kinds))
        return ranks

    def check_group(self, *kinds):
        """What callers rely on, whichever file each rank has."""
        for _ in self.each(TABLE + PLAIN):
            ranks, size = self.meet(*kinds), SIZE
            for number, rank in enumerate(ranks):
                self.assertEqual(rank.ask("store", SIZE - 1, number + 1), str(number))
            if self.variant in TABLE:
                size += 12 * len(ranks)
                for (_, rank), (number, peer) in itertools.permutations(enumerate(ranks), 2):
                    finished = -1 if number else 1
                    self.assertEqual(rank.ask("table", number), f"{SIZE} -1 -1 {finished}")
                    said = rank.ask("peer", number, peer.ask("secret"))
                    self.assertEqual(said, f"{peer.pid} secret")
            self.assertEqual([rank.ask("remove") for rank in ranks], [str(size)] * len(ranks))
            for rank in ranks:
                self.assertEqual(rank.ask("release"), "0")
                self.assertEqual(rank.finish(), 0)
            self.assertEqual(leftovers(), [], (self.variant, kinds))

    def check_late_rank(self, first, second):
        for _ in self.each(PLAIN):
            early = self.start(first, 0)
            self.assertEqual([early.hear(), early.ask("store", 5, 42)], ["ok", "0"])
            self.assertEqual((early.ask("release"), early.finish()), ("0", 0))
            late = self.start(second, 1)
            self.assertEqual([late.hear(), late.ask("load", 5)], ["ok", "42"])
            late.ask("remove"), late.ask("release"), late.finish()

    def tearDown(self):
        self.doCleanups()
        os.system("rm -f /dev/shm/*; ipcrm --all=shm")


class Adapter(Case):
    def test_a_group(self):
        self.check_group("mapmoor", "mapmoor", "mapmoor")

    def test_without_a_table_a_rank_may_leave_before_another_comes(self):
        self.check_late_rank("mapmoor", "mapmoor")

    def test_release_frees_exactly_what_get_took(self):
        for shared in (0, 1):
            for _ in self.each(TABLE + PLAIN):
                ranks = [self.start("mapmoor", rank, shared=shared) for rank in (0, 1)]
                self.assertEqual([rank.hear() for rank in ranks], ["ok", "ok"])
                for rank in ranks:
                    self.assertEqual(rank.ask("store", SIZE - 1), "0")
                    self.assertEqual([rank.ask("release"), rank.hear()], ["0", CLEAN])

    def test_a_rank_that_never_arrives_is_named(self):
        for _ in self.each(TABLE):
            said = self.start("mapmoor", 1, 3, MAPMOOR_TIMEOUT="0.1").hear()
            self.assertIn("ranks 0, 2 did not arrive", said)
            eventually(lambda: not leftovers())

    def test_a_dead_rank_is_named(self):
        for _ in self.each(TABLE):
            survivor, victim = self.arrive("mapmoor", 0, 3), self.arrive("mapmoor", 2, 3)
            victim.kill()
            self.assertIn("rank 2 died", survivor.hear())

    def test_a_small_dev_shm_is_an_error(self):
        for _ in self.each(["posix_table", "posix_plain"]):
            said = self.start("mapmoor", 0, size=100 << 20).hear()
            self.assertRegex(said, "cannot reserve 100.* free of 64 MiB")

    def test_a_smaller_size_is_refused_and_shrinks_nothing(self):
        for _ in self.each(PLAIN):
            first = self.start("mapmoor", 0)
            self.assertEqual(first.hear(), "ok")
            self.assertIn("asks for 2 ranks and 10 bytes", self.start("mapmoor", 1, size=10).hear())
            self.assertEqual(first.ask("load", SIZE - 1), "0")

    def test_a_crashed_run_leaves_no_bytes_to_the_next(self):
        for _ in self.each(TABLE + PLAIN):
            for _ in range(2):
                ranks = self.meet("mapmoor", "mapmoor")
                self.assertEqual(ranks[0].ask("store", 0, 42), "0")
                ranks[0].kill(), ranks[1].kill()

    def test_bad_sizes_and_failed_allocations_are_errors(self):
        for _ in self.each(TABLE + PLAIN):
            for size, shared in itertools.product([0, -4], [0, 1]):
                self.assertIn("below 1", self.start("mapmoor", 0, 1, size, shared).hear())
            limited = self.start("mapmoor", 0, 1, 2**31 - 1, 0, ["prlimit", f"--as={1 << 30}"])
            self.assertIn("Cannot allocate memory", limited.hear())

    def test_a_refused_get_keeps_the_segment_that_the_group_holds(self):
        for _ in self.each(TABLE + PLAIN):
            rank = self.meet("mapmoor")[0]
            self.assertEqual(rank.ask("store", 0, 42), "0")
            self.assertNotEqual(rank.ask("get", 0), "ok")
            self.assertEqual(rank.ask("load"), "42")
            rank.ask("remove")
            self.assertEqual([rank.ask("release"), rank.hear()], ["0", CLEAN])

    def test_a_peer_s_memory_never_takes_the_place_of_a_closed_stream(self):
        for _ in self.each(TABLE):
            ranks = [self.start("mapmoor", rank, CLOSE_STDERR="1") for rank in (0, 1)]
            self.assertEqual([rank.hear() for rank in ranks], ["ok", "ok"])
            self.assertGreater(int(ranks[0].ask("descriptor", 1)), 2)

    def test_a_peer_in_another_pid_namespace_is_not_opened(self):
        for _ in self.each(TABLE):
            near = self.start("mapmoor", 0)
            far = self.start(
                "mapmoor", 1, wrapper=["unshare", "-p", "--mount-proc", "--kill-child"]
            )
            self.assertEqual([near.hear(), far.hear()], ["ok", "ok"])
            self.assertEqual([near.ask("peer", 1), far.ask("peer", 0)], ["-1 closed"] * 2)
            self.assertEqual([near.ask("store", 0, 7), far.ask("load")], ["0", "7"])

    def test_a_peer_that_the_system_protects_has_no_descriptor(self):
        for _ in self.each(TABLE):
            # A process with fewer capabilities may not look into one with more.
            weak = self.start("mapmoor", 0, wrapper=["setpriv", "--bounding-set=-all"])
            strong = self.start("mapmoor", 1)
            self.assertEqual([weak.hear(), strong.hear()], ["ok", "ok"])
            self.assertEqual(weak.ask("peer", 1), f"{strong.pid} closed")


@puppets.needs_original(BUILD / "rank_posix_table_original")
class Mixed(Case):
    def test_every_mix_of_three_ranks(self):
        for kinds in itertools.product(["original", "mapmoor"], repeat=3):
            self.check_group(*kinds)

    def test_either_kind_may_come_first(self):
        for first, second in itertools.permutations(["original", "mapmoor"]):
            self.check_late_rank(first, second)
            for _ in self.each(TABLE):
                ranks = [self.arrive(first, 1), self.start(second, 0)]
                self.assertEqual([rank.hear() for rank in ranks], ["ok", "ok"])

    def test_the_original_s_release_is_what_the_adapter_mends(self):
        for _ in self.each(["posix_table"]):
            rank = self.meet("original", "original")[0]
            self.assertEqual(rank.ask("release"), "0")
            self.assertRegex(rank.hear(), "input closed, .* 1 more mappings")

    def test_a_dead_original_is_named_and_a_stopped_one_is_not(self):
        for _ in self.each(TABLE):
            victim, survivor = self.arrive("original", 2, 3), self.arrive("mapmoor", 0, 3)
            os.kill(victim.pid, signal.SIGSTOP)
            self.assertIsNone(survivor.hear(0.3))
            victim.kill()
            self.assertIn("rank 2 died", survivor.hear())

    def test_a_segment_that_an_original_still_holds_is_kept(self):
        for _ in self.each(PLAIN):
            ours = self.start("mapmoor", 0)
            self.assertEqual([ours.hear(), ours.ask("store", 0, 42)], ["ok", "0"])
            holder = self.start("original", 1)
            self.assertEqual(holder.hear(), "ok")
            ours.kill()
            self.assertIn("still holds", self.start("mapmoor", 0).hear())
            again = self.start("original", 0)
            self.assertEqual([again.hear(), again.ask("load")], ["ok", "42"])


puppets.main()
