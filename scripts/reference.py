"""Prints the C reference, docs/reference.md, from include/mapmoor.h."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

HEADER = Path(__file__).resolve().parents[1] / "include/mapmoor.h"
# Each section's title, its guide, and the names that belong to it.
SECTIONS = (
    ("Loader", "loader.md", "loader"),
    ("Shared memory", "shm.md", "shm|max_ranks|unique_name"),
    ("Segments", "segment.md", "segment|token"),
    ("Queues", "queue.md", "queue"),
    ("The cache", "cache.md", "cache"),
    ("Arenas", "arena.md", "arena"),
    ("Shared file pointer", "sharedfp.md", "sharedfp"),
    ("Huge pages", "hugepage.md", "huge|backing"),
)


@dataclass
class Item:
    name: str
    comment: str
    code: str


def items(header: str) -> Iterator[Item]:
    """Each declaration of the header is a paragraph that starts with its comment."""
    for comment, code in re.findall(r"^((?://.*\n)+)([^/\n].*(?:\n.+)*)", header, re.MULTILINE):
        patterns = (r"#define (\w+)", r"^typedef.*\(\*(\w+)\)", r"(\w+);\Z", r"(\w+)\(")
        name = next(found[1] for pattern in patterns if (found := re.search(pattern, code)))
        yield Item(name, " ".join(line[3:] for line in comment.splitlines()), code)


def section(title: str, members: list[Item]) -> Iterator[str]:
    yield title
    rows = ["| Constant | Value | Meaning |", "|---|---|---|"]
    for item in members:
        if item.code.startswith("#define"):
            rows.append(f"| `{item.name}` | {item.code.split()[2]} | {item.comment} |")
        else:
            yield f"### {item.name}\n\n```h\n{item.code}\n```\n\n{item.comment}"
    yield "### Constants\n\n" + "\n".join(rows)


def page(header: str) -> Iterator[str]:
    yield "# C reference\n\n`make header` generates this page from `mapmoor.h`."
    yield "\n".join(re.findall(r"^// ([- ] .*)", header[: header.index("#ifndef")], re.MULTILINE))
    parts: dict[str, list[Item]] = {"## Common": []}
    for item in items(header):
        titles = (
            f"## [{title}]({guide})"
            for title, guide, names in SECTIONS
            if re.match(f"mapmoor_({names})", item.name, re.IGNORECASE)
        )
        parts.setdefault(next(titles, "## Common"), []).append(item)
    for title in ["## Common", *(f"## [{title}]({guide})" for title, guide, _ in SECTIONS)]:
        yield from section(title, parts[title])


if __name__ == "__main__":
    print(*page(HEADER.read_text(encoding="utf-8")), sep="\n\n")
