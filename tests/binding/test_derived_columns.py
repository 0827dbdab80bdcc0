"""A predictor that was computed from a column moves with it, in contrasts and curves."""

import warnings

import numpy as np
import pandas as pd
import pytest
from made_up import made_up
from numpy.testing import assert_allclose
from sample_tables import mixed

import stangen
from stangen import StangenError, plots

TABLE = mixed(subjects=12, trials=10).assign(year=lambda t: t.trial + 2000.0)
PEOPLE = TABLE.assign(
    age=np.repeat([31, 22, 58, 45, 27, 39, 63, 19, 50, 34, 41, 25], 10),
    iq=np.repeat([99, 120, 104, 87, 111, 95, 130, 101, 92, 108, 115, 83], 10),
    sex=np.repeat(list("fmmffmfmmfmf"), 10),
)


def mean_of(fit, rows):
    return float(fit.predict(rows).mean())


def curve_of(figure):
    return next(line for line in figure.axes[0].lines if line.get_ls() == "-").get_xydata().T


@pytest.mark.parametrize(
    ("x", "levels", "made"),
    [
        ("year", [2002.5, 2012], lambda t: (t.year - 2005) ** 2),
        ("year", [2002, 2009], lambda t: t.year**2 / 1000),
        ("x", [-1, 0.5], lambda t: t.x**3),
        ("size", [0.7, 1.5], lambda t: np.log(t["size"])),
        ("size", [0.7, 1.5], lambda t: np.sqrt(t["size"]).round(5)),
        ("year", [2002, 2009], lambda t: 1 * (t.year > 2005)),
        ("year", [2002, 2009], lambda t: t.year % 2),
        ("x", [-1, 1], lambda t: np.where(t.x > 0, "high", "low")),
        ("year", [2002, 2009], lambda t: t.year * t.flag),
        ("year", [2002, 2009], lambda t: (t.year - 2005) * (t.side == "left")),
        ("x", [-1, 1], lambda t: t.x * t.z),
        ("year", [2002, 2009], lambda t: t.year * t.z),
    ],
)
def test_a_computed_predictor_follows_its_source(x, levels, made):
    fit = made_up(f"y ~ {x} + made + z + flag + side", TABLE.assign(made=made), draws=2)

    def at(value):
        return mean_of(fit, TABLE.assign(**{x: value}).assign(made=made))

    with pytest.warns(stangen.StangenWarning, match="made is a function of"):
        found = fit.contrast("y", between=x, levels=levels)
    assert found["mean"].item() == pytest.approx(at(levels[1]) - at(levels[0]), abs=1e-4)
    figure = plots.curves(fit, x)
    places, heights = curve_of(figure)[:, ::8]
    assert_allclose(heights, [at(place) for place in places], atol=1e-4)
    assert f"made following {x}" in " ".join(figure.get_supxlabel().split())


def test_followers_of_held_columns_and_of_followers_move_on_new_rows():
    def completed(table):
        table = table.assign(late=np.where(table.trial > 5, "yes", "no"))
        return table.assign(both=(table.late == "yes") * (table.side == "right"))

    fit = made_up("y ~ trial + late + side + both", completed(TABLE), draws=2)
    rows = completed(TABLE[TABLE.side == "right"].head(1))
    left, right = (mean_of(fit, completed(rows.assign(trial=8, side=s))) for s in ("left", "right"))
    found = fit.contrast("y", between="side", at={"trial": 8}, data=rows)
    assert found["mean"].item() == pytest.approx(right - left)


@pytest.mark.parametrize(
    ("terms", "x", "levels"),
    [
        ("age + iq + sex + lab + (1 | subject)", "age", [22, 58]),
        ("age + iq + sex + lab", "age", [22, 58]),
        ("age + sex + lab + (1 | subject)", "sex", ["f", "m"]),
        ("age + (1 | subject)", "subject", [1, 2]),
        ("x + z + side + flag + near", "x", [0, 1]),
        ("congruent + flag + other", "congruent", [0, 1]),
    ],
)
def test_columns_that_are_only_unique_nested_or_correlated_stay(terms, x, levels):
    table = PEOPLE.assign(
        near=TABLE.x + 0.05 * TABLE.share, congruent=1 * (TABLE.flag == TABLE.other)
    )
    fit = made_up(f"y ~ {terms}", table, draws=2)
    low, high = (mean_of(fit, table.assign(**{x: level})) for level in levels)
    assert fit.contrast("y", between=x, levels=levels)["mean"].item() == pytest.approx(high - low)


def test_the_numbers_of_many_subjects_are_not_conditions():
    table = mixed(subjects=30, trials=4)
    table["sex"] = table.groupby("subject").side.transform("first")
    fit = made_up("y ~ subject + sex", table, draws=2)
    with warnings.catch_warnings(action="error"):
        fit.contrast("y", between="subject", levels=[1, 2])


def test_a_recoding_is_not_guessed_at_new_values():
    fit = made_up("y ~ year + late", TABLE.assign(late=1 * (TABLE.year > 2005)), draws=2, spread=0)
    with pytest.raises(StangenError, match="'late' is a function of 'year'"):
        fit.contrast("y", between="year", levels=[2002, 2005.5])
    held = fit.contrast("y", between="year", levels=[2002, 2005.5], at={"late": 0})
    assert held["mean"].item() == pytest.approx(0.4 * 3.5)


def test_a_product_that_reads_both_ways_is_not_guessed():
    table = pd.DataFrame({"y": TABLE.y, "sign": 2 * TABLE.other - 1, "x": TABLE.x})
    fit = made_up("y ~ sign + x + both", table.assign(both=table.sign * table.x), draws=2)
    with pytest.raises(StangenError, match="does not show how to move it"):
        fit.contrast("y", between="sign")
    assert "cannot be followed" in " ".join(plots.curves(fit, "sign").get_supxlabel().split())


@pytest.mark.parametrize("groups", ["(1 | batch/sample)", "(1 | batch) + (1 | sample)"])
def test_a_nested_group_takes_its_outer_group_along(groups):
    table = TABLE.assign(sample="s" + TABLE.subject.astype(str), batch=TABLE.subject % 3)
    fit = made_up(f"y ~ {groups}", table, draws=2)
    first, second = (mean_of(fit, table[table.subject == subject]) for subject in (1, 5))
    with pytest.warns(stangen.StangenWarning, match="batch is a function of sample"):
        found = fit.contrast("y", between="sample", levels=["s1", "s5"])
    assert found["mean"].item() == pytest.approx(second - first)


@pytest.mark.parametrize("digits", [20, 3])
def test_a_quotient_is_refused_until_one_column_is_held(digits):
    table = TABLE.assign(pop=TABLE["size"], gdp=20 + 3 * TABLE.x)
    table["percap"] = (table.gdp / table["pop"]).round(digits)
    fit = made_up("y ~ gdp + pop + percap", table, draws=2, spread=0)
    for name in ("gdp", "pop", "percap"):
        with pytest.raises(StangenError, match="does not show which was computed"):
            fit.slopes("y", of=name)
    for name, held, along in [
        ("pop", "gdp", -table.gdp / table["pop"] ** 2),
        ("gdp", "pop", 1 / table["pop"]),
        ("pop", "percap", table.percap),
    ]:
        with pytest.warns(stangen.StangenWarning, match="moved along"):
            found = fit.slopes("y", of=name, fixed=held)["mean"].item()
        assert found == pytest.approx(0.4 * (1 + along.mean()), rel=1e-3)
