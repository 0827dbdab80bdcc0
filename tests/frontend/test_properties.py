"""Properties of every text and every model. `make validate` tries many more."""

import random
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from agreement import Built, assert_agrees
from frontend import generating
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sample_tables import mixed, with_gaps

from stangen import Model, StangenError

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

TABLE = mixed(subjects=5, trials=10)
TOKEN = r'"[^"]*"|[\w.]+|->|\|\||[=!<>]=|\n|\S'
MESSAGES = "".join(
    p.read_text("utf-8") for p in (Path(__file__).parents[1] / "golden").glob("errors/*")
)
MISTAKES = sorted(re.findall(r"^>>> ([^#\n]+)", MESSAGES, re.MULTILINE))
TOKENS = sorted({*re.findall(TOKEN, " ".join(MISTAKES)), "\n", "1e999", "NA", "by", "softmax"})


def seeds(quick, thorough):
    return [
        *range(quick),
        *(pytest.param(s, marks=pytest.mark.validate) for s in range(quick, thorough)),
    ]


def compiles_or_is_refused(text):
    for table in (None, TABLE):
        with suppress(StangenError):
            model = Model(text, table, parameterization="noncentered")
            assert "model {" in model.stan_code
            assert str(model)


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.text() | st.lists(st.sampled_from(TOKENS), max_size=12).map(" ".join))
def test_any_text_gives_a_model_or_an_error(text):
    compiles_or_is_refused(text)
    compiles_or_is_refused(f"y ~ {text}")


def mutated(rng):
    text = rng.choice(MISTAKES) if rng.random() < 0.5 else "\n".join(generating.model(rng))
    tokens = re.findall(TOKEN, text)
    for _ in range(rng.choice([1, 1, 2, 3])):
        start = rng.randrange(len(tokens) + 1)
        replacement = rng.choices(
            rng.choice([TOKENS, tokens or TOKENS]), k=rng.choice([0, 1, 1, 1])
        )
        tokens[start : start + rng.choice([0, 1, 1, 1, 2])] = replacement
    return " ".join(tokens)


@pytest.mark.parametrize("seed", seeds(3, 50))
def test_a_damaged_model_gives_a_model_or_an_error(seed):
    rng = random.Random(seed)
    for _ in range(100):
        compiles_or_is_refused(mutated(rng))


def generated(seed):
    """The first model that is not refused, for collinear terms or a prior with nothing to match."""
    rng = random.Random(seed)
    table = with_gaps(TABLE, "x", "y2", "item") if rng.random() < 0.3 else TABLE
    form = rng.choice(["auto", "auto", "centered", "noncentered"])
    while True:
        lines = generating.model(rng)
        try:
            return lines, table, Model("\n".join(lines), table, parameterization=form)
        except StangenError as error:
            if not re.search("collinear|matches nothing|the same on every row", error.cause):
                raise


@pytest.mark.parametrize("seed", seeds(20, 200))
def test_a_generated_model_has_the_evaluators_density(seed):
    assert_agrees(generated(seed)[2], points=2, tolerance=1e-3)


@pytest.mark.parametrize("seed", [32, 125])
def test_effects_that_the_data_says_nothing_of_are_adapted_soundly(seed, monkeypatch):
    """In these two, a tanh is saturated on every row."""
    monkeypatch.setattr("stangen.optimize.forms.choosing._MOST_UNKNOWNS", 0)  # keeps the joint form
    model = generated(seed)[2]
    assert np.abs(model.stan_data["joint_information"]).max() < 10
    assert_agrees(model, points=2, tolerance=1e-3)


@pytest.mark.parametrize("seed", seeds(10, 50))
def test_the_order_of_rows_and_lines_and_the_names_of_columns_change_nothing(seed):
    (first, *rest), table, model = generated(seed)
    random.Random(seed).shuffle(rest)
    text = re.sub(r"\bsize\b", "`größe (cm)`", "; ".join([first, *rest]))
    order = np.random.default_rng(seed).permutation(len(table))
    other = Model(text, table.iloc[order].rename(columns={"size": "größe (cm)"}))
    built = Built(model)
    values = {name: x[0] for name, x in built.values(built.point(0)).items()}
    for group, effects in model.compiled.layout.effects.items():
        labels = model.compiled.layout.group_labels(group), [effect.label for effect in effects]
        values[f"r_{group.name}"] = pd.DataFrame(values[f"r_{group.name}"], *labels)
    renamed = {name.replace("(size)", "(größe (cm))"): x for name, x in values.items()}
    assert_allclose(other.log_likelihood(renamed), model.log_likelihood(values)[order], rtol=1e-9)
    assert sorted(other.priors["source"]) == sorted(model.priors["source"])
