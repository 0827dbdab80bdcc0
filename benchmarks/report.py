"""The figures, as Markdown."""

import platform
from collections.abc import Iterable, Mapping, Sequence
from statistics import mean, median

from benchmarks.commands import Timings
from benchmarks.first_gradient import FORMULA
from benchmarks.records import Bambi, Case, Stangen, markdown_table
from benchmarks.results import Result, agreement
from benchmarks.running import Row
from stangen.engines.job import usable_cores

_COLD_TARGET = 5
_MOST_MEGABYTES = 2000
_METHOD = """\
ESS/s is the smallest bulk ESS among the population parameters for each CPU second, as the median
(and range) of the seeds. Divergences are for 1000 draws. A ratio is stangen's median over the
tool's. The last column sets the tool's posterior against stangen's: the largest distance between
medians, and the largest difference between the widths of the 68% intervals."""
_COLUMNS = (
    "Tool",
    "ESS/s",
    "Ratio",
    "Target",
    "Divergences",
    "Seeds x chains x (warm-up + draws)",
    "CPU s",
    "Steps",
    "Posterior",
)


def heading(rows: Iterable[Row]) -> str:
    versions = {pair for row in rows for result in row.results for pair in result.versions.items()}
    machine = f"{platform.system()} {platform.machine()}, {usable_cores()} cores"
    used = [machine, *(" ".join(pair) for pair in sorted(versions))]
    return f"# Benchmarks\n\n{'; '.join(used)}." + (f"\n\n{_METHOD}" if versions else "")


def case_section(case: Case, rows: Sequence[Row]) -> str:
    lines = [_tool_cells(row, rows[0]) for row in rows]
    notes = [
        f"{row.tool.title} {row.tool.recipe.difference}."
        for row in rows
        if isinstance(row.tool.recipe, Bambi) and row.tool.recipe.difference
    ]
    notes += [
        f"Some seeds of {row.tool.title} were not run: {row.excuse}."
        for row in rows
        if row.excuse and row.results
    ]
    return "\n\n".join([f"## {case.title}", markdown_table(_COLUMNS, lines), *notes])


def _tool_cells(row: Row, ours: Row) -> list[str]:
    results = row.results
    if not results:
        return [row.tool.title, f"not run: {row.excuse}"]
    ratio, target, posterior = _against(ours, row) if row is not ours and ours.results else [""] * 3
    first = results[0]
    return [
        row.tool.title,
        _spread([result.rate for result in results]),
        ratio,
        target,
        _number(_divergences(results)),
        f"{len(results)} x {first.chains} x ({first.warmup} + {first.draws})",
        _number(median(result.cpu_seconds for result in results)),
        f"{mean(result.steps for result in results):.0f}",
        posterior,
    ]


def _against(ours: Row, row: Row) -> list[str]:
    ratio = median(r.rate for r in ours.results) / median(r.rate for r in row.results)
    least, target = row.tool.target, ""
    if least is not None:
        target = f"{least:g}x: {_verdict(ratio >= least)}"
    if isinstance(row.tool.recipe, Stangen):
        is_calm = _divergences(ours.results) <= _divergences(row.results)
        target += f"; no more divergences: {_verdict(is_calm)}"
    found = agreement(ours.results, row.results)
    verdict = f"**differs** in {', '.join(found.strays)}" if found.strays else "agrees"
    return [f"{_number(ratio)}x", target, f"{verdict} ({found.shift:.2f} sd, {found.stretch:.0%})"]


def _divergences(results: Sequence[Result]) -> float:
    return 1000 * sum(r.divergences for r in results) / sum(r.chains * r.draws for r in results)


def baseline_section(pairs: Mapping[str, tuple[Sequence[Result], Sequence[Result]]]) -> str:
    lines = []
    for key, (ours, theirs) in pairs.items():
        cells = [key]
        for figure in ("cpu_seconds", "least_ess", "rate"):
            new, old = (median(getattr(r, figure) for r in runs) for runs in (ours, theirs))
            cells += [_number(old), _number(new), f"{new / old - 1:+.0%}"]
        lines.append(cells)
    figures = ("CPU s", "ESS", "ESS/s")
    columns = [title for name in figures for title in (f"Baseline {name}", name, "Change")]
    method = "Each figure is the median of the seeds. ESS is the smallest, and is noisy."
    return "\n\n".join(
        ["## Beside the baseline", method, markdown_table(["Case", *columns], lines)]
    )


def cold_section(timings: Mapping[str, Timings]) -> str:
    lines = [
        [tool, f"not run: {found}"]
        if isinstance(found, str)
        else [tool, _spread([timing.seconds for timing in found]), str(len(found))]
        for tool, found in timings.items()
    ]
    parts = [
        "## From a cold shell to the sleepstudy summary",
        "Four chains at each tool's defaults. brms runs on CmdStan, its C++ build included.",
        markdown_table(("Tool", "Wall s", "Runs"), lines),
    ]
    ours, theirs = timings["stangen"], timings["brms"]
    if not isinstance(ours, str) and not isinstance(theirs, str):
        ratio = median(t.seconds for t in theirs) / median(t.seconds for t in ours)
        verdict = _verdict(ratio >= _COLD_TARGET)
        parts.append(f"Ratio {_number(ratio)}x. Target {_COLD_TARGET}x: {verdict}.")
    return "\n\n".join(parts)


def scaling_section(timings: Mapping[int, Timings]) -> str:
    done = {
        rows: (found[0].seconds, found[0].megabytes or 0)
        for rows, found in timings.items()
        if not isinstance(found, str)
    }
    lines = [
        [f"{rows:,}", *(map(_number, done[rows]) if rows in done else [f"not run: {found}"])]
        for rows, found in timings.items()
    ]
    parts = [
        "## From a table to the first gradient",
        f"`{FORMULA}` on stanli, 100 rows a group. Memory is stangen's and the engine's together.",
        markdown_table(("Rows", "Wall s", "Peak MB"), lines),
    ]
    if len(done) == len(timings):
        few, many = min(done), max(done)
        time, memory = (after / before for before, after in zip(done[few], done[many], strict=True))
        parts.append(
            f"For {many // few}x the rows, {time:.1f}x the time and {memory:.1f}x the memory. "
            f"No faster than the rows: {_verdict(max(time, memory) <= many / few)}. "
            f"Under {_MOST_MEGABYTES:,} MB: {_verdict(done[many][1] < _MOST_MEGABYTES)}."
        )
    return "\n\n".join(parts)


def _verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def _number(x: float) -> str:
    return f"{x:,.0f}" if x >= 100 else f"{x:.3g}"


def _spread(values: Sequence[float]) -> str:
    middle = _number(median(values))
    return f"{middle} ({_number(min(values))} to {_number(max(values))})" if values[1:] else middle
