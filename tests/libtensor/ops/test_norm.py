import pytest
import torch
import torch.nn.functional as F
from versus_torch import FLOATING, REAL, from_torch, seeded, to_torch
from wick_api import wk


def channels_input(draw, lowest_rank=2):
    """Each statistic gets enough values for its gradient to be well conditioned."""
    sizes = [draw.choice([2, 3, 5, 13]) for _ in range(draw.randint(lowest_rank, 4) - 2)]
    if sizes:
        sizes[0] += 4
    batch = draw.choice([1, 2, 3] if sizes else [6, 9, 140])
    return draw.tensor((batch, draw.choice([1, 2, 6, 17, 36]), *sizes), FLOATING)


def parameter(draw, x, shape):
    return draw.tensor(shape, x.dtype) if draw.chance(0.7) else None


def compare_with_running_statistics(draw, name, x, **options):
    size = (x.shape[1],)
    running = [draw.tensor(size, x.dtype), draw.tensor(size, x.dtype, 0.2, 3)]
    running = running if draw.chance(0.7) else []
    options |= {"momentum": draw.choice([0.1, 0.7, 1.0]), "eps": draw.choice([1e-5, 0.1])}

    def call(function, copy):
        def run(x, weight, bias):
            statistics = [copy(tensor) for tensor in running]
            return [function(x, *statistics or [None, None], weight, bias, **options), *statistics]

        return run

    draw.compare(
        call(getattr(wk, name), draw.to_wick),
        call(getattr(F, name), torch.clone),
        x,
        parameter(draw, x, size),
        parameter(draw, x, size),
    )


@seeded
def test_batch_norm(draw):
    compare_with_running_statistics(
        draw, "batch_norm", channels_input(draw), training=draw.chance(0.6)
    )


@seeded
def test_instance_norm(draw):
    compare_with_running_statistics(
        draw, "instance_norm", channels_input(draw, 3), use_input_stats=draw.chance(0.7)
    )


@seeded
def test_group_norm(draw):
    x = channels_input(draw, 3)
    groups, eps = draw.choice([1, 2, 3, x.shape[1]]), draw.choice([1e-5, 0.1])
    draw.compare(
        lambda x, weight, bias: wk.group_norm(x, groups, weight, bias, eps=eps),
        lambda x, weight, bias: F.group_norm(x, groups, weight, bias, eps=eps),
        x,
        draw.tensor(x.shape[1:2], x.dtype),
        parameter(draw, x, x.shape[1:2]),
    )


def rows_input(draw):
    shape = (*draw.shape(0, 1), draw.choice([5, 16, 37, 1100]))
    return draw.tensor(draw.shape(0, 2) + shape, FLOATING), shape


@seeded
def test_layer_norm(draw):
    (x, shape), eps = rows_input(draw), draw.choice([1e-5, 0.1])
    draw.compare(
        lambda x, weight, bias: wk.layer_norm(x, shape, weight, bias, eps=eps),
        lambda x, weight, bias: F.layer_norm(x, shape, weight, bias, eps=eps),
        x,
        parameter(draw, x, shape),
        parameter(draw, x, shape),
    )


@seeded
def test_rms_norm(draw):
    (x, shape), options = rows_input(draw), draw.choice([{}, {"eps": 0.1}])
    draw.compare(
        lambda x, weight: wk.rms_norm(x, shape, weight, **options),
        lambda x, weight: F.rms_norm(x, shape, weight, **options),
        x * draw.choice([1, 1e-3]),
        parameter(draw, x, shape),
    )


@seeded
def test_halves_take_float32_parameters(draw):
    draw.compare(
        lambda x, weight, bias: wk.batch_norm(x, None, None, weight, bias, training=True),
        lambda x, weight, bias: F.batch_norm(x, None, None, weight, bias, training=True),
        draw.tensor((4, 5, 3), [torch.float16, torch.bfloat16]),
        draw.tensor((5,), torch.float32),
        draw.tensor((5,), torch.float32),
    )


@seeded
def test_local_response_norm(draw):
    size, options = draw.randint(1, 6), draw.choice([{}, {"alpha": 0.5, "beta": 1.5, "k": 2}])
    draw.compare(
        lambda x: wk.local_response_norm(x, size, **options),
        lambda x: F.local_response_norm(x, size, **options),
        draw.tensor(draw.shape(2, 5, empty=False), REAL),
    )


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "normalize",
    [
        lambda f, x: f.batch_norm(x, None, None, None, None, training=True),
        lambda f, x: f.group_norm(x, 2, None, None),
        lambda f, x: f.layer_norm(x, (6, 200, 150), None, None),
    ],
)
def test_a_large_mean_costs_no_accuracy(normalize, threads):
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(3, 6, 200, 150, generator=generator) + 1000
    x[0, :, 0, 0] = 1100
    grad, exact = torch.randn(x.shape, generator=generator), x.double().requires_grad_()
    expected = normalize(F, exact)
    expected.backward(grad.double())
    before = wk.num_threads()
    with wk.scope():
        wk.set_num_threads(threads)
        ours = wk.requires_grad_(from_torch(x), True)
        result = normalize(wk, ours)
        wk.autograd_backward([result], grad_outputs=[from_torch(grad)])
        wk.set_num_threads(before)
        torch.testing.assert_close(to_torch(result).double(), expected, rtol=1e-5, atol=2e-4)
        torch.testing.assert_close(
            to_torch(wk.grad(ours)).double(), exact.grad, rtol=1e-5, atol=2e-4
        )


@seeded
def test_normalize(draw):
    x = draw.tensor(draw.shape(1, 4, empty=False), REAL)
    options = {"p": draw.choice([1, 2, 3]), "dim": draw.dim(x), "eps": draw.choice([1e-12, 2.0])}
    draw.compare(lambda x: wk.normalize(x, **options), lambda x: F.normalize(x, **options), x)
