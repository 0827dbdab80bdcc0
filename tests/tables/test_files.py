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
from stangen.tables import converting, delimited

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


@pytest.mark.parametrize(("name", "sep"), [("a.csv", ","), ("A.CSV", ","), ("a.tsv", "\t")])
@pytest.mark.parametrize("other", [",", ";", "\t", "|", " "])
def test_no_name_changes_the_separator_of_the_suffix(name, sep, other):
    table = pd.DataFrame({"id": [1, 2], other.join("abc"): [other.join("pqr"), other.join("stu")]})
    table = table.drop(columns="id") if other == " " else table
    assert_frame_equal(read(table.to_csv(index=False, sep=sep), name), table)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("first name\nAnn Lee\nBo Ek\n", ["first name"]),
        ("reaction time\n350 ms\n400 ms\n", ["reaction time"]),
        ("cue,rt\nmin,0.5\nmean,0.6\nmax,0.7\n", ["cue", "rt"]),
        ("rt,cue,key\nnull,Welcome,space\n" + "0.5,a,f\n0.7,b,j\n" * 3, ["rt", "cue", "key"]),
        (",rt\n101,0.5\n101,0.6\n205,0.7\n", ["column 1", "rt"]),
        (",rt\n0,0.5\n1,0.6\n2,0.7\n", ["rt"]),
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


@pytest.mark.parametrize(
    "text",
    [
        "cue,rt\nmin,0.5\nmax,0.6\nmean,0.7\n",
        "screen,kind\nwelcome,instructions\n" + "stim,trial\nfix,trial\n" * 4,
    ],
)
def test_data_that_looks_like_a_footer_or_a_header_is_read_aloud(text):
    with pytest.warns(StangenWarning, match="read as data"):
        assert len(read(text)) == text.count("\n") - 1


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('"x" "g"\n"1" 0.5 "a"\n"2" 1.5 "b"\n', ["x", "g"]),
        ("x\tg\n1\t0.5\ta\n2\t1.5\tb\n", ["x", "g"]),
        ('"x" "g"\n"Fiat 128" 0.5 "a"\n"Volvo" 1.5 "b"\n', ["column 1", "x", "g"]),
    ],
)
def test_row_names_from_r_are_said(text, names):
    with pytest.warns(StangenWarning, match="R's row name"):
        table = read(text)
    assert (list(table), table["x"].tolist()) == (names, [0.5, 1.5])


def results_of(monkeypatch, module, name):
    """A list that gets whatever the function returns."""
    function, results = getattr(module, name), []

    def recorded(*arguments):
        results.append(function(*arguments))
        return results[-1]

    monkeypatch.setattr(module, name, recorded)
    return results


@pytest.mark.parametrize("sep", [",", ";", "\t", "|"])
@pytest.mark.parametrize("end", ["", "END OF FILE\n"])
@pytest.mark.parametrize("note", ["plain", 'a, "b";\r\n\nc|\tü'])
def test_arrow_splits_as_python_does(monkeypatch, sep, end, note):
    text = TABLE.assign(**{f"{note}?": note}).to_csv(index=False, sep=sep) + end
    results = results_of(monkeypatch, delimited, "_split_by_arrow")
    quick = read(text)
    assert [len(columns) for columns in results] == [4]
    monkeypatch.setattr(delimited, "_split_by_arrow", lambda *_: [])
    assert_frame_equal(read(text), quick)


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
    with pytest.warns(StangenWarning, match="looks like UTF-8"):
        read("key\ngrün\n", encoding="cp1252")


def test_an_accent_far_down_a_file():
    Path("a.csv").write_text("x,y\n" + f"1,{'a' * 99}\n" * 50_000 + "2,grün\n", encoding="cp1252")
    with pytest.warns(StangenWarning, match="guessed"):
        assert stangen.read("a.csv")["y"].iloc[-1] == "grün"


@pytest.mark.parametrize("mark", [".", ","])
def test_long_columns_of_measurements_are_read_quickly_and_alike(monkeypatch, mark):
    rt = np.random.default_rng(0).lognormal(size=52_000)
    table = pd.DataFrame({"rt": np.where(rt > 9, np.nan, rt), "item": rt.astype(str)})
    table.loc[[51_000, 51_001], "item"] = ["1.1", "1.10"]
    table["item"] = table["item"].str.replace(".", mark)
    results = results_of(monkeypatch, converting, "long_decimals")
    assert_frame_equal(read(table.to_csv(index=False, sep=";", decimal=mark)), table)
    assert [values is not None for values in results] == [True, False]
    monkeypatch.setattr(converting, "long_decimals", lambda _: None)
    assert_frame_equal(stangen.read("a.csv"), table)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("item;rt\n1.1;1,510\n1.2;1,040\n", ["1,510", "1,040"]),
        ("item;rt\n1.1;1.510\n1.2;940\n", ["1.510", "940"]),
        ('picks,rt\n"1,2","1,510"\n3,950\n', ["1,510", "950"]),
        ('picks,rt\n"1,2",1.510\n3,1.950\n', [1.51, 1.95]),
        ("ip,rt\n131.111.184.102,1.510\n131.111.184.103,1.950\n", [1.51, 1.95]),
    ],
)
def test_labels_do_not_settle_the_decimal_mark(text, expected):
    assert read(text)["rt"].tolist() == expected


@pytest.mark.parametrize(("one", "other"), [(",", ";"), ("\t", "\t")])
def test_each_file_has_its_own_decimal_mark(one, other):
    Path("s1.csv").write_text("rt z\n1.234 1\n".replace(" ", one))
    Path("s2.csv").write_text("rt z\n1,234 0,5\n".replace(" ", other))
    assert stangen.read("s?.csv")[["rt", "z"]].to_numpy().tolist() == [[1.234, 1], [1.234, 0.5]]
    Path("s3.csv").write_text("rt z\n1,234 2\n".replace(" ", other))
    with pytest.raises(StangenError, match=r"In 's3.csv', the marks in column 'rt'"):
        stangen.read("s?.csv")


@pytest.mark.parametrize(("one", "other"), [("0.5", "0.50"), ("01", "1"), (".5", "0.5")])
@pytest.mark.parametrize("term", ["factor(g)", "(1 | g)"])
def test_spellings_that_differ_between_files_split_no_level(one, other, term):
    for name, cell in (("s1.csv", one), ("s2.csv", other)):
        Path(name).write_text(f"y,g\n0.3,{cell}\n0.9,{cell}\n1.4,7\n")
    for refused in (term, "g") if one == "01" else (term,):
        with pytest.raises(StangenError, match="one level or several"):
            stangen.Model(f"y ~ {refused}", "s?.csv")
    if one != "01":
        assert stangen.Model("y ~ g", "s?.csv").data["g"].tolist() == [0.5, 0.5, 7] * 2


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


def test_a_workbooks_numbers_are_numbers_beside_decimal_commas():
    table = pd.DataFrame({"text": ["1,5", "0,5"], "x": [1.234, 2.345], "both": [1.234, "1,5"]})
    path = workbook(one=table.assign(y=[1, 3]))
    assert stangen.read(path)[["text", "x"]].to_numpy().tolist() == [[1.5, 1.234], [0.5, 2.345]]
    with pytest.raises(StangenError, match="mixes decimal points and decimal commas"):
        stangen.Model("y | gaussian ~ both", path)


@pytest.mark.parametrize("option", [{"sep": ";"}, {"encoding": "gbk"}, {"sheet": []}])
def test_an_option_without_effect_is_refused(option):
    TABLE.to_parquet("a.parquet")
    TABLE.to_stata("a.dta")
    for data in (TABLE, "a.parquet", "a.dta", workbook(one=TABLE)):
        with pytest.raises(StangenError, match=f"{next(iter(option))}="):
            stangen.read(data, **option)


def test_single_precision_is_the_decimal_that_was_typed():
    table = pd.DataFrame({"coh": np.float32([0.1, 0.2, -99.9])})
    table.to_stata("a.dta", write_index=False)
    for data in (table, "a.dta"):
        assert stangen.read(data, missing=-99.9)["coh"].dropna().tolist() == [0.1, 0.2]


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


def test_a_column_with_some_labels_keeps_its_codes(labelled):
    with pytest.warns(StangenWarning, match="'age' keeps its codes"):
        assert stangen.read(labelled)["age"].tolist() == [30, 41, 52, -1]


@pytest.fixture(params=[pyreadstat.write_dta, pyreadstat.write_sav])
def rated(request):
    def write(codes, labels):
        path = f"r.{request.param.__name__[-3:]}"
        table = pd.DataFrame({"r": np.array(codes * 3, "int32")})
        request.param(table, path, variable_value_labels={"r": labels})
        return path

    return write


SCALE = {1: "awful", 2: "bad", 3: "fair", 4: "good", 5: "great"}


@pytest.mark.parametrize("codes", [[1, 2, 3, 4, 5], [1, 2, 4, 5], [2, 3, 4]])
def test_a_labelled_scale_is_whole_and_in_order(rated, codes):
    model = stangen.Model("r | cumulative ~ 1", rated(codes, SCALE | {9: "refused"}))
    assert model.compiled.spec.outcomes[0].levels == tuple(SCALE.values())


@pytest.mark.parametrize(("code", "word"), [(9, "refused"), (99, "refused"), (6, "missing")])
def test_a_labelled_code_for_no_answer_is_not_the_top_rating(rated, code, word):
    path = rated([*SCALE, code], SCALE | {code: word})
    with pytest.raises(StangenError, match=f"holds {code} for '{word}'"):
        stangen.Model("r | cumulative ~ 1", path)
    table = stangen.read(path)
    declared = table.assign(r=table["r"].cat.as_ordered())
    assert len(stangen.Model("r | cumulative ~ 1", declared).compiled.spec.outcomes[0].levels) == 6
    with pytest.warns(StangenWarning, match="Dropped 3 of 18"):
        model = stangen.Model("r | cumulative ~ 1", stangen.read(path, missing=word))
    assert model.compiled.spec.outcomes[0].levels == tuple(SCALE.values())


def test_what_spss_declares_missing_is_missing():
    how = {"variable_value_labels": {"r": SCALE}, "missing_ranges": {"r": [5]}}
    pyreadstat.write_sav(pd.DataFrame({"r": [1.0, 5.0]}), "a.sav", **how)
    column = stangen.read("a.sav")["r"]
    assert (list(column.isna()), len(column.cat.categories)) == ([False, True], 4)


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
        (["late", 99], [1, 3, 1]),
        (["late", "99"], [1, 2, 1]),
        ({"rt": [99, "late"]}, [0, 3, 0]),
        ({"*": "late", "id": 99}, [1, 1, 1]),
    ],
)
def test_missing(missing, counts):
    text = "id,rt,key\n99,99,f\n1,99.0,late\n2,late,j\n3,990,j\n"
    for table in read(text, missing=missing), stangen.read(read(text), missing=missing):
        assert table.isna().sum().tolist() == counts


@pytest.mark.parametrize(
    ("cells", "code", "left"),
    [
        ("1.10 1.1 1.2", "1.10", [1.1, 1.2]),
        ("1.10 1.2", "1.10", [1.2]),
        ("007 7 8", "007", [7, 8]),
        ("007 7 8", 7, [8]),
        ("inf 0.5", np.inf, [0.5]),
        ("0.00001 1e-05 0.5", 1e-5, [0.5]),
        ("-9.990000e+02 \N{MINUS SIGN}999 0.5", -999, [0.5]),
        ("9,999.00 0.5", 9999, [0.5]),
        ("99.000 99 0,5", 99, [99_000, 0.5]),
    ],
)
def test_a_word_is_missing_as_written_and_a_number_by_value(cells, code, left):
    table = read("x\n" + cells.replace(" ", "\n"), "a.tsv", missing={"x": code})
    assert table["x"].dropna().tolist() == left
    again = stangen.read(stangen.read("a.tsv"), missing={"x": code})
    assert again["x"].isna().tolist() == table["x"].isna().tolist()


def test_whole_numbers_are_numbers_once_their_stray_word_is_missing():
    table = pd.DataFrame({"soa": ["50", "late", "200"], "id": ["1", "99", "2"]})
    table = stangen.read(table, missing=["late", 99]).dropna()
    assert table.to_numpy().tolist() == [[50, "1"], [200, "2"]]


def test_a_code_that_matches_nothing_is_said():
    with pytest.warns(StangenWarning, match="No cell of 'rt'"):
        stangen.read(TABLE, missing={"rt": -99})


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


def simulated(capsys, *options):
    assert shell("simulate", "y ~ gaussian(m, sigma=1); m ~ normal(0, 1)", *options) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out), dtype=str, na_filter=False)


@pytest.mark.parametrize(("code", "left"), [("7", 1), ("007", 3), ('"7"', 3)])
def test_a_code_in_the_shell_is_a_number_if_written_plainly(capsys, code, left):
    Path("a.csv").write_text("x\n7\n7.0\n007\nlate\n")
    table = simulated(capsys, "--data", "a.csv", "--missing", f"x={code}")
    assert (table["x"] != "").sum() == left


@pytest.mark.parametrize("cells", ["01,02", "007", "1.1,1.2,1.10", "WW", "-1,0,1"])
def test_a_design_in_the_shell_keeps_its_labels(capsys, cells):
    assert simulated(capsys, "--design", f"x={cells}")["x"].tolist() == cells.split(",")


def test_levels_in_the_shell_are_as_written(capsys):
    options = ["--design", "trial=30", "--levels", "y=01,02", "--value", "b_Intercept=0"]
    assert shell("simulate", "y | bernoulli ~ 1", *options) == 0
    assert {*pd.read_csv(io.StringIO(capsys.readouterr().out), dtype=str)["y"]} == {"01", "02"}
