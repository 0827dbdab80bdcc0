"""A fit says when a prior contradicts the data, and only then."""

import numpy as np
import pytest

import stangen

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

GROWTH = "y ~ top*(1 - exp(-time/rate)); top ~ 1 + (1 | g); log(rate) ~ normal(1, 1)"
SUITED = {"top": "normal(5000, 1000)", "sd_g__top": "normal(0, 1000)"}


def growth(**priors):
    rng, table = np.random.default_rng(0), stangen.design(g=10, time=6)
    top = rng.normal(5000, 700, 10)[table.g - 1]
    table["y"] = top * (1 - np.exp(-table.time / 3)) + rng.normal(0, 100, len(table))
    options = {"chains": 2, "draws": 300, "cores": 1, "progress": False}
    return stangen.fit(GROWTH, table, priors=SUITED | priors, **options)


@pytest.mark.parametrize(
    ("name", "prior"),
    [
        ("top", "normal(0, 1)"),
        ("sd_g__top", "normal(0, 1)"),
        ("sigma", "normal(0, 1)"),
        ("sigma", "uniform(0, 20)"),
    ],
)
def test_a_prior_in_the_wrong_units_is_named(name, prior, tmp_path):
    with pytest.warns(stangen.StangenWarning, match="conflicts with the data"):
        fit = growth(**{name: prior})
    fit.save(tmp_path / "fit.nc")
    for each in (fit, stangen.load(tmp_path / "fit.nc")):
        assert f"The prior {prior} of {name} conflicts with the data" in str(each)
        assert not each.diagnostics.ok


def test_a_prior_is_named_when_the_groups_make_up_for_it():
    fit = growth(top="normal(0, 1)", sd_g__top="normal(0, 10000)")
    assert "of top conflicts with the data: the data asks for a higher value" in str(fit)


@pytest.mark.parametrize("priors", [{}, {"top": "normal(5000, 1)"}, {"top": "cauchy(0, 1000)"}])
def test_a_prior_that_the_data_can_live_with_is_not(priors):
    assert "conflicts" not in str(growth(**priors))


def test_a_study_counts_its_conflicts():
    table = {"y": 100 + np.random.default_rng(0).normal(size=30)}
    grid = {"b_Intercept": ["normal(0, 1)", "normal(100, 10)"]}
    study = stangen.sensitivity("y ~ 1", table, priors=grid, draws=100, cores=1, progress=False)
    assert "In 1 fit a prior conflicts with the data" in str(study)


def test_a_prior_on_all_of_a_factors_levels_is_named():
    table = stangen.design(g=18, time=range(10))
    table["y"] = 250 + 10 * table.time + np.random.default_rng(0).normal(0, 30, len(table))
    text = "y ~ 0 + factor(g) + time; b_g ~ normal(0, 1)"
    fit = stangen.fit(text, table, chains=2, draws=300, cores=1, progress=False)
    assert "of b_g[1] conflicts with the data: the data asks for a higher" in str(fit)
