"""Autocast and loss scaling against PyTorch's."""

import math

import pytest
import torch
import torch.nn.functional as F
from versus_torch import assert_matches, from_torch, to_torch
from wick_api import dtype_code, wk

HALVES = [torch.float16, torch.bfloat16]
LABELS = torch.tensor([0, 2, 1, 2])
INDEX = torch.tensor([2, 0])


def same(name, *shapes):
    return pytest.param(
        getattr(wk, name), getattr(F, name, None) or getattr(torch, name), shapes, id=name
    )


def case(name, ours, theirs, *shapes):
    return pytest.param(ours, theirs, shapes, id=name)


def padding(mode):
    return case(
        mode,
        lambda x: wk.pad(x, (1, 2), mode=getattr(wk, f"PAD_{mode.upper()}")),
        lambda x: F.pad(x, (1, 2), mode),
        (2, 3, 5),
    )


def pool(name, *shape):
    size = (2,) * (len(shape) - 2)
    return case(
        name, lambda x: getattr(wk, name)(x, size), lambda x: getattr(F, name)(x, size), shape
    )


CASES = [
    same("linear", (4, 5), (3, 5), (3,)),
    same("linear", (4, 5), (3, 5), (1, 3)),
    same("matmul", (2, 4, 5), (5, 3)),
    same("matmul", (4, 5), (5,)),
    same("bmm", (2, 4, 5), (2, 5, 3)),
    same("addmm", (4, 3), (4, 5), (5, 3)),
    same("conv2d", (2, 3, 6, 6), (4, 3, 3, 3), (4,)),
    same("conv_transpose1d", (2, 3, 6), (3, 4, 3), (4,)),
    same("prelu", (2, 3, 4), (3,)),
    same("scaled_dot_product_attention", (1, 2, 4, 8), (1, 2, 5, 8), (1, 2, 5, 8)),
    same("mse_loss", (4, 3), (4, 3)),
    same("l1_loss", (4, 3), (4, 3)),
    same("huber_loss", (4, 3), (4, 3)),
    same("binary_cross_entropy", (4, 3), (4, 3)),
    same("binary_cross_entropy_with_logits", (4, 3), (4, 3)),
    same("cross_entropy", (4, 3), (4, 3)),
    same("grid_sample", (1, 2, 4, 4), (1, 3, 3, 2)),
    same("add", (4, 3), (4, 3)),
    same("gelu", (4, 3)),
    case("kl_div", wk.kl_div, lambda x, y: F.kl_div(x, y, reduction="sum") / 12, (4, 3), (4, 3)),
    case(
        "labels",
        lambda x: wk.cross_entropy(x, from_torch(LABELS)),
        lambda x: F.cross_entropy(x, LABELS),
        (4, 3),
    ),
    case("prod", lambda x: wk.prod(x, (1,), False), lambda x: x.prod(1), (4, 3)),
    case("softmax", lambda x: wk.softmax(x, 1), lambda x: x.softmax(1), (4, 3)),
    case("dot", lambda x: wk.dot(x, x), lambda x: x.dot(x), (5,)),
    case("cat", lambda *x: wk.cat(list(x), 0), lambda *x: torch.cat(x), (4, 3), (2, 3)),
    case(
        "einsum",
        lambda *x: wk.einsum("ij,jk->ik", list(x)),
        lambda *x: torch.einsum("ij,jk->ik", *x),
        (4, 3),
        (3, 2),
    ),
    case(
        "index_copy",
        lambda x, y: wk.index_copy(x, 0, from_torch(INDEX), y),
        lambda x, y: x.index_copy(0, INDEX, y),
        (4, 3),
        (2, 3),
    ),
    *map(padding, ["constant", "reflect", "replicate", "circular"]),
    pool("max_pool2d", 1, 2, 4, 4),
    pool("max_pool3d", 1, 2, 4, 4, 4),
    pool("avg_pool3d", 1, 2, 4, 4, 4),
    pool("adaptive_avg_pool3d", 1, 2, 4, 4, 4),
]


@pytest.mark.filterwarnings("ignore:Default grid_sample")
@pytest.mark.parametrize(("ours", "theirs", "shapes"), CASES)
def test_dtypes_values_and_gradients(ours, theirs, shapes):
    """The first operand comes in each dtype, and the others as parameters would."""
    torch.manual_seed(0)
    for half, first, rest in [
        (torch.float16, torch.float16, torch.float32),
        (torch.bfloat16, torch.bfloat16, torch.float32),
        (torch.bfloat16, torch.bfloat16, torch.bfloat16),
        (torch.bfloat16, torch.float32, torch.float32),
        (torch.float16, torch.float64, torch.float64),
    ]:
        inputs = [
            (0.1 + 0.8 * torch.rand(shape)).to(rest if i else first).requires_grad_()
            for i, shape in enumerate(shapes)
        ]
        copies = [wk.requires_grad_(from_torch(x), True) for x in inputs]
        with torch.autocast("cpu", half):
            expected = theirs(*inputs)
        expected.sum().backward()
        wk.set_autocast(dtype_code(half))
        actual = ours(*copies)
        wk.backward(wk.sum(actual, (), False))
        assert wk.set_autocast(wk.FLOAT32) == dtype_code(half)
        tolerance = 2 * torch.finfo(half).eps
        assert_matches(actual, expected, tolerance, f"{first} and {rest}")
        for copy, x in zip(copies, inputs, strict=True):
            if wk.grad(copy):
                assert_matches(wk.grad(copy), x.grad, tolerance, "a gradient")


def state_of(scaler):
    return {x.name.decode(): wk.item(x.tensor) for x in wk.grad_scaler_state_dict(scaler)}


@pytest.mark.parametrize("count", [1, 2])
def test_scaler(count):
    """Overflows come at random, and in one optimizer at a time."""
    torch.manual_seed(count)
    options = {"init_scale": 100.0, "growth_factor": 3.0, "backoff_factor": 0.3}
    reference = torch.amp.GradScaler("cpu", growth_interval=3, **options)
    scaler = wk.grad_scaler_new(growth_interval=3, **options)
    theirs = [torch.randn(5).requires_grad_() for _ in range(count)]
    ours = [wk.requires_grad_(from_torch(x), True) for x in theirs]
    pairs = [(wk.adam([x]), torch.optim.Adam([y])) for x, y in zip(ours, theirs, strict=True)]
    for optimizer, _ in pairs:
        wk.attach_grad_scaler(optimizer, scaler)
    for _ in range(40):
        slopes = torch.randn(count, 5)
        slopes[torch.rand(count) < 0.2, 3] = math.inf if torch.rand(()) < 0.5 else math.nan
        reference.scale((torch.stack(theirs) * slopes).sum()).backward()
        loss = wk.sum(wk.mul(wk.stack(ours, 0), from_torch(slopes)), (), False)
        wk.backward(wk.scale_loss(scaler, loss))
        for (optimizer, other), x, y in zip(pairs, ours, theirs, strict=True):
            wk.step(optimizer)
            reference.step(other)
            torch.testing.assert_close(to_torch(wk.grad(x)), y.grad, equal_nan=True)
            wk.zero_grad(optimizer)
            other.zero_grad()
        reference.update()
        assert state_of(scaler) == reference.state_dict()
    for x, y in zip(ours, theirs, strict=True):
        assert_matches(x, y, 1e-6, "a parameter")


@pytest.mark.parametrize("half", HALVES)
def test_training_follows_pytorch(half):
    torch.manual_seed(0)
    nn = torch.nn
    reference = nn.Sequential(
        nn.Conv1d(2, 4, 3), nn.BatchNorm1d(4), nn.GELU(), nn.Flatten(), nn.LayerNorm(16)
    ).append(nn.Linear(16, 3))
    layers = [wk.nn_conv1d(2, 4, (3,)), wk.nn_batch_norm1d(4), wk.nn_gelu(), wk.nn_flatten(1, -1)]
    net = wk.nn_sequential([*layers, wk.nn_layer_norm((16,)), wk.nn_linear(16, 3)])
    entry, state = wk.types["wk_named_tensor"], reference.state_dict()
    wk.load_state_dict(net, [entry(key.encode(), from_torch(x)) for key, x in state.items()])
    optimizer = wk.sgd(wk.parameters(net), lr=0.02)
    other = torch.optim.SGD(reference.parameters(), lr=0.02)
    scaler, other_scaler = wk.grad_scaler_new(init_scale=2**20), torch.amp.GradScaler("cpu", 2**20)
    wk.attach_grad_scaler(optimizer, scaler)
    x = torch.randn(4, 2, 6)
    for _ in range(12):
        other.zero_grad()
        with torch.autocast("cpu", half):
            expected = F.cross_entropy(reference(x), LABELS)
        other_scaler.scale(expected).backward()
        other_scaler.step(other)
        other_scaler.update()
        with wk.scope():
            wk.zero_grad(optimizer)
            wk.set_autocast(dtype_code(half))
            loss = wk.cross_entropy(wk.forward(net, from_torch(x)), from_torch(LABELS))
            wk.backward(wk.scale_loss(scaler, loss))
            wk.step(optimizer)
            assert_matches(loss, expected, 3 * torch.finfo(half).eps, "the loss")
        assert wk.loss_scale(scaler) == other_scaler.get_scale()
    assert (wk.loss_scale(scaler) < 2**20) == (half == torch.float16)
