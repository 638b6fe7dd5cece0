import numpy as np
import pytest
import torch
import torch.nn.functional as F
from versus_torch import ANY, FLOATING, seeded
from wick_api import wk


@seeded
def test_constant(draw):
    x = draw.tensor(dtypes=ANY)
    count = 2 * draw.randint(0, x.dim()) + draw.chance(0.05)
    pad = tuple(draw.randint(-1, 3) for _ in range(min(count, 8)))
    value = draw.choice([0, 2.5])
    draw.compare(lambda x: wk.pad(x, pad, value=value), lambda x: F.pad(x, pad, value=value), x)


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
@seeded
def test_modes(draw, mode):
    sizes = [draw.randint(3, 6) for _ in range(draw.randint(1, 3))]
    x = draw.tensor((*draw.shape(1, 2, empty=False), *sizes), FLOATING)
    pad = tuple(draw.randint(-1, 2 if mode == "circular" else 4) for _ in sizes * 2)
    code = getattr(wk, f"PAD_{mode.upper()}")
    draw.compare(lambda x: wk.pad(x, pad, mode=code), lambda x: F.pad(x, pad, mode), x, slack=4)


@pytest.mark.parametrize(
    ("mode", "numpy_mode"),
    [("CONSTANT", "constant"), ("REFLECT", "reflect"), ("REPLICATE", "edge"), ("CIRCULAR", "wrap")],
)
@seeded
def test_any_amounts_from_a_tensor(draw, mode, numpy_mode):
    x = draw.tensor([draw.randint(1, 3) for _ in range(draw.randint(1, 5))], torch.float32)
    amounts = draw.tensor((x.dim(), 2), torch.int64, 0, 7 if x.dim() < 4 else 2)
    draw.compare(
        lambda x, pad: wk.pad_dynamic(x, pad, mode=getattr(wk, f"PAD_{mode}")),
        lambda x, _: torch.tensor(np.pad(x.numpy(), amounts.numpy(), numpy_mode)),
        x,
        amounts.flip(0).flatten(),
        grad=False,
    )
