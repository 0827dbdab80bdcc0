"""Random models of the whole language, and damaged ones. `make validate` tries many more.

To see a seed's model: `print(generated(seed).text)`, or `damaged(seed)`.
"""

import random
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from generated.damage import damaged
from generated.features import each_feature, features, pairs_met
from generated.laws import refusal, short_ascent
from generated.models import generated
from numpy.testing import assert_allclose

from stangen import StangenError
from stangen.library.families import FAMILIES

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning", "error::RuntimeWarning")

QUICK, MANY = 14, 100
"""Seeds of undamaged models."""

SLIPS = [
    "This prior matches nothing",
    "is on a bounded scale",
    "no state can learn from mi(",
    # The repeated rows of a table can make one column seem to follow from another.
    "which in the table follows from",
    "repeated on all of its rows",
]
"""The refusals that the generator does not steer clear of."""


def seeds(quick, many, start=0):
    slow = (pytest.param(start + s, marks=pytest.mark.validate) for s in range(quick, many))
    return [*range(start, start + quick), *slow]


@pytest.fixture(autouse=True)
def without_a_search_for_modes(monkeypatch):
    monkeypatch.setattr("stangen.optimize.planner.find_modes", short_ascent)


@pytest.mark.parametrize("seed", seeds(QUICK, MANY))
def test_a_generated_model_has_the_evaluators_density(seed):
    error = refusal(generated(seed))
    assert error is None or any(words in error.cause for words in SLIPS), error


@pytest.mark.parametrize("seed", seeds(12, 80, start=1010))
def test_a_damaged_model_has_the_evaluators_density_or_is_refused(seed):
    refusal(damaged(seed))


def accepted(make, count):
    models = []
    for seed in range(count):
        with suppress(StangenError):
            models.append(make(seed).model())
    return models


@pytest.mark.validate
def test_the_seeds_reach_every_feature_and_family():
    models = accepted(generated, MANY)
    assert len(models) > 0.85 * MANY
    outcomes = [(model, outcome) for model in models for outcome in model.compiled.spec.scored]
    assert {name for each in outcomes for name in features(*each)} == {*each_feature(*outcomes[0])}
    families = {c.family.name for _, outcome in outcomes for c in outcome.components}
    assert families == {"custom", "race", *FAMILIES}
    assert len(pairs_met(models)) > 700


@pytest.mark.validate
def test_damage_often_leaves_a_model():
    assert 10 < len(accepted(damaged, 40)) < 30


@pytest.mark.parametrize("seed", seeds(4, 20))
def test_the_order_of_rows_and_lines_and_the_names_of_columns_change_nothing(seed):
    rng = random.Random(seed)
    # These have no log-likelihood of each row's own.
    while re.search(r"\b(mi|me|per)\(|by=subject", (case := generated(rng.randrange(10**6))).text):
        pass
    first, *rest = case.text.split("\n")
    outcomes = [line for line in rest if line.split()[0] in case.table or "bind(" in line]
    others = rng.sample([line for line in rest if line not in outcomes], len(rest) - len(outcomes))
    text = re.sub(r"\bsize\b", "`größe (cm)`", "; ".join([first, *outcomes, *others]))
    order = np.random.default_rng(seed).permutation(len(case.table))
    table = case.table.iloc[order].rename(columns={"size": "größe (cm)"})
    model, other = case.model(), replace(case, text=text, table=table).model()
    values = _starting_values(model.compiled)
    renamed = {re.sub(r"\bsize\b", "größe (cm)", name): x for name, x in values.items()}
    assert_allclose(other.log_likelihood(renamed), model.log_likelihood(values)[order], rtol=1e-8)
    assert sorted(other.priors["source"]) == sorted(model.priors["source"])


def _starting_values(compiled):
    """As a user gives them, with each group's deviations by their labels."""
    values = {name: x[0] for name, x in compiled.planner.starts(1, 0)[0].items()}
    for group, effects in compiled.layout.effects.items():
        labels = compiled.layout.group_labels(group), [effect.label for effect in effects]
        values[f"r_{group.name}"] = pd.DataFrame(values[f"r_{group.name}"], *labels)
    return values
