"""What has few distinct values is computed once for each, and the density stays the same."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees, assert_engines_agree

import stangen

JOINT = """
choice ~ bernoulli(p); rt | shifted_lognormal ~ a + b*entropy(p)
rating | ordered_beta ~ c*correct + (1 | g)
p = Phi(k*level); correct = choice == (level > 0); a, b, c ~ normal(0, 1); k ~ normal(1, 1)
copula(choice, rt, rating)
"""
SLOPE = "; a, b ~ normal(0.5, 1)"


def table(rows=240):
    """Only x and the outcomes differ on every row."""
    rng = np.random.default_rng(1)
    found = pd.DataFrame({"g": rng.integers(0, 4, rows), "level": rng.choice([-1, 0.5, 1], rows)})
    found["kind"], found["x"] = rng.choice(["u", "v"], rows), rng.normal(size=rows)
    found["gappy"] = found["level"].mask(found["kind"] == "u")
    found["choice"], found["n"] = rng.integers(0, 2, rows), rng.poisson(2, rows)
    found["option"], found["w"] = rng.choice(["a", "b", "c"], rows), rng.integers(0, 3, rows)
    found["y"], found["rt"] = rng.normal(size=rows), 0.3 + rng.lognormal(-0.5, 0.4, rows)
    found["rating"] = np.clip(rng.normal(0.6, 0.3, rows), 0, 1)
    found["lone"] = found["y"].where(found.index != 7)
    return found.assign(trial=found.index)


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ("y ~ a*x + exp(b*level)" + SLOPE, "vector[N_cell] "),
        (
            "y ~ kind*level + (level | g); sigma_y ~ kind + level; rt | gaussian ~ x",
            "vector[N_cell2] ",
        ),
        ("y ~ a*x + ifelse(kind == 'v', exp(b*gappy), 0)" + SLOPE, "for (n in 1:N_cell)"),
        ("y ~ a*x + exp(b*lag(level, start=0)); sequence trial | g" + SLOPE, "vector[N_cell] "),
        ("y ~ x + s(level, k=3)", "[cell_row] * "),
        (
            "y ~ x; option ~ categorical(softmax(c(a = 0, b = u*level, c = v))); params u, v",
            "_cell",
        ),
        ("y ~ x; n | negbinomial + weights(w) ~ kind", "n_exact_distinct_repeats"),
        ("y ~ x; choice | bernoulli ~ level", "choice_exact_distinct_repeats"),
        ("rt | wiener + dec(choice) ~ tanh(a*level) + b; bs ~ kind" + SLOPE, "vector[N_cell] "),
        # The drift has few values, but too many together with the rest.
        ("rt | wiener + dec(choice) ~ kind + n + level; bs ~ g + w", "towards = side[cell] .* mu"),
        ("rt | dec(choice) ~ race(wald(a*level + 2), wald(b + 1))" + SLOPE, "_by_cell("),
        ("rating | zero_one_inflated_beta ~ kind; zoi ~ level", "_by_cell("),
        (JOINT, "ordered_beta_score_by_cell("),
        (JOINT + "rescor ~ kind + (1 | g)", "quick_copula_pattern_varying("),
        (
            "lone ~ x; n | poisson ~ kind; choice | bernoulli ~ x; copula(lone, n, choice)",
            "pattern2",
        ),
        ("y | weights(w) ~ x; n | poisson + weights(w) ~ kind; copula(y, n)", "n_capped_distinct"),
        ("y ~ x; rt | lognormal + trunc(ub=4) ~ kind; copula(rt, y)", "tails_at_ub_by_ub[1]["),
        (
            "y ~ x; rt | wiener + dec(choice) + trunc(ub=4) ~ kind; copula(rt, y)",
            "tails_at_ub_by_ub[1][",
        ),
    ],
)
def test_cells_keep_the_density(text, sign):
    model = stangen.Model(text, table())
    assert sign in model.stan_code
    assert_agrees(model, points=2)


@pytest.mark.parametrize(
    "text",
    [
        "y ~ exp(a*x + b*level)" + SLOPE,
        "y ~ exp(a*q); state q = 0 -> q + b*level; sequence trial | g" + SLOPE,
    ],
)
def test_what_differs_on_every_row_has_no_cells(text):
    assert "N_cell" not in stangen.Model(text, table()).stan_code


def test_a_textbook_program_has_no_cells():
    assert "cell" not in stangen.Model(JOINT, table(), optimize=False).stan_code


@pytest.mark.cmdstan
@pytest.mark.validate
def test_cells_agree_on_both_engines():
    assert_engines_agree(stangen.Model(JOINT + "rescor ~ kind", table()).compiled)
