"""Whole programs, as golden files that stanc accepts."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import stanli
from models.cases import BY_NAME, CASES

import stangen

HEADLINE = "choice ~ bias + beta*logit(memory) + (1+beta|agent)"
FORMS = {
    f"headline_{form}_{kind}": (HEADLINE.replace("|", bar), form)
    for form in ("noncentered", "centered")
    for kind, bar in (("correlated", "|"), ("independent", "||"))
}
NEED_LEVELS = ("memory_no_pooling", "diffusion")
NAMES = [*(case.name for case in CASES), *FORMS, "memory_optimized"]
PROGRAMS = Path(__file__).parents[1] / "golden" / "programs"


def model_named(name):
    if name in FORMS:
        text, form = FORMS[name]
        return stangen.Model(text, parameterization=form)
    if name == "memory_optimized":
        return stangen.Model(BY_NAME["memory"].text, BY_NAME["memory"].simulate(20, 100))
    case = BY_NAME[name]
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
    stanc = Path(os.environ["CMDSTAN"]) / "bin" / "stanc"
    command = [stanc, "--warn-pedantic", f"--o={tmp_path / 'model.hpp'}", PROGRAMS / f"{name}.stan"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    warnings = [" ".join(text.split()) for text in re.split(r"^Warning", said, flags=re.M)[1:]]
    code = (PROGRAMS / f"{name}.stan").read_text(encoding="utf-8")
    assert [text for text in warnings if not is_false_alarm(text, code)] == []


def is_false_alarm(warning, code):
    if found := re.search(r"The parameter (\w+) has no priors", warning):
        # stanc overlooks a prior that has data in it, or that is on a transformed parameter.
        model = code[code.index("\nmodel {") : code.index("// Likelihood")]
        return found[1].startswith("z_") or re.search(rf"\b{found[1]}\b", model)
    if "Left-hand side" in warning:
        line = code.splitlines()[int(re.search(r"line (\d+)", warning)[1]) - 1]
        return re.match(r" *(target \+= \w+\()?(rows_of\(\w+\)|[\w *+\[\]:,]+) [~|]", line)
    if found := re.search(r"Argument ([\d.]+) suggests", warning):
        return found[1] in code[: code.index("\n\n")]  # the user's own prior
    # A loop over a vector's length, a triangle that is filled before it is read, and no columns.
    return re.search("A control flow statement|variable (C|no_columns) may not", warning)
