"""How a cell is read follows from its use, and new rows follow the fit."""

import pickle

import numpy as np
import pandas as pd
import pytest
from made_up import made_up
from numpy.testing import assert_allclose, assert_array_equal

import stangen
from stangen import StangenError
from stangen.tables.reading import read_frame

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

RNG = np.random.default_rng(0)
BASE = pd.DataFrame({"y": RNG.normal(size=24), "x": RNG.normal(size=24), "trial": range(24)})
ITEMS = ["1.1", "1.2", "1.10", "1.20"]


def table(**columns):
    return BASE.assign(
        **{name: np.resize(np.array(v, object), 24) for name, v in columns.items()}
    ).infer_objects()


@pytest.fixture
def saved(tmp_path):
    def save(frame, name="a.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


def levels(model):
    return model.compiled.layout.group_labels(model.compiled.spec.groups[0])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (ITEMS, ["1.1", "1.10", "1.2", "1.20"]),
        (["10.10", "2.10", "2.5"], ["2.10", "2.5", "10.10"]),
        (["1e3", "1000", "2E1"], ["2E1", "1000", "1e3"]),
        (["1.100", "1.200"], ["1.100", "1.200"]),
        (["1", "2", "3", "pilot"], ["1", "2", "3", "pilot"]),
        (["10.0", "2.0", ""], ["2", "10"]),
        (["1.1", "1.10", "n/a"], ["1.1", "1.10"]),
    ],
)
def test_a_groups_cells_are_labels_as_written(saved, cells, expected):
    path = saved(table(item=cells))
    for data in (path, stangen.read(path), stangen.read(path)[::-1]):
        model = stangen.Model("y ~ (1 | item)", data)
        for same in (model, pickle.loads(pickle.dumps(model)), model.with_data(model.data)):
            assert levels(same) == expected


def test_the_same_cells_are_numbers_in_a_term(saved):
    model = stangen.Model("y ~ dose", saved(table(dose=["0.5", "0.50", "2"])))
    assert model.data["dose"].tolist() == [0.5, 0.5, 2] * 8
    assert list(model.priors["name"]) == ["b_Intercept", "b_dose", "sigma"]


@pytest.mark.parametrize("text", ['y ~ dose # was "2"', 'y ~ dose + I(cue == "2")'])
def test_quotes_elsewhere_leave_a_slope_alone(saved, text):
    path = saved(table(dose=["0.5", "0.50", "2", "3"], cue=["2", "a", "b"]))
    assert "b_dose" in set(stangen.Model(text, path).priors["name"])


def test_a_label_may_be_quoted_without_its_twin(saved):
    model = stangen.Model('y ~ I(item == "1.10")', saved(table(item=["1.10", "1.2"])))
    assert model.data["item"].tolist() == ["1.10", "1.2"] * 12


def test_two_spellings_of_zero_are_two_labels(saved):
    model = stangen.Model("y ~ factor(g)", saved(table(g=["0.0", "0.00", "1.5"])))
    assert model.compiled.column_types["g"].levels == ("0.0", "0.00", "1.5")


def test_thousands_of_labels_stay_as_written(saved):
    items = [f"{i}.10" for i in range(1, 5000)]
    path = saved(pd.DataFrame({"item": items * 2, "y": np.sin(range(2 * len(items)))}))
    assert levels(stangen.Model("y ~ (1 | item)", stangen.read(path))) == items


def test_numbers_with_fixed_decimals_stay_numbers(saved):
    path = saved(table(dose=["0.00", "-0.00", "0.50", "1.25"]))
    assert stangen.read(path)["dose"].tolist() == [0, 0, 0.5, 1.25] * 6
    assert "b_dose[0.5]" in set(stangen.Model("y ~ factor(dose)", path).priors["name"])
    assert levels(stangen.Model("y ~ dose + (1 | dose)", path)) == ["0", "0.5", "1.25"]


@pytest.mark.parametrize(
    "text",
    [
        "y ~ factor(item)",
        'y ~ I(item == "1.10")',
        'y ~ x + (I("1.10" != (item)) | half)',
        'y ~ I(same == target); same = item; target = "1.10"',
        "item | categorical ~ 1",
        "y ~ x + (1 | item:half)",
        "y ~ beta*q[item]; sequence trial; state q[item] = 0 -> x",
        "y ~ beta*q; sequence trial | item; state q = 0 -> x",
    ],
)
def test_other_uses_as_labels(saved, text):
    model = stangen.Model(text, saved(table(item=ITEMS, half=[1, 1, 2])))
    assert model.compiled.column_types["item"].levels == ("1.1", "1.10", "1.2", "1.20")


@pytest.mark.parametrize(
    ("text", "cells", "words"),
    [
        ("y ~ item + (1 | item)", ITEMS, "both as numbers and as labels"),
        ('y ~ item + I(item == "1.10")', ITEMS, "labels or numbers here"),
        ("y ~ (1 | item)", ["1", "1.0", "2"], "'1' and '1.0'"),
        ("y ~ (1 | item)", ["1", "2", "3", "4", "pilot", "Pilot"], "only by case"),
    ],
)
def test_labels_in_doubt(saved, text, cells, words):
    with pytest.raises(StangenError, match=words):
        stangen.Model(text, saved(table(item=cells)))


@pytest.mark.parametrize(
    ("text", "answers", "code"),
    [
        ("r ~ x", ["f", "j"], "null"),
        ("r | bernoulli ~ x", ["f", "j"], "None"),
        ("r | categorical ~ x", ["a", "b", "c"], "N/A"),
        (
            "r ~ categorical(softmax(beta*q)); sequence trial; state q[r] = 0 -> x",
            ["a", "b"],
            "nan",
        ),
        ("exp(y) | wiener + dec(r) ~ 1", ["f", "j"], "-"),
        ("r | cumulative ~ x", [1, 2, 3, 4], 99),
        ("r | cumulative ~ x", [1, 2, 3, 4, 5], 9),
        ("r | cumulative ~ x", [1, 2, 3], -1),
        ("r | cumulative ~ x", [-2, -1, 0, 1, 2], -99),
        ("r | cumulative ~ x", [*range(11)], 77),
        ("r | categorical ~ x", [1, 2], 999),
        ("r ~ x", [1, 2, 3, 4, 5], 99),
        ("r | categorical ~ x", [1, 2], -1),
        ("r ~ x", [0, 1], 9),
        ("r ~ x", ["f", "j"], "-999"),
        ("r ~ x", ["f", "j"], "99"),
    ],
)
def test_no_answer_is_an_error_with_both_readings(text, answers, code):
    data = table(r=[*answers, code])
    with pytest.raises(StangenError, match=rf"(?s)holds '?{code}.*missing=.*pd.Categorical"):
        stangen.Model(text, data)
    without = stangen.Model(text, stangen.read(data, missing={"r": code}))
    assert without.data["r"].isna().tolist() == (data["r"] == code).tolist()
    if "bernoulli" not in text and "dec" not in text:
        declared = stangen.Model(text, data.assign(r=pd.Categorical(data["r"], [*answers, code])))
        assert code in declared.compiled.spec.outcomes[0].levels


@pytest.mark.parametrize(
    ("text", "answers"),
    [
        ("r | cumulative ~ x", [0, 25, 50, 75, 100]),
        ("r | cumulative ~ x", [1, 2, 7]),
        ("r | cumulative ~ x", [1, 2, 4, 8, 16]),
        ("r | cumulative ~ x", [-3, -2, -1, 1, 2, 3]),
        ("r | categorical ~ x", [37, 38, 39, 90]),
        ("r ~ x", ["+", "-"]),
        ("r ~ x", ["none", "mild", "severe"]),
        ("r ~ x", [0, 1, 2, 3, 149]),
        ("r | gaussian ~ x", [1, 2, 3, 99]),
    ],
)
def test_answers_that_are_no_codes(text, answers):
    assert not stangen.Model(text, table(r=answers)).notes


@pytest.mark.parametrize(
    ("answers", "words"),
    [
        ([19.99, 24.5], "two options or two amounts"),
        ([-1, 0, 1], "stand for none"),
        ([0, 100], "two options or two amounts"),
        (["[0.5]", "[0.6]", "[0.7]"], "digits as text"),
        ([f"word {i}" for i in range(24)], "24 different values"),
    ],
)
def test_a_family_is_inferred_only_where_one_is_sensible(answers, words):
    with pytest.raises(StangenError, match=words):
        stangen.Model("r ~ x", table(r=answers))


@pytest.mark.parametrize("term", ["cue", "(1 | cue)"])
def test_a_predictors_level_that_spells_a_missing_value_is_said(term):
    data = table(cue=["a", "b", "#N/A"], unused=["a", "n/a"])
    (note,) = stangen.Model(f"y ~ {term}", data).notes
    assert note.startswith("'cue' has the level '#N/A'")


def test_an_order_is_never_the_alphabets():
    def order(*words, **options):
        data = BASE.assign(r=pd.Categorical(list(words) * 8, **options))
        return stangen.Model("r | cumulative ~ x", data).compiled.spec.outcomes[0].levels

    for words in (("low", "medium", "high"), ("1", "2", "10"), ("Low", "medium", "high")):
        with pytest.raises(StangenError, match="order of the alphabet"):
            order(*words)
        assert order(*words, categories=words) == words
    assert order("1", "2", "3") == ("1", "2", "3")
    assert order("a", "b", "c", ordered=True) == ("a", "b", "c")


@pytest.mark.parametrize("pair", [(True, False), ("TRUE", "FALSE"), ("upper", "lower"), (1, 0)])
@pytest.mark.parametrize("step", [1, -1])
def test_true_and_upper_are_one(pair, step, tmp_path):
    data = pd.DataFrame({"r": pd.Categorical([*pair, pair[0]], pair[::step])})
    made_up("r ~ 1", data).save(tmp_path / "fit.nc")
    for model in (stangen.Model("r ~ 1", data), stangen.load(tmp_path / "fit.nc").model):
        assert_allclose(np.exp(model.log_likelihood({"b_Intercept": np.log(9)})), [0.9, 0.1, 0.9])
        assert model.simulate({"b_Intercept": 30})["r"].tolist() == [pair[0]] * 3


@pytest.mark.parametrize("text", ["y ~ (1 | g)", "y ~ factor(g)"])
@pytest.mark.parametrize(
    "cells",
    [["08", "09", "10"], ITEMS, ["+", "-", "0"], ["1", "2", "a", "-"], ["TRUE", "no", "None"]],
)
def test_any_fitted_row_predicts_as_it_did(saved, text, cells):
    data = table(g=cells)
    fit = made_up(text, saved(data))
    expected = fit.predict().values
    for row in range(len(cells)):
        rows = data[row : row + 1]
        path = saved(rows, "new.csv")
        for new in (path, stangen.read(path), rows, rows.astype({"g": "category"})):
            assert_allclose(fit.predict(new).values[..., 0], expected[..., row])


@pytest.mark.parametrize(
    ("cells", "typed"),
    [
        (["s1", "s2"], ["S1", "s1 ", " s 1"]),
        (["08", "10"], [8, 8.0, "8", "08 "]),
        (["1.10", "1.2"], [1.1]),
        ([8, 10], ["8", "08", " 8", "8.0"]),
    ],
)
def test_a_known_level_typed_otherwise(cells, typed):
    fit = made_up("y ~ (1 | g)", table(g=cells))
    for cell in typed:
        assert_array_equal(fit.predict({"g": [cell]}).values[..., 0], fit.predict().values[..., 0])


def test_a_new_label_is_not_a_known_number():
    fit = made_up("y ~ (1 | g)", table(g=["1.10", "1.2"]))
    new, stranger = (fit.predict({"g": [cell]}).values for cell in ("1.1", "7.7"))
    assert_array_equal(new, stranger)


@pytest.mark.parametrize(
    ("cells", "new", "words"),
    [
        (ITEMS, [1.1], "'1.1' or '1.10'"),
        ([1.1, 1.2], ["1.1", "1.10"], "how a number is written"),
        ([1, 2], ["one"], "holds text here"),
        (["a", "b"], [1], "holds numbers here"),
        ([True, False], [2], "held true and false"),
    ],
)
def test_new_cells_that_fit_no_one_reading(cells, new, words):
    with pytest.raises(StangenError, match=words):
        made_up("y ~ (1 | g)", table(g=cells)).predict({"g": new})


@pytest.mark.parametrize(
    ("text", "answers", "code"),
    [("r ~ x", ["f", "j"], "null"), ("r | cumulative ~ x", [1, 2, 3], 99)],
)
def test_a_new_outcome_that_is_no_fitted_level_is_not_scored(text, answers, code):
    with pytest.raises(StangenError, match=f"(?s){code}.*missing="):
        made_up(text, table(r=answers)).log_likelihood(table(r=[*answers, code]))


def test_a_new_label_is_not_a_fitted_files_number(saved):
    fit = made_up("y ~ (1 | g)", saved(table(g=["1.1", "1.2"])))
    with pytest.raises(StangenError, match="how a number is written"):
        fit.predict({"g": ["1.10"]})


def test_a_fit_remembers_what_was_missing(saved, tmp_path):
    path = saved(table(dose=[1, 2, -999]))
    made_up("y ~ dose", stangen.read(path, missing=-999)).save(tmp_path / "fit.nc")
    fit = stangen.load(tmp_path / "fit.nc")
    assert_array_equal(fit.predict(path).values, fit.predict().values)


def test_new_rows_keep_the_single_precision_of_an_old_fit():
    rows = pd.DataFrame({"old": np.float32([0.1]), "new": np.float32([0.1])})
    found = read_frame(rows, fitted=rows.assign(new=0.1))
    assert found.iloc[0].tolist() == [float(np.float32(0.1)), 0.1]
