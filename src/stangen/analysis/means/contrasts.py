"""How a quantity's mean differs between conditions, draw by draw."""

import itertools

import numpy as np

from stangen.analysis.answers import Answer, Axis
from stangen.analysis.means.averaging import Averaging, mean_answer, read_averaging
from stangen.analysis.means.options import MeanOptions
from stangen.analysis.options import as_list, choice
from stangen.analysis.rows.conditions import too_few_or_many
from stangen.analysis.scales import angle_of, is_probability, turned_to, unwrapped
from stangen.errors import StangenError
from stangen.ir.arrays import Array
from stangen.ir.writing import label, written
from stangen.posterior.fitted_model import FittedModel

_NAMES = {
    "difference": ("difference in the", "difference of differences in the"),
    "ratio": ("ratio of the", "ratio of ratios of the"),
    "odds_ratio": ("odds ratio of the", "ratio of odds ratios of the"),
}
"""Of one column's levels, and of an interaction."""


def contrast(fit: FittedModel, options: MeanOptions, compare: str) -> Answer:
    """Each two levels of `between`; with several columns, each contrast of such contrasts."""
    choice(compare, "compare", _NAMES)
    between = as_list(options.between)
    if not between:
        raise StangenError("A contrast is between levels.", fix='Name a column: between="cond"')
    averaging = read_averaging(fit, options)
    levels = [averaging.conditions.values[name] for name in between]
    for name, own in zip(between, levels, strict=True):
        if len(own) < 2:
            raise too_few_or_many(name, own)
    _require_meaning(averaging, compare)
    means = mean_answer(averaging)
    is_ratio = compare != "difference"
    draws = _odds(means) if compare == "odds_ratio" else means.draws
    if compare == "ratio":
        _require_one_sign(means, tuple(range(2 + len(between))))

    operation, sign = (np.divide, "/") if is_ratio else (np.subtract, "-")
    texts = []
    for axis, own in enumerate(levels, 2):
        first, second = np.triu_indices(len(own), 1)
        draws = operation(draws.take(second, axis), draws.take(first, axis))
        texts.append([f"{label(b)} {sign} {label(a)}" for a, b in itertools.combinations(own, 2)])
    if len(between) > 1:
        texts = [[":".join(f"({x})" for x in each) for each in itertools.product(*texts)]]
    draws = draws.reshape(*draws.shape[:2], -1, *draws.shape[2 + len(between) :])
    if angle := angle_of(fit.compiled.layout, averaging.quantity):
        draws = unwrapped(turned_to(draws, 0.0, angle.period), angle.period)
    of_levels, of_interaction = _NAMES[compare]
    name = f"{of_interaction if len(between) > 1 else of_levels} {means.name}"
    method = f"between levels of {' and '.join(between)}, {means.method}"
    axes = [Axis.of("contrast", texts[0]), *means.axes[len(between) :]]
    return Answer(means.subject, name, method, axes, draws, null=1.0 if is_ratio else 0.0)


def _require_meaning(averaging: Averaging, compare: str) -> None:
    compiled, quantity = averaging.fit.compiled, averaging.quantity
    if compare != "difference" and angle_of(compiled.layout, quantity):
        raise StangenError(
            f"'{quantity.text}' is an angle, whose zero is arbitrary, so it has no ratios.",
            fix='Use compare="difference".',
        )
    if compare == "odds_ratio" and not is_probability(compiled, quantity.expr):
        fix = 'Use compare="ratio" or "difference". Or ask about an event, as in "y > 0".'
        for name, outcome in quantity.unknowns.items():
            if "trials" in outcome.additions:
                fix = f'Ask about the proportion: "{name}/{written(outcome.additions["trials"])}"'
        raise StangenError(
            f"The model does not make {quantity.text} a probability, so it has no odds.", fix=fix
        )


def _odds(means: Answer) -> Array:
    if not ((means.draws > 0) & (means.draws < 1)).all():
        raise StangenError(
            f"The {means.name} reaches 0 or 1 in some draws, where it has no odds ratio.",
            fix='Use compare="difference".',
        )
    return np.asarray(means.draws / (1 - means.draws))


def _require_one_sign(means: Answer, compared: tuple[int, ...]) -> None:
    if not ((means.draws > 0).all(axis=compared) | (means.draws < 0).all(axis=compared)).all():
        raise StangenError(
            f"The {means.name} is 0 or changes sign across the draws or the levels, from "
            f"{means.draws.min():.3g} to {means.draws.max():.3g}, so its ratio has no meaning.",
            fix='Use compare="difference".',
        )
