"""`wick train` and examples/finetune_onnx.c, judged by PyTorch and ONNX Runtime."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from fashion import read_fashion
from numpy.testing import assert_allclose
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional
from wick_api import BUILD
from wick_program import WICK, declared, metadata, onnxruntime_outputs, wick

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::UserWarning", "ignore::torch.jit.TracerWarning"
)
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
IMAGENET = "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


class Cnn(nn.Module):
    def __init__(self, classes=3, channels_last=False):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4)
        self.fc = nn.Linear(16, classes)
        self.channels_last = channels_last
        for tensor in self.norm.state_dict().values():  # else the exporter merges equal ones
            tensor += torch.rand(4) / 4 if tensor.dim() else 0

    def forward(self, x):
        x = x.permute(0, 3, 1, 2) if self.channels_last else x
        x = functional.avg_pool2d(self.norm(self.conv(x)).tanh(), 2)
        return self.fc(x.reshape(x.size(0), -1))


class TimeMajor(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru, self.fc = nn.GRU(2, 5), nn.Linear(5, 3)

    def forward(self, x):
        return self.fc(self.gru(x)[0])


def export(net, x, batch_axis=0, opset=17, **options):
    axes = None if batch_axis is None else {name: {batch_axis: "batch"} for name in "xy"}
    torch.onnx.export(
        net,
        x,
        "m.onnx",
        input_names=["x"],
        output_names=["y"],
        dynamic_axes=axes,
        opset_version=opset,
        do_constant_folding=False,
        dynamo=False,
        **options,
    )


def weights(path):
    return {t.name: onnx.numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer}


def fit(net, optimizer, loss, x, target, axis=0):
    for _ in range(2):
        for inputs, expected in zip(x.split(4, axis), target.split(4, axis), strict=True):
            optimizer.zero_grad()
            loss(net(inputs), expected).backward()
            optimizer.step()


def train(options, **more):
    return wick(
        f"train m.onnx --data d.safetensors --out out.onnx --batch-size 4 {options}", **more
    )


def printed(result, name):
    return float(re.search(rf"final: .*{name} ([-+\d.e]+)", result.stdout)[1])


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
@pytest.mark.parametrize(
    ("loss", "batch_axis", "softmax", "opset"),
    [
        ("mse", 0, False, 17),
        ("cross_entropy", 0, False, 17),
        ("cross_entropy", None, True, 11),
        ("cross_entropy", 0, True, 17),
        ("mse", None, True, 13),
    ],
)
def test_steps_are_pytorchs(optimizer, loss, batch_axis, softmax, opset):
    net, x = Cnn(), torch.randn(10, 3, 6, 6)
    whole = nn.Sequential(net, *[nn.Softmax(1)] * softmax)
    target = torch.randn(10, 3) if loss == "mse" else torch.randint(3, (10,))
    export(whole, x[:1], batch_axis, opset)
    save_file({"x": x, "target": target}, "d.safetensors")
    result = train(f"--loss {loss} --optimizer {optimizer} --lr 0.05 --epochs 2 --no-shuffle")

    trained, function = (
        (whole, functional.mse_loss) if loss == "mse" else (net, functional.cross_entropy)
    )
    kind = torch.optim.SGD if optimizer == "sgd" else torch.optim.Adam
    fit(trained, kind(net.parameters(), lr=0.05), function, x, target)
    whole.eval().requires_grad_(False)
    for name, value in whole.named_parameters():
        assert_allclose(weights("out.onnx")[name], value, atol=2e-5)
    assert declared("out.onnx") == declared("m.onnx")
    assert_allclose(onnxruntime_outputs("out.onnx", x=x[:1].numpy())[0], whole(x[:1]), atol=2e-5)
    assert printed(result, "loss") == pytest.approx(function(trained(x), target).item(), rel=1e-4)


@pytest.mark.parametrize("batch_axis", [1, None])
def test_time_major_sequences(batch_axis):
    net, x, target = TimeMajor(), torch.randn(7, 11, 2), torch.randint(3, (7, 11))
    target[5:, :3] = -100
    export(net, x[:, :1], batch_axis)
    save_file({"x": x, "target": target}, "d.safetensors")
    train("--loss cross_entropy --optimizer sgd --momentum 0.9 --lr 0.1 --epochs 2 --no-shuffle")
    sgd = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
    fit(net, sgd, lambda y, t: functional.cross_entropy(y.flatten(0, 1), t.flatten()), x, target, 1)
    got = onnxruntime_outputs("out.onnx", x=x[:, :1].numpy())[0]
    assert_allclose(got, net(x[:, :1]).detach(), atol=2e-5)


def test_a_transformer_whose_length_is_free_in_name_alone():
    layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True)
    net, x = nn.Sequential(nn.Embedding(20, 8), layer, nn.Linear(8, 20)), torch.randint(20, (10, 5))
    for tensor in net.parameters():  # else the exporter merges equal ones
        tensor.data += torch.rand(tensor.shape) / 10
    torch.onnx.export(
        net, x[:2], "m.onnx", input_names=["x"], dynamic_axes={"x": {0: "n", 1: "t"}}, dynamo=False
    )
    save_file({"x": x, "target": x.int()}, "d.safetensors")
    train("--loss cross_entropy --optimizer sgd --lr 0.1 --epochs 2 --no-shuffle")
    sgd = torch.optim.SGD(net.parameters(), lr=0.1)
    fit(net, sgd, lambda y, t: functional.cross_entropy(y.transpose(1, 2), t), x, x)
    assert declared("out.onnx")["x"] == ["n", "t"]
    assert_allclose(onnxruntime_outputs("out.onnx", x=x.numpy())[0], net(x).detach(), atol=2e-5)


def test_freezing_and_holding():
    x = torch.randn(8, 3, 6, 6)
    export(Cnn(), x)
    save_file({"x": x, "target": torch.randn(8, 3)}, "d.safetensors")
    train("--loss mse --freeze conv,*.bias --hold-batch-norms")
    old, new = weights("m.onnx"), weights("out.onnx")
    assert {name for name in old if not np.array_equal(old[name], new[name])} == {
        "norm.weight",
        "fc.weight",
    }


@pytest.mark.parametrize(
    ("net", "shape"),
    [
        (lambda: nn.Linear(4, 4), [4]),
        (lambda: nn.Linear(5, 4, bias=False), [5]),
        (lambda: nn.Sequential(nn.Linear(4, 7), nn.Softmax(-1)), [1, 4]),
        (lambda: nn.Sequential(nn.Conv2d(2, 7, 1), nn.AdaptiveAvgPool2d(1)), [2, 3, 3]),
    ],
)
def test_new_heads(net, shape):
    x = torch.randn(9, *shape)
    export(net(), x)
    save_file({"x": x, "target": torch.arange(9) % 5}, "d.safetensors")
    train("--loss cross_entropy --classes 5 --freeze *")
    assert onnxruntime_outputs("out.onnx", x=x.numpy())[0].squeeze().shape == (9, 5)


def test_a_killed_run_resumes_to_the_same_bits():
    x = torch.randn(50, 3, 6, 6)
    export(nn.Sequential(nn.Dropout(0.2), Cnn()), x, training=torch.onnx.TrainingMode.TRAINING)
    save_file({"x": x, "target": torch.randint(5, (50,))}, "d.safetensors")
    options = "--loss cross_entropy --epochs 6 --classes 5 --validation 0.2"
    whole = train(options)
    expected = Path("out.onnx").read_bytes()
    os.remove("out.onnx")

    line = f"train m.onnx --data d.safetensors --out out.onnx --batch-size 4 {options}"
    resume = "--checkpoint run --checkpoint-every 1 --resume"
    for progress in "epoch 2 20/40", "epoch 4 12/40":
        with subprocess.Popen(
            [WICK, *f"{line} {resume}".split()], stderr=subprocess.PIPE, text=True
        ) as process:
            any(progress in text for text in process.stderr)
            process.kill()
    resumed = train(f"{options} {resume}")
    assert "resuming after" in resumed.stderr
    assert Path("out.onnx").read_bytes() == expected
    assert whole.stdout.endswith(resumed.stdout)
    assert "--lr was 0.001" in train(f"{options} {resume} --lr 0.1", status=1).stderr
    assert "--resume" in train(f"{options} --checkpoint run", status=1).stderr


@pytest.mark.parametrize(
    ("change", "options", "status", "message"),
    [
        ({"target": None}, "", 1, 'no tensor "target"'),
        ({"target": torch.zeros(5, dtype=torch.long)}, "", 1, "has 5"),
        ({"target": torch.full((9,), 3)}, "", 1, "3"),
        ({"target": torch.full((9,), 0.5)}, "", 1, "whole numbers"),
        ({"target": torch.zeros(9, 2)}, "", 1, "[4, 2]"),
        ({"x": torch.zeros(9, 2, dtype=torch.uint8)}, "", 1, "uint8"),
        ({"x": torch.full((9, 2), torch.nan)}, "", 1, "NaN"),
        ({}, "--unfreeze nothing", 1, 'cannot unfreeze "nothing"'),
        ({"target": torch.full((9,), -100)}, "--drop-last", 1, "nothing to learn"),
        ({}, "--freeze nothing", 1, "nothing"),
        ({}, "--freeze *", 1, "no parameter"),
        ({}, "--validation 0.01", 1, "none for validation"),
        ({}, "--flip", 2, "folder"),
        ({}, "--resume", 2, "--checkpoint"),
        ({"x": torch.zeros(9, 5)}, "--classes 3", 1, "wick convert --shape x=_,5"),
        ({}, "--validation 0.3 --held-out ./d.safetensors", 2, "--held-out would overwrite --data"),
        ({}, "--validation 0.3 --held-out m.onnx", 2, "would overwrite the model"),
        ({}, "--checkpoint out.onnx", 2, "--out would overwrite --checkpoint"),
    ],
)
def test_bad_data_is_named(change, options, status, message):
    data = {"x": torch.randn(9, 2), "target": torch.arange(9) % 3}
    export(nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3)), data["x"])
    save_file({k: v for k, v in (data | change).items() if v is not None}, "d.safetensors")
    assert message in train(f"--loss cross_entropy {options}", status=status).stderr
    assert sorted(os.listdir()) == ["d.safetensors", "m.onnx"]


def test_csv_with_named_classes():
    x = np.random.default_rng(0).normal([1000, 0], [50, 1], (100, 2)).round(3)
    labels = (x[:, 0] > 1000).astype(int)
    rows = [
        f"{a};{['high', 'löw'][1 - label]};{b}" for (a, b), label in zip(x, labels, strict=True)
    ]
    Path("d.csv").write_text("\n".join(["a;kind;b", *rows]), encoding="utf-8")
    export(nn.Linear(2, 2), torch.zeros(1, 2))
    line = "train m.onnx --data d.csv --loss cross_entropy --out out.onnx"
    assert "--target" in wick(line, status=1).stderr
    result = wick(
        f"{line} --target kind --standardize --lr 0.1 --epochs 20"
        " --validation 0.2 --held-out held.json"
    )

    held = json.loads(Path("held.json").read_text())
    steps = json.loads(metadata("out.onnx")["wick.preprocessing"])
    assert json.loads(metadata("out.onnx")["wick.classes"]) == ["high", "löw"]
    assert (steps["features"], len(held)) == (["a", "b"], 20)
    assert_allclose(steps["mean"], np.delete(x, held, 0).mean(0))
    scaled = ((x[held] - steps["mean"]) / steps["std"]).astype("f4")
    guesses = onnxruntime_outputs("out.onnx", x=scaled)[0].argmax(1)
    assert printed(result, "accuracy") == pytest.approx(100 * np.mean(guesses == 1 - labels[held]))
    assert printed(result, "accuracy") >= 90


@pytest.mark.parametrize(
    ("table", "cure"),
    [
        ("цена,target\n1,2\n3,4\n", "--encoding cp1251"),
        ("a;target\n1.000;2\n3.000;4\n", "--decimal ."),
        ("Title\n1 200\n3 400\n", "--delimiter space --target 2"),
        ("0,1\n1,2\n3,4\n", "--header yes --target 1"),
        ('"a" "b"\n"1" 1 2\n"2" 3 4\n', "--skip-lines 1 --feature 2 --target 3"),
        ("a,target\n1,2\n3,4\nTotal,6\n", "--skip-footer 1"),
    ],
)
def test_the_option_that_a_message_names_cures_the_table(table, cure):
    Path("d.csv").write_text(table, encoding="cp1251")
    export(nn.Linear(1, 1), torch.zeros(1, 1))
    line = "train m.onnx --data d.csv --loss mse --standardize --out out.onnx"
    message = wick(line, status=1).stderr
    assert cure.split()[0] in message and "`" not in message
    wick(f"{line} {cure}")
    assert json.loads(metadata("out.onnx")["wick.preprocessing"])["mean"] == [2]


def test_a_missing_label_is_not_a_class():
    Path("d.csv").write_text("a,b,target\n1,2,0\n2,3,1\n3,1,NA\n1,1,1\n")
    export(nn.Linear(2, 3), torch.zeros(1, 2))
    result = wick("train m.onnx --data d.csv --loss cross_entropy --out out.onnx", status=1)
    assert "line 4" in result.stderr


def save_images(images, labels):
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        os.makedirs(f"images/{label}", exist_ok=True)
        Image.fromarray(image).save(f"images/{label}/{index}.png")


def tinted_images(count):
    labels = np.arange(count) % 2
    images = np.random.default_rng(0).integers(100, size=(count, 6, 6, 3), dtype="u1")
    images[labels == 1, ..., 0] += 150
    save_images(images, labels)
    return images, labels


def test_a_run_on_images_resumes_after_a_move_but_not_after_a_change():
    images, labels = tinted_images(6)
    export(Cnn(2), torch.randn(2, 3, 6, 6))
    line = "train m.onnx --loss cross_entropy --out out.onnx --checkpoint run --resume --data"
    wick(f"{line} images --epochs 1")
    os.rename("images", "moved")
    assert "resuming after" in wick(f"{line} moved/ --epochs 2").stderr
    save_images(images // 2, labels)
    assert "other data" in wick(f"{line} images --epochs 3", status=1).stderr


@pytest.mark.parametrize("channels_last", [False, True])
def test_image_folder(channels_last):
    images, labels = tinted_images(30)
    x = (images[..., ::-1] - np.float32([100, 110, 120])) / np.float32(60)
    x = x if channels_last else x.transpose(0, 3, 1, 2)
    export(Cnn(7, channels_last), torch.tensor(x))
    line = "train m.onnx --data images --loss cross_entropy --out out.onnx"
    assert "--classes 2" in wick(line, status=1).stderr
    result = wick(
        f"{line} --classes 2 --color bgr --max-pixel 255 --mean 100,110,120 --std 60"
        " --flip --lr 0.05 --epochs 10"
    )
    logits = torch.tensor(onnxruntime_outputs("out.onnx", x=x)[0])
    assert printed(result, "loss") == pytest.approx(
        functional.cross_entropy(logits, torch.tensor(labels)).item(), abs=1e-5
    )
    assert printed(result, "accuracy") == 100
    assert json.loads(metadata("out.onnx")["wick.preprocessing"]) == {
        "color": "bgr",
        "layout": "nhwc" if channels_last else "nchw",
        "resize": [6, 6],
        "crop": None,
        "max_pixel": 255,
        "mean": [100, 110, 120],
        "std": [60, 60, 60],
    }


def test_unreadable_images_are_all_named_before_training():
    tinted_images(6)
    export(Cnn(2), torch.randn(2, 3, 6, 6))
    line = "train m.onnx --data images --loss cross_entropy --out out.onnx"
    loss = printed(wick(line), "loss")
    os.remove("out.onnx")
    bad = [f"images/{i % 2}/{i}.heic" for i in range(100)]
    for path in bad:
        open(path, "w").close()
    message = wick(line, status=1).stderr
    assert all(path in message for path in bad)
    assert "--skip-unreadable" in message
    assert not os.path.exists("out.onnx")
    result = wick(f"{line} --skip-unreadable")
    assert "skipped 100 image files" in result.stderr
    assert printed(result, "loss") == loss


class ByteCnn(Cnn):
    def forward(self, x):
        return super().forward(x.float() / 255)


def test_pixels_must_fit_an_integer_input():
    images, labels = tinted_images(4)
    x = images.transpose(0, 3, 1, 2)
    export(ByteCnn(2), torch.tensor(x))
    line = "train m.onnx --data images --loss cross_entropy --out out.onnx"
    assert "do not all fit the model's uint8" in wick(f"{line} --mean 128", status=1).stderr
    loss = printed(wick(line), "loss")
    logits = torch.tensor(onnxruntime_outputs("out.onnx", x=x)[0])
    assert loss == pytest.approx(functional.cross_entropy(logits, torch.tensor(labels)), abs=1e-5)


def test_an_integer_input_keeps_sixteen_bits():
    images = np.random.default_rng(0).integers(300, size=(4, 6, 6), dtype="u2")
    labels = np.arange(4) % 2
    save_images(images, labels)
    x = images[:, None].repeat(3, 1).astype("i4")
    export(ByteCnn(2), torch.tensor(x))
    line = "train m.onnx --data images --loss cross_entropy --out out.onnx"
    assert "--max-pixel 65535" in wick(line, status=1).stderr
    loss = printed(wick(f"{line} --max-pixel 65535"), "loss")
    logits = torch.tensor(onnxruntime_outputs("out.onnx", x=x)[0])
    assert loss == pytest.approx(functional.cross_entropy(logits, torch.tensor(labels)), abs=1e-5)


def test_the_finetuning_example():
    images, labels = tinted_images(900)
    export(Cnn(7), torch.zeros(1, 3, 6, 6), None)
    subprocess.run(
        [BUILD / "examples/finetune_onnx", "m.onnx", "fc", "images", "out.onnx", "6"], check=True
    )
    x = ((images / np.float32(255) - MEAN) / STD).transpose(0, 3, 1, 2)
    assert onnx.load("out.onnx").opset_import[0].version == 11
    assert np.mean(onnxruntime_outputs("out.onnx", x=x)[0].argmax(1) == labels) > 0.95


def as_resnet_input(images):
    pixels = torch.tensor(images)[:, None] / 255
    pixels = functional.interpolate(pixels, (48, 48), mode="bilinear", antialias=True).numpy()
    return (pixels - MEAN[:, None, None]) / STD[:, None, None]


@pytest.mark.slow
def test_a_pretrained_resnet_learns_fashion_mnist():
    from huggingface_hub import hf_hub_download
    from torchvision.models import resnet18

    net = resnet18()
    net.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    export(net, torch.zeros(1, 3, 48, 48))
    images, labels = read_fashion("train")
    save_images(images[:3000], labels[:3000])
    result = wick(
        f"train m.onnx --data images --classes 10 {IMAGENET} --loss cross_entropy --epochs 2"
        " --validation 0.2 --held-out held.json --out out.onnx"
    )
    print(result.stdout)

    paths = [Path(path) for path in json.loads(Path("held.json").read_text())]
    x = as_resnet_input(np.stack([Image.open(path) for path in paths]))
    guesses = onnxruntime_outputs("out.onnx", x=x)[0].argmax(1)
    accuracy = 100 * np.mean(guesses == [int(path.parent.name) for path in paths])
    print(f"ONNX Runtime: {accuracy:.2f}%")
    assert accuracy > 75
    assert printed(result, "accuracy") == pytest.approx(accuracy, abs=0.35)

    # A point is only six of those samples, so this takes more.
    wick("quantize out.onnx int8.onnx --to int8 --data images --samples 256")
    images, labels = (part[:3000] for part in read_fashion("t10k"))
    x = as_resnet_input(images)
    exact, quantized = (
        100 * np.mean(onnxruntime_outputs(path, x=x)[0].argmax(1) == labels)
        for path in ("out.onnx", "int8.onnx")
    )
    print(f"{exact:.2f}% in float32, {quantized:.2f}% in int8")
    assert quantized >= exact - 1
