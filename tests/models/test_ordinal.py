"""The ordinal families with category-specific effects, and with cutpoints by group."""

import numpy as np
import pandas as pd
import pytest
from made_up import made_up
from models.recovery import FARTHEST
from numpy.testing import assert_allclose
from scipy import stats

import stangen
from stangen.studies.simulators import Simulator, check_values

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

_RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "y": [1, 2, 3, 4, 2, 3] * 2 + [1, 2, 3, 3, 2, 1] * 2,
        "item": ["a"] * 12 + ["b"] * 12,
        "n": [3] * 12 + [2] * 12,
        "x": _RNG.normal(size=24),
        "z": _RNG.normal(size=24),
    }
)
LATENTS = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}


def probabilities(family, cdf, z):
    """Of each level, from disc * (cutpoints - mu)."""
    if family == "cumulative":
        return np.diff([0, *cdf(z), 1])
    go = 1 - cdf(z) if family == "sratio" else cdf(-z)
    if family == "acat":
        weights = [go[:k].prod() * (1 - go[k:]).prod() for k in range(len(z) + 1)]
        return np.array(weights) / sum(weights)
    return np.array([go[:k].prod() * (1 - go[k : k + 1].sum()) for k in range(len(z) + 1)])


@pytest.mark.parametrize("link", LATENTS)
@pytest.mark.parametrize("family", ["cumulative", "sratio", "cratio", "acat"])
def test_each_group_has_its_own_cutpoints_and_levels(family, link):
    text = f"y | {family}({link}) + thres(gr=item) ~ x; disc ~ 0 + z"
    cuts = {"a": np.array([-1, 0.1, 0.8]), "b": np.array([-0.4, 0.5])}
    values = {f"cutpoint[{g},{k}]": c for g in cuts for k, c in enumerate(cuts[g], 1)}
    values |= {"b_x": 0.3, "b_disc_z": 0.2}
    expected = [
        probabilities(family, LATENTS[link].cdf, np.exp(0.2 * r.z) * (cuts[r.item] - 0.3 * r.x))
        for r in TABLE.itertuples()
    ]
    model = stangen.Model(text, TABLE)
    own = [p[y - 1] for p, y in zip(expected, TABLE.y, strict=True)]
    assert_allclose(np.ravel(model.log_likelihood(values)), np.log(own))
    drawn = model.simulate(values | {"b_x": 9.0}, seed=1)
    assert drawn.groupby("item").y.max().astype(int).tolist() == [4, 3]


@pytest.mark.parametrize("family", ["sratio", "cratio", "acat"])
def test_a_specific_effect_moves_mu_at_its_own_cutpoint(family):
    cuts, slopes = np.array([0.5, -1, 0.2]), np.array([0.7, -0.2, 0.1])
    values = {f"b_cs(x)[{k}]": b for k, b in enumerate(slopes, 1)} | {"b_z": 0.3, "cutpoint": cuts}
    expected = [
        probabilities(family, stats.norm.cdf, cuts - 0.3 * r.z - slopes * r.x)[r.y - 1]
        for r in TABLE.itertuples()
    ]
    found = stangen.Model(f"y | {family}(probit) ~ z + cs(x)", TABLE).log_likelihood(values)
    assert_allclose(np.ravel(found), np.log(expected))


def test_huge_odds_at_one_cutpoint_leave_the_others_their_digits():
    model = stangen.Model("y | acat(cloglog) ~ 1", {"y": [3, 4]})
    found = np.exp(model.log_likelihood({"cutpoint": [0, -40, 0.5]}))
    assert_allclose(np.ravel(found), [stats.gumbel_l.sf(-0.5), stats.gumbel_l.cdf(-0.5)])


@pytest.mark.parametrize(
    ("addition", "sizes"),
    [("thres(5)", [5]), ("thres(4, gr=item)", [4, 4]), ("thres(n, item)", [3, 2])],
)
def test_the_number_of_cutpoints_may_be_written(addition, sizes):
    layout = stangen.Model(f"y | acat + {addition} ~ x", TABLE).compiled.layout
    assert [len(variable.entries) for variable in layout.listed] == sizes


def test_a_written_number_of_cutpoints_needs_no_data():
    assert "vector[4] cutpoint;" in stangen.Model("y | sratio + thres(4) ~ cs(x)").stan_code


def test_priors_reach_specific_effects_and_groups_cutpoints():
    text = 'y | acat ~ cs(x); b_cs(x) ~ normal(0, 3); "b_cs(x)[2]" ~ normal(0, 4)'
    found = stangen.Model(text, TABLE).compiled.parameters
    assert [found[f"b_cs(x)[{k}]"].prior.numbers[1] for k in (1, 2, 3)] == [3, 4, 3]
    text = "y | acat + thres(gr=item) ~ x; cutpoint ~ normal(0, 3); cutpoint[b,2] ~ normal(0, 4)"
    found = stangen.Model(text, TABLE).compiled.parameters
    assert [found[f"cutpoint[b,{k}]"].prior.numbers[1] for k in (1, 2)] == [3, 4]


def test_each_cutpoints_default_prior_is_at_the_means_of_its_own_predictors():
    found = stangen.Model("y | acat ~ z + cs(x)", TABLE).compiled.parameters
    expected = {"b_z": -TABLE.z.mean(), "b_cs(x)[2]": -TABLE.x.mean()}
    assert dict(found["cutpoint[2]"].prior.shift) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y | cumulative ~ cs(x)", "cutpoints could cross"),
        ("y | acat ~ x + (cs(1) | item)", "not in a bar"),
        ("y | acat ~ cs(x):z", "stands alone"),
        ("y | gaussian ~ cs(x)", "ordinal outcome's own formula"),
        ("y | acat ~ x + cs(x)", "collinear"),
        ("y | acat ~ cs(mo(n))", "outside it"),
        ("y | acat + thres(gr=item) ~ cs(x)", "cutpoints by group"),
        ("y | acat + thres(gr=item) ~ item", "does not vary within item"),
        ("y | acat + thres(2) ~ x", "above its last level"),
        ("y | acat + thres(n) ~ x", "one whole number"),
        ("y | acat + thres(gr=y) ~ x", "is an outcome"),
        ("y | poisson + thres(3) ~ x", "does not take thres"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(stangen.StangenError, match=words):
        stangen.Model(text, TABLE)


def test_a_new_row_must_be_of_a_known_group():
    values = {f"cutpoint[{g}]": 0.0 for g in ("a,1", "a,2", "a,3", "b,1", "b,2")} | {"b_x": 0.1}
    fit = made_up("y | sratio + thres(gr=item) ~ x", TABLE, values)
    with pytest.raises(stangen.StangenError, match="no level for"):
        fit.predict(TABLE.assign(item="c"))


@pytest.mark.validate
@pytest.mark.parametrize(
    ("text", "values"),
    [
        (
            "y | acat + thres(3) ~ z + cs(x) + (1 | subject)",
            {"b_cs(x)[1]": 0.8, "b_cs(x)[2]": -0.4, "b_cs(x)[3]": 0.1}
            | {"cutpoint[1]": 0.2, "cutpoint[2]": -0.6, "cutpoint[3]": 0.5},
        ),
        (
            "y | cumulative(probit) + thres(n, gr=n) ~ z + (1 | subject)",
            {"cutpoint[1,1]": 0.4, "cutpoint[2,1]": -0.6, "cutpoint[2,2]": 0.5},
        ),
    ],
)
def test_recovery(text, values):
    table, rng = stangen.design(subject=30, trial=40), np.random.default_rng(1)
    table = table.assign(x=rng.normal(size=1200), z=rng.normal(size=1200), n=table.trial % 2 + 1)
    truth = pd.Series(values | {"b_z": 0.5, "sd_subject__Intercept": 0.6})
    table = stangen.Model(text, table).simulate(truth.to_dict(), seed=1)
    found = stangen.fit(text, table, seed=1, cores=1, progress=False).summary().loc[truth.index]
    assert ((found["mean"] - truth).abs() < FARTHEST * found["sd"]).all()
    assert (found["sd"] < 0.2).all() and (found["r_hat"] < 1.01).all()


def test_a_study_needs_the_number_of_each_groups_cutpoints():
    with pytest.raises(stangen.StangenError, match="would differ between simulated tables"):
        check_values(Simulator(stangen.Model("y | acat + thres(gr=item) ~ x", TABLE), {}, ()))


def test_two_kinds_of_spline_in_cs_have_their_own_knots():
    def knots(terms):
        model = stangen.Model(f"y | sratio ~ cs({terms}); b_* ~ normal(0, 1)", TABLE)
        return sorted(model.compiled.layout.encoding.constants.values())

    assert knots("bs(x, df=4) + ns(x, df=4)") == sorted(knots("bs(x, df=4)") + knots("ns(x, df=4)"))


@pytest.mark.parametrize(
    ("text", "values", "words"),
    [
        ("y | sratio ~ 1", {"cutpoint": [0, [1, 2], 3]}, r"The value of 'cutpoint\[2\]' is"),
        (
            "x ~ gaussian(a[item]); a[item] ~ normal(0, 1)",
            {"a": {None: 1}},
            r"no parameter 'a\[None\]'",
        ),
    ],
)
def test_a_malformed_list_of_values_is_refused(text, values, words):
    with pytest.raises(stangen.StangenError, match=words):
        stangen.Model(text, TABLE).log_likelihood(values)
