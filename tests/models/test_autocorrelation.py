"""`ar`, `ma` and `arma` against a plain loop, and what questions to a fit make of them."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees
from made_up import made_up
from models.recovery import assert_recovers_population, quick_fit
from numpy.testing import assert_allclose
from scipy import stats

import stangen
from stangen import plots
from stangen.posterior.model_checks import unsettled_residuals

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

RNG = np.random.default_rng(0)
WHOLE = stangen.design(g=3, t=12).assign(x=RNG.normal(size=36), y=RNG.normal(size=36))
TABLE = WHOLE.assign(y=WHOLE.y.mask(WHOLE.index.isin([0, 5, 6])), x=WHOLE.x.mask(WHOLE.index == 20))
TABLE = TABLE.sample(frac=1, random_state=1)
LINE = {"b_Intercept": 0.3, "b_x": 0.8, "sigma": 0.7}
AR = "y ~ x + ar(t, g)"


def means_by_loop(table, ar, ma):
    """The textbook's form, in residuals and innovations. An incomplete row is passed over."""
    found = pd.Series(np.nan, table.index)
    for _, rows in table.dropna().sort_values("t").groupby("g"):
        residuals, innovations = [0.0] * len(ar), [0.0] * len(ma)
        for row in rows.itertuples():
            line = 0.3 + 0.8 * row.x
            mean = line + np.dot(ar, residuals[: len(ar)]) + np.dot(ma, innovations[: len(ma)])
            residuals.insert(0, row.y - line)
            innovations.insert(0, row.y - mean)
            found[row.Index] = mean
    return found


def values(ar=(), ma=()):
    own = {f"ar[{k}]": x for k, x in enumerate(ar, 1)}
    return LINE | own | {f"ma[{k}]": x for k, x in enumerate(ma, 1)}


def exact_fit(text=AR, table=WHOLE, draws=5):
    return made_up(text, table, values([0.6]), spread=0, draws=draws)


@pytest.mark.parametrize(
    ("text", "ar", "ma"),
    [
        (AR, [0.6], []),
        ("y ~ ar(time=t, gr=g, p=3) + x", [0.9, -0.3, 0.1], []),
        ("y ~ x + ma(q=2); sequence t | g", [], [0.5, 0.2]),
        ("y | arma(t, g, 2, 1) ~ x; sequence t | g", [0.5, 0.2], [-0.4]),
    ],
)
def test_the_likelihood_is_that_of_a_plain_loop(text, ar, ma):
    expected = np.nansum(stats.norm.logpdf(TABLE.y, means_by_loop(TABLE, ar, ma), 0.7))
    assert stangen.Model(text, TABLE).log_likelihood(values(ar, ma)).sum() == pytest.approx(
        expected
    )


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(
    "text",
    [
        "mvbind(y, x) ~ ar(t, g, p=2)",
        "y ~ mi(x) + ar(t, g); x | gaussian + mi() ~ 1",
        "y | gaussian(log) + subset(t != 4) + weights(t/6) ~ lag(x) + ar(t, g)",
        "y ~ gaussian(m + n); state m = 1 -> al; state n = -1 -> m*x; params al; sequence t | g",
        "y ~ beta*m + ar(t, g); state m = 0 -> alpha*m + x; beta, logit(alpha) ~ normal(0, 1)",
    ],
)
def test_stan_agrees_where_residuals_meet_other_features(text, optimize):
    assert_agrees(stangen.Model(text, TABLE, optimize=optimize), points=2)


@pytest.mark.validate
def test_the_true_values_are_recovered():
    text, table = "y ~ x + (1 | g) + arma(t, g, p=2)", stangen.design(g=20, t=60)
    table["x"] = np.random.default_rng(1).normal(size=len(table))
    given = values([0.9, -0.4], [0.4]) | {"sd_g__Intercept": 0.5}
    table = stangen.Model(text, table).simulate(given, seed=1)
    assert_recovers_population(quick_fit(text, table), table.attrs["truth"])


def test_only_a_moving_average_needs_a_loop_in_stan():
    assert "for (" not in stangen.Model("y ~ x + ar(t, g, p=2)", TABLE).stan_code
    assert "for (" in stangen.Model("y ~ x + ma(t, g)", TABLE).stan_code


def test_priors_go_by_result_name_and_leave_the_regressions_defaults():
    text = "y ~ x + arma(t, g, p=2); ar ~ normal(0, 0.3); ar[2] ~ normal(0, 0.1)"
    model = stangen.Model(text, TABLE, priors={"ma": "normal(0, 0.2)"})
    own, plain = model.compiled.parameters, stangen.Model("y ~ x", TABLE).compiled.parameters
    assert [own[n].prior.numbers[1] for n in ("ar[1]", "ar[2]", "ma[1]")] == [0.3, 0.1, 0.2]
    assert [own[n].upper for n in ("ar[1]", "ar[2]", "ma[1]")] == [2, 1, 1]
    assert [own[n].prior for n in LINE] == [plain[n].prior for n in LINE]


def test_a_column_may_be_called_ar():
    model = stangen.Model("y ~ ar + ar(t, g)", WHOLE.rename(columns={"x": "ar"}))
    assert {"b_ar", "ar[1]"} <= {*model.compiled.parameters}


def test_gaps_are_counted():
    with pytest.warns(stangen.StangenWarning, match="2 gaps in time"):
        stangen.Model(AR, TABLE)


def test_questions_about_a_predictor_give_the_regression():
    fit, grid = exact_fit(), pd.DataFrame({"x": [0.0, 2.0]})
    assert_allclose(fit.slopes("y", of="x")["mean"], 0.8, rtol=1e-6)
    assert_allclose(fit.means("y", at={"x": 2})["mean"], 1.9)
    assert_allclose(fit.means("y", at={"x": 2}, free=True)["mean"], 1.9)
    assert_allclose(fit.means("y", data=grid)["mean"], 1.1)
    assert_allclose(fit.predict(grid, kind="linear")[0, 0], [0.3, 1.9])
    assert_allclose(fit.evaluate("2*ar[1]"), 1.2)


def test_contrasts_and_curves_are_the_regressions():
    fit = exact_fit()
    assert_allclose(fit.contrast("y", between="x", levels=[0, 2])["mean"], 1.6)
    x, y = max((line.get_data() for line in plots.curves(fit, "x").axes[0].lines), key=np.size)
    assert np.ptp(x) > 2
    assert_allclose(y, 0.3 + 0.8 * x)


def test_a_mean_that_depends_on_the_spread_is_simulated_or_refused():
    fit = exact_fit("log(y) ~ x + ar(t, g)", WHOLE.assign(y=np.exp(WHOLE.y)), draws=20)
    with pytest.raises(stangen.StangenError, match="autocorrelated residuals"):
        fit.means("y")
    variances = 0.49 * np.cumsum(0.36 ** np.arange(12))
    found = np.mean(fit.means("y", at={"x": 0}, free=True)["mean"])
    assert found == pytest.approx(np.exp(0.3 + variances / 2).mean(), rel=0.02)


def test_a_prediction_is_one_step_ahead_and_keeps_the_recorded_residuals():
    fit, expected = exact_fit(), means_by_loop(WHOLE, [0.6], [])
    assert_allclose(fit.predict()[0, 0], expected)
    assert_allclose(fit.predict(at={"x": 2})[0, 0], expected + 0.8 * (2 - WHOLE.x))


def test_a_forecast_fades_to_the_regression_and_widens():
    fit, rows = exact_fit(draws=2000), WHOLE[WHOLE.g == 1]
    rows = rows.assign(y=rows.y.where(rows.t < 9).mask(rows.t == 8, 5.0))
    residuals = fit.predict(rows, kind="response").to_numpy() - (0.3 + 0.8 * rows.x.to_numpy())
    last, steps = 4.7 - 0.8 * rows.x[7], np.arange(4)
    assert_allclose(residuals.mean(axis=(0, 1))[8:], last * 0.6 ** (steps + 1), atol=0.05)
    assert_allclose(residuals.var(axis=(0, 1))[8:], 0.49 * np.cumsum(0.36**steps), rtol=0.08)
    with pytest.warns(stangen.StangenWarning, match="left empty"):
        assert np.isnan(fit.predict(rows)[0, 0]).to_numpy().tolist() == [False] * 9 + [True] * 3


def test_simulated_residuals_have_the_processs_autocorrelation():
    table = stangen.design(g=200, t=60).assign(x=RNG.normal(size=12_000))
    table = stangen.Model("y ~ x + arma(t, g)", table).simulate(values([0.6], [0.3]), seed=1)
    residuals = (table.y - 0.3 - 0.8 * table.x).to_numpy().reshape(200, 60)[:, 10:]
    found = np.corrcoef(residuals[:, 1:].ravel(), residuals[:, :-1].ravel())[0, 1]
    assert found == pytest.approx(1.18 * 0.9 / (1 + 0.36 + 0.09), abs=0.02)


def test_loo_says_that_a_left_out_row_still_feeds_later_ones():
    fit = made_up(AR, WHOLE, values([0.6]))
    assert "left-out row still" in str(fit.loo())
    assert "left-out row still" not in str(fit.loo(by="g"))


@pytest.mark.parametrize(
    ("ar", "ma", "words"),
    [
        ([1.2, -0.5], [1.2, 0.5], []),
        ([0.7, 0.5], [0.7, 0.5], ["stationary"]),
        ([0.7, -0.5], [0.7, -0.5], ["invertible"]),
    ],
)
def test_a_process_that_does_not_settle_is_a_problem(ar, ma, words):
    spec = stangen.Model("y ~ x + arma(t, g, 2, 2)", WHOLE).compiled.spec
    draws = {name: np.full(3, x) for name, x in values(ar, ma).items()}
    found = list(unsettled_residuals(spec, draws))
    assert all(word in problem for word, problem in zip(words, found, strict=True))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y ~ ar(t, g, cov=TRUE)", "cov=TRUE"),
        ("y ~ cosy(t, g)", "no cosy"),
        ("y ~ unstr(t, g)", "no unstr"),
        ("t | poisson ~ ar(x, g)", "poisson family does not take ar"),
        ("y | ar(t, g) ~ mixture(0.5, gaussian(mu), gaussian(0))", "mixture does not take"),
        ("y | trunc(lb=-9) ~ ar(t, g)", "does not go with trunc"),
        ("y ~ ar(t, g) + ma(t, g)", "one autocorrelation term"),
        ("y | mi() ~ ar(t, g)", "does not go with mi"),
        ("y ~ ar(p=2)", "needs the order"),
        ("y ~ ar(t); sequence t | g", "one order of rows"),
        ("y ~ ar(t, g, p=0)", "order 0"),
        ("y ~ ar(t, g, p=99)", "cannot be 99"),
        ("y ~ x; sigma ~ 1 + ar(t, g)", "outcome's residuals"),
        ("y ~ x:ar(t, g)", "outcome's residuals"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(stangen.StangenError, match=words):
        stangen.Model(text, WHOLE)
