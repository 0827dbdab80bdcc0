"""In a mixture with a contaminant, a non-decision time stays below the median response."""

import numpy as np
import pandas as pd
import pytest
import stanli
from agreement import assert_agrees, variables

import stangen
from stangen.engines import stan_json

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

TEXT = "rt | weights(w) ~ mixture(0.9, shifted_lognormal(m), uniform(lower=0, upper=4))"
TEXT += "; m ~ normal(0, 1)"
TABLE = pd.DataFrame(
    {"rt": [0.9, 0.3, 0.5, 0.1, 0.6, 1.4, 0.4, 2.0], "subject": [1, 1, 1, 1, 2, 2, 2, 2]}
)


@pytest.mark.parametrize("unit", [1, pytest.param(0.1, marks=pytest.mark.thorough)])
def test_the_median_counts_rows_by_their_weights(unit):
    table = TABLE.assign(w=[unit * w for w in (3, 1, 2, 0, 2, 3, 1, 0)])
    model = stangen.Model(TEXT, table, optimize=False)
    assert model.compiled.parameters["ndt1"].upper == pytest.approx(0.75)
    data = stan_json({"N": 8, "rt": table.rt.to_numpy(), "w": table.w.to_numpy()})
    without_data = stanli.Model(stan_code=stangen.Model(TEXT).stan_code, data=data)
    assert variables(without_data, np.zeros(3))["ndt1"] == pytest.approx(0.75 / 2)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("addition", "medians"), [("weights(w)", [0.7, 1.4]), ("subset(w > 0)", [0.5, 0.6])]
)
def test_each_subject_has_a_median_of_their_own(addition, medians):
    text = TEXT.replace("weights(w)", addition) + "; logit(ndt1/fastest) ~ (1 | subject)"
    model = stangen.Model(text, TABLE.assign(w=[3, 1, 2, 0, 2, 4, 1, 0]), optimize=False)
    (limits,) = model.compiled.layout.encoding.fastest.values()
    assert [limit for _, limit in limits] == pytest.approx(medians)
    assert "median_by_cell(rt" in assert_agrees(model, points=2).program.code
