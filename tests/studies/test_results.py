"""Each study measures what it says, checked where the answer is known in closed form."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import stangen
from stangen.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

QUICK = {"chains": 2, "draws": 500, "cores": 1, "progress": False}
MEAN = "y ~ gaussian(mu, sigma=1); mu ~ normal(0, 1)"
FOUR = {"y": [1.0, 2.5, 1.5, 3.0]}


def test_recovery_summarizes_its_table():
    study = stangen.recover(
        MEAN, values={"mu": [-1, 2]}, sizes={"trial": [4, 100]}, replications=3, **QUICK
    )
    for size, rows in study.table.groupby("n_trial"):
        assert sorted(rows["truth"]) == [-1] * 3 + [2] * 3
        assert_allclose(rows["sd"], (size + 1) ** -0.5, rtol=0.15)
        error, found = rows["mean"] - rows["truth"], study.summary().loc["population", "mu", size]
        covered = (rows["lower"] < rows["truth"]) & (rows["truth"] < rows["upper"])
        expected = error.mean(), np.hypot.reduce(error) / 6**0.5, covered.mean()
        assert_allclose(found[["bias", "rmse", "coverage"]], expected)
        assert found["correlation"] == pytest.approx(rows["mean"].corr(rows["truth"]))
    assert len(study.plot().axes) == 1
    legend = study.plot(by="cell").legends[0].get_texts()
    assert "true mu = -1, trial 100" in [text.get_text() for text in legend]


def test_recovery_pairs_each_member_with_its_own_truth():
    study = stangen.recover(
        "choice ~ bias + (1 | agent); bias, sd_* ~ normal(0, 1)",
        values={"bias": 0.5, "sd_agent__bias": 1},
        sizes={"agent": 12, "trial": 500},
        replications=1,
        **QUICK,
    )
    members = study.summary().loc["agent"].iloc[0]
    assert members["correlation"] > 0.97
    assert members["rmse"] < 0.25


def test_model_recovery_gives_a_confusion_matrix():
    models = {"line": "y ~ beta*x", "bowl": "y ~ beta*x^2"}
    study = stangen.recover_models(
        {name: f"{text}; beta ~ normal(0, 2); sigma = 1" for name, text in models.items()},
        {"x": np.linspace(-2, 2, 40)},
        values={name: {"beta": 1} for name in models},
        replications=2,
        **QUICK,
    )
    assert_allclose(study.summary().loc[["line", "bowl"], ["line", "bowl"]], 2 * np.eye(2))
    assert study.plot().axes


def test_a_prior_grid_gives_each_conjugate_posterior():
    study = stangen.sensitivity(MEAN, FOUR, priors={"mu": "normal({0, 3}, {0.2, 5})"}, **QUICK)
    centre, precision = np.array([0, 0, 0, 3, 3]), np.array([1, 25, 0.04, 25, 0.04])
    expected = (centre * precision + 8) / (precision + 4)
    assert_allclose((study.table["mean"] - expected) * (precision + 4) ** 0.5, 0, atol=0.2)
    assert study.plot().axes


def test_power_scaling_follows_the_conjugate_posterior():
    study = stangen.sensitivity(stangen.fit(MEAN, FOUR, draws=4000, cores=1, progress=False))
    table = study.table
    prior = table["power"].where(table["scaled"] == "prior", 1)
    data = table["power"].where(table["scaled"] == "likelihood", 1)
    assert_allclose(table["mean"], 8 * data / (prior + 4 * data), atol=0.025)
    assert study.summary().loc["mu", "diagnosis"] == "prior and data conflict"
    assert study.plot().axes


def test_partial_pooling_lies_between_the_others():
    text = "y ~ alpha + (1 | g); sigma = 1; alpha ~ normal(0, 5); sd_* ~ normal(0, 1)"
    table = stangen.Model(text, stangen.design(g=12, trial=4)).simulate({"sd_g__alpha": 0.8})
    study = stangen.compare_pooling(text, table, **QUICK)
    means = study.table.pivot(index="unit", columns="pooling", values="mean")
    own = table.groupby(table["g"].astype(str))["y"].mean()
    assert_allclose(means["complete"], own.mean(), atol=0.05)
    assert_allclose(means["none"], own[means.index], atol=0.15)
    assert 0.2 * own.std() < means["partial"].std() < 0.9 * own.std()
    assert set(study.loo.index) == {"complete", "none", "partial"}
    assert study.plot().axes


@pytest.mark.parametrize(
    "command",
    [
        ["recover", MEAN, "--value", "mu=0,1", "--size", "trial=5", "--replications", "1"],
        ["calibrate", MEAN, "--design", "trial=5", "--replications", "3"],
        [
            "recover-models",
            f"a={MEAN}",
            f"b={MEAN[:-2]}9)",
            "--design",
            "t=9",
            "--replications",
            "1",
        ],
        ["sensitivity", MEAN, "--data", "table.csv"],
        ["compare-pooling", "y ~ 1 + (1 | g)", "--data", "table.csv"],
    ],
    ids=lambda command: command[0],
)
def test_a_command_leaves_tables_and_a_figure(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(FOUR | {"g": ["=a", "=a", "b", "b"]}).to_csv("table.csv", index=False)
    with pytest.raises(SystemExit) as ended:
        main([*command, "--cores", "1", "--chains", "1", "--draws", "200", "-o", "study"])
    assert not ended.value.code
    assert "0 failed" in capsys.readouterr().out
    assert len(pd.read_csv("study/summary.csv")) > 0
    assert ",=a" not in (tmp_path / "study/table.csv").read_text(encoding="utf-8")
    assert len(list(tmp_path.glob("study/*.png"))) == 1
