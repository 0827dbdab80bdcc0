"""What an error offers for an outcome is the model that was meant."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import stangen
from stangen import StangenError

RNG = np.random.default_rng(0)


def table(r):
    y, x = RNG.normal(size=(2, 24))
    return {"y": y, "x": x, "trial": list(range(24)), "r": np.resize(r, 24).tolist()}


@pytest.mark.parametrize(
    ("values", "offered"),
    [
        ([0, 3, 25, 1], "poisson"),
        ([0.4, 1.2, 0.7], "lognormal"),
        ([412, 530, 388, 602], "lognormal"),
        ([-1.5, 0.2, 3], "gaussian"),
    ],
)
def test_a_later_outcome_is_offered_a_family_that_suits_it(values, offered):
    with pytest.raises(StangenError, match="family must be named") as error:
        stangen.Model("y ~ x; r | weights(trial) ~ x", table(r=values))
    assert f"r | {offered} + weights(trial) ~" in error.value.fix
    assert ("gaussian" in error.value.fix) == (offered == "gaussian")


@pytest.mark.parametrize("chances", [["p", "1 - p"], ["p/2", "p/2", "1 - p"]])
def test_the_hint_for_listed_probabilities_is_the_model_that_was_meant(chances):
    data, rest = table(r=list("abc")[: len(chances)]), "; p ~ beta(2, 2)"
    with pytest.raises(StangenError) as error:
        stangen.Model(f"r ~ categorical({', '.join(chances)})" + rest, data)
    (line,) = (line for line in error.value.fix.splitlines() if "categorical(" in line)
    hint = line.replace("...", "{}").format(*chances)
    found = np.exp(stangen.Model(f"r ~ {hint}" + rest, data).log_likelihood({"p": 0.2}))
    assert_allclose(found[: len(chances)], [0.2, 0.8] if len(chances) == 2 else [0.1, 0.1, 0.8])
