"""One table, saved in the ways that people save tables."""

import gzip
import math

import numpy as np
import pytest
from wick_api import WickError, to_numpy, wk

NAMES = ["id", "größe", "price"]
VALUES = [[1, 1.75, 1234.5], [2, -0.125, 25000], [3, 1.825, 1000000]]
CLEAN = "id,größe,price\n1,1.75,1234.5\n2,-0.125,25000\n3,1.825,1000000\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "clean": CLEAN,
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")},
    "windows-1252": GERMAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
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
        ("0,1,2\n3,4,5\n", [[0, 1, 2], [3, 4, 5]]),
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
        ("1,x\n2,3\n4,5\n", 'line 1, column 2: "x" is not a number'),
        ("a,b\n1,1e999\n", "is not a number"),
        ("a;b\n1;01.02.2024\n", "is not a number"),
        ("a;b\n1;1.234\n", 'line 2, column 2 .* "1.234" is ambiguous'),
        ('a,b\n1,"1,234"\n', "ambiguous"),
        ("a;b\n1;1.5\n2;1,5\n3;1,234\n", "line 4, .* ambiguous"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "line 2: it has 4 cells, but line 1 has 2"),
        ("a,b,c\n1,2,3\n4,5\n", "line 3: it has 2 cells"),
        ('a,b\n1,"x\n2,"y"\n3,z\n', "line 2: a quote is not closed"),
        ("name,2020,2021\nx,1.5,2.5\n", "line 1: .* data or the names"),
        ("name,b\nx,1\ny,2\nTotal,3\n", "line 4: .* row of totals"),
        ("a,b\n", "no rows"),
        ("\n\n", "is empty"),
        (b"PK\3\4", "spreadsheet"),
        (CLEAN.encode("utf-16")[:-1], "UTF-16"),
    ],
)
def test_what_cannot_be_read_is_named(read, text, message):
    with pytest.raises(WickError, match=message):
        numbers(read(text))


def test_options_settle_doubts(read):
    assert numbers(read("a;b\n1;1.234\n", decimal=b",")) == [[1, 1234]]
    assert numbers(read("a;b\n1;1.234\n", decimal=b".")) == [[1, 1.234]]
    assert numbers(read("9:9\n1:2\nTotal", delimiter=b":", skip_lines=1, skip_footer=1)) == [[1, 2]]
    assert names(read("0,1\n1.5,2.5\n", header=wk.HEADER_PRESENT)) == ["0", "1"]
    assert wk.table_row_count(read("a,b\nc,d\n", header=wk.HEADER_ABSENT)) == 2
    gaps = numbers(read("a,b\n1,NA\n,2\n3\n", allow_missing=True))
    np.testing.assert_array_equal(gaps, [[1, np.nan], [np.nan, 2], [3, np.nan]])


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
