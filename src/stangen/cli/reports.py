"""The commands that draw: report, check and plot."""

import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import stangen
from stangen.cli import options as o
from stangen.cli.groups import ModelOptions
from stangen.errors import StangenError, listing, suggestion
from stangen.files import outputs
from stangen.files.writing import atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure

By = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="A column to split the rows by.")
]
Outcome = Annotated[str | None, typer.Option(help="One of several outcomes.")]
Free = Annotated[bool, typer.Option("--free", help="Let simulated outcomes feed the states.")]

_DPI = 300
_ARGUMENTS = {
    "prior-posterior": "names",
    "trace": "names",
    "pairs": "names",
    "groups": "group",
    "shrinkage": "group",
    "curves": "x",
    "state": "expression",
    "check": "outcome",
    "joint": "outcomes",
}
"""What each kind of figure makes of the words that follow it."""


def report_command(
    fit: o.FitFile,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The HTML file to write."), outputs.REPORT
    ],
) -> None:
    """Write one self-contained HTML page about a saved fit."""
    stangen.load(fit).report(output)


def check_command(
    source: Annotated[
        str, typer.Argument(metavar="FIT_OR_MODEL", help="A saved fit, or a model with its rows.")
    ],
    data: o.Data = None,
    design: o.Design = None,
    family: o.Family = None,
    prior: o.Priors = None,
    value: o.Values = None,
    levels: o.Levels = None,
    outcome: Outcome = None,
    by: By = None,
    free: Free = False,
    fixed: o.Fixed = None,
    draws: Annotated[int, typer.Option(help="How many replicated data sets.")] = 200,
    seed: o.Seed = 1,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Draw the check: .png, .pdf or .svg."),
        outputs.FIGURE,
    ] = None,
) -> None:
    """Compare the data with simulations: from a saved fit, or from a model's priors."""
    shared: dict[str, Any] = {"outcome": outcome, "by": by, "fixed": fixed}
    shared |= {"draws": draws, "seed": seed}
    is_model = source == "-" or source.endswith(".stangen") or "~" in source
    if source.endswith(".nc") or not (is_model or data or design):
        if data or design or family or prior or value or levels:
            raise StangenError(
                "A saved fit has its own data, family, priors and values.",
                fix="Leave those options out, or give a model for a prior check.",
            )
        check = stangen.load(source).check(free=free, **shared)
    else:
        check = stangen.prior_check(
            ModelOptions(family, prior).build(source, o.table_option(data, design)),
            free=free or None,
            values=o.singles(value, "--value"),
            levels=o.lists(levels, "--levels"),
            **shared,
        )
    print(check)
    if output:
        _save(check.plot(), output)


def plot_command(
    fit: o.FitFile,
    kind: Annotated[
        str, typer.Argument(metavar="KIND", help=f"{listing(_ARGUMENTS, most=9, last='or')}.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .png, .pdf or .svg file."), outputs.FIGURE
    ],
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...",
            help="What to draw: parameters, a group and its parameters, a column, an expression "
            "or outcomes.",
        ),
    ] = None,
    by: By = None,
    color: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column with a curve for each level."),
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="LEVEL", help="A level of --by to draw.")
    ] = None,
    x: Annotated[str | None, typer.Option("--x", help="The column along the axis.")] = None,
    outcome: Outcome = None,
    free: Free = False,
    fixed: o.Fixed = None,
    bins: Annotated[int | None, typer.Option(help="How many bins of the data.")] = None,
    prob: Annotated[float | None, typer.Option(help="The share in each interval.")] = None,
    draws: Annotated[int | None, typer.Option(help="How many draws to use.")] = None,
    seed: Annotated[int | None, typer.Option(help="The seed of the replicates.")] = None,
) -> None:
    """Draw a saved fit. For example: stangen plot fit.nc curves Days --by Subject -o curves.png"""
    kind = kind.replace("_", "-")
    if kind not in _ARGUMENTS:
        raise StangenError(f"There is no plot '{kind}'.", fix=suggestion(kind, _ARGUMENTS, "plots"))
    draw = getattr(stangen.plots, kind.replace("-", "_"))
    given = {"by": by, "color": color, "only": only, "x": x, "outcome": outcome, "fixed": fixed}
    numbers = {"bins": bins, "prob": prob, "draws": draws, "seed": seed, "free": free or None}
    options: dict[str, Any] = {n: v for n, v in {**given, **numbers}.items() if v is not None}
    accepted = inspect.signature(draw).parameters
    if unused := [f"--{name}" for name in options if name not in accepted]:
        raise StangenError(f"The {kind} plot does not take {listing(unused)}.", fix="Leave it out.")
    options = _arguments(kind, names or []) | options
    if kind == "curves" and "x" not in options:
        raise StangenError("Curves run along a column.", fix="Name it: stangen plot FIT curves x")
    _save(draw(stangen.load(fit), **options), output)


def _arguments(kind: str, words: list[str]) -> dict[str, Any]:
    name = _ARGUMENTS[kind]
    if not words:
        return {}
    if name in ("names", "outcomes"):
        return {name: words}
    if name == "group":
        return {name: words[0], "names": words[1:] or None}
    if len(words) > 1:
        raise StangenError(
            f"The {kind} plot takes one name, and got {listing(words)}.",
            fix="Put quotes around one that has spaces.",
        )
    return {name: words[0]}


def _save(figure: "Figure", path: Path) -> None:
    with atomic_write(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:].lower(), dpi=_DPI)


COMMANDS = (report_command, check_command, plot_command)
