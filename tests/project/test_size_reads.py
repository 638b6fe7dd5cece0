"""No op, rule, layer, operator or symbolic takes a size that may be dynamic for an integer.

A size is an integer only in `sizes`, `numel` and `concrete`, and through the few functions below.
Those may appear in an op's `infer`, in checks, in messages, and in what only such code calls. All
else must use extents (libtensor/tensor/extent.h). Reading one with read_extent or wk_size is safe,
since a trace sees that; tests/onnx_export/test_export_samples.py fails if a sample needs it.
"""

import re

import pytest
from wick_api import ROOT

FOLDERS = [
    "libtensor/ops",
    "autograd",
    "nn/layers",
    "onnx_export/symbolics",
    "onnx_import/operators",
]
HELPERS_OF_SYMBOLICS = ["common_nodes.c", "positions.c", "reshape.c", "term.c"]
RAW_READ = re.compile(
    r"->sizes\b(?!\.|,|\))|->numel\b|[.>]concrete\b|->dynamic_dims\b"
    r"|\b(shape_of|onnx_shape|concrete_dims|same_shape|same_layout|broadcast_shapes)\("
    r"|\b(x|input|weight)->sizes\b"
)
MAY_READ = re.compile(r"(infer|check|describe)_\w+")
MESSAGE = re.compile(r"\b(fail|fail_null|record_error|refuse|refuse_node|warn)\(")
FUNCTION = re.compile(r"^(static )?[a-z][^\n;{}=]*?\b(\w+)\([^;{]*\)\n\{\n(.*?)^\}$", re.S | re.M)

# Each of these gives its result to kernels or to `infer` alone, or never runs under a trace.
EXEMPT = {
    "libtensor/ops/creation.c": {"wk_from_array", "new_like"},  # the second is never traced
    "libtensor/ops/conv_axis.c": {"conv_axis_of"},
    "libtensor/ops/dynamic.c": {"extent_tensor"},  # of a fixed size
    "onnx_export/common_nodes.c": {"onnx_cast"},  # of a constant
    "onnx_import/operators/window.c": {"read_window_over"},  # for kernels; a trace has the rule
    "libtensor/ops/loss.c": {"warn_of_broadcast"},  # it has no result
    "libtensor/ops/recurrent.c": {"recurrent_sizes_of"},
    "libtensor/ops/pool_windows.c": {"pool_window", "pooled_sizes"},  # and tables of fixed axes
    "libtensor/ops/resample_windows.c": {"result_count"},  # likewise
    "libtensor/ops/view_slice.c": {"resolve_slice"},
}


def without_messages(code):
    while found := MESSAGE.search(code):
        end, depth = found.end(), 1
        while depth:
            depth += (code[end] == "(") - (code[end] == ")")
            end += 1
        code = code[: found.start()] + code[end:]
    return code


def raw_readers(source, exempt=()):
    """The functions that read raw sizes, and can be reached from code that may not."""
    code = re.sub(r'/\*.*?\*/|"(?:[^"\\\n]|\\.)*"', "", source, flags=re.S)
    functions = {m[2]: (bool(m[1]), m[3]) for m in FUNCTION.finditer(code)}
    functions["(macros and tables)"] = (False, FUNCTION.sub("", code))
    allowed = {name for name in functions if MAY_READ.fullmatch(name) or name in exempt}
    words = {name: set(re.findall(r"\w+", body)) for name, (_, body) in functions.items()}
    for _ in functions:
        for name, (is_static, _) in functions.items():
            users = {user for user in functions if name in words[user]}
            if is_static and users and users - {name} <= allowed:
                allowed.add(name)
    return sorted(
        name
        for name, (_, body) in functions.items()
        if name not in allowed and RAW_READ.search(without_messages(body))
    )


PATHS = [path for folder in FOLDERS for path in sorted((ROOT / folder).rglob("*.[ch]"))]
PATHS += [ROOT / "onnx_export" / name for name in HELPERS_OF_SYMBOLICS]


@pytest.mark.parametrize("name", [str(path.relative_to(ROOT)) for path in PATHS])
def test_sizes_are_read_as_extents(name):
    assert raw_readers((ROOT / name).read_text(), EXEMPT.get(name, ())) == []


def test_a_raw_read_is_found():
    source = """
static int64_t rows(const wk_tensor *x)
{
    return x->sizes[0];
}

static bool infer_twice(op_call *call)
{
    return describe_output(call, 0, WK_INT64, WK_DIMS(2 * rows(call->inputs[0])));
}

wk_tensor *wk_scaled(wk_tensor *x)
{
    return x ? wk_div(x, wk_scalar(%s)) : fail_null(WK_ERROR_SHAPE, "%%d", x->sizes[0]);
}
"""
    assert raw_readers(source % "2") == []
    assert raw_readers(source % "rows(x)") == ["rows"]
    assert raw_readers(source % "extent_of(x, 0).concrete") == ["wk_scaled"]
