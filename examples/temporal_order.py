"""Temporal order judgments: a psychometric function by age group, block and subject.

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

# k of n trials are judged "light first" at an asynchrony of soa seconds.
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

design = stangen.design(
    subject=2 * SUBJECTS, block=["baseline", "recalibrated"], soa=np.linspace(-0.3, 0.3, 13)
)
design["age_group"] = np.where(design["subject"] <= SUBJECTS, "adult", "older")
table = stangen.Model(LAPSE, design.assign(n=15)).simulate(TRUTH)

fits = {
    "no lapse": stangen.fit(PLAIN, table, **SAMPLER),
    "lapse": stangen.fit(LAPSE, table, **SAMPLER),
}
print(stangen.compare(fits).round(1), end="\n\n")

fit = fits["lapse"]
print(fit, end="\n\n")
for quantity in ("pss", "jnd"):
    milliseconds = fit.evaluate(f"1000 * {quantity}", by=["age_group", "block"], groups="none")
    print(f"{quantity} of the median subject, in ms")
    print(milliseconds.quantile([0.025, 0.5, 0.975], ["chain", "draw"]).to_pandas().T.round(1))
    for column in ("age_group", "block"):
        print(fit.contrast(f"1000 * {quantity}", between=column, groups="none").round(2))
    print()

plots.curves(fit, "soa", by="age_group", color="block").savefig(OUT / "conditions.png")
plots.curves(fit, "soa", by="subject", color="block").savefig(OUT / "subjects.png")
plots.groups(fit, "subject").savefig(OUT / "estimates.png")
plots.curves(fits["no lapse"], "soa", by="age_group").savefig(OUT / "no_lapse.png")
