"""At a point mass of one family of a mixture, another's density counts for nothing."""

import numpy as np
import pandas as pd
import pytest
from agreement import Built
from made_up import made_up
from numpy.testing import assert_allclose
from scipy import stats

import stangen

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

Y = np.array([0, 0.5, 0.2, 0.7, 1, 0.4])
TABLE = pd.DataFrame({"y": Y, "z": Y[::-1], "g": list("aabbcc"), "t": range(6), "low": 0.0})
HURDLE = "hurdle_gamma(mu=1, shape=2, hu=0.3)"
INFLATED = "zero_one_inflated_beta(mu=0.5, phi=2, zoi=0.6, coi=0.25)"
NORMAL = "gaussian(mu=0.5, sigma=0.3)"
OF_HURDLE = np.where(Y == 0, 0.3, 0.7 * stats.gamma.pdf(Y, 2, scale=0.5))
OF_INFLATED = np.select([Y == 0, Y == 1], [0.45, 0.15], 0.4)
_NORMAL = stats.norm(0.5, 0.3)
OF_NORMAL = np.where(Y == 0, 0, _NORMAL.pdf(Y))
BETWEEN = (Y > 0) & (Y < 1)


def by_row(w):
    return w * OF_HURDLE + (1 - w) * OF_NORMAL


def by_group(w):
    return w * OF_HURDLE.reshape(3, 2).prod(1) + (1 - w) * OF_NORMAL.reshape(3, 2).prod(1)


def forward(w):
    belief, moves = np.array([0.5, 0.5]), np.array([[w, 1 - w], [0.2, 0.8]])
    for row, densities in enumerate(zip(OF_HURDLE, OF_NORMAL, strict=True)):
        belief = (belief @ moves if row else belief) * densities
    return belief.sum()


def truncated(w):
    return by_row(w) / (w + (1 - w) * _NORMAL.sf(0))


CASES = {
    f"y ~ mixture(w, {HURDLE}, {NORMAL})": by_row,
    f"y ~ mixture(w, {HURDLE}, {NORMAL}, by=g)": by_group,
    f"y ~ mixture(markov(w, 0.8, start=0.5), {HURDLE}, {NORMAL}); sequence t": forward,
    f"y | trunc(lb=0) ~ mixture(w, {HURDLE}, {NORMAL})": truncated,
    f"y | trunc(lb=low) ~ mixture(w, {HURDLE}, {NORMAL})": truncated,
    f"y ~ mixture(w, uniform(0, upper=1), {INFLATED})": lambda w: (
        w * BETWEEN + (1 - w) * OF_INFLATED
    ),
    f"y ~ mixture(w, {HURDLE}, {INFLATED})": lambda w: (
        w * OF_HURDLE * (Y != 1) + (1 - w) * OF_INFLATED
    ),
}


def check(text, table, likelihood, optimize):
    model = stangen.Model(f"{text}; w ~ beta(1, 1)", table, optimize=optimize)
    total = np.sum(np.array(model.log_likelihood({"w": 0.4})))
    assert_allclose(total, np.log(likelihood(0.4)).sum())
    built, gaps = Built(model), []
    for q in np.array([[-1.0], [0.3], [2.0]]):
        w = built.free(q)["w"].item()
        density, gradient = built.stan.log_prob_grad(q)
        assert np.isfinite(gradient).all()
        gaps.append(density - np.log(likelihood(w)).sum() - np.log(w * (1 - w)))
    assert_allclose(gaps, gaps[0], atol=1e-8)


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("text", CASES)
def test_only_point_masses_count_at_a_point_mass(text, optimize):
    check(text, TABLE, CASES[text], optimize)


@pytest.mark.parametrize("optimize", [True, False])
def test_truncation_at_one_keeps_the_point_mass_there(optimize):
    def likelihood(w):
        each = np.array([w * 0.15, (1 - w) * _NORMAL.pdf(1.2)])
        return each / (w * 0.15 + (1 - w) * _NORMAL.sf(1))

    text = f"y | trunc(lb=1) ~ mixture(w, {INFLATED}, {NORMAL})"
    check(text, pd.DataFrame({"y": [1, 1.2]}), likelihood, optimize)


def test_a_zero_belongs_to_the_family_with_the_point_mass():
    fit = made_up(f"y ~ mixture(w, {HURDLE}, {NORMAL}); w ~ beta(1, 1)", TABLE)
    assert_allclose(fit.membership().iloc[0], [1, 0])


@pytest.mark.parametrize(
    ("families", "cause"),
    [
        (f"{HURDLE}, {NORMAL}", "with a point mass at 0"),
        (f"lognormal(mu=0, sigma=1), {HURDLE}", "must have all its point masses"),
    ],
)
def test_a_copula_refuses_point_masses_that_it_would_misplace(families, cause):
    text = f"y ~ mixture(w, {families}); w ~ beta(1, 1); z ~ 1; copula(y, z)"
    with pytest.raises(stangen.StangenError, match=cause):
        stangen.Model(text, TABLE)
