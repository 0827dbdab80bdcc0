"""A number under a parameter's name says where it is taken, wherever it is shown."""

import warnings

import numpy as np
import pandas as pd
import pytest
from made_up import made_up

import stangen
from stangen import plots
from stangen.cli import main
from stangen.posterior.estimate_notes import level_notes
from stangen.present.additions import read_additions

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({name: RNG.normal(size=24) for name in "abc"}).assign(
    age=RNG.uniform(20, 60, 24),
    cond=["u", "v"] * 12,
    item=[1, 2, 3] * 8,
    subject=np.repeat(range(4), 6),
    height=np.repeat([1.5, 1.6, 1.9, 1.7], 6),
)
TWO, THREE = "mvbind(a, b) ~ 1; ", "mvbind(a, b, c) ~ 1; "
NOISE = "a ~ gaussian(0, sigma=noise); "
SHIFT = "a ~ gaussian(k, sigma=1); k ~ normal(0, 1); b_k* ~ normal(0, 1); "


@pytest.mark.parametrize(
    ("text", "name"),
    [(TWO + "rescor", "rescor__a__b"), (NOISE + "log(noise)", "noise"), (SHIFT + "k", "k")],
)
def test_a_value_at_zero_says_so_everywhere(text, name):
    fit = made_up(text + " ~ age + (1 | subject)", TABLE, optimize=False)
    with pytest.warns(stangen.StangenWarning, match=f"{name} is .* with age at 0.*fit.means"):
        own = fit.coefficients("subject")
    at_zero = fit.evaluate(name, TABLE.assign(age=0.0), by="subject").mean(["chain", "draw"])
    np.testing.assert_allclose(own["mean"].unstack()[name], at_zero)
    shown = [
        repr(own),
        repr(fit),
        repr(fit.summary()),
        read_additions({"Own": own})["Own"][0].text,
        plots.groups(fit).get_supxlabel(),
        plots.prior_posterior(fit, name).get_supxlabel(),
        *fit.hypothesis(f"{name} > 0", f"{name} = 0", f"{name} > 0 and {name} < 1")["note"],
    ]
    for each in (" ".join(each.split()) for each in shown):
        assert "with age at 0" in each and "fit.means()" in each
    assert f"its {name} as in" in level_notes(fit.compiled.layout)[0]


@pytest.mark.parametrize(
    ("formula", "said", "warns"),
    [
        ("1 + (1 | subject)", None, False),
        ("height + (1 | subject)", None, False),
        ("height*cond + (1 | subject)", "with cond at the reference", True),
        ("C(cond, sum) + (1 | subject)", "with cond at the average level", True),
        ("center(age) + (1 | subject)", "with center(age) at 0", True),
        ("center(age) + (age | subject)", "with age at 0", True),
        ("1 + (age | subject)", "with age at 0", True),
        ("s(age, k=4) + (1 | subject)", "before its curves are added", True),
        ("offset(c) + (1 | subject)", "with c left out", True),
        ("1 + (1 | subject) + (age | item)", "for the median item", False),
    ],
)
def test_a_levels_value_names_only_what_it_leaves_out(formula, said, warns):
    fit = made_up(f"{NOISE}log(noise) ~ {formula}", TABLE, optimize=False)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        lines = fit.coefficients("subject").attrs["scale"].splitlines()
    assert lines[:1] == ([f"noise is each level's value {said}."] if said else [])
    assert len(caught) == warns


def test_a_levels_coefficients_name_their_scale():
    fit = made_up(TWO + "rescor ~ 0 + cond + (0 + cond | subject)", TABLE, optimize=False)
    said = "rescor__a__b_cond[u] and rescor__a__b_cond[v] are on the fisher scale."
    assert repr(fit.coefficients("subject")).startswith(said)
    assert " ".join(plots.groups(fit).get_supxlabel().split()) == said


def test_a_claim_is_explained_in_arithmetic_and_on_the_link_scale():
    fit = made_up(NOISE + "log(noise) ~ age", TABLE, optimize=False)
    notes = list(fit.hypothesis("1 / noise > 1", "log_noise > 0", "b_noise_age > 0")["note"])
    assert notes[0].startswith("noise is the value with age at 0.")
    assert notes[1].startswith("log_noise is the value with age at 0.")
    assert notes[2] == ""


def test_the_summary_as_csv_is_explained_beside_it(tmp_path, capsys):
    made_up(NOISE + "log(noise) ~ age", TABLE, optimize=False).save(tmp_path / "fit.nc")
    with pytest.raises(SystemExit):
        main(["summary", str(tmp_path / "fit.nc"), "--csv"])
    out, err = capsys.readouterr()
    assert "age at 0" in err and "age at 0" not in out


def test_correlations_through_a_parameters_bar_are_the_median_groups():
    text = TWO + "rescor ~ k; k ~ normal(0, 1); k ~ (1 | subject)"
    fit = made_up(text + " + cond; b_k* ~ normal(0, 1)", TABLE, optimize=False)
    assert "Correlations for the median group" in repr(fit)
    fit = made_up(text, TABLE, spread=0, optimize=False)
    assert f"group, with 95% intervals:\n  rescor__a__b: {np.tanh(0.4):.3f} [" in repr(fit)
    assert "median group" in fit.hypothesis("rescor__a__b > 0")["note"].item()


def test_correlations_are_printed_where_the_summary_has_none():
    fit = made_up(THREE + "rescor__a__c ~ 0", TABLE, optimize=False)
    printed = repr(fit)
    for name in ("rescor__a__b", "rescor__a__c", "rescor__b__c"):
        assert f"  {name}: {float(fit.evaluate(name).mean()):.3f} [" in printed
    assert "Correlations," not in repr(made_up(THREE + "rescor ~ 1", TABLE, optimize=False))


@pytest.mark.parametrize(
    ("start", "line", "wanted"),
    [
        (TWO, "rescor ~ 0.5", 0.5),
        (TWO, "rescor = -0.5", -0.5),
        (TWO, "rescor__b__a = 0.5", 0.5),
        (TWO, "rescor__a__b ~ constant(0.5)", 0.5),
        (TWO, "fisher(rescor) ~ constant(2)", np.tanh(2)),
        (THREE, "rescor = 0.3", 0.3),
    ],
)
def test_the_offered_way_fixes_a_correlation(start, line, wanted):
    with pytest.raises(stangen.StangenError, match="fixed through an intercept") as caught:
        stangen.Model(start + line, TABLE)
    model = stangen.Model(start + caught.value.fix.splitlines()[-1], TABLE, optimize=False)
    assert model.simulate({}, seed=1).attrs["truth"]["rescor__a__b"] == pytest.approx(wanted, 1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (THREE + "rescor__a__b = 0.5", "cannot be fixed alone"),
        (THREE + "rescor ~ -0.6", "above -0.5 and below 1"),
        (TWO + "rescor = 1", "above -1 and below 1"),
        (TWO + "rescor = tanh(k*age); k ~ normal(0, 1)", "correlation cannot be defined"),
    ],
)
def test_correlations_that_cannot_be_set(text, message):
    with pytest.raises(stangen.StangenError, match=message):
        stangen.Model(text, TABLE)
