"""examples/python/binding.py, in a process of its own, since it changes the error handler."""

import os
import subprocess
import sys

from wick_api import BUILD, ROOT

MISUSE = """
from binding import *

held, empty_cache = declare("memory_held", c.c_size_t), declare("empty_cache", None)

def misuse():
    net, raised = nn_linear(3, 1, None), []
    for call in [
        lambda: forward(net, randn([2, 4], None)),
        lambda: randn([-1], None),
        lambda: randn([2**40, 2**40], None),
        lambda: tensor([1, 2], [3]),
        lambda: backward(forward(net, randn([2, 3], None))),
        lambda: randn([1] * 9, None),
        lambda: forward(randn([3], None), net),
        lambda: sgd([net], None),
    ]:
        try:
            call()
        except Exception as problem:
            raised.append(type(problem).__name__)
    assert raised == 5 * ["WickError"] + 3 * ["ArgumentError"], raised
    assert len(to_list(forward(net, randn([2, 3], None)))) == 2

for rounds in 1, 200:
    for _ in range(rounds):
        misuse()
    empty_cache()
    print(held())
"""


def python(*arguments):
    result = subprocess.run(
        [sys.executable, "-B", *arguments],
        cwd=ROOT / "examples/python",
        env=os.environ | {"LD_LIBRARY_PATH": str(BUILD)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.splitlines()


def test_it_learns_and_survives_a_wrong_shape():
    skipped, slopes = python("binding.py")
    assert "[32, 4] has 4 features" in skipped
    assert slopes == "slopes: [2.0, -1.0, 0.5]"


def test_misuse_raises_and_leaks_nothing():
    after_one_round, after_many = python("-c", MISUSE)
    assert after_many == after_one_round
