"""Every public function is called with NULL, and with each number and handle spoilt in turn.

Each function first gets arguments with which it succeeds, so that a bad one reaches past the checks
of the others. A call may then succeed or fail, but it may not crash or hang. With a handle that is
dead or of the wrong kind it must fail, and say so. Calls run in a forked child, under a cap on
memory, in a temporary folder.
"""

import contextlib
import ctypes
import functools
import itertools
import math
import mmap
import random
import re

import pytest
from capped import allow_cpu_seconds, run_capped
from valid_calls import (
    HANDLE_MAKERS,
    IN_CALLBACKS,
    KNOWN_ARGUMENTS,
    Dims,
    Late,
    Tensors,
    dims,
    tensor,
)
from wick_api import Handle, Tensor, WickError, wk

FUNCTIONS = [name for name in wk.signatures if name.startswith("wk_")]
CPU_SECONDS_A_FUNCTION = 3
MEMORY_CAP = 256 << 20
BASELINE_TRIES = 150

BIG = [2**31 - 1, 2**32, 2**62, 2**63 - 1, -(2**63)]
EXTREMES = {
    ctypes.c_int: [0, -1, 9, -9, 1000, 2**31 - 1, -(2**31)],
    ctypes.c_int64: [0, -1, 9, -9, *BIG],
    ctypes.c_char: [b"\n", b'"', b"1", b"\xff"],
    ctypes.c_float: [math.nan, math.inf],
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
BUFFER_LENGTHS = re.compile(r" (size|count|input_count|length)$")
GIVES_UP_HANDLES = {"wk_release", "wk_set"}
HANDLE_NAME = re.compile(
    rf"({'|'.join(kind[3:] for kind in [*HANDLE_MAKERS, 'wk_op_context'])})(?: \*\w+)?$|(handle)$"
)
JUNK = b"\xa5" * 16384
NEVER_SUCCEEDS = {"wk_set_error"}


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
    elif kind is Handle or kind is ctypes.c_void_p or hasattr(kind, "contents"):
        yield None
    elif hasattr(kind, "_argtypes_"):
        yield kind()
    elif {"items", "count"} <= dict(getattr(kind, "_fields_", [])).keys():
        yield from (kind(count=count) for count in (0, 1, -1))
        items = dict(kind._fields_)["items"]
        yield kind(items=(items._type_ * 2)(), count=2)
        yield from lists_with_an_extreme_item(usual)
    else:
        yield from EXTREMES.get(kind, [])


def lists_with_an_extreme_item(usual):
    for i in range(usual.count):
        item = usual.items[i]
        is_struct = isinstance(item, ctypes.Structure)
        changes = extreme_fields(item) if is_struct else extreme_values(type(item), item)
        for change in changes:
            items = (type(item) * usual.count)(*usual.items[: usual.count])
            items[i] = change[0] if is_struct else change
            yield type(usual)(items=items, count=usual.count)


def extreme_fields(usual):
    for field, kind in usual._fields_[hasattr(usual, "struct_size") :]:
        for value in extreme_values(kind, getattr(usual, field)):
            changed = type(usual).from_buffer_copy(usual)
            setattr(changed, field, value)
            yield changed, f".{field} = {describe(value)}"


def dead(make):
    with wk.scope():
        return make()


def spoilt_handles(type_name):
    """Each address, with what the error must say of it."""
    make = HANDLE_MAKERS.get(type_name, [lambda: tensor((2,))])[0]
    yield dead(make).value, "that was released"
    if type_name != "void":
        other = wk.handle_new_of(b"toy", len(JUNK), None)
        ctypes.memmove(other, JUNK, len(JUNK))
        yield other.value, f"; pass a {type_name}"
        assert ctypes.string_at(other, len(JUNK)) == JUNK


def with_spoilt_handle(kind, text, usual):
    """Copies of an argument, each with one handle spoilt, be it an item of a list or a field."""
    if kind is Tensor or (kind is Handle and (match := HANDLE_NAME.search(text))):
        name = match[1] or match[2] if kind is Handle else "tensor"
        for address, cause in spoilt_handles("void" if name == "handle" else f"wk_{name}"):
            yield kind(address), cause
    elif hasattr(usual, "items") and not isinstance(usual, Dims):
        item = dict(kind._fields_)["items"]._type_
        for i in {0, usual.count - 1} if usual.count else [0]:
            first = usual.items[i] if usual.count else item()
            for value, cause in with_spoilt_handle(item, kind.__name__[3:-1], first):
                items = (item * max(usual.count, 1))(*usual.items[: usual.count])
                items[i] = value
                yield kind(items=items, count=len(items)), cause
    elif isinstance(usual, ctypes.Structure):
        for field, field_kind in usual._fields_:
            for value, cause in with_spoilt_handle(field_kind, field, getattr(usual, field)):
                changed = type(usual).from_buffer_copy(usual)
                setattr(changed, field, value)
                yield changed, cause
    elif isinstance(usual, ctypes.Array) and issubclass(usual._type_, ctypes.Structure):
        for value, cause in with_spoilt_handle(usual._type_, text, usual[0]):
            yield type(usual)(value), cause
    elif " *const *items" in text:
        for value, cause in with_spoilt_handle(kind._type_, text.split()[0], None):
            yield (kind._type_ * 2)(value, value), cause


def describe(value):
    if isinstance(value, Dims):
        return f"{value.count} of {value.items[: min(max(value.count, 0), 8)]}"
    if isinstance(value, Tensor) and value.value:
        return f"{wk.dtype_name(wk.dtype_of(value))} {wk.shape(value)}"
    return f"a list of {value.count}" if hasattr(value, "items") else repr(value)[:40]


RAW = {name: wk.raw(name) for name in FUNCTIONS}


def use_tensor(x):
    """A view that lies outside its storage shows only when it is read."""
    if x.value and RAW["wk_numel"](x) < 10000:
        RAW["wk_backward"](RAW["wk_sum"](RAW["wk_clone"](x), dims(), False))


def use_module(module):
    for rank in range(2, 6):
        use_tensor(RAW["wk_forward"](module, tensor((2,) * rank)))
        RAW["wk_clear_error"]()


def use_optimizer(optimizer):
    for parameter in wk.from_c(RAW["wk_optimizer_parameters"](optimizer, None)):
        RAW["wk_set_grad"](parameter, RAW["wk_ones_like"](parameter, None))
    RAW["wk_step"](optimizer)


# A bad argument that was stored does its harm later.
USES = {
    "wk_tensor": use_tensor,
    "wk_module": use_module,
    "wk_optimizer": use_optimizer,
    "wk_schedule": lambda schedule: [RAW["wk_schedule_step"](schedule) for _ in range(3)],
    "wk_loader": RAW["wk_loader_next"],
    "wk_image_folder": lambda folder: RAW["wk_image_folder_sample"](folder, 0),
    "wk_table": lambda table: RAW["wk_table_tensor"](table, None),
    "wk_plan": RAW["wk_plan_reset"],
    "wk_profile": RAW["wk_profile_stop"],
}


class Caller:
    """Calls one function, and leaves a note of each call where the parent process can read it."""

    def __init__(self, name, note):
        self.name, self.note = name, note
        self.function = RAW[name]
        self.parameters = list(zip(self.function.argtypes, wk.parameter_texts[name], strict=False))
        self.run_callback, self.late_arguments = IN_CALLBACKS.get(name, (None, []))

    def call(self, arguments):
        result = self.function(*arguments)
        status, self.message = RAW["wk_error"](), RAW["wk_error_message"]().decode(errors="replace")
        if status == wk.OK and not self.run_callback:
            self.use(result, wk.result_texts[self.name])
            if "load_state" in self.name:
                self.use(arguments[0], self.parameters[0][1])
        return status

    def use(self, handle, type_text):
        if (match := re.match(r"(\w+) \*", type_text)) and match[1] in USES:
            USES[match[1]](handle)

    def call_in_callback(self, arguments):
        statuses = []

        def body(handle):
            made = [a.make(handle) if isinstance(a, Late) else a for a in arguments]
            statuses.append(self.call(made))

        with contextlib.suppress(WickError):
            self.run_callback(body)
        return statuses[0]

    def succeeds(self, arguments, what, error_is_pending=False):
        self.note[:200] = f"{self.name}: {what}".encode()[:200].ljust(200)
        if error_is_pending:
            RAW["wk_set_error"](wk.ERROR_USER, b"pending")
        is_late = any(isinstance(argument, Late) for argument in arguments)
        status = self.call_in_callback(arguments) if is_late else self.call(arguments)
        RAW["wk_clear_error"]()
        return status == wk.OK

    def with_null(self):
        zeros = [kind() for kind, _ in self.parameters]
        self.succeeds(zeros, "all zero")
        self.succeeds(zeros, "all zero, with an error pending", True)

    def plausible_arguments(self, seed):
        rng = random.Random(seed)
        rank = rng.choice([1, 2, 2, 3, 4, 5])
        known = self.late_arguments + KNOWN_ARGUMENTS.get(self.name, list)()
        rest = self.parameters[len(known) :]
        return known + [plausible_value(kind, text, rng, rank) for kind, text in rest]

    def working_seed(self):
        for seed in range(BASELINE_TRIES):
            with wk.scope():
                arguments = self.plausible_arguments(seed)
                if self.succeeds(arguments, ", ".join(map(describe, arguments))):
                    return seed
        assert self.name in NEVER_SUCCEEDS, f"{self.name} needs an entry in valid_calls.py"
        return 0

    def with_extremes(self):
        if self.name in GIVES_UP_HANDLES or "_opts_" in self.name:
            return
        seed = self.working_seed()
        has_buffer = any(
            hasattr(kind, "contents") and not is_options(kind) for kind, _ in self.parameters
        )
        has_buffer |= any(itertools.starmap(is_buffer, self.parameters))
        for i, (kind, text) in enumerate(self.parameters):
            usual = self.plausible_arguments(seed)
            if is_options(kind):
                choices = extreme_fields(usual[i])
            else:
                choices = ((value, describe(value)) for value in extreme_values(kind, usual[i]))
            for value, what in choices:
                if not (has_buffer and BUFFER_LENGTHS.search(text) and value > 4096):
                    self.succeeds([*usual[:i], value, *usual[i + 1 :]], f"{text}: {what}")
        if not self.run_callback:
            self.succeeds(self.plausible_arguments(seed), "with an error pending", True)

    def with_spoilt_handles(self):
        if "_opts_" in self.name:
            return
        seed = 0 if self.name in GIVES_UP_HANDLES else self.working_seed()
        usual, missed = self.plausible_arguments(seed), set()
        for i, (kind, text) in enumerate(self.parameters):
            if "wk_tensor_opts" in text and "rand" not in self.name:
                continue  # nothing reads its generator
            for value, cause in with_spoilt_handle(kind, text, usual[i]):
                arguments = [*usual[:i], value, *usual[i + 1 :]]
                if self.succeeds(arguments, f"{text}: {cause}") or cause not in self.message:
                    missed.add(text)
                if not self.run_callback:
                    self.succeeds(arguments, f"{text}: {cause}, with an error pending", True)
        self.note[:200] = f"{self.name}: {sorted(missed)} unchecked".encode()[:200].ljust(200)
        assert not missed


def call_each(method, names, note):
    for name in names:
        allow_cpu_seconds(CPU_SECONDS_A_FUNCTION)
        note[:200] = f"{name}: making its arguments".encode().ljust(200)
        scope = wk.scope_open()
        method(Caller(name, note))
        RAW["wk_scope_close"](scope)
        RAW["wk_clear_error"]()


@pytest.mark.parametrize(
    "method", [Caller.with_null, Caller.with_extremes, Caller.with_spoilt_handles]
)
def test_no_function_crashes_or_hangs(method, tmp_path, monkeypatch):
    assert len(FUNCTIONS) > 500
    monkeypatch.chdir(tmp_path)
    note = mmap.mmap(-1, 200)
    names, faults = FUNCTIONS, []
    while end := run_capped(functools.partial(call_each, method, names, note), MEMORY_CAP):
        call = note[:].decode(errors="replace").strip()
        faults.append(f"{call} ({end})")
        names = names[names.index(call.partition(":")[0]) + 1 :]
    assert not faults, "\n".join(faults)
