"""Any expression's adjusted means along one column or state: for a fit, or for given values."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stangen.analysis.answers import Answer, Axis
from stangen.analysis.balanced import level_columns
from stangen.analysis.curve_means import positions
from stangen.analysis.mean_options import MeanOptions
from stangen.analysis.means import adjusted_means
from stangen.analysis.options import as_list
from stangen.analysis.quantities import read_quantity
from stangen.analysis.settings import read_held, recorded_levels, state_cells
from stangen.analysis.splitting import column
from stangen.compiler import Compiled
from stangen.errors import StangenError, listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.layout import deviations_name
from stangen.library.constraints import CONSTRAINTS
from stangen.numeric.given import read_values
from stangen.numeric.matrices import entries_of
from stangen.numeric.priors import broken_constraint
from stangen.posterior.draws import Posterior, with_typical
from stangen.posterior.fitted_model import FittedModel

_GRID = 50
_MOST_VALUES = 1000
_MOST_COMBINATIONS = 200


def sweep(fit: FittedModel, options: MeanOptions, x: str, *, smooth: bool) -> Answer:
    """`x` is set to each of some values if the expression reads it, or if `at` lists them."""
    spec, at = fit.compiled.spec, dict(read_held(options.at, []))
    roots = read_quantity(fit, options.expression, [x, *at], free=options.free).roots
    own_row = list(spec.walk(roots, history=False))
    indices = spec.columns([part for part in own_row if isinstance(part, ex.Read)], history=False)
    is_read = ex.Column(x) in own_row and x not in indices
    if x in at or state_cells(fit, x) or (smooth and is_read):
        values = at.pop(x) if x in at else _grid(fit, x, roots)
        asked = replace(options, between=x, levels=values, at=at)
        return adjusted_means(fit, asked)
    if column(fit.data, x).nunique() > _MOST_VALUES:
        raise StangenError(
            f"'{x}' is not set here, so each of its values gets a mean, and it has more than "
            f"{_MOST_VALUES:,}.",
            fix="Round it into bins, or name a column that the expression reads.",
        )
    answer = adjusted_means(fit, replace(options, by=[x, *as_list(options.by)]))
    method = f"{answer.method}, with other predictors varying along {x} as in the table"
    return replace(answer, method=method)


def _grid(fit: FittedModel, x: str, roots: list[ex.Expr]) -> list[Any]:
    spec = fit.compiled.spec
    if state_cells(fit, x):
        values = positions(fit, x)[0]
    else:
        levels, recorded = recorded_levels(fit, x), fit.compiled.with_table().table.columns[x]
        trials = [o.additions["trials"] for o in spec.outcomes if "trials" in o.additions]
        is_label = x in {*level_columns(spec, roots), *spec.columns(trials)}
        if recorded.kind != "number" or is_label:
            return levels
        values = np.array(levels)
    return list(np.linspace(np.nanmin(values), np.nanmax(values), _GRID))


def sweep_values(
    compiled: Compiled,
    frame: pd.DataFrame,
    values: Mapping[str, Any],
    options: MeanOptions,
    x: str,
    *,
    smooth: bool,
) -> Answer:
    """With no fit: one draw, and an axis for each parameter that has a list of values."""
    if not isinstance(values, Mapping):
        raise StangenError("The values must map names to numbers.", fix='Write {"bias": [0, 1]}.')
    lists = {
        n: list(v)
        for n, v in values.items()
        if isinstance(v, Iterable) and not isinstance(v, str | Mapping)
    }
    combinations = [dict(zip(lists, c, strict=True)) for c in itertools.product(*lists.values())]
    if not 0 < len(combinations) <= _MOST_COMBINATIONS:
        raise StangenError(
            f"These values make {len(combinations):,} curves.",
            fix=f"List enough for 1 to {_MOST_COMBINATIONS}.",
        )
    posterior, lacking = _as_posterior(compiled, [{**values, **each} for each in combinations])
    is_fitted = any(compiled.with_table().weights(o).any() for o in compiled.spec.scored)
    options = replace(options, data=None if is_fitted else frame)
    try:
        answer = sweep(FittedModel(compiled, frame, posterior), options, x, smooth=smooth)
    except StangenError as error:
        if not lacking or not any(w in error.cause for w in ("is undefined", "no finite mean")):
            raise
        raise StangenError(
            f"{options.expression} cannot be computed from these values.",
            fix=f"Give those that it needs of {listing(lacking)}.",
        ) from None
    axes = [Axis.of(name, listed) for name, listed in lists.items()]
    draws = answer.draws.reshape(1, 1, *map(len, lists.values()), *answer.draws.shape[2:])
    held = [f"{name} = {value}" for name, value in values.items() if name not in lists]
    method = answer.method.replace("given row", "row").replace("fitted row", "row")
    method += f", for {listing(held)}" if held else ""
    return replace(answer, method=method, axes=[*axes, *answer.axes], draws=draws)


def _as_posterior(compiled: Compiled, points: list[dict[str, Any]]) -> tuple[Posterior, list[str]]:
    """A draw for each point, with NaN for the parameters that are not given; and their names."""
    layout = compiled.layout
    each = [read_values(layout, compiled.parameters, point) for point in points]
    draws: dict[str, Array] = {n: np.concatenate([x[n] for x in each]) for n in each[0]}
    lacking = []
    for variable in layout.variables:
        missing = [name for name in variable.entries if name not in draws]
        holds = CONSTRAINTS[variable.constraint].holds
        if not missing and not holds(variable, entries_of(variable, draws)).all():
            raise broken_constraint(variable, draws)
        # A typical group has no deviations, whatever their spread is.
        is_idle = variable.role in ("sd", "correlation") and variable is not layout.copula
        draws |= {name: np.full(len(points), 0.0 if is_idle else np.nan) for name in missing}
        lacking += [] if is_idle else missing
    for group, effects in layout.effects.items():
        shape = (len(points), layout.group_size(group), len(effects))
        draws.setdefault(deviations_name(group), np.zeros(shape))
    chain = {name: x[None] for name, x in with_typical(layout, draws).items()}
    return Posterior(layout, chain, {"lp": np.zeros((1, len(points)))}), lacking
