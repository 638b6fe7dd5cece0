"""An exported random op draws from the same distribution as wick, and anew in each run."""

import math

import numpy as np
import onnxruntime
import pytest
from versus_onnxruntime import open_session, run_session
from wick_api import to_numpy, wk

from samples import SAMPLES

RUNS = 400


def assert_same_distribution(ours, theirs):
    """At each element, as many runs lie below each of three quantiles."""
    for limit in np.quantile(np.concatenate([ours, theirs]), [0.2, 0.5, 0.8], axis=0):
        difference = (ours <= limit + 1e-5).mean(0) - (theirs <= limit + 1e-5).mean(0)
        assert np.abs(difference).max() < 6 * math.sqrt(0.5 / RUNS)


@pytest.mark.parametrize("opset", [9, 17, 23])
@pytest.mark.parametrize("sample", [s for s in SAMPLES if s.name.startswith("random_")], ids=str)
def test_the_file_follows_the_distribution(sample, opset, tmp_path):
    path = str(tmp_path / "sample.onnx")
    with wk.scope():
        wk.seed(0)
        onnxruntime.set_seed(1)
        assert sample.export(path, opset, dynamic=False) is None
        inputs = sample.inputs()
        session = open_session(path, optimized=True)  # which must leave the noise in
        ours = np.stack([to_numpy(sample.run(inputs)[0]) for _ in range(RUNS)])
        theirs = np.stack([run_session(session, inputs)[0] for _ in range(RUNS)])
    # ONNX Runtime's own Dropout repeats its choice for the first element in run after run.
    first = 1 if sample.name == "random_dropout" else 0
    assert_same_distribution(ours.reshape(RUNS, -1)[:, first:], theirs.reshape(RUNS, -1)[:, first:])
