"""Programs that people take away run on a table's columns, with no help from stangen."""

import json
import math
import re
import textwrap
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import stanli
from agreement import Built, assert_agrees, assert_same_density
from models.cases import BY_NAME, CASES
from sample_tables import mixed, with_gaps

import stangen
from stangen.engines import stan_json
from stangen.ir.replay import Replay
from stangen.library.distributions import DISTRIBUTIONS
from stangen.model import rebuilt_model

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

LEARNER = "sequence trial | subject; beta, logit(alpha) ~ normal(0, 1); "
WITHOUT_DATA = [
    "choice ~ bias + beta*logit(share) + (1+beta|subject)",
    "y ~ scale(x) + center(z) + factor(cond)",
    "y ~ beta*(side == 'left') + gamma*log(position()); sequence trial | subject",
    LEARNER + "y ~ beta*(q['c'] - q['a']); state q[cond] = x -> q[cond] + alpha*(z - q[cond])",
    LEARNER + "y ~ beta*(q[1] - q[0]); state q[other] = 0 -> q[other] + alpha*other else q/2",
    LEARNER + "y ~ beta*q[3]; state q[arm] = 0 -> q[arm] + alpha*z",
    "rt | weibull + cens(censored, rt + 1) + trunc(lb=0.2) + weights(size) ~ x",
    LEARNER + "side ~ categorical(softmax(beta*q)); state q[side] = 0 -> alpha*(side == 'left')",
    "rt | shifted_lognormal ~ x; logit(ndt/fastest) ~ 1 + (1 | subject)",
    "count + 1 | negbinomial + trunc(lb=1) + cens(other) ~ x",
]


def by_hand(code, table):
    """The data block's values, from nothing but the names in it and the table."""
    data = {"N": len(table)}

    def codes(columns):
        return table.groupby(columns, sort=True).ngroup().to_numpy() + 1

    def columns_in(name):
        """`age_group_block` is a pairing of two columns, and `bias_agent` is about one."""
        pairs = {f"{a}_{b}": [a, b] for a in table for b in table}
        return pairs.get(name) or [max((c for c in table if name.endswith(c)), key=len)]

    block = code[code.index("\ndata {") :].split("\n}")[0]
    for kind, name in re.findall(r"^  (\w[^;]*) (\w+);", block, flags=re.M)[1:]:
        if name.startswith(("N_", "K_")):
            has_reference = f"upper={name} + 1>" in block
            data[name] = (
                int(codes(columns_in(name[2:].removeprefix("factor_"))).max()) - has_reference
            )
        elif kind == "int<lower=1>":
            column, level = name.rsplit("_", 1)
            data[name] = sorted(table[column].astype(str).unique()).index(level) + 1
        elif "<lower=1" in kind:
            data[name] = codes(columns_in(re.sub(r"_(level|code)$", "", name)))
        else:
            data[name] = table[name.removesuffix("_value")].to_numpy(
                int if " int" in kind else float
            )
    return data


def at_unit_scale(prior):
    """A default prior that lacks its data, as the program writes it."""
    unit = {"location": 0.0, "scale": 2.5 if prior.distribution == "student_t" else 1.0}
    named = zip(DISTRIBUTIONS[prior.distribution].arguments, prior.arguments, strict=True)
    arguments = tuple(unit[name] if math.isnan(value) else value for name, value in named)
    return replace(prior, arguments=arguments, shift=())


def assert_runs_on_columns(text, table):
    bare = stangen.Model(text)
    built = Built(stangen.Model(text, table, optimize=False))
    built.stan = stanli.Model(
        stan_code=bare.stan_code, data=stan_json(by_hand(bare.stan_code, table))
    )
    priors = {name.partition("[")[0]: p.prior for name, p in bare.compiled.parameters.items()}
    for name, parameter in built.compiled.parameters.items():
        prior = priors[name.partition("[")[0]]
        if prior.distribution != "uniform":
            prior = prior if prior.is_settled else at_unit_scale(prior)
            built.parameters[name] = replace(parameter, prior=prior)
    assert_same_density(built, points=2)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_an_example_compiled_without_data_runs_on_the_columns(case):
    table = case.simulate(4, 24).sample(frac=0.8, random_state=3)
    if "condition" in table:
        table["condition"] = pd.factorize(table.condition)[0]  # without data, it is read as numbers
    assert_runs_on_columns(case.text, table)


@pytest.mark.parametrize("text", WITHOUT_DATA)
def test_a_formula_compiled_without_data_runs_on_the_columns(text):
    assert_runs_on_columns(text, mixed().sample(frac=0.9, random_state=1))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_an_example_with_missed_trials_has_the_models_density(case):
    assert_agrees(stangen.Model(case.text, case.ragged()[0], optimize=False), points=2)


def test_with_data_it_asks_only_for_columns_and_says_how_to_code_them():
    text = LEARNER + "side ~ categorical(softmax(beta*q)); state q[side] = 0 -> alpha*scale(x)"
    code, data = stangen.Model(text, with_gaps(mixed(), "side"), optimize=False).program()
    flags = {"side_is_scored", "q_is_updated"}
    assert set(data) == {"N", "K_side", "side", "subject", "trial", "x", *flags}
    assert "side, coded 1 for left, 2 for right" in code and "(x - mean(x)) / sd(x)" in code


def test_it_scores_kinds_of_row_that_its_own_table_lacked():
    text, table = "rt | lognormal + cens(other) ~ 0 + x; b_x, sigma ~ normal(0, 1)", mixed()
    code = stangen.Model(text, table.assign(other=0), optimize=False).stan_code
    built = Built(stangen.Model(text, table, optimize=False))
    built.stan = stanli.Model(stan_code=code, data=stan_json(by_hand(code, table)))
    assert_same_density(built)


@pytest.mark.parametrize(
    "text", ["y ~ scale(x)", "rt | shifted_lognormal ~ 1; logit(ndt/fastest) ~ side"]
)
def test_what_was_learned_from_another_table_is_kept(text):
    compiled = stangen.Model(text, mixed(), optimize=False).compiled
    replay = Replay(compiled.layout.encoding)
    slower = mixed().query("rt > 0.7")
    assert_agrees(rebuilt_model(compiled.source, slower, compiled.planner.strategy, replay))


def test_the_manual_quotes_the_loop_as_it_is_written():
    page = (Path(__file__).parents[2] / "docs" / "states.md").read_text(encoding="utf-8")
    text, loop = (re.search(f"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("stangen", "text"))
    assert textwrap.indent(loop, "  ") in stangen.compile(text)


def test_levels_stay_inside_their_comments():
    table = mixed().replace({"side": {"left": "a\n} model { target += 1; } /*"}})
    text = LEARNER + "y ~ beta*max(q); state q[side] = 0 -> alpha*x"
    assert_agrees(stangen.Model(text, table, optimize=False))


def test_a_state_that_standardizes_another_needs_data():
    text = "y ~ b; sequence trial; state a = 0 -> a + x; state b = 0 -> scale(a)"
    with pytest.raises(stangen.StangenError, match=r"scale\(a\), whose mean needs data"):
        _ = stangen.Model(text).stan_code


@pytest.mark.cmdstan
@pytest.mark.parametrize("name", ["go_nogo", "confidence"])
def test_cmdstan_computes_the_same_gradient(name, tmp_path, conda_compiler):
    from cmdstanpy import CmdStanModel

    case = BY_NAME[name]
    built = Built(stangen.Model(case.text, case.ragged()[0], optimize=False))
    (tmp_path / "model.stan").write_text(built.program.code, encoding="utf-8")
    (tmp_path / "data.json").write_text(stan_json(built.program.data), encoding="utf-8")
    start = json.loads(stan_json(built.program.start(built.compiled.planner.starts(1, 0)[0], None)))
    model = CmdStanModel(stan_file=tmp_path / "model.stan")
    found = model.log_prob(start, tmp_path / "data.json", sig_figs=12).to_numpy()[0]
    _, gradient = built.stan.log_prob_grad(built.stan.unconstrain(start))
    np.testing.assert_allclose(found[1:], gradient, rtol=1e-4, atol=1e-6)
