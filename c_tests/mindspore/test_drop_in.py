#!/usr/bin/env python3
"""The adapter and the original file behind one program, and the drop-in in the real MindSpore."""

import itertools
import os
import subprocess
import sys
import unittest
from pathlib import Path

import puppets
from puppets import Puppet, eventually, leftovers

BUILD = Path(sys.argv[1])
KEY = 7
A, B = b"ab"


class Case(unittest.TestCase):
    def start(self, kind, command=None, size=10, key=(KEY,)):
        store = Puppet(self, BUILD / f"store_{kind}", size, *key)
        if command:
            self.assertEqual(store.ask(command), "ok")
        return store

    def check_contract(self, writer, reader):
        """What callers rely on, whichever file each process has."""
        server = self.start(writer, "create", key=("file", __file__))
        self.assertEqual([server.ask("insert", 3, A), server.ask("insert", 6, B)], ["0", "3"])
        key = server.ask("key")
        self.assertEqual(int(key) & 0xFF00FFFF, 65 << 24 | os.stat(__file__).st_ino & 0xFFFF)
        client = self.start(reader, "attach", key=(key,))
        self.assertEqual(client.ask("get", 1, 8), "aabbbbbb")
        for call in [
            ("insert", 2),
            ("insert", 0),
            ("insert", -1),
            ("insert-null",),
            ("insert-nowhere",),
        ]:
            self.assertRegex(server.ask(*call), "^error")
        for call in [("get", 9, 2), ("get", 0, 0), ("get", 0, -1), ("get-null",), ("get-short",)]:
            self.assertRegex(client.ask(*call), "^error")
        self.assertEqual([server.ask("insert", 1, A), client.ask("get", 8, 2)], ["9", "ba"])
        self.assertEqual((client.finish(), len(leftovers())), (0, 1))
        self.assertEqual((server.finish(), leftovers()), (0, []))

        first = self.start(writer, "create")
        first.ask("insert", 3, A)
        second = self.start(reader, "create")
        self.assertEqual([second.ask("key"), second.ask("get", 0, 3)], [str(KEY), "aaa"])
        self.assertEqual((second.finish(), len(leftovers())), (0, 1))
        self.assertEqual(first.ask("delete"), "ok")
        self.assertRegex(self.start(reader).ask("attach"), "^error")
        self.assertEqual(first.ask("create"), "ok")
        self.assertEqual(self.start(reader, "attach").finish(), 0)
        self.assertEqual((first.finish(), leftovers()), (0, []))

    def what_the_second_server_s_client_reads(self, kind, key):
        servers = [self.start(kind, "create", key=key) for _ in range(2)]
        servers[1].ask("insert", 3, B), servers[0].ask("insert", 3, A)
        return self.start(kind, "attach", key=(servers[1].ask("key"),)).ask("get", 0, 3)

    def tearDown(self):
        self.doCleanups()
        os.system("ipcrm --all=shm")


class Adapter(Case):
    def test_the_contract(self):
        self.check_contract("mapmoor", "mapmoor")

    def test_two_servers_that_derive_one_key_keep_their_own_graphs(self):
        for key in [("file", __file__), (65 << 24 | 1234,)]:
            self.assertEqual(self.what_the_second_server_s_client_reads("mapmoor", key), "bbb")

    def test_2_gib_work(self):
        store = self.start("mapmoor", "create", size=2**31)
        self.assertEqual([store.ask("insert", 2, A), store.ask("get", 0, 2)], ["0", "aa"])

    def test_wild_offsets_and_early_use_are_errors(self):
        store = self.start("mapmoor")
        for call in [("insert", 1), ("get", 0, 1), ("delete",)]:
            self.assertIn("CreateSharedMemory", store.ask(*call))
        store.ask("create")
        self.assertIn("negative", store.ask("get", -4, 4))
        self.assertIn("pass the end", store.ask("get", 2**63 - 1, 4))
        self.assertIn("negative", self.start("mapmoor", size=-1).ask("create"))

    def test_two_writers_share_one_cursor(self):
        first, second = self.start("mapmoor", "create"), self.start("mapmoor", "attach")
        self.assertEqual([first.ask("insert", 2, A), second.ask("insert", 2, B)], ["0", "2"])
        self.assertEqual(first.ask("get", 0, 4), "aabb")

    def test_thousands_of_cycles_leak_nothing(self):
        self.assertEqual((self.start("mapmoor").ask("cycle", 5000), leftovers()), ("ok", []))

    def test_a_larger_rerun_follows_a_killed_creator(self):
        self.start("mapmoor", "create").kill()
        self.start("mapmoor", "create", size=1 << 20)

    def test_a_forked_child_s_destructor_deletes_nothing(self):
        self.start("mapmoor", "create").ask("destroy-in-child")
        self.assertEqual([row.split()[:3:2] for row in leftovers()], [[str(KEY), "600"]])


@puppets.needs_original(BUILD / "store_original")
class Mixed(Case):
    def test_the_contract_in_every_mix(self):
        for writer, reader in itertools.product(["original", "mapmoor"], repeat=2):
            self.check_contract(writer, reader)

    def test_the_original_gives_a_client_the_other_server_s_graph(self):
        key = ("file", __file__)
        self.assertEqual(self.what_the_second_server_s_client_reads("original", key), "aaa")

    def test_an_insert_into_an_original_s_segment_is_a_named_error(self):
        self.start("original", "create")
        self.assertIn("did not make it", self.start("mapmoor", "attach").ask("insert", 1))


@unittest.skipUnless(os.environ.get("MINDSPORE_PYTHON"), "opt-in: make test-mindspore")
class Real(Case):
    def graph(self, mode, port, seed, drop_in):
        env = {"LD_PRELOAD": os.environ["MINDSPORE_DROP_IN"], "MAPMOOR_LOG": "1"} if drop_in else {}
        script = Path(__file__).with_name("graph.py")
        command = [os.environ["MINDSPORE_PYTHON"], "-B", script, mode, str(port), str(seed)]
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            command, env=os.environ | env, stdout=pipe, stderr=pipe, text=True
        )
        self.addCleanup(lambda: (process.kill(), process.communicate()))
        return process

    def answers(self, mode, port, seed, drop_in):
        answers, log = self.graph(mode, port, seed, drop_in).communicate(timeout=120)
        self.assertRegex(answers, r"^\[\[\[", log)
        self.assertEqual("mapmoor: arena" in log, drop_in, log)
        return answers

    def serve(self, port, seed, drop_in):
        server = self.graph("server", port, seed, drop_in)
        tables = [Path("/proc/net/tcp"), Path("/proc/net/tcp6")]
        eventually(lambda: any(f":{port:04X} " in t.read_text() for t in tables if t.exists()))
        return server

    def setUp(self):
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

    def test_a_client_gets_the_same_answers_as_from_stock(self):
        expected = self.answers("local", 50050, 1, False)
        for port, (ours, theirs) in enumerate(itertools.product([False, True], repeat=2), 50051):
            server = self.serve(port, 1, ours)
            self.assertEqual(self.answers("client", port, 9, theirs), expected)
            self.assertEqual("mapmoor: arena" in server.communicate(timeout=60)[1], ours)
            self.assertEqual(leftovers(), [])

    def test_two_servers_at_once_keep_their_own_graphs(self):
        self.serve(50061, 1, True), self.serve(50062, 2, True)
        self.assertEqual(len(leftovers()), 2)
        for port, seed in [(50061, 1), (50062, 2)]:
            expected = self.answers("local", port, seed, False)
            self.assertEqual(self.answers("client", port, 9, True), expected)

    def test_an_error_reaches_mindspore_s_log_with_its_message(self):
        os.environ["MAPMOOR_ARENA_MODE"] = "everyone"
        self.addCleanup(os.environ.pop, "MAPMOOR_ARENA_MODE")
        log = self.graph("server", 50070, 1, True).communicate(timeout=120)[1]
        self.assertRegex(log, r"(?s)\[ERROR\] MD.*bad MAPMOOR_ARENA_MODE")


puppets.main()
