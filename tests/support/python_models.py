"""Modules and ops whose forward function is written in Python."""

import traceback

from wick_api import WickError, wk

CALLBACKS = []


def as_callback(function):
    def forward(inputs, outputs):
        try:
            results = function(*wk.from_c(inputs))
            results = wk.to_c(results if isinstance(results, list) else [results], type(inputs))
            outputs[0] = wk.raw("wk_tensor_list")(results.items, results.count)
        except WickError as error:
            wk.raw("wk_set_error")(error.status, str(error).encode())
        except Exception:
            wk.raw("wk_set_error")(wk.ERROR_TRACE, traceback.format_exc().encode())

    CALLBACKS.append(wk.types["python_forward"](forward))
    return CALLBACKS[-1]


def module_of(function, **children):
    module = wk.bridge_module(as_callback(function))
    for name, child in children.items():
        wk.register_module(module, name, None, child)
    return module


def custom_op_of(name, function):
    return wk.bridge_custom_op(name, as_callback(function))
