"""Programs avoid what is slow on a large table, and keep their density."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees
from made_up import LEARNER

import stangen
from stangen.optimize.records import Options

RNG = np.random.default_rng(0)
ROWS = 330
TABLE = pd.DataFrame(
    {
        "f": [f"L{row % 55:02}" for row in range(ROWS)],
        "a": np.repeat(["u", "v"], ROWS // 2),
        "x": RNG.normal(size=ROWS),
        "dose": np.tile(np.repeat([0.5, 2.0, 2.0], 55), 2),
        "y": RNG.normal(size=ROWS),
        "n": RNG.poisson(1.5, ROWS),
        "choice": RNG.integers(0, 2, ROWS),
        "reward": RNG.integers(0, 2, ROWS),
        "subject": RNG.integers(0, 7, ROWS),
        "trial": RNG.permutation(ROWS),
    }
)


def model_of(text, table=TABLE):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", stangen.StangenWarning)
        return stangen.Model(text, table, parameterization="noncentered")


@pytest.mark.parametrize("terms", ["0 + a:f", "a*f", "a + x:f", "f*dose"])
def test_many_cells_are_looked_up(terms):
    gappy = TABLE.assign(f=TABLE.f.mask(TABLE.index == 3))
    model = model_of(f"y ~ {terms}; n | poisson ~ 1; b_* ~ normal(0, 1)", gappy)
    assert "matrix[N" not in model.stan_code
    assert_agrees(model, points=2)


def test_a_copula_assigns_to_no_list_of_rows():
    model = model_of("y ~ x; n | poisson ~ x; copula(y, n)")
    assert "n_floored_rows" in model.stan_code
    assert not re.search(r"(_rows|\br)\] \+?= ", model.stan_code)


def test_rows_that_step_together_are_side_by_side():
    model = model_of(LEARNER, TABLE.assign(choice=TABLE.choice.mask(TABLE.x > 1.5)))
    assert np.array_equal(model.stan_data["step_rows"], np.arange(ROWS) + 1)
    assert_agrees(model, points=2)
    assert_agrees(model, Options(threads=2), points=2)
