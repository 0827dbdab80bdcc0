"""The commands that score saved fits: loo, compare and bayes-factor."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import stangen
from stangen.cli import options as o
from stangen.cli.console import emit_table, say
from stangen.cli.groups import StudyOptions
from stangen.errors import StangenError, StangenWarning

if TYPE_CHECKING:
    from stangen.analysis.cross_validation.loo import Loo

Refit = Annotated[
    bool, typer.Option("--refit", help="Fit again without each unit whose Pareto k is too high.")
]
Folds = Annotated[
    int | None, typer.Option("--kfold", metavar="K", help="Fit again without each of K folds.")
]


def loo_command(
    fit: o.FitFile,
    *,
    by: o.LeftOut = None,
    refit: Refit = False,
    folds: Folds = None,
    options: StudyOptions,
) -> None:
    """Cross-validate a saved fit. Refits are sampled as the fit was: its settings take the place
    of the defaults below."""
    with warnings.catch_warnings(action="ignore", category=StangenWarning):
        print(_scored(stangen.load(fit), by, refit, folds, options.given))


def compare_command(
    fits: Annotated[list[Path], typer.Argument(metavar="FIT...", help="Two or more saved fits.")],
    by: o.LeftOut = None,
    refit: Refit = False,
    folds: Folds = None,
    seed: o.Seed = 1,
    csv: o.Csv = False,
    output: o.TableOutput = None,
) -> None:
    """Compare saved fits by cross-validation, best first."""
    from stangen.analysis.cross_validation.comparison import require_comparable
    from stangen.analysis.cross_validation.units import Units
    from stangen.posterior.summaries import as_text

    if len(set(fits)) < max(2, len(fits)):
        raise StangenError("Give two or more different fits.", fix="stangen compare a.nc b.nc")
    is_distinct = len({path.stem for path in fits}) == len(fits)
    named = {path.stem if is_distinct else str(path): stangen.load(path) for path in fits}
    require_comparable({name: Units(fit.compiled, fit.data, by) for name, fit in named.items()})
    with warnings.catch_warnings(action="ignore", category=StangenWarning):
        scores = {name: _scored(f, by, refit, folds, {"seed": seed}) for name, f in named.items()}
        table = stangen.compare(scores)
    if csv or output:
        emit_table(table.reset_index(), output)
    else:
        print(as_text(table).to_string())
    for note in table.attrs["notes"]:
        say(note)


def _scored(
    fit: "stangen.Fit", by: str | None, refit: bool, folds: int | None, options: dict[str, Any]
) -> "Loo":
    if folds is None:
        return fit.loo(by=by, refit=refit, **options)
    if refit:
        raise StangenError("--kfold refits every fold, so --refit has no use.", fix="Give one.")
    return fit.kfold(folds, by=by, **options)


def bayes_factor_command(
    a: Annotated[Path, typer.Argument(metavar="FIT", help="A saved fit.")],
    b: Annotated[Path, typer.Argument(metavar="FIT", help="Another, of the same data.")],
    seed: o.Seed = 1,
) -> None:
    """Print the Bayes factor of one fit over another. It is found by bridge sampling."""
    with warnings.catch_warnings(action="ignore", category=StangenWarning):
        print(stangen.bayes_factor(stangen.load(a), stangen.load(b), seed=seed))


COMMANDS = (loo_command, compare_command, bayes_factor_command)
