"""Children of a file that records its modules, which PyTorch's default exporter does."""

import io

import onnx
import pytest
import torch
from onnx_models import assert_close, by_name, load, run, run_onnxruntime
from torch import nn
from torch_files import Net
from wick_api import WickError, from_numpy, to_numpy, wk

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def exported():
    """The weights of `body` are folded, and so lose their names."""
    torch.manual_seed(0)
    block = Net(lambda s, x: x + s.out(s.norm(x).tanh()), norm=nn.LayerNorm(6), out=nn.Linear(6, 6))
    net = Net(
        lambda s, x: s.head(s.twice(s.twice(s.body(x)).sin()).mean(1)),
        body=nn.Sequential(nn.Linear(4, 6, bias=False), block),
        twice=nn.Sequential(nn.Linear(6, 6), nn.Tanh()),
        head=nn.Sequential(nn.Linear(6, 5), nn.ReLU(), nn.Linear(5, 2)),
    )
    x, file = torch.randn(2, 3, 4), io.BytesIO()
    program = torch.onnx.export(net.eval(), (x,), dynamo=True, verbose=False)
    onnx.save(program.model_proto, file)
    return net.requires_grad_(False), file.getvalue(), x


def test_a_module_is_a_child_that_computes_what_it_did(exported):
    net, data, x = exported
    module = wk.module_clone(load(data))
    assert {"body", "head"} <= set(by_name(wk.named_children(module)))
    assert list(by_name(wk.named_children(wk.get_submodule(module, "body")))) == ["0", "1"]
    for path in "body", "body.0", "body.1", "body.1.out", "head":
        inner = x if path in ("body", "body.0") else torch.ones(2, 3, 6).cumsum(2)
        inner = inner[:, 0].contiguous() if path == "head" else inner
        expected = net.get_submodule(path)(inner).numpy()
        assert_close(run(wk.get_submodule(module, path), inner.numpy()), [expected])
    for path in "twice", "0":
        with pytest.raises(WickError, match="no submodule"):
            wk.get_submodule(module, path)


def test_the_names_of_a_flat_import_still_work(exported):
    data = exported[1]
    module, flat = wk.module_clone(load(data)), load(data, by_use_alone=True)
    stored = {tensor.name for tensor in onnx.load_from_string(data).graph.initializer}
    assert set(by_name(wk.state_dict(module))) == set(by_name(wk.state_dict(flat))) <= stored
    for name, tensor in by_name(wk.named_parameters(flat)).items():
        assert_close([to_numpy(wk.get_parameter(module, name))], [to_numpy(tensor)], 0)
    for name, child in by_name(wk.named_children(flat)).items():
        assert wk.module_type(wk.get_submodule(module, name)) == wk.module_type(child)


def test_a_module_can_be_frozen_and_replaced(exported, tmp_path):
    net, data, x = exported
    module, head = load(data), wk.nn_linear(6, 7)
    wk.freeze(wk.get_submodule(module, "body"))
    wk.set_submodule(module, "head", head)
    parameters = by_name(wk.named_parameters(module))
    assert {"head.weight", "head.bias"} <= set(parameters)
    assert sum(wk.requires_grad(tensor) for tensor in parameters.values()) == 4
    features = net.twice(net.twice(net.body(x)).sin()).mean(1).numpy()
    wk.export_onnx(module, [from_numpy(x.numpy())], tmp_path / "m.onnx")
    assert_close(run_onnxruntime(tmp_path / "m.onnx", x.numpy()), run(head, features))
