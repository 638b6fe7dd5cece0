import pytest
import torch
import torch.nn.functional as F
from versus_torch import FLOATING, REAL, seeded
from wick_api import wk

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


@pytest.fixture(autouse=True)
def _native_kernels():
    """oneDNN accepts some shapes that PyTorch's own kernels refuse, and the reverse."""
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        yield


def option(draw, axes, choices):
    """One item for each axis, or a single one for all."""
    return tuple(draw.choice(choices) for _ in range(1 if draw.chance(0.3) else axes))


def operands(draw, axes, transposed=False):
    """An input, a weight and maybe a bias, whose channels nearly always agree; and the groups."""
    dtype, groups = draw.choice(FLOATING), draw.choice([1, 1, 1, 2, 3, 19])
    choices = [1] if groups > 1 and draw.chance() else [1, 2, 3, 5, 17 if groups < 19 else 1]
    inputs, outputs = draw.choice(choices), draw.choice(choices)
    if groups > 1 and draw.chance(0.3):
        inputs = outputs = draw.choice([2, 4, 8])
    batch = [] if draw.chance(0.15) else [0 if draw.chance(0.05) else draw.randint(1, 3)]
    sizes = [draw.randint(1, 14 - 3 * axes) for _ in range(axes)]
    window = [draw.randint(1, 4 if axes < 3 else 3) for _ in range(axes)]
    channels = [inputs * groups, outputs] if transposed else [outputs * groups, inputs]
    x = draw.tensor([*batch, inputs * groups + draw.chance(0.02), *sizes], dtype, -1, 1)
    weight = draw.tensor([*channels, *window], dtype, -1, 1)
    bias = draw.tensor([outputs * groups], dtype) if draw.chance() else None
    return (x, weight, bias), groups


def in_float32(function):
    """wick sums halves in float32, and some of PyTorch's kernels round on the way."""

    def call(*tensors):
        dtype = tensors[0].dtype
        wide = torch.promote_types(dtype, torch.float32)
        return function(*(None if t is None else t.to(wide) for t in tensors)).to(dtype)

    return call


def compare(draw, name, tensors, **options):
    draw.compare(
        lambda *t: getattr(wk, name)(*t, **options),
        in_float32(lambda *t: getattr(F, name)(*t, **options)),
        *tensors,
    )


@pytest.mark.parametrize("axes", [1, 2, 3])
@seeded
def test_conv(draw, axes):
    tensors, groups = operands(draw, axes)
    stride, padding = option(draw, axes, [1, 1, 2, 3]), option(draw, axes, [0, 1, 2, 4])
    dilation = option(draw, axes, [1, 1, 2, 3])
    compare(
        draw,
        f"conv{axes}d",
        tensors,
        stride=stride,
        padding=padding,
        dilation=dilation,
        groups=groups,
    )


@pytest.mark.parametrize("axes", [1, 2, 3])
@seeded
def test_same_padding(draw, axes):
    tensors, groups = operands(draw, axes)
    stride = (2 if draw.chance(0.05) else 1,)
    options = {"stride": stride, "dilation": option(draw, axes, [1, 2, 3]), "groups": groups}
    draw.compare(
        lambda *t: getattr(wk, f"conv{axes}d")(*t, same_padding=True, **options),
        in_float32(lambda *t: getattr(F, f"conv{axes}d")(*t, padding="same", **options)),
        *tensors,
    )


@pytest.mark.parametrize("axes", [1, 2, 3])
@seeded
def test_uneven_padding(draw, axes):
    tensors, groups = operands(draw, axes)
    before, after = (tuple(draw.randint(0, 3) for _ in range(axes)) for _ in range(2))
    amounts = [amount for pair in zip(before[::-1], after[::-1], strict=True) for amount in pair]
    options = {"stride": option(draw, axes, [1, 2, 3]), "groups": groups}
    draw.compare(
        lambda *t: getattr(wk, f"conv{axes}d")(*t, padding=before, padding_end=after, **options),
        in_float32(lambda x, *t: getattr(F, f"conv{axes}d")(F.pad(x, amounts), *t, **options)),
        *tensors,
    )


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
@pytest.mark.parametrize("axes", [1, 2, 3])
@seeded
def test_padding_mode(draw, axes, mode):
    tensors, groups = operands(draw, axes)
    options = {"dilation": (draw.randint(1, 2),), "groups": groups}
    if draw.chance(0.3):
        spans = [options["dilation"][0] * (size - 1) for size in tensors[1].shape[2:]]
        before, after = [span // 2 for span in spans], [span - span // 2 for span in spans]
        padding = {"same_padding": True}
    else:
        before, after = (tuple(draw.randint(0, 2) for _ in range(axes)) for _ in range(2))
        padding = {"padding": before, "padding_end": after}
        options["stride"] = option(draw, axes, [1, 2])
    amounts = [amount for pair in zip(before[::-1], after[::-1], strict=True) for amount in pair]
    padding["padding_mode"] = getattr(wk, f"PAD_{mode.upper()}")
    draw.compare(
        lambda *t: getattr(wk, f"conv{axes}d")(*t, **padding, **options),
        in_float32(
            lambda x, *t: getattr(F, f"conv{axes}d")(F.pad(x, amounts, mode), *t, **options)
        ),
        *tensors,
    )


@pytest.mark.parametrize("axes", [1, 2, 3])
@seeded
def test_conv_transpose(draw, axes):
    tensors, groups = operands(draw, axes, transposed=True)
    stride, dilation = ([draw.randint(1, 4) for _ in range(axes)] for _ in range(2))
    # With an empty batch PyTorch lets padding crop a size to 0, which it otherwise refuses.
    paddings = [0, 0, 1, 2] if tensors[0].numel() else [0]
    limits = [max(pair) for pair in zip(stride, dilation, strict=True)]
    compare(
        draw,
        f"conv_transpose{axes}d",
        tensors,
        stride=tuple(stride),
        padding=option(draw, axes, paddings),
        output_padding=tuple(draw.randrange(limit) for limit in limits),
        dilation=tuple(dilation),
        groups=groups,
    )


@pytest.mark.parametrize("name", ["conv2d", "conv_transpose2d"])
@seeded
def test_wide_three_by_three(draw, name):
    dtype, inputs, outputs = draw.choice(REAL), draw.randint(16, 80), draw.randint(16, 80)
    x = draw.tensor([draw.randint(1, 4), inputs, draw.randint(5, 18), draw.randint(5, 18)], dtype)
    channels = [outputs, inputs] if name == "conv2d" else [inputs, outputs]
    weight, bias = draw.tensor([*channels, 3, 3], dtype, -0.2, 0.2), draw.tensor([outputs], dtype)
    compare(draw, name, (x, weight, bias), padding=option(draw, 2, [0, 1, 1, 2]))


@seeded
def test_conv_tbc(draw):
    dtype, window, pad = draw.choice(REAL), draw.randint(1, 4), draw.randint(0, 2)
    batch, inputs, outputs = (draw.size(empty=False) for _ in range(3))
    x = draw.tensor([window + draw.randint(0, 6), batch, inputs], dtype)
    weight, bias = draw.tensor([window, inputs, outputs], dtype), draw.tensor([outputs], dtype)
    draw.compare(wk.conv_tbc, torch.conv_tbc, x, weight, bias, pad)
