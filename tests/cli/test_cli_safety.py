"""What `wick` saves when it is interrupted or resumed, or meets numbers that are not finite."""

import fcntl
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import load_file, save_file
from wick_program import WICK, wick

TRAIN = "train m.onnx --data d.safetensors --loss mse --out out.onnx"
RESUME = f"{TRAIN} --checkpoint run --resume"
LAYER = "z = MatMul(x, w) y = Tanh(z)"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def prepare(body, x, target=None, **weights):
    width = x.shape[1]
    graph = f"g (float[n, {width}] x) => (float[n, {width}] y) {{ {body} }}"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 15]> {graph}')
    for name, values in ({"w": noise(width, width)} | weights).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    onnx.save(model, "m.onnx")
    save_file({"x": x, "target": noise(*x.shape) if target is None else target}, "d.safetensors")


def trained(name):
    (tensor,) = (t for t in onnx.load("out.onnx").graph.initializer if t.name == name)
    return onnx.numpy_helper.to_array(tensor)


@pytest.mark.parametrize("options", ["", "--checkpoint run --checkpoint-every 1"])
@pytest.mark.parametrize(("row", "value"), [(9, "inf"), (15, "-inf"), (9, "NaN")])
def test_a_bad_cell_is_named_and_nothing_bad_is_saved(options, row, value):
    """Before a tanh, an infinite cell gives a finite loss and a gradient that is not."""
    x = noise(16, 3)
    x[row, 1] = float(value)
    prepare(LAYER, x)
    message = wick(f"{TRAIN} --no-shuffle --batch-size 4 {options}", status=1).stderr
    assert f'sample {row} of "d.safetensors", counted from 0, has {value} in "x"' in message
    assert value == "NaN" or '"w" is not finite' in message
    assert not Path("out.onnx").exists()
    for name, values in load_file("run").items() if options else ():
        assert np.isfinite(values).all() or name.endswith("initial_lr")  # NaN with no schedule


def test_an_overflow_in_the_optimizer_is_named():
    prepare("y = MatMul(x, w)", 1e12 * noise(4, 3))
    assert 'exp_avg_sq of "w" is not finite' in wick(RESUME, status=1).stderr
    assert sorted(os.listdir()) == ["d.safetensors", "m.onnx"]


def test_an_overflow_in_a_statistic_is_named():
    ones = np.ones(3, np.float32)
    body = "z = BatchNormalization(x, scale, bias, mean, variance) y = MatMul(z, w)"
    prepare(body, 1e30 * noise(4, 3), scale=ones, bias=2 * ones, mean=3 * ones, variance=4 * ones)
    assert '"variance" is not finite' in wick(TRAIN, status=1).stderr


def test_an_infinite_mask_is_saved():
    body = "z = MatMul(x, w) masked = Add(z, mask) y = Softmax(masked)"
    prepare(body, noise(4, 3), mask=np.float32([0, 0, -np.inf]))
    for epochs in 1, 2:
        wick(f"{RESUME} --epochs {epochs}")
    assert trained("mask")[2] == -np.inf


def test_a_lower_rate_takes_effect():
    x, w, target = noise(4, 3), noise(3, 3), np.ones((4, 3), np.float32)
    prepare("y = MatMul(x, w)", x, target)
    for epochs, rate in (1, 0.1), (2, 0.01):
        wick(f"{RESUME} --optimizer sgd --epochs {epochs} --lr {rate}")
        w = w - rate * 2 * x.T @ (x @ w - target) / target.size
    assert_allclose(trained("w"), w, rtol=1e-5)
    assert "only be lowered" in wick(f"{RESUME} --optimizer sgd --lr 0.1", status=1).stderr


def test_another_graph_with_the_same_weights_is_refused():
    prepare("z = MatMul(x, w) y = LeakyRelu<alpha = 0.1>(z)", noise(4, 3))
    wick(RESUME)
    prepare("z = MatMul(x, w) y = LeakyRelu<alpha = 0.2>(z)", noise(4, 3))
    assert "another graph" in wick(f"{RESUME} --epochs 2", status=1).stderr


def start(line):
    """A test run in the background inherits an ignored SIGINT."""
    return subprocess.Popen(
        ["env", "--default-signal", WICK, *line.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_an_interrupted_run_resumes_to_the_same_bits():
    prepare("r = RandomNormalLike(x) s = Add(x, r) y = MatMul(s, w)", noise(4000, 3))
    options, printed = "--batch-size 1 --validation 0.5 --epochs", ""
    for stage, number in ("epoch 1", signal.SIGINT), ("validation", signal.SIGTERM):
        with start(f"{RESUME} {options} 10000") as process:
            assert any(stage in line for line in process.stderr)
            process.send_signal(number)
            process.send_signal(number)  # as `timeout` does
            assert "interrupted" in process.stderr.read()
            printed += process.stdout.read()
        assert process.returncode == -number
        assert sorted(os.listdir()) == ["d.safetensors", "m.onnx", "run"]
    epochs = printed.count("\n") + 2
    printed += wick(f"{RESUME} {options} {epochs}").stdout
    resumed = Path("out.onnx").read_bytes()
    assert printed == wick(f"{TRAIN} {options} {epochs}").stdout
    assert resumed == Path("out.onnx").read_bytes()


def test_an_interrupted_write_leaves_no_temporary_file():
    """The lock on the folder holds the command while both of its files are unfinished."""
    prepare(LAYER, noise(1, 32))
    folder = os.open(".", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    with start("convert m.onnx out.onnx --external-data") as process:
        while len(os.listdir()) < 4 and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(signal.SIGINT)
    os.close(folder)
    assert process.returncode == -signal.SIGINT
    assert sorted(os.listdir()) == ["d.safetensors", "m.onnx"]


@pytest.mark.parametrize(
    "line",
    [
        "convert m.onnx {}",
        "quantize m.onnx {} --to int8 --data d.safetensors",
        "run m.onnx --inputs x.npy --outputs {}",
        "train m.onnx --data d.safetensors --loss mse --out {}",
        f"{TRAIN} --checkpoint {{}}",
        f"{TRAIN} --validation 0.5 --held-out {{}}",
    ],
)
def test_no_output_replaces_the_weights_of_a_model(line):
    prepare(LAYER, noise(4, 32))
    np.save("x.npy", noise(4, 32))
    os.mkdir("far")
    os.mkdir("sub")
    for model, data in ("far/m.onnx", "w"), ("other", "sub/other"), ("m.onnx", "sub/own"):
        onnx.save(onnx.load("m.onnx"), model, save_as_external_data=True, location=data)
    os.symlink("far/w", "link")
    for path in "far/w", "link", "sub/other", "sub/own":
        before = Path(path).read_bytes()
        assert "holds the weights of" in wick(line.format(path), status=2).stderr
        assert Path(path).read_bytes() == before


def test_wicks_own_data_is_kept_too_but_not_a_file_that_is_only_mentioned():
    prepare(LAYER, noise(4, 32))
    wick("convert m.onnx m.onnx --external-data")
    (data,) = Path().glob("*.data")
    wick(f"convert m.onnx {data}", status=2)
    Path("notes").write_text("location 4096")
    for _ in range(2):
        wick("convert m.onnx 4096")
    np.save("x.npy", noise(4, 32))
    assert "overwrite" in wick("run m.onnx --inputs x.npy --outputs m.onnx", status=2).stderr


def test_an_overflow_in_a_merged_weight_is_named():
    """The inputs are so small that the loss stays finite."""
    x, target = (np.full((4, 3), value, np.float32) for value in (1e-21, 3e18))
    prepare("y = MatMul(x, w)", x, target, w=np.full((3, 3), np.finfo(np.float32).max))
    line = f"{TRAIN} --lora 1 --optimizer sgd --lr 3e38 --epochs 1"
    assert '"w" is not finite with its adapter' in wick(line, status=1).stderr
    assert not Path("out.onnx").exists()
