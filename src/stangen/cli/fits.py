"""The commands that take saved fits: their summaries, predictions and other tables."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import stangen
from stangen.cli import options as o
from stangen.cli.arguments import given_rows, named_values, text_columns
from stangen.cli.console import emit_table, say
from stangen.cli.groups import MeanOptions
from stangen.errors import StangenError

if TYPE_CHECKING:
    import pandas as pd


Expression = Annotated[str, typer.Argument(help="An outcome's name, or any expression.")]


def summary_command(
    fit: o.FitFile,
    prob: o.Prob = 0.95,
    groups: Annotated[bool, typer.Option("--groups", help="Add each level's deviations.")] = False,
    csv: o.Csv = False,
    output: o.TableOutput = None,
) -> None:
    """Print the summary of a saved fit."""
    loaded = stangen.load(fit)
    if prob == 0.95 and not (groups or csv or output):
        print(loaded)
        return
    table = loaded.summary(prob=prob, groups=groups)
    _show(table.rename_axis("name"), csv, output)
    for remark in [*table.attrs["scale"].splitlines(), *loaded.diagnostics.problems]:
        say(remark)


def predict_command(
    fit: o.FitFile,
    data: o.Data = None,
    design: o.Design = None,
    kind: Annotated[str, typer.Option(help="mean, response or linear.")] = "mean",
    outcome: o.Outcome = None,
    at: o.At = None,
    groups: o.Groups = None,
    free: o.Free = False,
    fixed: o.Fixed = None,
    prob: o.Prob = 0.95,
    seed: o.Seed = 1,
    output: o.TableOutput = None,
) -> None:
    """Print predictions as CSV. Each row gets a mean, an sd and an interval. Without --data or
    --design, the rows are the fitted ones."""
    loaded = stangen.load(fit)
    labels = text_columns(loaded.data)
    rows = given_rows(data, design, labels) if data or design else None
    table = loaded.predict(
        rows,
        kind=kind,
        outcome=outcome,
        at=named_values(at, "--at", labels),
        groups=groups or "known",
        free=free,
        fixed=fixed,
        summary=True,
        prob=prob,
        seed=seed,
    )
    emit_table(table, output)


def hypothesis_command(
    fit: o.FitFile,
    claims: Annotated[list[str], typer.Argument(metavar="CLAIM...", help='Such as "b_x > 0".')],
    prob: o.Prob = 0.95,
    csv: o.Csv = False,
    output: o.TableOutput = None,
) -> None:
    """Print how probable some claims are. The estimate is of each left side minus its right."""
    _show(stangen.load(fit).hypothesis(claims, prob=prob), csv, output)


def means_command(
    fit: o.FitFile,
    expression: Expression,
    options: MeanOptions,
    csv: o.Csv = False,
    output: o.TableOutput = None,
) -> None:
    """Print a quantity's mean in each condition. Everything else is held equal."""
    loaded = stangen.load(fit)
    _show_answer(loaded.means(expression, **options.read(loaded.data)), csv, output)


def contrast_command(
    fit: o.FitFile,
    expression: Expression,
    *,
    compare: o.Compare = None,
    options: MeanOptions,
    csv: o.Csv = False,
    output: o.TableOutput = None,
) -> None:
    """Print how a quantity differs between conditions. It is averaged over the rows, and a second
    --between gives the interaction."""
    if not options.question.between:
        raise StangenError("A contrast is between levels.", fix="Name a column: --between cond")
    loaded = stangen.load(fit)
    found = loaded.contrast(
        expression, compare=compare or "difference", **options.read(loaded.data)
    )
    _show_answer(found, csv, output)


def slopes_command(
    fit: o.FitFile,
    expression: Expression,
    of: Annotated[str, typer.Option(metavar="NAME", help="The column or state to move.")],
    options: MeanOptions,
    csv: o.Csv = False,
    output: o.TableOutput = None,
) -> None:
    """Print a quantity's average slope. It is along a column or a state."""
    loaded = stangen.load(fit)
    _show_answer(loaded.slopes(expression, of=of, **options.read(loaded.data)), csv, output)


def r2_command(
    fit: o.FitFile,
    outcome: o.Outcome = None,
    by: o.By = None,
    each_draw: o.EachDraw = False,
    prob: o.Prob = 0.95,
    seed: o.Seed = 1,
    csv: o.Csv = False,
    output: o.TableOutput = None,
) -> None:
    """Print Bayesian R², for each outcome that has one."""
    loaded = stangen.load(fit)
    found = loaded.r2(outcome, by=by, summary=not each_draw, prob=prob, seed=seed)
    _show_answer(found, csv, output)


def _show_answer(found: Any, csv: bool, output: Path | None) -> None:
    """A table under its scale, or the draws. Beside CSV, the scale goes to standard error."""
    if hasattr(found, "to_dataframe"):
        say(found.attrs["scale"])
        _show(found.to_dataframe("value")[["value"]], csv=True, output=output)
        return
    if csv or output:
        say(found.attrs["scale"])
    else:
        print(found.attrs["scale"])
    _show(found, csv, output)


def _show(table: "pd.DataFrame", csv: bool, output: Path | None) -> None:
    from stangen.posterior.summaries import as_text

    if csv or output:
        emit_table(table.reset_index(allow_duplicates=True), output)
    else:
        print(as_text(table).to_string())


COMMANDS = (
    summary_command,
    predict_command,
    hypothesis_command,
    means_command,
    contrast_command,
    slopes_command,
    r2_command,
)
