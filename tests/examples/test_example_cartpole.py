"""The exported policy has to balance a pole that this file simulates."""

import numpy as np
import pytest
from programs import output_of_example, run_example
from versus_onnxruntime import open_session


def pushed(state, right):
    """Gymnasium's CartPole-v1."""
    _, speed, angle, spin = state.T
    pull = (np.where(right, 10, -10) + 0.05 * spin**2 * np.sin(angle)) / 1.1
    turn = (9.8 * np.sin(angle) - np.cos(angle) * pull) / (2 / 3 - 0.05 * np.cos(angle) ** 2 / 1.1)
    return state + 0.02 * np.stack([speed, pull - 0.05 * turn * np.cos(angle) / 1.1, spin, turn], 1)


@pytest.mark.parametrize("seed", [0, 1])
def test_it_learns_to_balance(tmp_path, seed):
    output = output_of_example("cartpole", "--seed", seed, "--out", "p.onnx", cwd=tmp_path)
    steps = [int(line.split()[4]) for line in output.splitlines()]
    assert steps[0] < 50 < 475 <= steps[-1]
    session = open_session(tmp_path / "p.onnx")
    state = np.random.default_rng(0).uniform(-0.05, 0.05, (50, 4))
    standing = np.ones(50, bool)
    for _ in range(200):
        state = pushed(state, session.run(["logits"], {"state": state.astype("f4")})[0].argmax(1))
        standing &= (abs(state[:, 0]) < 2.4) & (abs(state[:, 2]) < 0.209)
    assert standing.mean() > 0.9


@pytest.mark.parametrize("arguments", [["--rounds"], ["--rounds", "-1"], ["--help", "x"]])
def test_wrong_usage(tmp_path, arguments):
    result = run_example("cartpole", *arguments, cwd=tmp_path)
    assert (result.returncode, result.stderr[:6]) == (2, "usage:")
