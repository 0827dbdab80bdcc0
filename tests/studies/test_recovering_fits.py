"""Recovery that starts from a fit."""

import numpy as np
import pandas as pd
import pytest
from made_up import made_up
from numpy.testing import assert_allclose
from scipy.special import expit

import stangen
from stangen import StangenError
from stangen.cli import main

TEXT = "y ~ bernoulli(rate); logit(rate) ~ 1 + (1 | agent)"
TABLE = stangen.Model(TEXT, stangen.design(agent=4, trial=10)).simulate({"sd_agent__rate": 0.5})
QUICK = {"chains": 1, "draws": 20, "warmup": 30, "cores": 1, "progress": False}


def truths(study, level):
    rows = study.table[study.table.level == level]
    return rows.pivot(index=["cell", "replication"], columns=["parameter", "unit"], values="truth")


@pytest.mark.parametrize("groups", ["new", "known"])
def test_each_replication_has_one_whole_draw(groups):
    fit = made_up(TEXT, TABLE)
    study, values = (
        stangen.recover(fit, groups=groups, replications=3, **QUICK),
        fit.posterior.values,
    )
    population = truths(study, "population").droplevel("unit", axis=1)
    at = [np.flatnonzero(values["logit_rate"] == x).item() for x in population["logit_rate"]]
    assert len({*at}) == 3
    assert_allclose(population["sd_agent__rate"], values["sd_agent__rate"][at])
    kept = expit(values["logit_rate"][at, None] + values["r_agent"][at, :, 0])
    assert np.allclose(truths(study, "agent"), kept) == (groups == "known")


def test_given_values_and_sizes_replace_the_fits():
    grid = {"values": {"rate": [0.2, 0.7]}, "sizes": {"agent": 3}}
    study = stangen.recover(made_up(TEXT, TABLE), **grid, replications=1, **QUICK)
    population = truths(study, "population").droplevel("unit", axis=1)
    assert_allclose(population["rate"], [0.2, 0.7])
    assert population["sd_agent__rate"].nunique() == 1 and truths(study, "agent").shape == (2, 3)


def test_a_folder_resumes_only_for_the_same_fit(tmp_path):
    path, folder = tmp_path / "fit.nc", tmp_path / "study"
    made_up(TEXT, TABLE).save(path)
    options = "--chains 1 --draws 20 --warmup 30 --cores 1 --replications 1"
    with pytest.raises(SystemExit) as ended:
        main(["recover", str(path), *options.split(), "-o", str(folder)])
    assert not ended.value.code
    fit, more = stangen.load(path), {"replications": 2, **QUICK}
    resumed = stangen.recover(fit, output=folder, **more)
    pd.testing.assert_frame_equal(resumed.table, stangen.recover(fit, **more).table)
    for other, own in ((fit.thinned(5), {}), (fit.model, {}), (fit, {"groups": "known"})):
        with pytest.raises(StangenError, match=r"differ in (posterior|groups)"):
            stangen.recover(other, output=folder, **own, **more)


def test_a_members_non_decision_time_is_the_one_that_made_its_data():
    design = stangen.design(agent=3, trial=8)
    table = design.assign(rt=design.agent + np.random.default_rng(0).gamma(5, 0.1, len(design)))
    fit = made_up(
        "rt | shifted_lognormal ~ 1; logit(ndt/fastest) ~ 1 + (1 | agent)", table, spread=0
    )
    study = stangen.recover(fit, groups="known", replications=1, **QUICK)
    assert_allclose(truths(study, "agent").iloc[0], fit.coefficients("agent")["mean"])
    population = truths(study, "population").droplevel("unit", axis=1).iloc[0]
    assert population.isna().to_dict() == {name: "ndt" in name for name in population.index}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"groups": "none"}, "groups cannot be"),
        ({"groups": "known", "values": {"sd_agent__rate": 1}}, "would not be true"),
        ({"simulator": "y ~ 1"}, "not for simulator="),
    ],
)
def test_what_has_no_meaning_is_refused(options, words):
    with pytest.raises(StangenError, match=words):
        stangen.recover(made_up(TEXT, TABLE), **options)
