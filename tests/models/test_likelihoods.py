"""Each example model means what a plain loop says, in the evaluator and in Stan."""

import numpy as np
import pytest
from agreement import assert_agrees
from models.cases import CASES, FOLDER
from models.loops import by_row

import stangen

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


def test_every_model_file_has_a_case():
    assert sorted(case.name for case in CASES) == sorted(p.stem for p in FOLDER.glob("*.stangen"))


@each_case
def test_the_likelihood_is_the_loops(case):
    table, truth = case.ragged()
    found = stangen.Model(case.text, table).log_likelihood(truth)
    assert np.count_nonzero(found) > len(table) / 2
    np.testing.assert_allclose(found, by_row(case.loop, table, truth), atol=1e-7)


@pytest.mark.thorough
@each_case
def test_stan_has_the_same_density(case):
    assert_agrees(stangen.Model(case.text, case.ragged()[0]), points=2)
