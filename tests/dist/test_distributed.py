"""libwick_mpi and its example, under mpirun on this machine."""

import os
import signal
import subprocess
import time

import numpy as np
import pytest
from onnx.numpy_helper import to_array
from ranks import ENVIRONMENT, command, mpirun
from versus_onnxruntime import load_checked
from wick_api import BUILD

EXAMPLE = BUILD / "examples/data_parallel"


def train(ranks, folder, steps, *options):
    result = mpirun(ranks, EXAMPLE, "--steps", steps, "--out", folder / "net.onnx", *options)
    assert result.returncode == 0, result.stderr
    weights = load_checked(str(folder / "net.onnx")).graph.initializer
    return np.concatenate([to_array(w).ravel() for w in weights if w.data_type == 1])


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_collectives_and_steps(ranks):
    result = mpirun(ranks, BUILD / "tests/wick_dist_checks")
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
def test_more_elements_than_an_int_counts():
    result = mpirun(2, BUILD / "tests/wick_dist_checks", "large")
    assert result.returncode == 0, result.stderr


def test_any_number_of_ranks_trains_the_same_model_also_after_resuming(tmp_path):
    alone = train(1, tmp_path, 10)
    assert np.abs(alone - train(1, tmp_path, 0)).max() > 1e-3
    np.testing.assert_allclose(train(3, tmp_path, 10), alone, atol=2e-5)
    train(3, tmp_path, 4, "--checkpoint", tmp_path / "run")
    resumed = train(2, tmp_path, 10, "--checkpoint", tmp_path / "run")
    np.testing.assert_allclose(resumed, alone, atol=2e-5)


def test_a_killed_rank_leaves_the_last_checkpoint_whole(tmp_path):
    checkpoint = tmp_path / "run"
    program = command(2, EXAMPLE, "--steps", 10**6, "--checkpoint", checkpoint)
    with subprocess.Popen(program, env=ENVIRONMENT, stdout=subprocess.DEVNULL) as run:
        while not checkpoint.exists():
            assert run.poll() is None
            time.sleep(0.01)
        with open(f"/proc/{run.pid}/task/{run.pid}/children") as children:
            os.kill(int(children.read().split()[0]), signal.SIGKILL)
        assert run.wait(60) != 0
    resumed = train(1, tmp_path, 0, "--checkpoint", checkpoint)
    assert np.abs(resumed - train(1, tmp_path, 0)).max() > 1e-3


def test_missing_data_fails_every_rank_without_a_hang(tmp_path):
    result = mpirun(2, EXAMPLE, "--data", tmp_path, "--out", tmp_path / "net.onnx")
    assert result.returncode == 1
    assert "train-images" in result.stderr


def leave(way):
    """The errors of three ranks, of which rank 1 leaves in that way, and mpirun's status."""
    result = mpirun(3, BUILD / "tests/wick_dist_leaver", way)
    return dict(line.split(" ", 1) for line in result.stdout.splitlines()), result.returncode


@pytest.mark.parametrize(
    ("way", "message"),
    [
        ("return", "rank 1 left the group too early"),
        ("host", "rank 1 left the group too early"),
        ("save", "no/such/folder"),
        ("last-save", "no/such/folder"),
        ("barrier", "no/such/folder"),
    ],
)
def test_a_rank_that_leaves_is_an_error_on_all(way, message):
    errors, _ = leave(way)
    assert sorted(errors) == ["0", "1", "2"]
    assert all(message in error for error in errors.values()), errors


def test_a_rank_that_exits_tells_the_others():
    errors, status = leave("exit")
    assert status != 0
    assert all("rank 1 left the group" in errors[rank] for rank in "02"), errors


def test_a_rank_that_fails_before_its_group_ends_the_job():
    errors, status = leave("before")
    assert status != 0
    assert "no/such/folder" in errors["1"]
