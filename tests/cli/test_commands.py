import io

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
    pd.testing.assert_frame_equal(table, fit.summary(prob=0.5, groups=True), check_names=False)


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


def test_hypothesis_and_contrast(run):
    lines = run("hypothesis", "full.nc", "b_x > 0", "b_x = 0").splitlines()
    assert lines[-2].split()[-1] == "1.000"
    assert "No probability" in lines[-1]
    table = read(run("contrast", "full.nc", "y", "--between", "cond=a,c", "--at", "x=1", "--csv"))
    assert table["contrast"].tolist() == ["c - a"]
    assert_allclose(table["mean"], stangen.load("full.nc").summary().loc["b_cond[c]", "mean"])


def test_a_fit_is_never_overwritten_by_its_own_table(run):
    assert "would overwrite" in run("predict", "full.nc", "-o", "full.nc", status=2)
    assert "Cannot read 'none.nc'" in run("summary", "none.nc", status=2)
