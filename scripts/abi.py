"""Compares the binary interface with its record in tests/package/abi.txt.

usage: python3 scripts/abi.py [--update]

It fails if a recorded function, field or constant is gone or different, or if the libraries in
build/ (or WICK_BUILD) do not export just what the headers declare. --update rewrites the record.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from public_headers import INCLUDE, ROOT, Header, bare, is_function, name_of, read_headers

BUILD = Path(os.environ.get("WICK_BUILD", ROOT / "build"))
LIBRARIES = ["libwick.so", "libwick_data.so", "libwick_mpi.so"]
RECORD = ROOT / "tests/package/abi.txt"
PREFACE = (
    "# wick's binary interface on 64-bit Linux. `python3 scripts/abi.py --update` writes it.\n"
)

Interface = dict[str, str]  # from "KIND NAME" to what must stay the same
Fact = tuple[str, str, str]  # that key, a text, and a C expression whose value follows the text


def type_of(declaration: str, name: str) -> str:
    """The declaration without its own name or those of its parameters."""
    text = re.sub(rf" ?\b{name}\b", "", declaration.removeprefix("typedef "), count=1)
    return re.sub(r"(?:(?<=\w) |(?<=\*))\w+(?=,|\)$)", "", text)


def fields_of(body: str) -> Iterator[str]:
    """One declaration for each field, also where several share a line."""
    for line in filter(None, map(str.strip, body.split(";"))):
        first, *others = [line] if "(" in line else line.split(", ")
        yield first
        base = re.sub(r"\**\w+(\[.*\])?$", "", first)
        yield from (base + other for other in others)


def facts_of(declaration: str) -> Iterator[Fact]:
    text, name = bare(declaration), name_of(declaration)
    if is_function(declaration):
        yield f"function {name}", type_of(text, name), ""
    elif found := re.match(r"(?:typedef )?enum.*\{(.*)\}", text):
        for constant in re.findall(r"(\w+)[^,]*", found[1]):
            yield f"constant {constant}", "", constant
    elif found := re.match(r"typedef struct.*\{(.*)\}", text):
        kind = "options" if "struct_size" in text else "struct"
        yield f"{kind} {name}", "size", f"sizeof({name})"
        for field in fields_of(found[1]):
            member = name_of(re.sub(r"\[.*\]| ?\*+(?=\w+(\[|$))", " ", field))
            yield (
                f"field {name}.{member}",
                f"{type_of(field, member)} at",
                f"offsetof({name}, {member})",
            )
    elif text.startswith("typedef"):
        yield f"type {name}", type_of(text, name), ""
    elif text.startswith(f"#define {name} "):
        yield f"constant {name}", "", name


def current_interface(headers: list[Header]) -> Interface:
    """Has the compiler work out the sizes, offsets and values."""
    lines = [f"#include <{header.name}>" for header in headers]
    lines += ["#include <stdio.h>", "int main(void) {"]
    for declaration in (d for h in headers for p in h.paragraphs for d in p.declarations):
        for key, text, value in facts_of(declaration):
            line = f"{key}: {text}".strip()
            lines.append(
                f'printf("{line} %lld\\n", (long long)({value}));' if value else f'puts("{line}");'
            )
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "interface")
        command = ["mpicc", f"-I{INCLUDE}", "-x", "c", "-", "-o", str(program)]
        subprocess.run(command, input="\n".join([*lines, "}"]), text=True, check=True)
        return parse(subprocess.check_output([program], text=True))


def parse(text: str) -> Interface:
    return dict(re.findall(r"^(\w+ \S+): (.*)$", text, re.M))


def last_number(value: str) -> int:
    return int(value.split()[-1])


def breaking_changes(old: Interface, new: Interface) -> Iterator[str]:
    for key, value in old.items():
        if key not in new:
            yield f"{key} was removed"
        elif new[key] != value and not (
            key.startswith("options") and last_number(new[key]) > last_number(value)
        ):
            yield f"{key} was `{value}`, and is `{new[key]}`"
    # An old program's struct_size covers its padding, whose bytes may hold anything.
    for key in sorted(new.keys() - old.keys()):
        if found := re.match(r"field (\w+)", key):
            size = old.get(f"options {found[1]}") or old.get(f"struct {found[1]}")
            if size and last_number(new[key]) < last_number(size):
                yield f"{key} is new, but lies within the old {size}"


def export_faults(interface: Interface) -> Iterator[str]:
    command = [
        "nm",
        "-j",
        "--dynamic",
        "--defined-only",
        *(str(BUILD / name) for name in LIBRARIES),
    ]
    exported = set(re.findall(r"^\w+$", subprocess.check_output(command, text=True), re.M))
    declared = {key.split()[1] for key in interface if key.startswith("function")}
    yield from (f"{name} is declared but not exported" for name in sorted(declared - exported))
    yield from (f"{name} is exported but not declared" for name in sorted(exported - declared))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--update", action="store_true")
    interface = current_interface(read_headers())
    if parser.parse_args().update:
        ordered = sorted(interface, key=lambda key: key.split()[1].partition(".")[0])
        RECORD.write_text(PREFACE + "".join(f"{key}: {interface[key]}\n" for key in ordered))
        return
    recorded = parse(RECORD.read_text())
    if faults := [*breaking_changes(recorded, interface), *export_faults(interface)]:
        sys.exit("\n".join(faults))
    print(f"The {len(recorded)} recorded items of the interface hold")
    if added := interface.keys() - recorded.keys():
        print(f"{len(added)} are new; --update records them")


if __name__ == "__main__":
    main()
