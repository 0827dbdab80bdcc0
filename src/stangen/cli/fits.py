"""The commands that take saved fits: summary, predict, compare, hypothesis and contrast."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import stangen
from stangen.cli import options as o

if TYPE_CHECKING:
    import pandas as pd


Groups = Annotated[str, typer.Option(help="Group effects: known, new or none.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print CSV, with every digit. -o writes CSV too.")]


def summary_command(
    fit: o.FitFile,
    prob: o.Prob = 0.95,
    groups: Annotated[bool, typer.Option("--groups", help="Add each level's deviations.")] = False,
    csv: Csv = False,
    output: o.TableOutput = None,
) -> None:
    """Print the summary of a saved fit."""
    loaded = stangen.load(fit)
    if prob == 0.95 and not (groups or csv or output):
        print(loaded)
        return
    _show(loaded.summary(prob=prob, groups=groups).rename_axis("name"), csv, output)
    for problem in loaded.diagnostics.problems:
        o.say(problem)


def predict_command(
    fit: o.FitFile,
    data: o.Data = None,
    design: o.Design = None,
    kind: Annotated[str, typer.Option(help="mean, response or linear.")] = "mean",
    groups: Groups = "known",
    outcome: Annotated[str | None, typer.Option(help="Only this outcome.")] = None,
    free: Annotated[bool, typer.Option("--free", help="Simulated outcomes feed states.")] = False,
    fixed: o.Fixed = None,
    prob: o.Prob = 0.95,
    seed: o.Seed = 1,
    output: o.TableOutput = None,
) -> None:
    """Print the rows as CSV, with each prediction's mean, sd and interval. Without --data or
    --design, these are the fitted rows."""
    loaded = stangen.load(fit)
    rows = (
        o.table_option(data, design, o.text_columns(loaded.model.data)) if data or design else None
    )
    table = loaded.predict(
        rows,
        kind=kind,
        seed=seed,
        groups=groups,
        outcome=outcome,
        free=free,
        fixed=fixed,
        summary=True,
        prob=prob,
    )
    o.emit_table(table, output)


def hypothesis_command(
    fit: o.FitFile,
    claims: Annotated[list[str], typer.Argument(metavar="CLAIM...", help='Such as "b_x > 0".')],
    prob: o.Prob = 0.95,
    csv: Csv = False,
    output: o.TableOutput = None,
) -> None:
    """Print each claim's left side minus its right, and the probability that it holds."""
    _show(stangen.load(fit).hypothesis(claims, prob=prob), csv, output)


def contrast_command(
    fit: o.FitFile,
    expression: Annotated[str, typer.Argument(help="An outcome's name, or any expression.")],
    between: Annotated[
        str, typer.Option(metavar="NAME[=A,B]", help="The column, and maybe its levels to compare.")
    ],
    at: Annotated[
        list[str] | None, typer.Option(metavar="NAME=X", help="A column to hold at one value.")
    ] = None,
    by: Annotated[str | None, typer.Option(help="Average within each of its levels.")] = None,
    data: o.Data = None,
    groups: Groups = "known",
    prob: o.Prob = 0.95,
    seed: o.Seed = 1,
    csv: Csv = False,
    output: o.TableOutput = None,
) -> None:
    """Print how a quantity differs between the levels of a column, averaged over the rows."""
    loaded, levels = stangen.load(fit), None
    labels = o.text_columns(loaded.model.data)
    if "=" in between and between not in loaded.model.data:
        between, levels = o.lists([between], "--between", labels).popitem()
    table = loaded.contrast(
        expression,
        between=between,
        levels=levels,
        at=o.singles(at, "--at", labels),
        by=by,
        data=data,
        groups=groups,
        prob=prob,
        seed=seed,
    )
    _show(table, csv, output)


def _show(table: "pd.DataFrame", csv: bool, output: Path | None) -> None:
    from stangen.posterior.summaries import as_text

    if csv or output:
        o.emit_table(table.reset_index(allow_duplicates=True), output)
    else:
        print(as_text(table).to_string())


COMMANDS = (
    summary_command,
    predict_command,
    hypothesis_command,
    contrast_command,
)
