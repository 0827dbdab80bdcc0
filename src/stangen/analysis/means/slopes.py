"""The average derivative of a quantity's mean along a column or a state."""

from dataclasses import replace

import numpy as np

from stangen.analysis.answers import Answer
from stangen.analysis.columns import stepwise_columns
from stangen.analysis.means.averaging import Averaging, read_averaging
from stangen.analysis.means.options import MeanOptions
from stangen.analysis.progress import Tick, progress_if_slow
from stangen.analysis.quantities import SpreadMattersError, read_expression
from stangen.analysis.rows.conditions import state_cells
from stangen.analysis.rows.encoding import prediction_rows
from stangen.analysis.rows.interventions import cannot_move, warn_of_followers
from stangen.analysis.rows.prediction_rows import some_draws
from stangen.analysis.scales import angle_of, mean_name, turned_to
from stangen.errors import StangenError, quoted
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.writing import written
from stangen.library.functions import FUNCTIONS
from stangen.numeric.expectations import NeedsSimulationError
from stangen.posterior.fitted_model import FittedModel

_TRIAL_DRAWS = 4
_FIRST_STEP = 2.0**-10
"""As a share of the spread of the column's values."""
_LEAST_SPREAD = 2.0**-24
"""As a share of their size."""
_SHRINKING, _TRIES = 8, 8
_AGREEMENT = 1e-3
"""Between two steps' slopes. The smaller step's error is then 64 times less."""
_ROUNDING = 1e-13
_STEPS = ("sign", "floor", "ceil")


def slopes(fit: FittedModel, options: MeanOptions, of: str) -> Answer:
    """By central differences, with a step that is shrunk until it no longer matters."""
    if not isinstance(of, str):
        raise StangenError(f"of cannot be {of!r}.", fix='Name one column or state: of="age"')
    try:
        averaging = read_averaging(fit, options, [of])
    except SpreadMattersError as error:
        cause = f"{error.cause} That is too rough for a slope."
        raise StangenError(cause, fix=_contrast_instead(of, free=True)) from None
    quantity = averaging.quantity
    _require_smooth(averaging, of)
    try:
        # The noise of a simulation would swamp so small a difference.
        averaging = averaging.exact()
        step = _step(averaging, of)
        with progress_if_slow(2 * averaging.work, "Averaging") as tick:
            draws = _differences(averaging, of, step, tick)[0]
    except NeedsSimulationError:
        raise StangenError(
            f"The mean of {quantity.text} has to be simulated, which is too rough for a slope.",
            fix=_contrast_instead(of, free=options.free),
        ) from None
    if not np.isfinite(draws).all():
        raise _no_slope(averaging, of)
    warn_of_followers(averaging.followers)
    name = f"change in the {mean_name(fit.compiled.layout, quantity)} per unit of {of}"
    return Answer(
        f"{quantity.text} along {of}", name, averaging.method, averaging.axes, draws, null=0.0
    )


def _differences(
    averaging: Averaging, of: str, step: float, tick: Tick | None = None
) -> tuple[Array, Array]:
    """The slopes, and how much of each may be rounding error."""
    below, above = (averaging.means(tick, {of: shift}) for shift in (-step, step))
    if angle := angle_of(averaging.fit.compiled.layout, averaging.quantity):
        above = turned_to(above, below, angle.period)
    with np.errstate(invalid="ignore"):
        return (above - below) / (2 * step), _ROUNDING * np.abs(above) / step


def _step(averaging: Averaging, of: str) -> float:
    few = some_draws(averaging.fit, _TRIAL_DRAWS)
    trial = replace(averaging, rows=replace(averaging.rows, posterior=few.posterior))
    spread, size = _spread(few, of), _size(averaging, of)
    # A power of two is added to a number without rounding, if it is within the number's digits.
    step = _FIRST_STEP * 2.0 ** np.floor(np.log2(max(spread, _LEAST_SPREAD * size)))
    before = _differences(trial, of, step)[0]
    for _ in range(_TRIES):
        step /= _SHRINKING
        if step < np.spacing(size):
            break
        found, rounding = _differences(trial, of, step)
        allowed = _AGREEMENT * np.abs(found).max(axis=(0, 1)) + rounding
        if (np.abs(found - before) <= allowed).all():
            return float(step)
        before = found
    raise _no_slope(averaging, of)


def _size(averaging: Averaging, of: str) -> float:
    """The greatest magnitude among the values that the step is added to."""
    values = averaging.conditions.values.get(of, averaging.rows.rows.columns.get(of, ()))
    return float(np.nanmax(np.abs(np.array(values, dtype=float)), initial=0))


def _spread(fit: FittedModel, of: str) -> float:
    """How far the fitted values of the column or state range; their size, if they are all one."""
    expr = read_expression(fit, of) if state_cells(fit, of) else ex.Column(of)
    values = prediction_rows(fit, None, [expr]).values(expr)
    values = values[np.isfinite(values)]
    return float((values.std() if np.ptp(values) else abs(values[0])) or 1) if values.size else 1.0


def _require_smooth(averaging: Averaging, of: str) -> None:
    spec, quantity = averaging.fit.compiled.spec, averaging.quantity
    table = averaging.fit.compiled.with_table().table
    for follower in averaging.followers:
        if of in follower.sources and not follower.has_formula:
            raise cannot_move(follower, "the table gives it only at recorded values")
    moved = {of}
    for follower in averaging.followers:
        moved |= {follower.name} if moved & {*follower.sources} else set()
    state = state_cells(averaging.fit, of)
    labels = stepwise_columns(spec, quantity.roots)
    columns = [] if state else sorted(moved & table.columns.keys())
    for name in columns:
        if name in labels or table.columns[name].kind != "number":
            raise StangenError(
                f"The model takes '{name}' as levels, with nothing between them, so it has no "
                "slope.",
                fix="Compare its levels: "
                f"fit.contrast({quoted(quantity.text)}, between={quoted(of)})",
            )

    def moves(expr: ex.Expr) -> bool:
        if state is None:
            return bool(moved.intersection(spec.columns([expr])))
        parts = spec.walk([expr], history=False)
        return any(isinstance(part, ex.Read) and part.name == state.name for part in parts)

    # Where a measurement is compared with a threshold, its probability is smooth in that.
    smooth = {
        name
        for name, outcome in quantity.unknowns.items()
        if name == outcome.name and not outcome.family.support.is_discrete
    }
    own_row = {*spec.walk(quantity.roots, history=False)}
    for part in spec.walk(quantity.roots):
        steps: list[ex.Expr] = []
        if isinstance(part, ex.Linear):
            factors = [factor for term in spec.all_terms(part.name) for factor in term]
            steps = [factor.expr for factor in factors if factor.has_levels]
            if rough := next((f for f in factors if not f.has_slope and moves(f.expr)), None):
                cause = f"{rough.name} is jagged at every scale, so it has no slope along '{of}'."
                fix = f"{_contrast_instead(of)} Or fit a smoother kernel."
                raise StangenError(cause, rough.expr.span, fix)
        elif isinstance(part, ex.Call) and (FUNCTIONS[part.name].is_truth or part.name in _STEPS):
            is_chance = part in own_row and smooth & {*spec.columns([part], history=False)}
            steps = [] if is_chance else [part]
        if step := next(filter(moves, steps), None):
            raise StangenError(
                f"{written(step)} changes in steps along '{of}', which a slope would miss.",
                step.span,
                f"{_contrast_instead(of)} A bend that is written with min, max or abs has a slope.",
            )


def _no_slope(averaging: Averaging, of: str) -> StangenError:
    return StangenError(
        f"{averaging.quantity.text} has no finite slope along '{of}' on some rows, as a square "
        "root has none at 0.",
        fix=f"Take it at other values, with at={{{quoted(of)}: ...}}. {_contrast_instead(of)}",
    )


def _contrast_instead(of: str, *, free: bool = False) -> str:
    options = f"between={quoted(of)}, levels=[a, b]{', free=True' if free else ''}"
    return f"Compare two values with fit.contrast(..., {options})."
