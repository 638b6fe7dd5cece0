"""safetensors and .npy files, judged by the formats' own libraries."""

import json
import os
import struct

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from wick_api import WickError, from_numpy, to_numpy, wk

DTYPES = ["bool", "float16", "float32", "float64"] + [
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
]
SHAPES = [(), (0,), (3,), (2, 0, 3), (2, 3, 5), (1, 2, 1, 2, 1, 2, 1, 2)]


def array_of(dtype, shape):
    values = np.random.default_rng(0).uniform(0, 100, shape)
    return np.asarray(values > 50 if dtype == "bool" else values).astype(dtype)


ARRAYS = {f"{d}.größe {s}": array_of(d, s) for d in DTYPES for s in SHAPES}


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def transposed_in_memory(array):
    return wk.permute(from_numpy(array.T), tuple(reversed(range(array.ndim))))


def load(path, **options):
    return {item.name.decode(): item.tensor for item in wk.load_safetensors(path, **options)}


def test_safetensors_reads_what_wick_saves(tmp_path):
    path = tmp_path / "a.safetensors"
    named, text = wk.types["wk_named_tensor"], wk.types["wk_metadata_entry"]
    tensors = [named(name.encode(), transposed_in_memory(a)) for name, a in ARRAYS.items()]
    wk.save_safetensors(tensors, path, metadata=[text(b"format", b'a "b"\n')])
    loaded = safetensors.numpy.load_file(path)
    assert loaded.keys() == ARRAYS.keys()
    for name, array in ARRAYS.items():
        assert_same(loaded[name], array)
    assert safetensors.safe_open(path, "numpy").metadata() == {"format": 'a "b"\n'}
    assert list(load(path)) == list(ARRAYS)


def test_wick_reads_what_safetensors_saves(tmp_path):
    path = tmp_path / "a.safetensors"
    safetensors.numpy.save_file(ARRAYS, path, {"author": "é"})
    loaded, widened = load(path), load(path, floating_dtype=wk.FLOAT32)
    assert loaded.keys() == ARRAYS.keys()
    for name, array in ARRAYS.items():
        assert_same(to_numpy(loaded[name]), array)
        assert_same(to_numpy(widened[name]), array.astype("f4") if "float" in name else array)
    assert [(m.key, m.value.decode()) for m in wk.safetensors_metadata(path)] == [(b"author", "é")]


def file_of(header, data=b""):
    text = (header if isinstance(header, str) else json.dumps(header)).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(dtype="U8", shape=(4,), offsets=(0, 4)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def test_bfloat16_and_odd_bool_bytes(tmp_path):
    header = {"h": entry("BF16", [2]), "b": entry("BOOL", [3], (4, 7))}
    (tmp_path / "a").write_bytes(file_of(header, b"\x80\x3f\x20\xc0\0\2\xff"))
    loaded = load(tmp_path / "a")
    assert wk.dtype_of(loaded["h"]) == wk.BFLOAT16
    assert to_numpy(loaded["h"]).tolist() == [1, -2.5]
    assert to_numpy(loaded["b"]).tobytes() == b"\0\1\1"


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        (b"PK\3\4" + bytes(30), "ZIP archive"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b"\xff" * 8 + b"{}", "not a safetensors file"),
        (file_of('{"a": '), "header is invalid"),
        (file_of('{"a": {}, "a": {}}'), "duplicate"),
        (file_of('{"a": {"shape": [1], "shape": [2]}}'), 'duplicate key "shape"'),
        (file_of('{"a": {}, "\\u0061": {}}'), 'duplicate key "a"'),
        (file_of("{} {}"), "trailing garbage"),
        (file_of('{} "}'), "trailing garbage"),
        (file_of("{}\0\0"), "header is invalid"),
        (file_of('{"a": [1,]}'), "header is invalid"),
        (file_of({"a\0b": entry()}, bytes(4)), "holds a NUL"),
        (file_of({"a\ud83d": entry()}, bytes(4)), "surrogate"),
        (file_of({"\ud83d\xe9": entry()}, bytes(4)), "surrogate"),
        (file_of({"\ude00": entry()}, bytes(4)), "not valid UTF-8"),
        (file_of({"ab": entry()}, bytes(4)).replace(b"ab", b"\xc0\xaf"), "not valid UTF-8"),
        (file_of({"a": entry(shape=[2**64 + 4])}, bytes(4)), "no valid shape"),
        (file_of({"a": entry(shape=[4.5])}, bytes(4)), "no valid shape"),
        (file_of({"a": 1}), '"a" has no dtype'),
        (file_of({"a": entry("F8_E4M3")}, bytes(4)), "F8_E4M3, which wick lacks"),
        (file_of({"a": entry(shape=[-4])}, bytes(4)), "no valid shape"),
        (file_of({"a": entry(shape=[1] * 9)}, bytes(4)), "9 dimensions"),
        (file_of({"a": entry(shape=[2**62, 4], offsets=(0, 0))}), "overflows"),
        (file_of({"a": entry(shape=[0, 2**62, 4], offsets=(0, 0))}), "whose size overflows"),
        (file_of({"a": entry(shape=[2**61, 0], offsets=(0, 0))}), "whose size overflows"),
        (file_of({"a": entry(shape=[2**62], offsets=(0, 2**62))}), "cut short"),
        (file_of({"a": entry(offsets=(4, 0))}, bytes(4)), r"its offsets are \[4, 0\]"),
        (file_of({"a": entry(offsets=[0])}, bytes(4)), "no valid data_offsets"),
        (file_of({"a": entry(), "b": entry()}, bytes(4)), "overlaps"),
        (file_of({"a": entry(offsets=(2, 6))}, bytes(6)), "gap"),
        (file_of({"a": entry()}, bytes(5)), "1 bytes after"),
        (file_of({"__metadata__": {"a": 1}}), "not a text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_safetensors(tmp_path, contents, message):
    (tmp_path / "bad").write_bytes(contents)
    with pytest.raises(WickError, match=message):
        load(tmp_path / "bad")


@pytest.mark.parametrize(
    "style",
    [{}, {"ensure_ascii": False}, {"indent": "\t"}, {"separators": (",\r\n", " : ")}],
    ids=str,
)
def test_spellings_of_a_header(tmp_path, style):
    name, size = 'é/"\\ud83d\n\x01😀\U00020000', 2**53 + 1
    unknown = {"note": [None, True, -1.5e300, {"a": []}]}
    header = {name: unknown | entry(), "": entry(shape=[0, size], offsets=(4, 4))}
    header["__metadata__"] = {name: name}
    (tmp_path / "a").write_bytes(file_of(json.dumps(header, **style) + " \n", b"\1\2\3\4"))
    loaded = load(tmp_path / "a")
    assert to_numpy(loaded[name]).tolist() == [1, 2, 3, 4]
    assert wk.size(loaded[""], 1) == size
    (item,) = wk.safetensors_metadata(tmp_path / "a")
    assert item.key == item.value == name.encode()


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(WickError, match="missing.*No such file"):
        load(tmp_path / "missing")
    with pytest.raises(WickError, match="is a folder"):
        load(tmp_path)
    reading, writing = os.pipe()
    os.write(writing, file_of({"a": entry()}, b"\1\2\3\4"))
    os.close(writing)
    assert to_numpy(load(f"/dev/fd/{reading}")["a"]).tolist() == [1, 2, 3, 4]
    os.close(reading)


def test_numpy_reads_what_wick_saves(tmp_path):
    for array in ARRAYS.values():
        wk.save_npy(transposed_in_memory(array), tmp_path / "a.npy")
        assert_same(np.load(tmp_path / "a.npy"), array)
    with pytest.raises(WickError, match="NumPy has no bfloat16"):
        wk.save_npy(wk.zeros((1,), dtype=wk.BFLOAT16), tmp_path / "a.npy")


@pytest.mark.parametrize(
    ("order", "endian", "version"), [("C", "<", 1), ("F", "<", 2), ("C", ">", 3), ("F", ">", 1)]
)
def test_wick_reads_what_numpy_saves(tmp_path, order, endian, version):
    for array in ARRAYS.values():
        stored = array.astype(array.dtype.newbyteorder(endian), order=order)
        with open(tmp_path / "a.npy", "wb") as file:
            np.lib.format.write_array(file, stored, (version, 0))
        loaded = wk.load_npy(tmp_path / "a.npy")
        assert wk.is_contiguous(loaded)
        assert_same(to_numpy(loaded), array)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros(2, "complex64"), "'<c8', which wick lacks"),
        (np.array(["ab"]), "'<U2', which wick lacks"),
        (np.array([{}]), "O', which wick lacks"),
        (np.zeros(2, [("shape", "f4")]), "records"),
        (np.zeros([1] * 9), "more than 8 dimensions"),
    ],
)
def test_npy_that_is_not_a_tensor(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(WickError, match=message):
        wk.load_npy(tmp_path / "a.npy")
