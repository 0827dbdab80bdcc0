"""Faults that users of other formula tools have reported, each with its right result."""

import re

import numpy as np
import pandas as pd
import pytest
import stanli
from agreement import assert_agrees
from made_up import made_up
from numpy.testing import assert_allclose, assert_array_equal
from sample_tables import mixed
from scipy import stats

import stangen
from stangen import Model, StangenError, StangenWarning

TABLE = mixed(subjects=4, trials=6)


def names(model):
    return model.priors["name"].tolist()


def quick_fit(text, data):
    return stangen.fit(text, data, chains=2, draws=500, cores=1, progress=False)


def test_a_constant_binary_outcome_is_not_recoded():
    fit = made_up("hit | bernoulli ~ 1", pd.DataFrame({"hit": [1, 1, 1]}))
    assert_allclose(fit.model.log_likelihood({"b_Intercept": 2}), -np.log1p(np.exp(-2)))
    assert_agrees(fit.model)
    assert np.isfinite(fit.log_likelihood({"hit": [0]})).all()


@pytest.mark.parametrize("ok", [[False, False, True, True], ["no", "no", "yes", "yes"]])
def test_truth_values_and_text_are_0_and_1(ok):
    model, plain = (Model("ok ~ x", {"ok": y, "x": [1, 3, 2, 4]}) for y in (ok, [0, 0, 1, 1]))
    np.testing.assert_equal(model.stan_data, plain.stan_data)
    assert ok[0] is False or re.search(r"yes.* 1|1.* yes", str(model))


def test_a_rating_that_nobody_gave_keeps_its_place():
    levels = ["guess", "low", "high", "sure"]
    table = pd.DataFrame({"y": pd.Categorical(levels[1:], levels, ordered=True)})
    fit = made_up("y ~ 1", table, {"cutpoint[1]": -2, "cutpoint[3]": 2})
    assert names(fit.model) == ["cutpoint[1]", "cutpoint[2]", "cutpoint[3]"]
    probabilities = fit.predict()
    assert probabilities[probabilities.dims[-1]].to_numpy().tolist() == levels
    assert (probabilities > 0).all()


@pytest.mark.parametrize("term", ["poly(x, 2)", "scale(x)", "center(x)", "bs(x)"])
def test_a_transform_is_not_learned_again(term):
    table = pd.DataFrame({"x": [1, 2, 4, 8, 9], "y": [1, 3, 2, 5, 4]})
    fit = made_up(f"y ~ {term}", table)
    assert_allclose(fit.predict(table[:3]), fit.predict()[..., :3])


def test_a_missing_value_does_not_spread():
    with pytest.warns(StangenWarning, match=r"1 .*'x'"):
        model = Model("y | gaussian ~ scale(x)", {"x": [2, None, 4, 6], "y": [0, 9, 0, 5]})
    found = model.log_likelihood({"b_Intercept": 0, "b_scale(x)": 1, "sigma": 1})
    assert_allclose(found, stats.norm.logpdf([0, 9, 0, 5], [-1, 0, 0, 1]) * [1, 0, 1, 1])


def test_an_unseen_level_is_named():
    with pytest.raises(StangenError, match=r"(?s)'side'.*green|green.*'side'"):
        made_up("y ~ side", TABLE).predict({"side": ["green"]})


def test_new_data_with_fewer_levels_keeps_the_coding():
    fit = made_up("y ~ cond", TABLE)
    draws = fit.posterior.draws
    assert_allclose(fit.predict({"cond": ["b"]})[..., 0], draws["b_Intercept"] + draws["b_cond[b]"])


def test_an_unused_first_level_is_not_the_reference():
    table = TABLE.assign(cond=pd.Categorical(TABLE.cond, ["z", "c", "b", "a"]))
    assert names(Model("y ~ cond", table)) == ["b_Intercept", "b_cond[b]", "b_cond[a]", "sigma"]


def test_one_level_is_an_error():
    with pytest.raises(StangenError, match="'cue' is always a"):
        Model("y ~ cue", TABLE.assign(cue="a"))


def test_a_double_bar_with_a_factor_has_no_correlation():
    found = names(Model("y ~ cond + (cond || subject)", TABLE))
    assert [name[:3] for name in found if name.startswith(("sd_", "cor"))] == ["sd_"] * 3


def test_two_bars_on_one_group_both_count():
    fit = made_up("y ~ x + (1 | subject) + (0 + x | subject)", TABLE)
    draws = fit.posterior.draws
    own = draws["r_subject"][:, :, TABLE.subject - 1]
    slope = draws["b_x"][..., None] + own[..., 1]
    expected = draws["b_Intercept"][..., None] + own[..., 0] + slope * TABLE.x.to_numpy()
    assert_allclose(fit.predict(TABLE), expected)


def test_nested_groups_are_told_apart():
    table = {"lab": ["A", "A", "B"], "id": [1, 2, 1], "y": [0.1, 0.5, 0.9]}
    data = Model("y ~ (1 | lab/id)", table, parameterization="noncentered").stan_data
    assert (data["N_lab"], data["N_lab_id"]) == (2, 3)


def test_row_order_changes_nothing_but_the_order_of_results():
    text = "y ~ m; sequence trial | subject; state m = 0 -> (m + x) / 2"
    shuffled, values = (
        TABLE.sample(frac=1, random_state=1),
        {"b_Intercept": 0, "b_m": 1, "sigma": 1},
    )
    expected = Model(text, TABLE).log_likelihood(values)[shuffled.index]
    assert_allclose(Model(text, shuffled).log_likelihood(values), expected)
    assert_agrees(Model(text, shuffled))


def test_labels_that_would_clash_in_stan_stay_apart():
    table = TABLE.assign(cond=TABLE.cond.map({"a": "go_left", "b": "None", "c": "go.left"}))
    model = Model("y ~ 0 + cond + (0 + cond || subject)", table, parameterization="centered")
    assert names(model)[:3] == ["b_cond[go.left]", "b_cond[go_left]", "b_cond[None]"]
    assert_agrees(model)


@pytest.mark.parametrize(
    "name",
    ["rt.s", "reaction time", "größe", "target", "data", "N", "real", "lower", "x_", "a__b", "mu"],
)
@pytest.mark.parametrize("column", ["x", "y", "subject"])
def test_a_columns_name_changes_only_names(column, name):
    text = "y ~ x + (x | subject)"
    renamed = Model(
        re.sub(rf"\b{column}\b", f"`{name}`", text), TABLE.rename(columns={column: name})
    )
    one, other = assert_agrees(renamed, points=1), assert_agrees(Model(text, TABLE), points=1)
    point = other.point(0)
    assert one.stan.log_prob_grad(point)[0] == pytest.approx(other.stan.log_prob_grad(point)[0])


@pytest.mark.parametrize("label", ["b */ real x; /*", "b\nreal x;", "b\rreal x;", 'b"; //'])
def test_text_stays_in_its_comment(label):
    def code(level):
        table = TABLE.assign(cond=TABLE.cond.replace("b", level))
        program = stangen.compile("y ~ cond + (cond | subject)", table)
        assert stanli.stan_to_mir(program)
        return [re.sub(r"\w+", "", line) for line in re.sub(r"//.*", "", program).split(";")]

    assert ["".join(line.split()) for line in code(label)] == [
        "".join(line.split()) for line in code("b")
    ]


def test_a_misspelled_prior_is_not_ignored():
    with pytest.raises(StangenError, match="Did you mean b_dose"):
        Model("y ~ dose; b_dsoe ~ normal(0, 1)", TABLE.assign(dose=TABLE.x))


def test_a_missing_outcome_leaves_the_others():
    with pytest.warns(StangenWarning):
        model = Model(
            "choice ~ 1; confidence | beta ~ 1",
            {"choice": [1, 0, 1], "confidence": [0.9, None, 0.4]},
        )
    values = {"b_choice_Intercept": 0, "b_confidence_Intercept": 0, "phi_confidence": 4}
    ratings = stats.beta.logpdf([0.9, 0.5, 0.4], 2, 2) * [1, 0, 1]
    assert_allclose(model.log_likelihood(values), np.log(0.5) + ratings)
    assert_agrees(model)


@pytest.mark.filterwarnings("ignore::stangen.StangenWarning")
def test_one_row_is_enough():
    fit = quick_fit("k | trials(n) ~ 1", {"k": [30], "n": [100]})
    assert fit.predict().mean() == pytest.approx(30, abs=1)


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_pandas_types_read_as_plain_ones(backend):
    text = "count | poisson ~ x + flag + cond + (1 | subject)"
    table = TABLE.astype({"subject": "int32"}).convert_dtypes(dtype_backend=backend)
    table.index = table.index[::-1].astype(str)
    np.testing.assert_equal(Model(text, table).stan_data, Model(text, TABLE).stan_data)


def test_a_column_of_only_missing_values_is_named():
    with pytest.raises(StangenError, match="'x' has no values"):
        Model("y ~ x + (1 | subject)", TABLE.assign(x=np.nan))


def test_two_of_one_family_have_their_own_bounds():
    table = TABLE.assign(slow=TABLE.rt + 5)
    model = Model("rt | shifted_lognormal ~ 1; slow | shifted_lognormal ~ 1", table)
    bounds = [model.compiled.parameters[name].upper for name in ("ndt_rt", "ndt_slow")]
    assert bounds == [table.rt.min(), table.slow.min()]
    assert_agrees(model)


def test_new_groups_follow_the_seed():
    fit, new = made_up("y ~ (1 | subject)", TABLE), {"subject": [98, 99]}
    first = fit.predict(new, seed=3)
    assert_array_equal(first, fit.predict(new, seed=3))
    assert (first != fit.predict(new, seed=4)).all()
    assert (first[..., 0] != first[..., 1]).all()


def test_a_rate_under_a_link_is_called_a_median():
    fit = made_up("choice ~ bernoulli(rate); logit(rate) ~ 1 + (1 | subject)", TABLE)
    assert re.search(r"rate is .*median", str(fit))


@pytest.mark.filterwarnings("ignore::stangen.StangenWarning")
def test_separation_has_a_finite_posterior():
    slope = quick_fit("y ~ x", {"y": [0, 0, 1, 1], "x": [1, 2, 3, 4]}).posterior.draws["b_x"]
    assert 1 < np.median(slope) < 5


def test_ties_at_the_fastest_time_are_refused():
    with pytest.raises(StangenError, match=r"(?s)tie at the fastest.*cens\(\)"):
        Model("rt | shifted_lognormal ~ x", TABLE.assign(rt=TABLE.rt.clip(0.9)))


def test_a_failed_start_names_the_row_and_the_expression():
    text = "y ~ sqrt(x - alpha); alpha ~ uniform(0, 1)"
    with pytest.raises(StangenError, match=r"(?s)row.*sqrt\(x - alpha\)"):
        quick_fit(text, TABLE)
