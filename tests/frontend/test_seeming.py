"""A text means what it seems to, or is refused."""

import numpy as np
import pandas as pd
import pytest
from agreement import Built, assert_agrees
from sample_tables import mixed
from scipy import stats

import stangen
from stangen import Model, StangenError
from stangen.analysis.simulation.inputs import prior_values

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

TABLE = mixed()
LAPSING = """arm ~ categorical({}); sequence trial | subject; state q[arm] = 0 -> reward
beta ~ normal(0, 1); lapse ~ beta(2, 2)"""
THREE = "y ~ mixture({}, gaussian(-3, sigma=1), gaussian(0, sigma=1), gaussian(3, sigma=1)); {}"


@pytest.mark.parametrize(
    "given",
    ["lapse/2 + (1 - lapse)*softmax(beta*q)", "lapse + beta^2 + q", "exp(beta*q + lapse)"],
)
def test_probabilities_are_never_rescaled(given):
    with pytest.raises(StangenError, match="do not add up to 1 over the 3 levels"):
        Model(LAPSING.format(given), TABLE)
    design = Model(LAPSING.format(given), TABLE.drop(columns="arm"))
    with pytest.raises(StangenError, match="do not add up to 1"):
        design.simulate(levels={"arm": [1, 2, 3]}, fixed="reward")


def test_the_program_refuses_probabilities_too():
    text = "cond ~ categorical(share*lapse/3 + (1 - lapse)*softmax(a=0, b=1, c=2))"
    text += "; lapse ~ beta(2, 2)"
    built = Built(Model(text, TABLE.assign(share=1.0)))
    assert np.isfinite(built.stan.log_prob_grad(np.zeros(1))[0])
    built.program.data["share"] = 0.5 * built.program.data["share"]
    with pytest.raises(RuntimeError, match="evaluation failed"):
        Built(built).stan.log_prob_grad(np.zeros(1))


@pytest.mark.parametrize(
    ("weights", "priors", "means"),
    [
        ("w1, w2", "params w1, w2", {"w1": 1 / 3, "w2": 1 / 3}),
        ("0.4, w2", "params w2", {"w2": 0.3}),
        ("w1, w2", "w1 ~ constant(0.4); params w2", {"w2": 0.3}),
        ("w1, w2", "w1 ~ beta(2, 1); w2 ~ beta(3, 1)", {"w1": 2 / 6, "w2": 3 / 6}),
    ],
)
def test_weights_have_a_prior_on_the_simplex(weights, priors, means):
    model = Model(THREE.format(weights, priors), TABLE)
    drawn = prior_values(model.compiled, None, 4000, np.random.default_rng(0))
    assert {name: drawn[name].mean() for name in means} == pytest.approx(means, abs=0.02)
    built = assert_agrees(model)
    far_out = built.values(np.full(len(means), 5.0))
    assert far_out.get("w1", 0.4) + far_out["w2"] < 1


def test_many_weights_have_the_dirichlet_posterior():
    counts = np.array([9, 5, 3, 2, 1, 0])
    families = ", ".join(f"gaussian({10 * k}, sigma=1)" for k in range(6))
    text = f"y ~ mixture(w1, w2, w3, w4, w5, {families}); params w1, w2, w3, w4, w5"
    fit = stangen.fit(text, {"y": np.repeat(10.0 * np.arange(6), counts)}, progress=False)
    assert fit.summary()["mean"].values == pytest.approx((counts[:5] + 1) / 26, abs=0.01)
    assert fit.diagnostics.divergences == 0


def test_weights_that_can_leave_the_simplex_are_refused():
    with pytest.raises(StangenError, match=r"(?s)more than 1.*\(1 - w1\)\*share"):
        Model(THREE.format("w1, w2", "logit(w1), logit(w2) ~ x"), TABLE)
    assert_agrees(Model(THREE.format("w1, (1 - w1)*v", "logit(w1), logit(v) ~ x"), TABLE))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (THREE.format("w1, w2", "params w1, w2"), {"w1": 0.7, "w2": 0.7}),
        ("y ~ mixture(bias + x, gaussian(0, sigma=1), gaussian(3, sigma=1))", {"bias": 0.5}),
    ],
)
def test_weights_out_of_range_are_not_simulated(text, values):
    with pytest.raises(StangenError, match=r"at most 1|out of range"):
        Model(text, TABLE).simulate(values)


@pytest.mark.parametrize("weights", ["flag*w, (1 - w)/2", "flag*w/2, flag*w/4", "w/2, other/2"])
def test_a_weight_of_zero_has_a_gradient(weights):
    assert_agrees(Model(THREE.format(weights, "w ~ beta(2, 2)"), TABLE))


def trials_with_a_score():
    rng = np.random.default_rng(0)
    scores = {"anxiety": rng.normal(size=12), "patient": np.arange(12) % 2, "age": np.arange(12)}
    return TABLE.assign(**{name: x[TABLE.subject - 1] for name, x in scores.items()})


@pytest.mark.parametrize(
    "text",
    [
        "choice ~ 1 + (1 | subject); anxiety | gaussian ~ 1",
        "patient ~ x + (1 | subject)",
        "anxiety ~ age",
        "anxiety | weights(size) ~ age",
        "choice ~ m; sequence trial | subject; state m = 0 -> other; patient | bernoulli ~ 1",
    ],
)
def test_a_value_repeated_on_every_trial_is_refused(text):
    with pytest.raises(StangenError, match=r"(?s)12 observations.*120.*To score it once"):
        Model(text, trials_with_a_score())


def test_the_way_to_score_it_once_works():
    text, data = "choice ~ 1 + (1 | subject); anxiety | gaussian ~ 1", trials_with_a_score()
    with pytest.raises(StangenError) as caught:
        Model(text, data)
    Model("anxiety | weights(1) ~ age", data)
    Model("anxiety | weights(tenth) ~ age", data.assign(tenth=0.1))
    assert "add per(subject) after the bar" in caught.value.fix
    assert (
        Model(text.replace("gaussian", "gaussian + per(subject)"), data)
        .compiled.bound.counted["anxiety"]
        .sum()
        == 12
    )


def test_rounded_or_copied_rows_are_not_taken_for_a_score():
    rounded = TABLE.assign(y=TABLE.y.round(), copy=TABLE.y.round()).sort_values("y")
    for table in (rounded, TABLE.loc[TABLE.index.repeat(3)]):
        assert Model("y ~ x + (1 | subject)", table).compiled.bound.counted["y"].all()


def test_one_term_cannot_vary_twice_under_two_spellings():
    with pytest.raises(StangenError, match="'z:x' varies by 'subject' twice"):
        Model("y ~ x*z + (0 + x:z | subject) + (0 + z:x | subject)", TABLE)


@pytest.mark.parametrize(
    "indices",
    [("cond,side", "cond, side"), ("ifelse(x>0,1,2),side", "ifelse(x > 0, 1, 2), `side`")],
)
def test_spaces_in_an_index_change_nothing(indices):
    def program(index):
        row = index.rpartition(",")[0]
        text = f"""side ~ categorical(softmax(beta*q[{row}])); sequence trial | subject
        state q[{index}] = 0 -> reward else 0.9*q; beta ~ normal(0, 1)"""
        return stangen.compile(text, TABLE).partition("data {")[2]

    assert program(indices[0]) == program(indices[1]) != ""


@pytest.mark.parametrize(
    "body", ["(x > 0) == (z > 0)", "(x == z) < 1", "(size^2)^z", "(-x)^2 - (x - z)/(x*z)"]
)
def test_the_printout_can_be_read_back(body):
    def found(body):
        model = Model(f"y ~ beta*u; u = {body}", TABLE)
        return model, model.log_likelihood({"beta": 1, "sigma": 1})

    model, expected = found(body)
    printed = next(line for line in str(model).splitlines() if line.startswith("  u = "))
    assert found(printed.removeprefix("  u = "))[1] == pytest.approx(expected)


def test_an_interval_may_start_at_the_edge_of_the_support():
    table = {"y": [0, 1, 0, 2.0], "end": [2, 3, 9, 9], "kind": ["interval"] * 2 + ["right", "none"]}
    model, law = Model("y | lognormal + cens(kind, end) ~ 1", table), stats.lognorm(1)
    expected = np.log([law.cdf(2), law.cdf(3) - law.cdf(1), 1, law.pdf(2)])
    assert model.log_likelihood({"b_Intercept": 0, "sigma": 1}) == pytest.approx(expected)
    assert_agrees(model)


def test_a_truncation_bound_keeps_the_point_mass_on_it():
    table = pd.DataFrame({"y": [0, 1, 0, 2.0], "low": [0, 0.5, -1, 0]})
    for bound in ("0", "low"):
        assert_agrees(Model(f"y | hurdle_lognormal + trunc(lb={bound}, ub=3) ~ 1", table))


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("side['left'] ~ x", "side == 'left' ~ x"),
        ("rating | cumulative ~ x; cutpoint ~ 1 + (1 | subject)", "moves all of a level's"),
        ("rating | cumulative ~ x; cutpoint[1] ~ 1 + (1 | subject)", "moves all of a level's"),
        ("rating | cumulative ~ x + (cutpoint | subject)", "moves all of a level's"),
    ],
)
def test_a_hint_leads_the_right_way(text, hint):
    with pytest.raises(StangenError, match=hint):
        Model(text, TABLE)


@pytest.mark.parametrize(
    ("left", "family"),
    [("y | trunc(lb=low, ub=top)", "gaussian"), ("y | trunc(ub=top)", "poisson")],
)
def test_an_infinite_bound_is_no_bound(left, family):
    table = {"y": [1, 2, 0, 3], "low": [-np.inf, 0, -np.inf, 1], "top": [np.inf, np.inf, 2, 4]}
    model = Model(f"{left} ~ {family}(exp(bias)); bias ~ normal(0, 1)", table)
    law, values = stats.poisson(1), {"bias": 0}
    expected = law.logpmf(table["y"]) - law.logcdf(table["top"])
    if family == "gaussian":
        law, values = stats.norm(1), {"bias": 0, "sigma": 1}
        expected = law.logpdf(table["y"]) - np.log(law.cdf(table["top"]) - law.cdf(table["low"]))
    assert model.log_likelihood(values) == pytest.approx(expected)
    assert_agrees(model)
    with pytest.raises(StangenError, match="'top' is infinite"):
        Model(f"{left} ~ top", table)


def test_a_choice_of_probability_zero_is_not_fitted():
    text = "arm ~ categorical(p/sum(p)); p = exp(bias*q)*q; bias ~ normal(0, 1);"
    model = Model(text + "sequence trial | subject; state q[arm] = 1 -> 0 else 1", TABLE)
    with pytest.raises(StangenError, match="could not start"):
        model.fit(progress=False)


def test_a_score_is_found_by_condition_and_in_any_order_and_despite_a_slip():
    rng, table = np.random.default_rng(0), stangen.design(trial=10, time=["pre", "post"], id=20)
    table["score"] = rng.normal(size=(20, 2))[table.id - 1, 1 * (table.time == "post")]
    with pytest.raises(StangenError, match=r"each 'id:time'.*40 observations"):
        Model("score ~ time + (1 | id)", table)
    table["trait"] = rng.integers(10, 40, 20)[table.id - 1] + (table.index == 99)
    with pytest.raises(StangenError, match=r"each 'id'.*20 observations"):
        Model("trait ~ 1", table.drop(columns="score").sample(frac=1, random_state=0))
