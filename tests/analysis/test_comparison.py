"""LOO equals cross-validation by refitting, in models where that has a closed form."""

import numpy as np
import pandas as pd
import pytest
from made_up import GUESSERS, LEARNER, by_row, made_up
from numpy.testing import assert_allclose
from sample_tables import mixed, with_gaps
from scipy import stats
from scipy.signal import lfilter
from scipy.special import expit, logsumexp

import stangen
from stangen import StangenError, StangenWarning
from stangen.analysis.cross_validation import units
from stangen.posterior.labelled import arviz

TABLE = mixed(subjects=9, trials=6)
quiet = pytest.mark.filterwarnings("ignore:.*Pareto k")


def exact_fit(text, columns, scales, fixed, places):
    """Exact draws of a normal model whose sds are known, and the covariance of its outcome."""
    design, prior = np.column_stack(columns), np.diag(np.square(scales))
    covariance = np.linalg.inv(design.T @ design + np.linalg.inv(prior))
    rng = np.random.default_rng(1)
    draws = rng.multivariate_normal(covariance @ design.T @ TABLE.y, covariance, 2000)
    values = {name: np.full(2000, value) for name, value in (fixed | {"sigma": 1.0}).items()}
    values |= {name: draws[:, place] for name, place in places.items()}
    fit = made_up(text, TABLE, values, draws=1000)
    return fit, design @ prior @ design.T + np.eye(len(TABLE))


def exact_elpd(covariance, units):
    def log_density(at):
        return stats.multivariate_normal.logpdf(TABLE.y[at], cov=covariance[np.ix_(at, at)])

    units = np.asarray(units)
    whole = log_density(np.full(len(units), True))
    return np.array([whole - log_density(units != unit) for unit in np.unique(units)])


def dummies(column):
    return list(pd.get_dummies(TABLE[column], dtype=float).to_numpy().T)


@pytest.fixture(scope="module")
def slopes():
    own = [part for level in dummies("subject") for part in (level, level * TABLE.x)]
    return exact_fit(
        "y ~ x + (x || subject)",
        [np.ones(len(TABLE)), TABLE.x, *own],
        [2, 2, *[1.5, 0.5] * 9],
        {"sd_subject__Intercept": 1.5, "sd_subject__x": 0.5},
        {"b_Intercept": 0, "b_x": 1, "r_subject": slice(2, None)},
    )


@quiet
def test_by_row(slopes):
    fit, covariance = slopes
    found, exact = fit.loo(), exact_elpd(covariance, TABLE.index)
    assert_allclose(found.pointwise["elpd"], exact, atol=0.2)
    assert found.elpd == pytest.approx(exact.sum(), abs=0.4)
    assert found.se == pytest.approx(exact.std(ddof=1) * np.sqrt(len(exact)), rel=0.05)
    assert "not for new ones" in str(found)


def test_by_group_predicts_a_new_level(slopes):
    fit, covariance = slopes
    found = fit.loo(by="subject")
    assert_allclose(found.pointwise["elpd"], exact_elpd(covariance, TABLE.subject), atol=0.08)
    assert found.pointwise.index.tolist() == list(range(1, 10))
    assert found.problems == ()
    assert "a new level of 'subject'" in str(found)


@quiet
@pytest.mark.parametrize("by", ["subject", "lab"])
def test_nested_and_crossed_groups(by):
    fit, covariance = exact_fit(
        "y ~ 1 + (1 | subject) + (1 | lab) + (1 | item)",
        [np.ones(len(TABLE)), *dummies("subject"), *dummies("lab"), *dummies("item")],
        [0.3, *[1.0] * 9, *[0.4] * 3, *[0.2] * 4],
        {"sd_subject__Intercept": 1.0, "sd_lab__Intercept": 0.4, "sd_item__Intercept": 0.2},
        {
            "b_Intercept": 0,
            "r_subject": slice(1, 10),
            "r_lab": slice(10, 13),
            "r_item": slice(13, 17),
        },
    )
    assert_allclose(fit.loo(by=by).pointwise["elpd"], exact_elpd(covariance, TABLE[by]), atol=0.1)


@quiet
@pytest.mark.parametrize("by", [None, "subject", "side"])
def test_a_mixture_by_group_conditions_on_the_rest_of_the_group(by):
    grid = np.linspace(-3, 5, 801)[:, None]
    engaged = stats.bernoulli.logpmf(TABLE.choice, expit(grid * TABLE.x.to_numpy()))

    def log_joint(kept):
        members = np.column_stack(dummies("subject")) * np.asarray(kept)[:, None]
        guessing = np.log(0.4) + np.log(0.5) * members.sum(axis=0)
        mixture = np.logaddexp(guessing, np.log(0.6) + engaged @ members)
        return mixture.sum(axis=1) + stats.norm.logpdf(grid[:, 0], 1, 0.4)

    whole = log_joint(np.ones(len(TABLE)))
    beta = np.interp(
        np.random.default_rng(0).random(2000), np.exp(whole - logsumexp(whole)).cumsum(), grid[:, 0]
    )
    fit = made_up(GUESSERS, TABLE, {"beta": beta, "w": np.full(2000, 0.4)}, draws=1000)
    units = TABLE[by] if by else TABLE.index
    exact = [logsumexp(whole) - logsumexp(log_joint(units != unit)) for unit in np.unique(units)]
    assert_allclose(fit.loo(by=by).pointwise["elpd"], exact, atol=0.05)


@quiet
@pytest.mark.parametrize("by", [None, "subject", "cond"])
def test_a_state_model_in_small_blocks(by, monkeypatch):
    table = with_gaps(TABLE, "choice")
    fit = made_up(LEARNER, table, spread=0.01)
    scored = table["choice"].notna()
    by_trial = pd.Series(fit.log_likelihood().mean(["chain", "draw"]), table.index)[scored]
    monkeypatch.setattr(units, "_BLOCK_CELLS", 1000)
    found = fit.loo(by=by)
    expected = by_trial.groupby(table[by]).sum() if by else by_trial
    pd.testing.assert_series_equal(found.pointwise["elpd"], expected, atol=1e-3, check_names=False)
    assert ("observed history" in str(found)) == (by != "subject")


def test_a_trial_that_no_parameter_affects_is_no_problem():
    first = made_up(LEARNER, TABLE, draws=1000).loo().pointwise[TABLE.trial == 1]
    assert_allclose(first["elpd"], np.log(0.5))
    assert first["pareto_k"].isna().all()


def test_an_influential_row_is_named():
    table = TABLE.assign(y=TABLE.y.mask(TABLE.index == 17, 40))
    fit = made_up("y ~ x", table, {"sigma": 2}, draws=1500)
    with pytest.warns(StangenWarning, match=r"for 1 of 54 rows \(index 17;.*heavier tails"):
        assert fit.loo().high_k == 1


def test_a_tail_too_heavy_to_fit_is_a_problem():
    table = TABLE.assign(y=TABLE.y.mask(TABLE.index == 17, 4000))
    fits = {
        "near": made_up("y ~ x", table, {"sigma": 2}, draws=500),
        "far": linear(table, draws=500),
    }
    with pytest.warns(StangenWarning, match=r"\(index 17"):
        found = stangen.compare(fits)
    assert found["max_k"].tolist() == [np.inf, np.inf]
    assert sum("unreliable" in note for note in found.attrs["notes"]) == 2


@pytest.mark.filterwarnings("ignore::stangen.StangenWarning")
def test_a_note_that_models_share_is_given_once():
    grouped, plain = (made_up(text, TABLE).loo() for text in ("y ~ (1 | subject)", "y ~ x"))
    (note,) = grouped.notes
    for others, expected in ({}, note), ({"c": plain}, f"a and b: {note}"):
        notes = stangen.compare({"a": grouped, "b": grouped} | others).attrs["notes"]
        assert [line for line in notes if note in line] == [expected]


def test_autocorrelated_draws_give_what_r_gives():
    """With l = fit.log_likelihood() as (draws, rows), in loo 2.9.0:

    loo(l, r_eff = relative_eff(exp(l), chain_id = rep(1:4, each = 1000)))
    """
    rng = np.random.default_rng(0)

    def wandering(correlation):
        return lfilter([(1 - correlation**2) ** 0.5], [1, -correlation], rng.normal(size=(4, 1000)))

    table = mixed(subjects=4, trials=5)
    table.loc[3, "y"] = 9
    values = {"b_Intercept": 0.3 * wandering(0.9), "b_x": 0.3 * wandering(-0.3)}
    values["sigma"] = 1.5 * np.exp(0.15 * wandering(0.5))
    with pytest.warns(StangenWarning, match="Pareto k"):
        found = made_up("y ~ x", table, values, chains=4, draws=1000).loo().pointwise[:5]
    assert_allclose(
        found["elpd"], [-1.447213, -1.4582, -1.483884, -49.627179, -1.371849], atol=1e-5
    )
    assert_allclose(
        found["pareto_k"], [-0.0903, -0.059644, -0.030693, 4.554767, 0.010959], atol=1e-5
    )


@quiet
@pytest.mark.parametrize("by", [None, "subject"])
def test_a_weighted_row_is_left_out_with_all_its_repeats(by):
    table = TABLE.assign(w=np.resize([0, 1, 3], len(TABLE)), row=TABLE.index)
    weighted = linear(table, text="y | weights(w) ~ x", draws=500).loo(by=by)
    repeated = linear(table.loc[table.index.repeat(table.w)], draws=500).loo(by=by or "row")
    assert weighted.pointwise.index.tolist() == repeated.pointwise.index.tolist()
    assert_allclose(weighted.pointwise, repeated.pointwise, atol=1e-6)
    assert weighted.se == pytest.approx(repeated.se)
    assert ("all of its weight" in str(weighted)) == (by is None)


def linear(table, slope=0.5, text="y ~ x", **options):
    return made_up(text, table, {"b_x": slope, "sigma": 1.5}, spread=0.01, **options)


@quiet
@pytest.mark.parametrize("by", [None, "subject"])
@pytest.mark.parametrize(
    "rearrange",
    [
        lambda table: table,
        lambda table: table.sample(frac=1, random_state=1),
        lambda table: table.sample(frac=1, random_state=1, ignore_index=True).assign(z=0),
    ],
)
def test_compare_pairs_the_same_observations(rearrange, by):
    poor, good = linear(TABLE, -1), linear(TABLE)
    gaps = poor.loo(by=by).pointwise["elpd"] - good.loo(by=by).pointwise["elpd"]
    table = stangen.compare({"poor": poor, "good": linear(rearrange(TABLE))}, by=by)
    assert table.index.tolist() == ["good", "poor"]
    assert_allclose(table["elpd_diff"], [0, gaps.sum()])
    assert_allclose(table["se_diff"], [0, gaps.std() * np.sqrt(len(gaps))])


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("y ~ x", "y2 ~ x", "one scores y, the other y2"),
        ("y ~ x", "y ~ x + gappy", "one scores 54 rows, the other 53"),
        ("rt ~ x", "log(rt) ~ x", "the values of 'rt'"),
        ("y ~ x", "y | weights(size) ~ x", "the weights of 'y'"),
        ("y ~ x", "y | cens(flag) ~ x", "the censoring of 'y'"),
        ("count | poisson ~ x", "count | gaussian ~ x", "a probability where the other"),
        ("rt | wiener + dec(side) ~ x", "rt | lognormal ~ x", "one scores rt and side"),
        ("choice ~ gappy", "choice ~ holey", "cannot be matched"),
    ],
)
def test_fits_of_different_data_are_refused(first, second, message):
    one, another = TABLE.index[TABLE.choice == 1][:2]
    table = TABLE.assign(gappy=TABLE.z.drop(one), holey=TABLE.z.drop(another))
    with pytest.raises(StangenError, match=message):
        stangen.compare({"a": made_up(first, table), "b": made_up(second, table)})


@quiet
def test_shuffled_rows_that_nothing_identifies_are_refused():
    other = TABLE[["choice", "z"]].sample(frac=1, random_state=0, ignore_index=True)
    fits = {"x": made_up("choice ~ x", TABLE[["choice", "x"]]), "z": made_up("choice ~ z", other)}
    with pytest.raises(StangenError, match="cannot be matched"):
        stangen.compare(fits)


@quiet
def test_families_that_number_the_same_levels_differently_compare():
    labelled = "side ~ categorical(softmax(left=0, right=bias + beta*x))"
    texts = {"binary": "side ~ x", "softmax": labelled}
    fits = {name: made_up(text, TABLE, spread=1e-6) for name, text in texts.items()}
    assert_allclose(stangen.compare(fits)[["elpd_diff", "se_diff"]], 0, atol=1e-4)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.loo(by="subjects"), "Did you mean 'subject'"),
        (lambda fit: fit.loo(by="n"), "has one level"),
        (lambda fit: fit.loo(by="lab"), "'lab' is missing on rows"),
        (lambda fit: fit.thinned(10).loo(), "at least 100 draws"),
        (lambda fit: stangen.compare([fit, fit]), "a dict of two or more"),
        (lambda fit: stangen.compare({"a": fit, "b": fit.model}), "'b' is a Model, not a fit"),
    ],
)
def test_mistakes_are_explained(ask, message):
    with pytest.raises(StangenError, match=message):
        ask(linear(with_gaps(TABLE, "lab")))


def test_arviz_finds_the_same_loo_in_the_extended_idata():
    table = with_gaps(TABLE, "y")
    fit, kept = linear(table, draws=500), table.dropna()
    idata = fit.extend_idata()
    assert idata is fit.idata
    theirs = arviz().loo(idata, pointwise=True)
    assert_allclose(theirs.pareto_k, fit.loo().pointwise["pareto_k"], atol=0.1)
    pointwise = theirs.loo_i if hasattr(theirs, "loo_i") else theirs.elpd_i
    assert_allclose(pointwise, fit.loo().pointwise["elpd"], atol=1e-3)
    intercept, slope, sigma = by_row(fit, "b_Intercept", "b_x", "sigma")
    mean = intercept + slope * kept.x.to_numpy()
    assert_allclose(idata.log_likelihood["y"], stats.norm.logpdf(kept.y, mean, sigma))
    assert_allclose(idata.observed_data["y"], kept.y)
    assert float((idata.posterior_predictive["y"] - mean).std()) == pytest.approx(1.5, rel=0.02)
