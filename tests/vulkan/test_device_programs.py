"""The command line, the example, the benchmark and MPI on a device."""

import json
import os
import re
import struct
import subprocess

import numpy as np
import onnx
import pytest
import safetensors.numpy
from fashion import read_fashion
from onnx_models import parse, randn
from programs import run_example
from ranks import mpirun
from wick_api import BUILD
from wick_program import onnxruntime_outputs, wick

NO_DRIVER = os.environ | dict.fromkeys(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"], "absent.json")


def quietly(result):
    assert "Validation" not in result.stdout + result.stderr
    return result


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = """(float[n, 1, 6, 6] x) => (float[n, 3] y) {
        c = Conv(x, filters)
        normed = BatchNormalization(c, scale, shift, mean, variance)
        r = Relu(normed)
        flat = Flatten(r)
        logits = Gemm(flat, weight, bias)
        y = Softmax(logits)
    }"""
    ones, zeros = np.ones(4, "f4"), np.zeros(4, "f4")
    weights = {"filters": randn(4, 1, 3, 3), "weight": randn(64, 3) / 8, "bias": randn(3)}
    proto = parse(text, **weights, scale=ones, shift=zeros, mean=zeros, variance=ones)
    onnx.save(proto, "net.onnx")
    x = randn(20, 1, 6, 6)
    np.save("x.npy", x)
    safetensors.numpy.save_file({"x": x, "target": np.arange(20) % 3}, "data.safetensors")
    return x


def test_devices_are_listed(device_name):
    lines = quietly(wick("devices")).stdout.splitlines()
    assert lines[0].startswith("cpu ")
    assert any(line.startswith(device_name) and " GB" in line for line in lines)
    alone = wick("devices", env=NO_DRIVER)
    assert alone.stdout.splitlines() == lines[:1]
    assert "install your GPU's Vulkan driver" in alone.stderr


def test_a_device_can_be_tested(device_name):
    result = quietly(wick("devices --test --only softmax --device", device_name))
    assert int(re.search(r"agrees with the CPU in all (\d+) cases", result.stdout)[1]) > 20
    assert "no case" in wick("devices --test --only zzz --device", device_name, status=2).stderr
    assert "Vulkan driver" in wick("devices --test", status=1, env=NO_DRIVER).stderr


@pytest.mark.parametrize("way", ["", "--plan"])
def test_run(files, device_name, way):
    line = f"run net.onnx --inputs x.npy --outputs y.npy {way} --no-fallback --device"
    quietly(wick(line, device_name))
    expected = onnxruntime_outputs("net.onnx", x=files)[0]
    np.testing.assert_allclose(np.load("y.npy"), expected, atol=1e-5)
    assert "not a device's name" in wick(line, "cuda", status=1).stderr


def test_a_fallback_is_told_or_refused(files, device_name):
    text = "(float[n, 3] x) => (int32[n, 2] y) { y = Multinomial<sample_size=2>(x) }"
    onnx.save(parse(text), "rare.onnx")
    np.save("p.npy", randn(2, 3))
    line = f"run rare.onnx --inputs p.npy --device {device_name}"
    assert "the CPU stood in" in wick(line).stderr
    assert "drop --no-fallback" in wick(line, "--no-fallback", status=1).stderr


def test_bench(files, device_name):
    result = quietly(wick("bench net.onnx --seconds 0.01 --no-fallback --device", device_name))
    assert json.loads(result.stdout)["device"] == device_name


@pytest.mark.parametrize("way", ["", "--no-plan", "--lora 2", "--classes 4"])
def test_training_can_change_its_device_at_a_checkpoint(files, device_name, way):
    line = "train net.onnx --data data.safetensors --loss cross_entropy --batch-size 8 --quiet"
    line += f" --optimizer sgd --momentum 0.9 --lr 0.02 --no-fallback {way} --epochs"
    wick(line, "3", "--out", "cpu.onnx")
    for epochs, device in enumerate([device_name, "cpu", device_name], 1):
        more = f"{epochs} --device {device} --checkpoint run.ckpt --resume --out mixed.onnx"
        assert "without a plan" not in quietly(wick(f"{line} {more}")).stderr
    before, expected, actual = (
        onnxruntime_outputs(f"{name}.onnx", x=files)[0] for name in ("net", "cpu", "mixed")
    )
    assert np.abs(expected[:, :3] - before).max() > 0.01
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def write_fashion(folder, part, count):
    images, labels = (array[:count] for array in read_fashion(part))
    header = struct.pack(">4I", 0x803, count, 28, 28)
    (folder / f"{part}-images-idx3-ubyte").write_bytes(header + images.tobytes())
    header = struct.pack(">2I", 0x801, count)
    (folder / f"{part}-labels-idx1-ubyte").write_bytes(header + labels.tobytes())
    return images[:, None] / np.float32(255), labels


@pytest.mark.parametrize(
    ("steps", "tested", "least"), [(3, 64, 0), pytest.param(100, 500, 70, marks=pytest.mark.slow)]
)
def test_the_fashion_example_trains_and_exports(tmp_path, device_name, steps, tested, least):
    write_fashion(tmp_path, "train", 64 * steps)
    pixels, labels = write_fashion(tmp_path, "t10k", tested)
    logits = {}
    for device in "cpu", device_name:
        options = f"--data . --steps {steps} --out f.onnx --no-fallback --device {device}"
        result = quietly(run_example("fashion_mnist", *options.split(), cwd=tmp_path))
        assert result.returncode == 0, result.stderr
        logits[device] = onnxruntime_outputs(tmp_path / "f.onnx", image=pixels)[0]
    accuracy = 100 * np.mean(logits[device_name].argmax(1) == labels)
    assert accuracy > least
    stated = float(re.search(r"accuracy: (.*)%", result.stdout)[1])
    assert stated == pytest.approx(accuracy, abs=0.01)
    assert np.mean(logits[device_name].argmax(1) == logits["cpu"].argmax(1)) > 0.95


@pytest.mark.parametrize("way", [[], ["--eager"]])
def test_wick_bench(device_name, way):
    command = [BUILD / "bench/wick_bench", "tiny", "--seconds", "0.01", "--no-fallback", *way]
    line = json.loads(subprocess.check_output([*command, "--device", device_name]))
    assert line["device"] == device_name
    assert line["step_us"] > 0


def test_ranks_exchange_what_is_on_a_device(device_name):
    result = quietly(mpirun(2, BUILD / "tests/wick_dist_checks", device_name))
    assert result.returncode == 0, result.stderr
