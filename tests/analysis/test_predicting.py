"""Predictions and derived values equal what the same draws give when worked out directly."""

import numpy as np
import pandas as pd
import pytest
from made_up import GUESSERS, LEARNER, by_row, made_up, values_of_options
from numpy.testing import assert_allclose, assert_array_equal
from sample_tables import mixed
from scipy import stats
from scipy.special import expit, softmax

from stangen import StangenError

TABLE = mixed(subjects=6, trials=8)
X, SUBJECT = TABLE["x"].to_numpy(), TABLE["subject"].to_numpy() - 1


def assert_draws_average(draws, expected):
    """Each row's mean over the draws is within 4.5 standard errors."""
    gaps = np.asarray(draws, dtype=float) - expected
    gaps = gaps.reshape(-1, gaps.shape[-1])
    assert (np.abs(gaps.mean(axis=0)) < 4.5 * gaps.std(axis=0) / np.sqrt(len(gaps))).all()


@pytest.fixture(scope="module")
def counts():
    return made_up("count | poisson ~ x + (x | subject)", TABLE, draws=1000)


def test_each_scale_on_known_groups(counts):
    intercept, slope = by_row(counts, "b_Intercept", "b_x")
    own = counts.posterior.draws["r_subject"][:, :, SUBJECT]
    linear = intercept + own[..., 0] + (slope + own[..., 1]) * X
    assert_allclose(counts.predict(kind="linear"), linear)
    assert_allclose(counts.predict(), np.exp(linear))
    assert_draws_average(counts.predict(kind="response"), np.exp(linear))


def test_no_groups_needs_no_group_column(counts):
    intercept, slope = by_row(counts, "b_Intercept", "b_x")
    found = counts.predict({"x": [-1, 2]}, groups="none", kind="linear")
    assert_allclose(found, intercept + slope * [-1, 2])


def test_a_group_column_that_is_also_a_predictor_is_needed():
    fit = made_up("y ~ trial + x + (1 | trial)", TABLE)
    with pytest.raises(StangenError, match="No column named 'trial'"):
        fit.predict({"x": [0]}, groups="none")


@pytest.mark.parametrize(("groups", "levels"), [("known", [98, 98, 99]), ("new", [1, 1, 2])])
def test_new_levels_come_from_the_population(counts, groups, levels):
    rows = {"x": [0, 1, 0], "subject": levels}
    found = counts.predict(rows, kind="linear", groups=groups)
    own = (found - counts.predict(rows, kind="linear", groups="none")).to_numpy().reshape(-1, 3)
    effects = np.array([own[:, 0], own[:, 1] - own[:, 0], own[:, 2]])
    assert_allclose(effects.std(axis=1), 0.4, atol=0.03)
    assert_allclose(np.corrcoef(effects)[0, 1:], [0.4, 0], atol=0.08)
    assert_array_equal(found, counts.predict(rows, kind="linear", groups=groups))
    assert not np.allclose(found, counts.predict(rows, kind="linear", groups=groups, seed=2))


def test_new_rows_are_coded_as_the_fitted_ones_and_keep_their_index():
    fit = made_up("y ~ poly(x, 2) + scale(z) + cond", TABLE)
    found = fit.predict(TABLE.iloc[[7, 3]].drop(columns="y"))
    assert found["row"].to_numpy().tolist() == [7, 3]
    assert_allclose(found, fit.predict().sel(row=[7, 3]))


def test_a_row_that_lacks_a_predictor_has_no_prediction(counts):
    for kind in ("mean", "response", "linear"):
        found = counts.predict({"x": [np.nan, 0], "subject": [1, 1]}, kind=kind)
        assert found.isnull().mean(["chain", "draw"]).to_numpy().tolist() == [1, 0]


def test_ordinal():
    cuts = {f"cutpoint[{k + 1}]": value for k, value in enumerate([-1, 0, 1])}
    fit = made_up("rating | cumulative ~ x", TABLE, cuts, draws=500)
    linear = by_row(fit, "b_x") * X
    below = np.stack([expit(cut - linear) for cut in by_row(fit, *cuts)], axis=-1)
    shares = np.diff(below, prepend=0, append=1)
    assert_allclose(fit.predict(kind="linear"), linear)
    assert_allclose(fit.predict(), shares)
    assert fit.predict()["rating_level"].to_numpy().tolist() == [1, 2, 3, 4]
    assert_draws_average(fit.predict(kind="response"), shares @ [1, 2, 3, 4])


def test_categorical():
    fit = made_up("cond ~ x", TABLE, draws=500, spread=0.3)
    b0, b1, c0, c1 = by_row(fit, *fit.posterior.draws)
    linear = np.stack([0 * b0 * X, b0 + b1 * X, c0 + c1 * X], axis=-1)
    assert_allclose(fit.predict(kind="linear"), linear)
    assert_allclose(fit.predict(), softmax(linear, axis=-1))
    assert_draws_average(fit.predict(kind="response") == "c", softmax(linear, axis=-1)[..., 2])


def test_binomial_means_are_counts_of_the_new_trials():
    fit = made_up("k | trials(n) ~ x", TABLE, draws=500)
    intercept, slope = by_row(fit, "b_Intercept", "b_x")
    rows, mean = {"x": [0, 1], "n": [1, 50]}, expit(intercept + slope * [0, 1]) * [1, 50]
    assert_allclose(fit.predict(rows), mean)
    assert_draws_average(fit.predict(rows, kind="response"), mean)


def diffusion(fit, drift, number=""):
    """The chance of the upper boundary, and the mean time."""
    boundary, ndt, bias = by_row(fit, f"bs{number}", f"ndt{number}", f"bias{number}")
    upper = np.expm1(-2 * drift * boundary * bias) / np.expm1(-2 * drift * boundary)
    return upper, ndt + boundary * (upper - bias) / drift


def test_wiener_predicts_times_and_decisions():
    values = {"b_Intercept": 1.0, "bs": 1.5, "ndt": 0.2}
    fit = made_up("rt | wiener + dec(side) ~ x", TABLE, values, draws=500, spread=0.02)
    intercept, slope = by_row(fit, "b_Intercept", "b_x")
    upper, time = diffusion(fit, intercept + slope * [-1, 2])
    assert_allclose(fit.predict({"x": [-1, 2]}), time)
    drawn = fit.predict({"x": [-1, 2]}, kind="response")
    assert_draws_average(drawn["rt"], time)
    assert_draws_average(drawn["side"] == "right", upper)


def test_the_mean_of_a_diffusion_with_contaminants():
    text = "rt | dec(choice) ~ mixture(0.9, wiener(mu), uniform(lower=0, upper=9))"
    fit = made_up(text, TABLE, {"mu": 1.0, "bs1": 1.5, "ndt1": 0.2}, spread=0.02)
    time = diffusion(fit, by_row(fit, "mu"), 1)[1]
    assert_allclose(fit.predict()[..., :1], 0.9 * time + 0.1 * 4.5)


def test_a_mixture_by_row():
    text = "y ~ mixture(w, gaussian(mu1, sigma=1), gaussian(mu2, sigma=2)); params w"
    fit = made_up(text, TABLE, {"mu1": -1, "mu2": 2}, draws=500)
    w, first, second = by_row(fit, "w", "mu1", "mu2")
    mean = np.broadcast_to(w * first + (1 - w) * second, (2, 500, len(TABLE)))
    assert_allclose(fit.predict(), mean)
    assert_draws_average(fit.predict(kind="response"), mean)
    one, two = w * stats.norm.pdf(TABLE.y, first), (1 - w) * stats.norm.pdf(TABLE.y, second, 2)
    assert_allclose(fit.membership()["gaussian1"], (one / (one + two)).mean(axis=(0, 1)))
    with pytest.raises(StangenError, match="no one linear predictor"):
        fit.predict(kind="linear")


def test_a_mixture_by_group_uses_what_it_learned_of_a_known_level():
    fit = made_up(GUESSERS, TABLE, {"beta": 2}, draws=500)
    w, beta = by_row(fit, "w", "beta")
    by_trial = stats.bernoulli.pmf(TABLE.choice, expit(beta * X))
    engaged = (1 - w) * by_trial.reshape(2, 500, 6, 8).prod(axis=-1)
    guessing = w * 0.5**8 / (w * 0.5**8 + engaged)
    assert_allclose(fit.membership()["bernoulli1"], guessing.mean(axis=(0, 1)))
    assert fit.membership().index.tolist() == [1, 2, 3, 4, 5, 6]

    rows, share = {"x": [2] * 3, "subject": [2, 5, 99]}, np.dstack([guessing[..., [1, 4]], w])
    mean = share * 0.5 + (1 - share) * expit(2 * beta)
    assert_allclose(fit.predict(rows), mean)
    assert_draws_average(fit.predict(rows, kind="response"), mean)
    assert_allclose(fit.predict({"x": [2]}, groups="none"), mean[..., 2:])


def test_a_copula_draws_its_outcomes_together():
    text = "y ~ x; rt | lognormal ~ x; copula(y, rt)"
    fit = made_up(text, TABLE, {"rescor__y__rt": 0.7}, draws=1000, spread=0.01)
    mu, sigma = by_row(fit, "b_rt_Intercept", "sigma_rt")
    assert_allclose(fit.predict({"x": [0]})["rt"], np.exp(mu + sigma**2 / 2))
    assert_allclose(fit.predict({"x": [0]}, outcome="y"), by_row(fit, "b_y_Intercept"))
    drawn = fit.predict({"x": [0]}, kind="response").to_dataframe()
    assert np.corrcoef(drawn["y"], np.log(drawn["rt"]))[0, 1] == pytest.approx(0.7, abs=0.04)


def test_states_follow_the_observed_history_in_any_row_order():
    table = TABLE.sample(frac=1, random_state=0)
    fit = made_up(LEARNER, table, {"beta": 3}, draws=500)
    q = values_of_options(table, fit.posterior.draws["alpha"])
    mean = expit(by_row(fit, "beta") * (q[..., 1] - q[..., 0]))
    assert_allclose(fit.predict(), mean)
    assert_draws_average(fit.predict(kind="response"), mean)
    assert_allclose(fit.evaluate("q"), q)
    chosen = np.where(table["choice"], q[..., 1], q[..., 0])
    assert_allclose(fit.evaluate("reward - q[choice]"), table["reward"].to_numpy() - chosen)
    assert_allclose(fit.log_likelihood(), stats.bernoulli.logpmf(table["choice"], mean))


def test_free_running_states_follow_the_simulated_history():
    text = "sequence trial | subject; state last = 0 -> y; y ~ gaussian(0.9*last, sigma=sigma)"
    fit, rows = made_up(text, TABLE, draws=500), {"subject": [1] * 3, "trial": [1, 2, 3]}
    drawn = fit.predict(rows, kind="response", free=True).to_numpy()
    steps = (drawn[..., 1:] - 0.9 * drawn[..., :-1]) / by_row(fit, "sigma")
    assert steps.std() == pytest.approx(1, abs=0.06)
    with pytest.raises(StangenError, match="free=True"):
        fit.predict(rows, kind="response")


PSYCHOMETRIC = "choice ~ exp(b)*(x - a); a, b ~ 1 + (1 | subject); a, b, sd_* ~ normal(0, 1)"


def test_a_threshold_for_each_group():
    fit = made_up(PSYCHOMETRIC, TABLE.sample(frac=1, random_state=0))
    slopes = by_row(fit, "b") + fit.posterior.draws["r_subject"][..., 1]
    found = fit.evaluate("log(3) / exp(b)", by="subject")
    assert found["subject"].to_numpy().tolist() == [1, 2, 3, 4, 5, 6]
    assert_allclose(found, np.log(3) / np.exp(slopes))
    assert fit.evaluate("a", by=["lab", "subject"])["lab:subject"][1] == "north:4"
    assert_allclose(fit.evaluate("sd_subject__a^2"), fit.posterior.draws["sd_subject__a"] ** 2)
    with pytest.raises(StangenError, match="not the same on all rows where lab is north"):
        fit.evaluate("b", by="lab")


def test_coefficients_are_each_levels_own_values(counts):
    slopes = by_row(counts, "b_x") + counts.posterior.draws["r_subject"][..., 1]
    found = counts.coefficients("subject", prob=0.5).xs("x", level="parameter")
    assert_allclose(found["mean"], slopes.mean(axis=(0, 1)))
    assert_allclose(found["upper"], np.quantile(slopes, 0.75, axis=(0, 1)))

    fit = made_up(LEARNER + "logit(alpha) ~ 1 + (1 | subject)", TABLE)
    rates = expit(by_row(fit, "logit_alpha") + fit.posterior.draws["r_subject"][..., 0])
    assert_allclose(fit.coefficients("subject")["mean"].unstack()["alpha"], rates.mean(axis=(0, 1)))


def test_thinning_keeps_evenly_spaced_draws(counts):
    assert_array_equal(counts.thinned(100).predict(), counts.predict()[:, ::10])


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.predict(kind="means"), "Did you mean 'mean'"),
        (lambda fit: fit.predict(groups="all"), "known, new and none"),
        (lambda fit: fit.predict(outcome="y"), "The outcome cannot be 'y'"),
        (lambda fit: fit.predict(free=True), 'kind="response"'),
        (lambda fit: fit.predict(kind="response", fixed="x"), "Add free=True"),
        (lambda fit: fit.predict({"x": [1]}), "No column named 'subject'"),
        (lambda fit: fit.predict(pd.DataFrame({"x": []})), "no rows"),
        (lambda fit: fit.evaluate("b_xx"), "Did you mean b_x"),
        (lambda fit: fit.evaluate(3), "cannot be 3"),
        (lambda fit: fit.coefficients("subjects"), "Did you mean 'subject'"),
        (lambda fit: fit.membership(), "for a mixture"),
        (lambda fit: fit.summary(prob=95), "prob=0.95"),
    ],
)
def test_mistakes_are_explained(counts, ask, message):
    with pytest.raises(StangenError, match=message):
        ask(counts)
