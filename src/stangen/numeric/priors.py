"""Priors in NumPy: their densities, and draws from them."""

from collections.abc import Mapping

import numpy as np

from stangen.errors import StangenError, listing
from stangen.ir.arrays import Array
from stangen.ir.layout import Correlation, Layout, Parameter, Parameters, Simplex, deviations_name
from stangen.ir.spec import Prior
from stangen.library.distributions import DISTRIBUTIONS, in_scipy
from stangen.numeric.matrices import correlation_matrix, draw_deviations, group_factor
from stangen.numeric.rows import Values

_TRIES = 2000


def prior_shift(prior: Prior, values: Values) -> Array | float:
    """What is added to a parameter to give the sum that its prior is on."""
    return sum((weight * values[name] for name, weight in prior.shift), 0.0)


@np.errstate(all="ignore")
def log_prior(parameter: Parameter, x: Array) -> Array:
    """One number's prior density, up to a constant, at x with any shift already added."""
    prior = parameter.prior
    if prior and (log_density := DISTRIBUTIONS[prior.distribution].log_density):
        return log_density(x, *prior.arguments)
    known = in_scipy(prior) if prior else None
    return np.asarray(known[0].logpdf(x, *known[1])) if known else np.zeros(x.shape)


def log_priors(layout: Layout, parameters: Parameters, values: Values) -> dict[str, Array]:
    """Each population-level prior's density, by result name, up to a constant."""
    found = {
        name: log_prior(parameter, values[name] + prior_shift(parameter.prior, values))
        for name, parameter in parameters.items()
        if name in values and parameter.prior
    }
    for correlation in layout.correlations:
        determinant = np.linalg.slogdet(correlation_matrix(correlation, values))[1]
        density = (_lkj_shape(correlation, parameters) - 1) * determinant
        found[correlation.name] = found.get(correlation.name, 0) + density
    return found


def log_hierarchy(layout: Layout, values: Values) -> Array | float:
    """The density of every group's deviations, up to a constant."""
    total: Array | float = 0.0
    for group in layout.spec.groups:
        factor, deviations = group_factor(layout, group, values), values[deviations_name(group)]
        unit = np.linalg.solve(factor, deviations.transpose(0, 2, 1))
        log_scale = np.linalg.slogdet(factor)[1]
        total = total - 0.5 * (unit**2).sum(axis=(1, 2)) - deviations.shape[1] * log_scale
    return total


def quantile(parameter: Parameter, u: Array) -> Array | None:
    """A prior's quantiles within its parameter's bounds; None if it is not proper."""
    if parameter.constant is not None:
        return np.full(np.shape(u), parameter.constant)
    known = in_scipy(parameter.prior) if parameter.prior else None
    lower, upper = parameter.lower, parameter.upper
    if known is None:
        return lower + u * (upper - lower) if np.isfinite(upper - lower) else None
    law, arguments = known
    below, through = law.cdf([lower, upper], *arguments)
    if below > 0.5:
        above, beyond = law.sf([lower, upper], *arguments)
        return np.asarray(law.isf(above - u * (above - beyond), *arguments))
    return np.asarray(law.ppf(below + u * (through - below), *arguments))


def has_proper_prior(parameter: Parameter) -> bool:
    """Whether values can be drawn from it."""
    is_settled = parameter.prior is not None and parameter.prior.is_settled
    return is_settled and quantile(parameter, np.array([0.5])) is not None


def draw_values(
    layout: Layout,
    parameters: Parameters,
    given: Mapping[str, Array],
    draws: int,
    rng: np.random.Generator,
) -> dict[str, Array]:
    """Every parameter's values: those given, and the rest from their priors."""
    values = {name: np.broadcast_to(v, (draws, *v.shape[1:])) for name, v in given.items()}
    for correlation in layout.correlations:
        values |= _draw_correlation(correlation, parameters, values, draws, rng)
    for simplex in dict.fromkeys(p.simplex for p in parameters.values() if p.simplex):
        values |= _draw_simplex(simplex, parameters, values, draws, rng)
    matrices = {correlation.name for correlation in layout.correlations}
    ordered = {name for names in layout.cutpoints for name in names}
    pending = [p for p in parameters.values() if p.name not in {*values, *matrices, *ordered}]
    while pending:
        # A centered intercept's prior needs its slopes' values.
        ready = [p for p in pending if p.prior and all(n in values for n, _ in p.prior.shift)]
        assert ready, pending
        values |= {p.name: _draw(p, values, draws, rng) for p in ready}
        pending = [p for p in pending if p.name not in values]
    for names in layout.cutpoints:
        values |= _draw_cutpoints([parameters[name] for name in names], values, draws, rng)
    for group in layout.spec.groups:
        if deviations_name(group) not in values:
            count = layout.group_size(group)
            values[deviations_name(group)] = draw_deviations(layout, group, values, count, rng)
    return values


def _draw(parameter: Parameter, values: Values, draws: int, rng: np.random.Generator) -> Array:
    drawn = quantile(parameter, rng.random(draws))
    assert drawn is not None and parameter.prior
    return drawn - prior_shift(parameter.prior, values)


def _draw_cutpoints(
    cutpoints: list[Parameter], values: Values, draws: int, rng: np.random.Generator
) -> dict[str, Array]:
    """Independent priors, given that the values are in order."""
    names = [cutpoint.name for cutpoint in cutpoints]
    exchangeable = len({c.prior for c in cutpoints}) == 1 and not values.keys() & set(names)
    found = np.full((len(names), draws), np.nan)
    for _ in range(_TRIES):
        tried = np.stack(
            [
                values[c.name] if c.name in values else _draw(c, values, draws, rng)
                for c in cutpoints
            ]
        )
        tried = np.sort(tried, axis=0) if exchangeable else tried
        found = np.where((np.diff(tried, axis=0) > 0).all(axis=0), tried, found)
        if not np.isnan(found).any():
            return dict(zip(names, found, strict=True))
    raise StangenError(
        f"{listing(names)} must increase.", fix="Give a value for each, from lowest to highest."
    )


def _draw_simplex(
    simplex: Simplex, parameters: Parameters, values: Values, draws: int, rng: np.random.Generator
) -> dict[str, Array]:
    """Independent priors, given that the values add up to at most the total."""
    free = [parameters[name] for name in simplex.names if name not in values]
    left = simplex.total - sum((values[n] for n in simplex.names if n in values), np.zeros(draws))
    is_flat = all(p.prior and p.prior.source == "default" for p in free)
    found = np.full((len(free), draws), np.nan)
    for _ in range(_TRIES if (left > -1e-12).all() else 0):
        if is_flat:
            tried = rng.dirichlet(np.ones(len(free) + 1), draws).T[:-1] * left
        else:
            tried = np.stack([_draw(parameter, values, draws, rng) for parameter in free])
        found = np.where(tried.sum(axis=0) <= left + 1e-12, tried, found)
        if not np.isnan(found).any():
            return {parameter.name: x for parameter, x in zip(free, found, strict=True)}
    raise StangenError(
        f"{listing(simplex.names)} must add up to at most {simplex.total:g}.",
        fix="Give smaller values or priors: the last family has the weight that the others leave.",
    )


def _lkj_shape(correlation: Correlation, parameters: Parameters) -> float:
    prior = parameters[correlation.name].prior
    assert prior
    return prior.arguments[0]


def _draw_correlation(
    correlation: Correlation,
    parameters: Parameters,
    values: Values,
    draws: int,
    rng: np.random.Generator,
) -> dict[str, Array]:
    entries, size = correlation.entries, len(correlation.labels)
    given = {name: values[name] for name in entries if name in values}
    found = np.full((len(entries), draws), np.nan)
    for _ in range(1 if len(given) == len(entries) else _TRIES):
        matrix = _draw_lkj(size, _lkj_shape(correlation, parameters), draws, rng)
        tried = {name: matrix[:, i, j] for name, (i, j) in entries.items()} | given
        is_valid = np.linalg.eigvalsh(correlation_matrix(correlation, tried))[:, 0] > 1e-12
        found = np.where(is_valid, np.stack(list(tried.values())), found)
        if not np.isnan(found).any():
            return dict(zip(entries, found, strict=True))
    raise not_positive_definite(given)


def not_positive_definite(entries: Values) -> StangenError:
    shown = listing(f"{name} = {value[0]:g}" for name, value in entries.items())
    return StangenError(
        f"These correlations are not positive definite, so no data can have them: {shown}.",
        fix="Move one or more of them toward 0.",
    )


def _draw_lkj(size: int, shape: float, draws: int, rng: np.random.Generator) -> Array:
    """Through the Cholesky factor, whose partial correlations are independent betas."""
    factor = np.zeros((draws, size, size))
    remaining = np.ones((draws, size))
    for column in range(size):
        factor[:, column, column] = np.sqrt(remaining[:, column])
        a = shape + (size - 2 - column) / 2
        for row in range(column + 1, size):
            factor[:, row, column] = (2 * rng.beta(a, a, draws) - 1) * np.sqrt(remaining[:, row])
            remaining[:, row] -= factor[:, row, column] ** 2
    return np.asarray(factor @ factor.transpose(0, 2, 1))
