"""Fits that a release saved open whole, and give the numbers that they gave then."""

import json
from pathlib import Path

import pandas as pd
import pytest
from fits.saved.recipe import MODELS, answers, table
from numpy.testing import assert_allclose

import stangen

FOLDER = Path(__file__).parent / "saved" / "0.1.0"


def assert_as_released(fit, name):
    expected = json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))
    found = answers(fit)
    # 0.1.0 did not print that its sampler kept a mixture's weights on the simplex.
    priors = fit.model.priors["prior"].str.removesuffix(", on the simplex w1 + w2 <= 1")
    assert priors.tolist() == expected.pop("priors")
    assert found.pop("estimates") == pytest.approx(expected.pop("estimates"), rel=1e-9)
    assert found.keys() == expected.keys()
    for key, values in expected.items():
        assert_allclose(found[key], values, rtol=1e-6, err_msg=key)
    pd.testing.assert_frame_equal(fit.model.data, table(), check_dtype=False)


@pytest.mark.parametrize("name", MODELS)
def test_a_fit_of_0_1_0_opens_and_can_be_saved_again(name, tmp_path):
    fit = stangen.load(FOLDER / f"{name}.nc")
    assert_as_released(fit, name)
    fit.save(tmp_path / "again.nc")
    assert_as_released(stangen.load(tmp_path / "again.nc"), name)
