"""Formats, patterns, and the options of `stangen.read`."""

import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

import stangen
from stangen import StangenError, StangenWarning
from stangen.cli import app, main

pytestmark = pytest.mark.filterwarnings("error::stangen.StangenWarning")

TABLE = pd.DataFrame({"id": [1, 1, 2, 2], "key": list("fjjf"), "rt": [0.5, 0.75, 0.25, 1.5]})


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, name="a.csv", **options):
    Path(name).write_text(text, encoding="utf-8")
    return stangen.read(name, **options)


@pytest.mark.parametrize("sep", [",", ";", "\t", "|"])
@pytest.mark.parametrize(
    "cell",
    ["one two\nthree four\n\nfive six", "a;b;c;d;e", "a|b|c|d", "1,2,3,4,5", 'a "b"', "a\tb"],
)
def test_no_cell_changes_the_separator(sep, cell):
    table = TABLE.assign(note=cell)
    assert_frame_equal(read(table.to_csv(index=False, sep=sep)), table)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("first name\nAnn Lee\nBo Ek\n", ["first name"]),
        ("rt\n350 ms\n400 ms\n", ["rt"]),
        ("rt\n0.5\n1.5\n", ["rt"]),
        ("x;y\n1,5;2,5\n3,5;4,5\n", ["x", "y"]),
        ("x y\n1,5 2,5\n3,5 4,5\n", ["x", "y"]),
        ("time, in s;y;z\n0,5;1;2\n1,5;2;3\n", ["time, in s", "y", "z"]),
        ("  x    y\n1.5    2\n 10.5  3\n", ["x", "y"]),
        ("a,b\na,b\nb,a\na,b\n", ["a", "b"]),
        ("rt,key\nnull,null\n" + "0.5,f\n0.7,j\n" * 3, ["rt", "key"]),
        ("id,2020,2021\na,1,2\nb,3,4\n", ["id", "2020", "2021"]),
        ("key,cue,\nf,red,sneezed\nj,blue,ok\nf,red,ok\n", ["key", "cue", "column 3"]),
        ("word,id,\ncat,a1,sneezed\ndog,a2,\nowl,a3,\n", ["word", "id", "column 3"]),
    ],
)
def test_the_header_is_the_first_row(text, names):
    table = read(text)
    assert (list(table), len(table)) == (names, text.count("\n") - 1)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Pilot, second wave\n" + TABLE.to_csv(index=False, sep=";"), "Skipped line 1"),
        ("Who,What,\n" + TABLE.to_csv(index=False), "Skipped line 1"),
        (TABLE[:2].to_csv(index=False) + "\ufeff" + TABLE[2:].to_csv(index=False), "1 row"),
    ],
)
def test_what_is_skipped_is_said(text, words):
    with pytest.warns(StangenWarning, match=words):
        assert_frame_equal(read(text), TABLE)


def test_quotes_are_checked_to_the_end_of_a_long_file():
    text = "x,note\n" + '1,"a, ""b""\nc"\n' * 40_000
    assert read(text)["note"].tolist() == ['a, "b"\nc'] * 40_000
    with pytest.raises(StangenError, match=r"Line 80002 .* quote"):
        read(text + '2,"open\n3,more\n')


def test_a_named_separator():
    assert_frame_equal(read(TABLE.to_csv(index=False, sep="^"), sep="^"), TABLE)
    with pytest.raises(StangenError, match="sep= cannot be"):
        stangen.read("a.csv", sep=", ")
    with pytest.raises(StangenError, match="sep="):
        stangen.Model("rt ~ key", "a.csv")


@pytest.mark.parametrize(
    ("encoding", "words"),
    [("gbk", ["男", "女"]), ("cp1251", ["да", "нет"]), ("cp932", ["左", "右"])],
)
def test_other_code_pages_must_be_named(encoding, words):
    table = TABLE.assign(key=words * 2)
    table.to_csv("a.csv", index=False, encoding=encoding)
    with pytest.raises(StangenError, match="encoding="):
        stangen.read("a.csv")
    assert_frame_equal(stangen.read("a.csv", encoding=encoding), table)


def test_a_guessed_code_page_is_said():
    table = TABLE.assign(key=["grün", "à"] * 2)
    table.to_csv("a.csv", index=False, encoding="cp1252")
    with pytest.warns(StangenWarning, match="guessed to be Windows-1252"):
        assert_frame_equal(stangen.read("a.csv"), table)
    with pytest.raises(StangenError, match="unknown encoding"):
        stangen.read("a.csv", encoding="latin-99")


@pytest.mark.parametrize("mark", [".", ","])
def test_long_columns_of_measurements(mark):
    rt = np.random.default_rng(0).lognormal(size=5000)
    table = pd.DataFrame({"rt": np.where(rt > 9, np.nan, rt), "item": rt.astype(str), "n": 1})
    table.loc[[4500, 4501], "item"] = ["1.1", "1.10"]
    table["item"] = table["item"].str.replace(".", mark)
    assert_frame_equal(read(table.to_csv(index=False, sep=";", decimal=mark)), table)


def test_gzipped_text():
    TABLE.to_csv("a.tsv.gz", index=False, sep="\t")
    assert_frame_equal(stangen.read("a.tsv.gz"), TABLE)


def workbook(**sheets):
    with pd.ExcelWriter("a.xlsx") as book:
        for name, table in sheets.items():
            table.to_excel(book, sheet_name=name, index=False)
    return "a.xlsx"


def test_sheets_with_the_same_columns_must_be_chosen():
    path = workbook(one=TABLE[:2], two=TABLE[2:])
    with pytest.raises(StangenError, match="sheet="):
        stangen.read(path)
    for sheet in ("two", 1):
        assert stangen.read(path, sheet=sheet)["rt"].tolist() == [0.25, 1.5]
    stacked = stangen.read(path, sheet=["one", "two"])
    assert_frame_equal(stacked, TABLE.assign(sheet=["one", "one", "two", "two"]))
    with pytest.raises(StangenError, match="Did you mean 'two'"):
        stangen.read(path, sheet="twoo")


def test_a_sheet_of_notes_is_passed_over_aloud():
    path = workbook(notes=pd.DataFrame({"Read me": ["Pilot"]}), trials=TABLE)
    with pytest.warns(StangenWarning, match="'notes'"):
        assert_frame_equal(stangen.read(path), TABLE)


@pytest.fixture(params=["a.dta", "a.sav"])
def labelled(request):
    table = pd.DataFrame({"pain": [3, 1, 2, 3], "vote": [1, 2, 3, 99], "age": [30, 41, 52, -1]})
    labels = {
        "pain": {1: "low", 2: "medium", 3: "high"},
        "vote": {1: "never", 2: "at times", 3: "always", 99: "refused"},
        "age": {-1: "unknown"},
    }
    if request.param == "a.dta":
        table.to_stata("a.dta", write_index=False, value_labels=labels)
    else:
        pyreadstat.write_sav(table, "a.sav", variable_value_labels=labels)
    return request.param


def test_value_labels_are_levels_in_the_order_of_their_codes(labelled):
    table = stangen.read(labelled, missing={"vote": 99, "age": "unknown"})
    assert table["pain"].tolist() == ["high", "low", "medium", "high"]
    assert list(table["pain"].cat.categories) == ["low", "medium", "high"]
    assert list(table["vote"].cat.categories) == ["never", "at times", "always"]
    np.testing.assert_array_equal(table["age"], [30, 41, 52, np.nan])


def test_a_labelled_code_for_no_answer_is_not_the_top_rating(labelled):
    with pytest.warns(StangenWarning, match="keeps its codes"):
        table = stangen.read(labelled)
    with pytest.raises(StangenError, match="holds 99"):
        stangen.Model("vote | cumulative ~ 1", table)


def test_spss_names_its_extra(monkeypatch):
    Path("a.sav").touch()
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(StangenError, match=r"stangen\[spss\]"):
        stangen.read("a.sav")


@pytest.mark.parametrize("data", ["sub-*.csv", ["sub-1.csv", Path("sub-2.csv")], ["sub-?.csv"]])
def test_one_file_for_each_subject(data):
    TABLE[:2].to_csv("sub-1.csv", index=False)
    TABLE[2:].iloc[:, ::-1].to_csv("sub-2.csv", index=False, sep=";")
    expected = TABLE.assign(file=np.repeat(["sub-1.csv", "sub-2.csv"], 2))
    assert_frame_equal(stangen.Model("rt ~ (1 | file)", data).data, expected)


def test_stacked_files_are_read_as_one():
    for folder, text in {"a": "id,ok,file\n08,1,x\n", "b": "id,ok\n10,1.0\n"}.items():
        Path(folder).mkdir()
        Path(folder, "log.csv").write_text(text)
    for data in ("*/log.csv", ["a/log.csv", "b/log.csv"]):
        with pytest.warns(StangenWarning, match="'b/log.csv' lacks file"):
            table = stangen.read(data)
        assert table[["id", "ok", "source_file"]].to_numpy().tolist() == [
            ["08", 1, "a/log.csv"],
            ["10", 1, "b/log.csv"],
        ]


@pytest.mark.parametrize(
    ("data", "words"),
    [("b*.csv", "No file matches"), (["a.csv", "./a.csv"], "twice"), ([], "empty")],
)
def test_mistaken_lists_and_patterns(data, words):
    TABLE.to_csv("a.csv")
    with pytest.raises(StangenError, match=words):
        stangen.read(data)


def test_a_name_with_brackets_is_no_pattern():
    assert_frame_equal(read(TABLE.to_csv(index=False), "a[1].csv"), TABLE)


@pytest.mark.parametrize(
    ("missing", "counts"),
    [
        (99, [1, 2, 0]),
        (["late", "99"], [1, 3, 1]),
        ({"rt": [99, "late"]}, [0, 3, 0]),
        ({"*": "late", "id": 99}, [1, 1, 1]),
    ],
)
def test_missing(missing, counts):
    text = "id,rt,key\n99,99,f\n1,99.0,late\n2,late,j\n3,990,j\n"
    for table in read(text, missing=missing), stangen.read(read(text), missing=missing):
        assert table.isna().sum().tolist() == counts


def test_missing_names_columns_that_exist():
    with pytest.raises(StangenError, match="Did you mean 'key'"):
        stangen.read(TABLE, missing={"keys": "null"})


def shell(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(arguments))
    return stop.value.code


def test_every_command_with_data_has_the_options():
    from typer.main import get_command

    options = [{p.name for p in c.params} for c in get_command(app).commands.values()]
    with_data = [names for names in options if "data" in names]
    assert len(with_data) > 10
    assert all(names >= {"sep", "encoding", "sheet", "missing"} for names in with_data)


def test_the_options_in_the_shell(capsys):
    for name, rows in {"a.txt": "1^да\n2^null\n", "b.txt": "99^нет\n4^да\n"}.items():
        Path(name).write_text("x^key\n" + rows, encoding="cp1251")
    options = ["--sep", "^", "--encoding", "cp1251", "--missing", "null", "--missing", "x=98,99"]
    assert (
        shell(
            "simulate",
            "y ~ gaussian(m, sigma=1); m ~ normal(0, 1)",
            "--data",
            "a.txt",
            "--data",
            "b.txt",
            *options,
        )
        == 0
    )
    table = pd.read_csv(io.StringIO(capsys.readouterr().out)).astype(object).fillna(0)
    assert table[["x", "key"]].to_numpy().tolist() == [[1, "да"], [2, 0], [0, "нет"], [4, "да"]]


@pytest.mark.parametrize("data", [["--data", "s*.csv"], ["--data", "s1.csv", "--data", "s2.csv"]])
def test_no_output_replaces_one_of_several_files(data, capsys):
    for name in ("s1.csv", "s2.csv"):
        TABLE.to_csv(name, index=False)
    assert shell("simulate", "rt ~ key", *data, "-o", "s2.csv") == 2
    assert "would overwrite" in capsys.readouterr().err
