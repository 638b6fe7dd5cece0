from functools import partial

import pytest
import torch
import torch.nn.functional as F
from in_place import either_form
from versus_torch import FLOATING, NUMERIC, REAL, seeded
from wick_api import wk

# Each function of PyTorch, and the choices for each of its further arguments.
ACTIVATIONS = {
    "relu": (F.relu,),
    "relu6": (F.relu6,),
    "hardtanh": (F.hardtanh, [0, 0.5, 1, 2], [1, 2.5]),
    "threshold": (F.threshold, [0, 1, 1.5], [0, 2, 7.5]),
    "leaky_relu": (F.leaky_relu, [0.01, -0.5, 2]),
    "elu": (F.elu, [1, 0.3, -2]),
    "selu": (F.selu,),
    "celu": (F.celu, [1, 0.25, -4, 0]),
    "gelu": (F.gelu,),
    "gelu_tanh": (partial(F.gelu, approximate="tanh"),),
    "silu": (F.silu,),
    "mish": (F.mish,),
    "sigmoid": (torch.sigmoid,),
    "log_sigmoid": (F.logsigmoid,),
    "tanh": (torch.tanh,),
    "hardsigmoid": (F.hardsigmoid,),
    "hardswish": (F.hardswish,),
    "softplus": (F.softplus, [1, 2, -0.5], [20, 1]),
    "softsign": (F.softsign,),
}


def compare(draw, name, x, **options):
    theirs, *choices = ACTIVATIONS[name]
    if name == "hardsigmoid" and x.dtype == torch.float64:
        options["slack"] = 5  # PyTorch's gradient uses 1/6 rounded to float32
    draw.compare(*either_form(draw, name, theirs), x, *map(draw.choice, choices), **options)


@pytest.mark.parametrize("name", ACTIVATIONS)
@seeded
def test_values_and_gradients(draw, name):
    reach = draw.choice([4, 30])
    compare(draw, name, draw.tensor(dtypes=NUMERIC, low=-reach, high=reach))


@pytest.mark.parametrize("name", ACTIVATIONS)
@seeded
def test_corners(draw, name):
    compare(draw, name, draw.tensor(dtypes=REAL, low=-7, high=7).round())


@pytest.mark.parametrize("name", ACTIVATIONS)
@seeded
def test_nan_and_infinities(draw, name):
    # In float32, PyTorch's GELU comes from oneDNN, which turns infinity into NaN.
    dtypes = torch.float64 if name == "gelu" else REAL
    compare(draw, name, draw.tensor(dtypes=dtypes, special=True), grad=False)


@seeded
def test_prelu(draw):
    x = draw.tensor(dtypes=FLOATING)
    weight = draw.tensor(draw.choice([(), (1,), (3,), x.shape[1:2], (1, 1)]), x.dtype)
    draw.compare(wk.prelu, F.prelu, x, weight)


@seeded
def test_glu(draw):
    x = draw.tensor([size + draw.chance(0.8) * size for size in draw.shape(0, 3)])
    draw.compare(wk.glu, F.glu, x, draw.dim(x))
