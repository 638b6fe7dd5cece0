"""Turns the op sweep's expressions into C, and runs them through programs/ops.c."""

import ast
import ctypes
import functools
import math
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from compare import BUILD, HERE
from op_cases import Case

INCLUDE = HERE.parent / "include"


@functools.cache
def parameters() -> dict[str, list[str]]:
    """The declarations of each public function's parameters."""
    text = "".join(header.read_text() for header in INCLUDE.glob("wick/*.h"))
    declarations = re.findall(r"^\w[\w *]*\bwk_(\w+)\(([^;]*)\);", text, re.M)
    return {name: listed.split(",") for name, listed in declarations}


def c_call(call: ast.Call, names: list[str]) -> str:
    """Keywords are the fields of the option struct, and arguments that are left out are NULL."""
    name = ast.unparse(call.func)
    declared = parameters()[name]
    arguments = [c_value(*pair, names) for pair in zip(call.args, declared, strict=False)]
    arguments += ["NULL"] * (len(declared) - len(arguments))
    if call.keywords:
        struct = re.findall(r"wk_\w+_opts", declared[-1])[0]
        fields = [f".{k.arg} = {c_value(k.value, struct, names)}" for k in call.keywords]
        arguments[-1] = f"WK_OPTS({struct}, {', '.join(fields)})"
    return f"wk_{name}({', '.join(arguments)})"


def c_value(node: ast.expr, wanted: str, names: list[str]) -> str:
    """`wanted` declares the parameter that the value is for, or names its option struct."""
    match node:
        case ast.Call():
            return c_call(node, names)
        case ast.Attribute():
            return f"{c_value(node.value, '', names)}.{node.attr}"
        case ast.Name():
            return f"x[{names.index(node.id)}]" if node.id in names else f"WK_{node.id.upper()}"
        case ast.List():
            items = ", ".join(c_value(item, "", names) for item in node.elts)
            if "wk_recurrent_weights" in wanted:
                return f"&(wk_recurrent_weights){{{items}}}"
            return f"(wk_tensors){{(wk_tensor *[]){{{items}}}, {len(node.elts)}}}"
    match value := ast.literal_eval(node):
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case tuple():
            return f"WK_DIMS({', '.join(map(str, value))})" if value else "WK_NO_DIMS"
        case str():
            return f'"{value}"' if "char" in wanted else wanted.replace("opts", value).upper()
        case int() if "wk_tensor *" in wanted:
            return f"wk_scalar_int({value})"
    return f"wk_scalar({value})" if "wk_tensor *" in wanted else str(value)


def c_expression(case: Case) -> str:
    return c_value(ast.parse(case.expression, mode="eval").body, "", list(case.operands))


def compile_expressions(expressions: list[str]) -> ctypes.CDLL:
    source = f'#include "{HERE / "programs" / "ops.c"}"\n'
    for number, text in enumerate(expressions):
        source += f"wk_tensor *case_{number}(wk_tensor *const *x) {{ return {text}; }}\n"
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "cases.so")
        command = ["cc", "-shared", "-fPIC", f"-I{INCLUDE}", "-o", str(library), "-xc", "-"]
        command += [f"-L{BUILD}", f"-Wl,-rpath,{BUILD.resolve()}", "-lwick"]
        subprocess.run(command, input=source, text=True, check=True)
        return ctypes.CDLL(str(library))


class Wick:
    def __init__(self, cases: list[Case]) -> None:
        self.expressions = sorted({c_expression(case) for case in cases})
        self.library = compile_expressions(self.expressions)
        self.library.wk_error_message.restype = ctypes.c_char_p
        self.library.repeat.argtypes = [ctypes.c_int64]
        self.repeat = self.library.repeat
        self.set_num_threads = self.library.wk_set_num_threads

    def check(self) -> None:
        if self.library.wk_error():
            raise RuntimeError(self.library.wk_error_message().decode())

    @contextmanager
    def loaded(self, case: Case, operands: list[torch.Tensor]) -> Iterator[None]:
        """Makes `case` the one that `evaluate` and `repeat` run, on copies of dense operands."""
        self.library.begin_case(self.library[f"case_{self.expressions.index(c_expression(case))}"])
        for x in operands:
            dtype = str(x.dtype).removeprefix("torch.").encode()
            sizes = (ctypes.c_int64 * x.dim())(*x.shape)
            data = ctypes.c_void_p(x.data_ptr())
            self.library.add_operand(data, dtype, x.dim(), sizes, x.requires_grad)
        yield
        self.check()
        self.library.end_case()

    def evaluate(self, shape: tuple[int, ...]) -> torch.Tensor:
        values = torch.empty(shape, dtype=torch.float64)
        self.library.evaluate(ctypes.c_void_p(values.data_ptr()), ctypes.c_int64(math.prod(shape)))
        self.check()
        return values
