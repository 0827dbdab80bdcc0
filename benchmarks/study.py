"""python -m benchmarks.study: the hierarchical confidence model on a whole study of 42 subjects."""

import argparse
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import stangen
from benchmarks.records import HERE, markdown_table
from benchmarks.sampling import use_one_thread
from benchmarks.scaling import STAGES, figure, stages_in

TEXT = (HERE.parent / "examples" / "models" / "confidence_hierarchical.stangen").read_text("utf-8")
_TRIALS = [640] * 29 + [1280] * 5 + [1920] * 8
_COHERENCES = np.array([0.016, 0.032, 0.064, 0.128, 0.256])
_TRUTH = {
    "alpha": 0.0,
    "noise": 0.1,
    "guess": 0.01,
    "lapse": 0.01,
    "rt0": -0.6,
    "rt1": 1.2,
    "sigma_rt": 0.6,
    "ndt_rt": 1.5,
    "c0": 0.3,
    "c1": -1.1,
    "c2": 2.7,
    "c3": -3.8,
    "phi_confidence": 3.7,
    "cutpoint_confidence[1]": -2.8,
    "cutpoint_confidence[2]": 2.1,
    "sd_subject__alpha": 0.01,
    "sd_subject__noise": 0.6,
    "sd_subject__rt0": 0.5,
    "sd_subject__c0": 0.8,
    "sd_subject__ndt_rt": 0.15,
    "rescor__choice__rt": 0.0,
    "rescor__choice__confidence": 0.0,
    "rescor__rt__confidence": -0.3,
}
"""Near the estimates for the random-dot study of Hellmann, Zehetleitner and Rausch (2023)."""


def simulated(part: int = 1) -> pd.DataFrame:
    """`part` divides each subject's trials."""
    subject = np.repeat(np.arange(len(_TRIALS)), np.array(_TRIALS) // part)
    stimulus = np.resize(np.r_[-_COHERENCES, _COHERENCES], subject.size)
    design = pd.DataFrame({"subject": subject, "stimulus": stimulus})
    table = stangen.Model(TEXT, design).simulate(_TRUTH, seed=1)
    return table[[*design, "choice", "rt", "confidence"]]


def section(table: pd.DataFrame, baseline: str | None = None) -> str:
    """A Markdown table of the stages before sampling."""
    shown = ("model", "planning", "build", "gradient", "memory")
    headings, lines = ["", *(STAGES[stage][0] for stage in shown)], []
    for name, python in (("this checkout", sys.executable), ("the baseline", baseline)):
        if python:
            found = stages_in(python, TEXT, table)
            lines.append([name, *(figure(found, stage) for stage in shown)])
    note = f"{len(table):,} rows. CPU seconds, and peak memory."
    return f"### A whole study\n\n{note}\n\n{markdown_table(headings, lines, align_right=True)}"


def default_fit(table: pd.DataFrame, chains: int) -> str:
    """From the table to the diagnostics."""
    started = time.perf_counter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", stangen.StangenWarning)
        fit = stangen.fit(TEXT, table, chains=chains, seed=1)
    minutes, found = (time.perf_counter() - started) / 60, fit.diagnostics
    steps = fit.posterior.stats["n_steps"].mean()
    return (
        f"{chains} chains took {minutes:.1f} minutes, or {fit.run.cpu_seconds / 60:.1f} of CPU, at "
        f"{steps:.0f} gradients a draw. It had {found.divergences} divergences, R-hat at most "
        f"{found.max_r_hat:.3f}, and ESS at least {found.min_ess_bulk:.0f} in the bulk and "
        f"{found.min_ess_tail:.0f} in the tails.\n\n{found}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline-python", help="a Python with another stangen")
    parser.add_argument("--data", type=Path, help="a table to use in place of the simulated one")
    parser.add_argument("--fit", type=int, metavar="CHAINS", help="fit it, and time no stages")
    given = parser.parse_args()
    use_one_thread()
    columns = ["subject", "stimulus", "choice", "rt", "confidence"]
    study = stangen.read(given.data)[columns] if given.data else simulated()
    print(default_fit(study, given.fit) if given.fit else section(study, given.baseline_python))
