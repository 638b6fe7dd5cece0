"""Input past a stated limit, or a file that claims more than it holds, is refused by name.

Each case gets little memory and CPU time, so it must be refused before the work is tried.
"""

import gzip
import io
import json
import os
import struct
import zlib
from pathlib import Path

import pytest
from capped import allow_cpu_seconds, run_capped
from onnx import TensorProto, helper
from onnx_models import graph, load, model, node, randn, run
from PIL import Image
from wick_api import WickError, wk

MEMORY_CAP = 64 << 20
CPU_SECONDS = 2
HUGE = 2**40
IMAGE_BYTES = 4 << 20  # enough for 2^28 pixels of one colour


def file_of(start, size=0):
    """It is filled up to `size` with a hole, which takes no space."""
    Path("file").write_bytes(start)
    os.truncate("file", max(size, len(start)))
    return "file"


def safetensors(header, length=None):
    length = length or len(header)
    return wk.load_safetensors(file_of(struct.pack("<Q", length) + header, 8 + length))


def one_tensor(shape, size):
    entry = {"dtype": "U8", "shape": shape, "data_offsets": [0, size]}
    return safetensors(json.dumps({"x": entry}).encode())


def npy(shape, length=None):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    length = length or len(header)
    return wk.load_npy(file_of(b"\x93NUMPY\2\0" + struct.pack("<I", length) + header, 12 + length))


def idx(*sizes, pack=bytes):
    return wk.read_idx(file_of(pack(struct.pack(f">HBB{len(sizes)}I", 0, 8, len(sizes), *sizes))))


def image_bytes(kind):
    stream = io.BytesIO()
    Image.new("RGB", (8, 8)).save(stream, kind)
    return bytearray(stream.getvalue())


def png(side, **options):
    data = image_bytes("PNG")
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return wk.read_image(file_of(data, IMAGE_BYTES), **options)


def png_with_long_text():
    data = image_bytes("PNG")
    data[-12:-4] = struct.pack(">I", 2**31 - 1) + b"tEXt"
    return wk.read_image(file_of(data, IMAGE_BYTES))


def jpeg(side):
    data = image_bytes("JPEG")
    place = data.index(b"\xff\xc0") + 5
    data[place : place + 4] = struct.pack(">HH", side, side)
    return wk.read_image(file_of(data, IMAGE_BYTES))


def folder_of_loops():
    os.makedirs("images/cat")
    for name in "abc":
        os.symlink(".", f"images/cat/{name}")
    return wk.image_folder_open("images")


def onnx_weight(dims, external_bytes=0):
    proto = model([node("Identity", "w", "y")], {}, {"y": None})
    weight = proto.graph.initializer.add(name="w", data_type=TensorProto.UINT8, dims=dims)
    if external_bytes:
        weight.data_location = TensorProto.EXTERNAL
        weight.external_data.add(key="location", value=file_of(b"", external_bytes))
    return load(proto, data_folder=".")


def onnx_functions(levels, calls, **options):
    """Each function calls the next one `calls` times."""
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
    names = ["a", *(f"v{i}" for i in range(calls - 1)), "b"]
    bodies = [
        [node(f"F{level + 1}", *names[i : i + 2], domain="local") for i in range(calls)]
        for level in range(levels)
    ]
    functions = [
        helper.make_function("local", f"F{level}", ["a"], ["b"], body, opsets)
        for level, body in enumerate([*bodies, [node("Neg", "a", "b")]])
    ]
    nodes = [node("F0", "x", "y", domain="local")]
    return load(model(nodes, {"x": [2]}, {"y": [2]}, functions=functions), **options)


def onnx_endless_loop():
    scalars = {"i": (TensorProto.INT64, []), "go": (TensorProto.BOOL, []), "v": [2]}
    body = graph([node("Neg", "v", "w")], scalars, {"go": scalars["go"], "w": [2]})
    constants = {"trips": HUGE, "yes": True}
    proto = model(
        [node("Loop", "trips, yes, x", "y", body=body)], {"x": [2]}, {"y": [2]}, constants
    )
    return run(load(proto, max_loop_trips=10000), randn(2))


def nested_modules(depth):
    module = wk.nn_identity()
    for _ in range(depth - 1):
        module = wk.nn_sequential([module])
    return wk.forward(module, wk.ones((1,)))


def repeated(*shape):
    return wk.expand(wk.ones((1,)), shape)


CASES = {
    "safetensors header": (lambda: safetensors(b"{", 100_000_001), "limit"),
    "safetensors nesting": (lambda: safetensors(b'{"a":' + b"[" * 10**6), "depth"),
    "safetensors rank": (lambda: one_tensor([1] * 9, 1), "9 dimensions"),
    "safetensors size": (lambda: one_tensor([HUGE], HUGE), "cut short"),
    "safetensors overflow": (lambda: one_tensor([HUGE, HUGE], 0), "overflows"),
    "npy header": (lambda: npy((1,), 2**32 - 1), "limit"),
    "npy rank": (lambda: npy((1,) * 9), "more than 8 dimensions"),
    "npy size": (lambda: npy((HUGE,)), "cut short"),
    "npy overflow": (lambda: npy((HUGE, HUGE)), "overflows"),
    "idx size": (lambda: idx(2**20, 2**20), "cut short"),
    "idx size in gzip": (lambda: idx(2**20, 2**20, pack=gzip.compress), "cut short"),
    "idx overflow": (lambda: idx(2**31, 2**31, 2**31), "overflows"),
    "png chunk": (png_with_long_text, "cut short"),
    "png pixels": (lambda: png(2**14 + 1), r"2\^28"),
    "jpeg pixels": (lambda: jpeg(2**14 + 1), r"2\^28"),
    "resized pixels": (lambda: png(8, resize=(2**14 + 1,)), r"2\^28"),
    "image folder depth": (folder_of_loops, "deep"),
    "onnx file": (lambda: wk.import_onnx(file_of(b"\x08\x08", 2**36 + 1)), "limit"),
    "onnx tensors": (lambda: onnx_weight([2**36 + 1], 2**36 + 1), "limit"),
    "onnx external size": (lambda: onnx_weight([2**35], 1), "bytes"),
    "onnx inline size": (lambda: onnx_weight([2**35]), "34359738368"),
    "onnx rank": (lambda: onnx_weight([1] * 9, 1), "dimensions"),
    "onnx depth": (lambda: onnx_functions(33, 1), "32 deep"),
    "onnx nodes": (lambda: onnx_functions(30, 2), "more than 2000000 nodes"),
    "onnx trips": (onnx_endless_loop, "more than 10000 trips"),
    "rank": (lambda: wk.unsqueeze(wk.ones((1,) * 8), 0), "8"),
    "pooled channel": (lambda: wk.max_pool1d(repeated(1, 1, 2**31), (2,)), "elements"),
    "recurrent layers": (lambda: wk.nn_lstm(512, 512, num_layers=10001), "from 1 to 10000"),
    "transformer layers": (
        lambda: wk.nn_transformer_encoder(wk.nn_linear(512, 512), 10001, None),
        "from 1 to 10000",
    ),
    "nested modules": (lambda: nested_modules(1001), "1000 deep"),
    "threads": (lambda: wk.set_num_threads(1025), "1024"),
    "metrics step": (lambda: wk.metrics_add(wk.metrics_new(), "x", 2**53 + 1, 0), r"2\^53"),
}


@pytest.mark.parametrize("name", CASES)
def test_it_is_refused_at_once(name, tmp_path):
    attempt, message = CASES[name]

    def check():
        os.chdir(tmp_path)
        allow_cpu_seconds(CPU_SECONDS)
        with pytest.raises(WickError, match=message) as error:
            attempt()
        assert error.value.status != wk.ERROR_MEMORY, error.value

    fault = run_capped(check, MEMORY_CAP)
    (tmp_path / "file").unlink(missing_ok=True)
    assert not fault
