"""test.h's fail_each_allocation, for jobs whose models only Python can build."""

import ctypes
import functools
import itertools

from wick_api import WickError, wk

libc = ctypes.CDLL(None)
libc.malloc.restype, libc.malloc.argtypes = ctypes.c_void_p, [ctypes.c_size_t]
successes_left = -1


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
def allocate(size, _user):
    global successes_left
    successes_left -= 1
    return None if successes_left == -1 else libc.malloc(size)


# A wk_allocator. Its memory may be released after Python has ended, so free() does that.
ALLOCATOR = libc.malloc(3 * ctypes.sizeof(ctypes.c_void_p))
(ctypes.c_void_p * 3).from_address(ALLOCATOR)[:] = [
    *(ctypes.cast(function, ctypes.c_void_p).value for function in (allocate, libc.free)),
    None,
]


@functools.cache
def make_room_for_handles():
    """The arrays of handles and scopes never shrink, so their growth would look like a leak."""
    with wk.scope():
        for _ in range(2000):
            wk.scalar(0.0)
            wk.scope_open()


def status_of(job, successes):
    global successes_left
    try:
        with wk.scope():
            successes_left = successes
            job()
    except WickError as error:
        return error.status
    return wk.OK


def fail_each_allocation(job):
    """Checks that each failure gives WK_ERROR_MEMORY and leaks nothing, and returns their count."""
    global successes_left
    make_room_for_handles()
    wk.set_cache_limit(0)
    wk.set_allocator(ctypes.cast(ALLOCATOR, ctypes.POINTER(wk.types["wk_allocator"])))
    try:
        assert status_of(job, -1) == wk.OK
        held = wk.memory_held()
        for count in itertools.count():
            status = status_of(job, count)
            if successes_left >= 0:
                return count
            assert (status, wk.memory_held()) == (wk.ERROR_MEMORY, held), count
    finally:
        successes_left = -1
        wk.set_allocator(None)
        wk.set_cache_limit(2 << 30)
