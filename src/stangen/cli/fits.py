"""The commands that take saved fits: their summaries, predictions and other tables."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import stangen
from stangen.cli import options as o
from stangen.cli.questions import At, By, Compare, QuestionOptions
from stangen.errors import StangenError

if TYPE_CHECKING:
    import pandas as pd


Groups = Annotated[str, typer.Option(help="Group effects: known, new or none.")]
Expression = Annotated[str, typer.Argument(help="An outcome's name, or any expression.")]
Free = Annotated[
    bool, typer.Option("--free", help="Outcomes that predict it follow the model: a total effect.")
]
EachDraw = Annotated[bool, typer.Option("--each-draw", help="Print the draws, as CSV.")]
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
    table = loaded.summary(prob=prob, groups=groups)
    _show(table.rename_axis("name"), csv, output)
    for remark in [*table.attrs["scale"].splitlines(), *loaded.diagnostics.problems]:
        o.say(remark)


def predict_command(
    fit: o.FitFile,
    data: o.Data = None,
    design: o.Design = None,
    kind: Annotated[str, typer.Option(help="mean, response or linear.")] = "mean",
    groups: Groups = "known",
    outcome: Annotated[str | None, typer.Option(help="Only this outcome.")] = None,
    free: Annotated[bool, typer.Option("--free", help="Simulated outcomes feed states.")] = False,
    fixed: o.Fixed = None,
    at: At = None,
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
        at=o.singles(at, "--at", o.text_columns(loaded.data)),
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


def means_command(
    fit: o.FitFile,
    expression: Expression,
    question: QuestionOptions,
    by: By = None,
    data: o.Data = None,
    free: Free = False,
    fixed: o.Fixed = None,
    each_draw: EachDraw = False,
    prob: o.Prob = 0.95,
    seed: o.Seed = 1,
    csv: Csv = False,
    output: o.TableOutput = None,
) -> None:
    """Print a quantity's mean in each condition, with everything else held equal."""
    loaded = stangen.load(fit)
    options = question.read(loaded.data)
    found = loaded.means(
        expression, by=by, data=data, free=free, fixed=fixed,
        summary=not each_draw, prob=prob, seed=seed, **options,
    )  # fmt: skip
    _show_answer(found, csv, output)


def contrast_command(
    fit: o.FitFile,
    expression: Expression,
    question: QuestionOptions,
    compare: Compare = None,
    by: By = None,
    data: o.Data = None,
    free: Free = False,
    fixed: o.Fixed = None,
    each_draw: EachDraw = False,
    prob: o.Prob = 0.95,
    seed: o.Seed = 1,
    csv: Csv = False,
    output: o.TableOutput = None,
) -> None:
    """Print how a quantity differs between the levels of a column, averaged over the rows. A
    second --between gives the interaction."""
    if not question.between:
        raise StangenError("A contrast is between levels.", fix="Name a column: --between cond")
    loaded = stangen.load(fit)
    options = question.read(loaded.data)
    found = loaded.contrast(
        expression, compare=compare or "difference", by=by, data=data, free=free, fixed=fixed,
        summary=not each_draw, prob=prob, seed=seed, **options,
    )  # fmt: skip
    _show_answer(found, csv, output)


def slopes_command(
    fit: o.FitFile,
    expression: Expression,
    question: QuestionOptions,
    of: Annotated[str, typer.Option(metavar="NAME", help="The column or state to move.")],
    by: By = None,
    data: o.Data = None,
    free: Free = False,
    fixed: o.Fixed = None,
    each_draw: EachDraw = False,
    prob: o.Prob = 0.95,
    seed: o.Seed = 1,
    csv: Csv = False,
    output: o.TableOutput = None,
) -> None:
    """Print the average derivative of a quantity along a column or a state."""
    loaded = stangen.load(fit)
    options = question.read(loaded.data)
    found = loaded.slopes(
        expression, of=of, by=by, data=data, free=free, fixed=fixed,
        summary=not each_draw, prob=prob, seed=seed, **options,
    )  # fmt: skip
    _show_answer(found, csv, output)


def r2_command(
    fit: o.FitFile,
    outcome: Annotated[str | None, typer.Option(help="Only this outcome.")] = None,
    by: By = None,
    each_draw: EachDraw = False,
    prob: o.Prob = 0.95,
    seed: o.Seed = 1,
    csv: Csv = False,
    output: o.TableOutput = None,
) -> None:
    """Print Bayesian R², for each outcome that has one."""
    loaded = stangen.load(fit)
    found = loaded.r2(outcome, by=by, summary=not each_draw, prob=prob, seed=seed)
    _show_answer(found, csv, output)


def _show_answer(found: Any, csv: bool, output: Path | None) -> None:
    """A table under its scale, or the draws. Beside CSV, the scale goes to standard error."""
    is_table = not hasattr(found, "to_series")
    if is_table and not (csv or output):
        print(found.attrs["scale"])
    else:
        o.say(found.attrs["scale"])
    if is_table:
        _show(found, csv, output)
    else:
        draws = found.to_dataframe("value")[["value"]]
        _show(draws, csv=True, output=output)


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
    means_command,
    contrast_command,
    slopes_command,
    r2_command,
)
