"""A factor of many levels is held as an index, and gives what its matrix would."""

import warnings

import numpy as np
import pandas as pd
import pytest

import stangen
from stangen.numeric import indicators
from stangen.numeric.scope import Scope

ROWS, LEVELS = 720, 60


def table():
    rng = np.random.default_rng(0)
    f = rng.permutation(ROWS) % LEVELS
    x, noise, jitter = rng.normal(size=(3, ROWS))
    of_level = rng.normal(size=LEVELS)[f]
    return pd.DataFrame(
        {
            "f": [f"L{level:02}" for level in f],
            "a": np.array(["u", "v", "w"])[pd.Series(f).groupby(f).cumcount() % 3],
            "x": 5 + x + 0.5 * of_level,
            "gappy": np.where(rng.random(ROWS) < 0.05, np.nan, x),
            "nearly": 10 + of_level + 0.05 * jitter,
            "between": of_level,
            "same": 0.1,
            "w": rng.uniform(0.2, 3, ROWS),
            "y": 3 + x + of_level + noise,
            "rating": rng.integers(1, 5, ROWS),
        }
    )


SOUND = [
    "y ~ f",
    "y ~ 0 + f",
    "y ~ x + f",
    "y ~ 0 + f + x*a",
    "y ~ 0 + a + f + nearly",
    "y ~ a + f + nearly + x + (x | a)",
    "y | weights(w) ~ gappy + f + nearly",
    "y ~ 0 + a:f + x",
    "y ~ s(x) + f; sigma ~ f + x",
    "y ~ gaussian(2*m); m ~ f + nearly",
    "rating | cumulative ~ f + nearly",
    "y | weights(w) ~ f + gappy; Intercept ~ normal(3, 1)",
]


def outcome_of(text):
    """The priors and the notes; or the refusal."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", stangen.StangenWarning)
            compiled = stangen.Model(text, table()).compiled
    except stangen.StangenError as error:
        return {}, str(error)
    return {name: p.prior for name, p in compiled.parameters.items()}, compiled.data_notes


@pytest.mark.parametrize(
    "text",
    [
        *SOUND,
        "y ~ f + between",
        "y ~ 0 + f + same",
        "y ~ f + between; b_between ~ normal(0, 1)",
        "y ~ f*x",
    ],
)
def test_priors_and_refusals_are_those_of_the_matrix(text, monkeypatch):
    priors, words = outcome_of(text)
    monkeypatch.setattr(indicators, "_FEWEST", 10**6)
    expected, expected_words = outcome_of(text)
    assert words == expected_words
    assert list(priors) == list(expected)
    for name, prior in priors.items():
        assert prior.numbers == pytest.approx(expected[name].numbers, rel=1e-8, nan_ok=True)
        assert dict(prior.shift) == pytest.approx(dict(expected[name].shift), rel=1e-7, abs=1e-9)


@pytest.mark.parametrize("text", SOUND)
def test_a_sound_design_is_never_built(text, monkeypatch):
    product = Scope._product

    def narrow_product(scope, predictor, term):
        assert scope.layout.width(predictor, term) < LEVELS - 1
        return product(scope, predictor, term)

    monkeypatch.setattr(Scope, "_product", narrow_product)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", stangen.StangenWarning)
        model = stangen.Model(text, table())
        truth = model.simulate(seed=1).attrs["truth"]
    assert np.isfinite(np.nansum(model.log_likelihood(truth)))


@pytest.mark.parametrize("terms", ["a*f", "0 + a:f", "a + a:f", "a*f*x", "0 + x:f:a"])
def test_looking_up_is_multiplying_by_the_matrix(terms):
    data = table()
    data.loc[::17, "f"], data.loc[::19, "a"] = None, None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", stangen.StangenWarning)
        bound = stangen.Model(f"y ~ {terms}; b_* ~ normal(0, 1)", data.head(200)).compiled.bound
    scope, rng = bound.scope(), np.random.default_rng(1)
    for (name, term), names in bound.layout.coefficients.items():
        coefficients = rng.normal(size=(2, len(names)))
        found = np.broadcast_to(scope._term(name, term, coefficients), (2, scope.size))
        np.testing.assert_allclose(found, coefficients @ scope.design(name, term).T)
