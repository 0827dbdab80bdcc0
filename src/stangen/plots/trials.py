"""A state, or any expression, across trials."""

import numpy as np
from matplotlib.figure import Figure

from stangen.analysis.curves.trials import draws_by_level, trial_means, trial_numbers
from stangen.analysis.options import Names
from stangen.analysis.rows.prediction_rows import some_draws
from stangen.analysis.rows.weights import fitted_weights
from stangen.analysis.splitting import named_cells
from stangen.errors import StangenError
from stangen.ir.spec import Spec
from stangen.ir.writing import column_text
from stangen.plots import marks, style
from stangen.plots.selecting import first_panels
from stangen.posterior.fitted_model import FittedModel

_MOST_PANELS = 12


def state(
    fit: FittedModel,
    expression: str | None = None,
    *,
    x: str | None = None,
    by: Names = None,
    only: Names = None,
    prob: float = 0.95,
    draws: int = 400,
) -> Figure:
    """The mean and interval of a state, or of any expression, before each trial's events.

    Parameters
    ----------
    fit
        A fitted model.
    expression
        What to draw. By default, the first state.
    x
        The column along the axis. By default, the sequence's trial.
    by
        Columns with a panel for each level; by default, one for each sequence. Rows of a panel
        that share a trial are averaged as they were weighted, so `by=[]` gives the mean over
        all sequences.
    only
        The levels of `by` to draw. By default, the first 12.
    prob
        The share of the posterior in each central interval.
    draws
        How many posterior draws to use.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> stangen.plots.state(fit, "reward - q[choice]", only=[1, 2])
    """
    fit = some_draws(fit, draws)
    spec, frame = fit.compiled.spec, fit.data
    expression = expression or _first_state(spec)
    lines = draws_by_level(fit, expression)
    across, name = trial_numbers(fit, x)
    if by is None and spec.sequence:
        by = spec.sequence.within
    usable = ~np.isnan(across) & np.all([np.isfinite(v).all(axis=0) for v in lines.values()], 0)
    if not usable.any():
        raise StangenError(f"{expression} has no finite value on any row.", fix="Draw another.")
    panels, note = first_panels(named_cells(frame, by, usable), by, only, _MOST_PANELS)
    weights = fitted_weights(fit.compiled.with_table())
    size = (6.0, 2.8) if len(panels) == 1 else (3.6, 1.9) if len(panels) < 5 else (2.7, 1.7)
    columns = 2 if len(panels) < 5 else 3
    figure, axes = style.grid(len(panels), columns=columns, size=size, sharex=True, sharey=True)
    for panel, (title, at) in zip(axes, panels.items(), strict=True):
        for number, (level, values) in enumerate(lines.items()):
            trials, means = trial_means(values, across, at, weights)
            text = level or f"mean and {marks.percent(prob)} interval"
            marks.band(panel, trials, means, prob, style.colour(number), text)
        style.label(panel, title=title or None)
    marks.outer_labels(axes, name, expression)
    return style.finish(figure, note)


def _first_state(spec: Spec) -> str:
    if not spec.states:
        raise StangenError(
            "The model has no state.", fix="Name an expression to draw, and a column as x."
        )
    first = next(iter(spec.states.values()))
    return first.name + (f"[{column_text(first.dims[0])}]" if len(first.dims) > 1 else "")
