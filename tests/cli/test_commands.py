import io
from unittest.mock import Mock

import pandas as pd
import pytest
from made_up import made_up
from numpy.testing import assert_allclose
from sample_tables import mixed

import stangen
from stangen.cli import main

TABLE = mixed(subjects=4, trials=6)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("fits")
    made_up("y ~ x + cond + (1 | subject)", TABLE, {"sigma": 1.5}).save(path / "full.nc")
    made_up("y ~ 1", TABLE, {"b_Intercept": 9, "sigma": 1.5}).save(path / "poor.nc", keep="subject")
    made_up("cond ~ x", TABLE).save(path / "levels.nc")
    return path


@pytest.fixture
def run(folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)

    def command(*arguments, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(list(arguments))
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        return printed.err if status else printed.out

    return command


def read(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


def test_summary(run):
    fit = stangen.load("full.nc")
    assert run("summary", "full.nc") == f"{fit}\n"
    table = read(run("summary", "full.nc", "--csv", "--groups", "--prob", "0.5"), index_col=0)
    pd.testing.assert_frame_equal(fit.summary(prob=0.5, groups=True), table, check_names=False)


def test_predict_keeps_text_as_text(run, folder):
    rows = TABLE.head(3).assign(**{"=note": ["=1+1", "-2+3", 'a,"b"'], "y_mean": -1.5})
    rows.to_csv(folder / "new.csv", index=False)
    table = read(run("predict", "full.nc", "--data", "new.csv"))
    assert table["'=note"].tolist() == ["'=1+1", "'-2+3", 'a,"b"']
    assert table["y_mean"].tolist() == [-1.5] * 3
    expected = stangen.load("full.nc").predict(rows).mean(["chain", "draw"])
    assert_allclose(table["predicted_y_mean"], expected)


@pytest.mark.parametrize(("kind", "column"), [("mean", "mean"), ("response", "share")])
def test_predict_has_columns_for_each_level(run, kind, column):
    table = read(run("predict", "levels.nc", "--design", "x=0,1", "--kind", kind))
    assert_allclose(table[[f"cond[{level}]_{column}" for level in "abc"]].sum(axis=1), [1, 1])


def test_compare(run):
    assert read(run("compare", "poor.nc", "full.nc", "--csv"))["model"].tolist() == ["full", "poor"]
    assert "elpd_diff" in run("compare", "poor.nc", "full.nc", "--by", "subject")
    assert "cannot be compared" in run("compare", "levels.nc", "full.nc", status=2)


def test_loo_kfold_and_bayes_factor(run):
    fit = stangen.load("full.nc")
    assert f"elpd {fit.loo().elpd:.1f}" in run("loo", "full.nc")
    folds = fit.kfold(2, draws=100, cores=1, progress=False)
    printed = run("loo", "full.nc", "--kfold", "2", "--draws", "100", "--cores", "1")
    assert printed.strip() == repr(folds)
    assert "no use" in run("loo", "full.nc", "--kfold", "2", "--refit", status=2)
    assert "Default priors of the first" in run("bayes-factor", "full.nc", "poor.nc", status=2)


def test_a_refit_gets_the_settings_that_are_given_even_if_they_are_the_defaults(run, monkeypatch):
    kfold = Mock(return_value="")
    monkeypatch.setattr(stangen.Fit, "kfold", kfold)
    run("loo", "full.nc", "--kfold", "2", "--draws", "1000", "--engine", "stanli")
    kfold.assert_called_once_with(2, by=None, draws=1000, engine="stanli")


def test_the_list_of_commands_cuts_no_summary_short(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert "..." not in run("--help").partition("Commands:")[2]


def test_hypothesis_and_contrast(run):
    lines = run("hypothesis", "full.nc", "b_x > 0", "b_x = 0").splitlines()
    assert lines[-2].split()[-1].startswith(">0.9")
    assert "No probability" in lines[-1]
    table = read(run("contrast", "full.nc", "y", "--between", "cond=a,c", "--at", "x=1", "--csv"))
    assert table["contrast"].tolist() == ["c - a"]
    assert_allclose(table["mean"], stangen.load("full.nc").summary().loc["b_cond[c]", "mean"])


def test_a_fit_is_never_overwritten_by_its_own_table(run):
    assert "would overwrite" in run("predict", "full.nc", "-o", "full.nc", status=2)
    assert "Cannot read 'none.nc'" in run("summary", "none.nc", status=2)


@pytest.mark.parametrize(
    ("command", "ask"),
    [
        (
            "means full.nc y --between cond=c,a --at x=0,1 --over cells --groups none",
            lambda fit: fit.means(
                "y",
                between="cond",
                levels=["c", "a"],
                at={"x": [0, 1]},
                over="cells",
                groups="none",
            ),
        ),
        (
            "contrast full.nc y>0 --between cond --between x=0,1 --compare odds_ratio --by subject",
            lambda fit: fit.contrast(
                "y>0",
                between=["cond", "x"],
                levels={"x": [0, 1]},
                compare="odds_ratio",
                by="subject",
            ),
        ),
        (
            "slopes full.nc y>0 --of x --by cond --by subject",
            lambda fit: fit.slopes("y>0", of="x", by=["cond", "subject"]),
        ),
        ("r2 full.nc --prob 0.5", lambda fit: fit.r2(prob=0.5)),
    ],
)
def test_a_question_prints_its_table_its_scale_and_its_draws(run, command, ask):
    expected = ask(stangen.load("full.nc"))
    labels = list(expected.index.names)
    assert_allclose(read(run(*command.split(), "--csv"), index_col=labels), expected)
    assert run(*command.split()).startswith(expected.attrs["scale"])
    draws = read(run(*command.split(), "--each-draw"))
    assert_allclose(draws.groupby(labels, sort=False)["value"].mean(), expected["mean"])


def test_predict_holds_columns(run):
    table = read(
        run("predict", "full.nc", "--design", "subject=2", "--at", "x=0,1", "--at", "cond=b")
    )
    assert table[["subject", "x"]].to_numpy().tolist() == [[1, 0], [2, 0], [1, 1], [2, 1]]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("full.nc means y --between cond --at x=0,1", "mean of y"),
        ("full.nc contrast y>0 --between cond --compare ratio", "ratio of the probability"),
        ("full.nc curves x --expression y>0 --groups none", "without group effects"),
        ("y~x curves x --design x=3 --value b_x=1,2 --value b_Intercept=0", "b_Intercept = 0"),
        (
            "y|cumulative~x curves x --design x=3 --value b_x=1 --value cutpoint=0,1 "
            "--levels y=low,mid,high",
            "probability of each y",
        ),
    ],
)
def test_a_question_is_drawn(run, folder, command, words):
    run("plot", *command.split(), "-o", "figure.svg")
    assert words in (folder / "figure.svg").read_text("utf-8")
