"""Choice, response time and confidence: what a copula recovers and gains, and who differs in it.

The observers are simulated. Tables are printed, and figures go to output/confidence. --small is a
quick trial run.
"""

import sys
from pathlib import Path

import numpy as np

import stangen
from stangen import plots

SMALL = "--small" in sys.argv
TRIALS = 8 if SMALL else 40  # at each of 10 stimuli
SAMPLER = {"chains": 2, "draws": 100, "warmup": 100} if SMALL else {}
OUT = Path("output/confidence")
OUT.mkdir(parents=True, exist_ok=True)

# One psychometric function drives all three outcomes. What it leaves unexplained may still go
# together from trial to trial, and the copula's correlations, rescor, say how much.
SEPARATE = """
choice ~ bernoulli(p)
rt | shifted_lognormal ~ rt0 + rt1*H
confidence | ordered_beta ~ c0 + c1*H + c2*correct
p = lapse + (1 - 2*lapse) * Phi((stimulus - alpha) / noise)
H = entropy(p)  # how uncertain the observer is
correct = choice == (stimulus > 0)
alpha ~ normal(0, 1);  log(noise) ~ normal(0, 2);  logit(2*lapse) ~ normal(-3, 1)
rt0, rt1, c0, c1, c2 ~ normal(0, 2)
"""
JOINT = SEPARATE + "copula(choice, rt, confidence)"
SUBJECTS = f"""{JOINT}
alpha, rt0, c0 ~ 1 + (1 | subject)
rescor ~ 1 + (1 | subject)
"""
TRUTH = {
    "alpha": 0.1,
    "noise": 1,
    "lapse": 0.02,
    "rt0": -0.7,
    "rt1": 0.8,
    "sigma_rt": 0.7,
    "ndt_rt": 0.3,
    "c0": 0.5,
    "c1": -1.5,
    "c2": 0.8,
    "phi_confidence": 5,
    "cutpoint_confidence[1]": -3,
    "cutpoint_confidence[2]": 2.5,
    "rescor__choice__rt": 0,
    "rescor__choice__confidence": 0,
    "rescor__rt__confidence": -0.6,
}
PAIRS = [name for name in TRUTH if "rescor" in name]

# 1. Can one observer's trials recover the correlations, whether they are strong or absent?
# So few trials leave the lapse rate with a long tail that is hard to sample. A chain can stall at
# a high rate, which shows as divergences. Then try target_accept=0.95, and not another seed.
stimuli = np.linspace(-2.25, 2.25, 10)
design = stangen.design(stimulus=stimuli, trial=TRIALS)
grid = {"rescor__rt__confidence": [-0.8, 0, 0.8], "rescor__choice__rt": [0] if SMALL else [0, 0.4]}
recovery = stangen.recover(JOINT, design, values=TRUTH | grid, replications=1, **SAMPLER)
print(recovery, end="\n\n")
recovery.plot(PAIRS).savefig(OUT / "recovery.png")

# 2. What does the copula gain? Fit one observer with it and without it.
table = stangen.Model(JOINT, design).simulate(TRUTH)
separate = stangen.fit(SEPARATE, table, **SAMPLER)
joint = stangen.fit(JOINT, table, **SAMPLER)
print(stangen.compare({"separate": separate, "joint": joint}).round(1), end="\n\n")
joint.check().plot().savefig(OUT / "check.png")

# 3. Both models tie slow responses to doubt through H. Only the copula ties them trial by trial.
for name, fit in {"separate": separate, "joint": joint}.items():
    print(f"{name}:", fit.check("confidence", by="rt", bins=4), end="\n\n")
    plots.joint(fit, ["rt", "confidence"]).savefig(OUT / f"{name}.png")

# 4. Who differs? Give each subject a bias, a speed, a level of confidence and correlations.
spreads = {f"sd_subject__{name}": 0.3 for name in ("alpha", "rt0", "c0", *PAIRS)}
design = stangen.design(subject=4 if SMALL else 8, stimulus=stimuli, trial=TRIALS // 4)
table = stangen.Model(SUBJECTS, design).simulate(TRUTH | spreads)
fit = stangen.fit(SUBJECTS, table, **SAMPLER)
plots.joint(fit, by="subject").savefig(OUT / "subjects_check.png")
plots.groups(fit, "subject", PAIRS, sort=False, truth=table).savefig(OUT / "subjects.png")
print("Each subject's correlations of time and confidence:")
print(fit.means("rescor__rt__confidence", by="subject").round(2))
