"""An outcome under per() is the same model as on a table with one row for each level."""

import numpy as np
import pytest
from agreement import assert_agrees
from made_up import made_up

import stangen
from stangen.binding.learning import hold_out

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")
VALUES = {"b_Intercept": 1.0, "b_age": 2.0, "sigma": 3.0}


def trials():
    """Subjects with unequal numbers of rows, in no order. Some lack cells, and one has no score."""
    rng, table = np.random.default_rng(0), stangen.design(subject=12, trial=14)
    by_subject = {name: rng.normal(size=12)[table.subject - 1] for name in ("age", "score", "mood")}
    table = table.assign(**by_subject, x=rng.normal(size=len(table)), y=rng.normal(size=len(table)))
    table = table[table.trial <= table.subject + 2].sample(frac=1, random_state=1)
    is_lost = (table.subject == 4) | ((table.subject < 4) & (table.trial != 2))
    return table.assign(score=table.score.mask(is_lost)).reset_index(drop=True)


def subjects(table):
    return table.groupby("subject", as_index=False).first()


@pytest.mark.parametrize(
    "text",
    [
        "score | gaussian PER ~ scale(age) + poly(mood, 2)",
        "score | gaussian PER ~ age; mood | student PER ~ 1; copula(score, mood)",
        "score | gaussian PER ~ mood; mood | gaussian PER ~ age",
    ],
)
def test_it_is_the_model_of_the_subjects(text):
    table, values = trials(), {"nu_mood": 5} if "student" in text else {}
    fit = made_up(text.replace("PER", "+ per(subject)"), table, values)
    plain = made_up(text.replace("PER", ""), subjects(table), values)
    np.testing.assert_allclose(fit.log_likelihood().sum("row"), plain.log_likelihood().sum("row"))
    assert fit.model.priors.equals(plain.model.priors)
    assert fit.loo().elpd == pytest.approx(plain.loo().elpd)
    np.testing.assert_allclose(fit.means("score"), plain.means("score"))
    np.testing.assert_allclose(
        fit.means("score", data=table), plain.means("score", data=subjects(table))
    )
    assert_agrees(fit.model, points=2)
    assert_agrees(stangen.Model(fit.model.text, table, optimize=False), points=2)


@pytest.mark.parametrize("seed", [1, 2])
def test_no_chain_starts_where_the_effects_fit_every_score(seed):
    text = """choice ~ beta*x; score | gaussian + per(subject) ~ intercept + slope*beta
    beta ~ 1 + (1 | subject); intercept, slope, beta ~ normal(0, 2); sd_* ~ normal(0, 1)"""
    design = stangen.design(subject=20, trial=30)
    design["x"] = np.random.default_rng(seed).normal(size=len(design))
    values = {"beta": 1, "sd_subject__beta": 1, "intercept": 0, "slope": 1, "sigma_score": 0.6}
    table = stangen.Model(text, design).simulate(values, seed=seed)
    starts = stangen.Model(text, table).compiled.planner.starts(4, seed=1)
    assert min(start["sigma_score"][0] for start in starts) > 0.05


def test_a_missing_level_is_counted_as_one():
    with pytest.warns(stangen.StangenWarning, match="Dropped 1 of 12 levels from 'score'"):
        stangen.Model("score | per(subject) ~ age", trials())


def test_a_level_has_one_simulated_value_along_its_sequence():
    text = "y ~ score + lag(y, start=0); score | gaussian + per(subject) ~ age"
    design = stangen.design(subject=400, trial=3).assign(age=lambda t: t.subject % 2)
    values = {f"b_y_{name}": 0.5 for name in ("Intercept", "score", "lag(y,start=0)")}
    values |= {"b_score_Intercept": 1, "b_score_age": 2, "sigma_score": 3, "sigma_y": 1}
    table = stangen.Model(text + "; sequence trial | subject", design).simulate(values, seed=1)
    assert (table.groupby("subject").score.nunique() == 1).all()
    assert (table.score - 1 - 2 * table.age).std() == pytest.approx(3, abs=0.35)


def test_new_rows_may_give_a_level_several_predictors():
    fit = made_up("score | per(subject) ~ age", trials(), VALUES | {"sigma": 1e-9}, spread=0)
    rows = {"subject": [1, 1, 1], "age": [0, 5, 0]}
    np.testing.assert_allclose(fit.predict(rows, kind="response")[0, 0], [1, 11, 1], atol=1e-6)


def test_a_row_that_is_held_out_takes_the_score_with_it():
    bound = stangen.Model("score | per(subject) ~ age", trials()).compiled.bound
    is_held = bound.counted["score"] & (bound.table.columns["subject"].values == 12)
    assert hold_out(bound, is_held).counted["score"].sum() == bound.counted["score"].sum() - 1


def test_a_program_without_data_asks_for_the_rows():
    assert "1 on one row for each subject" in stangen.Model("score | per(subject) ~ age").stan_code


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y | per(subject) ~ age", "'y' changes within"),
        ("score | per(subject) ~ a + b*m; m ~ x; a, b, m ~ normal(0, 1)", "'x' changes within"),
        ("score | per(subject) ~ lag(age); sequence trial | subject", "from row to row"),
        ("score | per(subject) ~ y; y | gaussian ~ x", "from row to row"),
        ("score | per(subject) ~ 1; y | gaussian ~ x; copula(score, y)", "all of them"),
        ("mood ~ age + (1 | subject)", r"add per\(subject\)"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(stangen.StangenError, match=words):
        stangen.Model(text, trials())
