"""Fits that a release saved open whole, and give the numbers that they gave then."""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from posterior.saved.recipe import MODELS, SINCE_FORMAT_3, answers, table

import stangen

SAVED = Path(__file__).parent / "saved"


def assert_as_released(fit, folder, name):
    expected = json.loads((SAVED / folder / f"{name}.json").read_text(encoding="utf-8"))
    found, priors = answers(fit), fit.model.priors["prior"]
    if folder == "0.1.0":
        # It did not print that its sampler kept a mixture's weights on the simplex.
        priors = priors.str.removesuffix(", on the simplex w1 + w2 <= 1")
    assert priors.tolist() == expected.pop("priors")
    assert found.pop("estimates") == pytest.approx(expected.pop("estimates"), rel=1e-9)
    assert found.keys() == expected.keys()
    for key, values in expected.items():
        assert_allclose(found[key], values, rtol=1e-6, err_msg=key)


@pytest.mark.parametrize("name", MODELS)
def test_a_fit_of_0_1_0_opens_and_can_be_saved_again(name, tmp_path):
    fit = stangen.load(SAVED / "0.1.0" / f"{name}.nc")
    fit.save(tmp_path / "again.nc")
    for each in (fit, stangen.load(tmp_path / "again.nc")):
        assert_as_released(each, "0.1.0", name)
        pd.testing.assert_frame_equal(each.model.data, table(), check_dtype=False)


@pytest.mark.parametrize(
    "name", ["regression", "states", "copula", "ndt_formula", "three_weights", "decimal_labels"]
)
def test_a_fit_in_format_2_opens(name):
    assert_as_released(stangen.load(SAVED / "format-2" / f"{name}.nc"), "format-2", name)


@pytest.mark.parametrize("name", ["regression", *SINCE_FORMAT_3])
def test_a_fit_in_format_3_opens(name):
    fit = stangen.load(SAVED / "format-3" / f"{name}.nc")
    assert_as_released(fit, "format-3", name)
    assert fit.compiled.planner.strategy.optimize == (name != "not_optimized")
