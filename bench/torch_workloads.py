"""The PyTorch twins of wick_bench's workloads, with the same names in their state dicts."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional


def perceptron(widths: list[int], activation: nn.Module) -> nn.Module:
    layers = [(nn.Linear(a, b), activation) for a, b in itertools.pairwise(widths)]
    return nn.Sequential(*itertools.chain(*layers))[:-1]


def tiny(extra: int) -> nn.Module:
    return perceptron([16, 64 + extra, 64 + extra, 4], nn.Tanh())


def mlp(extra: int) -> nn.Module:
    return perceptron([784, 512 + extra, 256 + extra, 10], nn.ReLU(inplace=True))


def cnn(extra: int) -> nn.Module:
    relu, pool = nn.ReLU(inplace=True), nn.MaxPool2d(2)
    features, hidden = (64 + extra) * ((28 + extra) // 4) ** 2, 128 + extra
    return nn.Sequential(
        *(nn.Conv2d(1, 32 + extra, 3, padding=1), relu, pool),
        *(nn.Conv2d(32 + extra, 64 + extra, 3, padding=1), relu, pool),
        *(nn.Flatten(), nn.Linear(features, hidden), relu, nn.Linear(hidden, 10)),
    )


def conv_norm(into: int, out: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Module:
    conv = nn.Conv2d(into, out, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(out))


def classifier(channels: int) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 10)]


class ResidualBlock(nn.Module):
    def __init__(self, into: int, out: int) -> None:
        super().__init__()
        stride = 1 if into == out else 2
        self.first = conv_norm(into, out, 3, stride)
        self.second = conv_norm(out, out, 3)
        self.shortcut = nn.Identity() if into == out else conv_norm(into, out, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(self.shortcut(x)).relu_()


def resnet18(extra: int) -> nn.Module:
    widths = [width + extra for width in (64, 64, 64, 128, 128, 256, 256, 512, 512)]
    blocks = [ResidualBlock(a, b) for a, b in itertools.pairwise(widths)]
    return nn.Sequential(
        conv_norm(3, widths[0], 3), nn.ReLU(inplace=True), *blocks, *classifier(widths[-1])
    )


def mobile(extra: int) -> nn.Module:
    pairs = [(32, 64, 1), (64, 128, 2), (128, 128, 1), (128, 256, 2), (256, 256, 1)]
    relu = nn.ReLU(inplace=True)
    layers = [conv_norm(3, 32 + extra, 3, 2), relu]
    for into, out, stride in ((a + extra, b + extra, stride) for a, b, stride in pairs):
        layers += [conv_norm(into, into, 3, stride, into), relu, conv_norm(into, out, 1), relu]
    return nn.Sequential(*layers, *classifier(256 + extra))


class RecurrentChain(nn.Sequential):
    """Passes on the first output of each child, as wick's Sequential does."""

    def forward(self, input: Tensor) -> Tensor:
        for child in self:
            input = child(input)[0] if isinstance(child, nn.RNNBase) else child(input)
        return input


class LastStep(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x[:, -1]


def lstm(extra: int) -> nn.Module:
    layers = nn.LSTM(64 + extra, 256 + extra, num_layers=2, batch_first=True)
    return RecurrentChain(nn.Embedding(128, 64 + extra), layers, nn.Linear(256 + extra, 128))


def gru(extra: int) -> nn.Module:
    layer = nn.GRU(40, 64 + extra, batch_first=True, bidirectional=True)
    return RecurrentChain(layer, LastStep(), nn.Linear(2 * (64 + extra), 12))


class GptInput(nn.Module):
    def __init__(self, tokens: int, context: int, width: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(tokens, width)
        self.positions = nn.Embedding(context, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.tokens(x) + self.positions(torch.arange(x.shape[1], device=x.device))


class GptBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1 = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.project = nn.Linear(width, width)
        self.norm2 = nn.LayerNorm(width)
        self.expand = nn.Linear(width, 4 * width)
        self.reduce = nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.qkv(self.norm1(x)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        query, key, value = qkv.unbind()
        heads = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.project(heads.transpose(1, 2).flatten(2))
        return x + self.reduce(functional.gelu(self.expand(self.norm2(x))))


def gpt(extra: int) -> nn.Module:
    width = 128 + 4 * extra
    blocks = [GptBlock(width, 4) for _ in range(4)]
    return nn.Sequential(
        GptInput(256, 128, width), *blocks, nn.LayerNorm(width), nn.Linear(width, 256)
    )


def adam(parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
    return torch.optim.Adam(parameters, fused=True)


def adamw(parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
    return torch.optim.AdamW(parameters, fused=True)


def sgd(parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
    return torch.optim.SGD(parameters, lr=0.01, momentum=0.9, fused=True)


@dataclass(frozen=True)
class Workload:
    """The fields are those of workloads.h."""

    model: Callable[[int], nn.Module]
    optimizer: Callable[[Iterable[Tensor]], torch.optim.Optimizer]
    input: tuple[int, ...]
    classes: int
    tokens: int = 0


WORKLOADS = {
    "tiny": Workload(tiny, adam, (32, 16), 4),
    "mlp": Workload(mlp, adam, (128, 784), 10),
    "cnn": Workload(cnn, adam, (64, 1, 28, 28), 10),
    "resnet18": Workload(resnet18, sgd, (32, 3, 32, 32), 10),
    "mobile": Workload(mobile, sgd, (16, 3, 96, 96), 10),
    "lstm": Workload(lstm, adam, (32, 64), 128, tokens=128),
    "gru": Workload(gru, adam, (16, 100, 40), 12),
    "gpt": Workload(gpt, adamw, (8, 128), 256, tokens=256),
}


class Trainer:
    """A workload's model, its optimizer, and one random batch."""

    def __init__(
        self,
        work: Workload,
        batch: int | None,
        extra: int = 0,
        channels_last: bool = False,
        device: str = "cpu",
    ) -> None:
        shape = (batch or work.input[0], *work.input[1:])
        if len(shape) == 4:
            shape = (*shape[:2], shape[2] + extra, shape[3] + extra)
        self.model = work.model(extra)
        self.input = torch.randint(work.tokens, shape) if work.tokens else torch.randn(shape)
        self.target = torch.randint(
            work.classes, (self.input.numel() if work.tokens else shape[0],)
        )
        self.model.to(device)
        self.input, self.target = self.input.to(device), self.target.to(device)
        if channels_last:
            self.model = self.model.to(memory_format=torch.channels_last)
            self.input = self.input.to(memory_format=torch.channels_last)
        self.optimizer = work.optimizer(self.model.parameters())

    def step(self) -> float:
        self.optimizer.zero_grad()
        logits = self.model(self.input)
        loss = functional.cross_entropy(logits.flatten(0, -2), self.target)
        loss.backward()
        self.optimizer.step()
        return float(loss.item())
