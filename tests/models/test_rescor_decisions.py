"""Correlations that depend on a margin's decision, as between errors and correct responses."""

import math

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees
from made_up import made_up
from models.loops import first_passage
from numpy.testing import assert_allclose
from scipy import integrate, stats

import stangen
from stangen import StangenError

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

PAIR = "rescor__c__rt"
TEXT = """
c ~ gaussian(m, sigma=1)
rt | dec(d) ~ wiener(v*side, bs=1.4, ndt=0.2, bias=0.4)
m, v ~ normal(0, 1)
copula(c, rt)
rescor ~ correct
correct = d == (side > 0)
"""
VALUES = {"m": 0.2, "v": 0.5, f"fisher_{PAIR}": 0.4, f"b_{PAIR}_correct": -1.1}
RHO = {False: math.tanh(0.4), True: math.tanh(-0.7)}
TABLE = pd.DataFrame(
    {
        "side": [1, 1, -1, -1, 1, -1],
        "d": [1, 0, 1, 0, 1, np.nan],
        "rt": [0.5, 0.9, 0.35, 1.6, 0.7, 0.6],
        "c": [-0.4, 1.3, 0.1, -1.5, np.nan, 0.8],
    }
)


def row_log_likelihood(row):
    def density(t):
        return math.exp(first_passage(t - 0.2, row.d, 0.5 * row.side, 1.4, 0.4))

    if math.isnan(row.d):
        return 0
    if math.isnan(row.c):
        return math.log(density(row.rt))
    below, above = (integrate.quad(density, *ends)[0] for ends in ((0.201, row.rt), (row.rt, 10)))
    score, rho = stats.norm.ppf(below / (below + above)), RHO[row.d == (row.side > 0)]
    partner = stats.norm(0.2 + rho * score, math.sqrt(1 - rho**2))
    return math.log(density(row.rt)) + partner.logpdf(row.c)


@pytest.mark.parametrize("optimize", [False, pytest.param(True, marks=pytest.mark.thorough)])
def test_the_likelihood_is_a_plain_loops(optimize):
    model = stangen.Model(TEXT, TABLE, optimize=optimize)
    expected = [row_log_likelihood(row) for row in TABLE.itertuples()]
    assert_allclose(model.log_likelihood(VALUES), expected, atol=1e-6)
    assert_agrees(model, points=2)


def test_a_simulated_row_has_the_correlation_of_its_own_decision():
    recorded = stangen.design(side=[-1, 1], t=4000).assign(d=[0, 1] * 4000, rt=0.5, c=0.0)
    drawn = stangen.Model(TEXT, recorded).simulate(VALUES, seed=1)
    for (side, d), rows in drawn.groupby(["side", "d"]):
        scores = stats.norm.ppf((rows.rt.rank() - 0.5) / len(rows))
        assert np.corrcoef(scores, rows.c)[0, 1] == pytest.approx(RHO[d == (side > 0)], abs=0.08)
        assert stats.kstest(rows.c - 0.2, "norm").pvalue > 0.001


def test_results_give_the_correlation_of_errors_and_of_correct_responses():
    fit = made_up(TEXT, TABLE, VALUES, spread=0)
    by_cell = fit.means(PAIR, by=["side", "d"])["mean"]
    assert_allclose(by_cell, [RHO[True], RHO[False], RHO[False], RHO[True]])
    difference = fit.contrast(PAIR, between="d", at={"side": 1})["mean"]
    assert_allclose(difference, RHO[True] - RHO[False])
    assert_allclose(fit.means("c")["mean"], 0.2)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("dec(d)", "dec(d) + cens(late)", "unknown where 'rt' is censored"),
        ("v*side", "v*side + c", "'d' on the same row, which follows from 'c'"),
        ("~ correct", "~ correct + rt", "'rt' on the same row, which is one"),
        ("(c, rt)", "(c, rt, u); u | wiener + dec(e) ~ 1; rescor__c__u ~ e", "only one margin's"),
        ("correct = d == (side > 0)", "", "Define it in the model"),
    ],
)
def test_refusals(old, new, words):
    table = stangen.Model(TEXT, stangen.design(side=[-1, 1], t=40)).with_levels({"d": [0, 1]})
    table = table.simulate(VALUES, seed=1).assign(late=0, u=0.5, e=1)
    if not new:
        table["correct"] = table.d == (table.side > 0)
    with pytest.raises(StangenError, match=words):
        stangen.Model(TEXT.replace(old, new), table)
