import numpy as np
import pytest
from programs import output_of_example, run_example
from versus_onnxruntime import open_session

FIT = ["csv_regression", "--data", "houses.csv", "--target", "price"]


def houses(count, seed):
    area, age = np.random.default_rng(seed).uniform([30, 0], [200, 80], (count, 2)).T
    return np.stack([area, 3000 * area * np.exp(-age / 50), age, np.full(count, 0.1)], 1)


@pytest.fixture(autouse=True)
def table(tmp_path):
    header = "area,price,age,constant"
    np.savetxt(tmp_path / "houses.csv", houses(500, 0), "%.3f", ",", header=header, comments="")


def test_the_file_predicts_new_rows_from_raw_numbers(tmp_path):
    output = output_of_example(*FIT, "--out", "m.onnx", cwd=tmp_path)
    rates = [float(line.split()[3].rstrip(",")) for line in output.splitlines()]
    assert len(rates) == 30 and rates[-1] < rates[0]
    rows = houses(200, 1).astype("f4")
    features = {"features": np.delete(rows, 1, 1)}
    guesses = open_session(tmp_path / "m.onnx").run(["prediction"], features)[0][:, 0]
    assert np.std(guesses - rows[:, 1]) < 0.05 * np.std(rows[:, 1])


def test_a_resumed_run_ends_with_the_same_bits(tmp_path):
    whole = output_of_example(*FIT, "--out", "whole.onnx", cwd=tmp_path)
    saving = [*FIT, "--checkpoint", "run.checkpoint", "--out", "resumed.onnx"]
    parts = [output_of_example(*saving, "--epochs", n, cwd=tmp_path) for n in (7, 16, 30)]
    assert "".join(parts) == whole
    assert (tmp_path / "whole.onnx").read_bytes() == (tmp_path / "resumed.onnx").read_bytes()
    other = run_example(*saving, "--target", "age", cwd=tmp_path)
    assert other.returncode == 1 and "another target" in other.stderr


@pytest.mark.parametrize(
    ("text", "arguments", "status", "message"),
    [
        (None, ["--epochs", "many"], 2, "usage"),
        (None, ["--target", "height"], 1, "height"),
        (None, ["--data", "absent.csv"], 1, "absent.csv"),
        (None, ["--checkpoint", "houses.csv"], 1, "houses.csv"),
        ("area,price\n1,2\n", [], 1, "at least 5 rows"),
        ("area,price\n1,2\n3,4\n5,\n", [], 1, "line 4"),
    ],
)
def test_bad_input_is_named(tmp_path, text, arguments, status, message):
    if text:
        (tmp_path / "houses.csv").write_text(text)
    result = run_example(*FIT, *arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
