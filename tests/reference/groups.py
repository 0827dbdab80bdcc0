"""python groups.py: writes groups.json. It needs an Rscript with brms on the path.

brms's program is evaluated at one point with and without its likelihood, and the difference kept.
Kept too are its standardized effects, which say how it scales and correlates a group's levels.
"""

import itertools

import numpy as np
from recipes import brms_programs, with_likelihood, write_cases

# isort: split
# `recipes` has put the tests on the path.
from agreement import variables

# What is after the bar, the group's name, and what the names of its sds end with.
CASES = [
    ("gr(g, cov=A)", "g", [""]),
    ("gr(g, by=half)", "g", [":half[early]", ":half[late]"]),
    ("gr(g, by=half, cov=A, cor=FALSE)", "g", [":half[early]", ":half[late]"]),
    ('gr(g, dist="student")', "g", [""]),
    ("mm(u, rating)", "mmurating", [""]),
    ("mm(u, rating, weights=cbind(z, w))", "mmurating", [""]),
    ("mm(u, rating, weights=cbind(z, w), scale=FALSE)", "mmurating", [""]),
]
EFFECTS = ("Intercept", "x")
SETUP = """d$half <- ifelse(d$g > "g2", "late", "early")
    A <- 2 * 0.6^abs(outer(1:5, 1:5, "-"))
    dimnames(A) <- rep(list(c("g3", "g1", "g5", "g4", "g2")), 2)"""


def measured(name, ends, code, data):
    whole, log_likelihood = with_likelihood(code, data)
    point = np.random.default_rng(1).uniform(-1, 1, whole.n_unconstrained)
    found = {name: x[0, 0] for name, x in variables(whole, point).items()}
    if "L_1" not in found:
        found["r_1"] = np.column_stack([found["r_1_1"], found["r_1_2"]])
    values = {"b_Intercept": found["b_Intercept"], "b_x": found["b"][0], "sigma": found["sigma"]}
    values |= {f"r_{name}": found["r_1"]} | (
        {f"df_{name}": found["df_1"]} if "df_1" in found else {}
    )
    sds = found["sd_1"].reshape(2, -1)
    for (place, end), (k, effect) in itertools.product(enumerate(ends), enumerate(EFFECTS)):
        values[f"sd_{name}__{effect}{end}"] = sds[k, place]
        if "L_1" in found:
            rho = found["L_1"].reshape(-1, 2, 2)[place, 1, 0]
            values[f"cor_{name}__Intercept{end}__x{end}"] = rho
    return {
        "values": {name: x.tolist() for name, x in values.items()},
        "log_likelihood": log_likelihood(point),
        "standardized": (found["z_1"] * found.get("dfm_1", 1)).T.tolist(),
    }


if __name__ == "__main__":
    calls = [f"program(y ~ x + (x | {group}), d, data2 = list(A = A))" for group, _, _ in CASES]
    cases = {
        f"y ~ x + (x | {group})": measured(name, ends, *program)
        for (group, name, ends), program in zip(CASES, brms_programs(SETUP, calls), strict=True)
    }
    write_cases("groups.json", cases)
