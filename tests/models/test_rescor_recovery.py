"""Correlations that differ by condition and by subject are recovered and calibrated."""

import numpy as np
import pandas as pd
import pytest
from models.recovery import FARTHEST, quick_fit
from scipy import linalg, stats

import stangen

pytestmark = pytest.mark.validate
MODEL = """
choice | bernoulli ~ 1;  rt | lognormal + trunc(ub=3) ~ 1;  sure | gaussian ~ 1
copula(choice, rt, sure)
rescor ~ condition + (1 | subject)
b_*_Intercept ~ normal(0, 0.5);  sigma_* ~ lognormal(-0.5, 0.3)
"""
PAIRS = ["rescor__choice__rt", "rescor__choice__sure", "rescor__rt__sure"]
ABOVE = np.triu_indices(3, 1)
MARGINS = {"b_choice_Intercept": 0.3, "b_rt_Intercept": 0.4, "b_sure_Intercept": 0}
MARGINS |= {"sigma_rt": 0.6, "sigma_sure": 0.6}
GRID = [  # The median subject's correlations when it is easy, and the steps to hard in the formulas
    ((0.0, 0.0, -0.6), (0.3, 0.0, 0.5)),
    ((0.6, -0.3, 0.0), (-0.4, 0.3, 0.0)),
    ((-0.6, 0.3, -0.3), (0.0, 0.3, 0.3)),
    ((0.3, 0.6, 0.6), (-0.3, -0.5, 0.0)),
    ((-0.3, -0.6, 0.3), (0.5, 0.0, -0.4)),
]
SUBJECTS, CONDITIONS, PROB = 10, ["easy", "hard"], 0.9


def true_correlations(truth):
    """As (subject, condition, pair), by SciPy's matrix exponential."""
    found = np.zeros((SUBJECTS, 2, 3))
    for subject, is_hard in np.ndindex(SUBJECTS, 2):
        upper = np.zeros((3, 3))
        upper[ABOVE] = [
            truth[f"fisher_{pair}"]
            + is_hard * truth[f"b_{pair}_condition[hard]"]
            + truth["r_subject"][pair][subject + 1]
            for pair in PAIRS
        ]
        matrix = linalg.expm(upper + upper.T)
        found[subject, is_hard] = (matrix / np.sqrt(np.outer(*[np.diag(matrix)] * 2)))[ABOVE]
    return found


def estimates(seed, correlations, steps):
    """Of each subject in each condition, of each condition, and of their difference."""
    values = MARGINS | dict(zip(PAIRS, correlations, strict=True))
    for pair, step in zip(PAIRS, steps, strict=True):
        values |= {f"b_{pair}_condition[hard]": step, f"sd_subject__{pair}": 0.25}
    design = stangen.design(subject=SUBJECTS, condition=CONDITIONS, trial=30)
    table = stangen.Model(MODEL, design).simulate(values, seed=seed)
    fit, truth = quick_fit(MODEL, table, draws=250), true_correlations(table.attrs["truth"])
    for place, pair in enumerate(PAIRS):
        own, cells = (
            truth[..., place],
            [f"{s + 1}:{c}" for s in range(SUBJECTS) for c in CONDITIONS],
        )
        draws = fit.evaluate(pair, by=["subject", "condition"]).sel({"subject:condition": cells})
        x = draws.to_numpy().reshape(-1, len(cells))
        lower, upper = np.quantile(x, [(1 - PROB) / 2, (1 + PROB) / 2], axis=0)
        found = pd.DataFrame({"mean": x.mean(0), "sd": x.std(0), "lower": lower, "upper": upper})
        apart = (own - own.mean(axis=0)).ravel()
        yield found.assign(of="subject", truth=own.ravel(), apart=apart)
        means = fit.means(pair, by="condition", prob=PROB).loc[CONDITIONS]
        yield means.assign(of="condition", truth=own.mean(axis=0))
        difference = fit.contrast(pair, between="condition", prob=PROB).loc[["hard - easy"]]
        yield difference.assign(of="contrast", truth=np.diff(own.mean(axis=0)))


def rms(x):
    return np.sqrt(np.mean(np.square(x)))


def test_a_grid_of_correlations_is_recovered():
    found = pd.concat(part for seed, cell in enumerate(GRID, 1) for part in estimates(seed, *cell))
    found = found.assign(error=found["mean"] - found.truth)
    found = found.assign(z=found.error / found.sd)
    found = found.assign(covers=(found.lower < found.truth) & (found.truth < found.upper))
    # A subject's two conditions share most of their error, so they count as one.
    for kind, each in {"subject": SUBJECTS, "condition": 2, "contrast": 1}.items():
        rows, count = found[found.of == kind], each * len(GRID) * len(PAIRS)
        print(kind, len(rows), rows.covers.mean(), rms(rows.z), rms(rows.error), rows.error.mean())
        assert rows.z.abs().max() < FARTHEST + 0.5
        assert stats.binomtest(round(rows.covers.mean() * count), count, PROB).pvalue > 0.002
        assert 0.001 < stats.chi2.cdf(count * rms(rows.z) ** 2, count) < 0.999
        assert rms(rows.error) < 0.5 * rows.truth.std()
    # Knowing each condition's mean, and nothing of the subjects, would miss by `apart`.
    subjects = found[found.of == "subject"]
    assert rms(subjects.error) < 0.75 * rms(subjects.apart)


def test_the_posterior_is_calibrated():
    design = stangen.design(subject=6, condition=CONDITIONS, trial=10)
    sampler = {"chains": 1, "draws": 400, "warmup": 200, "cores": 1, "progress": False}
    study = stangen.calibrate(MODEL, design, replications=150, seed=1, **sampler)
    print(study)
    assert {*PAIRS, "log_likelihood"} <= {*study.summary().index}
    assert (study.fits["status"] != "failed").all() and study.passed, study
