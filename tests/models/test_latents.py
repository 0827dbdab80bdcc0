"""Missing values and measurement error: mi(x), mi(se) and me(x, se)."""

import numpy as np
import pandas as pd
import pytest
from agreement import Built, assert_agrees, assert_same_density, log_hierarchy
from latent_loops import GAPS, LOOPS, D, filled, normal
from made_up import made_up
from scipy import stats

import stangen
from stangen import StangenError
from stangen.numeric.priors import log_priors

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")
OPTIONS = [{}, {"optimize": False, "parameterization": "centered"}]


@pytest.mark.parametrize("options", OPTIONS, ids=["auto", "plain"])
@pytest.mark.parametrize(("text", "loop"), LOOPS.items(), ids=[f.__name__ for f in LOOPS.values()])
def test_the_program_has_the_density_of_a_plain_loop(text, loop, options):
    class Looped(Built):
        def evaluator(self, q):
            layout, values = self.compiled.layout, self.values(q)
            priors = sum(log_priors(layout, self.parameters, values).values())
            total = loop({name: x[0] for name, x in values.items()})
            return float(np.squeeze(total + priors + log_hierarchy(layout, values)))

    assert_same_density(Looped(stangen.Model(text, D, **options)), scatter=0.3)


def test_residuals_are_taken_from_the_true_values():
    assert_agrees(stangen.Model("w ~ me(x, se) + ar(time=t, gr=g)", D), points=2)


def test_true_values_outlast_shrinkage_and_offers():
    data = D.assign(left=D.f, right="c", choice=np.where(D.k, D.f, "c"))
    text = """y ~ mi(x) + w; b_y_* ~ horseshoe(); x | gaussian + mi() ~ 1
        choice ~ categorical(softmax(bonus), among=c(left, right)); bonus[choice] ~ normal(0, 1)"""
    built = assert_agrees(stangen.Model(text, data), points=2)
    assert built.values(built.point(0))["Ymi_x"].size == len(GAPS)


@pytest.fixture(scope="module")
def imputing():
    values = {"b_x_Intercept": 3.0, "b_x_z": 1.0, "sigma_x": 0.5}
    return made_up("y ~ I(mi(x)^2); x | gaussian + mi() ~ z", D, values, draws=500, spread=0.01)


def test_an_imputed_value_belongs_to_its_fitted_row(imputing):
    whole = imputing.evaluate("mi(x)")
    assert np.array_equal(whole.values[..., GAPS], imputing.posterior.draws["Ymi_x"])
    assert np.array_equal(whole.values[0, 0, [0, 2]], D.x[[0, 2]])
    some = D.iloc[[8, 0, 1, 8]]
    assert np.array_equal(imputing.evaluate("mi(x)", some), whole.sel(row=some.index))
    assert not any("Ymi" in name for name in imputing.summary().index)


def test_a_new_row_gets_a_draw_or_its_own_value(imputing):
    new = pd.DataFrame({"x": [2.5, np.nan], "z": [0, D.z[1]]})
    found = imputing.evaluate("mi(x)", new).values
    assert (found[..., 0] == 2.5).all()
    assert stats.kstest(found[..., 1].ravel(), "norm", (3 + D.z[1], 0.5)).pvalue > 0.001
    assert np.isfinite(imputing.predict(new[["z"]], outcome="y")).all()


def test_responses_follow_the_rows_own_values_unless_they_run_freely(imputing):
    means = imputing.predict(outcome="y")
    assert abs((imputing.predict(kind="response", outcome="y") - means).std() - 0.4) < 0.01
    assert (imputing.predict(kind="response", outcome="y", free=True) - means).mean() > 2


def test_setting_a_column_sets_its_true_value(imputing):
    draws, is_fitted = imputing.posterior.draws, D.y.notna().to_numpy()
    b = draws["b_y_I(mi(x)^2)"]
    found = imputing.contrast("y", between="x", levels=[1, 3])
    assert abs(found["mean"].item()) == pytest.approx(8 * b.mean())
    true = imputing.evaluate("mi(x)").values[..., is_fitted]
    slopes = 2 * b * true.mean(axis=-1)
    assert imputing.slopes("y", of="x")["mean"].item() == pytest.approx(slopes.mean())


def test_a_measurement_is_set_even_where_it_has_that_value_already():
    fit = made_up("y ~ I(me(age, se)^2)", D)
    draws, true = fit.posterior.draws, fit.posterior.draws["Xme_age"]
    assert fit.means("y", at={"age": 0})["mean"].item() == pytest.approx(
        draws["b_Intercept"].mean()
    )
    slopes = 2 * draws["b_I(me(age,se)^2)"] * true.mean(axis=-1)
    assert fit.slopes("y", of="age")["mean"].item() == pytest.approx(slopes.mean())


def test_new_measurements_are_shrunk_together():
    values = {"meanme_w": 1, "meanme_v": -1, "sdme_w": 1, "sdme_v": 2, "corme__w__v": 0.7}
    fit = made_up("y ~ me(w, se) + me(v, 1.5)", D, values, draws=1000, spread=0)
    prior = np.linalg.inv([[1, 1.4], [1.4, 4]])
    precision = np.diag([0.8**-2, 1.5**-2])
    covariance = np.linalg.inv(prior + precision)
    mean = covariance @ (prior @ [1, -1] + precision @ [3, 2])
    found = fit.evaluate("me(w, se) + me(v, 1.5)", {"w": [3.0], "v": [2.0], "se": [0.8]})
    expected = (mean.sum(), covariance.sum() ** 0.5)
    assert stats.kstest(found.values.ravel(), "norm", expected).pvalue > 0.001


def test_a_new_value_without_an_error_is_true_beside_one_that_has_an_error():
    values = {"meanme_w": 0, "meanme_v": 0, "sdme_w": 1, "sdme_v": 1, "corme__w__v": 0.6}
    fit = made_up("y ~ me(w, se) + me(v, s)", D.assign(s=0.2), values, draws=1000, spread=0)
    new = {"w": [1.0], "v": [3.0], "se": [0.8]}
    assert np.allclose(fit.evaluate("me(v, s)", new), 3)
    # Given v, w is normal(1.8, 0.8), and its measurement is as precise.
    found = fit.evaluate("me(w, se) + me(v, s)", new).values.ravel() - 3
    assert stats.kstest(found, "norm", (1.4, 0.32**0.5)).pvalue > 0.001


def test_a_new_measurement_is_not_taken_as_true_for_want_of_its_predictors():
    fit = made_up("y ~ mi(x); x | gaussian + mi(se) ~ z", D)
    assert (fit.evaluate("mi(x)", {"x": [1.0]}) == 1).all()
    with pytest.raises(StangenError, match="the rows need 'z'"):
        fit.evaluate("mi(x)", {"x": [1.0], "se": [1.0]})


def test_only_what_was_recorded_is_scored(imputing):
    v = {name: x[0, 0] for name, x in imputing.posterior.draws.items()}
    mu = v["b_y_Intercept"] + v["b_y_I(mi(x)^2)"] * filled("x", v["Ymi_x"]) ** 2
    each = (
        normal(D.y, mu, v["sigma_y"]),
        normal(D.x, v["b_x_Intercept"] + v["b_x_z"] * D.z, v["sigma_x"]),
    )
    assert np.allclose(imputing.log_likelihood()[0, 0], np.nansum(each, axis=0))
    noisy = made_up("w | mi(se) ~ 1", D, spread=0).log_likelihood()
    assert np.allclose(noisy[0, 0], normal(D.w, 0.4, np.hypot(0.4, D.se)))


def test_simulated_outcomes_follow_true_values_and_not_measurements():
    design = pd.DataFrame({"x": np.linspace(-1, 1, 4000), "se": 1.0})
    values = {"b_Intercept": 0, "b_me(x,se)": 2, "sigma": 0.1, "meanme_x": 0, "sdme_x": 1}
    first = stangen.Model("y ~ me(x, se)", design).simulate(values)
    values = {"b_y_Intercept": 0, "b_y_mi(x)": 2, "sigma_y": 0.1, "b_x_Intercept": 0, "sigma_x": 1}
    second = stangen.Model("y ~ mi(x); x | gaussian + mi(se) ~ 1", design).simulate(values)
    for data in (first, second):
        assert np.allclose(np.cov(data.x, data.y), [[2, 2], [2, 4]], rtol=0.1)


def test_a_saved_fit_keeps_its_true_values(tmp_path):
    fit = made_up("y ~ mi(x) + me(age, 0.5, gr=g); x | gaussian + mi(se) ~ 1", D)
    fit.save(tmp_path / "fit.nc")
    loaded = stangen.load(tmp_path / "fit.nc")
    assert np.array_equal(loaded.predict(D[::-1], outcome="y"), fit.predict(outcome="y")[..., ::-1])


def test_a_plain_column_still_drops_its_rows():
    with pytest.warns(stangen.StangenWarning, match="Dropped 5 of 16 rows from 'y'"):
        stangen.Model("y ~ x; x | gaussian + mi() ~ 1", D)


X = "; x | gaussian + mi() ~ 1"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y ~ mi(x)", "needs a model for the missing values"),
        ("y ~ s(mi(x))" + X, r"cannot be part of s\("),
        ("y ~ scale(mi(x))" + X, "cannot be part of scale"),
        ("y | weights(mi(x)) ~ 1" + X, "cannot be part of weights"),
        ("k | poisson + rate(mi(x)) ~ 1" + X, "cannot be part of rate"),
        ("y | se(me(se, 0.1)) ~ 1", "cannot be part of se"),
        ("z ~ mi(w); w | gaussian + mi(se) ~ x", "a predictor of 'w' is missing"),
        ("y ~ lag(mi(x)); sequence t" + X, "cannot be part of"),
        ("y ~ mi(log(x))" + X, "takes plain columns"),
        ("y ~ me(x, se)" + X, "is an outcome"),
        ("y ~ me(w, se) + me(w, 1)", "has one true value"),
        ("y ~ me(w, z)", "is not a positive number"),
        ("y ~ me(w, 1, gr=g)", "one value and one error for each level"),
        ("k | bernoulli + mi() ~ 1", "does not take mi"),
        ("log(x) | mi() ~ 1", "needs a plain column"),
        ("x | mi() + trunc(lb=0) ~ 1", "does not go with trunc"),
        ("x | mi() ~ 1; y | gaussian ~ 1; copula(x, y)", "does not go with copula"),
    ],
)
def test_what_has_no_meaning_is_refused(text, words):
    with pytest.raises(StangenError, match=words):
        stangen.Model(text, D)


def test_what_cannot_be_computed_is_refused(imputing):
    with pytest.raises(StangenError, match="no Bayes factor for a model with mi"):
        stangen.bayes_factor(imputing, imputing)
    with pytest.raises(StangenError, match="LOO cannot leave out the measurements"):
        made_up("w | student + mi(se) ~ 1", D).loo()
    with pytest.raises(StangenError, match="so it needs data"):
        _ = stangen.Model("y ~ me(x, se)").stan_code
