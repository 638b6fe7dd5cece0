"""Exporting PyTorch models, and training the files with the wick program beside them."""

import re

import torch
from numpy.testing import assert_allclose
from safetensors.torch import save_file
from torch import nn
from wick_program import onnxruntime_outputs, wick


class Net(nn.Module):
    """A module whose `forward(net, *inputs)` uses the given members."""

    def __init__(self, forward, buffers=(), **members):
        super().__init__()
        self.function = forward
        for name, member in members.items():
            setattr(self, name, member)
        for name, buffer in dict(buffers).items():
            self.register_buffer(name, buffer)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def export(net, inputs, dynamo, axes=None, **options):
    """Writes m.onnx. `inputs` and `axes` go by the inputs' names."""
    if axes and dynamo:
        shapes = tuple(axes[name] for name in inputs)
        options["dynamic_shapes"] = (shapes,) if isinstance(net, Net) else shapes
    elif axes:
        options["dynamic_axes"] = axes
    torch.onnx.export(
        net.eval(),
        tuple(inputs.values()),
        "m.onnx",
        input_names=list(inputs),
        output_names=["y"],
        dynamo=dynamo,
        external_data=False,
        verbose=False,
        **options,
    )


def train(data, options, **more):
    """Trains m.onnx into out.onnx, with all samples in one batch unless `options` say otherwise."""
    save_file({name: x.contiguous().clone() for name, x in data.items()}, "d.safetensors")
    line = "train m.onnx --data d.safetensors --out out.onnx --no-shuffle --quiet"
    return wick(f"{line} {options}", **more)


def descend(optimizer, loss, steps):
    """The loss before each step."""
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        losses.append(loss())
        losses[-1].backward()
        optimizer.step()
    return [loss.item() for loss in losses]


def epoch_losses(result):
    return [float(loss) for loss in re.findall(r"epoch \d+: loss ([-+\d.e]+)", result.stdout)]


def assert_trains_alike(net, x, options="", lr=0.1, shown=None):
    """Three steps on m.onnx end where PyTorch's do, for the first `shown` samples."""
    target = torch.randn_like(net(x))
    result = train(
        {"x": x, "target": target}, f"--loss mse --optimizer sgd --lr {lr} --epochs 3 {options}"
    )
    sgd = torch.optim.SGD(net.parameters(), lr=lr)
    losses = descend(sgd, lambda: nn.functional.mse_loss(net(x), target), 3)
    assert_allclose(epoch_losses(result), losses, rtol=1e-4)
    (y,) = onnxruntime_outputs("out.onnx", x=x[:shown].numpy())
    assert_allclose(y, net(x[:shown]).detach(), rtol=1e-4, atol=2e-5)
    return result
