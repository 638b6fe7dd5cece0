import functools
import gzip
import struct

import numpy as np
import pytest
from wick_api import WickError, to_numpy, wk

# Without a time in it, each worker gives a case the same name.
gzipped = functools.partial(gzip.compress, mtime=0)

CODES = {"u1": 8, "i1": 9, "i2": 11, "i4": 12, "f4": 13, "f8": 14}
ARRAY = np.arange(24).reshape(2, 3, 4) * 5


def idx_of(kind):
    return struct.pack(">HBB3I", 0, CODES[kind], 3, 2, 3, 4) + ARRAY.astype(f">{kind}").tobytes()


@pytest.mark.parametrize("kind", CODES)
def test_each_type_plain_and_gzipped(tmp_path, kind):
    (tmp_path / "plain").write_bytes(idx_of(kind))
    (tmp_path / "packed.gz").write_bytes(gzipped(idx_of(kind)))
    for name in "plain", "packed", "packed.gz":
        loaded = to_numpy(wk.read_idx(tmp_path / name))
        np.testing.assert_array_equal(loaded, ARRAY.astype(kind), strict=True)


@pytest.mark.parametrize("whole", [idx_of("i2"), gzipped(idx_of("i2"))], ids=["plain", "gz"])
def test_cut_anywhere(tmp_path, whole):
    for size in range(2, len(whole)):
        (tmp_path / "cut").write_bytes(whole[:size])
        with pytest.raises(WickError, match="cut short"):
            wk.read_idx(tmp_path / "cut")


def test_bad_files(tmp_path):
    packed = gzipped(idx_of("u1"))
    for contents, message in [
        (b"<html>", "not an IDX file"),
        (idx_of("u1") + b"x", "more than its header declares"),
        (b"\0\0\x08\3" + b"\xff" * 12, "overflows"),
        (b"\0\0\x08\3" + bytes(4) + b"\xff" * 8, 'bad" declares a size that overflows'),
        (gzipped(b"\0\0\x08\1\xff\xff\xff\xff"), "declares 4294967295 bytes"),
        (packed[:-8] + bytes(4) + packed[-4:], "damaged"),
        (packed + bytes(4), "other bytes after its gzip stream"),
        (packed + gzipped(b"x"), "more than its header declares"),
    ]:
        (tmp_path / "bad").write_bytes(contents)
        with pytest.raises(WickError, match=message):
            wk.read_idx(tmp_path / "bad")
    with pytest.raises(WickError, match='absent": No such file'):
        wk.read_idx(tmp_path / "absent")
