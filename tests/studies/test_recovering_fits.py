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
from stangen.studies.designs import resized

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


TRIALS = pd.DataFrame({"x": [-1] * 30 + [1] * 30, "y": [0] * 20 + [1] * 10 + [0] * 5 + [1] * 25})
COUNTS = TRIALS.value_counts(sort=False).rename("w").reset_index()


def test_whole_weights_are_that_many_trials():
    priors = "; b_* ~ normal(0, 2)"
    rows = made_up("y ~ x" + priors, TRIALS)
    counts = made_up("y | weights(w) ~ x" + priors, COUNTS)
    expected, found = (stangen.recover(fit, replications=2, **QUICK) for fit in (rows, counts))
    assert_allclose(found.table["mean"], expected.table["mean"], atol=1e-3)
    assert "not nominal" not in str(found)


@pytest.mark.parametrize(
    "study",
    [
        stangen.recover,
        stangen.calibrate,
        lambda model: stangen.recover_models({"a": model, "b": model}),
    ],
)
@pytest.mark.parametrize("text", ["y | weights(2*w) ~ x", "y | weights(w) ~ w"])
def test_counts_that_cannot_be_made_rows_are_refused(study, text):
    with pytest.raises(StangenError, match="counts repeated trials"):
        study(stangen.Model(text, COUNTS))


@pytest.mark.parametrize("labels", [list("abcdef"), [1, 2, 3, 4, 5, 6]])
@pytest.mark.parametrize(("agents", "trials"), [(3, 2), (6, 4), (9, 10), (18, 4)])
def test_sizes_keep_groups_in_proportion_and_may_exceed_the_tables(labels, agents, trials):
    table = stangen.design(agent=labels, trial=4).assign(group=["old"] * 16 + ["young"] * 8)
    model = stangen.Model("y | bernoulli ~ group + (1 | agent)", table)
    found = resized(model, {"agent": agents, "trial": trials})
    assert [*found.groupby("group").agent.nunique()] == [2 * agents // 3, agents // 3]
    for _, rows in found.groupby("agent", observed=True):
        assert sorted(rows.trial) == [*range(1, trials + 1)] and rows.group.nunique() == 1


def test_a_fit_is_recovered_on_a_larger_design():
    fit, sizes = made_up(TEXT, TABLE), {"agent": 6, "trial": 25}
    study = stangen.recover(fit, sizes=sizes, replications=1, **QUICK)
    assert truths(study, "agent").shape == (1, 6)
    with pytest.raises(StangenError, match="does not have 6 of 'agent'"):
        stangen.recover(fit, sizes=sizes, groups="known")
    with pytest.raises(StangenError, match="cannot be made up"):
        stangen.recover(made_up("y ~ trial", TABLE), sizes={"trial": 25})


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
