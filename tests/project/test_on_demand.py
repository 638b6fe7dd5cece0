"""No op of a family that is linked on demand can be made without its kernels."""

import re

import pytest
from wick_api import ROOT

CPU = ROOT / "libtensor/cpu"
FOLDERS = ["libtensor", "autograd", "nn", "optim", "io", "trace", "plan", "lora"]
FOLDERS += ["onnx_export", "onnx_import", "quantize"]

# These make an op of the family only from another, whose maker has linked the kernels.
DERIVING = {
    "attention": ["autograd/rules/attention.c"],
    "conv": ["autograd/rules/conv.c"],
    "grid": ["autograd/rules/resample.c"],
    "integer": ["autograd/rules/blocks.c", "autograd/rules/levels.c", "trace/passes/quantized*.c"],
    "recurrent": ["autograd/rules/recurrent.c"],
    "resize": ["autograd/rules/resample.c"],
}

# What comes before an op that is only looked for: a comparison, a table's row, or a search.
LOOKING = re.compile(
    r"([=!]=\s*|\{|\b(IS_ONE_OF|made_by|made_only_for|read_conv_opts|trace_fold_constants)"
    r"\([^();]*)$"
)


def tables_by_family():
    text = (CPU / "vector/on_demand.def").read_text()
    families = dict(re.findall(r"^FAMILY\((\w+),(.*)", text, re.M))
    families["integer"] = (CPU / "integer/tables.def").read_text()
    return {name: re.findall(r"TABLE\((\w+)\)", tables) for name, tables in families.items()}


def ops_of(family):
    folder = CPU / ("integer" if family == "integer" else "vector")
    code = "".join(path.read_text() for path in folder.glob("*.c"))
    tables = "|".join(tables_by_family()[family])
    rows = "".join(
        re.findall(rf"PER_VARIANT\((?:{tables})\)\[\] = \{{(.*?)^\}};", code, re.S | re.M)
    )
    return re.findall(r"\{&(\w+_op)\b", rows)


@pytest.mark.parametrize("family", tables_by_family())
def test_whatever_makes_an_op_links_its_kernels(family):
    mention = re.compile(rf"&({'|'.join(ops_of(family))})\b")
    deriving = {path for pattern in DERIVING.get(family, []) for path in ROOT.glob(pattern)}
    makers, bare = 0, []
    for path in {path for folder in FOLDERS for path in (ROOT / folder).rglob("*.c")} - deriving:
        code = path.read_text()
        for found in mention.finditer(code):
            before = code[max(found.start() - 200, 0) : found.start()]
            if before.endswith(f"with_{family}_kernels("):
                makers += 1
            elif not LOOKING.search(before):
                bare.append(f"{found[1]} in {path.relative_to(ROOT)}")
    assert makers > 0
    assert not bare, f"pass these through with_{family}_kernels"
