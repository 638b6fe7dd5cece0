"""The PyTorch twins of the models in ported/. As a program, it times one like wick_bench_ported."""

import argparse
import json
import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_bench import median_seconds, peak_resident_mb


class Ported(nn.Module):
    """A model that holds its batch in buffers, and its optimizer."""

    optimizer: torch.optim.Optimizer
    has_images = False

    def step(self) -> float:
        raise NotImplementedError


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> float:
    optimizer.zero_grad()
    torch.autograd.backward(loss)
    optimizer.step()
    return float(loss.item())


class GraphLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.message, self.update = (
            nn.Sequential(nn.Linear(features, width), nn.SiLU(), nn.Linear(width, width))
            for features in (2 * width + 1, 2 * width)
        )
        self.score = nn.Linear(width, 1, bias=False)
        self.shift = nn.Linear(width, 1)

    def forward(
        self, h: Tensor, x: Tensor, sources: Tensor, targets: Tensor
    ) -> tuple[Tensor, Tensor]:
        offsets = x.index_select(0, targets) - x.index_select(0, sources)
        squares = offsets.square().sum(1, keepdim=True)
        messages = self.message(
            torch.cat([h.index_select(0, targets), h.index_select(0, sources), squares], 1)
        )
        powers, index = self.score(messages).exp(), targets.unsqueeze(1)
        weights = powers / torch.zeros(len(h), 1).scatter_add(0, index, powers).gather(0, index)
        received = torch.zeros_like(h).scatter_add(0, index.expand_as(messages), messages * weights)
        moves = offsets * (self.shift(messages).tanh() * weights)
        return h + self.update(torch.cat([h, received], 1)), x.index_add(0, targets, moves)


class GraphNetwork(Ported):
    def __init__(self, nodes: int = 2000, edges: int = 24000, width: int = 32) -> None:
        super().__init__()
        self.layers = nn.ModuleList(GraphLayer(width) for _ in range(3))
        self.features = nn.Buffer(torch.randn(nodes, width))
        self.positions = nn.Buffer(torch.randn(nodes, 3))
        self.sources = nn.Buffer(torch.randint(nodes, (edges,)))
        self.targets = nn.Buffer(torch.randint(nodes, (edges,)))
        self.goal = nn.Buffer(torch.randn(nodes, 3))
        self.optimizer = torch.optim.Adam(self.parameters(), fused=True)

    def step(self) -> float:
        h, x = self.features, self.positions
        for layer in self.layers:
            h, x = layer(h, x, self.sources, self.targets)
        return descend(self.optimizer, functional.mse_loss(x, self.goal) + h.square().mean())


class Burgers(Ported):
    def __init__(self, points: int = 2500, width: int = 40) -> None:
        super().__init__()
        self.net = nn.Sequential()
        for features in (2, width, width, width):
            self.net.extend([nn.Linear(features, width), nn.Tanh()])
        self.net.append(nn.Linear(width, 1))
        self.x = nn.Buffer(2 * torch.rand(points, 1) - 1)
        self.t = nn.Buffer(torch.rand(points, 1))
        self.double()
        self.optimizer = torch.optim.LBFGS(
            self.parameters(),
            max_iter=4,
            max_eval=5,
            history_size=50,
            line_search_fn="strong_wolfe",
        )

    def closure(self) -> float:
        x, t = self.x.clone().requires_grad_(), self.t.clone().requires_grad_()
        u = -torch.sin(math.pi * x) * torch.exp(-t)
        u = u + t * (1 - x.square()) * self.net(torch.cat([x, t], 1))
        u_x, u_t = torch.autograd.grad(u.sum(), [x, t], create_graph=True)
        (u_xx,) = torch.autograd.grad(u_x.sum(), x, create_graph=True)
        loss = (u_t + u * u_x - 0.01 / math.pi * u_xx).square().mean()
        self.optimizer.zero_grad()
        loss.backward()
        return float(loss.item())

    def step(self) -> float:
        return float(self.optimizer.step(self.closure))


class GruDecoder(Ported):
    def __init__(self, batch: int = 16, tokens: int = 1000, hidden: int = 256) -> None:
        super().__init__()
        self.embedding = nn.Embedding(tokens, 128)
        self.query = nn.Linear(hidden, hidden)
        self.cell = nn.GRUCell(128 + hidden, hidden)
        self.output = nn.Linear(hidden, tokens)
        self.encoded = nn.Buffer(torch.randn(batch, 30, hidden))
        self.tokens = nn.Buffer(torch.randint(tokens, (batch, 41)))
        self.optimizer = torch.optim.Adam(self.parameters(), fused=True)

    def attend(self, h: Tensor) -> Tensor:
        weights = torch.bmm(self.encoded, self.query(h).unsqueeze(2)).softmax(1).transpose(1, 2)
        return torch.bmm(weights, self.encoded).squeeze(1)

    def step(self) -> float:
        batch, steps = len(self.tokens), self.tokens.shape[1] - 1
        h, loss = torch.zeros(batch, self.cell.hidden_size), torch.zeros(())
        for t in range(steps):
            h = self.cell(torch.cat([self.embedding(self.tokens[:, t]), self.attend(h)], 1), h)
            loss = loss + functional.cross_entropy(self.output(h), self.tokens[:, t + 1])
        return descend(self.optimizer, loss / steps)


HEAD_WIDTH = 32


def heads_of(x: Tensor) -> Tensor:
    return x.view(*x.shape[:2], -1, HEAD_WIDTH).transpose(1, 2)


def rotate(x: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return x * cosines + torch.cat([-second, first], -1) * sines


class LlamaBlock(nn.Module):
    def __init__(self, width: int, key_width: int = 64, inner_width: int = 512) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = (nn.RMSNorm(width, 1e-5) for _ in range(2))
        self.query, self.output = (nn.Linear(width, width, bias=False) for _ in range(2))
        self.key, self.value = (nn.Linear(width, key_width, bias=False) for _ in range(2))
        self.gate, self.up = (nn.Linear(width, inner_width, bias=False) for _ in range(2))
        self.down = nn.Linear(inner_width, width, bias=False)

    def forward(self, x: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
        h = self.attention_norm(x)
        heads = functional.scaled_dot_product_attention(
            rotate(heads_of(self.query(h)), cosines, sines),
            rotate(heads_of(self.key(h)), cosines, sines),
            heads_of(self.value(h)),
            is_causal=True,
            enable_gqa=True,
        )
        x = x + self.output(heads.transpose(1, 2).flatten(2))
        h = self.mlp_norm(x)
        return torch.add(x, self.down(functional.silu(self.gate(h)) * self.up(h)))


class Llama(Ported):
    def __init__(self, length: int = 256, tokens: int = 2000, width: int = 192) -> None:
        super().__init__()
        self.embedding = nn.Embedding(tokens, width)
        self.blocks = nn.ModuleList(LlamaBlock(width) for _ in range(4))
        self.norm = nn.RMSNorm(width, 1e-5)
        self.head = nn.Linear(width, tokens, bias=False)
        self.tokens = nn.Buffer(torch.randint(tokens, (4, length + 1)))
        rates = 10000 ** (torch.arange(0, HEAD_WIDTH, 2) / -HEAD_WIDTH)
        angles = torch.outer(torch.arange(length), rates).repeat(1, 2)
        self.cosines, self.sines = angles.cos(), angles.sin()
        self.optimizer = torch.optim.AdamW(self.parameters(), fused=True)

    def step(self) -> float:
        x = self.embedding(self.tokens[:, :-1])
        for block in self.blocks:
            x = block(x, self.cosines, self.sines)
        logits = self.head(self.norm(x)).flatten(0, 1)
        return descend(
            self.optimizer, functional.cross_entropy(logits, self.tokens[:, 1:].flatten())
        )


def norm_silu_conv(before: int, after: int) -> nn.Module:
    return nn.Sequential(nn.GroupNorm(8, before), nn.SiLU(), nn.Conv2d(before, after, 3, padding=1))


class Residual(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.body = nn.Sequential(norm_silu_conv(before, after), norm_silu_conv(after, after))
        self.shortcut = nn.Identity() if before == after else nn.Conv2d(before, after, 1)

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(self.body(x), self.shortcut(x))


def join(coarse: Tensor, fine: Tensor) -> Tensor:
    return torch.cat([functional.interpolate(coarse, scale_factor=2), fine], 1)


class UNet(Ported):
    has_images = True

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 32, 3, padding=1)
        self.down1, self.down2, self.middle = Residual(32, 32), Residual(32, 64), Residual(64, 128)
        self.up2, self.up1 = Residual(128 + 64, 64), Residual(64 + 32, 32)
        self.head = norm_silu_conv(32, 3)
        self.images = nn.Buffer(torch.rand(4, 3, 64, 64))
        self.noise = nn.Buffer(torch.randn(4, 3, 64, 64))
        self.optimizer = torch.optim.Adam(self.parameters(), fused=True)

    def forward(self, x: Tensor) -> Tensor:
        fine = self.down1(self.stem(x))
        coarse = self.down2(functional.avg_pool2d(fine, 2))
        x = self.up2(join(self.middle(functional.avg_pool2d(coarse, 2)), coarse))
        guess: Tensor = self.head(self.up1(join(x, fine)))
        return guess

    def step(self) -> float:
        guess = self(torch.add(self.images, self.noise, alpha=0.5))
        return descend(self.optimizer, functional.mse_loss(guess, self.noise))


class Gan(Ported):
    has_images = True

    def __init__(self, batch: int = 32) -> None:
        super().__init__()
        self.generator = nn.Sequential(nn.Linear(64, 2048), nn.Unflatten(1, (128, 4, 4)))
        for before, after in ((128, 64), (64, 32), (32, 3)):
            doubling = nn.ConvTranspose2d(before, after, 4, 2, 1)
            self.generator.extend([nn.BatchNorm2d(before), nn.ReLU(inplace=True), doubling])
        self.generator.append(nn.Tanh())
        self.critic = nn.Sequential()
        for before, after in ((3, 32), (32, 64), (64, 128)):
            self.critic.extend([nn.Conv2d(before, after, 4, 2, 1), nn.LeakyReLU(0.2, inplace=True)])
        self.critic.extend([nn.Flatten(), nn.Linear(2048, 1)])
        self.images = nn.Buffer(torch.rand(batch, 3, 32, 32))
        self.latents = nn.Buffer(torch.randn(batch, 64))
        self.shares = nn.Buffer(torch.rand(batch, 1, 1, 1))
        self.optimizer, self.critic_optimizer = (
            torch.optim.Adam(net.parameters(), 1e-4, (0.5, 0.9), fused=True)
            for net in (self.generator, self.critic)
        )

    def gradient_penalty(self, fakes: Tensor) -> Tensor:
        mixed = torch.lerp(fakes, self.images, self.shares).requires_grad_()
        (grad,) = torch.autograd.grad(self.critic(mixed).sum(), mixed, create_graph=True)
        return torch.square(torch.linalg.vector_norm(grad.flatten(1), dim=1) - 1).mean()

    def step(self) -> float:
        generated = self.generator(self.latents)
        fakes = generated.detach()
        distance = self.critic(fakes).mean() - self.critic(self.images).mean()
        loss = descend(self.critic_optimizer, distance + 10 * self.gradient_penalty(fakes))
        return loss + descend(self.optimizer, -self.critic(generated).mean())


PORTED: dict[str, Callable[[], Ported]] = {
    "graph": GraphNetwork,
    "pinn": Burgers,
    "gru_decoder": GruDecoder,
    "llama": Llama,
    "unet": UNet,
    "gan": Gan,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=PORTED)
    parser.add_argument("seconds", type=float)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)

    torch.optim.Adam([torch.zeros(1)])  # the first optimizer imports much more of PyTorch
    imported_mb = peak_resident_mb()
    model = PORTED[options.name]()
    step = median_seconds(model.step, options.seconds)
    peak_mb = peak_resident_mb() - imported_mb
    if model.has_images:
        model = PORTED[options.name]()
        model.to(memory_format=torch.channels_last)
        step = min(step, median_seconds(model.step, options.seconds))
    print(json.dumps({"model": options.name, "step_us": step * 1e6, "peak_mb": peak_mb}))


if __name__ == "__main__":
    main()
