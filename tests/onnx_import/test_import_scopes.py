"""What the node names of PyTorch's older exporter say about its modules."""

import copy
import io

import onnx
import pytest
import torch
from onnx_models import by_name, load
from torch import nn
from wick_api import wk

pytestmark = pytest.mark.filterwarnings("ignore")


class Towers(nn.Module):
    """On three dimensions, the exporter folds each weight's transpose and forgets its name."""

    def __init__(self, is_siamese):
        super().__init__()
        inner = nn.Sequential(nn.Linear(4, 6, bias=False), nn.Tanh())
        self.left = nn.ModuleList([nn.Sequential(inner, nn.Linear(6, 3, bias=False))])
        self.right = self.left if is_siamese else copy.deepcopy(self.left)
        self.head = nn.Linear(3, 2, bias=False)

    def forward(self, x):
        return self.head(self.left[0](x) * self.right[0](-x) + self.right[0](2 * x))


def imported(net, **options):
    file = io.BytesIO()
    torch.onnx.export(net, (torch.randn(2, 5, 4),), file, dynamo=False)
    return load(onnx.load_from_string(file.getvalue()), **options)


def trained_sizes(module):
    tensors = by_name(wk.named_parameters(module)).values()
    return sorted(wk.numel(x) for x in tensors if wk.requires_grad(x))


def test_a_layer_that_is_called_again_keeps_one_weight():
    net = Towers(is_siamese=True)
    assert trained_sizes(imported(net)) == sorted(p.numel() for p in net.parameters())


def test_equal_layers_keep_their_own_weights():
    net = Towers(is_siamese=False)
    assert trained_sizes(imported(net)) == sorted(p.numel() for p in net.parameters())


@pytest.mark.parametrize("path", ["left", "left.0", "left.0.0", "left.0.0.0", "left.0.1", "head"])
def test_freeze_takes_the_path_of_a_module(path):
    net = Towers(is_siamese=True)
    module = imported(net, freeze=path)
    net.get_submodule(path).requires_grad_(False)
    assert trained_sizes(module) == sorted(p.numel() for p in net.parameters() if p.requires_grad)
