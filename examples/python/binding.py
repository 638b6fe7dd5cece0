"""A small binding through ctypes, and a line that is fitted with it. docs/bindings.md explains.

usage: LD_LIBRARY_PATH=build python3 examples/python/binding.py
"""

import ctypes as c
from collections.abc import Callable, Sequence
from typing import Any

library = c.CDLL("libwick.so.1")
FLOAT32, FLOAT64 = 11, 12


def declare(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    function = library[f"wk_{name}"]
    function.restype, function.argtypes = result, arguments
    return function


scope_open = declare("scope_open", c.c_void_p)
scope_close = declare("scope_close", None, c.c_void_p)
keep = declare("keep", c.c_void_p, c.c_void_p)
release = declare("release", None, c.c_void_p)
error = declare("error", c.c_int)
error_message = declare("error_message", c.c_char_p)
clear_error = declare("clear_error", None)
declare("set_error_handler", None, c.c_void_p, c.c_void_p)(None, None)  # no messages on stderr


class WickError(Exception):
    pass


class Handle:
    """Holds one reference. wick cannot tell kinds of handles apart, so each has a class."""

    def __init__(self, address: int):
        self.address = keep(address)

    def __del__(self, release: Callable[..., Any] = release) -> None:  # also as Python exits
        release(self.address)

    @classmethod
    def from_param(cls, value: Any) -> c.c_void_p:
        if not isinstance(value, cls):
            raise TypeError(f"expected a {cls.__name__}, not a {type(value).__name__}")
        return c.c_void_p(value.address)


class Tensor(Handle):
    pass


class Module(Handle):
    pass


class Optimizer(Handle):
    pass


class Dims(c.Structure):
    _fields_ = [("items", c.c_int64 * 8), ("count", c.c_int)]

    @classmethod
    def from_param(cls, sizes: Sequence[int]) -> "Dims":
        return cls(tuple(sizes), len(sizes))


class Tensors(c.Structure):
    _fields_ = [("items", c.POINTER(c.c_void_p)), ("count", c.c_int64)]

    @classmethod
    def from_param(cls, tensors: Sequence[Tensor]) -> "Tensors":
        return cls((c.c_void_p * len(tensors))(*map(Tensor.from_param, tensors)), len(tensors))


class SgdOpts(c.Structure):
    """The first fields alone: wick supplies the defaults of the rest."""

    _fields_ = [("struct_size", c.c_size_t), ("lr", c.c_double)]


def bind(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    """A function that runs in a scope of its own, and raises wick's error."""
    is_handle = result in Handle.__subclasses__()
    function = declare(name, c.c_void_p if is_handle else result, *arguments)

    def call(*values: Any) -> Any:
        scope = scope_open()
        try:
            value = function(*values)
            if error():
                raise WickError(error_message().decode(errors="replace"))
            if result is Tensors:  # the list dies with the scope
                return [Tensor(address) for address in value.items[: value.count]]
            return result(value) if is_handle else value
        finally:
            clear_error()
            scope_close(scope)

    return call


OPTS = c.c_void_p  # None for the defaults
from_array = bind("from_array", Tensor, c.c_void_p, c.c_int, Dims, OPTS)
to_array = bind("to_array", c.c_int, Tensor, c.c_void_p, c.c_int, c.c_int64)
numel = bind("numel", c.c_int64, Tensor)
reshape = bind("reshape", Tensor, Tensor, Dims)
randn = bind("randn", Tensor, Dims, OPTS)
matmul = bind("matmul", Tensor, Tensor, Tensor)
mse_loss = bind("mse_loss", Tensor, Tensor, Tensor, OPTS)
nn_linear = bind("nn_linear", Module, c.c_int64, c.c_int64, OPTS)
forward = bind("forward", Tensor, Module, Tensor)
parameters = bind("parameters", Tensors, Module)
sgd = bind("sgd", Optimizer, Tensors, c.POINTER(SgdOpts))
zero_grad = bind("zero_grad", None, Optimizer)
backward = bind("backward", c.c_int, Tensor)
step = bind("step", c.c_int, Optimizer)


def tensor(values: Sequence[float], shape: Sequence[int]) -> Any:
    """wick cannot see the length of an array, so it is wk_reshape that checks the shape."""
    array = (c.c_float * len(values))(*values)
    return reshape(from_array(array, FLOAT32, [len(values)], None), shape)


def to_list(x: Tensor) -> list[float]:
    array = (c.c_double * numel(x))()
    to_array(x, array, FLOAT64, len(array))
    return list(array)


def main() -> None:
    slopes = tensor([2, -1, 0.5], [3, 1])
    net = nn_linear(3, 1, None)
    optimizer = sgd(parameters(net), SgdOpts(c.sizeof(SgdOpts), lr=0.1))

    for count in range(100):
        x = randn([32, 4 if count == 50 else 3], None)  # one batch has the wrong shape
        try:
            loss = mse_loss(forward(net, x), matmul(x, slopes), None)
        except WickError as problem:
            print("skipped a batch:", problem)
            continue
        zero_grad(optimizer)
        backward(loss)
        step(optimizer)
    print("slopes:", [round(slope, 3) for slope in to_list(parameters(net)[0])])


if __name__ == "__main__":
    main()
