"""Modules, ops, branches and loops whose functions are written in Python."""

import traceback

from wick_api import WickError, wk

CALLBACKS = []


def brief_callback(function):
    """It lasts only as long as the caller holds it."""

    def forward(inputs, outputs):
        try:
            results = function(*wk.from_c(inputs))
            results = wk.to_c(results if isinstance(results, list) else [results], type(inputs))
            outputs[0] = wk.raw("wk_tensor_list")(results.items, results.count)
        except WickError as error:
            wk.raw("wk_set_error")(error.status, str(error).encode())
        except Exception:
            wk.raw("wk_set_error")(wk.ERROR_TRACE, traceback.format_exc().encode())

    return wk.types["python_forward"](forward)


def as_callback(function):
    CALLBACKS.append(brief_callback(function))
    return CALLBACKS[-1]


def module_of(function, **children):
    module = wk.bridge_module(as_callback(function))
    for name, child in children.items():
        wk.register_module(module, name, None, child)
    return module


def custom_op_of(name, function):
    return wk.bridge_custom_op(name, as_callback(function))


def cond(condition, if_true, if_false, inputs):
    return wk.bridge_cond(condition, brief_callback(if_true), brief_callback(if_false), inputs)


def while_loop(goes_on, body, state, **options):
    return wk.bridge_while(brief_callback(goes_on), brief_callback(body), state, **options)


def scan(body, state, sequences, **options):
    return wk.bridge_scan(brief_callback(body), state, sequences, **options)


def is_floating(x):
    return wk.dtype_is_floating_point(wk.dtype_of(x))


def with_gradients(function, inputs):
    """The results, and then the gradient of half their squares for each floating input."""
    was_enabled = wk.set_grad_enabled(True)
    try:
        given = [wk.requires_grad_(wk.detach(x), True) if is_floating(x) else x for x in inputs]
        results = function(*given)
        outputs, leaves = ([x for x in xs if wk.requires_grad(x)] for xs in (results, given))
        grads = [None] * len(leaves)
        if outputs and leaves:
            grads = wk.autograd_grad(outputs, leaves, grad_outputs=outputs, allow_unused=True)
        grads = [grad or wk.zeros_like(x) for grad, x in zip(grads, leaves, strict=True)]
        return [wk.detach(x) for x in results + grads]
    finally:
        wk.set_grad_enabled(was_enabled)
