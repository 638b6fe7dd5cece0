"""Running code in a forked child, under caps on memory and CPU time."""

import mmap
import os
import resource
import signal
import traceback
import warnings
from pathlib import Path

from wick_api import wk


def allow_cpu_seconds(seconds):
    """From now on. Unlike the clock, this does not depend on what else the machine does."""
    signal.setitimer(signal.ITIMER_PROF, seconds)


def run_capped(function, more_bytes):
    """None if `function` returns, and else what ended it. A traceback goes to stderr."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        try:
            mapped = int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
            resource.setrlimit(resource.RLIMIT_AS, (mapped + more_bytes,) * 2)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            wk.set_cache_limit(0)
            function()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return signal.strsignal(-code) if code < 0 else "an exception" if code else None
