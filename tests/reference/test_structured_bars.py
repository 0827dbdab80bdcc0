"""`gr` and `mm` beside brms. groups.py made the numbers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stangen
from stangen.numeric.populations import GroupPopulation, known_covariance

HERE = Path(__file__).parent
BRMS = json.loads((HERE / "groups.json").read_text("utf-8"))
LEVELS = ["g3", "g1", "g5", "g4", "g2"]
A = pd.DataFrame(2 * 0.6 ** np.abs(np.subtract.outer(range(5), range(5))), LEVELS, LEVELS)


@pytest.mark.parametrize("text", BRMS)
def test_the_likelihood_and_the_hierarchy_are_brmss(text):
    table, brms = pd.read_csv(HERE / "table.csv"), BRMS[text]
    table["half"] = np.where(table.g > "g2", "late", "early")
    model = stangen.Model(text, table, tables={"A": A} if "cov=" in text else None)
    assert model.log_likelihood(brms["values"]).sum() == pytest.approx(brms["log_likelihood"])

    layout, values = model.compiled.layout, {n: np.array([x]) for n, x in brms["values"].items()}
    (group,) = layout.spec.groups
    units = GroupPopulation(layout, group, values).units(values[f"r_{group.name}"])[0]
    if (covariance := known_covariance(layout, group)) is not None:
        units = np.linalg.solve(np.linalg.cholesky(covariance), units)
    np.testing.assert_allclose(units, brms["standardized"])
