"""Each benchmark workload learns what its PyTorch twin does, from the same weights and batch."""

import json
import subprocess

import pytest
import safetensors.torch
import torch
from torch_workloads import WORKLOADS, Trainer
from wick_api import BUILD

STEPS = 8
WITH_RELU = {"mlp", "cnn", "resnet18", "mobile"}
SMALL_BATCHES = {"resnet18": 4, "mobile": 4, "gpt": 2, "lstm": 4}


def run_bench(*arguments):
    command = [BUILD / "bench/wick_bench", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("extra", [0, 3], ids=["usual", "odd"])
@pytest.mark.parametrize("name", WORKLOADS)
def test_loss_curve(tmp_path, name, extra):
    torch.manual_seed(0)
    trainer = Trainer(WORKLOADS[name], SMALL_BATCHES.get(name), extra)
    start = trainer.model.state_dict() | {"input": trainer.input, "target": trainer.target}
    safetensors.torch.save_file(start, tmp_path / "start.safetensors")
    options = ["--extra", extra] if extra else []
    options += ["--load", tmp_path / "start.safetensors", "--curve", STEPS]
    expected = [trainer.step() for _ in range(STEPS)]
    for way in [], ["--eager"]:
        result = run_bench(name, *way, *options)
        assert result.returncode == 0, result.stderr
        actual = json.loads(result.stdout)["losses"]
        assert actual[:2] == pytest.approx(expected[:2], abs=1e-4), way
        # Rounding soon flips a ReLU or a maximum: PyTorch's own two layouts then part by 1e-3.
        assert actual == pytest.approx(expected, abs=3e-3 if name in WITH_RELU else 1e-4), way


def test_every_workload_has_a_twin():
    usage = run_bench()
    assert usage.returncode == 2
    assert usage.stderr.rpartition(":")[2].split() == list(WORKLOADS)


def test_the_timing_is_one_line_of_json():
    line = json.loads(run_bench("tiny", "--threads", 1, "--seconds", 0.01).stdout)
    assert (line["workload"], line["threads"]) == ("tiny", 1)
    assert line["step_us"] > 0
