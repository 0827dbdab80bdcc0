"""The steps of `Model.fit`: check the output, plan, sample, save and warn."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Protocol

from stangen.engines import Settings, engine_named
from stangen.engines.stages import shown_stages
from stangen.errors import SaveError, StangenError, warn
from stangen.files import outputs
from stangen.fitted import Fit
from stangen.optimize.records import Options
from stangen.posterior.fitted_model import WithTable
from stangen.posterior.kept_columns import Keep, kept_names
from stangen.posterior.resuming import kept_chains
from stangen.posterior.sampling import sample, with_defaults


class _Model(WithTable, Protocol):
    data_files: list[Path]


def fit_model(
    model: _Model,
    settings: Settings,
    unset: Collection[str],
    engine: str,
    options: Options,
    output: str | os.PathLike[str] | None,
    keep: Keep,
    *,
    progress: bool,
) -> Fit:
    """The `unset` among the settings follow the plan."""
    engine_named(engine)
    compiled, columns = model.compiled, _columns_to_save(model, output, keep)
    with shown_stages("Planning", enabled=progress) as stages:
        with kept_chains(output, model, engine, stages) as kept:
            settings = with_defaults(compiled, options, settings, unset)
            if settings.threads > 1 and not compiled.program(options).is_threaded:
                warn(
                    "threads= has no effect here: merged rows, weights, censoring, truncation "
                    "and mixtures are not split."
                )
            keeper_of = kept.keeper if kept else None
            fit = Fit(model, *sample(compiled, settings, engine, options, stages, keeper_of))
            if output is not None:
                stages.begin("Saving")
                _save(fit, output, columns)
        stages.begin("Checking the draws")
        problems = fit.diagnostics.problems
    for problem in problems:
        warn(problem)
    return fit


def _columns_to_save(
    model: _Model, output: str | os.PathLike[str] | None, keep: Keep
) -> set[str] | None:
    """Refuses now what saving would refuse, so that a misspelling does not cost the fit."""
    if output is not None:
        outputs.check_output(output, outputs.FIT, model.data_files)
    elif keep is not None:
        raise StangenError("keep= names columns to save with the fit.", fix='Add output="fit.nc".')
    return None if keep is None else kept_names(model.data, keep)


def _save(fit: Fit, output: str | os.PathLike[str], keep: Keep) -> None:
    try:
        fit.save(output, keep=keep)
    except StangenError as error:
        unsaved = SaveError(error.cause, error.span, error.fix)
        unsaved.fit = fit
        unsaved.add_note("The fit itself is this error's .fit, which can be saved elsewhere.")
        raise unsaved from None
