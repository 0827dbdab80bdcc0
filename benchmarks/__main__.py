"""Measures stangen beside its peers, and prints the figures as Markdown."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks import baseline, commands, forms, report, row_costs, scaling, study
from benchmarks.cases import CASES
from benchmarks.records import Programs
from benchmarks.results import Store
from benchmarks.running import Session, measure
from benchmarks.sampling import use_one_thread
from stangen.engines import engine_named
from stangen.engines.job import usable_cores
from stangen.errors import EngineError

_EVERYTHING = [*CASES, "cold", "scaling", "row_costs", "tenfold", "study", "forms"]


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number, 1 or more")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    tools = sorted({tool.key for case in CASES.values() for tool in case.tools})
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    for option, choices, kind, meaning in (
        ("--only", _EVERYTHING, "CASE", "the cases to run"),
        ("--redo", tools, "TOOL", "tools to measure again, though the folder has their results"),
        ("--skip", tools, "TOOL", "tools to report only if the folder has their results"),
    ):
        parser.add_argument(
            option,
            action="extend",
            nargs="+",
            default=[],
            choices=choices,
            metavar=kind,
            help=f"{meaning}: %(choices)s",
        )
    add = parser.add_argument
    add("--seeds", type=_count, default=3, help="runs of each tool on each case (3)")
    add("--jobs", type=_count, default=usable_cores(), help="runs side by side (one for each core)")
    add("--out", type=Path, default=Path("output/benchmarks"), help="the folder (%(default)s)")
    add("--smoke", action="store_true", help="a few iterations, to see that everything runs")
    add("--rscript", default="Rscript", help="an Rscript with brms, cmdstanr and jsonlite")
    add("--bambi-python", default="python", help="a Python with Bambi and nutpie")
    add("--baseline-python", help="a Python with another stangen, to measure beside this one only")
    return parser


def _working(program: str, *probe: str) -> str | None:
    path = shutil.which(program)
    works = path and subprocess.run([path, *probe], capture_output=True).returncode == 0
    return path if works else None


def _has_cmdstan() -> bool:
    try:
        engine_named("cmdstan").version()
    except EngineError:
        return False
    return True


def _programs(rscript: str, bambi_python: str) -> Programs:
    find = "from importlib.metadata import version; version('bambi'); version('nutpie')"
    return Programs(
        _working(rscript, "-e", "find.package('brms')"),
        _working(bambi_python, "-c", find),
        _has_cmdstan(),
    )


def main() -> int:
    given = _parser().parse_args()
    use_one_thread()
    wanted, folder = given.only or _EVERYTHING, given.out / "smoke" if given.smoke else given.out
    programs = _programs(given.rscript, given.bambi_python)
    session = Session(
        Store(folder), programs, given.seeds, given.jobs, given.redo, given.skip, given.smoke
    )
    cases = [case for key, case in CASES.items() if key in wanted]
    part, hard = (20, ["eight_schools"]) if given.smoke else (1, [])
    if given.baseline_python:
        pairs = {case.key: baseline.beside(given.baseline_python, case, session) for case in cases}
        print(report.baseline_section(pairs))
        if "tenfold" in given.only:
            print(f"\n{scaling.section(baseline=given.baseline_python, part=part)}")
        if "study" in given.only:
            print(f"\n{study.section(study.simulated(part), given.baseline_python)}")
        if "forms" in given.only:
            print(f"\n{forms.section(hard, given.seeds, given.baseline_python)}")
        return 0
    rows = measure(cases, session)
    sections = [report.heading(row for tools in rows.values() for row in tools.values())]
    if given.smoke:
        sections.append("**This is a smoke test. Its figures mean nothing.**")
    sections += [report.case_section(case, list(rows[case.key].values())) for case in cases]
    if "cold" in wanted:
        sections.append(report.cold_section(commands.cold_start(session)))
    if "scaling" in wanted:
        sections.append(report.scaling_section(commands.scaling(session)))
    if "row_costs" in wanted:
        sections.append(row_costs.section())
    if "tenfold" in wanted:
        sections.append(scaling.section(part=part))
    if "study" in wanted:
        sections.append(study.section(study.simulated(part)))
    if "forms" in wanted:
        sections.append(forms.section(hard, given.seeds))
    print("\n\n".join(sections))
    return 1 if session.failures else 0


if __name__ == "__main__":
    sys.exit(main())
