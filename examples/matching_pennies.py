"""Matching pennies: biased and memory agents, in every form and with every kind of pooling.

Tables are printed, and figures go to output/matching_pennies. --small is a quick trial run.
"""

import sys
from pathlib import Path

import pandas as pd

import stangen
from stangen import plots

SMALL = "--small" in sys.argv
AGENTS, TRIALS, REPLICATIONS = (6, 30, 1) if SMALL else (40, 120, 5)
SAMPLER = {"chains": 2, "draws": 100, "warmup": 100} if SMALL else {}
OUT = Path("output/matching_pennies")
OUT.mkdir(parents=True, exist_ok=True)

BIASED = "choice ~ bias + (1 | agent);  bias ~ normal(0, 1);  sd_* ~ normal(0, 0.5)"
MEMORY = """
choice ~ bias + beta*logit(memory) + (1 + beta | agent)
sequence trial | agent
state memory = 0.5 -> clip(memory + (other - memory) / position(), 0.01, 0.99)
bias, beta ~ normal(0, 1);  sd_* ~ normal(0, 0.5)
other ~ bernoulli(0.7)  # the opponent
"""
TRUTH = {
    "bias": 0.2,
    "beta": 1.0,
    "sd_agent__bias": 0.3,
    "sd_agent__beta": 0.4,
    "cor_agent__bias__beta": 0.5,
}

design = stangen.design(agent=AGENTS, trial=TRIALS)
biased = stangen.Model(BIASED, design).simulate({"bias": 0.5, "sd_agent__bias": 0.5})
games = stangen.Model(MEMORY, design).simulate(TRUTH)

# The form changes how well the sampler does, and never the posterior.
texts = {"independent": MEMORY.replace("beta | agent", "beta || agent"), "correlated": MEMORY}
fits = {
    (effects, form): stangen.fit(text, games, parameterization=form, **SAMPLER)
    for effects, text in texts.items()
    for form in ("centered", "noncentered", "auto")
}
forms = {
    key: {
        "beta": fit.summary().loc["beta", "mean"],
        "divergences": fit.diagnostics.divergences,
        "max R-hat": fit.diagnostics.max_r_hat,
        "min ESS": fit.diagnostics.min_ess_bulk,
        "CPU s": fit.run.cpu_seconds,
    }
    for key, fit in fits.items()
}
print(pd.DataFrame(forms).T.round(2), end="\n\n")

fit = fits["correlated", "auto"]
print(fit.summary().assign(truth=pd.Series(TRUTH)).round(2).to_string(), end="\n\n")
plots.prior_posterior(fit).savefig(OUT / "prior_posterior.png")
plots.state(fit, "memory", only=[1, 2, 3]).savefig(OUT / "memory.png")
plots.shrinkage(fit).savefig(OUT / "shrinkage.png")
plots.pairs(fits["correlated", "centered"]).savefig(OUT / "centered_pairs.png")

studies = [
    stangen.compare_pooling(MEMORY, games, **SAMPLER),
    stangen.recover(
        BIASED,
        values={"bias": [-0.5, 0.5], "sd_agent__bias": [0.2, 0.8]},
        sizes={"agent": AGENTS, "trial": [TRIALS // 4, TRIALS]},
        replications=REPLICATIONS,
        **SAMPLER,
    ),
    stangen.sensitivity(
        BIASED,
        biased,
        priors={"bias": "normal(0, {0.1, 0.3, 1})", "sd_*": "normal(0, {0.1, 1})"},
        **SAMPLER,
    ),
]
for study in studies:
    print(study, end="\n\n")
    study.save(OUT / f"{study.name}-{AGENTS}-agents")
