"""Compiles each ```c block of README.md and docs/*.md, or of the pages that are named.

usage: python3 scripts/compile_docs.py [PAGE...]

A block that defines main is a program, and is compiled as it is. Any other is a fragment. It gets
the headers, the variables of GIVEN, and whatever the page's earlier fragments declare.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from public_headers import INCLUDE, ROOT

COMPILER = ["mpicc", "-std=c11", "-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
FRAGMENT_FLAGS = ["-Wno-unused", "-Wno-unused-parameter"]
HEADERS = "math.h stdio.h stdlib.h string.h wick/data.h wick/distributed.h wick/wick.h"

# What a fragment may use without declaring it.
GIVEN = """
    wk_module *net, *model, *body, *head;
    wk_optimizer *adam, *optimizer;
    wk_tensor *x, *y, *images, *labels, *loss, *lengths, *piece, *h, *c;
    wk_loader *loader;
    wk_metrics *metrics;
    wk_process_group *group;
    double best_loss;
    int step, steps, argc;
    char **argv;
"""

BLOCK = re.compile(r"^( *)```c\n(.*?)^\1```$", re.S | re.M)

# What cannot stand inside a function: a directive, a type, or a function with its body.
DEFINITION = re.compile(
    r"^(?:#.*|typedef [^;{]*(?:\{(?s:.*?)^\}.*|;)|\w[^;{}=]*\)\n\{\n(?s:.*?)^\})$", re.M
)


def blocks_of(page: Path) -> Iterator[tuple[int, str]]:
    """The number of each block's first line, and its code."""
    text = page.read_text()
    for block in BLOCK.finditer(text):
        code = re.sub(f"^{block[1]}", "", block[2], flags=re.M)
        yield text.count("\n", 0, block.start(2)) + 1, code


def join_fragments(page: Path, fragments: list[tuple[int, str]]) -> str:
    """Each fragment's statements go in a block inside that of the one before."""
    definitions = [f"#include <{header}>" for header in HEADERS.split()]
    statements = ["int run_fragments(void) {", GIVEN]
    for line, code in fragments:
        for found in DEFINITION.finditer(code):
            start = line + code.count("\n", 0, found.start())
            definitions += [f'#line {start} "{page}"', found[0]]
        rest = DEFINITION.sub(lambda found: "\n" * found[0].count("\n"), code)
        statements += ["{", f'#line {line} "{page}"', rest]
    return "\n".join([*definitions, *statements, "}" * len(fragments), "return 0; }\n"])


def compiles(source: str, flags: list[str]) -> bool:
    command = [*COMPILER, *flags, f"-I{INCLUDE}", "-x", "c", "-"]
    return subprocess.run(command, input=source, text=True).returncode == 0


def check_page(page: Path) -> bool:
    results, fragments = [], []
    for line, code in blocks_of(page):
        if re.search(r"^int main\(", code, re.M):
            results.append(compiles(f'#line {line} "{page}"\n{code}', []))
        else:
            fragments.append((line, code))
    return compiles(join_fragments(page, fragments), FRAGMENT_FLAGS) and all(results)


def main() -> None:
    pages = [*map(Path, sys.argv[1:])] or [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
    if failed := [page.name for page in pages if not check_page(page)]:
        sys.exit(f"Code does not compile in {', '.join(failed)}")
    print(f"Compiled {sum(len([*blocks_of(page)]) for page in pages)} blocks")


if __name__ == "__main__":
    main()
