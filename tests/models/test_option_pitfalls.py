"""Texts and tables in which options could be mistaken for one another, or for something else."""

import ast

import numpy as np
import pandas as pd
import pytest
from matrix.models import fit_near
from scipy.special import expit, log_expit, log_softmax

import stangen
from stangen import Model, StangenError

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

V = np.array([0.1, 0.9, -0.4, 2])
VALUES = "v[choice] = c(0.1, 0.9, -0.4, 2)"


def offered(conditions=2, size=120):
    rng = np.random.default_rng(0)
    left, right = np.array([rng.permutation(4)[:2] + 1 for _ in range(size)]).T
    choice = np.where(rng.random(size) < 0.5, left, right)
    return stangen.design(trial=size).assign(
        left=left,
        right=right,
        choice=choice,
        other=left + right - choice,
        cond=np.arange(size) % conditions + 1,
        x=rng.normal(size=size),
    )


def among(logits, more):
    return f"choice ~ categorical(softmax({logits}), among=c(left, right)); {more}"


def advantage(table):
    return V[table.choice - 1] - V[table.other - 1]


# Which columns are one dimension

BY_CONDITION = f"{VALUES}; log(beta[cond]) ~ normal(0, 1)"


@pytest.mark.parametrize(
    "text",
    [
        among("beta*v", BY_CONDITION),
        among("beta*c(0.1, 0.9, -0.4, 2)", "log(beta[cond]) ~ normal(0, 1)"),
        f"choice ~ categorical(softmax(v*beta)); {BY_CONDITION}",
        "choice ~ categorical(softmax(beta*q)); log(beta[cond]) ~ normal(0, 1); sequence trial\n"
        "state q[choice] = 0 -> x",
    ],
)
@pytest.mark.parametrize("conditions", [2, 4])
def test_shared_codes_do_not_make_conditions_options(text, conditions):
    table = offered(conditions)
    for each in (table, table.drop(columns="choice"), table.assign(cond="c" + table.cond.map(str))):
        if "choice" in each or "among" in text or "cond" in each.select_dtypes("number"):
            with pytest.raises(StangenError, match=r"(?s)same things.*\[(cond|choice)\]"):
                Model(text, each)


def test_a_condition_is_read_by_its_index():
    table = offered()
    found = Model(among("beta[cond]*v", BY_CONDITION), table).log_likelihood({"beta": [0.5, 3]})
    np.testing.assert_allclose(
        found, log_expit(np.where(table.cond == 1, 0.5, 3) * advantage(table))
    )


def test_a_question_does_not_line_up_conditions_with_options():
    values = {f"log_beta[{level}]": 0.0 for level in (1, 2, 3, 4)}
    fit = fit_near(among("beta[cond]*v", BY_CONDITION), offered(4), values, draws=1)
    with pytest.raises(StangenError, match="same things"):
        fit.evaluate("sum(beta*v)")


def test_a_mean_over_conditions_is_not_cut_down_to_the_offers():
    text = among("centred[cond]*v", f"{VALUES}; w[cond] ~ normal(0, 1); centred = w - mean(w)")
    table = offered()
    found = Model(text, table).log_likelihood({"w": [1, 4]})
    np.testing.assert_allclose(found, log_expit(3 * (table.cond - 1.5) * advantage(table)))
    with pytest.raises(StangenError, match="all levels of cond, or over those on offer"):
        Model(text, offered(4))


@pytest.mark.parametrize(
    ("index", "more", "declared"),
    [
        ("left", "", []),
        ("other", "", []),
        ("mirror", "mirror = 5 - choice", []),
        ("cond", "", ["cond", "choice"]),
    ],
)
def test_columns_that_are_shown_to_hold_options_line_up(index, more, declared):
    table = offered(4)
    text = among("u*v", f"{VALUES}; u[{index}] ~ normal(0, 1); {more}")
    model = Model(text, table.astype(dict.fromkeys(declared, "category")))
    logits = V * [1, 2, 3, 4]
    expected = log_expit(logits[table.choice - 1] - logits[table.other - 1])
    np.testing.assert_allclose(model.log_likelihood({"u": [1, 2, 3, 4]}), expected)


# Positions among words

GAMBLES = pd.DataFrame({"choice": ["safe", "risky", "safe"], "s": [1.0, 0, 2], "r": [0.5, 1, 3]})


@pytest.mark.parametrize(
    "line",
    [
        "choice ~ categorical(softmax(beta*s, beta*r))",
        "choice ~ categorical(softmax(beta*c(s, r)))",
        "choice ~ categorical(inv_logit(beta), inv_logit(-beta))",
        "t | dec(choice) ~ race(wald(s + beta, threshold=1), wald(r, threshold=1), ndt=0.1)",
    ],
)
def test_the_alphabet_gives_no_order(line):
    table, text = GAMBLES.assign(t=[0.5, 0.7, 0.9]), f"{line}; beta ~ normal(0, 1)"
    for each in (table, table.astype({"choice": "category"})):
        with pytest.raises(StangenError, match=r"\(risky=\.\.\., safe=\.\.\.\)"):
            Model(text, each)
    Model(text, table.assign(choice=pd.Categorical(table.choice, ["safe", "risky"])))
    Model(text, table.assign(choice=pd.Categorical(table.choice, ordered=True)))


def test_labels_give_it():
    model = Model("choice ~ categorical(softmax(safe=beta*s, risky=beta*r))", GAMBLES)
    expected = log_softmax(2 * GAMBLES[["s", "r"]].values, axis=1)[[0, 1, 2], [0, 1, 0]]
    np.testing.assert_allclose(model.log_likelihood({"beta": 2}), expected)


def test_levels_that_were_listed_keep_their_order(tmp_path):
    text = """choice ~ categorical(softmax(beta*gain[cue], 0)); gain[cue] = c(1, 2)
    beta ~ normal(0, 1)"""
    design = stangen.design(cue=["a", "b"], trial=10)
    table = Model(text, design).simulate({"beta": 1}, levels={"choice": ["left", "right"]})
    logits = np.where(table.cue == "a", 1, 2) * np.where(table.choice == "left", 1, -1)
    np.testing.assert_allclose(Model(text, table).log_likelihood({"beta": 1}), log_expit(logits))
    fit_near(text, table, {"beta": 1.0}, draws=1).save(tmp_path / "fit.nc")
    Model(text, stangen.load(tmp_path / "fit.nc").data)


def test_values_for_words_are_given_by_level():
    model = Model("choice ~ categorical(softmax(b)); b[choice] ~ normal(0, 1)", GAMBLES)
    with pytest.raises(StangenError, match=r"'risky': ..., 'safe': ..."):
        model.simulate({"b": [1, 0]})
    found = model.log_likelihood({"b": {"safe": 1, "risky": 0}})
    np.testing.assert_allclose(found, log_expit([1, -1, 1]))


# Offers

LIKING = among("b", "b[choice] ~ normal(0, 1)")
THREE = LIKING.replace("right", "right, third")


def test_a_condition_cannot_offer_one_option_twice():
    fit = fit_near(LIKING, offered(), {f"b[{k}]": value for k, value in enumerate(V, 1)}, draws=1)
    with pytest.raises(StangenError, match="right would offer the same level"):
        fit.means("choice == left", between="left")
    found = fit.means("choice == left", between="left", levels=[1, 2], at={"right": 4})
    logits = fit.evaluate("b").values.reshape(-1, len(fit.data), 4)[:, 0]
    np.testing.assert_allclose(found["mean"], expit(logits[:, :2] - logits[:, 3:]).mean(axis=0))


@pytest.mark.parametrize("code", [-99, -1, 0, 99, "none", "n/a", "0"])
def test_a_code_for_no_offer_is_no_option(code):
    table = offered()
    table["third"] = [
        min({1, 2, 3, 4} - {*pair}) for pair in zip(table.left, table.right, strict=True)
    ]
    names = ["left", "right", "third", "choice"]
    if isinstance(code, str):
        table[names] = table[names].map(lambda level: "ABCD"[level - 1])
    table["third"] = table.third.mask(table.trial % 4 == 0, code)
    for each in (table, table.drop(columns="choice")):
        with pytest.raises(StangenError, match=r"'third' holds .* stand for no offer"):
            Model(THREE, each)
    assert len(Model(THREE, table.astype({"third": "category"})).compiled.parameters) == 5
    model = Model(THREE, stangen.read(table, missing={"third": [code]}))
    found = model.log_likelihood(dict.fromkeys(model.compiled.parameters, 0))
    np.testing.assert_allclose(found, -np.log(2 + (table.trial % 4 > 0)))


def test_options_may_count_from_zero():
    table = offered() - 1
    for each in (table, table.drop(columns="choice")):
        assert "b[0]" in Model(LIKING, each).compiled.parameters


def test_the_pair_on_offer_does_not_follow_from_the_choice():
    rng = np.random.default_rng(0)
    pairs = rng.choice(["AB", "CD", "EF"], 120)
    left, right = np.array([rng.permutation([*pair]) for pair in pairs]).T
    table = pd.DataFrame({"pair": pairs, "left": left, "right": right})
    table["choice"] = table.left.where(rng.random(120) < 0.5, table.right)
    table["good"] = table.choice.isin([*"ACE"])
    table.loc[[3, 50], "choice"] = None
    fit = fit_near(LIKING, table, {f"b[{level}]": 0.0 for level in "ABCDEF"}, draws=2)
    found = fit.means('choice == "A"', by="pair")["mean"]
    assert 0 < found.iloc[0] < 1 and (found.iloc[1:] == 0).all()
    fit.check('choice == "A"', by="pair")
    with pytest.raises(StangenError, match="'good' follows from 'choice'") as caught:
        fit.means('choice == "A"', by="good")
    call = caught.value.fix.splitlines()[0].partition(": ")[2]
    assert ast.parse(call).body[0].value.args[0].value == 'choice == "A"'


def test_offers_in_blocks_do_not_follow_from_choices_around_missed_trials():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"left": np.repeat([*"ACE"], 25), "right": np.repeat([*"BDF"], 25)})
    table["choice"] = table.left.where(rng.random(75) < 0.8, table.right).mask(rng.random(75) < 0.3)
    drawn = Model(LIKING, table).simulate(seed=1)
    assert ((drawn.choice == table.left) | (drawn.choice == table.right)).all()


def test_a_side_bias_as_the_manual_writes_it():
    table = offered()
    text = among("v + bias*(option == left)", f"{VALUES}; option[choice] = c(1, 2, 3, 4)")
    expected = log_expit(advantage(table) + np.where(table.choice == table.left, 0.7, -0.7))
    for each in (text, text.replace("== left", "== option[left]")):
        np.testing.assert_allclose(Model(each, table).log_likelihood({"bias": 0.7}), expected)


def test_cells_run_over_a_column_that_an_index_is_computed_from():
    table = offered().assign(arm=np.repeat([0, 1, 2], [80, 30, 10]))
    text = "x ~ gaussian(beta*pay[arm + 1], sigma=1); pay = c(1, 2, 9); beta ~ normal(0, 1)"
    fit = fit_near(text, table, {"beta": 1.0}, draws=1)
    expected = 4 * fit.idata.posterior["beta"].mean().item()
    assert fit.means("x", over="cells")["mean"].item() == pytest.approx(expected)


COUNTS = offered().assign(k=lambda table: table.left, m=lambda table: table.right, n=10)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (among("beta*far", "far[left] = abs(left - 2)"), "row's own value"),
        (among("beta*net", f"{VALUES}; net[choice] = v[choice] - 1"), "row's own value"),
        (LIKING.replace("left, right", '"left", "right"'), "For the column, write left"),
        (f"{LIKING}; b[1] = 0", r"b\[1\] ~ constant\(0\)"),
        ("x ~ 1; sigma[cond] ~ exponential(1)", r"sigma ~ 0 \+ factor\(cond\)"),
        ("cbind(x, k) ~ trial", "separate outcomes"),
        ("cbind(k, m) ~ multinomial(p, p); p ~ beta(2, 2)", "what the others leave"),
        (LIKING.replace("right", '"z"'), "some are text and some are numbers"),
    ],
)
def test_messages(text, words):
    with pytest.raises(StangenError, match=words):
        Model(text, COUNTS)


def test_a_total_among_the_failures_is_noted():
    assert "write cbind(k, n - k)" in str(Model("cbind(k, n) ~ x", COUNTS).notes)
    assert not Model("cbind(k, m) ~ x", COUNTS).notes + Model("cbind(k, n - k) ~ x", COUNTS).notes
