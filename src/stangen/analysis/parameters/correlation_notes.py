"""What goes below the summary of a fit whose correlations follow formulas.

Their coefficients look like correlations, and are none. So this says so, and gives correlations.
"""

import warnings

import numpy as np
import pandas as pd

from stangen.analysis.columns import only_grouping
from stangen.analysis.predictions.evaluation import evaluate
from stangen.analysis.splitting import is_numeric
from stangen.errors import StangenError, StangenWarning
from stangen.ir import expressions as ex
from stangen.ir.pairs import pair_names
from stangen.ir.spec import Spec
from stangen.ir.writing import rounded
from stangen.posterior.estimate_notes import has_group_effects
from stangen.posterior.fitted_model import FittedModel
from stangen.posterior.summaries import estimates

_MOST_LINES = 24
_FEW_NUMBERS = 4
"""A numeric column with no more values is shown at each of them."""


def correlation_notes(fit: FittedModel) -> list[str]:
    spec = fit.compiled.spec
    if not spec.correlations:
        return []
    return [*fisher_notes(spec), *_by_cell(fit, pair_names(spec.copula))]


def fisher_notes(spec: Spec) -> list[str]:
    if not spec.correlations:
        return []
    names = pair_names(spec.copula)
    how = "each correlation follows from every pair's formula" if names[1:] else "r = tanh(z)"
    has_bars = has_group_effects(spec, spec.correlations)
    return [
        f"The {'coefficients and sds' if has_bars else 'coefficients'} of rescor's formulas are on "
        f"the fisher scale, and are not correlations: {how}. For correlations and their "
        f'differences, give "{names[-1]}" to fit.means(), contrast() or evaluate().'
    ]


def _by_cell(fit: FittedModel, names: list[str]) -> list[str]:
    spec, cells = fit.compiled.spec, _cells(fit)
    if cells is None or len(cells) > max(1, _MOST_LINES // len(names)):
        return []
    if cells.columns.empty and names[0] in fit.posterior.draws:
        return []  # the summary has them
    rows = None if cells.columns.empty else cells
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", StangenWarning)
            draws = [evaluate(fit, name, rows, groups="none").to_numpy() for name in names]
    except StangenError:
        return []
    conditions = [
        ", ".join(f"{c} = {rounded(x) if isinstance(x, float) else x}" for c, x in row.items())
        for row in cells.to_dict("records")
    ]
    places = [f" at {condition}" for condition in conditions] or [""]
    whose = " for the median group" if has_group_effects(spec, spec.correlations) else ""
    lines = [f"Correlations{whose}, with 95% intervals:"]
    for name, values in zip(names, draws, strict=True):
        flat = values.reshape(np.prod(values.shape[:2]), -1)[:, : len(places)]
        table = estimates(np.broadcast_to(flat, (len(flat), len(places))), places, 0.95)
        lines += [
            f"  {name}{place}: {row['mean']:.3f} [{row['lower']:.3f}, {row['upper']:.3f}]"
            for place, row in table.iterrows()
        ]
    return lines


def _cells(fit: FittedModel) -> pd.DataFrame | None:
    """The fitted combinations of the formulas' factors, with measurements at their medians.

    None if they come from a sequence.
    """
    spec, bound = fit.compiled.spec, fit.compiled.with_table()
    roots = [*spec.correlations]
    columns = [c for c in spec.columns(roots) if c not in only_grouping(spec, roots)]
    if any(isinstance(part, ex.Read | ex.Position) for part in spec.walk(roots)):
        return None
    if not columns:
        return pd.DataFrame()
    frame = fit.data.loc[bound.weights_of(roots[0]) > 0, columns]
    for name, values in frame.items():
        if is_numeric(values) and values.nunique() > _FEW_NUMBERS:
            frame = frame.assign(**{str(name): values.quantile(0.5, interpolation="lower")})
    return frame.dropna().drop_duplicates().sort_values(columns)
