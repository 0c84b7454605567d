"""Writes each C and C++ example of the manual into a folder, as a program, and lists the files.

An example with no `main` becomes the body of one, below the usual headers.
"""

import re
import sys
from pathlib import Path

HEADERS = {"c": ["stdio.h", "mapmoor.h"], "cpp": ["cstdio", "vector", "mapmoor.hpp"]}
source, folder = map(Path, sys.argv[1:])

for page in [source / "README.md", *sorted(source.glob("docs/*.md"))]:
    examples = re.findall(r"^```(c|cpp)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    for number, (language, code) in enumerate(examples, 1):
        if "main(" not in code:
            includes = re.findall(r"#include <(.*)>", code) + HEADERS[language]
            body = re.sub(r"#include.*", "", code)
            if "MPI_" in code:
                includes, body = ["mpi.h", *includes], f"MPI_Init(0, 0);\n{body}MPI_Finalize();\n"
            code = "".join(f"#include <{name}>\n" for name in includes)
            code += f"int main(void) {{\n{body}return 0;\n}}\n"
        path = folder / f"{page.stem}_{number}.{language}"
        if not path.exists() or path.read_text() != code:
            path.write_text(code)
        print(path, end=";")
