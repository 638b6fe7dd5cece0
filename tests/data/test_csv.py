"""One table, saved in the ways that people save tables."""

import ctypes
import functools
import gzip
import math
import random
import time
from decimal import Decimal

import numpy as np
import pytest
from wick_api import WickError, to_numpy, wk

# Without a time in it, each worker gives a case the same name.
gzipped = functools.partial(gzip.compress, mtime=0)

NAMES = ["id", "größe", "price"]
VALUES = [[1, 1.75, 1234.5], [2, -0.125, 25000], [3, 1.825, 1000000]]
CLEAN = "id,größe,price\n1,1.75,1234.5\n2,-0.125,25000\n3,1.825,1000000\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "clean": CLEAN,
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32")},
    **{name: ("\ufeff" + CLEAN).encode(name) for name in ("utf-16-be", "utf-32-be")},
    "gzip": gzipped(CLEAN.encode()),
    "gzip members": b"".join(gzipped(p.encode()) for p in (CLEAN[:20], "", CLEAN[20:])),
    "crlf": CLEAN.replace("\n", "\r\n") + "\x1a",
    "cr": CLEAN.replace("\n", "\r").strip(),
    "double spaced": CLEAN.replace("\n", "\r\r\n"),
    **{f"delimiter {d!r}": CLEAN.replace(",", d) for d in (";", "\t", "|", " , ", "   ")},
    "decimal commas": GERMAN,
    "unicode text": GERMAN.replace(";", "\t").encode("utf-16"),
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "thousands commas": CLEAN.replace("25000", '"25,000"').replace("1234.5", '"$1,234.50"'),
    "thousands points": GERMAN.replace("25000", "25.000").replace("1000000", "1.000.000 €"),
    "thousands spaces": GERMAN.replace("1234", "1\u202f234").replace("25000", "25\xa0000"),
    "accounting": CLEAN.replace("-0.125", "(12.5%)").replace("25000", "+2.5E+04"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "empty rows": "\n" + CLEAN.replace("\n2", "\n,,\n \n2") + ",,\n\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "separator line": "sep=;\n" + GERMAN,
    "title": "Sales, by month; 2024\n\n" + CLEAN,
    "padded title": "Sales 2024;;\nRows;3;\n;;\n" + GERMAN,
    "title as wide as the table": "Sales,north,final\n\n" + CLEAN,
    "comments": "# made today\n# " + CLEAN.replace("\n2", "\n# second batch\n2"),
    "numpy.savetxt": "# made by my logger today\n# " + CLEAN.replace(",", " "),
    "comment as wide as the table": "# made, today, here\n" + CLEAN,
    "details": "Device,A,B\nPlace,C,D\n\n" + CLEAN,
    "spaces around cells": CLEAN.replace(",", "\xa0\t, ").replace("25000", '" 25000" '),
    "long title above spaces": "Sales of the year so far\n\n" + CLEAN.replace(",", " "),
    "code fence": f"```csv\n{CLEAN}```\n",
    "note below": CLEAN + "\nSource: our books\n",
    "joined files": CLEAN.replace("\n2", "\nid,größe,price\n2"),
}


@pytest.fixture
def read(tmp_path):
    def read(contents, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return wk.read_csv(path, **options)

    return read


def numbers(table):
    return to_numpy(wk.table_tensor(table, dtype=wk.FLOAT64)).tolist()


def names(table):
    return [wk.table_column_name(table, c) for c in range(wk.table_column_count(table))]


@pytest.mark.parametrize("way", SAVED)
def test_every_way_gives_the_same_table(read, way):
    table = read(SAVED[way])
    assert (names(table), numbers(table)) == (NAMES, VALUES)


def test_the_locale_changes_nothing(read, comma_locale):
    assert numbers(read(CLEAN)) == numbers(read(GERMAN)) == VALUES


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2\n3,4\n", [[1, 2], [3, 4]]),
        ("0\n1\n", [[0], [1]]),
        ("x y\n1 200\n2 350\n", [[1, 200], [2, 350]]),
        ("1 200\n2 350\n", [[1, 200], [2, 350]]),
        ("# counts\n1 200\n2 350\n", [[1, 200], [2, 350]]),
        ("# counts\n1,2\n3,4\n", [[1, 2], [3, 4]]),
        ("x y\n1 200,5\n2 350,5\n", [[1, 200.5], [2, 350.5]]),
        ("1,5 2,5\n3,5 4,5\n", [[1.5, 2.5], [3.5, 4.5]]),
        ("x,y\n1 200,5\n2 350,5\n", [[1200, 5], [2350, 5]]),
        ('"price, net"\n1,5\n2,25\n', [[1.5], [2.25]]),
        ("a\tb\n1.234e+03\t5\n", [[1234, 5]]),
        ("a;b;c\n12,34,567.5;1'234;12-\n", [[1234567.5, 1234, -12]]),
        ('a,b\n"1,234",0.5\n', [[1234, 0.5]]),
        ("1,5;2,5\n3,5;4,5\n", [[1.5, 2.5], [3.5, 4.5]]),
        ("Title\n1;2\n3;4\n", [[1, 2], [3, 4]]),
        ("7\n", [[7]]),
        ("unit price\n1,5\n2,25\n", [[1.5], [2.25]]),
        ("price\n1 000,5\n2\n", [[1000.5], [2]]),
        ("a,b\n1.234,2.500\n", [[1.234, 2.5]]),
        ("a;b\n1,234;0,5\n", [[1.234, 0.5]]),
        (",a\n0,1.5\n1,2\n", [[0, 1.5], [1, 2]]),
        ("a,b\nTRUE,-inf\nfalse,.5\n", [[1, -math.inf], [0, 0.5]]),
    ],
)
def test_small_tables(read, text, expected):
    assert numbers(read(text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n\n3,\n", r'line 4, column 2 \(b\): "" has no value'),
        ("a,b\r\n1,NaN\r\n3,4\r\n", r'line 2, column 2 \(b\): "NaN" has no value'),
        ("a,b\n1,2\n3,4 kg\n", 'line 3, column 2 .* "4 kg" is not a number'),
        ("a,b\nm,kg\n1,2\n3,4\n", 'line 2, column 1 .* "m" is not a number'),
        *[
            (f"{names}\n2,3\n4,5\n", "line 1: .* data or the names .* `header`")
            for names in ("1,x", "0,1", ",0", "1990,2000")
        ],
        ("0\n1.5\n", "data or the names"),
        ("price\n1 200\n2 350\n", "ambiguous: .* `delimiter`"),
        ("room 12,5\nroom 13,6\n", "ambiguous: .* `delimiter`"),
        ("price\n1,5\n2,5\n\nSource: us\n", "line 2: it has 2 cells, but line 1 has 1"),
        ("Title\n\n1,2\n3,4\n", "ambiguous: .* `delimiter`"),
        ("x y\n1 200\n2 350\n7\n", "line 4: it has 1 cells"),
        ('"a" "b"\n"1" 5 6\n"2" 7 8\n', "line 2: it has 3 cells, .* `skip_lines`"),
        ('a\n1.5\n""\n2\n', 'line 3, .* "" has no value'),
        ('a,b\n1.299,"1,2"\n', 'line 2, column 1 .* "1.299" is ambiguous'),
        *[
            (f"a;b\n1;2\n3;{cell}\n", "line 3, .* is not a number")
            for cell in ("--1", "(-1)", "-1-", "1,23,4", "1 23", "1 234'567", "1e", "1,", ".", "$")
        ],
        (gzipped(b"a,b\n1,2\n") + b"3,4\n", "other bytes after its gzip stream"),
        (gzipped(b"a,b\n1,2\n") + b"\n", "other bytes after its gzip stream"),
        ((gzipped(b"a,b\n1,2\n") * 2)[:-1], "cut short"),
        (CLEAN.encode("utf-16-be"), "zero byte.* `encoding`"),
        ("a;b\n1;2\n3;4 €\n".encode("cp1252"), "line 3, .* not UTF-8; set `encoding`"),
        ("a,b\n1,1e999\n", "is not a number"),
        ("a;b\n1;01.02.2024\n", "is not a number"),
        ("a;b\n1;1.234\n", 'line 2, column 2 .* "1.234" is ambiguous'),
        ('a,b\n1,"1,234"\n', "ambiguous"),
        ("a;b\n1;1.5\n2;1,5\n3;1,234\n", "line 3, .* with its column's decimal mark"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "line 2: it has 4 cells, but line 1 has 2"),
        ("a,b,c\n1,2,3\n4,5\n", "line 3: it has 2 cells"),
        ('a,b\n1,"x\n2,"y"\n3,z\n', "line 2: a quote is not closed"),
        ("name,2020,2021\nx,1.5,2.5\n", "line 1: .* data or the names"),
        ("name,b\nx,1\ny,2\nTotal,3\n", "line 4: .* row of totals"),
        ("Name;a;b\nx;1;2\ny;3;4\nGesamtergebnis;4;6\n", "line 4: .* totals.* `skip_footer`"),
        (
            "k;a;b;mean\nw;1.000,5;0;1\nx;2;0;3\ny;-7;0;2\nz;9;0;2\n合計;1.004,5;0;\n",
            "line 6: .* totals",
        ),
        ("a,b\n" + "0.33,2\n0.67,5\n" * 6 + "6.00,42\n", "line 14: .* totals"),
        ("k,a\nv,10.33\nw,20.33\nx,30.33\ny,5.00\nAll,66.00\n", "line 6: .* totals"),
        ("a,b\n1,2\n4,5\n\0\0\0\0", "line 4: it holds zero bytes.* delete that line"),
        ("a,b\n1,2\n4,\0\0\0\n5,6\n", "line 3: it holds zero bytes"),
        ("上,下\n1,2\n".encode("utf-16-le"), "zero bytes.* UTF-16LE"),
        ("a\tb\nx\t1.5\t2\ny\t3\t4\n", "header lacks a cell"),
        ("use [%], power [W]\n45 %, 70.12 W\n50 %, 71.1 W\n", "`delimiter` to ',' or ' '"),
        ("a;b\n1;70.12 W\n2;71 W\n", "is not a number; remove any unit"),
        ("a,ポ表,b\r\n1,ポ,2\r\n".encode("shift_jis"), "half of a character; set `encoding`"),
        ("a,b\n", "no rows"),
        ("\n\n", "is empty"),
        (b"PK\3\4", "spreadsheet"),
        (CLEAN.encode("utf-16")[:-1], "UTF-16"),
    ],
)
def test_what_cannot_be_read_is_named(read, text, message):
    with pytest.raises(WickError, match=message):
        numbers(read(text))


@pytest.mark.parametrize(
    "rows",
    [
        [(1, 2), (2, 4), (3, 6)],
        [(1,), (3,), (4,)],
        [(1, 2, 7, 5), (3, 5, 1, 1), (4, 7, 2, 3)],
        [(2**i, 4 * 2**i) for i in range(20)],
        [(1, 0), (-1, 0), (1, 1), (0, 0), (1, 1)],
    ],
)
def test_sums_by_chance_are_no_totals(read, rows):
    lines = [",".join(map(str, (f"row{i}", *row))) for i, row in enumerate(rows)]
    assert wk.table_row_count(read("\n".join(lines))) == len(rows)


def test_a_row_knows_its_line(read):
    table = read('Title\n\na,b\n1,"x\ny"\n\n2,z\n')
    assert [wk.table_line(table, row) for row in (0, 1, -1)] == [4, 7, 7]


def test_options_settle_doubts(read):
    assert names(read('"" "a" "b"\n"1" 5 6\n"2" 7 8\n')) == ["", "a", "b"]
    assert names(read("a|ポ\n1|2\n".encode("shift_jis"), encoding="SHIFT_JIS")) == ["a", "ポ"]
    assert numbers(read("größe|b\n1|2\n".encode("cp1252"))) == [[1, 2]]
    assert numbers(read("a;b\n1;1.234\n", decimal=b",")) == [[1, 1234]]
    assert numbers(read("a;b\n1;1.234\n", decimal=b".")) == [[1, 1.234]]
    assert numbers(read("9:9\n1:2\nTotal", delimiter=b":", skip_lines=1, skip_footer=1)) == [[1, 2]]
    assert numbers(read("price\n1 200\n", delimiter=b";")) == [[1200]]
    assert numbers(read("Title\n1 200\n", delimiter=b" ")) == [[1, 200]]
    assert numbers(read("0,1\n2,3\n", header=wk.HEADER_ABSENT)) == [[0, 1], [2, 3]]
    assert names(read("0,1\n1.5,2.5\n", header=wk.HEADER_PRESENT)) == ["0", "1"]
    assert wk.table_row_count(read("a,b\nc,d\n", header=wk.HEADER_ABSENT)) == 2
    gaps = numbers(read("a,b\n1,NA\n,2\n3\n", allow_missing=True))
    np.testing.assert_array_equal(gaps, [[1, np.nan], [np.nan, 2], [3, np.nan]])


@pytest.mark.parametrize("other", ["192.168.100.101", '"1,2"', "1.2"])
def test_text_does_not_set_the_decimal_mark(read, other):
    table = read(f"ms,other\n12.345,{other}\n7.250,{other}\n")
    assert to_numpy(wk.table_column(table, 0, dtype=wk.FLOAT64)).tolist() == [12.345, 7.25]
    with pytest.raises(WickError, match="ambiguous"):
        wk.table_column(read(f"ms;other\n12.345;{other}\n7.250;{other}\n"), 0)


def test_one_column_with_a_delimiter_after_it_keeps_its_name(read):
    assert names(read("value,\n1.5,\n2,\n")) == ["value"]


def test_short_lines_around_a_wide_row_take_linear_time(read):
    start = time.process_time()
    table = read(
        "x\n" * 30000 + "1," * 60000 + "\n" + "2\n" * 20000, delimiter=b",", allow_missing=True
    )
    assert wk.table_row_count(table) == 20001
    assert time.process_time() - start < 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("place,n\nroom 12,5\nroom 13,6\n", [5, 6]),
        ("Our rooms\n\nplace, n\nhall, 5\nroom, 6\n", [5, 6]),
        ("room 12\t5\nroom 13\t6\n", [5, 6]),
        ("place n\nroom 12,5\nroom 13,5\n", [12.5, 13.5]),
    ],
)
def test_spaces_in_text_and_between_cells(read, text, expected):
    assert to_numpy(wk.table_column(read(text), 1)).tolist() == expected


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("cp1252", "größe"), ("cp1251", "цена"), ("shift_jis", "価格"), ("cp1255", "מחיר")],
)
def test_text_in_a_code_page_needs_its_name_and_numbers_do_not(read, encoding, word):
    contents = f"x,{word},kind\n1,2.5,{word * 50}".encode(encoding)
    table = read(contents, encoding=encoding)
    assert (names(table), wk.table_text(table, 0, 2)) == (["x", word, "kind"], word * 50)
    table = read(contents)
    assert to_numpy(wk.table_column(table, 1)).tolist() == [2.5]
    assert wk.table_find_column(table, "kind") == 2
    for ask in names, lambda t: wk.table_text(t, 0, 2), lambda t: wk.table_find_column(t, word):
        with pytest.raises(WickError, match="not UTF-8; set `encoding`"):
            ask(table)


def test_encodings(read):
    assert numbers(read(CLEAN.encode("utf-16-be"), encoding="UTF-16BE")) == VALUES
    for marked in "utf-8-sig", "utf-16":
        assert names(read(CLEAN.encode(marked), encoding="cp1252")) == NAMES
    with pytest.raises(WickError, match='cannot decode "morse"'):
        read(CLEAN, encoding="morse")
    with pytest.raises(WickError, match="not valid ascii at byte 5"):
        read(CLEAN, encoding="ascii")
    assert wk.table_text(read("a,b\n1,€😀\n"), 0, 1) == "€😀"
    for bad in b"\x80", b"\xc0\xaf", b"\xe2\x82", b"\xed\xa0\x80", b"\xf4\x90\x80\x80":
        with pytest.raises(WickError, match="not UTF-8"):
            wk.table_text(read(b"a,b\n1," + bad), 0, 1)


def test_a_first_row_with_a_name_alone_is_not_taken_for_a_title(read):
    rows = "bob,2\ncarl,3\n"
    ages = wk.table_column(read("alice,\n" + rows, allow_missing=True), 1)
    np.testing.assert_array_equal(to_numpy(ages), [math.nan, 2, 3])
    for title in ("Ages\n", "Ages,\n,\n"):
        assert to_numpy(wk.table_column(read(title + rows), 1)).tolist() == [2, 3]


def test_text_columns_and_selection(read):
    table = read('Name,note,x,y\n"Doe, J","two\nlines ""q""",1,2.5\nRoe,5" disk,300,4\n')
    assert wk.table_text(table, 0, 1) == 'two\nlines "q"'
    assert wk.table_text(table, -1, 1) == '5" disk'
    assert to_numpy(wk.table_select(table, ["y", "X"], 2)).tolist() == [[2.5, 1], [4, 300]]
    assert to_numpy(wk.table_column(table, 2, dtype=wk.INT64)).tolist() == [1, 300]
    indices = (ctypes.c_int64 * 2)(-1, 2)
    assert to_numpy(wk.table_columns(table, indices, 2)).tolist() == [[2.5, 1], [4, 300]]
    with pytest.raises(WickError, match='line 4, column 3 .* "300" cannot be read exactly as int8'):
        wk.table_column(table, 2, dtype=wk.INT8)
    with pytest.raises(WickError, match='0 columns named "z"; it has "Name", "note"'):
        wk.table_find_column(table, "z")


def test_every_digit_counts(read):
    generator = np.random.default_rng(0)
    values = generator.normal(size=(3000, 4)) * 10.0 ** generator.integers(-300, 300, (3000, 4))
    assert (
        numbers(read("\n".join(",".join(map(repr, row)) for row in values.tolist())))
        == values.tolist()
    )


def test_each_number_is_the_nearest_double(read):
    """Among them are ties between two doubles, and their neighbours."""
    generator = random.Random(0)
    cells = []
    for _ in range(4000):
        tie = (generator.randrange(2**52, 2**53) * 2 + 1) * 5 ** (places := generator.randrange(4))
        any_digits = generator.randrange(10 ** generator.randrange(1, 22))
        cells += [f"{tie + step}e-{places}" for step in (-1, 0, 1)]
        cells += [f"-{Decimal(any_digits).scaleb(-generator.randrange(30)):f}"]
    assert numbers(read("x\n" + "\n".join(cells))) == [[float(cell)] for cell in cells]


def test_an_error_far_down_names_its_line(read):
    with pytest.raises(WickError, match='line 9002, column 2 .* "1e39" cannot be read exactly'):
        wk.table_tensor(read("a,b\n" + "1,2\n" * 9000 + "3,1e39\n"))
