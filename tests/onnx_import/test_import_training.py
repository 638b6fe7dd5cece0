"""Imported models as modules to train: parameters, children, modes, and steps against PyTorch."""

import io

import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper
from onnx_models import assert_close, by_name, load, model, node, randn, run, run_onnxruntime
from torch import nn
from wick_api import WickError, from_numpy, to_numpy, wk

pytestmark = pytest.mark.filterwarnings("ignore")


class Cnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2))
        self.body = nn.Sequential(nn.Conv2d(4, 4, 2), nn.BatchNorm2d(4), nn.Tanh())
        self.fc = nn.Linear(16, 5)
        self.register_buffer("mean", torch.tensor([0.4, 0.5, 0.6]).view(3, 1, 1))

    def forward(self, x):
        return self.fc(self.body(self.stem((x - self.mean) / self.mean)).view(int(len(x)), -1))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(8, 4, batch_first=True)
        self.fc = nn.Linear(4, 1)

    def forward(self, x):
        return self.fc(self.gru(self.lstm(x)[0])[0])


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(11, 8)
        self.positions = nn.Parameter(torch.randn(1, 6, 8))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(8, 2, 16, 0, "gelu", batch_first=True) for _ in range(2)
        )
        self.head = nn.Linear(8, 11)
        self.head.weight = self.embedding.weight
        self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(6))

    def forward(self, x):
        x = self.embedding(x) + self.positions
        for layer in self.layers:
            x = layer(x, self.mask)
        return self.head(x)


def example(kind, batch):
    if kind is Transformer:
        return np.random.default_rng(batch).integers(0, 11, (batch, 6))
    return randn(batch, 3, 8, 8) if kind is Cnn else randn(batch, 5, 3)


def exported(kind, batch=4, fold=False, **options):
    torch.manual_seed(0)
    net, file = kind().eval(), io.BytesIO()
    x = torch.from_numpy(example(kind, batch))
    torch.onnx.export(
        net,
        (x,),
        file,
        dynamo=False,
        input_names=["x"],
        output_names=["y"],
        do_constant_folding=fold,
        **options,
    )
    return net, file.getvalue()


def shapes_of(named_tensors):
    return {name: wk.shape(tensor) for name, tensor in by_name(named_tensors).items()}


def take_steps(module, x, target, count=3):
    optimizer = wk.sgd(wk.parameters(module), lr=0.1)
    for _ in range(count):
        wk.zero_grad(optimizer)
        wk.backward(wk.mse_loss(wk.forward(module, from_numpy(x)), from_numpy(target)))
        wk.step(optimizer)


@pytest.mark.parametrize("opset", [14, 17])
@pytest.mark.parametrize("kind", [Cnn, Recurrent, Transformer])
def test_steps_change_the_output_as_in_pytorch(tmp_path, kind, opset):
    net, data = exported(kind, opset_version=opset)
    module, x = load(data), example(kind, 4)
    assert shapes_of(wk.named_parameters(module)) == {n: p.shape for n, p in net.named_parameters()}
    (before,) = run_onnxruntime(onnx.load_from_string(data), x)
    target = randn(*before.shape)
    optimizer = torch.optim.SGD(net.train().parameters(), lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        nn.functional.mse_loss(net(torch.from_numpy(x)), torch.from_numpy(target)).backward()
        optimizer.step()
    expected = net.eval()(torch.from_numpy(x)).detach().numpy()
    wk.train(module)
    take_steps(module, x, target)
    wk.export_onnx(module, [from_numpy(x)], tmp_path / "m.onnx", opset=opset)
    assert np.abs(expected - before).max() > 0.01
    assert_close(run_onnxruntime(tmp_path / "m.onnx", x), [expected], 1e-4)


@pytest.mark.parametrize("kind", [Cnn, Recurrent, Transformer])
def test_folded_weights_get_gradients(kind):
    net, data = exported(kind, fold=True)
    module = load(data)
    wk.backward(wk.sum(wk.forward(module, from_numpy(example(kind, 4))), (), False))
    assert all(wk.grad(parameter) for parameter in wk.parameters(module))
    count = sum(wk.numel(parameter) for parameter in wk.parameters(module))
    assert count >= sum(p.numel() for p in net.parameters()) - 16 * (kind is Cnn)


def test_scales_shapes_and_masks_are_not_parameters():
    constants = {
        "table": randn(5, 3),
        "scale": np.float32([0.5]),
        "shape": [-1, 3],
        "keep": np.float32([1, 0, 1]),
        "bias": randn(3),
        "mask": np.float32([0, -1e9, 0]),
    }
    nodes = [
        node("Gather", "table, ids", "a"),
        node("Mul", "a, scale", "b"),
        node("Reshape", "b, shape", "c"),
        node("Mul", "c, keep", "d"),
        node("Add", "d, bias", "e"),
        node("Add", "e, mask", "f"),
        node("Transpose", "table", "t"),
        node("MatMul", "f, t", "y"),
    ]
    inputs, outputs = {"ids": (onnx.TensorProto.INT64, [2])}, {"y": [2, 5]}
    module = load(model(nodes, inputs, outputs, constants))
    assert sorted(item.name for item in wk.named_parameters(module)) == [b"bias", b"table"]
    assert sorted(item.name.decode() for item in wk.state_dict(module)) == sorted(constants)
    holders = [
        node("Constant", "", name, value=numpy_helper.from_array(np.asarray(value)))
        for name, value in constants.items()
    ]
    module = load(model(holders + nodes, inputs, outputs))
    assert sorted(item.name for item in wk.state_dict(module)) == [b"bias", b"table"]


def test_the_state_dict_is_pytorchs():
    net, data = exported(Cnn)
    module, fresh = load(data), Cnn().eval()
    for name, tensor in fresh.state_dict().items():
        if "num_batches" not in name:
            wk.copy_(wk.detach(by_name(wk.state_dict(module))[name]), from_numpy(tensor.numpy()))
    x = example(Cnn, 4)
    assert_close(run(module, x), [fresh(torch.from_numpy(x)).detach().numpy()])
    assert list(by_name(wk.named_children(module))) == [
        "stem.0",
        "stem.1",
        "body.0",
        "body.1",
        "fc",
    ]


@pytest.mark.parametrize(("kind", "fold", "features"), [(Cnn, False, 16), (Recurrent, True, 4)])
def test_a_child_can_be_replaced(kind, fold, features):
    module, x = load(exported(kind, fold=fold)[1]), example(kind, 4)
    before, old = run(module, x), wk.get_submodule(module, "fc")
    kept = set(by_name(wk.named_parameters(module))) - {
        item.name.decode() for item in wk.named_parameters(old)
    }
    copy = wk.module_clone(module)
    wk.set_submodule(module, "fc", wk.nn_linear(features, 7))
    assert run(module, x)[0].shape[-1] == 7
    assert set(by_name(wk.named_parameters(module))) == kept | {"fc.weight", "fc.bias"}
    assert_close(run(copy, x), before)
    for name, tensor in by_name(wk.named_parameters(copy)).items():
        assert wk.get_parameter(copy, name).value == tensor.value


def test_an_inner_value_as_the_output():
    data, x = exported(Cnn)[1], example(Cnn, 4)
    features = onnx.load_from_string(data).graph.node[-1].input[0]
    trunk = load(data, outputs=wk.onnx_quote_name(features))
    assert "fc.weight" not in by_name(wk.state_dict(trunk))
    assert_close(run(wk.get_submodule(load(data), "fc"), *run(trunk, x)), run(load(data), x))
    with pytest.raises(WickError, match='"nothing" is not defined'):
        load(data, outputs="nothing")


@pytest.mark.parametrize(
    ("fold", "freeze", "trained"),
    [
        (False, "stem, *.bias", {"body.0.weight", "body.1.weight", "fc.weight"}),
        (True, "stem, body", {"fc.weight", "fc.bias"}),
    ],
)
def test_freezing_by_name(fold, freeze, trained):
    data = exported(Cnn, fold=fold)[1]
    parameters = by_name(wk.named_parameters(load(data, freeze=freeze)))
    assert {name for name, tensor in parameters.items() if wk.requires_grad(tensor)} == trained
    with pytest.raises(WickError, match='cannot freeze "ste"'):
        load(data, freeze="ste")


def test_batch_norms_follow_the_mode_unless_held():
    (net, data), x = exported(Cnn), example(Cnn, 4)
    module, held = load(data), load(data, hold_batch_norms=True)
    in_eval = [net(torch.from_numpy(x)).detach().numpy()]
    assert_close(run(module, x), in_eval)
    wk.train(module)
    wk.train(held)
    assert_close(run(held, x), in_eval)
    assert_close(run(module, x), [net.train()(torch.from_numpy(x)).detach().numpy()], 1e-4)
    assert_close(
        [to_numpy(wk.get_buffer(module, "body.1.running_var"))], [net.body[1].running_var.numpy()]
    )
    assert not to_numpy(wk.get_buffer(held, "body.1.running_mean")).any()


@pytest.mark.parametrize("written", [False, True])
def test_dropout_is_as_written_until_a_mode_is_set(tmp_path, written):
    proto = model(
        [node("Dropout", "x, p, on", "y")],
        {"x": [200]},
        {"y": [200]},
        {"p": np.float32(0.5), "on": written},
    )
    module, x = load(proto), np.ones(200, np.float32)
    wk.export_onnx(module, [from_numpy(x)], tmp_path / "m.onnx")
    wk.module_summary(module, [from_numpy(x)])
    assert set(run(wk.module_clone(module), x)[0]) == ({0, 2} if written else {1})
    wk.train(module)
    assert set(run(module, x)[0]) == {0, 2}
    wk.eval(module)
    assert set(run(module, x)[0]) == {1}


def test_conversion_to_float64():
    (net, data), x = exported(Cnn), example(Cnn, 4).astype(np.float64)
    module = load(data)
    wk.module_to(module, wk.FLOAT64)
    assert_close(run(module, x), [net.double()(torch.from_numpy(x)).detach().numpy()], 1e-7)


@pytest.mark.parametrize("fold", [False, True])
@pytest.mark.parametrize(
    ("kind", "axes"), [(Cnn, "x[batch, _, _, _]"), (Transformer, "x[batch, _]")]
)
def test_freeing_a_batch_axis(tmp_path, kind, axes, fold):
    (net, data), x = exported(kind, 1, fold), example(kind, 3)
    with pytest.raises(WickError, match="axis 0 is fixed at 1"):
        run(load(data), x)
    module, expected = load(data, inputs=axes), [net(torch.from_numpy(x)).detach().numpy()]
    assert_close(run(module, x), expected, 1e-4)
    wk.export_onnx(module, wk.onnx_example_inputs(module, 2), tmp_path / "m.onnx")
    assert_close(run_onnxruntime(tmp_path / "m.onnx", x), expected, 1e-4)


@pytest.mark.parametrize("shape", [[4, 1, 6], [4, -1, 6], [4, 1, -1], [4, 6], [4, -1], [4, 2, 3]])
def test_freeing_a_batch_axis_that_is_not_the_first(shape):
    nodes = [
        node("Reshape", "x, there", "h"),
        node("Softmax", "h", "s"),
        node("Reshape", "s, back", "y"),
    ]
    proto = model(nodes, {"x": [4, 1, 2, 3]}, {"y": [4, 1, 6]}, {"there": shape, "back": [4, 1, 6]})
    x = randn(4, 3, 2, 3)
    expected = np.concatenate([run_onnxruntime(proto, x[:, i : i + 1])[0] for i in range(3)], 1)
    assert_close(run(load(proto, inputs="x[_, batch, _, _]"), x), [expected])


@pytest.mark.parametrize(
    ("operator", "constant"),
    [
        (node("Concat", "x, c", "y", axis=2, name="culprit"), randn(1, 1, 2)),
        (node("Resize", "x, , , c", "y", name="culprit"), [1, 1, 8]),
        (node("Squeeze", "x, c", "y", name="culprit"), [0]),
    ],
)
def test_the_node_that_keeps_an_axis_fixed_is_named(operator, constant):
    with pytest.raises(WickError, match='"n" cannot be freed: .*"culprit"'):
        load(model([operator], {"x": [1, 1, 4]}, {"y": None}, {"c": constant}), inputs="x[n, _, _]")


def test_freeing_a_height_and_a_larger_batch():
    nodes = [
        node("Conv", "x, w", "c"),
        node("Reshape", "c, rows", "r"),
        node("ReduceMean", "r", "m", axes=[2]),
        node("Reshape", "m, flat", "y"),
    ]

    def fixed_at(batch, height):
        constants = {"w": randn(3, 1, 2, 2), "rows": [batch, 3, -1], "flat": [batch, -1]}
        return model(nodes, {"x": [batch, 1, height, 5]}, {"y": [batch, 3]}, constants)

    x = randn(5, 1, 9, 5)
    assert_close(
        run(load(fixed_at(2, 4), inputs="x[n, _, h, _]"), x), run_onnxruntime(fixed_at(5, 9), x)
    )
