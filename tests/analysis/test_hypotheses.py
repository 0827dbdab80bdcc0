import numpy as np
import pytest
from made_up import LEARNER, by_row, made_up, values_of_options
from numpy.testing import assert_allclose
from sample_tables import mixed
from scipy.special import expit

from stangen import StangenError

TABLE = mixed(subjects=6, trials=8)
X, SUBJECT = TABLE["x"].to_numpy(), TABLE["subject"].to_numpy() - 1


@pytest.fixture(scope="module")
def fit():
    return made_up("choice ~ x*cond + (1 | subject)", TABLE, {"b_cond[c]": -0.5}, spread=0.1)


def assert_describes(row, draws):
    expected = [draws.mean(), *np.quantile(draws, [0.025, 0.975])]
    assert_allclose(row[["mean", "lower", "upper"]].astype(float), expected, atol=1e-12)


def test_claims_give_the_difference_and_its_probability(fit):
    draws = fit.posterior.draws
    claims = {
        "b_x > 0.45": draws["b_x"] - 0.45,
        "b_x:cond[b] >= b_cond[b]": draws["b_x:cond[b]"] - draws["b_cond[b]"],
        "exp(b_Intercept) < 1.5": np.exp(draws["b_Intercept"]) - 1.5,
        "r_subject[2, Intercept] > 0": draws["r_subject"][..., 1, 0],
    }
    table = fit.hypothesis(*claims)
    assert table.equals(fit.hypothesis(list(claims)))
    for claim, difference in claims.items():
        assert_describes(table.loc[claim], difference)
        holds = difference < 0 if "<" in claim else difference > 0
        assert table.loc[claim, "probability"] == pytest.approx(holds.mean())


@pytest.mark.parametrize("claim", ["b_x == 0.1", "b_x = 0.1", "b_x - 0.1=0"])
def test_an_exact_value_has_an_interval_and_no_probability(fit, claim):
    row = fit.hypothesis(claim).loc[claim]
    assert_describes(row, fit.posterior.draws["b_x"] - 0.1)
    assert np.isnan(row["probability"])
    assert "No probability" in row["note"]


def test_joined_claims_have_a_joint_probability(fit):
    slope, intercept = by_row(fit, "b_x", "b_Intercept")
    row = fit.hypothesis("b_x > 0.4 and b_Intercept < 0.4").iloc[0]
    assert row["probability"] == ((slope > 0.4) & (intercept < 0.4)).mean()


def test_a_parameter_that_varies_by_group_means_its_row_of_the_summary():
    text = LEARNER + "logit(alpha), beta ~ 1 + (1 | subject); gain = alpha*beta"
    fit = made_up(text, TABLE)
    alpha, beta = by_row(fit, "alpha", "beta")
    table = fit.hypothesis("alpha > beta", "gain > 0")
    assert_describes(table.iloc[0], alpha - beta)
    assert_describes(table.iloc[1], alpha * beta)


def chance(fit, cond, x=X, own=0):
    intercept, slope = by_row(fit, "b_Intercept", "b_x")
    shift, tilt = (0, 0) if cond == "a" else by_row(fit, f"b_cond[{cond}]", f"b_x:cond[{cond}]")
    return expit(intercept + shift + (slope + tilt) * x + own)


def test_a_contrast_averages_over_the_rows(fit):
    own = fit.posterior.draws["r_subject"][:, :, SUBJECT, 0]
    gaps = chance(fit, "c", own=own) - chance(fit, "b", own=own)
    table = fit.contrast("choice", between="cond")
    assert table.index.tolist() == ["b - a", "c - a", "c - b"]
    assert_describes(table.loc["c - b"], gaps.mean(axis=-1))
    assert table.loc["c - b", "probability"] == (gaps.mean(axis=-1) > 0).mean()
    by_lab = fit.contrast("choice", between="cond", by="lab")
    assert_describes(by_lab.loc["c - b", "west"], gaps[..., TABLE.lab == "west"].mean(axis=-1))


def test_a_contrast_holds_columns_and_takes_numeric_levels(fit):
    table = fit.contrast("choice", between="x", levels=[-1, 2], at={"cond": "b"}, groups="none")
    assert_describes(table.loc["2 - -1"], chance(fit, "b", 2) - chance(fit, "b", -1))


def test_a_contrast_of_a_derived_quantity_on_the_same_new_groups():
    text = "choice ~ exp(b)*x; b ~ 1 + side + (1 | subject); b, b_*, sd_* ~ normal(0, 1)"
    fit = made_up(text, TABLE)
    left, shift = by_row(fit, "b", "b_b_side[right]")
    found = fit.contrast("log(3) / exp(b)", between="side", groups="none").iloc[0]
    assert_describes(found, np.log(3) * (np.exp(-left - shift) - np.exp(-left)))
    assert_describes(fit.contrast("b", between="side", groups="new").iloc[0], shift)


def test_a_contrast_replays_the_states_in_each_condition():
    fit = made_up(LEARNER, TABLE)
    q = values_of_options(TABLE.assign(reward=1), fit.posterior.draws["alpha"])
    table = fit.contrast("q", between="reward")
    assert_describes(table.loc["1 - 0", 1], q[..., 1].mean(axis=-1))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.hypothesis(), "one or more claims"),
        (lambda fit: fit.hypothesis("b_x"), "claims nothing"),
        (lambda fit: fit.hypothesis("b_xx > 0"), "Did you mean b_x"),
        (lambda fit: fit.hypothesis("x > 0"), "not one number"),
        (lambda fit: fit.hypothesis("log(b_cond[c]) > 0"), "undefined for some draws"),
        (lambda fit: fit.hypothesis("b_x > 0 and b_Intercept == 0"), "no probability to combine"),
        (lambda fit: fit.contrast("choice", between="side"), "does not depend on 'side'"),
        (lambda fit: fit.contrast("choice", between="x"), "48 values to compare"),
        (lambda fit: fit.contrast("choice", between="cond", levels=["a", "d"]), "cannot be 'd'"),
        (lambda fit: fit.contrast("choice", between="cond", at={"x": "high"}), "Give a number"),
    ],
)
def test_mistakes_are_explained(fit, ask, message):
    with pytest.raises(StangenError, match=message):
        ask(fit)


@pytest.mark.parametrize(("draws", "ends"), [(300, "<0.002 >0.998"), (2000, "<0.0003 >0.9997")])
def test_a_share_of_none_or_all_of_the_draws_prints_as_a_bound(draws, ends):
    fit = made_up("y ~ x", TABLE, draws=draws)
    table = fit.hypothesis("b_x < 0", "b_x > 0")
    assert table["probability"].tolist() == [0, 1]
    assert all(end in str(table) for end in ends.split())
    assert ends.split()[1] in str(fit.contrast("y", between="x", levels=[0, 1]))
