"""Temporal order judgments: how do age and recalibration move a psychometric function?

The observers are simulated. Tables are printed, and figures go to output/temporal_order. --small is
a quick trial run.
"""

import sys
from pathlib import Path

import numpy as np

import stangen
from stangen import plots

SMALL = "--small" in sys.argv
SUBJECTS = 2 if SMALL else 10  # in each age group
SAMPLER = {"chains": 2, "draws": 100, "warmup": 100} if SMALL else {}
OUT = Path("output/temporal_order")
OUT.mkdir(parents=True, exist_ok=True)

# k of n trials are judged "light first" at an asynchrony of soa seconds. pss is the point of
# subjective simultaneity, and jnd the just noticeable difference.
SHARED = """
pss, log(slope) ~ age_group + block + (1 | subject)
pss, b_pss_*, sd_subject__pss ~ normal(0, 0.06)
log(slope) ~ normal(3, 1);  b_slope_*, sd_subject__slope ~ normal(0, 0.5)
jnd = log(3) / slope  # from 50% to 75% of the curve, lapses aside
"""
PLAIN = "k | trials(n) ~ slope * (soa - pss)" + SHARED
LAPSE = f"""
k | trials(n) ~ binomial(lapse + (1 - 2*lapse) * inv_logit(slope * (soa - pss)))
logit(2*lapse) ~ normal(-3, 1) {SHARED}"""
TRUTH = {
    "pss": 0.01,
    "b_pss_age_group[older]": 0.02,
    "b_pss_block[recalibrated]": -0.03,
    "sd_subject__pss": 0.02,
    "slope": 25,
    "b_slope_age_group[older]": -0.4,
    "b_slope_block[recalibrated]": 0.1,
    "sd_subject__slope": 0.25,
    "lapse": 0.04,
}

# 1. Simulate two age groups, before and after they adapt to a lag. Each row is 15 trials.
soas = np.linspace(-0.3, 0.3, 13)
design = stangen.design(subject=2 * SUBJECTS, block=["baseline", "recalibrated"], soa=soas, n=[15])
design["age_group"] = np.where(design["subject"] <= SUBJECTS, "adult", "older")
table = stangen.Model(LAPSE, design).simulate(TRUTH)

# 2. Are lapses needed? A curve without them must flatten to explain errors on the easiest trials.
plain = stangen.fit(PLAIN, table, **SAMPLER)
fit = stangen.fit(LAPSE, table, **SAMPLER)
print(stangen.compare({"no lapse": plain, "lapse": fit}).round(1), end="\n\n")
errors = "ifelse(soa > 0, n - k, k) / n"
print(plain.check(errors, where="abs(soa) > 0.22"), end="\n\n")
plots.curves(plain, "soa", by="age_group").savefig(OUT / "no_lapse.png")

# 3. See the fitted curves over the data, and each subject's estimates beside the truth.
print(fit, end="\n\n")
plots.curves(fit, "soa", by="age_group", color="block").savefig(OUT / "conditions.png")
plots.curves(fit, "soa", by="subject", color="block").savefig(OUT / "subjects.png")
plots.groups(fit, "subject", truth=table).savefig(OUT / "estimates.png")

# 4. Report in ms. With groups="none", the numbers are those of the median subject.
for quantity in ("1000 * pss", "1000 * jnd"):
    print(fit.means(quantity, between=["age_group", "block"], groups="none").round(1), end="\n\n")
    for column in ("age_group", "block"):
        print(fit.contrast(quantity, between=column, groups="none").round(2), end="\n\n")
