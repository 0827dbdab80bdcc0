"""`mvbind`, `set_rescor`, `subset` and `rate` against the models that they stand for."""

import warnings

import numpy as np
import pytest
from scipy import stats

import stangen

RNG = np.random.default_rng(0)
TABLE = stangen.design(g=5, t=6).assign(
    **dict(zip("xab", RNG.normal(size=(3, 30)), strict=True)),
    **dict(zip("km", RNG.poisson(4, (2, 30)), strict=True)),
    e=RNG.uniform(0.5, 3, 30),
)
RIGHT = "x + (1 | p | g)"
APART = f"a ~ {RIGHT}; b | gaussian ~ {RIGHT}"


def program(text, **options):
    lines = stangen.Model(text, TABLE, **options).stan_code.splitlines()
    return [line for line in lines if not line.startswith("//")]


@pytest.mark.parametrize(
    ("short", "long"),
    [
        (f"mvbind(a, b) ~ {RIGHT}", f"{APART}; copula(a, b)"),
        (f"mvbind(a, b) ~ {RIGHT}; set_rescor(FALSE)", APART),
        (f"{APART}; set_rescor(TRUE)", f"{APART}; copula(a, b)"),
        ("mvbind(k, m) | poisson ~ x", "k | poisson ~ x; m | poisson ~ x"),
        (
            "mvbind(a, log(e)) ~ ar(t, g)",
            "a ~ ar(t, g); log(e) | gaussian ~ ar(); copula(a, e)",
        ),
    ],
)
def test_a_spelling_gives_the_same_program(short, long):
    assert program(short) == program(long)


def test_a_family_beside_the_text_is_that_of_all_of_mvbind():
    assert program("mvbind(k, m) ~ x", family="poisson") == program("mvbind(k, m) | poisson ~ x")


def test_a_subset_is_the_table_without_the_other_rows_and_drops_nothing():
    values = {"b_Intercept": 1, "b_x": 0.3}
    table = TABLE.assign(k=TABLE.k.where(TABLE.t > 2, -1))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = stangen.Model("k | poisson + subset(t > 2) ~ x", table)
    cut = stangen.Model("k | poisson ~ x", table[table.t > 2])
    assert model.log_likelihood(values).sum() == pytest.approx(cut.log_likelihood(values).sum())
    assert model.priors.equals(cut.priors)


def test_a_rate_multiplies_the_mean_and_a_negbinomials_shape():
    values, mean = {"b_Intercept": 1, "b_x": 0.3}, TABLE.e * np.exp(1 + 0.3 * TABLE.x)
    found = stangen.Model("k | poisson + rate(e) ~ x", TABLE).log_likelihood(values)
    assert found.sum() == pytest.approx(stats.poisson.logpmf(TABLE.k, mean).sum())
    model, shape = stangen.Model("k | negbinomial + rate(e) ~ x", TABLE), 2 * TABLE.e
    expected = stats.nbinom.logpmf(TABLE.k, shape, shape / (shape + mean)).sum()
    assert model.log_likelihood(values | {"shape": 2}).sum() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("mvbind(a, b) | student ~ x", "Only gaussian"),
        ("mvbind(k, m) | poisson ~ x; set_rescor(TRUE)", "Only gaussian"),
        ("mvbind(a, b) | trunc(lb=-99) ~ x", r"set_rescor\(FALSE\)"),
        ("mvbind(a, b) ~ x + set_rescor(TRUE)", "line of its own"),
        ("mvbind(a, b) ~ x; set_rescor(FALSE); copula(a, b)", "one copula or set_rescor"),
        ("mvbind(a, a) ~ x", "outcome twice"),
        ("a | subset(a > 0) ~ x", "cannot depend on the outcome"),
        ("a | subset(t > 9) ~ x", "never true"),
        ("k | rate(e) ~ x", "gaussian family does not take rate"),
        ("k | zero_inflated_poisson + rate(e) ~ x", "does not take rate"),
        ("k | poisson + rate(t - 1) ~ x", "log"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(stangen.StangenError, match=words):
        stangen.Model(text, TABLE)
