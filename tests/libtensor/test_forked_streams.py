"""The random numbers of forked children. Each run needs a process that has set no seed."""

import subprocess
import sys

from wick_api import BUILD

PROGRAM = """
import ctypes, os, sys, threading
wick = ctypes.CDLL(sys.argv[1])
wick.wk_generator_get_state.restype = wick.wk_data.restype = ctypes.c_void_p

def show():
    wick.wk_scope_open()
    state = ctypes.c_void_p(wick.wk_generator_get_state(None))
    print(ctypes.c_uint64.from_address(wick.wk_data(state)).value, flush=True)

def on_thread():
    thread = threading.Thread(target=show)
    thread.start()
    thread.join()

def child(*steps):
    if os.fork() == 0:
        for step in steps:
            step()
        os._exit(0)
    os.wait()

def seed():
    wick.wk_seed(ctypes.c_uint64(7))

def rank():
    wick.wk_set_random_rank(ctypes.c_uint64(1))
"""


def seeds(steps):
    command = [sys.executable, "-c", PROGRAM + steps, BUILD / "libwick.so"]
    return subprocess.check_output(command, text=True).split()


def test_an_unseeded_process_starts_at_seed_0_until_it_has_a_rank():
    before, after = seeds("child(); show(); rank(); show()")
    assert before == "0" != after


def test_unseeded_children_have_their_own_streams_repeatably():
    steps = "for _ in range(3): child(show, on_thread, lambda: child(show)); show(); on_thread()"
    found = seeds(steps)
    assert len(set(found)) == 3 * 4 + 1
    assert found == seeds(steps)


def test_a_seeded_thread_keeps_its_stream():
    first, worker, second, other_worker = seeds("seed()\nfor _ in 1, 2: child(show, on_thread)")
    assert first == second == "7"
    assert worker != other_worker
