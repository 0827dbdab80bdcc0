"""Markov mixtures against sums over every path of the hidden states."""

import itertools

import numpy as np
import pandas as pd
import pytest
from agreement import Built, assert_agrees, variables
from made_up import made_up
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logsumexp

import stangen
from stangen.analysis.cross_validation.units import Units
from stangen.numeric.likelihood import log_likelihood
from stangen.optimize.pilot.curvature import moved_features
from stangen.optimize.records import Options

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

SAMPLES = ["chain", "draw"]
ORDER = "\nsequence trial | subject; m ~ 1 + z; m, b_m_z ~ normal(0, 2)\n"
TWO = "gaussian(m, sigma=0.7), gaussian(2, sigma=1)"
THREE = f"{TWO}, uniform(lower=-1, upper=1)"
VALUES = {"m": 0.2, "b_m_z": 0.5}

# Each has its text, its values, the transition matrix at x, and the start or None.
CHAINS = {
    "two": (
        f"y ~ mixture(markov(s1, s2), {TWO}); logit(s1) ~ x; params s2",
        {"logit_s1": 1.0, "b_s1_x": 0.8, "s2": 0.6},
        lambda x: [[expit(1 + 0.8 * x), expit(-1 - 0.8 * x)], [0.4, 0.6]],
        None,
    ),
    "absorbing": (
        f"y | cens(kind, end) ~ mixture(markov(s1, s2, start=p), {TWO}); params s1, p;"
        "s2 ~ constant(1)",
        {"s1": 0.7, "s2": 1, "p": 0.9},
        lambda x: [[0.7, 0.3], [0, 1]],
        [0.9, 0.1],
    ),
    "three": (
        "y | cens(kind, end) ~ mixture(markov(c(1 - a - b, a, b), c(0, 0.5, 0.5),"
        f"softmax(0, x, d)), {THREE}); params a, b; d ~ normal(0, 1)",
        {"a": 0.2, "b": 0.3, "d": 0.4},
        lambda x: [[0.5, 0.2, 0.3], [0, 0.5, 0.5], np.exp([0, x, 0.4]) / np.exp([0, x, 0.4]).sum()],
        None,
    ),
    "left_to_right": (
        "y ~ mixture(markov(c(s, (1 - s)*(x > 0), (1 - s)*(x <= 0)), c(0, s, 1 - s), c(0, 0, 1),"
        f"start=c(0.5, 0.5, 0)), uniform(lower=-1, upper=1), {TWO}); params s",
        {"s": 0.6},
        lambda x: [[0.6, 0.4 * (x > 0), 0.4 * (x <= 0)], [0, 0.6, 0.4], [0, 0, 1]],
        [0.5, 0.5, 0],
    ),
}


def small_table():
    """Sequences of 6, 4 and 1 rows, shuffled, with each kind of missing cell."""
    rng = np.random.default_rng(1)
    table = stangen.design(subject=3, trial=6).iloc[[*range(10), 12]].reset_index(drop=True)
    table[["x", "z"]] = rng.normal(size=(11, 2))
    table["y"] = [0.3, 2.5, np.nan, -0.4, 1.9, 0.1, 0.6, 3.0, 0.2, -0.7, 1.4]
    table["kind"] = [0, 2, 0, -1, 1, 0, 0, 0, 2, 0, 0]
    table["end"], table["block"] = table.y + 0.5, table.trial % 2
    table.loc[5, "z"] = table.loc[6, "x"] = np.nan
    return table.sample(frac=1, random_state=0)


def log_emissions(name, row):
    families = [stats.norm(0.2 + 0.5 * row.z, 0.7), stats.norm(2, 1)]
    flat = [stats.uniform(-1, 2)]
    families = {"three": families + flat, "left_to_right": flat + families}.get(name, families)
    if np.isnan(row.y + row.z):
        return np.zeros(len(families))
    if "cens" not in CHAINS[name][0] or not row.kind:
        return np.array([f.logpdf(row.y) for f in families])
    low, high = {-1: (-np.inf, row.y), 1: (row.y, np.inf), 2: (row.y, row.end)}[row.kind]
    with np.errstate(divide="ignore"):
        return np.log([f.cdf(high) - f.cdf(low) for f in families])


class Paths:
    """Every path of every sequence."""

    def __init__(self, name, table):
        _, _, matrix, start = CHAINS[name]
        table = table.dropna(subset="x") if name != "absorbing" else table
        self.rows, self.sequences = table.index, []
        for _, rows in table.sort_values("trial").groupby("subject"):
            moves = np.array([matrix(x) for x in rows.x])
            first = np.array(start or np.linalg.matrix_power(moves[0], 500)[0])
            paths = np.array([*itertools.product(range(len(first)), repeat=len(rows))])
            steps = np.arange(len(rows))
            prior = first[paths[:, 0]] * moves[steps[1:], paths[:, :-1], paths[:, 1:]].prod(axis=1)
            emissions = np.array([log_emissions(name, row) for row in rows.itertuples()])
            self.sequences.append((rows.index, paths, prior, emissions[steps, paths]))

    def log_likelihood(self, seen):
        return sum(
            logsumexp(emissions[:, index.isin(seen)].sum(axis=1), b=prior)
            for index, _, prior, emissions in self.sequences
        )

    def shares(self, row, seen):
        (found,) = (each for each in self.sequences if row in each[0])
        index, paths, prior, emissions = found
        weights = prior * np.exp(emissions[:, index.isin(seen)].sum(axis=1))
        return np.bincount(paths[:, index.get_loc(row)], weights) / weights.sum()


def fit_of(name, table):
    text, values, _, _ = CHAINS[name]
    return made_up(text + ORDER, table, VALUES | values, draws=2, spread=0)


def earlier(table, row):
    return table.index[table.trial < table.trial[row]]


@pytest.mark.parametrize("name", CHAINS)
def test_the_likelihood_and_memberships_are_sums_over_paths(name):
    table = small_table()
    fit, paths = fit_of(name, table), Paths(name, table)
    found = fit.log_likelihood().mean(SAMPLES).to_series()
    assert found.sum() == pytest.approx(paths.log_likelihood(table.index))
    for row in table.index:
        past = earlier(table, row)
        assert found[row] == pytest.approx(
            paths.log_likelihood([*past, row]) - paths.log_likelihood(past), abs=1e-9
        )
    membership = fit.membership()
    assert [*membership.index] == [*paths.rows]
    assert_allclose(membership, [paths.shares(row, table.index) for row in paths.rows], atol=1e-9)


@pytest.mark.parametrize("by", [None, "block", "subject", "trial"])
@pytest.mark.parametrize("name", ["two", "three"])
def test_what_is_left_out_is_given_all_else_that_was_fitted(name, by):
    table = small_table()
    fit, paths = fit_of(name, table), Paths(name, table)
    units = Units(fit.compiled, fit.data, by)
    for held in (None, np.array([0, 1])):
        rng, is_fold = np.random.default_rng(0), held is not None
        for block in units.blocks(fit.posterior, rng, among=held, together=is_fold):
            for unit, found in zip(block.units, block.for_density[0], strict=True):
                if not is_fold or unit in held:
                    rest = table.index[~np.isin(units.of_row, held if is_fold else unit)]
                    both = [*rest, *table.index[units.of_row == unit]]
                    expected = paths.log_likelihood(both) - paths.log_likelihood(rest)
                    assert found == pytest.approx(expected)


def test_a_refit_steps_through_the_rows_that_it_holds_out():
    table = small_table()
    fit, is_held = fit_of("two", table), (table.trial == 2).to_numpy()
    bound = fit.compiled.without(is_held).observed()
    scope = type(bound.scope())(bound.layout, bound.rows, fit.posterior.values)
    expected = Paths("two", table).log_likelihood(table.index[~is_held])
    assert_allclose(log_likelihood(scope).sum(axis=1), expected)


def test_a_mean_is_one_step_ahead_of_the_recorded_rows_whatever_is_set():
    table = small_table()
    fit, paths = fit_of("two", table), Paths("two", table)
    first = pd.Series({row: paths.shares(row, earlier(table, row))[0] for row in paths.rows})
    for at, z in (({}, table.z), ({"z": 3.0}, 3.0)):
        found = fit.predict(at=at).mean(SAMPLES).to_series()
        expected = first * (0.2 + 0.5 * z) + (1 - first) * 2
        assert_allclose(found, expected.reindex(found.index))
    effect = fit.contrast("y", between="z", levels=[0, 1])["mean"].item()
    assert effect == pytest.approx(0.5 * first[table.dropna().index].mean())
    assert fit.slopes("y", of="z")["mean"].item() == pytest.approx(effect)


def test_a_transition_that_is_set_applies_to_the_step_into_the_row():
    table = small_table()
    fit = fit_of("two", table)
    found = fit.predict(at={"x": 2.0}).mean(SAMPLES).to_series()[4]
    moved = table.assign(x=table.x.mask(table.index == 4, 2.0))
    share = Paths("two", moved).shares(4, earlier(table, 4))[0]
    assert found == pytest.approx(share * (0.2 + 0.5 * table.z[4]) + (1 - share) * 2)


def test_a_free_run_ignores_the_recorded_outcomes():
    table = small_table()
    text, values, _, _ = CHAINS["two"]
    fit = made_up(text + ORDER, table, VALUES | values, draws=2000, spread=0)
    paths, rows = Paths("two", table), table.dropna(subset=["x", "z"])
    first = pd.Series({row: paths.shares(row, [])[0] for row in rows.index})
    expected = first * (0.2 + 0.5 * rows.z) + (1 - first) * 2
    drawn = fit.predict(kind="response", free=True).sel(row=rows.index)
    assert (abs(drawn.mean(SAMPLES) - expected.values) < 4 * drawn.std(SAMPLES) / 4000**0.5).all()
    mean = fit.thinned(50).means("y", free=True)["mean"].item()
    assert mean == pytest.approx(expected[table.dropna().index].mean(), abs=0.01)


def test_a_simulation_reports_the_path_that_it_drew():
    text = (
        "y ~ mixture(markov(0.9, s, start=1), gaussian(0, sigma=1), gaussian(50, sigma=1));"
        "sequence trial | subject; params s"
    )
    design = stangen.design(subject=100, trial=60).sample(frac=1, random_state=0)
    table = stangen.Model(text, design).simulate({"s": 0.7}, seed=1)
    path = pd.Series(table.attrs["components"]["y"])
    assert (path == 1 + (table.y > 25)).all() and (path[table.trial == 1] == 1).all()
    path = path.sort_index().to_numpy().reshape(100, 60)
    for state, stay in ((1, 0.9), (2, 0.7)):
        stays = (path[:, 1:] == state)[path[:, :-1] == state]
        assert abs(stays.mean() - stay) < 4 * np.sqrt(stay * (1 - stay) / stays.size)


@pytest.mark.parametrize("name", CHAINS)
def test_stan_has_the_same_density(name):
    text, table = CHAINS[name][0] + ORDER, small_table()
    assert_agrees(stangen.Model(text, table, optimize=False), points=2)
    model = stangen.Model(text, table, parameterization="noncentered")
    model.compiled.planner.modes = stangen.Model(text, table, optimize=False).compiled.planner.modes
    built = assert_agrees(model, Options(generate=("log_lik",)), points=2)
    point = built.point(0)
    expected = model.log_likelihood({n: x[0] for n, x in built.values(point).items()})
    assert_allclose(variables(built.stan, point)["log_lik"].ravel(), expected, atol=1e-9)


@pytest.mark.parametrize(("optimize", "size"), [(True, 20_001), (False, 301)])
def test_a_path_that_is_thousands_of_nats_behind_can_still_win(optimize, size):
    """The first rows favour the absorbing state, and the rest show that it was never entered."""
    text = (
        "y ~ mixture(markov(s, 1, start=0.5), gaussian(m, sigma=1), gaussian(100, sigma=1));"
        "sequence trial; params s; m ~ normal(0, 1)"
    )
    table = stangen.design(trial=size).assign(y=lambda t: np.where(t.trial < 4, 100.0, t.trial % 2))
    model = stangen.Model(text, table, parameterization="noncentered", optimize=optimize)
    expected = stats.norm.logpdf(table.y).sum() + (size - 1) * np.log(0.5) + np.log(0.5)
    assert model.log_likelihood({"m": 0, "s": 0.5}).sum() == pytest.approx(expected, rel=1e-12)
    built = Built(model)
    gradient = built.stan.log_prob_grad(np.zeros(2))[1]
    assert_allclose(sorted(gradient), sorted([(size - 1) / 2, table.y.sum()]), rtol=1e-8)


def test_rescaled_probabilities_lose_nothing_to_extreme_densities():
    """Each family in turn is thousands of nats behind, or rules the row out."""
    text = (
        "y ~ mixture(markov(s1, s2, start=1), gaussian(m, sigma=1), uniform(lower=90, upper=110));"
        "sequence trial; m, logit(s1), logit(s2) ~ normal(0, 1)"
    )
    y = np.resize([100.0, 100, 0, 1, 100, 0, 0], 5001)
    built = Built(stangen.Model(text, {"trial": range(5001), "y": y}, parameterization="centered"))
    points = np.array([[0.0, 0, 0], [40, 40, 40], [-30, 2, -30]])
    found, gradients = zip(*map(built.stan.log_prob_grad, points), strict=True)
    assert_allclose(np.diff(found), np.diff([*map(built.evaluator, points)]), rtol=1e-10)
    assert np.isfinite(gradients).all()


def test_the_pilot_has_the_likelihoods_gradient():
    table = small_table()
    fit = fit_of("two", table)
    (margin,), values = fit.compiled.planner.pilot.margins, fit.posterior.values
    (features,) = moved_features([margin], {name: x[:1] for name, x in values.items()})
    total = margin.log_likelihood(features).sum()
    assert total == pytest.approx(Paths("two", table).log_likelihood(table.index))
    gradient = margin.derivatives(features[:, 0])[0]
    for row, feature in np.ndindex(gradient.shape):
        moved = features.copy()
        moved[feature, 0, row] += 1e-6
        slope = (margin.log_likelihood(moved).sum() - total) / 1e-6
        assert gradient[row, feature] == pytest.approx(slope, abs=1e-4)


def test_what_the_chain_is_filtered_from_is_no_predictor():
    missed = "rt | dec(side) + cens(late) ~ mixture(markov(0.9, 0.8), wiener(m), wiener(0))"
    assert "markov_forward" in stangen.compile(missed + ORDER)
    table = small_table().assign(kind=lambda t: 1 * (t.y > 2), y=lambda t: t.y.clip(upper=2))
    chain = f" ~ mixture(markov(0.9, 0.8), {TWO}){ORDER}"
    with pytest.raises(stangen.StangenError, match="censored"):
        made_up(f"y | cens(kind){chain}", table).check(by="kind", draws=2)
    scaled = made_up(f"scale(y){chain}", table, draws=2)
    assert scaled.predict(kind="response", free=True).notnull().any()
    with pytest.raises(stangen.StangenError, match="cannot be turned back"):
        scaled.means("y", free=True)


def test_plain_entries_of_a_row_are_on_a_simplex():
    model = stangen.Model(CHAINS["three"][0] + ORDER, small_table())
    assert model.compiled.parameters["a"].simplex.names == ("a", "b")
    assert "markov(c(1 - a - b, a, b), c(0, 0.5, 0.5), " in str(model)


def test_a_missing_predictor_of_a_transition_is_counted():
    with pytest.warns(stangen.StangenWarning, match="hidden state of 'y' stays as it was on 1 row"):
        stangen.Model(CHAINS["two"][0] + ORDER, small_table())


ROWS = "c(0.2, 0.3, 0.5), c(0.2, 0.3, 0.5)"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"y ~ mixture(markov(0.9, 1), {TWO})", "never gets from family 2 to family 1"),
        (f"y ~ mixture(markov(0.9, s), {TWO}); s ~ constant(1)", "no stationary start"),
        (f"y ~ mixture(markov(0.9, 1.2), {TWO})", "cannot be 1.2"),
        (f"y ~ mixture(markov(0.9, x), {TWO})", "can have an entry below 0"),
        (f"y | per(subject) ~ mixture(markov(0.9, 0.9), {TWO})", "does not take per"),
        (f"y ~ mixture(markov(0.9), {TWO})", "wrong number of arguments"),
        (f"y ~ mixture(markov(0.9, 0.9), 0.1, {THREE})", "stands alone"),
        (f"y ~ mixture(markov(0.9, 0.9, 0.9), {THREE})", "must list 3 probabilities"),
        (f"y ~ mixture(markov(c(a, b, d), {ROWS}), {THREE}); params a, b, d", "do not add up"),
        (f"y ~ mixture(markov(c(a, a^2, 0.1), {ROWS}), {THREE}); params a", "does not add up"),
        (f"y ~ mixture(markov(c(1 - 2*a, a, a), {ROWS}), {THREE}); params a", "below 0"),
    ],
)
def test_what_is_no_chain_is_refused(text, words):
    with pytest.raises(stangen.StangenError, match=words):
        stangen.Model(text + ORDER, small_table())


def test_it_needs_a_sequence():
    with pytest.raises(stangen.StangenError, match="needs the order of trials"):
        stangen.Model(f"y ~ mixture(markov(0.9, 0.9), {TWO}); m ~ z", small_table())
