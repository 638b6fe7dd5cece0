"""Which tensors `wick train` trains, judged by the PyTorch model that the file came from."""

import json

import onnx
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch_files import Net, assert_trains_alike, export
from wick_api import from_numpy, wk
from wick_program import wick

pytestmark = pytest.mark.filterwarnings("ignore")
BATCH = {"x": {0: "batch"}}
both_exporters = pytest.mark.parametrize("dynamo", [False, True])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


def held(path="m.onnx"):
    found = json.loads(wick(f"inspect {path} --json").stdout)["held"]
    return {item["name"]: item["reason"] for item in found}


def parameter(*shape):
    return nn.Parameter(torch.randn(shape))


def sinusoids(length, width):
    angles = torch.arange(length)[:, None] * 0.01 ** torch.linspace(0, 1, width // 2)
    return torch.cat([angles.sin(), angles.cos()], 1)


@both_exporters
def test_equal_weights_part_and_a_module_used_twice_does_not(dynamo):
    net = Net(
        lambda s, x: s.b(s.twice(s.twice(s.a(s.layer(x)).tanh()) * s.gain) ** 2),
        {"gain": torch.ones(6)},
        layer=nn.Linear(4, 6),
        **{name: nn.LayerNorm(6) for name in ("a", "b", "twice")},
    )
    export(net, {"x": torch.randn(2, 4)}, dynamo, BATCH)
    assert_trains_alike(net, torch.randn(9, 4), "" if dynamo else "--freeze gain")


@both_exporters
def test_a_tied_head_trains_with_its_table(dynamo):
    net = nn.Sequential(nn.Embedding(7, 4), nn.Tanh(), nn.Linear(4, 7, bias=False))
    net[2].weight = net[0].weight
    x = torch.randint(7, (5, 3))
    export(net, {"x": x}, dynamo, BATCH)
    assert_trains_alike(net, x)


@both_exporters
@pytest.mark.parametrize(("batch", "fresh"), [(1, False), (3, False), (3, True)])
def test_class_tokens_and_positions_train(dynamo, batch, fresh):
    def forward(s, x):
        tokens = torch.cat([s.token.expand(x.shape[0], -1, -1), x], 1)
        return s.layer(tokens + s.positions(torch.arange(4))).tanh().sum(1)

    net = Net(
        forward, token=parameter(1, 1, 5), positions=nn.Embedding(9, 5), layer=nn.Linear(5, 2)
    )
    net.token.data *= not fresh
    net.token.data += 0  # no negative zeros
    export(net, {"x": torch.randn(batch, 3, 5)}, dynamo)
    result = assert_trains_alike(net, torch.randn(7, 3, 5), lr=0.02, shown=batch)
    assert f"through {batch} at a time" in result.stderr or not dynamo


@pytest.mark.parametrize(
    ("use", "reason"),
    [
        (lambda p: p.exp(), 'computed it from "table"'),
        (lambda p: p[torch.tensor([0, 1, 0])], "repeats parts of a parameter"),
    ],
)
def test_a_copy_that_cannot_stand_for_its_source_is_held(use, reason):
    net = Net(lambda s, x: s.layer(x) * use(s.table), table=parameter(3, 4), layer=nn.Linear(4, 4))
    x = torch.randn(5, 3, 4)
    export(net, {"x": x}, True, BATCH)
    net.table.requires_grad_(False)
    assert reason in assert_trains_alike(net, x).stderr


def test_recurrent_weights_train_in_the_order_of_onnx():
    net = Net(lambda s, x: s.lstm(x)[0], lstm=nn.LSTM(3, 4, batch_first=True, bidirectional=True))
    x = torch.randn(4, 5, 3)
    export(net, {"x": x[:1]}, True)
    assert_trains_alike(net, x, shown=1)


def test_marked_parameters_train_whatever_their_use():
    net = Net(
        lambda s, x: s.layer(x * s.gain) / s.temperature * s.fixed,
        {"fixed": torch.randn(2)},
        gain=parameter(3),
        temperature=nn.Parameter(torch.tensor(1.5)),
        layer=nn.Linear(3, 2),
    )
    x = torch.randn(6, 3)
    export(net, {"x": x}, True, BATCH)
    assert held() == {"fixed": "the file marks it as a buffer"}
    assert_trains_alike(net, x)
    wick("convert out.onnx m.onnx")
    assert_trains_alike(net, x)


def spectrum(s, x):
    return functional.conv1d(x[:, None], s.basis, stride=8).square().transpose(1, 2)


def rotate(s, x):
    steps = x.shape[1]
    angles = torch.arange(steps)[:, None].float() * s.speeds
    return s.layer(s.first(x) * angles.cos())


FOURIER = torch.fft.rfft(torch.eye(16)).T * torch.hann_window(16)
BANK = (1 - (torch.arange(18.0)[:, None] - torch.linspace(2, 15, 4)).abs() / 2.5).clamp(min=0)
FIXED_PARTS = [
    (
        lambda s, x: s.layer(x * s.a + s.b),
        {"a": torch.tensor([0.1, 2, 3, 1]), "b": torch.tensor([1.0, -2, 0, 3])},
        [4],
        ["it scales the raw input", "it shifts the raw input"],
    ),
    (
        lambda s, x: s.layer((spectrum(s, x) @ s.bank + 1).log()),
        {"basis": torch.cat([FOURIER.real, FOURIER.imag])[:, None], "bank": BANK},
        [32],
        ["it is a table of sinusoids", "it looks like a filter bank"],
    ),
    (
        lambda s, x: s.layer(s.first(x) + s.table),
        {"table": sinusoids(7, 4)},
        [7, 4],
        ["it is a table of sinusoids"],
    ),
    (
        lambda s, x: s.layer(
            (s.first(functional.conv1d(x, s.taps)).transpose(1, 2) * s.window).transpose(1, 2)
        ),
        {"taps": torch.tensor([[[-0.97, 1]]]), "window": torch.hann_window(8)[None]},
        [1, 5],
        ["it looks like a fixed filter", "it looks like a window"],
    ),
    (rotate, {"speeds": torch.rand(4)}, [3, 4], ["it turns positions into angles"]),
]


@pytest.mark.parametrize(("forward", "buffers", "shape", "reasons"), FIXED_PARTS)
def test_unmarked_fixed_tables_are_held(forward, buffers, shape, reasons):
    net = Net(forward, buffers, first=nn.Linear(4, 4), layer=nn.Linear(4, 2))
    x = torch.randn(6, *shape)
    export(net, {"x": x}, False, BATCH, do_constant_folding=False)
    assert held() == dict(zip(buffers, reasons, strict=True))
    report = assert_trains_alike(net, x, lr=0.02).stderr
    assert all(reason in report and reason in wick("inspect m.onnx").stdout for reason in reasons)


def test_a_norm_that_is_written_out_trains_on_the_raw_input():
    net, x = nn.Sequential(nn.LayerNorm(4), nn.Linear(4, 2)), torch.randn(6, 4)
    export(net, {"x": x}, False, BATCH, opset_version=13)
    assert_trains_alike(net, x)


def test_unfreeze_overrides_holding_and_freezing():
    net = Net(
        lambda s, x: s.b(s.a(x * s.gain)), gain=parameter(3), a=nn.Linear(3, 3), b=nn.Linear(3, 2)
    )
    x = torch.randn(6, 3)
    export(net, {"x": x}, False, BATCH)
    net.a.requires_grad_(False)
    assert_trains_alike(net, x, "--freeze * --unfreeze gain,b")


@pytest.mark.parametrize("freeze", ["body", "body.0.weight,body.2.*"])
def test_freezing_by_module_path(freeze):
    body = nn.Sequential(nn.Linear(4, 8, False), nn.Tanh(), nn.Linear(8, 8, False))
    net, x = (
        Net(lambda s, x: s.head(s.body(x)), body=body, head=nn.Linear(8, 2)),
        torch.randn(6, 5, 4),
    )
    export(net, {"x": x}, True, BATCH)
    body.requires_grad_(False)
    assert_trains_alike(net, x, f"--freeze {freeze}")


def test_roles_do_not_depend_on_the_producer():
    net, x = nn.Sequential(nn.LayerNorm(4), nn.Tanh(), nn.LayerNorm(4)), torch.randn(6, 4)
    export(net, {"x": x}, False, BATCH)
    proto = onnx.load("m.onnx")
    proto.producer_name = "another"
    onnx.save(proto, "m.onnx")
    assert_trains_alike(net, x)


def test_wicks_own_files_record_the_roles():
    """By use, the first weight would be held as a filter bank, and the statistics are buffers."""
    net = wk.nn_sequential([wk.nn_linear(18, 4, bias=False), wk.nn_batch_norm1d(4)])
    wk.set_parameter(net, "0.weight", from_numpy(BANK.T.contiguous().numpy()))
    wk.export_onnx(net, [from_numpy(torch.randn(2, 18).numpy())], "m.onnx")
    wick("convert m.onnx again.onnx")
    for path in "m.onnx", "again.onnx":
        found = json.loads(wick(f"inspect {path} --json").stdout)
        assert [item["name"] for item in found["parameters"]] == ["0.weight", "1.weight", "1.bias"]
        assert found["metadata"].keys() <= {"wick.checked_axes"}
