"""A copula finds its correlations, whatever its margins are."""

import numpy as np
import pytest
from models.cases import BY_NAME, rescor
from models.recovery import assert_recovers_population, quick_fit

import stangen

validate = pytest.mark.validate
PAIRS = {
    "count": ("a | poisson ~ x; b | gaussian ~ x", {"b_a_Intercept": 1.0}),
    "ordinal": (
        "a | cumulative ~ x; b | gaussian ~ x",
        {"cutpoint_a[1]": -1.0, "cutpoint_a[2]": 0.0, "cutpoint_a[3]": 1.5},
    ),
}


def assert_recovers(text, table, widest):
    truth, fit = table.attrs["truth"], quick_fit(text, table, draws=200)
    assert_recovers_population(fit, truth)
    assert fit.summary().filter(like="rescor__", axis=0)["sd"].max() < widest


@pytest.mark.parametrize(
    ("kind", "correlation"),
    [
        ("count", -0.8),
        *(pytest.param("count", r, marks=validate) for r in (0, 0.8)),
        *(pytest.param("ordinal", r, marks=validate) for r in (-0.8, 0, 0.8)),
    ],
)
def test_a_discrete_outcome_with_a_continuous_one(kind, correlation):
    margins, values = PAIRS[kind]
    text = f"{margins}; copula(a, b)"
    values = values | {"b_a_x": 0.5, "b_b_Intercept": 2, "b_b_x": -1, "sigma_b": 0.7}
    table = stangen.Model(text, {"x": np.linspace(-1, 1, 200)}).simulate(
        values | {"rescor__a__b": correlation},
        levels={"a": [1, 2, 3, 4]} if kind == "ordinal" else None,
    )
    assert_recovers(text, table, widest=0.1)


@validate
@pytest.mark.parametrize("correlation", [-0.8, 0, 0.8])
def test_three_binary_outcomes(correlation):
    text = "a | bernoulli ~ x; b | bernoulli ~ x; c | bernoulli ~ x; copula(a, b, c)"
    values = {f"b_{y}_{term}": v for y in "abc" for term, v in (("Intercept", 0.2), ("x", 1.2))}
    values |= {"rescor__a__b": correlation, "rescor__a__c": correlation}
    values |= {"rescor__b__c": abs(correlation)}
    table = stangen.Model(text, {"x": np.linspace(-1.5, 1.5, 250)}).simulate(values)
    assert_recovers(text, table, widest=0.15)


@validate
@pytest.mark.parametrize("correlation", [-0.8, 0, 0.8])
def test_the_confidence_model(correlation):
    case = BY_NAME["confidence"]
    values = rescor(abs(correlation), correlation, correlation)
    assert_recovers(case.text, case.simulate(1, 300, values=values), widest=0.15)
