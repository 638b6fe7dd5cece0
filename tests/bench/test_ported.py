"""Each ported model learns what its PyTorch twin does, from the same weights and batch."""

import subprocess

import pytest
import safetensors.torch
import torch
from torch_ported import PORTED
from wick_api import BUILD

STEPS = 2  # the second loss shows the first step's gradients


def run_ported(*arguments):
    command = [BUILD / "bench/wick_bench_ported", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("name", PORTED)
def test_losses(tmp_path, name):
    torch.manual_seed(0)
    model = PORTED[name]()
    safetensors.torch.save_file(model.state_dict(), tmp_path / "start.safetensors")
    result = run_ported(name, "losses", STEPS, tmp_path / "start.safetensors")
    assert result.returncode == 0, result.stderr
    expected = [model.step() for _ in range(STEPS)]
    actual = [float(line) for line in result.stdout.split()]
    assert actual == pytest.approx(expected, rel=1e-9 if name == "pinn" else 2e-5)
    assert actual[1] != pytest.approx(actual[0], rel=1e-3)


def test_every_model_has_a_twin():
    usage = run_ported()
    assert usage.returncode == 2
    assert usage.stderr.rpartition(":")[2].split() == list(PORTED)
