"""Coefficients that only their priors tell apart are accepted, and named."""

import numpy as np
import pytest

import stangen


def test_a_collinear_column_under_a_written_prior_is_named():
    x, z, y = np.random.default_rng(0).normal(size=(3, 30))
    table = {"x": x, "z": z, "total": x + z, "y": y}
    with pytest.warns(stangen.StangenWarning, match="cannot tell b_total from"):
        stangen.Model("y ~ x + z + total; b_* ~ normal(0, 1)", table)
    assert not stangen.Model("y ~ x + total; b_* ~ normal(0, 1)", table).notes
