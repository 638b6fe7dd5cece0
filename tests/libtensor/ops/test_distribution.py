import math

import pytest
import torch
from torch.distributions import Categorical, Normal
from versus_torch import REAL, seeded
from wick_api import WickError, wk


@seeded
def test_categorical(draw):
    rows, classes = draw.shape(0, 3, empty=False), draw.randint(2, 7)
    logits = draw.tensor((*rows, classes), REAL)
    value = draw.tensor(draw.choice([rows, (2, *rows), rows[1:]]), torch.int64, 0, classes - 1)
    draw.compare(
        wk.categorical_log_prob, lambda x, v: Categorical(logits=x).log_prob(v), logits, value
    )
    if draw.chance():
        logits[..., 0] = -math.inf
    draw.compare(wk.categorical_entropy, lambda x: Categorical(logits=x).entropy(), logits)


@seeded
def test_normal(draw):
    mean, std, value = draw.broadcastable(3, [draw.choice(REAL)], low=0.3)
    draw.compare(wk.normal_log_prob, lambda m, s, v: Normal(m, s).log_prob(v), mean, std, value)
    draw.compare(wk.normal_entropy, lambda m, s: Normal(m, s).entropy(), mean, std)


def test_a_negative_deviation_is_refused():
    mean, std = wk.zeros((3,)), wk.sub(wk.arange(0, 3, 1), 0.5)
    for function, rest in (
        (wk.normal_sample, [None]),
        (wk.normal_rsample, [None]),
        (wk.normal_log_prob, [mean]),
        (wk.normal_entropy, []),
    ):
        with pytest.raises(WickError, match="std has a negative"):
            function(mean, std, *rest)
