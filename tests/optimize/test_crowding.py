"""Smooths with nearly as many weights as rows."""

import numpy as np
import pandas as pd
import pytest

import stangen
from stangen.numeric.states import TableScope


@pytest.mark.parametrize("text", ["y ~ s(x, z); sigma ~ s(x, k=5)", "y ~ t2(x, z); sigma ~ s(x)"])
def test_the_pilot_leaves_about_the_true_noise(text):
    rng = np.random.default_rng(1)
    x, z = rng.uniform(0, 6, (2, 30))
    sigma = 200 * np.exp(x / 6)
    data = pd.DataFrame({"x": x, "z": z, "y": rng.normal(1000 * np.sin(x), sigma)})
    planner = stangen.Model(text, data).compiled.planner
    assert planner.approximation
    values = planner.pilot.values(planner.approximation.point)
    scope = TableScope(planner.layout, planner.bound.rows, values)
    found = scope.value(planner.layout.spec.scored[0].components[0].arguments["sigma"])
    assert np.abs(np.log(found / sigma)).max() < np.log(5)
