import pytest
import torch
import torch.nn.functional as F
from versus_torch import FLOATING, REAL, from_torch, seeded
from wick_api import wk

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def compare_loss(draw, name, *tensors, reductions=("none", "mean", "sum"), **options):
    """Options that are tensors get no gradient."""
    reduction = draw.choice(reductions)

    def ours(*tensors):
        fields = {k: draw.to_wick(v) if torch.is_tensor(v) else v for k, v in options.items()}
        code = getattr(wk, f"REDUCTION_{reduction.upper()}")
        return getattr(wk, name)(*tensors, reduction=code, **fields)

    def theirs(*tensors):
        return getattr(F, name)(*tensors, reduction=reduction, **options)

    draw.compare(ours, theirs, *tensors)


def scores_and_weight(draw):
    classes = draw.choice([1, 2, 5, 19, 70])
    shape = (classes,) if draw.chance(0.1) else (draw.size(), classes, *draw.shape(0, 2, False))
    x = draw.tensor(shape, REAL, -20, 20)
    weight = draw.tensor((classes + draw.chance(0.03),), x.dtype, 0.1, 2) if draw.chance() else None
    return x, weight, classes


@pytest.mark.parametrize("name", ["cross_entropy", "nll_loss"])
@seeded
def test_labels(draw, name):
    x, weight, classes = scores_and_weight(draw)
    shape = x.shape[:1] + x.shape[2:] if x.dim() > 1 else ()
    labels = draw.tensor(shape, torch.int64, 0, classes - draw.chance(0.95))
    options = {"weight": weight, "ignore_index": draw.choice([-100, 1, 255])}
    if draw.chance():
        labels[draw.tensor(shape, torch.bool)] = options["ignore_index"]
    if name == "cross_entropy":
        options["label_smoothing"] = draw.choice([0, 0.1, 1])
    compare_loss(draw, name, x, labels, **options)


@seeded
def test_soft_targets(draw):
    x, weight, _ = scores_and_weight(draw)
    target = draw.tensor(x.shape, x.dtype, 0, 1)
    smoothing = draw.choice([0, 0.3])
    compare_loss(draw, "cross_entropy", x, target, weight=weight, label_smoothing=smoothing)


@pytest.mark.parametrize("name", ["mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss"])
@seeded
def test_differences(draw, name):
    x = draw.tensor(dtypes=FLOATING)
    target = draw.tensor(x.shape if draw.chance(0.9) else (), x.dtype)
    option = {"smooth_l1_loss": "beta", "huber_loss": "delta"}.get(name)
    options = {option: draw.choice([0, 0.5, 1, 2, -1])} if option else {}
    compare_loss(draw, name, x, target, **options)


def some_factors(draw, x):
    return (
        draw.tensor(x.shape[draw.randint(0, x.dim()) :], x.dtype, 0, 2) if draw.chance() else None
    )


@seeded
def test_binary_cross_entropy(draw):
    x = draw.tensor(dtypes=REAL, low=-0.2, high=1.2)
    target = draw.tensor(x.shape, x.dtype, -1, 2).clamp(0, 1)
    x = x.clamp(0, 1) if draw.chance(0.9) else x
    compare_loss(draw, "binary_cross_entropy", x, target, weight=some_factors(draw, x))


@seeded
def test_binary_cross_entropy_with_logits(draw):
    x = draw.tensor(dtypes=REAL) * draw.choice([1, 40])
    target = draw.tensor(x.shape, REAL, -1, 2).clamp(0, 1)
    options = {"weight": some_factors(draw, x), "pos_weight": some_factors(draw, x)}
    compare_loss(draw, "binary_cross_entropy_with_logits", x, target, **options)


@seeded
def test_kl_div(draw):
    x = draw.tensor(dtypes=REAL, low=0.01, high=1)
    target = draw.tensor(x.shape if draw.chance(0.9) else (), REAL, 0.01, 1)
    reductions = ("none", "mean", "sum", "batchmean")
    compare_loss(draw, "kl_div", -x, target, reductions=reductions, log_target=draw.chance())


@pytest.mark.parametrize("recorded", [False, True])
@seeded
def test_ctc_loss(draw, recorded):
    frames, batch, longest = draw.choice([1, 4, 12]), draw.size(False), draw.randint(1, 4)
    classes = draw.choice([2, 3, 6])
    blank = draw.choice([0, classes - 1])
    x = draw.tensor((frames, batch, classes), REAL)
    targets = draw.tensor((batch, longest), torch.int64, 0, classes - 2) + (blank == 0)
    input_lengths = draw.tensor((batch,), torch.int64, frames // 2, frames + draw.chance(0.05))
    target_lengths = draw.tensor((batch,), torch.int64, 0, longest)
    if draw.chance():
        targets = targets[torch.arange(longest) < target_lengths[:, None]]
        if batch == 1:
            x, input_lengths, target_lengths = x[:, 0], input_lengths[0], target_lengths[0]
    reduction = draw.choice(["none", "mean", "sum"])
    options = {"blank": blank, "zero_infinity": True}

    def ours(x, *rest):
        code = getattr(wk, f"REDUCTION_{reduction.upper()}")
        loss = wk.ctc_loss(wk.log_softmax(x, -1), *rest, reduction=code, **options)
        if not recorded:
            return loss
        return wk.detach(wk.autograd_grad([wk.sum(loss, (), False)], [x], create_graph=True)[0])

    def theirs(x, *rest):
        loss = F.ctc_loss(x.log_softmax(-1), *rest, reduction=reduction, **options)
        return torch.autograd.grad(loss.sum(), x) if recorded else loss

    draw.compare(ours, theirs, x, targets, input_lengths, target_lengths)


def test_large_logits_keep_the_loss_accurate():
    x, labels = torch.tensor([[1e6, 1e6 - 1, -torch.inf]]), torch.tensor([1])
    with wk.scope():
        loss = wk.item(wk.cross_entropy(from_torch(x), from_torch(labels)))
    assert loss == pytest.approx(F.cross_entropy(x.double(), labels).item(), rel=1e-6)
