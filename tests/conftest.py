import ast
import functools
import gc
import locale
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from wick_api import ROOT, wk

IMPORT_FOLDERS = [ROOT / "tests/support", ROOT / "bench"]


def pytest_addoption(parser):
    parser.addoption(
        "--torch",
        choices=["only", "without"],
        help="run only the files that import PyTorch, or only the others",
    )
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


@functools.cache
def imported_names(path):
    names = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.add(node.module.partition(".")[0])
    return names


def imports_torch(path, seen):
    """Whether a file imports PyTorch, itself or through a helper module."""
    names = imported_names(path)
    helpers = [folder / f"{name}.py" for name in names - seen for folder in IMPORT_FOLDERS]
    return bool(names & {"torch", "torchvision"}) or any(
        imports_torch(helper, seen | names) for helper in helpers if helper.exists()
    )


def pytest_ignore_collect(collection_path, config):
    choice = config.getoption("--torch")
    if choice and collection_path.match("test_*.py"):
        return imports_torch(collection_path, set()) != (choice == "only") or None
    return None


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is collected lives to the end, so the garbage collector need not walk it at all."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(autouse=True)
def scope():
    """Seeds too, so that no test depends on those that its worker ran before it."""
    wk.seed(0)
    with wk.scope():
        yield


@pytest.fixture
def comma_locale(tmp_path, monkeypatch):
    """Puts the process in a locale in which printf and strtod use a decimal comma."""
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"], check=True)
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    before = locale.setlocale(locale.LC_NUMERIC)
    locale.setlocale(locale.LC_NUMERIC, "de_DE")
    yield
    locale.setlocale(locale.LC_NUMERIC, before)


@pytest.fixture
def path(tmp_path):
    """Where a test exports its model."""
    return str(tmp_path / "model.onnx")


@pytest.fixture
def quick_path(request):
    """The same for a test that exports many small files. Each export waits for the disk, so this
    one is in memory where the system allows. It stays if the test fails."""
    folder = Path(tempfile.mkdtemp(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None))
    failures = request.session.testsfailed
    yield folder / "model.onnx"
    if request.session.testsfailed == failures:
        shutil.rmtree(folder)
