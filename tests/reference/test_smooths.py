"""Smooths imply the curves of brms and mgcv, and splines have R's columns. See smooths.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import made_up
from numpy.testing import assert_allclose

import stangen

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

CASES = json.loads((Path(__file__).parent / "smooths.json").read_text("utf-8"))
NEW = pd.DataFrame(
    {
        "x": [-3, 0.5, 2, 4.4, 8, 13],
        "z": [0, -2.5, 1, 2, 5, 4],
        "w": [1, 2, 1.5, 3, -1, 1],
        "f": [*"abcabc"],
        "o": [*"abcabc"],
    }
)


def made(rows):
    i = np.arange(1, rows + 1)
    x, z, w = (i * np.sqrt(n) % 1 for n in (2, 3, 5))
    table = pd.DataFrame({"x": 9 * x**1.5, "z": 4 * z - 1, "w": 1 + w}).round(4)
    f, y = np.array([*"abc"])[i % 3], np.sin(table.x) * table.w + table.z**2 / 3 + np.cos(7 * i)
    return table.assign(f=f, o=pd.Categorical(f, ordered=True), y=y)


def columns(right, table):
    """What each coefficient and weight adds to a prediction, on the fitted rows and on new ones."""
    model = stangen.Model(f"y ~ {right}", table)
    own = [v for v in model.compiled.layout.variables if v.role in ("coefficient", "weight")]
    names = [name for variable in own for name in variable.entries if name != "sigma"]
    draws = dict(zip(names, np.eye(len(names)), strict=True))
    fit = made_up(model.text, table, draws, chains=1, draws=len(names))
    return model, names, [fit.predict(rows).to_numpy()[0].T for rows in (None, NEW)]


@pytest.mark.parametrize(
    "case", [c for c in CASES if "brms" in c], ids=lambda c: f"{c['right']}-{c['rows']}"
)
def test_the_curve_is_that_of_brms_and_mgcv(case):
    table = made(case["rows"]).sample(frac=1, random_state=0)
    model, names, (fitted, new) = columns(case["right"], table)
    parameters = model.compiled.parameters
    sds = {name: 3 + j for j, name in enumerate(n for n in parameters if n.startswith("sds_"))}
    penalty = [sum(1 / sds[sd] for sd in parameters[name].hyperparameters) for name in names]
    weights = np.linalg.lstsq(
        np.vstack([fitted, np.diag(penalty)]), np.append(table.y, np.zeros(len(names)))
    )[0]
    for tool in case.keys() & {"brms", "mgcv"}:
        assert_allclose(new @ weights, case[tool], rtol=1e-6, atol=1e-6, err_msg=tool)


@pytest.mark.parametrize("case", [c for c in CASES if "columns" in c], ids=lambda c: c["right"])
def test_a_spline_has_rs_columns(case):
    _, _, (_, new) = columns(f"0 + {case['right']}", made(90))
    assert_allclose(new, case["columns"], rtol=1e-8, atol=1e-9)
