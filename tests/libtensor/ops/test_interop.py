"""DLPack between wick and PyTorch, which pass it in a capsule."""

import ctypes

import pytest
import torch
from versus_torch import ANY, from_torch, to_torch
from wick_api import wk

DTYPES = list(dict.fromkeys(ANY))
NAME, USED_NAME = b"dltensor", b"used_dltensor"


def python_function(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_wick_shares_the_memory_of_a_torch_tensor(dtype):
    theirs = torch.arange(24).reshape(4, 6).to(dtype)[1:, ::2].T
    capsule = torch.utils.dlpack.to_dlpack(theirs)
    get = python_function(
        "PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p
    )
    rename = python_function("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)
    with wk.scope():
        ours = wk.from_dlpack(get(capsule, NAME))
        rename(capsule, USED_NAME)
        torch.testing.assert_close(to_torch(ours), theirs)
        wk.zero_(ours)
    assert not theirs.any()


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_torch_shares_the_memory_of_a_wick_tensor(dtype):
    values = torch.arange(6).reshape(2, 3).to(dtype)
    new = python_function(
        "PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
    )
    with wk.scope():
        ours = from_torch(values)
        theirs = torch.utils.dlpack.from_dlpack(new(wk.to_dlpack(wk.t(ours)), NAME, None))
        torch.testing.assert_close(theirs, values.T)
        wk.fill_(ours, 1)
    torch.testing.assert_close(theirs, torch.ones(3, 2, dtype=dtype))
