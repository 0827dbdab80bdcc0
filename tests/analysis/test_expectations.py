"""Questions are about the model's outcome, on its own scale, with rows weighted as fitted."""

import io

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees
from made_up import LEARNER, by_row, made_up, values_of_options
from matplotlib.text import Text
from models.race_loops import Wald
from numpy.testing import assert_allclose
from sample_tables import mixed
from scipy import stats
from scipy.special import expit

from stangen import Model, StangenError, plots
from stangen.analysis.predictions import summaries
from stangen.cli import main

TABLE = mixed(subjects=4, trials=6).assign(w=[0, 1, 3] * 8)
CUTS = {"cutpoint[1]": -1, "cutpoint[2]": 0, "cutpoint[3]": 1.5}
DIFFUSION = "rt | wiener + dec(side) ~ x"


def exactly(text, values=None, table=TABLE, draws=2):
    """Every parameter is 0.4 unless given, so the linear predictor is 0.4 + 0.4*x."""
    return made_up(text, table, values, chains=1, draws=draws, spread=0)


def effect(fit, expression, **options):
    return fit.contrast(expression, between="x", levels=[0, 1], **options)["mean"].iloc[0]


def upper(drift, boundary=0.4, bias=0.4):
    return np.expm1(-2 * drift * boundary * bias) / np.expm1(-2 * drift * boundary)


def normal(mu):
    return stats.norm(mu, 0.4)


def lognormal(mu):
    return stats.lognorm(0.4, scale=np.exp(mu))


def product_given_choice(mu):
    """Of choice and y, where y's mean is 0.4 + 0.4*choice."""
    return expit(mu) * 0.8


@pytest.mark.parametrize(
    ("text", "expression", "mean_at"),
    [
        ("count | poisson ~ x", "count/2 + 1", lambda mu: np.exp(mu) / 2),
        ("count | poisson ~ x", "count == 0", lambda mu: np.exp(-np.exp(mu))),
        ("count | poisson ~ x; twice = count^2", "twice", lambda mu: np.exp(mu) + np.exp(2 * mu)),
        (
            "count | hurdle_poisson ~ x",
            "count == 1",
            lambda mu: 0.6 * np.exp(mu) / np.expm1(np.exp(mu)),
        ),
        ("count + 1 | poisson ~ x", "count", np.exp),
        ("k | trials(n) ~ x", "k/n", expit),
        ("side ~ x", "side", expit),
        ("side ~ x", 'side == "left"', lambda mu: 1 - expit(mu)),
        ("cond ~ x", 'cond == "a"', lambda mu: 1 / (1 + 2 * np.exp(mu))),
        ("rating | cumulative ~ x", "rating >= 3", lambda mu: expit(mu - 0.4)),
        ("y ~ x", "y > 1", lambda mu: normal(mu).sf(1)),
        ("y ~ x", "max(y, 0.5)", lambda mu: normal(mu).expect(lambda y: y - 0.5, lb=0.5)),
        ("y ~ x", "y > 0 and y <= 1", lambda mu: normal(mu).cdf(1) - normal(mu).cdf(0)),
        ("rt | hurdle_lognormal ~ x", "(rt == 0)*x", lambda mu: mu),
        ("y ~ x", "y^2", np.square),
        ("rt | lognormal ~ x", "log(rt)", lambda mu: mu),
        ("rt | lognormal ~ x", "1/rt", lambda mu: np.exp(0.08 - mu)),
        ("rt | hurdle_lognormal ~ x", "rt < 2", lambda mu: 0.6 * lognormal(mu).cdf(2)),
        ("log(rt) ~ x", "rt", lambda mu: lognormal(mu).mean()),
        ("log(rt) ~ x", "log(rt)", lambda mu: mu),
        ("log(rt) ~ x", "rt > 2", lambda mu: lognormal(mu).sf(2)),
        ("1/rt ~ x", "rt > 1", lambda mu: normal(mu).cdf(1) - normal(mu).cdf(0)),
        ("abs(y) ~ x", "abs(y)", lambda mu: mu),
        (DIFFUSION, "side", upper),
        (DIFFUSION, 'side == "left"', lambda mu: 1 - upper(mu)),
        ("choice ~ x; y | gaussian ~ choice", "choice*y", product_given_choice),
        ("choice ~ x; y | gaussian ~ choice", "choice + y", lambda mu: 1.4 * expit(mu)),
        ("y ~ x; y2 | gaussian ~ y", "y*y2", lambda mu: 0.4 * mu + 0.4 * mu**2),
        ("y ~ x; y2 | gaussian ~ x; copula(y, y2)", "y + 2*y2", lambda mu: 3 * mu),
    ],
)
def test_a_contrast_is_of_the_expectation(text, expression, mean_at):
    fit = exactly(text, CUTS if "rating" in text else {})
    assert effect(fit, expression) == pytest.approx(mean_at(0.8) - mean_at(0.4), rel=1e-6)


def both_positive(mu):
    return stats.multivariate_normal(cov=[[1, 0.4], [0.4, 1]]).cdf([mu / 0.4] * 2)


@pytest.mark.parametrize(
    ("text", "expression", "mean_at"),
    [
        ("y ~ x; y2 | gaussian ~ x; copula(y, y2)", "y > 0 and y2 > 0", both_positive),
        ("y ~ x", "abs(y) > 1", lambda mu: normal(mu).sf(1) + normal(mu).cdf(-1)),
        (DIFFUSION, '(rt > 0)*(side == "right")', upper),
    ],
)
def test_what_cannot_be_integrated_is_simulated(text, expression, mean_at):
    found = exactly(text, draws=200).contrast(expression, between="x", levels=[0, 1])
    assert found["mean"].iloc[0] == pytest.approx(mean_at(0.8) - mean_at(0.4), abs=0.006)
    assert "by simulation, whose noise widens" in found.attrs["scale"]


def test_a_curve_says_if_it_is_simulated():
    for expression, is_simulated in (("y > 1", False), ("abs(y) > 1", True)):
        figure = plots.curves(exactly("y ~ x"), "x", expression=expression)
        words = " ".join(text.get_text() for text in figure.findobj(Text)).split()
        assert ("simulation," in words) == is_simulated


def diffusing(t):
    """The share of paths from the middle, with drift 1 and boundary 2, that outlast a time."""
    k = np.arange(1, 99, 2)
    rate = (1 + (k * np.pi / 2) ** 2) / 2
    return np.pi / 2 * np.cosh(1) * np.sum(k * np.sin(k * np.pi / 2) * np.exp(-rate * t) / rate)


def guessing(t):
    return 0.9 * diffusing(t) + 0.1 * (1 - t / 50)


def racing(t):
    """Both drift away from their thresholds, so that often nobody wins."""
    return Wald(-0.3, 0.7).sf(t) * Wald(-0.5, 1).sf(t)


WIENER = "wiener(v, bs=2, ndt=0, bias=0.5)"
GUESSING = f"mixture(0.9, {WIENER}, uniform(lower=0, upper=50))"
RACE = "race(left=wald(-0.3*v, threshold=0.7), right=wald(-0.5, threshold=1), ndt=0)"


@pytest.mark.parametrize(
    ("right", "tail"),
    [
        (f"~ {WIENER}", diffusing),
        (f"~ {GUESSING}", guessing),
        (f"~ {RACE}", racing),
        (f"+ trunc(lb=0.05) ~ {RACE}", lambda t: racing(t) / racing(0.05)),
        (f"+ trunc(ub=40) ~ {GUESSING}", lambda t: (guessing(t) - 0.02) / 0.98),
    ],
)
def test_a_threshold_on_a_time_with_a_decision_is_its_tail(right, tail):
    fit = exactly(f"rt | dec(side) {right}; v ~ normal(0, 1)", {"v": 1})
    events = {"rt > 4": tail(4), "log(rt) < 0": 1 - tail(1), "rt > 1 and rt < 2": tail(1) - tail(2)}
    for event, expected in events.items():
        found = fit.means(event)
        assert found["mean"].iloc[0] == pytest.approx(expected, rel=1e-6)
        assert "simulation" not in found.attrs["scale"]


def test_a_lag_is_named_as_the_model_writes_it():
    fit = exactly("y ~ lag(x, start=0.5) + lag(z, start=0); sequence trial | subject")
    with pytest.raises(StangenError, match=r'(?s)the lag .*does: "lag\(x, ?start=0.5\)"$'):
        fit.contrast("y", between="lag(x)", levels=[0, 1])
    caption = fit.slopes("y", of="lag(x, start=0.5)").attrs["scale"]
    assert "with lag(z,start=0) as recorded" in caption


def test_a_later_outcome_follows_the_censored_value_that_it_was_fitted_to():
    table = TABLE.assign(y=TABLE.y.clip(upper=0.5), cut=1 * (TABLE.y > 0.5))
    fit = exactly("y | cens(cut) ~ x; y2 | gaussian ~ y", table=table, draws=200)
    low, high = (normal(mu).expect(lambda y: y * (0.4 + 0.4 * min(y, 0.5))) for mu in (0.4, 0.8))
    assert effect(fit, "y*y2") == pytest.approx(high - low, abs=0.006)


def test_a_chosen_value_is_averaged_over_the_choice_while_states_keep_their_history():
    fit = made_up(LEARNER.replace("q[0])\n", "q[0]) + offset(x)\n"), TABLE, draws=5)
    q, beta = values_of_options(TABLE, fit.posterior.draws["alpha"]), by_row(fit, "beta")
    gap = q[..., 1] - q[..., 0]
    expected = gap * (expit(beta * gap + 1) - expit(beta * gap))
    assert effect(fit, "q[choice]") == pytest.approx(expected.mean())


def test_evaluate_reads_the_recorded_outcome():
    assert_allclose(exactly("log(rt) ~ x").evaluate("rt")[0, 0], TABLE.rt)


@pytest.mark.parametrize("expression", ["choice", "choice*z"])
def test_weights_count_as_repeated_rows_and_unfitted_rows_do_not_count(expression):
    table = TABLE.assign(choice=TABLE.choice.mask(TABLE.index == 4))
    long = table.loc[table.index.repeat(table.w)].dropna()
    weighted, repeated = (
        exactly("choice | weights(w) ~ x*z", {}, table),
        exactly("choice ~ x*z", {}, long),
    )
    for options in ({}, {"by": "side"}):
        found, expected = (
            fit.contrast(expression, between="x", levels=[0, 1], **options)["mean"]
            for fit in (weighted, repeated)
        )
        assert_allclose(found, expected)
    expected = effect(repeated, expression)
    assert effect(weighted, expression, data=table.dropna()) == pytest.approx(expected)
    assert effect(weighted, expression, data=long.drop(columns="w")) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "values", "mean_at"),
    [
        ("log(rt) ~ x", {}, lambda mu: np.exp(mu + 0.08)),
        ("log10(rt) ~ x", {}, lambda mu: 10**mu * np.exp(0.08 * np.log(10) ** 2)),
        ("log(rt + 1) ~ x", {}, lambda mu: np.exp(mu + 0.08) - 1),
        ("rt/1000 ~ x", {}, lambda mu: 1000 * mu),
        ("sqrt(rt) ~ x", {}, lambda mu: mu**2 + 0.16),
        ("scale(rt) ~ x", {}, lambda mu: TABLE.rt.mean() + TABLE.rt.std() * mu),
        ("log(rt) | exgaussian ~ x", {"beta": 0.2}, lambda mu: np.exp(mu - 0.2 + 0.08) / 0.8),
        ("1/rt | gamma ~ x", {"shape": 5}, lambda mu: 1.25 / np.exp(mu)),
    ],
)
def test_a_transformed_outcome_is_predicted_in_its_own_units(text, values, mean_at):
    fit = exactly(text, values, draws=2000)
    mean, drawn = (fit.predict({"x": [1]}, kind=kind) for kind in ("mean", "response"))
    assert mean.name == drawn.name == "rt"
    assert_allclose(mean, mean_at(0.8), rtol=1e-6)
    assert abs(drawn.mean() - mean_at(0.8)) < 4 * drawn.std() / np.sqrt(2000)


def test_results_in_transformed_units_say_so():
    logged, folded = exactly("log(rt) ~ x"), exactly("abs(y) ~ x")
    for found in (logged.predict(kind="linear"), logged.predict(outcome="log(rt)")):
        assert found.name == "log(rt)"
        assert_allclose(found[0, 0], 0.4 + 0.4 * TABLE.x)
    assert folded.predict().name == folded.predict(kind="response").name == "abs(y)"
    assert (logged.check(draws=2).replicated["rt"] > 0).all()
    assert_allclose(logged.extend_idata()["observed_data"]["rt"], TABLE.rt)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("log(rt) | student ~ x", {"nu": 200}),
        ("log(rt) | exgaussian ~ x", {"beta": 1.2}),
        ("1/rt ~ x", {}),
    ],
)
def test_a_mean_that_does_not_exist_is_refused_with_the_way_out(text, values):
    fit, left = exactly(text, values), text.split()[0]
    for ask in (fit.predict, lambda: effect(fit, "rt")):
        with pytest.raises(StangenError, match="no finite mean"):
            ask()
    assert fit.predict(outcome=left).notnull().all()
    assert effect(fit, left) == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("text", "ask", "message"),
    [
        ("abs(y) ~ x", lambda fit: effect(fit, "y"), "cannot be turned back"),
        ("count | poisson ~ x", lambda fit: effect(fit, "log(count)"), "no finite mean"),
        (DIFFUSION, lambda fit: effect(fit, "rt", by="side"), "draws 'side' together"),
        (
            "y | weights(w + 1) ~ x; y2 | gaussian ~ x",
            lambda fit: effect(fit, "y + y2"),
            "different weights",
        ),
        (LEARNER, lambda fit: fit.predict(TABLE.assign(q=1)), "'q', but that is a state"),
        ("y ~ d; d = 2*x", lambda fit: fit.predict({"x": [1], "d": [5]}), "is a definition"),
    ],
)
def test_what_has_no_answer_is_refused(text, ask, message):
    with pytest.raises(StangenError, match=message):
        ask(exactly(text))


@pytest.mark.parametrize("group", ["subject", "lab"])
@pytest.mark.parametrize("levels", [[None, None], [1, None], ["north", None]])
def test_a_level_is_not_needed_where_its_effects_are_not_used(group, levels):
    fit, rows = exactly(f"y ~ x + (1 | {group})", draws=500), {"x": [0, 1], group: levels}
    assert_allclose(fit.predict(rows, groups="none")[0, 0], [0.4, 0.8])
    assert_allclose(fit.predict(rows, groups="new").std("draw"), 0.4, atol=0.05)


@pytest.mark.parametrize("text", [LEARNER, "cond ~ x + (1 | subject)"])
def test_the_command_summarizes_a_long_table_in_parts(text, tmp_path, monkeypatch, capsys):
    fit = made_up(text, TABLE.sample(frac=1, random_state=0), draws=10)
    fit.save(tmp_path / "fit.nc")
    monkeypatch.setattr(summaries, "_CELLS", 100)
    with pytest.raises(SystemExit):
        main(["predict", str(tmp_path / "fit.nc")])
    found = pd.read_csv(io.StringIO(capsys.readouterr().out)).filter(like="_mean")
    assert_allclose(found.squeeze(), fit.predict().mean(["chain", "draw"]))


def own_values(fit, group):
    return fit.coefficients(group)["mean"].unstack()


def linear(fit, **columns):
    rows = {"subject": [1, 2, 3, 4], **{name: [x] * 4 for name, x in columns.items()}}
    return fit.predict(rows, kind="linear").mean(["chain", "draw"]).to_numpy()


@pytest.mark.parametrize(
    ("text", "name", "at", "minus"),
    [
        ("y ~ x:z + (0 + z:x | subject)", "z:x", {"x": 1, "z": 1}, {"x": 0, "z": 0}),
        ("y ~ cond + (0 + cond || subject)", "cond[b]", {"cond": "b"}, None),
        ("y ~ 1 + (0 + cond | subject)", "cond[c]", {"cond": "c"}, None),
        ("y ~ 0 + cond + (cond | subject)", "Intercept", {"cond": "a"}, None),
        ("y ~ 0 + cond + (cond | subject)", "cond[c]", {"cond": "c"}, {"cond": "a"}),
        ("y ~ 0 + cond + (1 | subject)", "Intercept", {"cond": "a"}, None),
        ("y ~ C(cond, sum) + (cond | subject)", "cond[b]", {"cond": "b"}, {"cond": "a"}),
        ("y ~ a - b*x + (0 + x | subject); a, b ~ normal(0, 1)", "x", {"x": 1}, {"x": 0}),
        ("y ~ scale(x) + (x | subject)", "x", {"x": 1}, {"x": 0}),
        (
            "y ~ side*x + (0 + x:side | subject)",
            "x:side[right]",
            {"x": 1, "side": "right"},
            {"x": 0, "side": "right"},
        ),
        ("y ~ gaussian(a); a ~ 0 + cond + (1 | subject)", "a", {"cond": "a"}, None),
    ],
)
def test_a_levels_coefficient_is_what_it_predicts_however_the_bar_is_spelled(text, name, at, minus):
    fit = made_up(text, TABLE, draws=3, spread=0.1)
    expected = linear(fit, **at) - (linear(fit, **minus) if minus else 0)
    assert_allclose(own_values(fit, "subject")[name], expected)


@pytest.mark.parametrize(
    ("bars", "inner"),
    [("(x | lab/subject)", "lab:subject"), ("(x | lab) + (x | subject)", "subject")],
)
def test_a_nested_level_has_the_deviation_of_the_level_around_it(bars, inner):
    fit = made_up(f"y ~ x + {bars}", TABLE, draws=3)
    members = TABLE.drop_duplicates("subject")
    at_zero, at_one = (fit.predict(members.assign(x=x)).mean(["chain", "draw"]) for x in (0, 1))
    found = own_values(fit, inner)
    assert_allclose(np.sort(found["Intercept"]), np.sort(at_zero))
    assert_allclose(np.sort(found["x"]), np.sort(at_one - at_zero))


@pytest.mark.parametrize("term", ["factor(item)", "bs(item, df=3)", "poly(item, 2)", "cond:item"])
def test_a_slope_that_the_population_lacks_is_given_as_a_deviation(term):
    fit = made_up(f"y ~ {term} + x + (item + x | subject)", TABLE, draws=3)
    found, deviations = own_values(fit, "subject"), fit.posterior.values["r_subject"].mean(axis=0)
    assert "item" not in found
    assert_allclose(found["item (deviation)"], deviations[:, 1])
    assert_allclose(found["x"], deviations[:, 2] + fit.posterior.values["b_x"].mean())


def test_a_summary_keeps_the_rows_and_their_index():
    fit, rows = made_up("y ~ x", TABLE), TABLE.iloc[[5, 2, 2]]
    found, draws = fit.predict(rows, summary=True, prob=0.5), fit.predict(rows)
    pd.testing.assert_frame_equal(found[rows.columns], rows)
    assert_allclose(found["y_mean"], draws.mean(["chain", "draw"]))
    assert_allclose(found["y_lower"], draws.quantile(0.25, ["chain", "draw"]))


@pytest.mark.parametrize("marks", [(0, 1), ("none", "right")])
@pytest.mark.parametrize("given", [[], ["y", "cut"]])
def test_new_rows_are_censored_at_the_fitted_deadline(marks, given):
    table = TABLE.assign(y=TABLE.y.clip(upper=0.5), cut=np.take(marks, 1 * (TABLE.y > 0.5)))
    values = {"b_y_Intercept": 50, "b_y2_Intercept": 0, "b_y2_y": 2, "sigma_y2": 1e-6}
    fit = exactly("y | cens(cut) ~ x + side; y2 | gaussian ~ y", values, table)
    rows = table.loc[table.y < 0.5, ["x", "side", *given]]
    assert_allclose(fit.predict(rows, kind="response")["y2"], 1, atol=1e-4)
    found = fit.contrast("y2 + 0*y + x", between="x", levels=[0, 1], data=rows)
    assert found["mean"].item() == pytest.approx(1, abs=1e-4)


def test_a_few_rows_are_refused_a_free_run_as_the_fitted_table_is():
    table = mixed(subjects=2, trials=60)
    table["before"] = table.choice.shift(fill_value=0)
    fit = exactly("choice ~ before", table=table)
    with pytest.raises(StangenError, match="follows from an earlier row"):
        fit.predict(table.head(3), kind="response", free=True)
    assert fit.predict(table.head(3), kind="response", free=True, fixed="before").notnull().all()


def test_a_row_without_trials_is_no_observation():
    table = TABLE.assign(n=[0, 8, 8] * 8, k=TABLE.k * ([0, 1, 1] * 8))
    whole, fewer = (
        made_up("k | trials(n) ~ x", t, spread=0.01) for t in (table, table[table.n > 0])
    )
    assert_allclose(whole.loo().pointwise["elpd"], fewer.loo().pointwise["elpd"])


@pytest.mark.parametrize(
    "rest",
    [
        "x; y | gaussian ~ x; copula(k, y)",
        "mixture(0.3, binomial(0.5), binomial(inv_logit(beta*x)), by=subject)",
    ],
)
def test_stan_agrees_where_a_subject_has_no_trials(rest):
    table = TABLE.assign(n=TABLE.n * (TABLE.subject > 1), k=TABLE.k * (TABLE.subject > 1))
    assert_agrees(Model(f"k | trials(n) ~ {rest}", table), points=2, scatter=0.01)


@pytest.mark.parametrize("expression", ["rt/y", "exp(y2)*rt"])
def test_a_simulated_mean_must_exist(expression):
    text = "rt | lognormal ~ x; y | gaussian ~ x; y2 | student ~ x; copula(rt, y, y2)"
    fit = made_up(text, TABLE, {"nu_y2": 5}, draws=1, spread=0)
    with pytest.raises(StangenError, match="no finite mean"):
        fit.means(expression)
    assert np.isfinite(fit.means("y/rt")["mean"]).all()


@pytest.mark.parametrize("kappa", [0.1, 5, 3000])
def test_a_function_of_an_angle_is_integrated_around_the_circle(kappa):
    text = "a ~ von_mises(m); m ~ normal(0, 1)"
    fit = made_up(text, TABLE.assign(a=np.sin(TABLE.x)), {"m": 3, "kappa": kappa}, spread=0)
    angles = np.linspace(-np.pi, np.pi, 200_001)
    expected = np.average(abs(angles), weights=np.exp(kappa * (np.cos(angles - 3) - 1)))
    assert fit.means("abs(a)")["mean"].item() == pytest.approx(expected, rel=1e-5)


def test_a_sum_that_grows_without_end_is_refused():
    fit = made_up("k | negbinomial ~ 1", TABLE, {"b_Intercept": 2.0, "shape": 1.0}, spread=0)
    with pytest.raises(StangenError, match="no finite mean"):
        fit.means("1.2^k")
    assert fit.means("1.1^k")["mean"].item() == pytest.approx(1 / (1 - 0.1 * np.exp(2)))
