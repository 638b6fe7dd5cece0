"""The docs name only what exists. scripts/compile_docs.py compiles their C."""

import os
import re
import subprocess
import sys

import onnx
import pytest
from versus_onnxruntime import OPSETS
from wick_api import BUILD, ROOT, wk

from samples import SAMPLES

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
DECLARED = {name for h in ROOT.glob("include/**/*.h") for name in re.findall(r"\w+", h.read_text())}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_public_names_are_in_the_headers(page):
    names = set(re.findall(r"\b(?:wk_[a-z]\w*|WK_\w+)\b(?!\*)", page.read_text()))
    assert names - DECLARED - {"wk_onnx"} == set()  # which is the schema's package


def test_pytorchs_names_and_the_options_are_in_the_headers():
    page = (ROOT / "docs/pytorch.md").read_text()
    names = set(re.findall(r"`\.(\w+)", page))
    for same_names in re.findall(r"^\| `[^|]*\.h` \|([^|]*)\|", page, re.M):
        names |= {f"wk_{name}" for name in re.findall(r"`([a-z]\w*)`", same_names)}
    assert len(names) > 200
    assert names - DECLARED == set()


@each_page
def test_links_and_paths_lead_somewhere(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", text):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
    for path in re.findall(r"`((?:examples|scripts|include|tests|cmake)/[\w./-]*)[` ]", text):
        assert (ROOT / path).exists()


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\(docs/([\w.-]+)", PAGES[0].read_text()))
    assert linked == {page.name for page in PAGES[1:]}


def test_the_python_of_the_bindings_page_prints_what_it_says():
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/bindings.md").read_text(), re.S)[1]
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"LD_LIBRARY_PATH": str(BUILD)}, text=True
    )
    assert printed == re.search(r"  # (.*\n)", code)[1]


def exports_from(samples, stated, path, dynamic):
    """Tries only the stated opset and the one before, since trying them all is slow."""

    def all_export(opset):
        return not any(sample.export(path, opset, dynamic) for sample in samples)

    if not samples or stated in ("", "never"):
        return stated == ("never" if samples else "") and not (samples and all_export(OPSETS[-1]))
    return all_export(int(stated)) and (int(stated) == OPSETS[0] or not all_export(int(stated) - 1))


def test_the_table_of_opsets_is_current(quick_path):
    """If it is not, the top of scripts/opset_table.py says how to write it again."""
    page, path = (ROOT / "docs/opsets.md").read_text(), quick_path
    rows = re.findall(r"^\| (\w+) \| (\w+) \| (\w*) \| (.*) \|$", page, re.M)
    assert [row[0] for row in rows] == sorted({sample.name for sample in SAMPLES})
    for name, fixed, dynamic, operators in rows:
        samples, found = [sample for sample in SAMPLES if sample.name == name], set()
        with wk.scope():
            assert exports_from(samples, fixed, path, False), name
            assert exports_from([s for s in samples if s.has_dynamic_axes], dynamic, path, True), (
                name
            )
            for sample in samples:
                assert not sample.export(path, 17, False)
                found |= {node.op_type for node in onnx.load(path).graph.node}
        assert sorted(found) == operators.split(), name
