"""The confidence model is a distribution, and with no correlation it is its margins."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

from stangen import Model

TEXT = (Path(__file__).parents[2] / "examples/models/confidence.stangen").read_text("utf-8")
MARGINS = {
    "alpha": 0.1,
    "noise": 1,
    "lapse": 0.05,
    "rt0": -0.5,
    "rt1": 0.5,
    "sigma_rt": 0.4,
    "ndt_rt": 0.2,
    "c0": 0.3,
    "c1": -1,
    "c2": 0.8,
    "c3": -0.5,
    "phi_confidence": 6,
    "cutpoint_confidence[1]": -1.5,
    "cutpoint_confidence[2]": 1,
}
PAIRS = ["rescor__choice__rt", "rescor__choice__confidence", "rescor__rt__confidence"]


def grid():
    """Every kind of row, with the weights of a quadrature over both continuous outcomes."""
    logs, logits = np.linspace(-3, 2.6, 50), np.linspace(-14, 14, 90)
    inside = special.expit(logits)
    widths = inside * (1 - inside) * (logits[1] - logits[0])
    times = pd.DataFrame({"rt": 0.2 + np.exp(logs), "a": np.exp(logs) * (logs[1] - logs[0])})
    ratings = pd.DataFrame({"confidence": [0, *inside, 1], "b": [1, *widths, 1]})
    table = pd.DataFrame({"choice": [0, 1]}).merge(times, "cross").merge(ratings, "cross")
    return table.assign(stimulus=0.4, weight=table["a"] * table["b"])


@pytest.mark.parametrize("correlations", [(0.3, -0.5, -0.6), (0.8, 0.7, 0.8)])
def test_it_sums_and_integrates_to_one(correlations):
    # The second outcome's formula sees the first, which shifts its margin but keeps the total.
    table = grid()
    found = Model(TEXT, table).log_likelihood(MARGINS | dict(zip(PAIRS, correlations, strict=True)))
    assert np.exp(found) @ table["weight"] == pytest.approx(1, abs=1e-4)


def test_with_no_correlation_it_is_the_sum_of_its_margins():
    table, separate = grid(), TEXT.replace("copula(choice, rt, confidence)", "")
    joint = Model(TEXT, table).log_likelihood(MARGINS | dict.fromkeys(PAIRS, 0))
    assert_allclose(joint, Model(separate, table).log_likelihood(MARGINS), atol=1e-6)
