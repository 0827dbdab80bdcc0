"""Scoring by cell gives each row the log-likelihood that it has alone."""

import numpy as np
import pandas as pd
import pytest

import stangen
from stangen.numeric.cells import argument_cells
from stangen.numeric.likelihood import log_likelihood
from stangen.numeric.states import TableScope
from stangen.optimize.modes import candidates


@pytest.mark.parametrize(
    "text",
    [
        "rt | lognormal + trunc(lb=0.1*n) + cens(late) ~ x + (1 | g)",
        "rt | wiener + dec(side) + trunc(ub=9) ~ x",
        "share | ordered_beta ~ x; rt | lognormal ~ (1 | g); copula(share, rt)",
    ],
)
def test_many_draws_by_cell_score_as_one_draw_by_row(text):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({name: rng.integers(0, 2, 80) for name in ("x", "g", "n", "side", "late")})
    table["rt"], table["share"] = 0.3 + rng.gamma(3, 0.2, 80), rng.normal(0.6, 0.4, 80).clip(0, 1)
    pilot = stangen.Model(text, table).compiled.planner.pilot
    points = [candidates.from_priors(pilot, search) for search in range(8)]
    scope, *each = (
        TableScope(pilot.layout, pilot.bound.rows, pilot.stacked(some))
        for some in (points, *([point] for point in points))
    )
    assert argument_cells(scope, pilot.layout.spec.scored[0], np.arange(80))
    expected = np.concatenate([log_likelihood(alone) for alone in each])
    assert log_likelihood(scope) == pytest.approx(expected, rel=1e-12)
