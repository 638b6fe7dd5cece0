"""Every public function is called with NULL, and with each number out of range in turn.

A call may succeed or fail, but it may not crash or hang. Calls run in a forked child, under a cap
on memory, in a temporary folder.
"""

import ctypes
import itertools
import math
import mmap
import os
import random
import re
import resource
import signal
import traceback
from pathlib import Path

import pytest
from wick_api import Handle, Tensor, WickError, wk

FUNCTIONS = [name for name in wk.signatures if name.startswith("wk_")]
CPU_SECONDS_A_FUNCTION = 3
MEMORY_CAP = 256 << 20
BASELINE_TRIES = 150

Dims, Tensors = wk.types["wk_dims"], wk.types["wk_tensors"]
BIG = [2**31 - 1, 2**32, 2**62, 2**63 - 1, -(2**63)]
EXTREMES = {
    ctypes.c_int: [0, -1, 9, -9, 1000, 2**31 - 1, -(2**31)],
    ctypes.c_int64: [0, -1, 9, -9, *BIG],
    ctypes.c_size_t: [0, 2**63, 2**64 - 1],
    ctypes.c_double: [0, -1, math.nan, math.inf, -math.inf, 1e300, -1e300, 1e-300, 2.0**63],
    ctypes.c_char_p: [None, b"", b"%s%n[", b"\xff" * 5000],
}
PLAUSIBLE = {
    ctypes.c_bool: [False, True],
    ctypes.c_int: [0, 1, 1, 2, -1],
    ctypes.c_int64: [2, 2, 1, 0],
    ctypes.c_size_t: [8],
    ctypes.c_double: [0.5, 1, 0],
    ctypes.c_char_p: [b"weight", b"lr", b"0", b"relu", b"ij", None],
}

# A caller that lies about the length of its own buffer cannot be caught.
BUFFER_LENGTHS = re.compile(r"\b(size|count|length)$")
GIVES_UP_HANDLES = {"wk_release", "wk_set"}


def linear():
    return wk.nn_linear(2, 2)


def optimizer():
    return wk.sgd(wk.parameters(linear()), lr=0.1)


def table():
    Path("table.csv").write_text("weight,lr\n1,2\n3,4\n")
    return wk.read_csv("table.csv")


HANDLE_MAKERS = {
    "wk_module": [linear, lambda: wk.nn_sequential([linear()]), lambda: wk.nn_lstm(2, 2)],
    "wk_optimizer": [optimizer],
    "wk_schedule": [lambda: wk.step_lr(optimizer(), 1, 0.5)],
    "wk_generator": [lambda: wk.generator_new(1)],
    "wk_checkpoint": [wk.checkpoint_new],
    "wk_file": [lambda: wk.file_create("file")],
    "wk_plan": [lambda: wk.plan_module(linear(), [wk.ones((2, 2))])],
    "wk_trace": [lambda: wk.trace_module(linear(), [wk.ones((2, 2))])],
    "wk_metrics": [wk.metrics_new],
    "wk_progress": [lambda: wk.progress_new("label", 2)],
    "wk_table": [table],
    "wk_loader": [lambda: wk.loader_from_tensors([wk.ones((4, 2))], 2)],
}


def dims(*items, count=None):
    return Dims(items, len(items) if count is None else count)


def tensor(shape, dtype="FLOAT32"):
    return wk.ones(shape, dtype=getattr(wk, dtype))


def floats(*shape):
    return wk.requires_grad_(tensor(shape), True)


def integers(*shape):
    return tensor(shape, "INT64")


def recurrent_weights(gates):
    """The first layer's, followed by empty entries for any further layers that are asked for."""
    kind = wk.types["wk_recurrent_weights"]
    return (kind * 2000)(kind(floats(2 * gates, 2), floats(2 * gates, 2)))


# Leading arguments that chance would not find.
KNOWN_ARGUMENTS = {
    "wk_lstm": lambda: [floats(2, 2, 2), None, None, integers(2), recurrent_weights(4)],
    "wk_gru": lambda: [floats(2, 2, 2), None, integers(2), recurrent_weights(3)],
    "wk_rnn": lambda: [floats(2, 2, 2), None, integers(2), recurrent_weights(1)],
    "wk_lstm_cell": lambda: [floats(2, 2), None, None, recurrent_weights(4)],
    "wk_gru_cell": lambda: [floats(2, 2), None, recurrent_weights(3)],
    "wk_rnn_cell": lambda: [floats(2, 2), None, recurrent_weights(1)],
    "wk_interpolate": lambda: [
        floats(2, 2, 2, 2),
        wk.options("wk_interpolate_opts", scale_factor=2),
    ],
    "wk_affine_grid": lambda: [floats(2, 2, 3), dims(2, 2, 2, 2)],
    "wk_nll_loss": lambda: [floats(2, 2), integers(2)],
    "wk_ctc_loss": lambda: [floats(2, 2, 2), integers(2, 2), integers(2), integers(2)],
    "wk_permute": lambda: [floats(2, 2), dims(1, 0)],
    "wk_slice_scatter": lambda: [floats(2), floats(2), 0, 0, 2, 1],
    "wk_slice_dynamic": lambda: [floats(2), 0, integers(), integers(), integers()],
    "wk_arange_dynamic": lambda: [integers(), integers(), integers()],
}


def is_options(kind):
    return getattr(getattr(kind, "_type_", None), "__name__", "").endswith("_opts")


def is_buffer(kind, text):
    return kind is not ctypes.c_char_p and re.match(
        r"(const )?(void|int64_t|size_t|int|float|double) \*(?!user|handle)", text
    )


def plausible_value(kind, text, rng, rank):
    """The tensors of one call mostly have one rank, and all sizes are 2, so that they often fit."""
    shape = (2,) * (rank if rng.random() < 0.6 else rng.randrange(3))
    if kind is Tensor or text == "void *handle":
        if re.search("bias|running", text) or (rng.random() < 0.1 and "*x" not in text):
            return rng.choice([None, tensor((2,))])
        if re.search("index|labels|lengths|repeats|shape|pad|start|end|step", text):
            return tensor(shape, "INT64")
        dtype = rng.choice(["FLOAT32"] * 6 + ["INT64", "BOOL"])
        return wk.requires_grad_(tensor(shape, dtype), dtype == "FLOAT32" and rng.random() < 0.8)
    if kind is Tensors:
        x = rng.choice([wk.requires_grad_(tensor(shape), True), tensor(shape, "INT64")])
        return wk.to_c([x], Tensors)
    if kind is Dims:
        return dims(*[rng.choice([2, 1])] * rng.choice([1, 2, rank]))
    if is_options(kind):
        return wk.options(kind._type_.__name__)
    if is_buffer(kind, text):
        return ctypes.cast(ctypes.create_string_buffer(4096), kind)
    if kind is Handle and (makers := HANDLE_MAKERS.get(re.search(r"(\w+) \*", text)[1])):
        return rng.choice(makers)()
    return rng.choice(PLAUSIBLE[kind]) if kind in PLAUSIBLE else kind()


def extreme_values(kind, usual):
    if kind is Dims:
        yield from (dims(count=count) for count in (0, -1, 8, 9, 2**31 - 1))
        for value in EXTREMES[ctypes.c_int64]:
            for count in {usual.count, 2} if usual.count else (1, 2):
                yield dims(*[value] * count)
                yield dims(*[1] * (count - 1), value)
    elif kind is Tensor:
        yield None
        shape = wk.shape(usual) if usual and usual.value else (2,)
        yield from (tensor(other) for other in [(), (1,) * 8, (0, *shape[1:]), (*shape[:-1], 0)])
        yield from (tensor(shape, dtype) for dtype in ["BOOL", "UINT8", "FLOAT16"])
        yield wk.full(shape, math.nan)
        for value in (-3, 2**62, 2**63 - 1, -(2**63)):
            yield wk.mul(tensor(shape, "INT64"), value)
    elif kind is Handle:
        yield None
    elif {"items", "count"} <= dict(getattr(kind, "_fields_", [])).keys():
        yield from (kind(count=count) for count in (0, 1, -1))
        items = dict(kind._fields_)["items"]
        yield kind(items=(items._type_ * 2)(), count=2)
    else:
        yield from EXTREMES.get(kind, [])


def extreme_options(usual):
    for field, kind in usual._fields_[1:]:
        for value in extreme_values(kind, getattr(usual, field)):
            changed = type(usual).from_buffer_copy(usual)
            setattr(changed, field, value)
            yield changed, f".{field} = {describe(value)}"


def describe(value):
    if isinstance(value, Dims):
        return f"{value.count} of {value.items[: min(max(value.count, 0), 8)]}"
    if isinstance(value, Tensor) and value.value:
        return f"{wk.dtype_name(wk.dtype_of(value))} {wk.shape(value)}"
    return f"a list of {value.count}" if hasattr(value, "items") else repr(value)[:40]


RAW = {name: wk.raw(f"wk_{name}") for name in ["numel", "clone", "sum", "backward", "forward"]}


def use_tensor(x, clear):
    """A view that lies outside its storage shows only when it is read."""
    if x.value and RAW["numel"](x) < 10000:
        RAW["backward"](RAW["sum"](RAW["clone"](x), dims(), False))
    clear()


def use_module(module, clear):
    for rank in range(2, 6):
        use_tensor(RAW["forward"](module, tensor((2,) * rank)), clear)
        clear()


class Caller:
    """Calls one function, and leaves a note of each call where the parent process can read it."""

    def __init__(self, name, note):
        self.name, self.note = name, note
        self.function = wk.raw(name)
        self.parameters = list(zip(self.function.argtypes, wk.parameter_texts[name], strict=False))
        self.error, self.clear = wk.raw("wk_error"), wk.raw("wk_clear_error")
        self.use_result = use_module if name.startswith("wk_nn_") else None
        if self.function.restype is Tensor:
            self.use_result = use_tensor

    def succeeds(self, arguments, what):
        self.note[:200] = f"{self.name}: {what}".encode()[:200].ljust(200)
        result = self.function(*arguments)
        status = self.error()
        if status == wk.OK and self.use_result:
            self.use_result(result, self.clear)
        self.clear()
        return status == wk.OK

    def with_null(self):
        zeros = [kind() for kind, _ in self.parameters]
        self.succeeds(zeros, "all zero")
        wk.raw("wk_set_error")(wk.ERROR_USER, b"pending")
        self.succeeds(zeros, "all zero, with an error pending")

    def plausible_arguments(self, seed):
        rng = random.Random(seed)
        rank = rng.choice([1, 2, 2, 3, 4, 5])
        known = KNOWN_ARGUMENTS.get(self.name, list)()
        rest = self.parameters[len(known) :]
        return known + [plausible_value(kind, text, rng, rank) for kind, text in rest]

    def working_seed(self):
        for seed in range(BASELINE_TRIES):
            with wk.scope():
                arguments = self.plausible_arguments(seed)
                if self.succeeds(arguments, ", ".join(map(describe, arguments))):
                    return seed
        assert self.name not in KNOWN_ARGUMENTS
        return 0

    def with_extremes(self):
        if self.name in GIVES_UP_HANDLES or "_opts_" in self.name:
            return
        usual = self.plausible_arguments(self.working_seed())
        has_buffer = any(itertools.starmap(is_buffer, self.parameters))
        for i, (kind, text) in enumerate(self.parameters):
            if is_options(kind):
                choices = extreme_options(usual[i])
            else:
                choices = ((value, describe(value)) for value in extreme_values(kind, usual[i]))
            for value, what in choices:
                if not (has_buffer and BUFFER_LENGTHS.search(text) and value > 4096):
                    self.succeeds([*usual[:i], value, *usual[i + 1 :]], f"{text}: {what}")
        wk.raw("wk_set_error")(wk.ERROR_USER, b"pending")
        self.succeeds(usual, "with an error pending")


def run_child(method, names, note, folder):
    try:
        os.chdir(folder)
        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
        resource.setrlimit(resource.RLIMIT_AS, (mapped + MEMORY_CAP,) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        wk.set_cache_limit(0)
        for name in names:
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_A_FUNCTION)
            note[:200] = f"{name}: making its arguments".encode().ljust(200)
            scope = wk.scope_open()
            method(Caller(name, note))
            wk.raw("wk_scope_close")(scope)
            wk.raw("wk_clear_error")()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", [Caller.with_null, Caller.with_extremes])
def test_no_function_crashes_or_hangs(method, tmp_path):
    assert len(FUNCTIONS) > 500
    note = mmap.mmap(-1, 200)
    names, faults = FUNCTIONS, []
    while names:
        if (child := os.fork()) == 0:
            run_child(method, names, note, tmp_path)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code == 0:
            break
        call = note[:].decode(errors="replace").strip()
        faults.append(f"{call} ({signal.strsignal(-code) if code < 0 else 'an exception'})")
        names = names[names.index(call.partition(":")[0]) + 1 :]
    assert not faults, "\n".join(faults)


def test_a_wild_number_of_layers_is_refused_before_any_is_built():
    with pytest.raises(WickError, match="from 1 to 10000"):
        wk.nn_transformer_encoder(linear(), 10001, None)
    with pytest.raises(WickError, match="from 1 to 10000"):
        wk.nn_lstm(2, 2, num_layers=10001)
