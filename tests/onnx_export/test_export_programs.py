"""Random programs of ops, views, writes and dynamic sizes: each file is right, or is refused.

WICK_PROGRAMS sets how many there are, and WICK_SEED which.
"""

import os
import random

import numpy as np
import pytest
from python_models import module_of
from versus_onnxruntime import assert_same_results, load_checked, open_session
from wick_api import WickError, from_numpy, wk

PROGRAMS = int(os.environ.get("WICK_PROGRAMS", "300"))
SEED = os.environ.get("WICK_SEED", "0")
SHARDS = 4
EXAMPLE, OTHER_SIZES = (4, 6), [(1, 1), (3, 1), (1, 5), (7, 2), (13, 19)]


def split_last(x):
    *leading, last = wk.shape(x)
    return wk.reshape(wk.cat([x, x], -1), (*leading, 2, last))


def positions(x, dim):
    index = wk.arange(0, wk.size(x, dim), 1, dtype=wk.FLOAT32)
    return wk.transpose(wk.add(wk.transpose(x, dim, -1), wk.sin(index)), dim, -1)


# Each takes two earlier values, a dimension, and a small number.
STEPS = [
    lambda x, y, d, k: wk.tanh(x),
    lambda x, y, d, k: wk.gelu(x),
    lambda x, y, d, k: wk.softplus(x, 2.0, 20.0),
    lambda x, y, d, k: wk.clamp(x, -0.5, 1.0),
    lambda x, y, d, k: wk.add_alpha(x, y, 0.5),
    lambda x, y, d, k: wk.mul(x, wk.sigmoid(y)),
    lambda x, y, d, k: wk.maximum(x, y),
    lambda x, y, d, k: wk.div(x, float(wk.size(y, d) + k + 1)),
    lambda x, y, d, k: wk.tanh(wk.matmul(x, wk.transpose(y, -1, -2))),
    lambda x, y, d, k: wk.softmax(x, d),
    lambda x, y, d, k: wk.sum(wk.tanh(x), (d,), k == 0),
    lambda x, y, d, k: wk.mean(x, (d,), k != 0),
    lambda x, y, d, k: wk.amax(x, (d,), True),
    lambda x, y, d, k: wk.cumsum(wk.tanh(x), d),
    lambda x, y, d, k: wk.sort(x, d, False).values,
    lambda x, y, d, k: wk.cat([x, y], d),
    lambda x, y, d, k: wk.stack([x, y], d),
    lambda x, y, d, k: wk.flip(x, (d,)),
    lambda x, y, d, k: wk.roll(x, (k + 1,), (d,)),
    lambda x, y, d, k: wk.tril(x, k - 1),
    lambda x, y, d, k: wk.pad(x, (k, 1)),
    lambda x, y, d, k: wk.repeat(x, (1,) * (wk.dim(x) - 1) + (2,)),
    lambda x, y, d, k: wk.add(wk.zeros(wk.shape(y)), x),
    lambda x, y, d, k: split_last(x),
    lambda x, y, d, k: positions(x, d),
    lambda x, y, d, k: wk.clone(x),
    lambda x, y, d, k: wk.detach(x),
    lambda x, y, d, k: wk.transpose(x, d, k - 1),
    lambda x, y, d, k: wk.unsqueeze(x, d),
    lambda x, y, d, k: wk.flatten(wk.clone(x), d, -1),
    lambda x, y, d, k: wk.select(x, d, k - 1),
    lambda x, y, d, k: wk.slice(x, d, 0, wk.END, k + 1),
    lambda x, y, d, k: wk.slice(x, d, -k - 1, wk.END, 1),
    lambda x, y, d, k: wk.slice(x, d, 0, (wk.size(x, d) + 1) // 2, 1),
    lambda x, y, d, k: wk.narrow(x, d, wk.size(x, d) - 1, 1),
    lambda x, y, d, k: wk.diagonal(x, 0, -2, -1),
    lambda x, y, d, k: wk.expand(wk.unsqueeze(x, 0), (2, *wk.shape(x))),
    lambda x, y, d, k: wk.add_(x, y),
    lambda x, y, d, k: wk.mul_(x, 0.5),
    lambda x, y, d, k: wk.tanh_(x),
    lambda x, y, d, k: wk.copy_(x, y),
    lambda x, y, d, k: wk.fill_(wk.select(x, d, -1), k),
    lambda x, y, d, k: wk.sub_(wk.slice(x, d, 0, wk.END, 2), wk.mean(y, (), False)),
]


def inputs_for(sizes):
    generator = np.random.default_rng(sizes)
    n, m = sizes
    return [from_numpy(generator.standard_normal(s, "f")) for s in [(n, m), (n, m, 3), (m,)]]


def run(program, values):
    values = list(values)
    for step, first, second, dim, number in program:
        values.append(STEPS[step](values[first], values[second], dim, number))
    return [*values[:3], *values[-3:]]


def random_program(draw):
    """Steps are drawn until enough of them run at every size."""
    program, length = [], draw.randint(3, 10)
    while len(program) < length:
        count = len(program) + 3
        operands = [draw.choice([count - 1, draw.randrange(count)]) for _ in range(2)]
        step = (draw.randrange(len(STEPS)), *operands, draw.randint(-2, 1), draw.randrange(3))
        try:
            with wk.scope():
                for sizes in [EXAMPLE, *OTHER_SIZES]:
                    run([*program, step], inputs_for(sizes))
        except (WickError, ValueError):
            continue
        program.append(step)
    return program


def export_and_judge(program, opset, dynamic, path):
    """Returns the refusal, if there is one."""
    model = module_of(lambda *inputs: run(program, inputs))
    signature = "a[n, m], b[n, m, 3], c[m]" if dynamic else None
    try:
        wk.export_onnx(model, inputs_for(EXAMPLE), path, opset=opset, inputs=signature)
    except WickError as error:
        return str(error)
    load_checked(path)
    session = open_session(path)
    for sizes in [EXAMPLE, *(OTHER_SIZES if dynamic else [])]:
        eager = run(program, inputs_for(sizes))
        assert_same_results(session, inputs_for(sizes), eager, what=str(sizes))
    return None


@pytest.mark.parametrize("shard", range(SHARDS))
def test_random_programs(shard, tmp_path):
    modern, refusals = 0, []
    for index in range(shard, PROGRAMS, SHARDS):
        draw = random.Random(f"{SEED} {index}")
        program, opset = random_program(draw), draw.randint(7, 26)
        try:
            with wk.scope():
                refusal = export_and_judge(program, opset, index % 5 > 0, str(tmp_path / "p.onnx"))
        except Exception as failure:
            failure.add_note(f"program {index} at opset {opset}: {program}")
            raise
        modern += opset >= 13
        if refusal and opset >= 13:
            refusals.append(f"program {index}: {refusal}")
    print(f"{len(refusals)} of {modern} refused", *refusals, sep="\n")
    assert len(refusals) <= 0.05 * modern
