"""The pilot's short cuts give the numbers of the long way."""

import numpy as np
import pandas as pd
import pytest

import stangen
from stangen.optimize import candidates
from stangen.optimize.factoring import factorized, summed


def pilot_of(text, table):
    return stangen.Model(text, table).compiled.planner.pilot


@pytest.mark.filterwarnings("ignore:Dropped 10")
def test_merged_binomial_rows_change_the_log_posterior_by_a_constant():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"x": rng.integers(-2, 3, 200), "g": rng.choice(list("abcd"), 200)})
    table["n"] = rng.integers(0, 9, 200)
    table["k"] = rng.binomial(table["n"], 0.4).astype(float)
    table.loc[:9, "k"] = np.nan
    merged = pilot_of("k | trials(n) ~ x + (x | g)", table)
    # Rows with weights are not merged.
    whole = pilot_of("k | trials(n) + weights(w) ~ x + (x | g)", table.assign(w=1))
    assert (merged.margins[0].at.size, whole.margins[0].at.size) == (20, 190)
    points = [candidates.from_priors(whole, search) for search in range(4)]
    gaps = merged.log_posteriors(points) - whole.log_posteriors(points)
    assert gaps == pytest.approx(gaps[0])
    (ours, gradient), (theirs, expected) = merged.solve(points[0]), whole.solve(points[0])
    assert gradient == pytest.approx(expected, rel=1e-4, abs=1e-4)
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
