"""python -m benchmarks.scaling [AXIS ...]: the cost of each stage at one size, and ten times it."""

import argparse
import json
import pickle
import sys
import tempfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.records import HERE, markdown_table
from benchmarks.sampling import run, use_one_thread

STAGES = {
    "model": ("Model", 1),
    "planning": ("Planning", 1),
    "build": ("Build", 1),
    "gradient": ("Gradient, ms", 1e3),
    "printing": ("Print", 1),
    "saving": ("Save", 1),
    "loading": ("Load", 1),
    "memory": ("MB", 1),
}
"""Each one's heading, and what its figure is multiplied by."""


@dataclass(frozen=True)
class Axis:
    what: str
    text: str
    table: Callable[[int], pd.DataFrame]
    usual: int


def _grouped(rows: int, **levels: int) -> pd.DataFrame:
    """Each group shifts y. x differs on every row, so that no rows merge."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"x": rng.normal(size=rows)})
    table["y"] = 0.5 * table["x"] + rng.normal(size=rows)
    for name, count in levels.items():
        table[name] = rng.permutation(rows) % count
        table["y"] += rng.normal(0, 0.5, count)[table[name]]
    return table


def _bandit(subjects: int, trials: int, options: int) -> pd.DataFrame:
    """Learners at a rate of 0.3, with an inverse temperature of 3."""
    rng, each = np.random.default_rng(1), np.arange(subjects)
    q, chances, steps = np.zeros((subjects, options)), np.linspace(0.2, 0.8, options), []
    for trial in range(trials):
        choice = np.argmax(3 * q + rng.gumbel(size=q.shape), axis=1)
        reward = rng.binomial(1, chances[choice])
        q[each, choice] += 0.3 * (reward - q[each, choice])
        steps.append(np.column_stack([each, np.full(subjects, trial), choice + 1, reward]))
    return pd.DataFrame(np.vstack(steps), columns=["subject", "trial", "choice", "reward"])


def _with_count(rows: int) -> pd.DataFrame:
    from scipy import stats

    table, rng = _grouped(rows), np.random.default_rng(2)
    score = 0.6 * (table["y"] - 0.5 * table["x"]) + 0.8 * rng.normal(size=rows)
    counts = stats.poisson.ppf(stats.norm.cdf(score), np.exp(1 + 0.3 * table["x"]))
    return table.assign(n=counts.astype(int))


_LEARNER = """
choice ~ categorical(softmax(beta*q)); sequence trial | subject
state q[choice] = 0 -> q[choice] + alpha*(reward - q[choice])
logit(alpha), log(beta) ~ normal(0, 1)
"""
AXES = {
    "rows": Axis("rows, in 100 groups", "y ~ x + (x | g)", lambda n: _grouped(n, g=100), 40_000),
    "bar": Axis("levels of a bar", "y ~ x + (x | g)", lambda n: _grouped(20 * n, g=n), 500),
    "crossed": Axis(
        "rows, in crossed bars",
        "y ~ x + (1 | s) + (1 | d)",
        lambda n: _grouped(n, s=n // 25, d=n // 65),
        7_300,
    ),
    "factor": Axis("levels of a factor", "y ~ x + factor(f)", lambda n: _grouped(10 * n, f=n), 200),
    "options": Axis("options of a state", _LEARNER, lambda n: _bandit(20, 100, n), 6),
    "sequence": Axis("trials in one sequence", _LEARNER, lambda n: _bandit(1, n, 2), 1_000),
    "copula": Axis(
        "rows of a copula with a count", "y ~ x; n | poisson ~ x; copula(y, n)", _with_count, 3_000
    ),
}


def stages_in(python: str, text: str, table: pd.DataFrame) -> dict[str, float]:
    """In a new process, by the stangen that is installed in a Python."""
    columns = {name: values.to_numpy() for name, values in table.items()}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "request.pickle").write_bytes(pickle.dumps((text, columns)))
        return dict(json.loads(run(python, HERE / "peers" / "stangen_stages.py", folder)))


def figure(found: Mapping[str, float], stage: str) -> str:
    value = found[stage] * STAGES[stage][1]
    return f"{value:,.{0 if value >= 10 else 1 if value >= 1 else 2}f}"


def section(names: Collection[str] = (), baseline: str | None = None, *, part: int = 1) -> str:
    """A Markdown table of these axes; with no names, of all. `part` divides the usual sizes."""
    pythons = [sys.executable, *filter(None, [baseline])]
    headings = ["Size", *(heading for heading, _ in STAGES.values())]
    lines = []
    for axis in (AXES[name] for name in names or AXES):
        usual = max(axis.usual // part, 3)
        for size, label in ((usual, f"{usual:,} {axis.what}"), (10 * usual, f"{10 * usual:,}")):
            ours, *theirs = (stages_in(python, axis.text, axis.table(size)) for python in pythons)
            cells = (
                figure(ours, stage) + "".join(f" ({figure(other, stage)})" for other in theirs)
                for stage in STAGES
            )
            lines.append([label, *cells])
    note = "CPU seconds, and peak memory." + (" In brackets, the baseline's." if baseline else "")
    return (
        f"### Ten times the size\n\n{note}\n\n{markdown_table(headings, lines, align_right=True)}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("axes", nargs="*", metavar="AXIS", help=", ".join(AXES))
    parser.add_argument("--baseline-python", help="a Python with another stangen")
    given = parser.parse_args()
    if unknown := {*given.axes} - {*AXES}:
        parser.error(f"no axis named {min(unknown)}")
    use_one_thread()
    print(section(given.axes, given.baseline_python))
