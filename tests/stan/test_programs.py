"""Whole programs, as golden files that stanc accepts."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import stanli
from models.cases import BY_NAME, CASES
from sample_tables import mixed

import stangen

HEADLINE = "choice ~ bias + beta*logit(memory) + (1+beta|agent)"
FORMS = {
    f"headline_{form}_{kind}": (HEADLINE.replace("|", bar), form)
    for form in ("noncentered", "centered")
    for kind, bar in (("correlated", "|"), ("independent", "||"))
}
NEED_LEVELS = ("memory_no_pooling", "learning_race", "diffusion")
# What `fit` runs. Between them these use every pass, and the sizes decide which.
OPTIMIZED = {
    "memory": (20, 100),
    "biased_agent": (12, 40),
    "psychometric_crossed": (4, 30),
    "bandit": (12, 30),
    "irt_2pl": (20, 8),
    "diffusion": (4, 40),
    "working_memory": (4, 60),
    "strategy_mixture": (8, 30),
    "confidence": (1, 100),
}
MERGED = {
    "gaussian_optimized": "y ~ cond + (1 | lab)",
    "ordinal_optimized": "rating | cumulative ~ side",
}
NAMES = [*(case.name for case in CASES), *FORMS, *(f"{n}_optimized" for n in OPTIMIZED), *MERGED]
PROGRAMS = Path(__file__).parents[1] / "golden" / "programs"
PRIOR = re.compile(
    r"^ +(?:target \+= \w+_lu?pdf\((?:\w+\()?(?P<first>\w+)"
    r"|(?:\w+\()?(?P<left>\w+)[^;=~\n]* ~ )[^;]*;",
    flags=re.M,
)
"""A prior's statement. It is about the first name in it: any others only shift that."""


def model_named(name):
    if name in FORMS:
        text, form = FORMS[name]
        return stangen.Model(text, parameterization=form)
    if name in MERGED:
        return stangen.Model(MERGED[name], mixed(trials=40))
    case = BY_NAME[name.removesuffix("_optimized")]
    if name != case.name:
        return stangen.Model(case.text, case.simulate(*OPTIMIZED[case.name]))
    if name in NEED_LEVELS:
        return stangen.Model(case.text, case.simulate(4, 24), parameterization="noncentered")
    return stangen.Model(case.text)


@pytest.mark.parametrize("name", NAMES)
def test_the_program_is_the_golden_one(name, golden):
    golden(f"programs/{name}.stan", model_named(name).stan_code)


@pytest.mark.parametrize("name", NAMES)
def test_stanc_accepts_it(name):
    assert stanli.stan_to_mir((PROGRAMS / f"{name}.stan").read_text(encoding="utf-8"))


@pytest.mark.cmdstan
@pytest.mark.parametrize("name", NAMES)
def test_pedantic_mode_has_no_real_complaint(name, tmp_path):
    assert complaints((PROGRAMS / f"{name}.stan").read_text(encoding="utf-8"), tmp_path) == []


@pytest.mark.cmdstan
@pytest.mark.parametrize("name", ["headline_centered_correlated", "memory_optimized"])
def test_a_parameter_that_loses_its_prior_is_a_complaint(name, tmp_path):
    code = (PROGRAMS / f"{name}.stan").read_text(encoding="utf-8")
    statements = [found[0] for found in PRIOR.finditer(prior_section(code))]
    assert len(statements) == 6
    for statement in statements:
        said = complaints(code.replace(statement, ""), tmp_path)
        assert any("has no priors" in text for text in said), statement


def complaints(code, folder):
    (folder / "model.stan").write_text(code, encoding="utf-8")
    stanc = Path(os.environ["CMDSTAN"]) / "bin" / "stanc"
    command = [stanc, "--warn-pedantic", folder / "model.stan"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    warnings = [" ".join(text.split()) for text in re.split(r"^Warning", said, flags=re.M)[1:]]
    return [text for text in warnings if not is_false_alarm(text, code)]


def prior_section(code):
    return code[code.index("\nmodel {") : code.index("// Likelihood")]


def has_prior(name, code):
    """A statement is about it or, if it is mapped to others, there is one about each of those."""
    subjects = {found["left"] or found["first"] for found in PRIOR.finditer(prior_section(code))}
    if re.search(rf"<lower=[^,>]+, upper=[^>]+> {name};", code):
        return name in subjects or f"// {name} has a flat prior between its bounds." in code
    if name in subjects or not name.startswith("z_"):
        return name in subjects
    block = code[code.index("\ntransformed parameters {") : code.index("\nmodel {")]
    mapped = set(re.findall(r"^  \w[^=;(]* (\w+)(?: =|;)", block, flags=re.M))
    helpers = {"coefficients", "joint", *re.findall(r"\blog_jacobian\w*", block)}
    return mapped - helpers <= subjects


def is_false_alarm(warning, code):
    if found := re.search(r"The parameter (\w+) has no priors", warning):
        # stanc overlooks a prior that has data in it, or that is on a transformed parameter.
        return has_prior(found[1], code)
    if "Left-hand side" in warning:
        first = int(re.search(r"line (\d+)", warning)[1]) - 1
        line = " ".join(code.splitlines()[first : first + 2])  # it may be wrapped before its bar
        return re.match(r" *(target \+= \w+\()?(rows_of\(\w+\)|[\w *+\[\]:,]+) [~|]", line)
    if found := re.search(r"Argument ([\d.]+) suggests", warning):
        return found[1] in code[: code.index("\n\n")]  # the user's own prior
    # A loop over a vector's length, a triangle that is filled before it is read, and no columns.
    return re.search("A control flow statement|variable (C|no_columns) may not", warning)
