"""python -m benchmarks.forms [NAME ...]: `auto` beside the plain forms, on the hard models."""

import argparse
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import asdict
from statistics import median

from benchmarks.hard_models import PANEL, HardModel
from benchmarks.records import HERE, Effort, Sampled
from benchmarks.results import Result
from benchmarks.running import say

_DATA_SEED = 3
_PLAIN = ("centered", "noncentered")

Fitter = Callable[[HardModel, int, str, int], Result]
"""Of a model, its data's seed, a parameterization and the fit's seed."""


@contextmanager
def fitter(python: str) -> Iterator[Fitter]:
    """One process for all fits, since starting it costs more than most of them."""
    command = [python, str(HERE / "peers" / "stangen_fit.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def fit(model: HardModel, data_seed: int, form: str, seed: int) -> Result:
            assert process.stdin
            assert process.stdout
            effort = Effort(4, 1000, None, seed)
            options: dict[str, object] = {"parameterization": form}
            if model.matrices:
                options["tables"] = dict(model.matrices)
            # The engine would remember a program that it has seen, and skip its translation.
            text = f"{model.text}\n# {form} {data_seed} {seed}"
            request = (text, model.table(data_seed), options, asdict(effort), None)
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            if isinstance(reply := pickle.load(process.stdout), str):
                raise RuntimeError(reply)
            return Result.of(Sampled(**reply), effort)

        yield fit


def _medians(results: Sequence[Result]) -> tuple[float, float]:
    return median(r.rate for r in results), median(r.divergences for r in results)


def _line(name: str, runs: Mapping[str, Sequence[Result]]) -> str:
    found = {tool: _medians(results) for tool, results in runs.items() if results}
    best = max(found[form][0] for form in _PLAIN)
    cells = ["{:,.0f} ({:g})".format(*found[tool]) if tool in found else "refused" for tool in runs]
    ratios = {tool: f"{rate / best:.2f}" for tool, (rate, _) in found.items()}
    cells += [ratios.get(tool, "") for tool in runs if tool not in _PLAIN]
    return f"| {name.replace('_', ' ')} | {' | '.join(cells)} |"


def section(
    names: Collection[str] = (),
    seeds: int = 3,
    baseline_python: str | None = None,
    data_seed: int = _DATA_SEED,
) -> str:
    """A Markdown table of these models; with no names, of all. The forms take turns."""
    with ExitStack() as stack:
        ours = stack.enter_context(fitter(sys.executable))
        tools = {form: (ours, form) for form in (*_PLAIN, "auto")}
        if baseline_python:
            tools["baseline"] = (stack.enter_context(fitter(baseline_python)), "auto")
        head = ["Model", *tools, *(f"{tool} / better" for tool in tools if tool not in _PLAIN)]
        lines = [f"| {' | '.join(head)} |", "| --- " * len(head) + "|"]
        for name in names or PANEL:
            runs: dict[str, list[Result]] = {tool: [] for tool in tools}
            for seed in range(1, seeds + 1):
                for tool, (fit, form) in tools.items():
                    with suppress(RuntimeError) if tool == "baseline" else nullcontext():
                        runs[tool].append(fit(PANEL[name], data_seed, form, seed))
            lines.append(_line(name, runs))
            say(lines[-1])
    return "\n".join(["### Hard models: ESS a second (divergences in 4,000 draws)", "", *lines])


if __name__ == "__main__":
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    parser = argparse.ArgumentParser(prog="python -m benchmarks.forms", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(PANEL))
    parser.add_argument("--seeds", type=int, default=3, help="fits of each form (3)")
    parser.add_argument("--data-seed", type=int, default=_DATA_SEED, help="for other data")
    parser.add_argument("--baseline-python", help="a Python with another stangen")
    given = parser.parse_args()
    if unknown := [name for name in given.names if name not in PANEL]:
        parser.error(f"there is no model {unknown[0]}")
    print(section(given.names, given.seeds, given.baseline_python, given.data_seed))
