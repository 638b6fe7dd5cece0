"""Each benchmark model, exported with dynamic axes, against its PyTorch twin at other sizes."""

import subprocess

import numpy as np
import pytest
import safetensors.torch
import torch
from torch_workloads import WORKLOADS
from versus_onnxruntime import load_checked, open_session
from wick_api import BUILD

IMAGES = "x[batch, 3, height, width]", [(1, 3, 1, 1), (3, 3, 37, 22)]

# The input's axes, and shapes to run at. The example has a batch of 1.
AXES = {
    "tiny": ("x[batch, _]", [(1, 16), (37, 16)]),
    "mlp": ("x[batch, _]", [(1, 784), (37, 784)]),
    "cnn": ("x[batch, _, _, _]", [(1, 1, 28, 28), (13, 1, 28, 28)]),
    "resnet18": IMAGES,
    "mobile": IMAGES,
    "lstm": ("x[batch, time]", [(1, 1), (13, 21)]),
    "gru": ("x[batch, time, _]", [(1, 1, 40), (13, 21, 40)]),
    "gpt": ("x[batch, time]", [(1, 1), (13, 21)]),
}


def random_input(work, shape):
    return torch.randint(work.tokens, shape) if work.tokens else torch.randn(shape)


def export(*arguments):
    subprocess.run([BUILD / "bench/wick_bench_export", *map(str, arguments)], check=True)


@pytest.mark.parametrize("name", WORKLOADS)
@torch.no_grad()
def test_export_at_sizes_never_traced(tmp_path, name):
    torch.manual_seed(0)
    work, (inputs, shapes) = WORKLOADS[name], AXES[name]
    model, weights, path = work.model(0), tmp_path / "weights", tmp_path / "m.onnx"
    batch = random_input(work, (2, *work.input[1:]))
    torch.optim.swa_utils.update_bn([batch], model)
    safetensors.torch.save_file(model.eval().state_dict(), weights)
    for opset in 11, 13, 17, 23:
        export(name, "--load", weights, "--inputs", inputs, "--opset", opset, "--out", path)
        assert load_checked(path).opset_import[0].version == opset
        session = open_session(path)
        for shape in shapes:
            x = random_input(work, shape)
            actual, what = session.run(None, {"x": x.numpy()})[0], f"opset {opset}, {shape}"
            np.testing.assert_allclose(
                actual, model(x).numpy(), 1e-4, 1e-4, err_msg=what, strict=True
            )


def test_the_chain_has_as_many_nodes_as_it_says(tmp_path):
    export("chain", "--nodes", 200, "--out", tmp_path / "m.onnx")
    assert len(load_checked(tmp_path / "m.onnx").graph.node) == 200
