"""The pilot's short cuts give the numbers of the long way."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import stangen
from stangen.optimize.modes import candidates
from stangen.optimize.modes.search import find_modes
from stangen.optimize.pilot import linearization
from stangen.optimize.pilot.axes import own_axes
from stangen.optimize.pilot.factoring import factorized, summed


def pilot_of(text, table):
    return stangen.Model(text, table).compiled.planner.pilot


def cells_table():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"x": rng.integers(-2, 3, 200), "g": rng.choice(list("abcd"), 200)})
    table["n"], table["side"] = rng.integers(1, 3, 200), rng.integers(0, 2, 200)
    table["k"] = rng.binomial(table["n"], 0.4).astype(float)
    table["rt"], table["share"] = 0.3 + rng.gamma(3, 0.2, 200), rng.normal(0.6, 0.4, 200).clip(0, 1)
    table.loc[:9, "k"] = np.nan
    return table.assign(trial=range(200))


@pytest.mark.filterwarnings("ignore:Dropped 10")
@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("k | trials(n) ~ x + (x | g)", 40),
        ("k | weights(n) + cens(side) ~ poisson(exp(m)); m ~ x + (1 | g)", 20),
        ("share | ordered_beta ~ x + (1 | g)", 20),
        ("rt | dec(side) ~ wiener(v); v ~ x", 10),
        ("rt | trunc(lb=0.1*n) ~ lognormal(m); m ~ 1 + (1 | g)", 8),
        ("rt ~ mixture(w, gaussian(m1), lognormal(m2)); params w, m1, m2", 1),
        ("rt ~ lag(side, start=0) + (1 | g); sequence trial | g", 8),
    ],
)
def test_rows_in_cells_give_what_each_row_gives(text, cells, monkeypatch):
    merged = pilot_of(text, cells_table())
    monkeypatch.setattr("stangen.optimize.pilot.tallies.argument_cells", lambda *_: None)
    whole = pilot_of(text, cells_table())
    assert merged.margins[0].at.size == cells and whole.margins[0].at.size >= 190
    points = [candidates.from_priors(whole, search) for search in range(4)]
    assert merged.log_posteriors(points) == pytest.approx(whole.log_posteriors(points), rel=1e-12)
    assert merged.solve(points[0])[1] == pytest.approx(whole.solve(points[0])[1], 1e-4, 1e-4)
    mode = find_modes(whole)[0].point
    ours, theirs = merged.solve(mode)[0], whole.solve(mode)[0]
    assert ours.population_sds == pytest.approx(theirs.population_sds, rel=0.01)


def test_many_options_are_differentiated_along_the_few_axes_that_parameters_move(monkeypatch):
    rng, table = np.random.default_rng(1), stangen.design(subject=3, trial=40)
    table = table.assign(arm=rng.integers(1, 9, 120), reward=rng.random(120))
    pilot = pilot_of(
        """arm ~ categorical(softmax(beta*q)); sequence trial | subject
        state q[arm] = 0 -> q[arm] + alpha*(reward - q[arm])
        logit(alpha), log(beta) ~ 1 + (1 | subject)""",
        table,
    )
    point = find_modes(pilot)[0].point
    point = replace(point, population=point.population + 0.1)
    assert pilot._linearize([point])[0].hessian.shape == (120, 2, 2)
    ours, gradient = pilot.solve(point)
    monkeypatch.setattr(linearization, "spanning", lambda own, slopes: (own_axes(own), slopes))
    theirs, expected = pilot.solve(replace(point))
    assert gradient == pytest.approx(expected, rel=1e-3, abs=1e-4)
    assert ours.population_covariance == pytest.approx(theirs.population_covariance, rel=0.01)


def test_a_point_is_scored_anew_under_other_priors():
    table = {"y": [0.1, 1.2, 1.9, 3.3], "x": [0, 1, 2, 3]}
    pilot = pilot_of("y ~ x; b_x ~ normal(0, 5)", table)
    point = candidates.from_priors(pilot, 0)
    before, stronger = pilot.log_posterior(point), pilot.with_prior_powers({"b_x": 100})
    assert stronger.log_posterior(point) == pytest.approx(stronger.log_posteriors([point])[0])
    assert stronger.log_posterior(point) < before


@pytest.mark.parametrize("size", [1, 7, 150])
def test_small_and_large_matrices_are_factorized_alike(size):
    rng = np.random.default_rng(size)
    root = rng.standard_normal((size, size + 3))
    matrix, right = root @ root.T, rng.standard_normal((size, 2))

    def in_halves(matrix):
        rows, columns = np.tile(np.indices(matrix.shape).reshape(2, -1), 2)
        return matrix[rows, columns] / 2, rows, columns

    factors = factorized(summed(in_halves(matrix), size), size)
    assert factors.solve(right) == pytest.approx(np.linalg.solve(matrix, right))
    assert factors.log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1])
    indefinite = matrix - 1.5 * np.linalg.eigvalsh(matrix)[0] * np.eye(size)
    assert factorized(in_halves(indefinite), size) is None
    assert factorized(in_halves(matrix * np.nan), size) is None


@pytest.mark.parametrize("design", ["crossed", "nested", "two members"])
def test_eliminating_the_largest_group_gives_the_whole_matrixs_factors(design):
    rng, rows = np.random.default_rng(1), np.arange(900)
    level = rng.integers(150, size=900)
    slopes = np.zeros((900, 421))
    slopes[rows, 2 * level], slopes[rows, 2 * level + 1], slopes[:, -1] = 1, rng.random(900), 1
    slopes[rows, 300 + (level % 120 if design == "nested" else rng.integers(120, size=900))] = 1
    slopes[rows, 2 * level[::-1]] += design == "two members"
    matrix, right = slopes.T @ slopes + np.eye(421), rng.normal(size=(421, 2))
    places = np.nonzero(matrix)
    found = factorized((matrix[places], *places), 421, (150, 2))
    assert found.solve(right) == pytest.approx(np.linalg.solve(matrix, right))
    assert found.solve(right[:, 0]) == pytest.approx(np.linalg.solve(matrix, right[:, 0]))
    assert found.log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1])
    for place in (0, 350):
        spoiled = matrix - 1e3 * np.diag(np.arange(421) == place)
        assert factorized((spoiled[places], *places), 421, (150, 2)) is None


def test_a_shared_correlation_starts_near_its_value_and_on_its_scale():
    truth = {"rescor__a__b": -0.5, "rescor__a__c": 0.3, "rescor__b__c": 0.0}
    others = {f"b_{name}_Intercept": 0.2 for name in "abc"} | {"sigma_a": 1.0, "sigma_b": 2.0}
    text = "a | gaussian ~ 1; b | gaussian ~ 1; c | bernoulli ~ 1; copula(a, b, c)"
    table = stangen.Model(text, stangen.design(trial=5000)).simulate(truth | others, seed=1)
    compiled = stangen.Model(text, table).compiled
    program, planner = compiled.program(), compiled.planner
    for point in planner.starts(4, seed=1):
        factor = program.start(point, None)["L_rescor"]
        np.testing.assert_allclose(
            (factor @ factor.T)[np.triu_indices(3, 1)], [*truth.values()], 0, 0.12
        )
    # A binary value tells about 2 / pi of its score.
    guesses = program.variances(planner.variances)
    first = sum(len(each.unconstrained()) for each in program.program.sampled[:2])
    expected = np.array([1, np.pi / 2, np.pi / 2]) / 5000
    np.testing.assert_allclose(guesses[first : first + 3], expected, 0.05)
