"""What a text means: spellings that are one model, result names, and the algebra itself."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sample_tables import mixed
from scipy import special, stats

import stangen
from stangen import Model

TABLE = mixed(subjects=6, trials=6)


def program(text):
    """Without the header, which quotes the text."""
    code, data = Model(text, TABLE, parameterization="noncentered").program()
    return code.partition("\n\n")[2], data


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("y ~ x*z", "y ~ x + z + x:z"),
        ("y ~ (x + z + size)^2", "y ~ x*z*size - x:z:size"),
        ("y ~ cond/x", "y ~ cond + cond:x"),
        ("y ~ x - 1", "y ~ 0 + x"),
        ("y ~ (1 | lab/item)", "y ~ (1 | lab) + (1 | lab:item)"),
        ("y ~ x + (x | subject)", "y ~ 1 + x + (1 + x | subject)"),
        ("y ~ x + (x || subject)", "y ~ x + (x | gr(subject, cor=FALSE))"),
        ("y ~ x + (1|p|subject) + (0 + x|p|subject)", "y ~ x + (x | subject)"),
        ("y ~ alpha + beta*x + (1 + beta | item)", "y ~ alpha + beta*x + (alpha + beta | item)"),
        ("y ~ beta*x + (beta | subject)", "y ~ beta*x; beta ~ 1 + (1 | subject)"),
        ("choice ~ x", "choice | bernoulli(link=logit) ~ x"),
        ("rt | Gamma ~ x", "rt | gamma(log) ~ x"),
        ("y ~ x +\n  z  # more", "y ~ x\n  + z"),
        ("y ~ x; b_* ~ normal(0, 1)", "b_x ~ normal(0, 1)\ny ~ x"),
        ("y ~ x; sigma ~ half_normal(0, 1)", "y ~ x; sigma ~ normal(0, 1)"),
    ],
)
def test_two_spellings_give_one_program(short, long):
    np.testing.assert_equal(program(short), program(long))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("y ~ x*side", "b_Intercept b_x b_side[right] b_x:side[right] sigma"),
        ("choice ~ 0 + factor(arm)", "b_arm[1] b_arm[2] b_arm[3]"),
        ("y ~ 1; sigma ~ x", "b_Intercept log_sigma b_sigma_x"),
        ("y ~ beta*x; log(beta) ~ 1 + z", "log_beta b_beta_z sigma"),
        ("rating | cumulative ~ x", "b_x cutpoint[1] cutpoint[2] cutpoint[3]"),
        (
            "choice ~ bias + beta*x + (1 + beta | item)",
            "bias beta sd_item__bias sd_item__beta cor_item",
        ),
        (
            "y ~ 1; rt | lognormal ~ 1; copula(y, rt)",
            "b_y_Intercept b_rt_Intercept sigma_y sigma_rt rescor",
        ),
        ("y ~ mixture(w, gaussian(mu1), gaussian(mu2)); params w", "w mu1 mu2 sigma1 sigma2"),
    ],
)
def test_result_names(text, names):
    assert sorted(Model(text, TABLE).priors["name"]) == sorted(names.split())


def test_a_prior_on_a_function_of_a_column_needs_no_quotes():
    priors = Model("y ~ exp(x) + z; b_exp(x) ~ normal(0, 7)", TABLE).priors.set_index("name")
    assert priors.loc["b_exp(x)", "prior"] == "normal(0, 7)"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("-x^2", lambda t: -(t.x**2)),
        ("2^-x", lambda t: 2.0**-t.x),
        ("2^size^2", lambda t: 2 ** (t["size"] ** 2)),
        ("k / n", lambda t: t.k / t.n),
        ("1 / 2 * x", lambda t: t.x / 2),
        ("x - z - size", lambda t: t.x - t.z - t["size"]),
        ("not flag and x > 0 or z > 1", lambda t: ~t.flag & (t.x > 0) | (t.z > 1)),
        ('side == "left"', lambda t: t.side == "left"),
        ("ifelse(x > 0, log(x), 0)", lambda t: np.log(t.x.where(t.x > 0, 1))),
        ("clip(x, 0, 1) + max(x, z)", lambda t: t.x.clip(0, 1) + np.maximum(t.x, t.z)),
        ("entropy(share)", lambda t: stats.bernoulli.entropy(t.share)),
        ("plogis(x) * pi()", lambda t: special.expit(t.x) * np.pi),
    ],
)
def test_expressions_follow_r(expression, expected):
    found = Model(f"y ~ beta*({expression})", TABLE).log_likelihood({"beta": 1, "sigma": 1})
    assert_allclose(found, stats.norm.logpdf(TABLE.y, expected(TABLE)))


@pytest.mark.parametrize(
    ("text", "family"),
    [
        ("k | trials(n) ~ x", "binomial"),
        ("side ~ x", "bernoulli"),
        ("flag ~ x", "bernoulli"),
        ("grade ~ x", "cumulative"),
        ("cond ~ x", "categorical"),
        ("count ~ x", "gaussian"),
    ],
)
def test_the_family_that_an_outcome_gets(text, family):
    model = Model(text, TABLE.assign(grade=pd.Categorical(TABLE.cond, ordered=True)))
    assert model.compiled.spec.outcomes[0].family.name == family
    assert family in str(model)


def test_an_exact_name_beats_a_pattern_and_a_narrow_pattern_a_wide_one():
    text = """y ~ x + z + cond; b_* ~ normal(0, 1); b_cond* ~ normal(0, 2)
        "b_cond[c]" ~ normal(0, 3); b_z ~ normal(0, 9)"""
    priors = Model(text, TABLE, priors={"b_z": "normal(0, 4)"}).priors.set_index("name")
    found = priors["prior"][["b_x", "b_cond[b]", "b_cond[c]", "b_z"]]
    assert found.tolist() == [f"normal(0, {scale})" for scale in (1, 2, 3, 4)]
    assert priors["source"]["b_Intercept"] == "default"


def test_trial_numbers_kept_as_text_are_in_numeric_order():
    text, table = "y ~ beta*m; sequence trial | subject; state m = 0 -> x", mixed(trials=12)
    as_numbers, as_text = (
        Model(text, each).log_likelihood({"beta": 1, "sigma": 1})
        for each in (table, table.astype({"trial": str}))
    )
    assert_allclose(as_text, as_numbers)


def test_dates_may_be_groups_or_declared_factors():
    table = TABLE.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(TABLE.arm, "D"))
    names = Model("y ~ factor(day) + (1 | day:subject)", table).priors["name"]
    assert "b_day[2024-01-03]" in names.tolist()


def test_keywords_remain_usable_as_columns():
    table = TABLE.rename(columns={"y": "state", "x": "params", "z": "sequence"})
    assert len(Model("state ~ params + sequence", table).priors) == 4


def test_without_data_the_program_says_what_was_assumed():
    header = stangen.compile("y ~ a + b*x + (1 | g)").partition("\n\n")[0]
    assert "numeric columns: a, b and x" in header
    assert "grouping columns: g" in header
    assert "params b, x" in header


@pytest.mark.parametrize(
    "terms",
    ["poly(x, 2)", "z:pmin(x, 1)", 'I(side == "left")', 'relevel(side, "right") + s(x, z, k=5)'],
)
def test_every_result_name_is_a_key_of_priors(terms):
    text = f"y ~ {terms}"
    names = [name for name in Model(text, TABLE).priors.name if name.startswith(("b_", "sds_"))]
    priors = Model(text, TABLE, priors=dict.fromkeys(names, "normal(0, 4)")).priors
    assert list(priors.name[priors.source == "written"]) == names
