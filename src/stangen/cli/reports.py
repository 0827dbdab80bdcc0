"""The commands that draw: report, check and plot."""

import inspect
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import stangen
from stangen.cli import options as o
from stangen.cli.arguments import (
    given_rows,
    named_lists,
    named_values,
    number_or_text,
    text_columns,
)
from stangen.cli.console import emit_table
from stangen.cli.groups import ModelOptions, QuestionOptions
from stangen.errors import StangenError, listing, suggestion
from stangen.files import outputs
from stangen.files.writing import atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure

By = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A column to split by; in a check, any expression."),
]
Statistic = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME,...",
        help="mean, sd, variance, median, min, max, sum, count, or quantiles: 0.1,0.5,0.9.",
    ),
]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="CONDITION", help='The rows that count: "rt < 2". If repeated, all hold.'),
]
Only = Annotated[list[str] | None, typer.Option(metavar="LEVEL", help="A level of --by to draw.")]
Kind = Annotated[
    str | None,
    typer.Option("--kind", help="A check's figure: curve, intervals, quantiles or histograms."),
]
WithPrior = Annotated[
    bool, typer.Option("--with-prior", help="Add what the priors predict to a check's histograms.")
]

_DPI = 300
_ARGUMENTS = {
    "prior-posterior": "names",
    "trace": "names",
    "pairs": "names",
    "groups": "group",
    "shrinkage": "group",
    "curves": "x",
    "means": "expression",
    "contrast": "expression",
    "state": "expression",
    "check": "expression",
    "joint": "outcomes",
}
"""What each kind of figure makes of the words that follow it."""


def report_command(
    fit: o.FitFile,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The HTML file to write."), outputs.REPORT
    ],
    add: Annotated[
        list[str] | None,
        typer.Option(
            metavar="HEADING=FILE", help="A .csv or .tsv table, or a .png figure, to add."
        ),
    ] = None,
) -> None:
    """Write one self-contained HTML page about a saved fit."""
    additions: dict[str, list[Path]] = {}
    for pair in add or ():
        heading, _, name = ("", "", pair) if os.path.isfile(pair) else pair.rpartition("=")
        additions.setdefault(heading.strip() or Path(name).stem, []).append(Path(name.strip()))
    stangen.load(fit).report(output, add=additions)


def check_command(
    source: Annotated[
        str, typer.Argument(metavar="FIT_OR_MODEL", help="A saved fit, or a model with its rows.")
    ],
    expression: Annotated[
        str | None,
        typer.Argument(metavar="[EXPRESSION]", help="What to compare. By default, each outcome."),
    ] = None,
    data: o.Data = None,
    design: o.Design = None,
    family: o.Family = None,
    prior: o.Priors = None,
    matrix: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=FILE", help="The labelled matrix of gr(g, cov=NAME)."),
    ] = None,
    value: o.Values = None,
    levels: o.Levels = None,
    outcome: o.Outcome = None,
    statistic: Statistic = None,
    by: By = None,
    bins: Annotated[
        int | None, typer.Option(help="Cut each number in --by into so many bins.")
    ] = None,
    where: Where = None,
    free: o.Free = False,
    fixed: o.Fixed = None,
    draws: Annotated[int, typer.Option(help="How many replicated data sets.")] = 200,
    seed: o.Seed = 1,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Draw the check: .png, .pdf or .svg."),
        outputs.FIGURE,
    ] = None,
    kind: Kind = None,
    only: Only = None,
    with_prior: WithPrior = False,
    table: Annotated[
        Path | None, typer.Option(help="Write the table to this .csv or .tsv file."), outputs.TABLE
    ] = None,
) -> None:
    """Compare the data with simulations. They are from a saved fit, or from a model's priors."""
    shared: dict[str, Any] = {
        "expression": expression,
        "statistic": _statistics(statistic),
        "by": by,
        "bins": bins,
        "where": _all_of(where),
        "outcome": outcome,
        "fixed": fixed,
        "draws": draws,
        "seed": seed,
    }
    if (kind or only or with_prior) and not output:
        raise StangenError(
            "--kind, --only and --with-prior are for the figure.", fix="Add -o check.png."
        )
    is_model = source == "-" or source.endswith(".stangen") or "~" in source
    if source.endswith(".nc") or not (is_model or data or design):
        if data or design or family or prior or matrix or value or levels:
            raise StangenError(
                "A saved fit has its own data, family, priors and values.",
                fix="Leave those options out, or give a model for a prior check.",
            )
        check = stangen.load(source).check(free=free, **shared)
    else:
        check = stangen.prior_check(
            ModelOptions(family, prior, matrix).build(source, given_rows(data, design)),
            free=free or None,
            values=named_values(value, "--value"),
            levels=named_lists(levels, "--levels"),
            **shared,
        )
    if output:
        _save(check.plot(kind=kind, only=only, with_prior=with_prior), output)
    if table:
        # A name in --by may also be that of a result, as "rows" is.
        emit_table(check.table.reset_index(allow_duplicates=True), table)
    print(check)


def _statistics(given: list[str] | None) -> list[Any] | None:
    return [number_or_text(word) for words in given for word in words.split(",")] if given else None


def _all_of(conditions: list[str] | None) -> str | None:
    if conditions and len(conditions) > 1:
        return " and ".join(f"({condition})" for condition in conditions)
    return conditions[0] if conditions else None


def plot_command(
    source: Annotated[
        str, typer.Argument(metavar="FIT", help="A saved fit; or with --value, a model.")
    ],
    figure: Annotated[
        str, typer.Argument(metavar="KIND", help=f"{listing(_ARGUMENTS, most=20, last='or')}.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .png, .pdf or .svg file."), outputs.FIGURE
    ],
    question: QuestionOptions,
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
    only: Only = None,
    x: Annotated[str | None, typer.Option("--x", help="The column along the axis.")] = None,
    outcome: o.Outcome = None,
    free: o.Free = False,
    fixed: o.Fixed = None,
    compare: o.Compare = None,
    expression: Annotated[
        str | None, typer.Option(help="What curves draw, in place of the outcome.")
    ] = None,
    value: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=X[,Y]", help="Draw a model's curves at a parameter's values."),
    ] = None,
    levels: o.Levels = None,
    data: o.Data = None,
    design: o.Design = None,
    bins: Annotated[int | None, typer.Option(help="How many bins of the data.")] = None,
    prob: Annotated[
        float | None, typer.Option(help="The share of the posterior in each interval.")
    ] = None,
    draws: Annotated[int | None, typer.Option(help="How many draws to use.")] = None,
    seed: Annotated[int | None, typer.Option(help="The seed of the random numbers.")] = None,
    statistic: Statistic = None,
    where: Where = None,
    check_kind: Kind = None,
    with_prior: WithPrior = False,
    truth: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="True values to mark, from stangen simulate --truth."),
    ] = None,
) -> None:
    """Draw a saved fit. For example: stangen plot fit.nc curves Days --by Subject -o curves.png"""
    kind = figure.replace("_", "-")
    if kind not in _ARGUMENTS:
        raise StangenError(f"There is no plot '{kind}'.", fix=suggestion(kind, _ARGUMENTS, "plots"))
    draw = getattr(stangen.plots, kind.replace("-", "_"))
    loaded, of_subject = _subject(source, kind, value, levels, data, design)
    given = {
        "by": by,
        "color": color,
        "only": only,
        "x": x,
        "outcome": outcome,
        "fixed": fixed,
        "bins": bins,
        "prob": prob,
        "draws": draws,
        "seed": seed,
        "free": free or None,
        "statistic": _statistics(statistic),
        "where": _all_of(where),
        "kind": check_kind,
        "with_prior": with_prior or None,
        "truth": truth,
        **of_subject,
        **question.read(loaded.data),
        "compare": compare,
        "expression": expression,
    }
    options = {name: option for name, option in given.items() if option is not None}
    accepted = inspect.signature(draw).parameters
    if unused := [f"--{name.replace('_', '-')}" for name in options if name not in accepted]:
        raise StangenError(f"The {kind} plot does not take {listing(unused)}.", fix="Leave it out.")
    options = _arguments(kind, names or []) | options
    if kind == "curves" and "x" not in options:
        raise StangenError("Curves run along a column.", fix="Name it: stangen plot FIT curves x")
    if kind in ("means", "contrast") and "expression" not in options:
        raise StangenError(f"The {kind} plot is of a quantity.", fix=f"Name it: {kind} rt")
    if kind == "contrast" and "between" not in options:
        raise StangenError("A contrast is between levels.", fix="Name a column: --between cond")
    outcomes = [name for outcome in loaded.compiled.spec.scored for name in outcome.columns]
    if kind == "check" and options.get("expression") in outcomes and not outcome:
        # An outcome's bare name asks for the figure that suits its family.
        options["outcome"] = options.pop("expression")
    _save(draw(loaded, **options), output)


def _subject(
    source: str,
    kind: str,
    value: list[str] | None,
    levels: list[str] | None,
    data: o.Data,
    design: list[str] | None,
) -> tuple[Any, dict[str, Any]]:
    """The fit or model to draw, and the options that give it values or rows."""
    if value and kind != "curves":
        raise StangenError(f"The {kind} plot does not take --value.", fix="Leave it out.")
    values = named_values(value, "--value") or None
    if value and (source == "-" or source.endswith(".stangen") or data or design):
        model = ModelOptions().build(source, given_rows(data, design))
        return model, {"values": values, "levels": named_lists(levels, "--levels") or None}
    if levels:
        raise StangenError(
            "--levels names the levels of a model's outcomes, and a saved fit has its own.",
            fix="To choose a column's values, write --between cond=a,b or --at x=0,1.",
        )
    fit = stangen.load(source)
    rows = given_rows(data, design, text_columns(fit.data)) if data or design else None
    return fit, {"values": values, "data": rows}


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
