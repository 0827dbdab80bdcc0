"""A mode of real mass is found and said, and a posterior with one mode is left in peace."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import stangen
from stangen.ir.groups import Group

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

RNG = np.random.default_rng(1)
X, Z, NOISE = RNG.normal(size=(3, 120))
T, G, K = RNG.uniform(0, 6, 120), np.repeat(range(6), 20), np.arange(120) % 12
CLUSTERS = np.r_[np.linspace(-5.3, -4.7, 25), np.linspace(4.7, 5.3, 25)]
THREE = np.repeat([-6, 0, 6], 40) + np.tile(np.linspace(-1, 1, 10), 12)
TWO = np.repeat([-3, 3], [70, 50]) + NOISE
FAR = 10 + 0.25 * np.linspace(-1.7, 1.7, 14)
HEAVY = "nu ~ constant(1); sigma ~ constant(0.5)"
GAUSSIANS = "y ~ mixture(w, gaussian(mu1), gaussian(mu2)); params w"
GAUSSIANS_BY_GROUP = GAUSSIANS.replace("))", "), by=k)")


def table(y, **columns):
    return pd.DataFrame({"y": y, "x": X, "z": Z, "t": T, "g": G, "k": K} | columns)


SEVERAL = {
    "a sign beside a bar": (
        "y ~ c + a^2*x; c ~ 1 + (1|g); a, c, sd_* ~ normal(0, 2)",
        table(4 * X + 0.3 * G + NOISE),
    ),
    "a sign that varies": (
        "y ~ a^2*x; a ~ 1 + (1|g); a, sd_* ~ normal(0, 2)",
        table((2 + 0.1 * G) ** 2 * X + NOISE),
    ),
    "each level's sign": ("y ~ a^2*x; a ~ 0 + (1|g); sd_* ~ normal(0, 2)", table(4 * X + NOISE)),
    "two signs at once": ("y ~ a*b*x + a^2*z; a, b ~ normal(0, 2)", table(3 * X + 2 * Z + NOISE)),
    "a link that folds": (
        "y | poisson(sqrt) ~ x; b_Intercept ~ normal(0, 5)",
        table(RNG.poisson((3 + 0.5 * X) ** 2)),
    ),
    "heavy tails": (f"y | student ~ 1; {HEAVY}", {"y": CLUSTERS}),
    "crossing lines": (
        f"y | student ~ x; {HEAVY}",
        {"x": np.tile(X[:30], 2), "y": np.outer([1, -1], 3 * X[:30] + 0.2 * Z[:30]).ravel()},
    ),
    "heavy tails in one level": (
        f"y | student ~ 1 + (1|g); {HEAVY}",
        table(np.r_[CLUSTERS[15:35], np.repeat([-5, -2, 0, 3, 4], 20) + 0.4 * NOISE[20:]]),
    ),
    "a heavy-tailed prior": (
        "y ~ 1; sigma ~ constant(1); b_Intercept ~ student_t(3, 0, 0.02)",
        {"y": [6.0]},
    ),
    "sigma explains a conflict": ("y ~ 1; b_Intercept ~ normal(0, 1)", {"y": FAR}),
    "an sd explains a conflict": (
        "y ~ 1 + (1|g); b_Intercept ~ normal(0, 1); sigma ~ constant(0.1)",
        {"y": FAR, "g": range(14)},
    ),
    "a phase": (
        "y ~ a*sin(t + phi); a ~ normal(0, 3); phi ~ uniform(-3.14, 3.14)",
        table(2 * np.sin(T + 1) + NOISE),
    ),
    "an alias": (
        "y ~ a*cos(w*k); a ~ normal(0, 3); w ~ uniform(0, 6)",
        table(2 * np.cos(1.3 * K) + NOISE),
    ),
    "two components for three clusters": (GAUSSIANS, {"y": THREE}),
    "the same by group": (GAUSSIANS_BY_GROUP, {"y": THREE, "k": np.repeat(range(12), 10)}),
    "components that differ": (
        "y ~ mixture(w, gaussian(mu1, sigma=1), student(mu2, sigma=1, nu=30)); params w",
        {"y": TWO},
    ),
}
ONE = {
    "a relabelling": (GAUSSIANS, {"y": TWO}),
    "a relabelling by group": (GAUSSIANS_BY_GROUP, table(np.where(K < 5, 3, -2) + NOISE)),
    "outliers": ("y | student ~ x + (1|g)", table(X + 0.3 * G + RNG.standard_t(2, 120))),
    "a curve": ("y ~ v*t/(h + t); log(v), log(h) ~ normal(0, 2)", table(5 * T / (1 + T) + NOISE)),
    "a sign that a prior rules out": ("y ~ a^2*x; a ~ normal(2, 0.5)", table(4 * X + NOISE)),
}


def modes_of(text, data):
    return stangen.Model(text, data).compiled.planner.modes


@pytest.mark.parametrize("name", SEVERAL)
def test_a_rival_mode_is_found(name):
    assert len(modes_of(*SEVERAL[name])) > 1


@pytest.mark.parametrize("name", ONE)
def test_one_mode_has_no_rival(name):
    assert len(modes_of(*ONE[name])) == 1


def test_a_product_of_group_effects_has_both_signs():
    y = 2 * Z[G] * X[K] + 0.3 * NOISE
    modes = modes_of("y ~ a*b; a ~ 0 + (1|g); b ~ 0 + (1|k); sd_* ~ normal(0, 2)", table(y))
    first_levels = [m.point.deviations[Group(("g",))][0, 0] for m in modes]
    assert {*np.sign(first_levels)} == {-1, 1}


def test_the_one_frequency_is_found_among_many_lesser_peaks():
    text = "y ~ a*sin(w*t); a ~ normal(0, 3, lower=0); w ~ uniform(0, 20)"
    fit = stangen.fit(text, table(2 * np.sin(13 * T) + NOISE), cores=1)
    assert fit.diagnostics.ok
    assert fit.summary().loc["w", "mean"] == pytest.approx(13, abs=0.05)


def test_modes_are_weighed_by_their_mass():
    mean = np.linspace(-5, 12, 1700)
    sigma = np.geomspace(0.05, 60, 400)[:, None]
    density = stats.norm.pdf(mean) * np.prod([stats.norm.pdf(y, mean, sigma) for y in FAR], axis=0)
    density *= stats.lognorm.pdf(sigma, 2) * sigma
    modes = modes_of("y ~ 1; b_Intercept ~ normal(0, 1); sigma ~ lognormal(0, 2)", {"y": FAR})
    low, high = sorted(modes, key=lambda mode: mode.point.population[0])
    exact = np.log(density[:, mean > 8].sum() / density[:, mean < 8].sum())
    assert high.log_mass - low.log_mass == pytest.approx(exact, abs=0.3)


@pytest.mark.parametrize(
    ("form", "chains"), [("auto", 4), ("centered", 4), ("noncentered", 4), ("auto", 1)]
)
def test_modes_that_the_chains_do_not_share_are_a_problem(form, chains, tmp_path):
    model = stangen.Model(*SEVERAL["a sign that varies"], parameterization=form)
    model.fit(chains=chains, warmup=200, draws=100, cores=1).save(tmp_path / "fit.nc")
    found = stangen.load(tmp_path / "fit.nc").diagnostics
    assert "several modes" in found.problems[0] and "a is near" in found.problems[0]
    assert not found.converged and "draws=" not in str(found)


def test_modes_that_every_chain_moves_between_are_no_problem():
    text = "y ~ gaussian(a^2, sigma=1); a ~ normal(0, 2)"
    assert len(modes_of(text, {"y": [2.6]})) == 2
    fit = stangen.fit(text, {"y": [2.6]}, draws=4000, cores=1)
    assert not fit.run.unmixed_modes
    assert (fit.posterior.draws["a"] > 0).mean() == pytest.approx(0.5, abs=0.1)


def test_the_chains_of_a_mixture_share_one_labelling():
    fit = stangen.fit(GAUSSIANS, {"y": TWO}, draws=300, cores=1)
    means = fit.summary().loc[["mu1", "mu2"], "mean"]
    np.testing.assert_allclose(sorted(means), [-3, 3], atol=0.35)
    assert fit.diagnostics.converged
