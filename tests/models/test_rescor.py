"""Formulas for a copula's correlations, against a plain loop over rows."""

import itertools

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees
from made_up import made_up
from scipy import linalg, stats

import stangen
from stangen.analysis.simulation.inputs import prior_values
from stangen.numeric.matrices import copula_correlations
from stangen.numeric.states import TableScope

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

LINES = ["choice | bernoulli ~ x", "rt | lognormal ~ x", "count | poisson ~ 1"]
FORMULAS = "rescor ~ block + (1 | subject); rescor__count__rt ~ x"
TEXT = "; ".join([*LINES, "copula(choice, rt, count)", FORMULAS])
PAIRS = ["rescor__choice__rt", "rescor__choice__count", "rescor__rt__count"]
VALUES = {
    "b_choice_Intercept": 0.3,
    "b_choice_x": 0.8,
    "b_rt_Intercept": -0.2,
    "b_rt_x": 0.3,
    "sigma_rt": 0.6,
    "b_count_Intercept": 0.7,
    "b_rescor__rt__count_x": 0.5,
    **{f"fisher_{pair}": a for pair, a in zip(PAIRS, (0.5, -0.4, 0.3), strict=True)},
    "b_rescor__choice__rt_block[b]": -0.9,
    "b_rescor__choice__count_block[b]": 0.6,
}
DEVIATIONS = np.array([[0.3, -0.2], [-0.5, 0.1], [0.1, 0.4]])


def table(trials=4):
    rng, data = np.random.default_rng(1), stangen.design(subject=3, block=["a", "b"], t=trials)
    size = len(data)
    data = data.assign(x=rng.normal(size=size), trial=np.tile(np.arange(2 * trials), 3))
    data = data.assign(choice=rng.integers(2, size=size) * 1.0, rt=rng.lognormal(0, 0.5, size))
    data = data.assign(count=rng.poisson(2, size) * 1.0)
    data.loc[[1, 7], "rt"] = data.loc[[2, 7], "count"] = data.loc[3, "choice"] = np.nan
    return data


def matrix(*pairs):
    a = np.zeros((3, 3))
    a[np.triu_indices(3, 1)] = pairs
    covariance = linalg.expm(a + a.T)
    return covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))


def matrix_of(row, deviations=DEVIATIONS):
    first, second = deviations[row.subject - 1]
    is_b = row.block == "b"
    return matrix(0.5 - 0.9 * is_b + first, -0.4 + 0.6 * is_b + second, 0.3 + 0.5 * row.x)


def row_log_likelihood(row):
    r, total = matrix_of(row), 0.0
    margins = {
        0: stats.bernoulli(1 / (1 + np.exp(-0.3 - 0.8 * row.x))),
        2: stats.poisson(np.e**0.7),
    }
    seen = {k: y for k, y in ((0, row.choice), (2, row.count)) if not np.isnan(y)}
    means, covariance = np.zeros(len(seen)), r[np.ix_([*seen], [*seen])]
    if not np.isnan(row.rt):
        time = stats.lognorm(0.6, scale=np.exp(-0.2 + 0.3 * row.x))
        total, cross = time.logpdf(row.rt), r[[*seen], 1]
        means, covariance = (
            cross * stats.norm.ppf(time.cdf(row.rt)),
            covariance - np.outer(cross, cross),
        )
    low, high = ([stats.norm.ppf(margins[k].cdf(y - d)) for k, y in seen.items()] for d in (1, 0))
    return total + np.log(stats.multivariate_normal(means, covariance).cdf(high, lower_limit=low))


def given(deviations=DEVIATIONS):
    by_pair = zip(PAIRS, deviations.T, strict=False)
    return VALUES | {"r_subject": {pair: dict(enumerate(r, 1)) for pair, r in by_pair}}


@pytest.fixture(scope="module")
def fit():
    values = VALUES | {"r_subject": np.tile(DEVIATIONS, (4, 1, 1))}
    return made_up(TEXT, table(), values, draws=2, spread=0)


def test_the_likelihood_is_a_plain_loops(fit):
    expected = [row_log_likelihood(row) for row in table().itertuples()]
    np.testing.assert_allclose(fit.model.log_likelihood(given()), expected, atol=1e-7)
    np.testing.assert_allclose(fit.log_likelihood()[0, 0], expected, atol=1e-7)


def test_stan_has_that_density(fit):
    assert_agrees(fit.model, points=2)


@pytest.mark.parametrize("order", [*itertools.permutations(range(3))][1::2])
def test_the_order_of_the_outcomes_changes_nothing(fit, order):
    names = ", ".join(LINES[k].split()[0] for k in order[::-1])
    text = "; ".join([*(LINES[k] for k in order), f"copula({names})", FORMULAS])
    model = stangen.Model(text, table())
    np.testing.assert_allclose(model.log_likelihood(given()), fit.model.log_likelihood(given()))

    def priors(model):
        names = model.priors["name"].str.split(r"[_\[]").map(sorted).map(tuple)
        return dict(zip(names, model.priors["prior"], strict=True))

    assert priors(model) == priors(fit.model)


def test_results_are_entries_of_the_correlation_matrix(fit):
    rows = np.array([matrix_of(row) for row in table().itertuples()])
    for name in ("rescor__rt__count", "rescor__count__rt"):
        np.testing.assert_allclose(fit.evaluate(name)[0, 0], rows[:, 1, 2])
    summary = fit.summary()["mean"]
    np.testing.assert_allclose(summary[PAIRS], matrix(0.5, -0.4, 0.3)[np.triu_indices(3, 1)])
    by_block = pd.Series(rows[:, 0, 1]).groupby(table()["block"], observed=True).mean()
    means = fit.means("rescor__choice__rt", by="block")
    np.testing.assert_allclose(means["mean"], by_block)
    own = fit.coefficients("subject")["mean"].xs("rescor__choice__rt", level="parameter")
    np.testing.assert_allclose(own, [matrix(0.5 + a, b - 0.4, 0.3)[0, 1] for a, b in DEVIATIONS])


def test_simulated_scores_have_each_cells_correlations():
    text = "a ~ 1; b | gaussian ~ a; c | gaussian ~ 1; copula(c, b, a); rescor ~ block"
    truth = {"rescor__a__b": 0.6, "rescor__a__c": -0.5, "rescor__b__c": 0.2, "b_b_a": 1.0}
    truth |= {f"b_{y}_Intercept": 0 for y in "abc"} | {f"sigma_{y}": 1 for y in "abc"}
    slopes = {"c__b": -0.5, "c__a": 1.0, "b__a": 0.0}
    truth |= {f"b_rescor__{pair}_block[y]": b for pair, b in slopes.items()}
    data = stangen.Model(text, stangen.design(block=["x", "y"], t=20_000)).simulate(truth, seed=1)
    found = data.assign(b=data.b - data.a).groupby("block", observed=True)[["c", "b", "a"]].corr()
    intercepts = np.array([data.attrs["truth"][f"fisher_rescor__{pair}"] for pair in slopes])
    reference = matrix(*intercepts)
    np.testing.assert_allclose(reference[np.triu_indices(3, 1)], [0.2, -0.5, 0.6], atol=1e-9)
    np.testing.assert_allclose(found.loc["x"], reference, atol=0.025)
    np.testing.assert_allclose(
        found.loc["y"], matrix(*np.add(intercepts, [*slopes.values()])), atol=0.025
    )


def test_the_pilot_finds_each_subjects_correlations():
    text = "a ~ 1; b | gaussian ~ 1; c | bernoulli ~ 1; copula(a, b, c); rescor ~ (1 | subject)"
    pairs = ["rescor__a__b", "rescor__a__c", "rescor__b__c"]
    truth = {f"b_{y}_Intercept": 0.5 for y in "abc"} | {"sigma_a": 1, "sigma_b": 2}
    truth |= dict(zip(pairs, (-0.5, 0.3, 0.2), strict=True))
    truth |= {f"sd_subject__{pair}": 0.3 for pair in pairs}
    data = stangen.Model(text, stangen.design(subject=8, t=2000)).simulate(truth, seed=1)
    planner, truth = stangen.Model(text, data).compiled.planner, data.attrs["truth"]
    found = planner.approximation
    values, (information,) = planner.pilot.values(found.point), found.information.values()
    own = values["r_subject"][0] + [values[f"fisher_{pair}"][0] for pair in pairs]
    true = pd.DataFrame(truth["r_subject"])[pairs] + [truth[f"fisher_{pair}"] for pair in pairs]
    errors = (own - true) / np.sqrt(np.einsum("jkk->jk", np.linalg.inv(information)))
    assert 0.6 < np.sqrt((errors**2).to_numpy().mean()) < 1.6


def test_a_recorded_accuracy_is_refused():
    data = table(20).assign(correct=lambda d: (d.choice == (d.x > 0)).where(d.choice.notna()) * 1.0)
    with pytest.raises(stangen.StangenError, match="in the table follows from 'choice'"):
        stangen.Model(TEXT.replace("rescor ~ block", "rescor ~ correct"), data)
    lagged = TEXT.replace("rescor ~ block", "sequence trial | subject; rescor ~ lag(correct)")
    assert "b_rescor__choice__rt_lag(correct)" in {*stangen.Model(lagged, data).priors["name"]}


def test_the_printout_gives_correlations(fit):
    r = matrix(0.5 - 0.9, -0.4 + 0.6, 0.3 + 0.5 * table().x.quantile(0.5, interpolation="lower"))
    (line,) = (x for x in str(fit).split("\n") if "rescor__choice__rt at block = b" in x)
    assert f": {r[0, 1]:.3f} [" in line
    assert "are on the fisher scale, and are not correlations" in str(fit)


def test_correlations_are_given_for_all_pairs_or_none(fit):
    values = {name: x for name, x in given().items() if not name.startswith("fisher")}
    with pytest.raises(stangen.StangenError, match="Give each of"):
        fit.model.log_likelihood(values | {PAIRS[0]: 0.3})
    with pytest.raises(stangen.StangenError, match="not positive definite"):
        fit.model.log_likelihood(values | dict(zip(PAIRS, (0.9, 0.9, -0.9), strict=True)))
    with pytest.raises(stangen.StangenError, match="either the correlations or the intercepts"):
        fit.model.log_likelihood(given() | {PAIRS[0]: 0.9})


@pytest.mark.parametrize("margins", ["y1, y2", "y1, y2, y3"])
@pytest.mark.parametrize(
    "terms", ["volts + (center(ms) | subject)", "volts + (ms | subject)", "akin + (1 | subject)"]
)
def test_default_priors_keep_away_from_the_ends_in_any_units(margins, terms):
    rng, data = np.random.default_rng(2), stangen.design(subject=10, block=3, t=2)
    data = data.assign(ms=rng.normal(5000, 800, 60), volts=rng.uniform(0, 1e-4, 60))
    data = data.assign(**{y: rng.normal(size=60) for y in ("y1", "y2", "y3")})
    data = data.assign(akin=data.ms + rng.normal(0, 300, 60))
    text = f"mvbind({margins}) ~ 1; rescor ~ factor(block) + ms + {terms}"
    compiled = stangen.Model(text, data).compiled
    values = prior_values(compiled, None, 400, rng)
    r = copula_correlations(TableScope(compiled.layout, compiled.bound.rows, values)).entry(0, 1)
    assert (np.abs(r) > 0.99).mean() < 0.02 and (np.abs(r) > 0.5).mean() > 0.25


def test_correlations_that_round_to_one_can_be_simulated():
    text = "mvbind(a, b, c) ~ 1; rescor ~ 1; fisher(rescor) ~ normal(0, 40)"
    text += "; Intercept_a, Intercept_b, Intercept_c, sigma_* ~ normal(0, 1)"
    model = stangen.Model(text, stangen.design(t=5))
    for seed in range(5):
        assert np.isfinite(model.simulate(seed=seed)[["a", "b", "c"]]).all(axis=None)
