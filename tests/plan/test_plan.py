"""Plans of random programs and of ONNX's conformance cases, and folded batch norms in exports."""

import random
import re
import subprocess

import conformance
import numpy as np
import pytest
import random_programs as programs
from program_steps import PLAIN_KINDS, READS
from python_models import module_of
from versus_onnxruntime import assert_same_results, load_checked, open_session
from wick_api import BUILD, WickError, from_numpy, to_numpy, wk


def assert_close(outputs, expected, what):
    for output, wanted in zip(outputs, expected, strict=True):
        actual = to_numpy(output)
        assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape), what
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(actual, wanted, rtol=1e-3, atol=1e-5, err_msg=what)
        else:
            np.testing.assert_array_equal(actual, wanted, err_msg=what)


REFUSALS = ["cannot be recorded or traced", "wk_chunk", "gradient of wk_while", "max_data_size"]
DYNAMIC = {"inputs": "a[n=0..9, m=0..12], b[n, m, 3], c[m]", "max_data_size": 150}


def check_program(program, all_sizes, options):
    model = module_of(lambda *inputs: programs.run(program, inputs))
    examples = [wk.flip(x, (0,)) for x in programs.inputs_for(all_sizes[0])]
    plan = wk.plan_module(
        model, programs.inputs_for(all_sizes[0]) if options else examples, **options
    )
    for sizes in all_sizes:
        try:
            expected = list(map(to_numpy, programs.run(program, programs.inputs_for(sizes))))
        except WickError:
            continue
        outputs = wk.plan_forward(plan, programs.inputs_for(sizes))
        assert_close(outputs, expected, f"{sizes}\n{programs.listing(program)}")


@pytest.mark.parametrize(
    ("kinds", "all_sizes", "options"),
    [
        ([*PLAIN_KINDS, READS], [(4, 6)], {}),
        (programs.ALL_KINDS, [(4, 6), (9, 12), (1, 1), (0, 5), (7, 2), (2, 11)], DYNAMIC),
    ],
)
def test_random_programs(kinds, all_sizes, options):
    refused, count = 0, programs.COUNT // (4 if options else 1)
    for index in range(count):
        draw = random.Random(f"plan {programs.SEED} {index}")
        program = programs.random_program(draw, kinds, all_sizes[:2])
        try:
            with wk.scope():
                check_program(program, all_sizes, options)
        except WickError as error:
            causes = REFUSALS if options else REFUSALS[:1]
            assert any(cause in str(error) for cause in causes), programs.listing(program)
            refused += 1
    assert refused <= (0.1 if options else 0.05) * count


def check_case(case, variable_kinds):
    """Inputs of other kinds are constants. Integers are often sizes."""
    module = wk.import_onnx(case / "model.onnx")
    arrays = conformance.read_tensors(case / "test_data_set_0", "input")
    inputs = [from_numpy(x) for x in arrays]
    places = [i for i, x in enumerate(arrays) if x.dtype.kind in variable_kinds]

    def forward(*variables):
        given = dict(zip(places, variables, strict=True))
        return wk.forward_multi(module, [given.get(i, x) for i, x in enumerate(inputs)])

    variables = [inputs[i] for i in places]
    plan = wk.plan_module(module_of(forward), variables, max_data_size=12)
    outputs = wk.plan_forward(plan, variables)
    assert_close(outputs, conformance.read_tensors(case / "test_data_set_0", "output"), case.name)


@pytest.mark.parametrize(("variable_kinds", "most_refused"), [("f", 0.1), ("fiub", 0.2)])
def test_conformance_cases_are_right_or_refused(variable_kinds, most_refused):
    cases = conformance.PASSING_CASES
    refused = []
    for case in cases:
        try:
            with wk.scope():
                check_case(case, variable_kinds)
        except WickError as error:
            assert error.status == wk.ERROR_TRACE or "other branch" in str(error), (
                f"{case.name}: {error}"
            )
            refused.append(case.name)

    assert len(refused) < most_refused * len(cases), refused


def normalized_layers():
    layers = [wk.nn_conv2d(2, 4, (3,), padding=(1,), bias=False), wk.nn_batch_norm2d(4)]
    layers += [wk.nn_relu(), wk.nn_batch_norm2d(4)]
    layers += [wk.nn_conv_transpose2d(4, 6, (2,), groups=2), wk.nn_batch_norm2d(6, affine=False)]
    layers += [wk.nn_adaptive_avg_pool2d((1,)), wk.nn_flatten(1, -1)]
    model = wk.nn_sequential([*layers, wk.nn_linear(6, 3), wk.nn_batch_norm1d(3)])
    for name in "1.weight", "1.bias", "9.weight", "9.bias":
        wk.uniform_(wk.detach(wk.get_parameter(model, name)), -2, 2, None)
    wk.forward(model, wk.randn((3, 2, 4, 4)))
    return model


@pytest.mark.parametrize("opset", [9, 17])
def test_export_folds_batch_norms(opset, tmp_path):
    model, path = normalized_layers(), tmp_path / "folded.onnx"
    options = {"opset": opset, "inputs": "image[n, _, m, _]", "fold_batch_norm": True}
    wk.export_onnx(model, [wk.randn((2, 2, 5, 4))], path, **options)
    graph = load_checked(path).graph
    assert [node.op_type for node in graph.node].count("BatchNormalization") == 1  # after the ReLU
    names = {x.name for x in graph.initializer if re.match(r"[^3]\.", x.name)}
    assert names == {f"{layer}.{role}" for layer in (0, 4, 8) for role in ("weight", "bias")}
    wk.eval(model)
    for shape in (1, 2, 3, 4), (5, 2, 9, 4):
        x = wk.randn(shape)
        assert_same_results(open_session(path), [x], [wk.forward(model, x)])


def test_streaming_lstm_example():
    printed = subprocess.check_output([BUILD / "examples" / "streaming_lstm"], text=True)
    before, after, difference = map(float, re.findall(r": (\S+)", printed))
    assert after < before / 3
    assert difference < 1e-4


def test_the_program_runs_a_plan(tmp_path):
    model, x = normalized_layers(), wk.randn((2, 2, 5, 4))
    wk.export_onnx(model, [x], tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", to_numpy(x))
    command = [BUILD / "wick", "run", "m.onnx", "--inputs", "x.npy", "--outputs", "y.npy", "--plan"]
    subprocess.check_call(command, cwd=tmp_path)
    (expected,) = open_session(tmp_path / "m.onnx").run(None, {"input": to_numpy(x)})
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), expected, rtol=1e-4, atol=1e-5)


def test_streaming_amp_example():
    printed = subprocess.check_output([BUILD / "examples" / "streaming_amp"], text=True)
    dry, streamed, difference = map(float, re.findall(r": (\S+)", printed))
    assert streamed < dry / 10
    assert difference < 1e-4
