"""Shrinkage priors, and priors at the predictors' means, give brms's posterior density."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stangen
from stangen.numeric.likelihood import log_likelihood
from stangen.numeric.priors import log_priors
from stangen.numeric.states import TableScope

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

HERE = Path(__file__).parent
TABLE = pd.read_csv(HERE / "table.csv")
BRMS = json.loads((HERE / "priors.json").read_text())


@pytest.mark.parametrize("text", BRMS)
def test_the_posterior_density_is_brms(text):
    compiled, points = stangen.Model(text, TABLE).compiled, BRMS[text]
    values = {name: np.array([p["values"][name] for p in points]) for name in points[0]["values"]}
    ours = log_likelihood(TableScope(compiled.layout, compiled.bound.rows, values)).sum(axis=1)
    ours += sum(log_priors(compiled.layout, compiled.parameters, values).values())
    assert np.ptp(ours - [point["log_density"] for point in points]) < 1e-6
