"""True values on figures, additions to a report, and both in the shell."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from made_up import made_up
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import stangen
from stangen import StangenError, StangenWarning, plots
from stangen.cli import main

TEXT = "y ~ bernoulli(rate); logit(rate) ~ 1 + (1 | agent)"
TABLE = stangen.Model(TEXT, stangen.design(agent=5, trial=60)).simulate(
    {"rate": 0.4, "sd_agent__rate": 0.5}
)
TRUTH = TABLE.attrs["truth"]
RATES = expit(logit(0.4) + pd.Series(TRUTH["r_agent"]["rate"]))


@pytest.fixture(scope="module")
def fit():
    return made_up(TEXT, TABLE)


def marks(axes):
    (line,) = (line for line in axes.lines if line.get_label() == "true value")
    return line.get_xydata().T


def run(*words):
    with pytest.raises(SystemExit) as ended:
        main([str(word) for word in words])
    return ended.value.code or 0


@pytest.mark.parametrize(
    "truth", [TABLE, TRUTH, json.loads(json.dumps(TRUTH)), {"rate": RATES.to_dict()}]
)
def test_each_levels_truth_is_on_its_own_line(fit, truth):
    (axes,) = plots.groups(fit, truth=truth).axes
    assert_allclose(marks(axes)[0], RATES[[int(x.get_text()) for x in axes.get_yticklabels()]])
    alone, true = marks(plots.shrinkage(fit, truth=truth).axes[0])
    assert_allclose(alone, TABLE.groupby("agent").y.mean(), atol=1e-4)
    assert_allclose(true, RATES)


def test_a_truth_is_marked_on_either_scale_and_in_view(fit):
    figure = plots.prior_posterior(fit, truth={"rate": 0.01})
    assert marks(figure.axes[0])[0, 0] == pytest.approx(logit(0.01))
    assert figure.axes[0].get_xlim()[0] < logit(0.01)
    assert "No true value is known for sd_agent__rate" in figure.get_supxlabel()


def test_deviations_alone_do_not_give_a_levels_truth(fit):
    figure = plots.groups(fit, truth={"r_agent": TRUTH["r_agent"]})
    assert "true value" not in [line.get_label() for line in figure.axes[0].lines]


def test_a_truth_that_is_not_this_fits_is_explained(fit):
    with pytest.raises(StangenError, match="Did you mean"):
        plots.groups(fit, truth={"rat": 0.4})
    with pytest.raises(StangenError, match="holds no true values"):
        plots.groups(fit, truth=pd.DataFrame({"y": [1]}))
    with pytest.raises(StangenError, match="Give it once"):
        plots.prior_posterior(fit, truth={"rate": 0.4, "logit_rate": 2})
    with pytest.warns(StangenWarning, match="lapse, which the fit lacks"):
        plots.groups(fit, truth=TRUTH | {"lapse": 0.1})


def test_what_is_added_to_a_report_stays_text(fit, tmp_path):
    attack = "<script>{{ 7*7 }}"
    table = pd.DataFrame({attack: [1234567.8, 0.000012345], "b": [attack, None]}, [attack, "z"])
    added = {attack: [attack, table.rename_axis(attack), plots.trace(fit), fit.loo()]}
    fit.report(tmp_path / "report.html", add=added)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    mine = re.search(r'<h2 id="results">.*?<h2', page, re.DOTALL)[0]
    assert "<script" not in page and mine.count("&lt;script&gt;{{ 7*7 }}") == 7
    assert ">1234568<" in mine and ">1.234e-05<" in mine and "elpd" in mine
    for wrong in ([table], {"draws": np.zeros(3)}, {"file": tmp_path / "report.html"}):
        with pytest.raises(StangenError, match="cannot"):
            fit.report(tmp_path / "other.html", add=wrong)


def test_the_shell_checks_marks_and_adds(fit, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fit.save("fit.nc")
    (tmp_path / "truth.json").write_text(json.dumps(TRUTH))
    check = ["check", "fit.nc", "y", "--statistic", "sum,0.9", "--by", "agent", "--table", "t.csv"]
    assert run(*check, "--kind", "histograms", "--with-prior", "-o", "counts.png") == 0
    expected = fit.check("y", statistic=["sum", 0.9], by="agent")
    assert str(expected) in capsys.readouterr().out
    assert_allclose(pd.read_csv("t.csv")["upper"], expected.table["upper"])
    plot = ["plot", "fit.nc", "groups", "-o"]
    assert run(*plot, "plain.png") == run(*plot, "marked.png", "--truth", "truth.json") == 0
    assert (tmp_path / "plain.png").read_bytes() != (tmp_path / "marked.png").read_bytes()
    assert run(*plot, "other.png", "--truth", "t.csv") == 2
    assert run("plot", "fit.nc", "check", "1 - y", "--by", "agent", "-o", "other.png") == 0
    assert (
        run("report", "fit.nc", "--add", "a = 1=t.csv", "--add", "counts.png", "-o", "r.html") == 0
    )
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<h3>a = 1</h3>" in page and "<h3>counts</h3>" in page and "90% quantile" in page
