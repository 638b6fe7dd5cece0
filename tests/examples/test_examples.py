"""The examples, run as a user runs them, and their files judged by ONNX Runtime."""

import re
import struct

import numpy as np
import onnx
import pytest
from fashion import read_fashion
from programs import run_example
from versus_onnxruntime import open_session


def predict(path, **inputs):
    onnx.checker.check_model(path, full_check=True)
    return open_session(path, optimized=True).run(["logits"], inputs)[0].argmax(1)


def test_first_program(tmp_path):
    assert run_example("first_program", cwd=tmp_path).returncode == 0
    points = np.random.default_rng(0).normal(size=(1000, 2)).astype("f4")
    guesses = predict(tmp_path / "rings.onnx", points=points)
    assert np.mean(guesses == ((points**2).sum(1) > 1)) > 0.95


def test_fashion_mnist_learns_in_one_epoch(tmp_path):
    result = run_example("fashion_mnist", "--epochs", "1", "--out", "f.onnx", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert re.search(r"epoch 1 60000/60000  loss .* images/s", result.stderr)
    images, labels = read_fashion("t10k")
    pixels = np.split(images[:, None] / np.float32(255), 10)
    guesses = np.concatenate([predict(tmp_path / "f.onnx", image=part) for part in pixels])
    accuracy = 100 * np.mean(guesses == labels)
    assert accuracy > 85
    assert float(re.search(r"accuracy: (.*)%", result.stdout)[1]) == pytest.approx(
        accuracy, abs=0.05
    )


@pytest.mark.parametrize(
    ("label", "spare_bytes", "arguments", "status", "message"),
    [
        (3, 0, ["--epochs", "x"], 2, "usage"),
        (3, 0, ["--data", "absent"], 1, "absent/train-images-idx3-ubyte"),
        (3, 0, ["--out", "absent/f.onnx"], 1, 'cannot write "absent/f.onnx"'),
        (3, -1, [], 1, "cut short"),
        (10, 0, [], 1, "10"),
    ],
)
def test_fashion_mnist_names_bad_input(tmp_path, label, spare_bytes, arguments, status, message):
    for part in "train", "t10k":
        images = struct.pack(">4I", 0x803, 1, 28, 28) + bytes(28 * 28 + spare_bytes)
        (tmp_path / f"{part}-images-idx3-ubyte").write_bytes(images)
        (tmp_path / f"{part}-labels-idx1-ubyte").write_bytes(struct.pack(">2IB", 0x801, 1, label))
    (tmp_path / "f.onnx").write_text("old")
    result = run_example(
        "fashion_mnist", "--data", ".", "--out", "f.onnx", *arguments, cwd=tmp_path
    )
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
    assert (tmp_path / "f.onnx").read_text() == "old"


@pytest.mark.parametrize("cell", ["rnn", "gru", "lstm"])
def test_char_rnn_learns_a_text(tmp_path, cell):
    text = "the quick brown fox jumps over the lazy dog. " * 6
    (tmp_path / "text").write_text(text)
    arguments = "--text", "text", "--cell", cell, "--steps", "150", "--out", "c.onnx"
    result = run_example("char_rnn", *arguments, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "over the lazy dog" in result.stdout
    assert cell.upper() in [node.op_type for node in onnx.load(tmp_path / "c.onnx").graph.node]
    tokens = np.frombuffer(text.encode(), "u1").astype("i8").reshape(3, -1)
    logits = open_session(tmp_path / "c.onnx", True).run(["logits"], {"tokens": tokens})[0]
    assert logits.shape == (3, 90, 256)
    assert np.mean(logits.argmax(2)[:, :-1] == tokens[:, 1:]) > 0.97


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "usage"),
        (["--text", "short", "--cell", "other"], 2, "usage"),
        (["--text", "absent"], 1, "cannot read absent"),
        (["--text", "short"], 1, "at least 2 bytes"),
    ],
)
def test_char_rnn_names_bad_input(tmp_path, arguments, status, message):
    (tmp_path / "short").write_text("a")
    result = run_example("char_rnn", *arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["short"]


def test_seq2seq_decodes_until_its_end_token(tmp_path):
    result = run_example("seq2seq", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    onnx.checker.check_model(tmp_path / "seq2seq.onnx", full_check=True)
    session = open_session(tmp_path / "seq2seq.onnx", optimized=True)

    def answer(digits):
        return session.run(["reversed"], {"digits": np.int64(digits)})[0].tolist()

    shown = re.findall(r"^(\d+) -> (\d*)$", result.stdout, re.M)
    assert len(shown) == 5
    for question, eager in shown:
        assert answer([*map(int, question)]) == [*map(int, eager)]
    generator = np.random.default_rng(0)
    for length in range(1, 9):
        questions = generator.integers(0, 10, (25, length)).tolist()
        assert sum(answer(digits) == digits[::-1] for digits in questions) >= 20, length
    for length in (40, 500):  # far longer than any that it has learned from
        assert 0 < len(answer(generator.integers(0, 10, length))) <= 2 * length


def test_online_learning_follows_each_drift_inside_its_arena(tmp_path):
    result = run_example("online_learning", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    falls = re.findall(r"falls from (.*) to (.*)", result.stdout)
    assert len(falls) == 3
    assert all(float(last) < min(float(first) / 20, 0.002) for first, last in falls)
    assert "the heap grew by 0 bytes" in result.stdout
