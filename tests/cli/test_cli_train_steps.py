"""The steps of `wick train` where a plain loop would go wrong, judged by PyTorch."""

import re
import shutil
from pathlib import Path

import onnx
import onnx.parser
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn
from torch.nn import functional
from torch_files import Net, assert_trains_alike, descend, epoch_losses, export, train
from wick_api import ROOT
from wick_program import wick

pytestmark = pytest.mark.filterwarnings("ignore")
BATCH = {"x": {0: "batch"}}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


def build(text, **weights):
    proto = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 12]> g {text}')
    proto.graph.initializer.extend(
        onnx.numpy_helper.from_array(w.detach().numpy(), name) for name, w in weights.items()
    )
    onnx.save(proto, "m.onnx")


def trained(name):
    (tensor,) = (t for t in onnx.load("out.onnx").graph.initializer if t.name == name)
    return onnx.numpy_helper.to_array(tensor)


WRITTEN_OUT = "m = ReduceMax<axes = [1]>(z) d = Sub(z, m) e = Exp(d) s = ReduceSum<axes = [1]>(e)"


@pytest.mark.parametrize(
    ("ending", "spread"),
    [
        (f"{WRITTEN_OUT} y = Div(e, s)", 100),
        (f"{WRITTEN_OUT} r = Reciprocal(s) y = Mul(r, e)", 1),
        ("l = LogSoftmax(z) y = Exp(l)", 100),
        ("l = ReduceLogSumExp<axes = [1]>(z) d = Sub(z, l) y = Exp(d)", 100),
        ("a = Cast<to = 11>(z) p = Softmax(a) y = Cast<to = 1>(p)", 100),
        ("p = Softmax(z) c = Constant<value_float = 100.0>() y = Mul(c, p)", 100),
        ("p = Softmax(z) c = Constant<value_float = 1e-7>() q = Clip(p, c) y = Log(q)", 100),
        ("t = Transpose(z) u = Transpose(t) p = Softmax(u) q = Transpose(p) y = Transpose(q)", 1),
        ("p = Softmax(z) y = Add(p, p)", 1),
        ("p = Softmax(z) y = Max(p, p)", 1),
        ("y = Sigmoid(z)", 100),
    ],
)
def test_cross_entropy_takes_logits(ending, spread):
    w, x, labels = (
        nn.Parameter(torch.randn(4, 3) * spread),
        torch.randn(16, 4),
        torch.arange(16) % 3,
    )
    build(f"(float[n, 4] x) => (float[n, 3] y) {{ z = MatMul(x, w) {ending} }}", w=w)
    options = "--loss cross_entropy --optimizer sgd --lr 0.5 --epochs 3"
    result = train({"x": x, "target": labels}, options)
    losses = descend(torch.optim.SGD([w], 0.5), lambda: functional.cross_entropy(x @ w, labels), 3)
    assert_allclose(epoch_losses(result), losses, rtol=1e-4)
    assert_allclose(trained("w"), w.detach(), atol=1e-4)


@pytest.mark.parametrize("dynamo", [False, True])
def test_each_sample_has_its_own_mask(dynamo):
    def forward(s, x, mask):
        rows, columns = torch.arange(x.shape[0])[:, None], torch.arange(x.shape[1])[None]
        return s.layer(x * mask[rows, columns][..., None])

    net = Net(forward, layer=nn.Linear(2, 3))
    x, mask, labels = torch.randn(7, 4, 2), torch.randint(2, (7, 4)), torch.randint(3, (7, 4))
    labels[1], labels[2, 1:] = -100, -100
    export(net, {"x": x[:1], "mask": mask[:1]}, dynamo)
    options = "--loss cross_entropy --optimizer sgd --lr 0.5 --epochs 3"
    result = train({"x": x, "mask": mask, "target": labels}, options)
    sgd = torch.optim.SGD(net.parameters(), 0.5)
    losses = descend(sgd, lambda: functional.cross_entropy(net(x, mask).mT, labels), 3)
    assert_allclose(epoch_losses(result), losses, rtol=1e-4)
    assert "1 at a time" in result.stderr


def test_half_weights_take_small_steps_also_across_a_checkpoint():
    w, x = (torch.rand(8, 4) + 0.6).half(), torch.randn(32, 8)
    data = {"x": x, "target": x @ (w.float() + 0.05)}
    body = "a = Cast<to = 10>(x) b = MatMul(a, w) y = Cast<to = 1>(b)"
    build(f"(float[n, 8] x) => (float[n, 4] y) {{ {body} }}", w=w)
    train(data, "--loss mse --lr 1e-4 --epochs 200")
    master, whole = nn.Parameter(w.float()), Path("out.onnx").read_bytes()
    descend(
        torch.optim.Adam([master], 1e-4), lambda: ((x @ master - data["target"]) ** 2).mean(), 200
    )
    assert_allclose(trained("w"), master.detach(), atol=2e-3)  # two float16 steps, of twenty
    for epochs in 3, 200:
        train(data, f"--loss mse --lr 1e-4 --epochs {epochs} --checkpoint run --resume")
    assert Path("out.onnx").read_bytes() == whole


def test_small_half_gradients_do_not_vanish():
    w, x = torch.zeros(1, 1000).half(), torch.ones(32, 1).half()
    build("(float16[n, 1] x) => (float16[n, 1000] y) { y = MatMul(x, w) }", w=w)
    train({"x": x, "target": torch.full((32, 1000), 1e-4)}, "--loss mse --optimizer sgd --lr 500")
    assert_allclose(trained("w"), 1e-4, rtol=1e-2)


def test_attention_with_a_row_that_is_all_masked():
    def forward(s, x):
        q, seen = s.layer(x)[:, None], (x[..., 0] != 0)[:, None, None]
        return functional.scaled_dot_product_attention(
            q, q, q, seen & torch.ones(4, 4).tril().bool()
        )

    net, x = Net(forward, layer=nn.Linear(3, 3)), torch.randn(5, 4, 3)
    x[0, :2] = 0
    export(net, {"x": x}, False, BATCH)
    assert_trains_alike(net, x)


@pytest.mark.parametrize("dynamo", [False, True])
def test_the_deviation_of_a_constant(dynamo):
    net, x = Net(lambda s, x: s.layer(x).std(1), layer=nn.Linear(3, 2)), torch.randn(5, 4, 3)
    x[0] = x[0, 0]
    export(net, {"x": x}, dynamo, BATCH)
    assert_trains_alike(net, x)


def test_a_lone_last_sample_uses_the_running_statistics():
    net = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3))
    x, target = torch.randn(9, 2), torch.randn(9, 3)
    export(net, {"x": x}, False, BATCH)
    train(
        {"x": x, "target": target}, "--loss mse --optimizer sgd --lr 0.1 --epochs 2 --batch-size 4"
    )
    sgd = torch.optim.SGD(net.parameters(), 0.1)
    for inputs, expected in 2 * list(zip(x.split(4), target.split(4), strict=True)):
        net.train(len(inputs) > 1)
        descend(sgd, lambda i=inputs, e=expected: functional.mse_loss(net(i), e), 1)
    for name in "0.weight", "1.weight", "1.running_var":
        assert_allclose(trained(name), net.state_dict()[name], atol=1e-5)


@pytest.mark.parametrize("samples", [8, 11])
def test_a_plan_trains_as_the_plain_loop_does(samples):
    layers = nn.Linear(2, 3, bias=False), nn.BatchNorm1d(3), nn.Dropout(0.2), nn.Linear(3, 4)
    data = {"x": torch.randn(samples, 2), "target": torch.arange(samples) % 4}
    export(nn.Sequential(*layers), {"x": data["x"]}, False, BATCH)
    options = "--loss cross_entropy --optimizer sgd --lr 0.1 --epochs 3 --batch-size 4"
    plain = epoch_losses(train(data, f"{options} --no-plan"))
    expected = {name: trained(name) for name in ("3.weight", "1.running_var")}
    result = train(data, options)
    assert "without a plan" not in result.stderr
    assert_allclose(epoch_losses(result), plain, rtol=1e-4)
    for name, values in expected.items():
        assert_allclose(trained(name), values, atol=1e-5)


def test_a_model_that_cannot_be_planned_trains_op_by_op():
    w, x = nn.Parameter(torch.randn(3, 2)), torch.randn(4, 3)
    body = """z = MatMul(x, w) m = ReduceMax<keepdims = 0>(x) n = Cast<to = 7>(m)
        a = Constant<value_int = 0>() b = Constant<value_int = 1>() r = Range(a, n, b)
        f = Cast<to = 1>(r) s = ReduceSum<keepdims = 0>(f) y = Add(z, s)"""
    build(f"(float[n, 3] x) => (float[n, 2] y) {{ {body} }}", w=w)
    x[0, 0] = 3.5
    result = train({"x": x, "target": x[:, :2]}, "--loss mse --optimizer sgd --lr 0.1 --epochs 3")
    assert "training without a plan, since" in result.stderr
    sgd = torch.optim.SGD([w], 0.1)
    losses = descend(sgd, lambda: functional.mse_loss(x @ w + 3, x[:, :2]), 3)
    assert_allclose(epoch_losses(result), losses, rtol=1e-4)


def model_of_the_first_release():
    """That release trained `gain`, and `a` apart from its transpose `b`, but not `inv_freq`."""
    numbers = (torch.arange(37) ** 2 * 37 % 101 - 50) / 64
    gain, a, inv_freq, bias, x = numbers.split([3, 6, 2, 2, 24])
    tensors = {"gain": gain, "a": a.view(3, 2), "inv_freq": inv_freq, "bias": bias}
    tensors["b"] = tensors["a"].T.contiguous()
    body = "g = Mul(x, gain) h = Gemm(g, a, bias) r = Mul(h, inv_freq) y = MatMul(r, b)"
    build(f"(float[n, 3] x) => (float[n, 3] y) {{ {body} }}", **tensors)
    return tensors, {"x": x.view(8, 3), "target": x.view(8, 3).flip(1)}


def test_a_run_resumes_only_with_its_own_model_and_data():
    text = "(float[n, 3] x) => (float[n, 3] y) { h = MatMul(x, a) y = MatMul(h, b) }"
    a, b, x = torch.randn(3, 3), torch.randn(3, 3), torch.randn(8, 3)
    data, options = {"x": x, "target": x.flip(1)}, "--loss mse --freeze a --epochs"
    resume = f"--checkpoint run --resume {options}"
    build(text, a=a, b=b)
    train(data, f"{options} 4")
    unbroken = trained("b")
    train(data, f"{resume} 1")
    shutil.copy("out.onnx", "first.onnx")
    for name in data:
        assert "other data" in train(data | {name: -x}, f"{resume} 2", status=1).stderr
    build(text, a=-a, b=b)
    assert "other weights" in train(data, f"{resume} 2", status=1).stderr
    for epochs in 2, 3:  # its latest output, and then an earlier one
        shutil.copy("first.onnx", "m.onnx")
        train(data, f"{resume} {epochs}")
    build(text, a=a, b=b)
    train(data, f"{resume} 4")
    assert (trained("b") == unbroken).all()


def test_a_run_of_the_first_release_resumes():
    """The fixture holds two epochs of the command below."""
    tensors, data = model_of_the_first_release()
    shutil.copy(ROOT / "tests/fixtures/train_0.1.checkpoint", "run")
    for epochs in 3, 5:
        train(data, f"--loss mse --lr 0.05 --epochs {epochs} --checkpoint run --resume")
    p = {name: t.clone().requires_grad_(name != "inv_freq") for name, t in tensors.items()}

    def loss():
        y = ((data["x"] * p["gain"]) @ p["a"] + p["bias"]) * p["inv_freq"] @ p["b"]
        return functional.mse_loss(y, data["target"])

    descend(torch.optim.Adam(p.values(), 0.05), loss, 5)
    for name, expected in p.items():
        assert_allclose(trained(name), expected.detach(), atol=1e-5)
    assert "gain  float32[3]: it scales the raw input" in wick("inspect out.onnx").stdout


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("a,b,target\n1,,2\n", ""),
        ("a,b,target\n1,2,2\n1,2\n3,4,5\n", ""),
        ("a,b,target\n1,2,2\n3,4,5\nTotal,6,7\n", ""),
        ("a;b;target\n1,234;2;2\n", ""),
        ("a,b,target\n1,2,2\n", "--max-nodes 1"),
        ("a,b,target\n1,2,2\n", "--max-bytes 10"),
    ],
)
def test_messages_name_only_options_of_the_command(table, options):
    build("(float[n, 2] x) => (float[n, 1] y) { h = MatMul(x, w) y = Relu(h) }", w=torch.ones(2, 1))
    Path("d.csv").write_text(table)
    message = wick(f"train m.onnx --data d.csv --loss mse --out o.onnx {options}", status=1).stderr
    assert not re.search(r"`|\w_\w", message)
    assert set(re.findall(r"--[\w-]+", message)) <= set(wick("train --help").stdout.split())
