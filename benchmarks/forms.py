"""python -m benchmarks.forms [NAME ...]: `auto` beside the plain forms, on the hard models."""

import argparse
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from statistics import median

from benchmarks.hard_models import PANEL, HardModel
from benchmarks.records import Effort, markdown_table
from benchmarks.results import Result
from benchmarks.running import say
from benchmarks.sampling import StangenFitter, stangen_fitter, use_one_thread

_DATA_SEED = 3
_PLAIN = ("centered", "noncentered")


def _result(fit: StangenFitter, model: HardModel, data_seed: int, form: str, seed: int) -> Result:
    effort = Effort(4, 1000, None, seed)
    # The engine would remember a program that it has seen, and skip its translation.
    text = f"{model.text}\n# {form} {data_seed} {seed}"
    return Result.of(fit(text, model.table(data_seed), form, model.matrices, effort), effort)


def _medians(results: Sequence[Result]) -> tuple[float, float]:
    return median(r.rate for r in results), median(r.divergences for r in results)


def _line(name: str, runs: Mapping[str, Sequence[Result]]) -> list[str]:
    found = {tool: _medians(results) for tool, results in runs.items() if results}
    best = max(found[form][0] for form in _PLAIN)
    cells = ["{:,.0f} ({:g})".format(*found[tool]) if tool in found else "refused" for tool in runs]
    ratios = {tool: f"{rate / best:.2f}" for tool, (rate, _) in found.items()}
    cells += [ratios.get(tool, "") for tool in runs if tool not in _PLAIN]
    return [name.replace("_", " "), *cells]


def section(
    names: Collection[str] = (),
    seeds: int = 3,
    baseline_python: str | None = None,
    data_seed: int = _DATA_SEED,
) -> str:
    """A Markdown table of these models; with no names, of all. The forms take turns."""
    # One process makes all fits, since starting it costs more than most of them.
    with ExitStack() as stack:
        ours = stack.enter_context(stangen_fitter(sys.executable))
        tools = {form: (ours, form) for form in (*_PLAIN, "auto")}
        if baseline_python:
            tools["baseline"] = (stack.enter_context(stangen_fitter(baseline_python)), "auto")
        head = ["Model", *tools, *(f"{tool} / better" for tool in tools if tool not in _PLAIN)]
        lines = []
        for name in names or PANEL:
            runs: dict[str, list[Result]] = {tool: [] for tool in tools}
            for seed in range(1, seeds + 1):
                for tool, (fit, form) in tools.items():
                    with suppress(RuntimeError) if tool == "baseline" else nullcontext():
                        runs[tool].append(_result(fit, PANEL[name], data_seed, form, seed))
            lines.append(_line(name, runs))
            say(" | ".join(lines[-1]))
    title = "### Hard models: ESS a second (divergences in 4,000 draws)"
    return f"{title}\n\n{markdown_table(head, lines)}"


if __name__ == "__main__":
    use_one_thread()
    parser = argparse.ArgumentParser(prog="python -m benchmarks.forms", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(PANEL))
    parser.add_argument("--seeds", type=int, default=3, help="fits of each form (3)")
    parser.add_argument("--data-seed", type=int, default=_DATA_SEED, help="for other data")
    parser.add_argument("--baseline-python", help="a Python with another stangen")
    given = parser.parse_args()
    if unknown := [name for name in given.names if name not in PANEL]:
        parser.error(f"there is no model {unknown[0]}")
    print(section(given.names, given.seeds, given.baseline_python, given.data_seed))
