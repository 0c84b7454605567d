#!/usr/bin/env python3
"""Runs tests, and ends with what they skipped and why.

usage: skips.py RUNNER ARGUMENT...           cargo test, ctest, unittest, or any one program
       skips.py --total COMMAND ARGUMENT...  one report for all that the command runs that way

A test skips, in whole or in part, by printing "skipped: REASON" or "NAME: skipped: REASON". The
runners' own ways count too. With CI=true, a skip that tests/allowed-skips.txt lacks is a failure.
"""

import json
import os
import re
import select
import signal
import subprocess
import sys
import tempfile
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from xml.etree import ElementTree

ALLOWED = Path(__file__).resolve().parent.parent / "tests/allowed-skips.txt"
# Names the file in which --total gathers the skips of its runners.
TOTAL = "MAPMOOR_TEST_SKIPS"
NO_REASON = "it gave no reason"

# Ours, unittest's and Rust's #[ignore]. Other output may come before them on a line.
LINES = [
    re.compile(r"(?:(?P<name>\S+): )?\bskipped: (?P<reason>.*)"),
    re.compile(r"(?:(?P<name>test\w*) \(.*)?\bskipped (['\"])(?P<reason>.*)\2$"),
    re.compile(r"(?:^|test (?P<name>.*) \.\.\. )ignored(?:, (?P<reason>.*))?$"),
]
# The closing lines of unittest and Rust, which count skips even when a quiet run names none.
COUNT = re.compile(r"\bskipped=[1-9]|; [1-9]\d* ignored;")

# A test's name, and its reason.
Skip = tuple[str, str]


def find_skips(output: str, has_skipped: bool = False) -> list[Skip]:
    skips = []
    for line in output.splitlines():
        if "skipped" in line or "ignored" in line:
            found = next(filter(None, (pattern.search(line) for pattern in LINES)), None)
            if found:
                skips.append((found["name"] or "", found["reason"] or NO_REASON))
    return skips or ([("", NO_REASON)] if has_skipped or COUNT.search(output) else [])


def run_and_listen(command: list[str]) -> tuple[int, list[Skip]]:
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert process.stdout
    output = bytearray()
    while True:
        # Wine's servers keep the pipe open, so its end may never come.
        has_ended = process.poll() is not None
        if select.select([process.stdout], [], [], 0 if has_ended else 1)[0]:
            if not (chunk := os.read(process.stdout.fileno(), 1 << 16)):
                break
            output += chunk
            sys.stdout.buffer.write(chunk)
            sys.stdout.flush()
        elif has_ended:
            break
    return process.wait(), find_skips(output.decode(errors="replace"))


def run_ctest(command: list[str], results: Path) -> tuple[int, list[Skip]]:
    """ctest shows no output of a test that passes, so this reads its file of results."""
    uncut = ["--test-output-size-passed", str(1 << 30), "--test-output-size-failed", str(1 << 30)]
    status = subprocess.call([*command, "--output-junit", str(results), *uncut])
    skips = []
    for test in ElementTree.parse(results).iter("testcase") if results.exists() else ():
        has_skipped = test.get("status") in ("notrun", "disabled")
        for case, reason in find_skips(test.findtext("system-out", ""), has_skipped):
            skips.append(("/".join(filter(None, [test.get("name"), case])), reason))
    return status, skips


def run_total(command: list[str], total: Path) -> tuple[int, list[Skip]]:
    total.touch()
    # make hands its job slots down as descriptors.
    status = subprocess.call(command, env=os.environ | {TOTAL: str(total)}, close_fds=False)
    return status, [(name, why) for name, why in map(json.loads, total.read_text().splitlines())]


def allowed() -> Iterator[tuple[str, str]]:
    """Each pattern of the list, with the comment of its paragraph."""
    for paragraph in ALLOWED.read_text().split("\n\n"):
        lines = paragraph.splitlines()
        comment = " ".join(line.lstrip("# ") for line in lines if line.startswith("#"))
        yield from ((line, comment) for line in lines if not line.startswith("#"))


def report(skips: list[Skip]) -> int:
    """Prints the skips by reason, with those that the list lacks last, and counts those."""
    patterns = list(allowed())
    groups = defaultdict(list)
    for name, reason in sorted(set(skips)):
        comments = (why for pattern, why in patterns if fnmatchcase(f"{name}: {reason}", pattern))
        groups[next(comments, None), reason].append(name or "(no name)")

    def paragraph(text: str, indent: str) -> None:
        print(textwrap.fill(text, 100, initial_indent=indent, subsequent_indent=indent))

    print(f"\nSkipped, in whole or in part: {len(set(skips)) or 'nothing'}")
    for comment, reason in sorted(groups, key=lambda key: (key[0] is None, key[1])):
        print(f"- {reason}")
        paragraph(", ".join(groups[comment, reason]), " " * 6)
        paragraph("NOT ALLOWED IN CI" if comment is None else f"Allowed: {comment}", " " * 2)
    return sum(len(names) for (comment, _), names in groups.items() if comment is None)


def main(command: list[str]) -> int:
    # Ctrl-C reaches the command too, and the report follows its end.
    signal.signal(signal.SIGINT, lambda *_: None)
    total = os.environ.pop(TOTAL, None)
    with tempfile.TemporaryDirectory() as folder:
        if command[0] == "--total":
            status, skips = run_total(command[1:], Path(folder, "skips"))
        elif command[0] == "ctest":
            status, skips = run_ctest(command, Path(folder, "results.xml"))
        else:
            status, skips = run_and_listen(command)
    if total:
        with open(total, "a") as file:
            file.writelines(json.dumps(skip) + "\n" for skip in skips)
    elif (refused := report(skips)) and os.environ.get("CI") == "true":
        print(f"FAILED: CI=true, and tests/{ALLOWED.name} lacks {refused} of these skips")
        return status or 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) if sys.argv[1:] else __doc__)
