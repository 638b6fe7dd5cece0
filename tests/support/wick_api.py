"""libwick through ctypes, with every signature read from the public headers.

`wk.add(a, b)` calls wk_add. A tuple stands for a wk_dims, a list for a counted list, a number for
wk_scalar where a tensor is expected, and keywords for the fields of the option struct. An error is
cleared and raised as WickError. Enum constants are attributes: `wk.FLOAT32`.
"""

import contextlib
import ctypes
import functools
import os
import re
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WICK_BUILD", ROOT / "build")).resolve()

PRIMITIVES = {
    "void": None,
    "bool": ctypes.c_bool,
    "_Bool": ctypes.c_bool,
    "char": ctypes.c_char,
    "int": ctypes.c_int,
    "unsigned": ctypes.c_uint,
    "uint8_t": ctypes.c_uint8,
    "uint32_t": ctypes.c_uint32,
    "int64_t": ctypes.c_int64,
    "uint64_t": ctypes.c_uint64,
    "size_t": ctypes.c_size_t,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
}
NUMBER_TYPES = set(PRIMITIVES.values())


class WickError(Exception):
    def __init__(self, message, status):
        super().__init__(message)
        self.status = status


class Handle(ctypes.c_void_p):
    pass


class Tensor(Handle):
    pass


@functools.cache
def field_types(c_type):
    return dict(getattr(c_type, "_fields_", []))


class Library:
    def __init__(self, headers, libraries):
        self.libraries = [ctypes.CDLL(str(BUILD / name), ctypes.RTLD_GLOBAL) for name in libraries]
        self.types = dict(PRIMITIVES)
        self.constants = {"WK_MAX_DIMS": 8, "WK_END": 2**63 - 1}
        self.signatures = {}
        self.functions = {}
        self.parameter_texts = {}
        self.result_texts = {}
        includes = "".join(f'#include "{ROOT / header}"\n' for header in headers)
        command = ["cc", "-E", "-P", f"-I{ROOT / 'include'}", f"-I{ROOT}", "-"]
        text = subprocess.run(command, input=includes, text=True, capture_output=True, check=True)
        for block in re.findall(
            r"push\(default\)(.*?)#pragma GCC visibility pop", text.stdout, re.S
        ):
            for declaration in re.findall(r"(?:[^;{]|\{[^}]*\})+", block):
                self._declare(" ".join(declaration.split()))
        self.pending_error = self.raw("wk_error")
        self.set_error_handler(None, None)

    def _declare(self, text):
        if "...)" in text:
            return  # C tests call the variadic functions
        if match := re.fullmatch(r"(?:typedef )?enum ?\w* ?\{(.*)\} ?(\w*)", text):
            value = -1
            for name, given in re.findall(r"(\w+)(?: = ([^,]+))?", match[1]):
                value = eval(given, {}, self.constants) if given else value + 1
                self.constants[name] = value
            self.types[match[2]] = ctypes.c_int
        elif match := re.fullmatch(r"typedef struct ?\w* ?\{(.*)\} ?(\w+)", text):
            fields = [f for line in match[1].split(";") if line.strip() for f in self._fields(line)]
            self.types[match[2]] = type(match[2], (ctypes.Structure,), {"_fields_": fields})
        elif match := re.fullmatch(r"typedef (int) (\w+)", text):
            self.types[match[2]] = self.types[match[1]]
        elif match := re.fullmatch(r"typedef (.*?)\( ?\*(\w+)\) ?\((.*)\)", text):
            self.types[match[2]] = self._callback_type(match[1], match[3])
        elif match := re.fullmatch(r"(?!typedef)(.*?)(\w+)\((.*)\)", text):
            self.signatures[match[2]] = (self._type(match[1]), self._parameters(match[3]))
            self.result_texts[match[2]] = match[1]
            self.parameter_texts[match[2]] = [part.strip() for part in match[3].split(",")]

    def _callback_type(self, result, parameters):
        returned = self._type(result)
        if returned in (Handle, Tensor):
            returned = ctypes.c_void_p
        if isinstance(returned, type) and issubclass(returned, ctypes.Structure):
            return ctypes.c_void_p  # ctypes cannot make such a callback, but can pass one on
        return ctypes.CFUNCTYPE(returned, *self._parameters(parameters))

    def _fields(self, line):
        if match := re.fullmatch(r"(.*?)\( ?\*(\w+)\) ?\((.*)\)", line.strip()):
            return [(match[2], self._callback_type(match[1], match[3]))]
        base, names = re.fullmatch(r"((?:const )?\w+(?: \*const)?) ?(.*)", line.strip()).groups()
        fields = []
        for stars, name, length in re.findall(r"(\**)(\w+)(?:\[(\w+)\])?", names):
            field = self._type(base + stars)
            fields.append((name, field * int(length) if length else field))
        return fields

    def _parameters(self, text):
        parts = [] if text.strip() == "void" else text.split(",")
        return [self._type(re.sub(r"\w+\s*$", "", part)) for part in parts]

    def _type(self, text):
        name = re.sub(r"\bconst\b|\*", "", text).strip()
        depth = text.count("*")
        if depth == 0:
            return self.types[name]
        if name == "char":
            pointer = ctypes.c_char_p
        elif name == "wk_tensor":
            pointer = Tensor
        elif self.types.get(name):
            pointer = ctypes.POINTER(self.types[name])
        else:
            pointer = Handle
        return pointer if depth == 1 else ctypes.POINTER(pointer)

    def raw(self, name):
        """The C function itself, with its signature set."""
        if name not in self.functions:
            function = next(getattr(lib, name) for lib in self.libraries if hasattr(lib, name))
            function.restype, function.argtypes = self.signatures[name]
            self.functions[name] = function
        return self.functions[name]

    def to_c(self, value, wanted):
        if type(value) is wanted or (wanted in NUMBER_TYPES and type(value) in (int, float, bool)):
            return value
        if wanted is Tensor and isinstance(value, (int, float)):
            return self.scalar(value) if isinstance(value, float) else self.scalar_int(value)
        if wanted is ctypes.c_char_p and isinstance(value, str | Path):
            return str(value).encode()
        if isinstance(value, np.ndarray):
            return ctypes.cast(value.ctypes.data, wanted)
        if value is None and hasattr(wanted, "_argtypes_"):
            return wanted()
        if not isinstance(value, tuple | list):
            return value
        fields = field_types(wanted)
        items = fields.get("items", wanted)
        converted = [self.to_c(item, items._type_) for item in value]
        array = (
            items(*converted)
            if hasattr(items, "_length_")
            else (items._type_ * len(value))(*converted)
        )
        return wanted(items=array, count=len(value)) if fields else array

    def from_c(self, value):
        if type(value) in (int, float, bool):
            return value
        if isinstance(value, bytes):
            return value.decode()
        if isinstance(value, Handle):
            return value if value.value else None
        if isinstance(value, ctypes.Structure) and hasattr(value, "items"):
            items = value.items
            if type(value).__name__ == "wk_dims":
                return tuple(items[: value.count])
            return [self.from_c(items[i]) for i in range(value.count)]
        return value

    def options(self, type_name, **fields):
        opts = self.types[type_name]()
        self.raw(f"{type_name}_init")(opts, ctypes.sizeof(opts))
        for name, value in fields.items():
            setattr(opts, name, self.to_c(value, field_types(type(opts))[name]))
        return opts

    def call(self, name, /, *arguments, **fields):
        function = self.raw(name)
        types = function.argtypes
        values = list(map(self.to_c, arguments, types))
        if len(arguments) == len(types) - 1:
            values.append(self.options(types[-1]._type_.__name__, **fields))
        elif fields or len(arguments) != len(types):
            raise TypeError(f"{name} takes {len(types)} arguments")
        result = function(*values)
        if status := self.pending_error():
            message = self.raw("wk_error_message")().decode(errors="replace")
            self.raw("wk_clear_error")()
            raise WickError(message, status)
        return self.from_c(result)

    def __getattr__(self, name):
        if f"WK_{name}" in self.constants:
            return self.constants[f"WK_{name}"]
        symbol = name if name in self.signatures else f"wk_{name}"
        if symbol not in self.signatures:
            raise AttributeError(name)
        setattr(self, name, functools.partial(self.call, symbol))
        return getattr(self, name)

    @contextlib.contextmanager
    def scope(self):
        scope = self.scope_open()
        try:
            yield
        finally:
            self.scope_close(scope)


wk = Library(
    [
        "include/wick/wick.h",
        "include/wick/data.h",
        "samples/samples.h",
        "tests/support/bridge.h",
    ],
    ["libwick.so", "libwick_data.so", "tests/libwick_samples.so"],
)


@functools.cache
def dtype_code(name):
    return getattr(wk, str(name).removeprefix("torch.").upper())


def from_numpy(array, **options):
    array = np.asarray(array, order="C")
    return wk.from_array(array, dtype_code(array.dtype), array.shape, **options)


@functools.cache
def numpy_name(dtype):
    return wk.dtype_name(dtype).replace("bfloat16", "float32")


def to_numpy(tensor):
    """A copy of the values. NumPy has no bfloat16, so that becomes float32."""
    name = numpy_name(wk.dtype_of(tensor))
    array = np.empty(wk.shape(tensor), name)
    wk.to_array(tensor, array, dtype_code(name), array.size)
    return array
