"""Causal models that PyTorch exported stream through a plan as PyTorch runs them whole."""

import io
import itertools

import numpy as np
import onnx
import pytest
import torch
from onnx_models import load
from torch import nn
from torch.nn import functional as F
from wick_api import from_numpy, to_numpy, wk

pytestmark = pytest.mark.filterwarnings("ignore")
DILATIONS = [1, 2, 4, 8]


class PaddedOnce(nn.Module):
    """A WaveNet whose convolutions shorten the signal, so that its other paths take the tail."""

    def __init__(self):
        super().__init__()
        self.start, self.head = nn.Conv1d(1, 6, 1), nn.Conv1d(6, 1, 1)
        self.dilated = nn.ModuleList(nn.Conv1d(6, 12, 3, dilation=d) for d in DILATIONS)
        self.mixers = nn.ModuleList(nn.Conv1d(1, 12, 1) for _ in DILATIONS)
        self.exits = nn.ModuleList(nn.Conv1d(6, 6, 1) for _ in DILATIONS)

    def forward(self, audio):
        padded = torch.cat([audio.new_zeros(audio.shape[0], 1, 2 * sum(DILATIONS)), audio], 2)
        x, total = self.start(padded), 0
        for dilated, mixer, leave in zip(self.dilated, self.mixers, self.exits, strict=True):
            z = dilated(x)
            value, gate = (z + mixer(padded)[:, :, -z.shape[2] :]).chunk(2, 1)
            z = value.tanh() * gate.sigmoid()
            total = total + z[:, :, -audio.shape[2] :]
            x = x[:, :, -z.shape[2] :] + leave(z)
        return self.head(total)


class Chomping(nn.Module):
    def __init__(self):
        super().__init__()
        self.start = nn.Conv1d(1, 6, 5)
        self.convs = nn.ModuleList(nn.Conv1d(6, 6, 3, dilation=d, padding=2 * d) for d in DILATIONS)
        self.norm, self.slope = nn.LayerNorm(6), nn.PReLU(6)
        self.lstm, self.head = nn.LSTM(6, 5, 2, batch_first=True), nn.Linear(5, 2)

    def forward(self, audio):
        x = self.start(F.pad(audio, (4, 0)))
        for conv in self.convs:
            x = x + self.slope(conv(x)[:, :, : -conv.padding[0]].contiguous())
        return self.head(self.lstm(self.norm(x.transpose(1, 2)))[0]).transpose(1, 2)


class Upsampling(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(1, 2, 4)

    def forward(self, audio):
        return self.conv(F.pad(F.interpolate(audio, scale_factor=3), (3, 0)))


@pytest.mark.parametrize("kind", [PaddedOnce, Chomping, Upsampling])
def test_an_export_streams(kind):
    net, signal = kind().eval(), torch.randn(1, 1, 200)
    file, axes = io.BytesIO(), {"audio": {2: "time"}}
    torch.onnx.export(net, signal, file, input_names=["audio"], dynamic_axes=axes, dynamo=False)
    proto = onnx.load_from_string(file.getvalue())
    plan = wk.plan_module(
        load(proto), [wk.zeros((1, 1, 16))], inputs="audio[1, 1, time=1..64]", stream_axis="time"
    )
    ends = [0, 1, 2, 5, 69, 70, 101, 165, 199, 200]
    blocks = [from_numpy(signal[:, :, a:b].numpy()) for a, b in itertools.pairwise(ends)]
    streamed = np.concatenate([to_numpy(wk.plan_forward(plan, [x])[0]) for x in blocks], 2)
    np.testing.assert_allclose(streamed, net(signal).detach().numpy(), atol=1e-5)
