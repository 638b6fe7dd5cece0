#!/usr/bin/env python3
"""Writes onnx_format/schemas.def from the installed onnx package. schema.c explains its rows."""

import collections
import re
import textwrap
from pathlib import Path
from typing import Any

import onnx

TABLE = Path(__file__).resolve().parent.parent / "onnx_format" / "schemas.def"
OTHER, OPTIONAL, SEQUENCE_OF = 30, 31, 32


def type_number(text: str) -> int:
    if match := re.fullmatch(r"(seq\()?tensor\((\w+)\)+", text):
        return int(onnx.TensorProto.DataType.Value(match[2].upper())) + SEQUENCE_OF * bool(match[1])
    return OPTIONAL if text.startswith("optional") else OTHER


def describe_operands(
    operands: list[Any], variables: dict[str, str], type_sets: dict[int, int]
) -> str:
    words = []
    for operand in operands:
        mask = sum({1 << type_number(text) for text in operand.types})
        variable = variables.setdefault(operand.type_str, chr(ord("a") + len(variables)))
        repeats = "*" if operand.is_homogeneous else "+"
        suffix = ["", "?", repeats][int(operand.option)]
        words.append(f"{variable}{type_sets.setdefault(mask, len(type_sets))}{suffix}")
    return "".join(words)


def describe_attribute(attribute: Any) -> str:
    if not attribute.default_value.type:
        return str(attribute.name)
    value = onnx.helper.get_attribute_value(attribute.default_value)
    if isinstance(value, float):
        is_exact = abs(value) < 1e6 and value * 100 == int(value * 100)
        return f"{attribute.name}={int(value * 100)}" if is_exact else str(attribute.name)
    return f"{attribute.name}={value.decode() if isinstance(value, bytes) else value}"


def describe(schema: Any, common_attributes: set[str], type_sets: dict[int, int]) -> str:
    if schema.deprecated:
        return "-"
    variables: dict[str, str] = {}
    sides = [describe_operands(x, variables, type_sets) for x in (schema.inputs, schema.outputs)]
    own = sorted(set(schema.attributes) - common_attributes - {"consumed_inputs"})
    return " ".join([">".join(sides), *(describe_attribute(schema.attributes[n]) for n in own)])


def row(name: str, history: list[Any], type_sets: dict[int, int]) -> str:
    common = set.intersection(*(set(schema.attributes) for schema in history))
    parts, last = [], None
    for schema in sorted(history, key=lambda schema: schema.since_version):
        text = describe(schema, common, type_sets)
        if text != last:
            parts.append(f"{schema.since_version} {text}")
        last = text
    lines = textwrap.wrap(f"{name}|{'|'.join(parts)}", 88, drop_whitespace=False)
    return "OPERATOR(" + "\n         ".join(f'"{line}"' for line in lines) + ")"


def table() -> str:
    histories = collections.defaultdict(list)
    type_sets: dict[int, int] = {}
    for schema in onnx.defs.get_all_schemas_with_history():
        if schema.domain == "":
            histories[schema.name].append(schema)
    rows = [row(name, histories[name], type_sets) for name in sorted(histories)]
    sets = [f"TYPE_SET({mask:#x}) /* {index} */" for mask, index in type_sets.items()]
    return "\n".join(["/* scripts/onnx_schemas.py writes this file. */", *sets, *rows, ""])


if __name__ == "__main__":
    TABLE.write_text(table())
