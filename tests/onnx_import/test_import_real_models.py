"""Published models match ONNX Runtime, also once converted to other opsets and at other sizes."""

import subprocess
from importlib import import_module

import numpy as np
import pytest
import torch
from onnx_models import assert_close, run, run_onnxruntime
from wick_api import BUILD, wk

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
random = np.random.default_rng(0)


def download(repository, name):
    return import_module("huggingface_hub").hf_hub_download(repository, name)


class Logits(torch.nn.Module):
    def __init__(self, net):
        super().__init__()
        self.net = net

    def forward(self, x):
        if x.is_floating_point():
            return self.net(x).logits
        return self.net(x, attention_mask=torch.ones_like(x), use_cache=False).logits


def export(net, x, axes, folder):
    path = folder / "original.onnx"
    torch.onnx.export(
        net.eval(),
        (torch.from_numpy(x),),
        path,
        dynamo=False,
        input_names=["x"],
        output_names=["y"],
        dynamic_axes={"x": axes},
    )
    return path


def check(path, inputs, other_inputs, folder):
    module = wk.import_onnx(path)
    wk.set_grad_enabled(False)
    assert_close(run(module, *inputs), run_onnxruntime(path, *inputs), 1e-3)
    expected = run_onnxruntime(path, *other_inputs)
    for opset in (13, 21):
        command = [BUILD / "wick", "convert", path, folder / "new.onnx", "--opset", str(opset)]
        subprocess.run(command, check=True)
        assert_close(run_onnxruntime(folder / "new.onnx", *other_inputs), expected, 1e-3)


def images(*shape):
    return random.standard_normal(shape, np.float32)


def test_minilm(tmp_path):
    def sentences(*shape):
        mask = np.ones(shape, np.int64)
        mask[0, -2:] = 0
        return [random.integers(0, 30000, shape), mask, random.integers(0, 2, shape)]

    check(
        download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
        sentences(2, 7),
        sentences(3, 19),
        tmp_path,
    )


def test_resnet18(tmp_path):
    import torchvision
    from safetensors.torch import load_file

    net, x = torchvision.models.resnet18(), images(2, 3, 64, 64)
    net.load_state_dict(load_file(download("timm/resnet18.a1_in1k", "model.safetensors")))
    path = export(net, x, {0: "batch", 2: "height", 3: "width"}, tmp_path)
    check(path, [x], [images(1, 3, 224, 161)], tmp_path)


def test_vit(tmp_path):
    kind = import_module("transformers").AutoModelForImageClassification
    net, x = kind.from_pretrained("google/vit-base-patch16-224"), images(1, 3, 224, 224)
    check(export(Logits(net), x, {0: "batch"}, tmp_path), [x], [images(2, 3, 224, 224)], tmp_path)


def test_distilgpt2(tmp_path):
    kind = import_module("transformers").AutoModelForCausalLM
    net = Logits(kind.from_pretrained("distilbert/distilgpt2"))
    x = random.integers(0, 50000, (2, 7))
    check(
        export(net, x, {0: "batch", 1: "time"}, tmp_path),
        [x],
        [random.integers(0, 50000, (3, 12))],
        tmp_path,
    )


def test_piper_speaks():
    """The scales turn its noise off."""
    path = download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    inputs = [
        np.int64([[1, 0, 20, 0, 59, 0, 24, 0, 27, 0, 2]]),
        np.int64([11]),
        np.float32([0, 1, 0]),
    ]
    assert_close(run(wk.import_onnx(path), *inputs), run_onnxruntime(path, *inputs), 1e-3)
