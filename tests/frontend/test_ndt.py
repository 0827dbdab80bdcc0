"""A formula for the non-decision time compares times, unless a ceiling is written."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from stangen import Model, StangenError

TIMES = pd.DataFrame({"cond": ["easy", "easy", "hard", "hard"], "rt": [0.4, 0.5, 0.8, 1.1]})
REST = {"b_Intercept": 0, "sigma": 1, "b_ndt_cond[hard]": 0}


def test_no_effect_means_equal_times():
    model = Model("rt | shifted_lognormal ~ 1; ndt ~ cond", TIMES)
    found = model.log_likelihood(REST | {"ndt": 0.3})
    assert found == pytest.approx(stats.lognorm(1, 0.3).logpdf(TIMES.rt))


@pytest.mark.parametrize(
    ("ceiling", "columns"), [("fastest", {}), ("fastest()", {}), ("fastest()", {"fastest": 9})]
)
def test_a_written_ceiling_is_each_cells_fastest_response(ceiling, columns):
    text = f"rt | shifted_lognormal ~ 1; logit(ndt/{ceiling}) ~ cond"
    found = Model(text, TIMES.assign(**columns)).log_likelihood(REST | {"logit_ndt": 0})
    assert found == pytest.approx(stats.lognorm(1, [0.2, 0.2, 0.4, 0.4]).logpdf(TIMES.rt))


@pytest.mark.parametrize("options", ["weights=cbind(w1, w2)", "weights=cbind(w1, w2), scale=FALSE"])
def test_the_weights_of_members_make_no_cells(options):
    table = TIMES.assign(other="all", w1=[0.1, 0.2, 0.3, 0.4], w2=0.5)
    text = f"rt | shifted_lognormal ~ 1; logit(ndt/fastest) ~ 1 + (1 | mm(cond, other, {options}))"
    assert "fastest(rt, cond, other)*" in str(Model(text, table))


@pytest.mark.parametrize(
    ("term", "slope"),
    [
        ('lag(cond, start="easy")', 'b_ndt_lag(cond,start="easy")[hard]'),
        ("factor(lag(block, start=1))", "b_ndt_lag(block,start=1)[2]"),
    ],
)
def test_a_lagged_column_makes_no_cells(term, slope):
    text = f"rt | shifted_lognormal ~ 1; logit(ndt/fastest) ~ {term}; sequence trial"
    model = Model(text, TIMES.assign(trial=range(4), block=[1, 1, 2, 3]))
    found = model.log_likelihood({"b_Intercept": 0, "sigma": 1, "logit_ndt": 0, slope: 0})
    assert found == pytest.approx(stats.lognorm(1, 0.2).logpdf(TIMES.rt))


def test_a_computed_factor_cannot_make_each_row_a_cell():
    table = TIMES.assign(x=[-2, -1, 1, 2])
    with pytest.raises(StangenError, match="for each value of 'x'"):
        Model("rt | shifted_lognormal ~ 1; logit(ndt/fastest) ~ factor(x > 0)", table)


def test_only_a_time_has_a_fastest_response():
    with pytest.raises(StangenError, match="not a non-decision time"):
        Model("rt | shifted_lognormal ~ 1; logit(sigma/fastest()) ~ cond", TIMES)


@pytest.mark.parametrize("formula", ["ndt ~ cond", "ndt ~ 1 + (1 | cond)"])
def test_a_floor_within_one_cell_is_refused(formula):
    times = np.random.default_rng(0).lognormal(-1, 0.5, 60) + 0.2
    table = {"cond": ["easy"] * 30 + ["hard"] * 30, "rt": [*times[:30], *times[30:].clip(0.6)]}
    with pytest.raises(StangenError, match="for cond hard tie at the fastest"):
        Model(f"rt | shifted_lognormal ~ 1; {formula}", table)
