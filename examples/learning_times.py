"""Learning with response times: do patients learn more slowly, respond more cautiously, or both?

The model is a reinforcement-learning diffusion model (Pedersen, Frank and Biele, 2017), and the
subjects are simulated. Tables are printed, and figures, a results table and a report go to
output/learning_times. --small is a quick trial run.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import stangen
from stangen import plots

SMALL = "--small" in sys.argv
SUBJECTS, PAIRS, REPLICATIONS = (3, 1, 1) if SMALL else (10, 3, 4)  # subjects in each group
SAMPLER = {"chains": 2, "draws": 100, "warmup": 100} if SMALL else {"draws": 500}
OUT = Path("output/learning_times")
OUT.mkdir(parents=True, exist_ok=True)

# Each subject meets new pairs of symbols, for 30 trials each. A response is correct if it picks
# the symbol that pays more often. Caution is bs, the distance between the two boundaries.
SHARED = """
sequence trial | subject:pair
log(bs) ~ group + (1 | subject)
log(bs) ~ normal(0.5, 0.3);  b_bs_* ~ normal(0, 0.3);  sd_subject__bs ~ normal(0, 0.3)
ndt ~ normal(0.3, 0.1);  bias ~ constant(0.5)
reward ~ bernoulli(ifelse(correct == 1, 0.75, 0.25))  # the task: simulated, never scored
block = 1 + (trial > 10) + (trial > 20)
"""
# Rewards teach each symbol's value, and the drift follows the difference of the two values.
LEARNING = f"""
rt | wiener + dec(correct) ~ scaling * (q[1] - q[0])
state q[correct] = 0.5 -> q[correct] + alpha*(reward - q[correct])
logit(alpha) ~ group + (1 | subject)
logit(alpha) ~ normal(-1.5, 1);  b_alpha_* ~ normal(0, 1);  sd_subject__alpha ~ normal(0, 0.5)
log(scaling) ~ normal(1, 0.5)
{SHARED}"""
# The rival also gets better and faster, but by practice alone: no single reward matters.
PRACTICE = f"""
rt | wiener + dec(correct) ~ gain * log(trial)
gain ~ group + (1 | subject)
gain, b_gain_* ~ normal(0, 0.5);  sd_subject__gain ~ normal(0, 0.2)
{SHARED}"""
# These patients do both: they learn at half the rate, and their boundaries are 22% further apart.
# Caution makes up for slow learning, so accuracy alone would hardly tell the groups apart.
TRUTH = {
    "alpha": 0.25,
    "b_alpha_group[patient]": -0.85,
    "sd_subject__alpha": 0.4,
    "scaling": 3,
    "bs": 1.6,
    "b_bs_group[patient]": 0.2,
    "sd_subject__bs": 0.12,
    "ndt": 0.3,
}

# 1. Before any data: do the priors expect times and learning curves that people could produce?
design = stangen.design(subject=2 * SUBJECTS, pair=PAIRS, trial=30)
design["group"] = np.where(design["subject"] <= SUBJECTS, "control", "patient")
model = stangen.Model(LEARNING, design)
print(stangen.prior_check(model, "rt", statistic=[0.1, 0.5, 0.9]), end="\n\n")
stangen.prior_check(model, "correct", by="trial").plot().savefig(OUT / "prior.png")

# 2. Simulate in a closed loop: each choice draws a reward, which moves the next trial's drift.
table = model.simulate(TRUTH)

# 3. Fit. Set the estimates beside the truth, and each group's accuracy and speed beside the data's.
fit = stangen.fit(LEARNING, table, **SAMPLER)
print(fit, end="\n\n")
plots.prior_posterior(fit, truth=table).savefig(OUT / "prior_posterior.png")
plots.groups(fit, "subject", sort=False, truth=table).savefig(OUT / "subjects.png")
for outcome in ("correct", "rt"):
    print(fit.check(outcome, by="group", free=True), end="\n\n")

# 4. Check both models on the field's three patterns. With free=True a model plays the task anew,
# and cannot lean on the subjects' own choices. Both should draw the learning curve, but only a
# learner stays more often after a reward, whether or not the rewarded choice was the correct one.
# Even the right model may miss a cell narrowly by chance, so look for a pattern of misses.
rival = stangen.fit(PRACTICE, table, **SAMPLER)
fits, checks = {"learning": fit, "practice": rival}, {}
for name, candidate in fits.items():
    curves = candidate.check("correct", by=["trial", "group"], bins=10, free=True)
    times = candidate.check(
        "rt", statistic=[0.1, 0.3, 0.5, 0.7, 0.9], by=["correct", "block"], free=True
    )
    stays = candidate.check(
        "correct == lag(correct)", by=["lag(reward)", "lag(correct)"], free=True
    )
    print(f"{name}:", stays, end="\n\n")
    for pattern, check in {"curves": curves, "times": times, "stays": stays}.items():
        check.plot().savefig(OUT / f"{name}_{pattern}.png")
    checks[f"Checks of the {name} model"] = [curves, times, stays]
ranking = stangen.compare(fits)
print(ranking.round(1), end="\n\n")

# 5. The paper's table, for each group's median subject. `probability` is of a difference above 0.
rows = {}
for label, quantity in {"Learning rate": "alpha", "Boundary separation": "bs"}.items():
    means = fit.means(quantity, between="group", groups="none")
    rows[label] = pd.concat([means, fit.contrast(quantity, between="group", groups="none")])
results = pd.concat(rows, names=["parameter", "group"]).round(3)
print(results.to_string(na_rep=""), end="\n\n")
results.to_csv(OUT / "results.csv")

# 6. Could a study of this size tell? Simulate new subjects from the posterior, and fit them again.
recovery = stangen.recover(fit, replications=REPLICATIONS, **SAMPLER)
print(recovery)
effects = ["b_alpha_group[patient]", "b_bs_group[patient]"]
recovery.plot([*effects, "alpha", "bs"]).savefig(OUT / "recovery.png")
fit.report(OUT / "report.html", add={"Results": results, **checks, "Rival": ranking})
