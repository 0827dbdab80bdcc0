import datetime
import decimal
import io
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from stangen.errors import StangenError
from stangen.tables.frames import to_table
from stangen.tables.reading import read_frame

CLEAN = "rt,id,cue,ok\n0.5,007,grün,TRUE\n1.25,012,None,FALSE\nNA,100,go left,TRUE\n"
EXPECTED = {
    "rt": ("number", [0.5, 1.25, None]),
    "id": ("text", ["007", "012", "100"]),
    "cue": ("text", ["grün", "None", "go left"]),
    "ok": ("boolean", [1, 0, 1]),
}
pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")
LINES = CLEAN.splitlines()


def cells(column):
    def cell(value):
        return column.levels[int(value)] if column.kind == "text" else value

    return column.kind, [None if np.isnan(value) else cell(value) for value in column.values]


def contents(data):
    columns = to_table(read_frame(data)).columns
    assert all("dates or times" in c.doubt[0] for c in columns.values() if c.doubt)
    return {name: cells(column) for name, column in columns.items()}


def column_of(values):
    return to_table(read_frame({"x": values})).columns["x"]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8", name="trials.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


SAVINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("go left", '"go left"').replace(",", " "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "padding": CLEAN.replace(",", " , "),
    "title": "Pilot study\n\nExported,2024\n" + CLEAN,
    "padded title": "Pilot study,,,\n,,,\n" + CLEAN,
    "long preamble": "".join(f"setting {i},{i}\n" for i in range(30)) + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "NUL padding": CLEAN.replace("None", "None\0"),
    "blank rows": CLEAN.replace("\n", "\n\n") + ",,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "write.csv": "\n".join(f'"{i or ""}",{line}' for i, line in enumerate(LINES)),
    "write.table": "\n".join([LINES[0], *(f'"{i}",{LINES[i]}' for i in (1, 2, 3))]),
    "any case": CLEAN.replace("FALSE", "false").replace("TRUE", "True", 1),
    "missing number": CLEAN.replace("NA", "#N/A"),
    "separate accent": CLEAN.replace("ü", "u\N{COMBINING DIAERESIS}"),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_any_saving_gives_the_clean_result(saved, saving):
    assert contents(saved(SAVINGS[saving])) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(saved, encoding):
    assert contents(saved(CLEAN, encoding)) == EXPECTED


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert contents("-") == EXPECTED


def test_other_formats_and_libraries(saved, tmp_path):
    frame = read_frame(saved(CLEAN))
    frame.to_excel(tmp_path / "a.XLSX", startrow=2, engine="openpyxl")
    frame.to_parquet(tmp_path / "a.parquet")
    files = [tmp_path / "a.XLSX", str(tmp_path / "a.parquet")]
    for data in [*files, pl.from_pandas(frame), pa.table(frame), frame.to_dict("list")]:
        assert contents(data) == EXPECTED


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x,y\n1.234,1\n2.345,2", [1.234, 2.345]),
        ("x;y\n1.234;0.5\n2.345;2", [1.234, 2.345]),
        ("x;y\n1,234;0,5\n2,345;2", [1.234, 2.345]),
        ('x,y\n"1,234",0.5\n980,2', [1234, 980]),
        ("x;y\n1.234,5;1\n2 000;2", [1234.5, 2000]),
        ("x\n+1e-3\n\N{MINUS SIGN}2\n-Inf", [0.001, -2, -np.inf]),
        ("x;y\n1.234;0,5\n980;2", None),
        ("x;y\n1.234;1\n980;2", None),
        ('x,y\n"1,234",1\n980,2', None),
    ],
)
def test_the_decimal_mark_is_never_guessed(saved, text, expected):
    column = to_table(read_frame(saved(text))).columns["x"]
    if expected:
        assert cells(column) == ("number", expected)
    else:
        assert "234' (row 1), whose mark may be" in column.doubt[0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "nothing in"),
        ("x,y\n", "no rows"),
        ("1,2\n3,4\n", "no header"),
        ("x,y,x\n1,2,3\n", "more than one column named 'x'"),
        ('x,y\n1,"a\nb"\n3,c\n4,5,d\n6,e\n', "Line 5 .* 3 cells"),
        ("x,y\n1,2\n3,4\n5", "Line 4 .* 1 cell,"),
        ("x,y\n7,5,2\n3,5,4\n", "Line 2 .* 3 cells"),
        ('x,y\n1,a\n2,"b\n3,c\n', "Line 3 .* quote"),
        ("x,y\n" + "1,a\n" * 60 + '2,"b\n3,"c\n', "Line 62 .* quote"),
        ("x,y\n" + "1,a\n" * 60 + "2\n", "(?s)Line 62 .* 1 cell,.*sep="),
        ("id,y\na,1\nb,2\nTotal,3\n", "Row 3 .* 'Total', sums up"),
        ("id,y\na,1\nb,2\nMean,9\nSD,1\n", "Row 3 .* 'Mean', sums up"),
        ("id;y\na;1,25\nb;2,5\nSumme;3,8\nN;2\n", "Row 3 .* 'Summe', sums up"),
        ("id,y\ns1,1\ns2,2\nMean,9\n", "Row 3 .* 'Mean', sums up"),
        ("id,y\na,1\nb,2\n ,3\n", "Row 3 .* sums up"),
        ("rt\n1,5\n2,7\n3,1\n", "Line 2 .* 2 cells"),
        ("trial,rt\n1,0,53\n2,0,61\n", "Line 2 .* 3 cells"),
        ("id\trt\n7\t0.5\tx\n9\t0.6\ty\n", "Line 2 .* 3 cells"),
        ("id,rt\nCode,Time\n" + "1,0.5\n2,0.7\n" * 3, "(?s)second header.*pandas"),
        ("a,b,c\nx,y,z\nb,a,c\ny,x,z\n", "another header"),
        ("a,b\nx,y\nb,a\ny,x\n", "another header"),
        ('Q,R\nWhy?,Who?\n"{""ImportId"":1}",id\nyes,a\nno,b\n' * 2, "another header"),
        ("Q1,Q2\nResponse,Response\n" + "yes,a\nno,b\n" * 3, "second header"),
        ("Q1,Q2\nAgreed?,Group\n" + "yes,a\nno,b\n" * 3, "Line 2 .* second header"),
    ],
)
def test_broken_files_name_the_cause(saved, text, words):
    with pytest.raises(StangenError, match=words):
        read_frame(saved(text))


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.sav", "a.dta", "a.csv.gz", "a.rds"])
def test_unreadable_formats(saved, name):
    with pytest.raises(StangenError, match="Save the table as"):
        read_frame(saved(CLEAN, name=name))


def test_a_misspelled_path(saved):
    with pytest.raises(StangenError, match=r"Did you mean '.*trials\.csv'"):
        read_frame(saved(CLEAN).with_name("trails.csv"))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ([1, 2], "not a table"),
        ({"x": [1, 2], "y": [1]}, "'x' has 2 and 'y' has 1"),
        ({"x": np.eye(2)}, "not a list of values"),
        ({"x": pd.Series([1, 2]), "y": pd.Series([1, 2], index=[1, 0])}, "different indexes"),
        ({1: [1], "1": [2]}, "more than one column"),
    ],
)
def test_what_is_not_a_table(data, words):
    with pytest.raises(StangenError, match=words):
        read_frame(data)


def test_the_callers_frame_is_left_alone():
    frame = pd.DataFrame({0: [1.0, 2.0], " x ": [3.0, 4.0]}, index=[5, 5])
    original = frame.copy()
    read = read_frame(frame)
    assert (list(read.columns), list(read.index)) == (["0", "x"], [5, 5])
    to_table(read).columns["0"].values[:] = 0
    read.iloc[0, 0] = 9
    pd.testing.assert_frame_equal(frame, original)


@pytest.mark.parametrize(
    ("values", "kind", "dtypes"),
    [
        ([2, 1], "number", ["int32", "uint8", "float32", "Sparse[int]"]),
        ([2, None, 1], "number", ["Int64", "Float64", "int8[pyarrow]", "double[pyarrow]", object]),
        ([True, None, False], "boolean", ["boolean", "bool[pyarrow]", object]),
        (["b", None, "A"], "text", ["string", pd.ArrowDtype(pa.string()), object]),
        ([None, None], "number", ["string", "boolean", "category", "datetime64[s]", object]),
    ],
)
def test_pandas_types_read_as_plain_ones(values, kind, dtypes):
    for dtype in dtypes:
        assert cells(column_of(pd.Series(values, dtype=dtype))) == (kind, values), dtype


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1.5, np.inf], ("number", [1.5, np.inf])),
        ([decimal.Decimal("1.234"), None], ("number", [1.234, None])),
        (["1.5", 2, "n/a"], ("number", [1.5, 2, None])),
        (["null", "NA", " ", "n/a", "a"], ("text", ["null", None, None, "n/a", "a"])),
        ([2**53 + 1, None], ("text", [str(2**53 + 1), None])),
        ([str(2**53 + 1), "1"], ("text", [str(2**53 + 1), "1"])),
        ([datetime.date(2024, 2, 1), None], ("text", ["2024-02-01", None])),
        (pd.to_datetime(["2024-02-01", None]), ("text", ["2024-02-01", None])),
        (
            pd.to_datetime(["2024-02-01 00:00", "2024-02-01 09:30"], utc=True),
            ("text", ["2024-02-01", "2024-02-01 09:30:00"]),
        ),
        (["inf", "sup"], ("text", ["inf", "sup"])),
        ([[1], [2]], ("text", ["[1]", "[2]"])),
        (["10mg", "20mg"], ("text", ["10mg", "20mg"])),
    ],
)
def test_cells(values, expected):
    assert contents({"x": values}) == {"x": expected}


def test_levels_are_sorted_ignoring_case_and_codes_are_marked():
    words, codes = column_of(["b", "C", "a"]), column_of(["10", "007"])
    assert (words.levels, words.codes) == (("a", "b", "C"), False)
    assert (codes.levels, codes.codes) == (("007", "10"), True)


def test_categoricals_keep_what_was_declared():
    column = column_of(pd.Categorical(["a", None, "A"], ["z", "a", "A"], ordered=True))
    assert cells(column) == ("text", ["a", None, "A"])
    assert (column.levels, column.ordered, column.doubt) == (("z", "a", "A"), True, None)
    column = column_of(pd.Categorical([10, None, 30], [30, 20, 10]))
    assert cells(column) == ("number", [10, None, 30])
    assert (column.levels, column.declared, column.ordered) == ((30, 20, 10), True, False)


def test_polars_levels_do_not_follow_the_rows():
    schema = {"free": pl.Categorical, "declared": pl.Enum(["z", "b", "a"])}
    frame = pl.DataFrame({"free": ["b", "a"], "declared": ["a", "b"]}, schema=schema)
    levels = [column.levels for column in to_table(read_frame(frame)).columns.values()]
    assert levels == [("a", "b"), ("z", "b", "a")]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([0.5, "timeout", 0.7, 0.2], "mostly numbers, but has 'timeout' in row 2"),
        (["TRUE", "FALSE", "maybe"], "'maybe' in row 3"),
        (["left", "Left", "right"], "'Left' and 'left'"),
        (["left", "left "], "'left' and 'left '"),
        (["1.5", "2,5"], "'1.5' (row 1) and '2,5' (row 2)"),
        (["1,234", "980"], "'1,234' (row 1)"),
        ([f"{time} ms" for time in range(300, 320)], "such as '300 ms'"),
        (["(0.5)", "(1.5)", "(2.5)", "0.7"], "such as '(0.5)'"),
        (["0.5-", "1.5-", "2.5-", "0.7"], "such as '0.5-'"),
        ([f"0.{time}" for time in range(31, 49)] + ["no go"] * 30, "has 'no go' in rows 19"),
    ],
)
def test_doubts_name_the_cause(values, words):
    assert words in column_of(values).doubt[0]
