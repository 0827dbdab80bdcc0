"""mo(x) is the sum of the steps up to a row's level, as brms defines it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import stangen

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": np.resize([2, 3, 5], 60),
        "z": RNG.normal(size=60),
        "f": RNG.permuted(np.resize(["a", "b", "c"], 60)),
        "g": np.repeat([1, 2, 3, 4], 15),
        "y": RNG.normal(size=60),
    }
)
TABLE["dose"] = pd.Categorical.from_codes(np.resize([0, 1, 2], 60), ["none", "low", "high"])


def shares(name, *values):
    return {f"simo_{name}[{step}]": value for step, value in enumerate(values, 1)}


def climbed(steps, *values):
    return len(values) * np.cumsum([0, *values])[steps]


def test_each_column_has_its_own_shape_which_a_bar_shares():
    own, b, c = (0.5, 0.2, 0.3), (0.1, 0.1, 0.8), (0.6, 0.3, 0.1)
    deviations = np.array([0.1, -0.2, 0.3, 0.0])
    values = {"b_Intercept": 0.3, "b_mo(x)": 0.7, "b_f[b]": 0, "b_f[c]": 0, "sigma": 1.2}
    values |= {"b_mo(x):f[b]": -0.4, "b_mo(x):f[c]": 0.2, "r_g": deviations}
    values |= shares("mo(x)", *own) | shares("mo(x):f[b]", *b) | shares("mo(x):f[c]", *c)
    steps = TABLE.x - 2  # 4 is a level too, though no row has it
    mean = 0.3 + (0.7 + deviations[TABLE.g - 1]) * climbed(steps, *own)
    mean += -0.4 * climbed(steps, *b) * (TABLE.f == "b")
    mean += 0.2 * climbed(steps, *c) * (TABLE.f == "c")
    model = stangen.Model("y ~ mo(x)*f + (0 + mo(x) | g)", TABLE)
    assert_allclose(model.log_likelihood(values), stats.norm.logpdf(TABLE.y, mean, 1.2))


def test_declared_levels_keep_their_order_and_two_levels_need_no_simplex():
    table = TABLE.assign(side=TABLE.z > 0)
    values = {"b_mo(dose)": 0.5, "b_mo(side)": -1, "sigma": 1} | shares("mo(dose)", 0.9, 0.1)
    mean = table.dose.map({"none": 0, "low": 0.9, "high": 1}).astype(float) - table.side
    found = stangen.Model("y ~ 0 + mo(dose) + mo(side)", table).log_likelihood(values)
    assert_allclose(found, stats.norm.logpdf(table.y, mean))


@pytest.mark.parametrize("prior", ["dirichlet(6, 1, 3)", "dirichlet(c(6, 1, 3))"])
def test_shares_are_drawn_from_their_prior_given_those_that_are_set(prior):
    model = stangen.Model(f"y ~ mo(x); simo_mo(x) ~ {prior}", TABLE)
    truths = (model.simulate({"simo_mo(x)[2]": 0.2}, seed=s).attrs["truth"] for s in range(100))
    first = [truth["simo_mo(x)[1]"] / 0.8 for truth in truths]
    assert stats.kstest(first, stats.beta(6, 3).cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y ~ mo(z)", "needs whole numbers"),
        ("y ~ mo(f)", "order of its levels is not known"),
        ("y ~ mo(x*100)", "300 steps"),
        ("y ~ (mo(x) | g)", "outside the bar"),
        ("y ~ mo(x); simo_* ~ dirichlet(1, 2)", "has 3 entries, and this prior 2"),
        ("y ~ mo(x); simo_* ~ normal(0, 1)", "is a simplex"),
        ("y ~ mo(x); b_* ~ dirichlet(1)", "is not a simplex"),
        ('y ~ mo(x); "simo_mo(x)[1]" ~ beta(1, 1)', "for a whole simplex"),
        ("y ~ beta*mo(x)", "a term of a formula of columns"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(stangen.StangenError, match=words):
        stangen.Model(text, TABLE)


def test_the_levels_of_a_state_follow_the_simulated_outcome():
    text = "y ~ mo(last); sequence z | g; state last = 0 -> (y > 0) + (y > 2)"
    values = {"b_Intercept": 0.5, "b_mo(last)": 1, "simo_mo(last)": [0.9, 0.1], "sigma": 1e-9}
    table = stangen.Model(text, TABLE.assign(y=3 * TABLE.y)).simulate(values).sort_values("z")
    assert_allclose(table.y[table.g == 1], [0.5, 2.3, *[2.5] * 13], atol=1e-6)
    with pytest.raises(stangen.StangenError, match="not known until 'y' has values"):
        stangen.Model(text, TABLE.drop(columns="y"))


def test_shares_that_do_not_add_up_are_refused():
    with pytest.raises(stangen.StangenError, match="must add up to 1"):
        stangen.Model("y ~ mo(x)", TABLE).simulate(shares("mo(x)", 0.5, 0.4, 0.3))
