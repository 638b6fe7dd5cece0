"""Published models match ONNX Runtime, also once converted to other opsets and at other sizes."""

import subprocess
from importlib import import_module

import numpy as np
import onnx
import pytest
import torch
from onnx_models import assert_close, run, run_onnxruntime
from wick_api import BUILD, from_numpy, wk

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


def test_ssdlite_is_tuned_and_written_back(tmp_path):
    import torchvision

    torch.manual_seed(0)
    net = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
        weights_backbone=None, num_classes=3
    )
    x, path = random.random((3, 320, 320), np.float32), tmp_path / "ssd.onnx"
    for layer in net.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1  # so that one call gives statistics that keep the signal alive
    net.head(list(net.backbone(torch.rand(4, 3, 320, 320) * 2 - 1).values()))
    torch.onnx.export(
        net.eval(),
        ([torch.from_numpy(x)],),
        path,
        dynamo=False,
        opset_version=17,
        input_names=["x"],
    )
    logits = next(n.input[0] for n in onnx.load(path).graph.node if n.op_type == "Softmax")
    whole, front = wk.import_onnx(path), wk.import_onnx(path, outputs=logits)
    optimizer = wk.adam(wk.parameters(front), lr=1e-4)
    for _ in range(5):
        rows = wk.select(wk.forward(front, from_numpy(x)), 0, 0)
        wk.zero_grad(optimizer)
        wk.backward(wk.cross_entropy(rows, from_numpy(np.full(wk.size(rows, 0), 2))))
        wk.step(optimizer)
    wk.load_state_dict(whole, wk.state_dict(front), strict=False)
    best = torch.softmax(torch.from_numpy(run(front, x)[0]), -1)[..., 1:].max().item()
    assert best > run_onnxruntime(path, x)[1][0]
    for opset in (13, 17):
        wk.export_onnx(whole, [], tmp_path / "new.onnx", opset=opset)
        _, scores, labels = run_onnxruntime(tmp_path / "new.onnx", x)
        assert (scores[0], labels[0]) == (pytest.approx(best, abs=1e-3), 2)
        assert (tmp_path / "new.onnx").stat().st_size < 1.1 * path.stat().st_size
