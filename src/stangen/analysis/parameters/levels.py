"""Each level's own coefficients, and the family of a mixture that it belongs to."""

import numpy as np
import pandas as pd

from stangen.analysis.options import choice
from stangen.analysis.quantities import outcomes_named
from stangen.analysis.result_tables import ResultTable
from stangen.analysis.rows.encoding import prediction_rows
from stangen.errors import StangenError, listing, warn
from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.numeric.chains import family_shares, mixture_units
from stangen.numeric.levels import level_values
from stangen.posterior.estimate_notes import Meanings, level_meanings, sentences
from stangen.posterior.fitted_model import FittedModel
from stangen.posterior.labelled import level_coordinate
from stangen.posterior.summaries import estimates


def level_draws(fit: FittedModel, group: Group) -> dict[str, Array]:
    """Each level's own values by name, as (draws, levels)."""
    return level_values(fit.compiled.layout, prediction_rows(fit).rows, group, fit.posterior.values)


def meanings_in(fit: FittedModel, group: Group) -> Meanings:
    """What those of `level_draws` are that are not simply the level's own."""
    return level_meanings(fit.compiled.layout, prediction_rows(fit).rows, group)


def coefficients(fit: FittedModel, name: str, prob: float) -> pd.DataFrame:
    groups = {group.name: group for group in fit.compiled.spec.groups}
    if not groups:
        raise StangenError("The model has no groups.", fix="Use fit.summary().")
    group = groups[choice(name, "The group", groups)]
    values = level_draws(fit, group)
    index = pd.MultiIndex.from_product(
        [level_coordinate(fit.compiled.layout, group), list(values)], names=[name, "parameter"]
    )
    draws = np.stack(list(values.values()), axis=-1).reshape(-1, len(index))
    table, meanings = estimates(draws, index, prob), meanings_in(fit, group)
    # The table's caption is lost once a column is picked from it.
    if held := [n for n in values if n in meanings and meanings[n].holds_predictors]:
        warn(" ".join(sentences(meanings, held)))
    return ResultTable.under(sentences(meanings, values), table)


def membership(fit: FittedModel, name: str | None) -> pd.DataFrame:
    outcomes, trained = outcomes_named(fit.compiled.spec, name), prediction_rows(fit)
    mixtures = [outcome for outcome in outcomes if len(outcome.components) > 1]
    if not mixtures:
        names = listing(f"'{outcome.name}'" for outcome in outcomes)
        raise StangenError(f"Membership is for a mixture, and there is none in {names}.")
    if len(mixtures) > 1:
        fix = f'Name one: fit.membership("{mixtures[0].name}")'
        raise StangenError("Several outcomes are mixtures.", fix=fix)
    (mixture,), compiled = mixtures, trained.compiled
    shares = trained.map(lambda scope: family_shares(scope, mixture)).mean(axis=(0, 1))
    index = trained.frame.index
    if mixture.by:
        index = pd.Index(level_coordinate(compiled.layout, mixture.by), name=mixture.by.name)
    columns = [f"{c.family.name}{place}" for place, c in enumerate(mixture.components, 1)]
    return pd.DataFrame(shares, index[mixture_units(trained.scope(), mixture)], columns)
