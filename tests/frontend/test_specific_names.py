"""What priors, printouts and hints call the terms of cs(), and a family's own parameters."""

import numpy as np
import pandas as pd
import pytest
from made_up import made_up

import stangen

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

_X = np.random.default_rng(0).normal(size=24)
TABLE = pd.DataFrame({"o": [1, 2, 3, 4] * 6, "g": list("abc") * 8, "x": _X})


def hint(text):
    with pytest.raises(stangen.StangenError) as refusal:
        stangen.Model(text, TABLE)
    return refusal.value.fix.splitlines()[-1].strip()


def test_one_prior_covers_a_factor_at_every_cutpoint_and_a_narrower_one_beats_it():
    text = 'o | sratio ~ cs(g*x); b_cs(g) ~ normal(0, 2); "b_cs(g)[3]" ~ normal(0, 1)'
    lines = [line.split() for line in str(stangen.Model(text, TABLE)).splitlines()]
    wide = {line[0] for line in lines if line[2:4] == ["normal(0,", "2)"]}
    assert wide == {f"b_cs(g)[{k}][{level}]" for k in (1, 2) for level in "bc"}


def test_the_printout_looks_a_coefficient_up_by_the_column():
    printout = str(stangen.Model("o | acat ~ cs(g)", TABLE))
    assert "= b_cs(g)[1][g]\n" in printout
    assert printout.count("has levels") == printout.count("  g has levels a, b and c") == 1


@pytest.mark.parametrize("column", ["x", "g"])
def test_the_priors_offered_for_a_term_in_and_out_of_cs_cover_every_cutpoint(column):
    text = f"o | acat ~ {column} + cs({column})"
    priors = hint(text).replace("MEAN, SD", "0, 1")
    assert f"b_cs({column})[3]" in str(stangen.Model(f"{text}; {priors}", TABLE))


def test_a_parameter_after_the_bar_is_sent_to_its_own_line():
    line = hint("x | asym_laplace(quantile=0.9) ~ g")
    assert line == "quantile = 0.9"
    assert "0.9" in str(stangen.Model(f"x | asym_laplace ~ g; {line}", TABLE))


def test_a_model_without_named_parameters_lists_none():
    with pytest.raises(stangen.StangenError, match="names in the summary"):
        made_up("o | acat ~ cs(x)", TABLE).evaluate("mu")
