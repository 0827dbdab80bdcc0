"""No output replaces an input or another output, and none is lost to the console."""

import io
import os
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import pandas as pd
import pytest
import typer
from made_up import made_up
from sample_tables import mixed

import stangen
from stangen import StangenError
from stangen.cli import main
from stangen.cli.guard import guarded
from stangen.files.csv_text import csv_text, exact_csv_text

TABLE = mixed(subjects=3, trials=6)
STUDY = {"sizes": {"trial": 20}, "replications": 1, "chains": 1, "draws": 50, "progress": False}
BIAS = "choice ~ bias; bias ~ normal(0, 1)"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "fit.nc"
    made_up("y ~ x", TABLE).save(path)
    return path.read_bytes()


@pytest.fixture(autouse=True)
def inputs(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    TABLE.to_csv("d.csv", index=False)
    Path("m.stangen").write_text("y ~ x")
    for name in ("a.nc", "b.nc"):
        Path(name).write_bytes(saved)


@pytest.fixture
def run(capsys):
    def call(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return stop.value.code, capsys.readouterr().err

    return call


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def in_a_process(line, *, encoding="utf-8", **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    command = [sys.executable, "-m", "stangen", *line.split()]
    return subprocess.run(command, env=environment, **streams)


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    ("line", "source"),
    [
        ("compile m.stangen -o out.stan", "m.stangen"),
        ("compile y~x --data d.csv --data-out out.json", "d.csv"),
        ("fit m.stangen --data d.csv -o out.nc", "d.csv"),
        ("simulate m.stangen --data d*.csv -o out.csv", "d.csv"),
        ("simulate m.stangen --data d.csv --truth out.json", "m.stangen"),
        ("summary a.nc -o out.csv", "a.nc"),
        ("predict a.nc --data d.csv -o out.csv", "d.csv"),
        ("compare a.nc b.nc -o out.csv", "b.nc"),
        ("hypothesis a.nc b_x>0 -o out.csv", "a.nc"),
        ("contrast a.nc y --between x --data d.csv -o out.csv", "d.csv"),
        ("report a.nc -o out.html", "a.nc"),
        ("check y~x --data d.csv -o out.png", "d.csv"),
        ("plot a.nc trace -o out.png", "a.nc"),
    ],
)
def test_no_output_replaces_an_input(run, line, source, link):
    link(source, line.split()[-1])
    before = contents()
    status, said = run(line)
    assert status == 2 and "would overwrite the input" in said
    assert contents() == before


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("simulate y~x --data ~/d.csv -o d.csv", "the input"),
        ("simulate y~x --data d.csv -o ~/no/../d.csv", "the input"),
        ("simulate y~x --data d.csv -o out --truth ~/out", "also --output"),
        ("compile y~x --data d.csv -o out.txt --data-out out.txt", "also --output"),
        ("simulate y~x --data d.csv -o out.xlsx", "in .csv, .tsv or .txt"),
        ("simulate y~x --data d.csv -o out.csv --truth out.yaml", "in .json"),
        ("summary a.nc -o out.PARQUET", "in .csv"),
        ("predict a.nc -o out.csv.gz", "in .csv"),
        ("fit y~x --data d.csv -o out.rds", "in .nc"),
        ("compile y~x -o out.stangen", "in .stan"),
        ("report a.nc -o out.pdf", "in .html"),
        ("plot a.nc trace -o out", "in .png"),
    ],
)
def test_other_spellings_and_misleading_suffixes_are_refused(run, line, cause):
    before = contents()
    status, said = run(line)
    assert status == 2 and cause in said
    assert contents() == before


@pytest.mark.parametrize(("stream", "mode"), [("stdin", "rb"), ("stdout", "ab")])
def test_a_redirected_file_is_not_replaced(stream, mode):
    before = contents()
    with open("m.stangen", mode) as file:
        done = in_a_process("compile - -o m.stangen", **{"stdin": subprocess.DEVNULL, stream: file})
    assert done.returncode == 2 and b"also standard" in done.stderr
    assert contents() == before


def test_a_command_must_say_what_it_writes():
    def command(log: Annotated[Path | None, typer.Option()] = None): ...

    with pytest.raises(TypeError, match="'log' of command needs the Format"):
        guarded(command)


@pytest.mark.parametrize("line", ["summary a.nc", "simulate y~x --data d.csv"])
def test_tsv_has_tabs_and_an_earlier_result_is_replaced(run, line):
    Path("out.tsv").write_text("earlier")
    assert run(f"{line} -o out.tsv")[0] == run(f"{line} -o out.csv")[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv("out.tsv", sep="\t"), pd.read_csv("out.csv"))


@pytest.mark.parametrize("write", [csv_text, exact_csv_text])
def test_line_breaks_in_labels_are_quoted(write):
    table = pd.DataFrame({"a\rb": ["c\rd", "e\r\nf", 'g"\r\n"', "h\n"], "x": range(4)})
    text = write(table)
    assert text.startswith('"a\rb",x\n"c\rd",0\n')
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(text, newline="")), table)


def test_only_a_formula_is_changed_in_a_table_of_results():
    cells = [10**17 + 1, None, "-", "+", "-1e-3", "-e5", "+1+1"]
    table = pd.DataFrame(
        {"a": pd.Series(cells, dtype=object), "b": pd.Series(cells[:2], dtype=object)}
    )
    lines = csv_text(table).splitlines()
    assert lines[1:] == [f"{cells[0]},{cells[0]}", ",", "-,", "+,", "-1e-3,", "'-e5,", "'+1+1,"]
    assert table["a"].tolist() == cells


def test_a_fit_is_saved_though_nobody_reads_its_printout():
    TABLE.assign(x=TABLE["x"].mask(TABLE.index == 0)).to_csv("gaps.csv", index=False)
    reading, writing = os.pipe()
    os.close(reading)
    line = "fit y~x --data gaps.csv --draws 20 --chains 1 -o out.nc"
    done = in_a_process(line, stdout=writing, stderr=writing)
    os.close(writing)
    assert done.returncode == 0
    assert stangen.load("out.nc").run.settings.draws == 20


def test_a_narrow_console_escapes_prose_and_leaves_programs_whole():
    explained = in_a_process("explain y~時間", encoding="ascii")
    assert explained.returncode == 0 and rb"\u6642\u9593" in explained.stdout
    pd.DataFrame({"g": ["時", "間"]}).to_csv("labels.csv", index=False)
    line = "simulate y~bernoulli(0.5*p);p~beta(1,1) --data labels.csv"
    table = pd.read_csv(io.BytesIO(in_a_process(line, encoding="cp1252").stdout))
    assert table["g"].tolist() == ["時", "間"]


@pytest.mark.parametrize("method", ["save", "report"])
def test_a_fit_keeps_the_file_of_its_data(method, monkeypatch):
    os.rename("d.csv", "trials")
    fit = made_up("y ~ x", TABLE)
    fit.model = pickle.loads(pickle.dumps(stangen.Model("y ~ x", "trials")))
    os.mkdir("elsewhere")
    monkeypatch.chdir("elsewhere")
    with pytest.raises(StangenError, match="would overwrite the input"):
        getattr(fit, method)("../trials")
    with pytest.raises(StangenError, match="ending says its format"):
        getattr(fit, method)("results.xlsx")
    assert len(pd.read_csv("../trials")) == len(TABLE)


def test_a_study_replaces_only_what_it_wrote():
    stangen.recover(BIAS, output="out", **STUDY)
    study = stangen.recover(BIAS, output="out", cores=1, **STUDY | {"replications": 2})
    assert len(pd.read_csv("out/fits.csv")) == 2
    study.save("out")
    Path("summary.csv").write_text("mine")
    before = contents()
    with pytest.raises(StangenError, match=r"overwrite summary\.csv"):
        study.save(".")
    with pytest.raises(StangenError, match=r"overwrite table\.csv"):
        replace(study, table=study.table.head(1)).save("out")
    assert contents() == before

    Path("out/table.csv").write_text("edited")
    with pytest.raises(StangenError, match=r"overwrite table\.csv"):
        stangen.recover(BIAS, output="out", **STUDY)
    assert Path("out/table.csv").read_text() == "edited"
