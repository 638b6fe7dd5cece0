"""PyTorch's side of the op sweep: its operands, and wick's function names in PyTorch's terms."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from op_cases import Case, Operand
from torch.nn import functional


def recurrent(function: Any, x: Any, state: Any, weights: list[Any]) -> SimpleNamespace:
    return SimpleNamespace(output=function(x, state, weights, True, 1, 0.0, True, False, False)[0])


# The functions whose names or arguments differ.
NAMES: dict[str, Any] = {
    "to": torch.Tensor.to,
    "contiguous": torch.Tensor.contiguous,
    "expand": torch.Tensor.expand,
    "repeat": torch.Tensor.repeat,
    "slice": torch.ops.aten.slice.Tensor,
    "index": lambda x, indices: x[tuple(slice(None) if i is None else i for i in indices)],
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
    "log_sigmoid": functional.logsigmoid,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "max_dim": torch.max,
    "prod": lambda x, dims, keepdim: x.prod(*dims, keepdim),
    "var": lambda x, dims, correction, keep: x.var(dims, correction=correction, keepdim=keep),
    "std": lambda x, dims, correction, keep: x.std(dims, correction=correction, keepdim=keep),
    "norm": torch.linalg.vector_norm,
    "sort": lambda x, dim, descending: x.sort(dim=dim, descending=descending, stable=True),
    "unique": lambda x: SimpleNamespace(values=x.unique(True, True, True)[0]),
    "lstm": lambda x, h, c, _, weights: recurrent(torch.lstm, x, (h, c), weights),
    "gru": lambda x, h, _, weights: recurrent(torch.gru, x, h, weights),
    "lstm_cell": lambda x, h, c, w: SimpleNamespace(h=torch.lstm_cell(x, (h, c), *w)[0]),
    "gru_cell": lambda x, h, weights: torch.gru_cell(x, h, *weights),
}


def find_function(name: str) -> Any:
    for place in (functional, torch, torch.Tensor):
        if hasattr(place, name):
            return NAMES.get(name, getattr(place, name))
    return NAMES.get(name)


@functools.lru_cache(maxsize=16)
def draw(operand: Operand, dtype: torch.dtype, seed: int) -> torch.Tensor:
    torch.manual_seed(seed)
    if operand.distinct:
        return torch.randperm(int(operand.high))[: operand.shape[0]]
    if dtype == torch.bool:
        return torch.rand(operand.shape) < 0.5
    if dtype.is_floating_point:
        return torch.empty(operand.shape).uniform_(operand.low, operand.high).to(dtype)
    if operand.dtype:
        return torch.randint(int(operand.low), int(operand.high), operand.shape, dtype=dtype)
    return torch.randint(1 if operand.low >= 0 else -100, 100, operand.shape).to(dtype)


def make_operands(case: Case) -> list[torch.Tensor]:
    return [
        draw(operand, getattr(torch, operand.dtype or case.dtype), seed)
        .clone()
        .requires_grad_(case.backward and not operand.dtype)
        for seed, operand in enumerate(case.operands.values())
    ]


def prepare(case: Case, operands: list[torch.Tensor]) -> tuple[torch.Tensor, Callable[[], object]]:
    """The expression's result, and the call to time."""
    code = compile(case.expression, "case", "eval")
    names = {name: find_function(name) for name in code.co_names}
    names |= dict(zip(case.operands, operands, strict=True))
    forward = eval(f"lambda: {case.expression}", names)
    result = forward()
    if not case.backward:
        return result, forward
    leaves, grad = [x for x in operands if x.requires_grad], torch.randn_like(result)

    def backward() -> None:
        result.backward(grad, retain_graph=True)
        for leaf in leaves:
            leaf.grad = None

    return result, backward
