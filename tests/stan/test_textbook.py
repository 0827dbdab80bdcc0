"""Programs that people take away run on a table's columns, with no help from stangen."""

import json
import random
import re
import textwrap
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import stanli
from agreement import Built, assert_agrees, assert_same_density
from generated.draft import Draft
from generated.expressions import arithmetic
from generated.tables import table as generated_table
from models.cases import BY_NAME, CASES
from sample_tables import mixed, with_gaps
from scipy.integrate import quad
from scipy.special import erfcx
from scipy.stats import norm

import stangen
from stangen.engines import stan_json
from stangen.ir.replay import Replay
from stangen.ir.variables import Prior
from stangen.library.special import log_delayed_share
from stangen.model import rebuilt_model
from stangen.optimize.records import Options

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

LEARNER = "sequence trial | subject; beta, logit(alpha) ~ normal(0, 1); "
WITHOUT_DATA = [
    "choice ~ bias + beta*logit(share) + (1+beta|subject)",
    "y ~ scale(x) + center(z) + factor(cond)",
    "y ~ 0 + factor(cond) + (0 + x | cond); sigma ~ 0 + factor(cond)",
    "y ~ beta*(side == 'left') + gamma*log(position()); sequence trial | subject",
    LEARNER + "y ~ beta*(q['c'] - q['a']); state q[cond] = x -> q[cond] + alpha*(z - q[cond])",
    LEARNER + "y ~ beta*(q[1] - q[0]); state q[other] = 0 -> q[other] + alpha*other else q/2",
    LEARNER + "y ~ beta*q[3]; state q[arm] = 0 -> q[arm] + alpha*z",
    "rt | weibull + cens(censored, rt + 1) + trunc(lb=0.2) + weights(size) ~ x",
    LEARNER + "side ~ categorical(softmax(beta*q)); state q[side] = 0 -> alpha*(side == 'left')",
    "rt | shifted_lognormal ~ x; logit(ndt/fastest) ~ 1 + (1 | subject)",
    "count + 1 | negbinomial + trunc(lb=1) + cens(other) ~ x",
    "rt | shifted_lognormal + cens(other) ~ x",
    "sqrt(rt) | shifted_lognormal ~ x",
    "rt | shifted_lognormal + weights(reward) ~ x",
    "rt | lognormal + cens(1 - other) ~ x + other",
]


def learner(read, index):
    return LEARNER + f"y ~ beta*({read}); state q[{index}] = 0 -> q[{index}] + alpha*x"


CHOOSER = LEARNER + "choice ~ beta*(q[1] - q[0]); state q[choice] = 0 -> alpha*x - q[{}]/2"
INDEXED = [
    learner("q[pick] - q[3 - pick]", "pick"),
    learner("q[other] - q[1 - other]", "other"),
    learner("q[1] - q[-1]", "pm"),
    learner("q[pm] - q[-pm]", "pm"),
    learner("q[30 - ten]", "ten"),
    learner("q[ten] * ten / 10", "ten"),
    learner("q[pmax(gaps, skips)] + min(q)", "gaps"),
    learner("q[1] - q[3]", "gaps"),
    learner("q[ifelse(x > 0, 1, 2)] + max(q)", "arm"),
    learner("q[x > 0]", "other"),
    CHOOSER.format("1 - choice"),
    learner("q[ifelse(x > 0, 'right', side)] + (side == hand) + (hand != 'left')", "side"),
    "y ~ beta*(side == 'left') + gamma*(cond != side) + bias*(cond == 'b')",
    LEARNER
    + "pick ~ categorical(softmax(beta*q)); state q[pick] = 0 -> alpha*x - q[3 - pick]*q[1]",
    LEARNER
    + "gaps ~ categorical(softmax(beta*q)); state q[gaps] = 0 -> alpha*x*(gaps == 0) - q[3]",
    LEARNER + "pm ~ categorical(softmax(beta*q)); state q[pm] = 0 -> alpha*pm*x - q[-pm]/2",
    LEARNER + "gaps ~ categorical(softmax(beta*q)); state q[gaps] = 0 -> alpha*(gaps == skips)",
    LEARNER + "gaps ~ categorical(softmax(0, beta*v, x)); state v = 0 -> alpha*(gaps == 1)",
    LEARNER + "gaps ~ categorical(softmax(0, beta*q[1], q[0])); state q[gaps] = 0 -> alpha*x",
]
# Without data, mo() takes a design matrix.
TWO_LEVELS = [
    "y ~ mo(x > 0)",
    "y ~ mo(other + 1) + mo(pmin(arm, 2)):x",
    "y ~ mo(pick) + pick:x",
    "y ~ mo(last); sequence trial | subject; state last = 1 -> pick",
]


def coded_table():
    """Options in several codings. `gaps` and `skips` hold 0, 1 and 3."""
    table = mixed()
    gaps = (2 ** (table.arm - 1) - 1).to_numpy()
    return table.assign(
        pick=table.other + 1,
        pm=2 * table.other - 1,
        ten=10 * (table.other + 1),
        gaps=gaps,
        skips=gaps[::-1],
        hand=table.side.to_numpy()[::-1],
    )


def by_hand(program, table):
    """The data block's values, from nothing but its names, its comments and the table."""
    data = {"N": len(table)}
    declared = program.sections["data"][1:]

    def codes(columns):
        return table.groupby(columns, sort=True).ngroup().to_numpy() + 1

    def columns_in(name):
        """`age_group_block` is a pairing of two columns, and `bias_agent` is about one."""
        pairs = {f"{a}_{b}": [a, b] for a in table for b in table}
        return pairs.get(name) or [max((c for c in table if name.endswith(c)), key=len)]

    def levels(column):
        """Its own come first, in case it indexes a state that its partners do not."""
        said = " ".join(d.remark for d in declared if d.remark.startswith(f"{column}, with"))
        partners = set(re.findall(r"\w+", said.partition("together with")[2])) & set(table)
        columns = sorted({column, *partners}, key=lambda c: (f"K_{c}" not in program.data, c))
        return list(dict.fromkeys(v for c in columns for v in sorted(table[c].unique())))

    for line in declared:
        kind, name = line.kind, line.name
        factor = re.findall(r"(?:columns|level) of (?:factor\()?(\w+)", line.remark)
        if name.startswith(("N_", "K_")):
            has_reference = any(f"upper={name} + 1>" in other.kind for other in declared)
            columns = factor or columns_in(name[2:])
            data[name] = int(codes(columns).max()) - has_reference
        elif name.endswith("_levels"):
            data[name] = np.unique(table[name.removesuffix("_levels")]).astype(float)
        elif found := re.fullmatch(r'the code of "(\w+)" in (\w+)', line.remark):
            data[name] = levels(found[2]).index(found[1]) + 1
        elif found := re.match(r"(\w+), with its levels numbered from 1", line.remark):
            data[name] = np.array([levels(found[1]).index(v) + 1 for v in table[found[1]]])
        elif found := re.fullmatch(r"(\w+), coded 0 for \w+, 1 for (\w+)", line.remark):
            data[name] = (table[found[1]] == found[2]).to_numpy(int)
        elif found := re.match(r"1 on one row for each (\w+)", line.remark):
            data[name] = (~table.duplicated(found[1])).to_numpy(int)
        elif "<lower=1" in kind:
            data[name] = codes(factor or columns_in(re.sub(r"_(level|value|\d)$", "", name)))
        else:
            column = table[re.sub(r"_(value|\d)$", "", name) if name not in table else name]
            data[name] = column.to_numpy(int if " int" in kind else float)
    return data


def assert_runs_on_columns(text, table, **tolerance):
    """But for the priors at unit scale, which have a test of their own."""
    bare = stangen.Model(text).compiled
    built = Built(stangen.Model(text, table, optimize=False))
    code = re.sub(r"// AT UNIT SCALE.*?\n\n", "\n", bare.program().code, flags=re.S)
    data = by_hand(bare.program().program, table)
    built.stan = stanli.Model(stan_code=code, data=stan_json(data))
    priors = {name.partition("[")[0]: p.prior for name, p in bare.parameters.items()}
    for name, parameter in built.compiled.parameters.items():
        prior = priors[name.partition("[")[0]]
        if prior and prior.distribution != "uniform":
            prior = prior if prior.is_settled else Prior("flat", ())
            built.parameters[name] = replace(parameter, prior=prior)
    assert_same_density(built, points=2, **tolerance)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_an_example_compiled_without_data_runs_on_the_columns(case):
    if case.name == "learning_race":
        with pytest.raises(stangen.StangenError, match="needs data"):
            stangen.compile(case.text)
        return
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


@pytest.mark.parametrize("text", INDEXED)
def test_an_index_means_its_level_without_data(text):
    assert_runs_on_columns(text, coded_table())


@pytest.mark.parametrize("gaps", [(), ("x", "other", "pick", "gaps", "side", "arm")])
@pytest.mark.parametrize(
    "text", [*INDEXED, *TWO_LEVELS, learner("q[gaps - skips + skips]", "gaps")]
)
def test_an_index_means_its_level_with_data(text, gaps):
    assert_agrees(stangen.Model(text, with_gaps(coded_table(), *gaps), optimize=False), points=2)


@pytest.mark.parametrize(
    "text",
    [
        CHOOSER.format("3 - choice"),
        learner("q['left'] + q[1 - side]", "side"),
        "y | cens(ifelse(flag, kind, 'none')) ~ v; sequence trial; state v = 0 -> kind == 'left'",
        LEARNER + "choice ~ beta*v; state v = 0 -> alpha*(choice == 2)",
        LEARNER + "rt | wiener + dec(side) ~ beta*v; state v = 0 -> alpha*(side > 1)",
    ],
)
def test_an_index_that_the_assumed_coding_cannot_hold_needs_data(text):
    with pytest.raises(stangen.StangenError, match="needs data"):
        _ = stangen.Model(text).stan_code


def test_a_computed_index_that_is_no_level_stops_the_program():
    program = stangen.Model(learner("q[pick / 2 + 1]", "pick")).compiled.program()
    with pytest.raises(RuntimeError, match=r"1\.5 is none of the levels"):
        stanli.Model(
            stan_code=program.code, data=stan_json(by_hand(program.program, coded_table()))
        )


@pytest.mark.parametrize(
    ("addition", "value", "complaint"),
    [
        ("cens(c)", 2, "less than or equal to 1"),
        ("cens(c, rt + 1)", 3, "less than or equal to 2"),
        ("cens(c/2)", 1, "must be -1, 0 or 1"),
        ("cens(c, rt - 1)", 2, "upper end above"),
        ("trunc(lb=c)", 99, "outside its truncation bounds"),
        ("trunc(lb=c)", np.nan, "outside its truncation bounds"),
        ("weights(c)", -1, "0 or more"),
    ],
)
def test_a_row_that_cannot_be_scored_stops_the_program(addition, value, complaint):
    program = stangen.Model(f"rt | lognormal + {addition} ~ 1").compiled.program()
    data = by_hand(program.program, pd.DataFrame({"rt": [1.0, 2.0], "c": [0, value]}))
    with pytest.raises(RuntimeError, match=complaint):
        stanli.Model(stan_code=program.code, data=stan_json(data))


@pytest.mark.parametrize(
    "head",
    [
        "y | gaussian + trunc(lb=low, ub=high)",
        "count | poisson + trunc(lb=low, ub=high)",
        "rt | lognormal + trunc(lb=low, ub=high) + cens(censored)",
        "rt | weibull + cens(2*other, high)",
        "since | weibull + cens(2*other, high)",
    ],
)
def test_an_end_may_be_infinite_on_some_rows(head):
    table = mixed()
    table["low"] = np.resize([-np.inf, -9, -9], len(table))
    table["high"] = np.resize([np.inf, 60], len(table))
    table["since"] = table.rt * (1 - table.other)  # its intervals start at the edge of the support
    table["censored"] = table.censored.clip(upper=1)
    assert_runs_on_columns(f"{head} ~ x", table)


@pytest.mark.parametrize("bound", [-3, -1e5, -1e12])
def test_a_distant_bound_leaves_an_exgaussians_gradient_alone(bound):
    table = pd.DataFrame({"y": [0.4, 0.5, 0.9]})
    far, none = (
        Built(stangen.Model(f"y | exgaussian + trunc({lb}ub=1) ~ 1", table, optimize=False)).stan
        for lb in (f"lb={bound}, ", "")
    )
    for point in np.random.default_rng(0).normal([0.55, -3, -2], 0.1, (20, 3)):
        np.testing.assert_allclose(far.log_prob_grad(point)[1], none.log_prob_grad(point)[1])


def test_a_distant_bound_leaves_an_inverse_gaussians_gradient_alone():
    table = pd.DataFrame({"y": [0.4, 0.5, 0.9]})
    texts = (f"y | inverse_gaussian + trunc(lb=0.1{ub}) ~ 1" for ub in (", ub=1e9", ""))
    far, none = (Built(stangen.Model(text, table, optimize=False)).stan for text in texts)
    for point in np.random.default_rng(0).uniform(0.2, 3, (20, 2)):
        np.testing.assert_allclose(far.log_prob_grad(point)[1], none.log_prob_grad(point)[1])


@pytest.mark.parametrize("z", [-1.0, -34.9, -35.1, -2e4])
def test_an_exgaussians_far_left_tail_is_its_integral(z):
    """P(Z + E <= z) is the normal density at z - t, times P(E <= t), over all t."""
    area, _ = quad(lambda t: np.exp(z * t - t**2 / 2) * -np.expm1(-t / 2), 0, -50 / z, epsabs=0)
    text = "y | exgaussian + cens(c) ~ 1; sigma = 1; beta = 2; b_Intercept ~ normal(2, 1)"
    table = pd.DataFrame({"y": [z], "c": [-1]})
    share = np.log1p(-area / (np.sqrt(np.pi / 2) * erfcx(-z / np.sqrt(2))))
    assert log_delayed_share(np.array(z), np.array(0.5)) == pytest.approx(share, rel=1e-7)
    program = stangen.Model(text).compiled.program()
    stan = stanli.Model(stan_code=program.code, data=stan_json(by_hand(program.program, table)))
    expected = np.log(area) + norm.logpdf(z)
    assert stan.log_prob_grad(np.array([2.0]))[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("target", "complaint"),
    [
        ("b_x[2]", "needs data"),
        ("b_x[second]", "needs data"),
        ("b_*cond*", r'names are b_Intercept, "b_x\[\*\]" and sigma'),
    ],
)
def test_without_data_no_level_has_a_name(target, complaint):
    with pytest.raises(stangen.StangenError, match=complaint):
        stangen.compile(f'y ~ factor(x); "{target}" ~ normal(0, 1)')


def test_without_data_the_priors_are_listed_for_all_levels():
    assert list(stangen.Model("y ~ 0 + factor(x)").priors.name) == ["b_x[*]", "sigma"]


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("poly(x, 2)", "R's poly(x, 2)"),
        ("poly(x, 3, raw=true)", "the powers 1 to 3 of x"),
        ("bs(x, df=4)", "R's splines::bs(x, df=4, degree=3)"),
        ("C(k, sum)", "but the last, whose rows are -1"),
        ("x*factor(k)", "x (its values) and of k (a 0/1 column for each level but the first)"),
        ("x:factor(k)", "k (a 0/1 column for each level)"),
    ],
)
def test_a_design_matrix_says_how_to_build_it(term, words):
    declared = stangen.Model(f"y ~ {term}").compiled.program().program.sections["data"]
    assert any(words in line.remark for line in declared)


@pytest.mark.parametrize("optimize", [True, False])
def test_a_column_of_text_is_asked_for_once(optimize):
    text = learner("q['left'] + (side == 'right') + (cond == side) + (cond == 'a')", "side")
    model = stangen.Model(text) if optimize else stangen.Model(text, mixed(), optimize=False)
    declared = model.compiled.program().program.sections["data"]
    by_row = {line.name for line in declared if "[N]" in line.kind}
    assert by_row == {"y", "x", "trial", "subject", "side", "cond"}


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("subject", [1, 5, 12])
def test_a_mixture_by_group_allows_a_level_with_no_scored_rows(subject, optimize):
    text = "choice ~ mixture(0.3, bernoulli(inv_logit(beta*x)), bernoulli(0.5), by=subject)"
    table = mixed()
    table["choice"] = table.choice.mask(table.subject == subject)
    model = stangen.Model(f"{text}; y | gaussian ~ (1 | subject)", table, optimize=optimize)
    assert_agrees(model, points=2)


def test_derived_names_read_as_the_model_does():
    code = stangen.Model(learner("q[-1] - q[3 - pm] + (side == 'left')", "pm")).stan_code
    assert {"q_minus_1_before", "q_three_minus_pm_before", "side_is_left"} <= {
        *re.split(r"\W", code)
    }


@pytest.mark.parametrize(
    "text",
    [
        "y ~ x + z",
        "y | student ~ x; sigma ~ z",
        "choice ~ x + (x | subject)",
        "y | skew_normal ~ x",
        "y | exgaussian ~ x",
        "y ~ tanh(a + b); logit(a) ~ x; log(b) ~ z + (0 + x | subject); log(b) ~ normal(0, 1)",
    ],
)
def test_priors_at_unit_scale_are_those_of_a_standardized_table(text):
    table = mixed()
    table["z"] -= np.polyfit(table.x, table.z, 1)[0] * table.x  # a correlation widens the priors
    for name in ("x", "y", "z"):  # an outcome's sd is the sample's, and a predictor's is not
        table[name] = (table[name] - table[name].mean()) / table[name].std(ddof=name == "y")
    bare, built = (
        stangen.Model(text).compiled.program(),
        Built(stangen.Model(text, table, optimize=False)),
    )
    assert "AT UNIT SCALE" in bare.code
    built.stan = stanli.Model(stan_code=bare.code, data=stan_json(by_hand(bare.program, table)))
    assert_same_density(built, scatter=1)


@pytest.mark.parametrize("optimize", [True, False])
def test_a_dirichlets_numbers_can_be_data(optimize):
    codes = set()
    for numbers in ("2", "1, 5, 9"):
        priors = {"simo_*": f"dirichlet({numbers})"}
        model = stangen.Model("y ~ mo(rating)", mixed(), priors=priors, optimize=optimize)
        codes.add(assert_agrees(model, Options(priors_as_data=True)).program.code)
    assert len(codes) == 1


@pytest.mark.parametrize("seed", range(15))
def test_a_generated_model_runs_on_the_columns(seed):
    table = generated_table(seed).astype({"flag": int}).drop(columns=["answer", "first_home"])
    # These need data or a design matrix, or take a column of text for numbers.
    needs_more = r"\b(s|t2|gp|mo|mi|me|mm|poly|ns|bs|C|relevel)\(|cov=|by=|\+ (cond|side)|lag\(u\)"
    rng = random.Random(seed)
    while True:
        draft = Draft(rng.random())
        draft.outcomes.append(f"y ~ {arithmetic(draft)}")
        if not re.search(needs_more, draft.text):
            break
    assert_runs_on_columns(draft.text, table, tolerance=1e-3)


def test_with_data_it_asks_only_for_columns_and_says_how_to_code_them():
    text = LEARNER + "side ~ categorical(softmax(beta*q)); state q[side] = 0 -> alpha*scale(x)"
    code, data = stangen.Model(text, with_gaps(mixed(), "side"), optimize=False).program()
    flags = {"side_is_scored", "q_is_updated"}
    assert set(data) == {"N", "side", "subject", "trial", "x", *flags}
    assert "side, coded 1 for left, 2 for right" in code and "(x - mean(x)) / sd(x)" in code


def test_it_scores_kinds_of_row_that_its_own_table_lacked():
    text, table = "rt | lognormal + cens(other) ~ 0 + x; b_x, sigma ~ normal(0, 1)", mixed()
    lacking = stangen.Model(text, table.assign(other=0), optimize=False).compiled.program()
    built = Built(stangen.Model(text, table, optimize=False))
    built.stan = stanli.Model(
        stan_code=lacking.code, data=stan_json(by_hand(lacking.program, table))
    )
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
    page = (Path(__file__).parents[2] / "docs" / "programs.md").read_text(encoding="utf-8")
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


@pytest.mark.validate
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
