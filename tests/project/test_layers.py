"""A folder uses only the folders before it, judged from #include lines and from symbols."""

import functools
import json
import re
import subprocess
from pathlib import Path

import pytest
from wick_api import BUILD, ROOT

CORE = ["libtensor", "autograd", "nn", "optim", "io", "trace", "onnx_format"]
CORE += ["plan", "lora", "onnx_export", "onnx_import", "quantize"]
CLIENTS = ["data", "dist", "samples", "cli", "examples", "bench"]  # these have the public API alone
LAYERS = CORE + CLIENTS
HEADERS = sorted((ROOT / "include").rglob("*.h"))


def symbols(files, *flags):
    lines = subprocess.check_output(["nm", "-P", *flags, *files], text=True).splitlines()
    return {line.split()[0] for line in lines if line and not line.endswith(":")}


@functools.cache
def objects():
    """The object files of each folder that is built."""
    found = {}
    for unit in json.loads((BUILD / "compile_commands.json").read_text()):
        source = Path(unit["file"]).resolve()
        output = re.search(r" -o (\S+)", unit["command"])[1]
        path = Path(unit["directory"], output)
        if source.is_relative_to(ROOT) and source.relative_to(ROOT).parts[0] in LAYERS:
            found.setdefault(source.relative_to(ROOT).parts[0], []).append(path)
    return found


@functools.cache
def definers():
    """The first folder that defines each global symbol."""
    built = [folder for folder in reversed(LAYERS) if folder in objects()]
    return {
        s: folder for folder in built for s in symbols(objects()[folder], "-g", "--defined-only")
    }


def functions_in(header):
    code = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.S)
    api = "".join(re.findall(r"^WK_BEGIN_API$(.*?)^WK_END_API$", code, re.S | re.M))
    api = re.sub(r"^#(.*\\\n)*.*", "", api, flags=re.M)
    return set(re.findall(r"\b(wk_\w+)\((?!\*)", api))


@functools.cache
def owners(header):
    return {definers().get(name, "nowhere") for name in functions_in(header)}


def included_headers(path):
    return [
        ROOT / "include" / name for name in re.findall(r"#include <(wick/.*)>", path.read_text())
    ]


@functools.cache
def needed_folders(path):
    """The owners of the public headers that a file includes, directly or not."""
    return {f for header in included_headers(path) for f in owners(header) | needed_folders(header)}


def allowed_for(folder):
    return set(LAYERS[: LAYERS.index(folder) + 1])


def test_each_public_header_belongs_to_one_folder():
    for header in HEADERS:
        assert "nowhere" not in owners(header), f"{header.name} declares what is not defined"
        assert len(owners(header)) <= 1, f"{header.name} is defined in {owners(header)}"
        for folder in owners(header):
            assert needed_folders(header) <= allowed_for(folder), header.name


@pytest.mark.parametrize("folder", [folder for folder in LAYERS if (ROOT / folder).exists()])
def test_includes(folder):
    for path in (ROOT / folder).rglob("*.[ch]"):
        internal = set(re.findall(r'#include "([^"/]+)/', path.read_text()))
        assert internal <= (allowed_for(folder) if folder in CORE else {folder, "samples"}), path
        assert needed_folders(path) <= allowed_for(folder), path


@pytest.mark.parametrize("folder", objects())
def test_undefined_symbols(folder):
    used = symbols(objects()[folder], "-u") - symbols(objects()[folder], "-g", "--defined-only")
    ours = {name: definers()[name] for name in used if name in definers()}
    assert {name for name, owner in ours.items() if owner not in allowed_for(folder)} == set()
    if folder in CLIENTS:
        internal = {name for name, owner in ours.items() if owner != "samples"}
        assert {name for name in internal if not name.startswith("wk_")} == set()


def test_the_libraries_export_exactly_the_public_functions():
    declared = {name for header in HEADERS for name in functions_in(header)}
    assert symbols(BUILD.glob("libwick*.so"), "-D", "--defined-only") == declared
    assert symbols(BUILD.glob("libwick*.a"), "-g", "--defined-only") == declared


def test_no_two_internal_headers_share_a_name():
    names = [path.name for folder in LAYERS for path in (ROOT / folder).rglob("*.h")]
    assert {name for name in names if names.count(name) > 1} == set()
