"""Each conformance case of onnx, copied to its own opset and to others."""

import numpy as np
import onnx
import pytest
from conformance import FAILING, cases_of, is_plain, read_tensors
from onnxruntime.capi import onnxruntime_pybind11_state as runtime
from versus_onnxruntime import HIGHEST_RUNNABLE_OPSET, meaning, open_session
from wick_api import WickError, wk

CASES = cases_of("node") + cases_of("pytorch-converted") + cases_of("pytorch-operator")
OPSETS = [7, 9, 10, 11, 12, 13, 17, 18, 21, HIGHEST_RUNNABLE_OPSET]
RUNTIME_ERRORS = (
    runtime.Fail,
    runtime.NotImplemented,
    runtime.InvalidGraph,
    runtime.InvalidArgument,
    runtime.RuntimeException,
)


def own_opset(model):
    return next((opset.version for opset in model.opset_import if not opset.domain), 17)


def copied(module, path, opset):
    """The copy, or None if the module had to be traced or was refused."""
    try:
        wk.export_onnx(module, [], path, opset=opset, mode=wk.TRACE_AS_IS)
    except WickError:
        return None
    model = onnx.load(path)
    is_traced = any(node.name.endswith(f"/{node.op_type}") for node in model.graph.node)
    return None if is_traced else model


def is_valid(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def matches(path, inputs, results):
    """Whether ONNX Runtime gives the expected results, or None if it cannot run the file."""
    try:
        session = open_session(str(path))
        names = [value.name for value in session.get_inputs()]
        outputs = session.run(None, dict(zip(names, inputs, strict=True)))
    except RUNTIME_ERRORS as error:
        if isinstance(error, runtime.NotImplemented):
            return None
        return False
    return all(
        (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        and np.allclose(actual, expected, rtol=2e-3, atol=1e-4, equal_nan=True)
        for actual, expected in zip(outputs, results, strict=True)
    )


def computation(graph):
    """What each node but the constants is, reads and gives."""
    return [
        (node.op_type, node.domain, list(node.input), list(node.output))
        + tuple(a for a in node.attribute if a.type not in (a.GRAPH, a.TENSOR))
        for node in graph.node
        if node.op_type != "Constant"
    ]


@pytest.mark.parametrize("case", cases_of("node"), ids=lambda case: case.name)
def test_own_opset_keeps_the_nodes(case, quick_path):
    original = onnx.load(case / "model.onnx")
    opset = own_opset(original)
    module = wk.import_onnx(case / "model.onnx", allow_unsupported=True)
    wk.export_onnx(module, [], quick_path, opset=max(opset, 7), mode=wk.TRACE_AS_IS)
    result = onnx.load(quick_path)
    assert is_valid(result) or not is_valid(original)
    assert (result.graph.input, result.graph.output) == (
        original.graph.input,
        original.graph.output,
    )
    if opset >= 7:
        nodes = computation(original.graph)
        assert all(node in nodes for node in computation(result.graph))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_other_opsets_give_the_same(case, quick_path):
    original = onnx.load(case / "model.onnx")
    was_valid = is_valid(original)
    is_comparable = is_plain(case) and case.name not in FAILING
    if is_comparable:
        data = [read_tensors(case / "test_data_set_0", role) for role in ("input", "output")]
        is_comparable = matches(case / "model.onnx", *data) is not False
    judged = set()
    module = wk.import_onnx(case / "model.onnx", allow_unsupported=True)
    for opset in OPSETS:
        if result := copied(module, quick_path, opset):
            if was_valid:
                onnx.checker.check_model(quick_path, full_check=True)
            if is_comparable and (written := meaning(result)) not in judged:
                judged.add(written)
                assert matches(quick_path, *data) is not False, opset
        elif opset >= own_opset(original) >= 7 and case.name != "test_scan_sum":  # of opset 8
            pytest.fail(f"it was not copied to opset {opset}")
