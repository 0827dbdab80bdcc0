"""Matching pennies: do agents remember their opponent, and what does pooling over agents do?

The agents are simulated. Tables are printed, and figures go to output/matching_pennies. --small is
a quick trial run.
"""

import sys
from pathlib import Path

import stangen
from stangen import plots

SMALL = "--small" in sys.argv
AGENTS, TRIALS, FOLDS, REPLICATIONS = (6, 30, 2, 1) if SMALL else (40, 120, 4, 5)
SAMPLER = {"chains": 2, "draws": 100, "warmup": 100} if SMALL else {}
OUT = Path("output/matching_pennies")
OUT.mkdir(parents=True, exist_ok=True)

# A biased agent favours one side. A memory agent also follows the share of its opponent's past
# choices that were 1, and beta says how closely.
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

# 1. Simulate agents that remember, and look at what was recovered of them.
design = stangen.design(agent=AGENTS, trial=TRIALS)
games = stangen.Model(MEMORY, design).simulate(TRUTH)
fit = stangen.fit(MEMORY, games, **SAMPLER)
print(fit, end="\n\n")
plots.prior_posterior(fit, truth=games).savefig(OUT / "prior_posterior.png")
plots.shrinkage(fit, truth=games).savefig(OUT / "shrinkage.png")
plots.state(fit, "memory", only=[1, 2, 3]).savefig(OUT / "memory.png")

# 2. How much does memory move a choice? Hold it at two values, on the same trials.
print(fit.contrast("choice", between="memory", levels=[0.5, 0.8]).round(2), end="\n\n")

# 3. Would a bias alone do? Leave out whole agents, to ask which model predicts new ones.
rival = stangen.fit(BIASED, games, **SAMPLER)
folds = {"memory": fit.kfold(FOLDS, by="agent"), "biased": rival.kfold(FOLDS, by="agent")}
print(stangen.compare(folds).round(1), end="\n\n")

# 4. The form of the agents' effects changes how well the sampler does, and never the posterior.
# By default stangen chooses it. The pairs show where the centered form has trouble, if it has any.
print("auto:", fit.diagnostics, end="\n\n")
for form in ("noncentered", "centered"):
    refit = stangen.fit(MEMORY, games, parameterization=form, **SAMPLER)
    print(f"{form}:", refit, end="\n\n")
plots.pairs(refit).savefig(OUT / "centered_pairs.png")

# 5. What does pooling do, how many trials does a bias need, and how much do its priors matter?
biased = stangen.Model(BIASED, design).simulate({"bias": 0.5, "sd_agent__bias": 0.5})
values = {"bias": [-0.5, 0.5], "sd_agent__bias": [0.2, 0.8]}
sizes = {"agent": AGENTS, "trial": [TRIALS // 4, TRIALS]}
priors = {"bias": "normal(0, {0.1, 0.3, 1})", "sd_*": "normal(0, {0.1, 1})"}
for study in (
    stangen.compare_pooling(MEMORY, games, **SAMPLER),
    stangen.recover(BIASED, values=values, sizes=sizes, replications=REPLICATIONS, **SAMPLER),
    stangen.sensitivity(BIASED, biased, priors=priors, **SAMPLER),
):
    print(study, end="\n\n")
    study.save(OUT / f"{study.name}-{AGENTS}-agents")
