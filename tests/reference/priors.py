"""python priors.py: writes priors.json. It needs an Rscript with brms on the path.

brms's program is evaluated at a few points. The Jacobian of the map to what stangen reports is
taken off, which leaves the posterior density of those numbers, up to a constant.
"""

import json

import numpy as np
import stanli
from recipes import brms_programs, write_cases

# isort: split
# `recipes` has put the tests on the path.
from agreement import variables

SETUP = """one <- function(f, ...) program(f, d, prior = do.call(c, list(...)))
    at_means <- prior(normal(1, 0.5), class = Intercept)
    slopes <- prior(normal(0, 1), class = b)
    spread <- prior(exponential(1), class = sigma)"""

AT_MEANS, SLOPES = "Intercept ~ normal(1, 0.5)", "b_* ~ normal(0, 1)"
SPREAD = "sigma ~ exponential(1)"
REGRESSION = {"b_Intercept": ["b_Intercept"], "b": ["b_x", "b_z", "b_h[yes]"]}
GAUSSIAN = REGRESSION | {"sigma": ["sigma"]}
HORSESHOE = {
    "hs_global": ["hs_global"],
    "hs_slab": ["hs_slab"],
    "hs_local": [f"hs_local[{k}]" for k in (1, 2, 3)],
}
R2D2 = {"R2D2_R2": ["R2D2_R2"], "R2D2_phi": [f"R2D2_phi[{k}]" for k in (1, 2, 3)]}
ORDINAL = {"b_Intercept": [f"cutpoint[{k}]" for k in (1, 2, 3)], "b": ["b_x", "b_z"]}


def shrunk(prior, scales, *, family="gaussian"):
    formula = "y ~ x + z + h" if family == "gaussian" else "hit ~ x + z + h"
    ours = [formula, AT_MEANS, f"b_* ~ {prior}"]
    theirs = [f"bf({formula}, family = {family}())", "at_means", f"prior({prior}, class = b)"]
    if family == "gaussian":
        return "; ".join([*ours, SPREAD]), ", ".join([*theirs, "spread"]), GAUSSIAN | scales
    return "; ".join(ours), ", ".join(theirs), REGRESSION | scales


# Our text; brms's formula and priors; and our names for the entries of its variables.
CASES = [
    shrunk("horseshoe(scale_slab=2)", HORSESHOE),
    shrunk("horseshoe(3, 0.2, df_global=2, scale_slab=5, df_slab=7)", HORSESHOE),
    shrunk("horseshoe(par_ratio=0.3, scale_slab=2)", HORSESHOE),
    shrunk("horseshoe(autoscale=FALSE, scale_slab=2)", HORSESHOE),
    shrunk("horseshoe(par_ratio=0.3, scale_slab=2)", HORSESHOE, family="bernoulli"),
    shrunk("R2D2()", R2D2),
    shrunk("R2D2(0.2, 10, cons_D2=c(1, 2, 3), autoscale=FALSE)", R2D2),
    shrunk("R2D2()", R2D2, family="bernoulli"),
    (
        f"y ~ gap + z + offset(w); {AT_MEANS}; {SLOPES}; {SPREAD}",
        "y ~ gap + z + offset(w), at_means, slopes, spread",
        GAUSSIAN | {"b": ["b_gap", "b_z"]},
    ),
    (
        f"y ~ x; sigma ~ z; {AT_MEANS}; Intercept_sigma ~ normal(0, 0.3); {SLOPES}",
        "bf(y ~ x, sigma ~ z), at_means, slopes, prior(normal(0, 1), class = b, dpar = sigma), "
        "prior(normal(0, 0.3), class = Intercept, dpar = sigma)",
        {
            "b_Intercept": ["b_Intercept"],
            "b": ["b_x"],
            "b_sigma_Intercept": ["log_sigma"],
            "b_sigma": ["b_sigma_z"],
        },
    ),
    (
        f"rating | cumulative ~ x + z; {AT_MEANS}; {SLOPES}",
        "bf(rating ~ x + z, family = cumulative()), at_means, slopes",
        ORDINAL,
    ),
    (
        f"rating | sratio ~ x + z + cs(w); {AT_MEANS}; {SLOPES}",
        "bf(rating ~ x + z + cs(w), family = sratio()), at_means, slopes",
        ORDINAL | {"bcs": [f"b_cs(w)[{k}]" for k in (1, 2, 3)]},
    ),
]


def at_a_point(stan, names, rng):
    def reported(q):
        found = variables(stan, q)
        pairs = (zip(ours, found[theirs].ravel(), strict=True) for theirs, ours in names.items())
        return {name: float(x) for each in pairs for name, x in each}

    def free(q):
        """A simplex's last entry follows from the others."""
        return np.array([x for name, x in reported(q).items() if name != "R2D2_phi[3]"])

    q = rng.uniform(-1, 1, stan.n_unconstrained)
    slopes = [(free(q + h) - free(q - h)) / 2e-5 for h in 1e-5 * np.eye(q.size)]
    density = stan.log_prob_grad(q)[0] - np.linalg.slogdet(slopes)[1]
    return {"values": reported(q), "log_density": float(density)}


if __name__ == "__main__":
    programs = brms_programs(SETUP, [f"one({theirs})" for _, theirs, _ in CASES])
    rng, cases = np.random.default_rng(1), {}
    for (text, _, names), (code, data) in zip(CASES, programs, strict=True):
        stan = stanli.Model(stan_code=code, data=json.dumps(data))
        cases[text] = [at_a_point(stan, names, rng) for _ in range(4)]
    write_cases("priors.json", cases)
