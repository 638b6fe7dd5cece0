"""The metrics log, its chart, and the progress bar."""

import csv
import math
import os
import re
from xml.etree import ElementTree

import pytest
from wick_api import WickError, wk


def metrics_of(series):
    metrics = wk.metrics_new()
    for name, points in series.items():
        for step, value in points.items():
            wk.metrics_add(metrics, name, step, value)
    return metrics


def test_csv(tmp_path, comma_locale):
    metrics = metrics_of({"loss": {0: 2.5, 10: 1e-7}, 'top "1", test': {5: 0.75, 10: math.nan}})
    wk.metrics_save_csv(metrics, tmp_path / "log.csv")
    assert list(csv.reader((tmp_path / "log.csv").read_text().splitlines())) == [
        ["step", "loss", 'top "1", test'],
        ["0", "2.5", ""],
        ["5", "", "0.75"],
        ["10", "1e-07", "nan"],
    ]


def chart(metrics, path, **options):
    """The texts, and the commands of each curve."""
    wk.metrics_save_svg(metrics, path, **options)
    elements = list(ElementTree.parse(path).iter())
    paths = [e.get("d") for e in elements if e.get("class") == "curve"]
    curves = [re.findall(r"([ML])([\d.]+) ([\d.]+)", path) for path in paths]
    return [e.text for e in elements], [[(c, float(x), float(y)) for c, x, y in p] for p in curves]


def test_svg(tmp_path, comma_locale):
    metrics = metrics_of({"a<b loss": {0: 100, 1: 10, 2: 1, 3: 0, 4: 1}, "rate": {0: 1}})
    texts, [curve] = chart(metrics, tmp_path / "a.svg", title="R&D", match="loss", log_scale=True)
    assert {"R&D", "a<b loss", "1", "10", "100"} <= set(texts)
    commands, xs, ys = zip(*curve, strict=True)
    assert commands == ("M", "L", "L", "M")
    assert xs[3] - xs[2] == pytest.approx(2 * (xs[1] - xs[0]), abs=0.3)
    assert ys[0] < ys[1] == pytest.approx((ys[0] + ys[2]) / 2, abs=0.1)
    with pytest.raises(WickError, match="no point"):
        wk.metrics_save_svg(metrics, tmp_path / "a.svg", match="accuracy")


@pytest.mark.parametrize(
    "values", [[0], [3, 3], [-1e300, 1e300], [1e-320], [1, math.inf, 1 + 1e-15]]
)
def test_extreme_values_stay_in_the_picture(tmp_path, values):
    _, [curve] = chart(metrics_of({"x": dict(enumerate(values))}), tmp_path / "a.svg")
    assert len(curve) == sum(map(math.isfinite, values))
    assert all(0 < x < 800 and 0 < y < 450 for _, x, y in curve)


def run_bar(reading, writing, steps):
    with wk.scope():
        bar = wk.progress_new("epoch 1", 200, unit="images", descriptor=writing)
        for step in range(steps):
            wk.progress_report(bar, "loss", step)
            wk.progress_advance(bar, 2)
    os.write(writing, b"END")
    text = b""
    while not text.endswith(b"END"):
        text += os.read(reading, 1 << 16)
    os.close(reading)
    os.close(writing)
    return text.decode().removesuffix("END")


def test_plain_lines_off_a_terminal():
    lines = run_bar(*os.pipe(), 100).splitlines()
    assert len(lines) == 10
    assert re.fullmatch(r"epoch 1  20/200  loss 4.500  [\d.]+ images/s  0:\d\d left", lines[0])
    assert re.fullmatch(r"epoch 1 200/200  loss 49.50  .* in all", lines[-1])


def test_a_small_batch_counts_for_little(capfd):
    bar = wk.progress_new("epoch 1", 10)
    for loss, samples in (1, 9), (11, 1):
        wk.progress_report(bar, "loss", loss)
        wk.progress_advance(bar, samples)
    assert "10/10  loss 2.000" in capfd.readouterr().err


def test_one_line_on_a_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    text = run_bar(*os.openpty(), 50)
    assert text.count("\n") == 1
    assert re.search(r"\repoch 1 \[=+> +\] 100/200  loss 24.50 .* left\x1b\[K\r\n$", text)
