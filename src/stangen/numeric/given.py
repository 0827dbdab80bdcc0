"""Reads the values that a user gives for a model's parameters."""

import math
import numbers
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from stangen.errors import StangenError, counted, listing, suggestion
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.layout import Layout, deviations_name
from stangen.ir.pairs import pair_names, respelled
from stangen.ir.spec import Predictor, Spec, without_index
from stangen.ir.variables import Parameters
from stangen.ir.writing import label
from stangen.library.constraints import CONSTRAINTS, JOINT
from stangen.library.correlations import correlation, predictors_of
from stangen.library.links import LINKS
from stangen.numeric.matrices import entries_of
from stangen.numeric.priors import broken_constraint


def read_values(layout: Layout, parameters: Parameters, given: object) -> dict[str, Array]:
    """One draw of each given parameter, and of each constant, by result name."""
    items = getattr(given, "items", None)
    if items is None:
        raise StangenError("The values must map names to numbers.", fix='Write {"bias": 0.5}.')
    groups = {deviations_name(group): group for group in layout.spec.groups}
    linked = linked_predictors(layout)
    bounds = {name: (p.lower, p.upper) for name, p in parameters.items()}
    for name in (name for name, p in parameters.items() if p.upper_from_data):
        # New data will have its own fastest response.
        bounds[name] = (bounds[name][0], math.inf)
    for variable in layout.constrained(*JOINT):
        bounds.pop(variable.name, None)
        bounds |= dict.fromkeys(variable.entries, JOINT[variable.constraint].bounds)
    found = {n: np.array([p.constant]) for n, p in parameters.items() if p.constant is not None}
    for name, value in _with_intercepts(layout.spec, _by_entry(layout, items())):
        if name in groups:
            found[name] = _deviations(layout, groups[name], value)[None]
            continue
        if name not in bounds and name not in linked:
            fix = suggestion(str(name), [*bounds, *linked, *groups], "names")
            raise StangenError(f"The model has no parameter '{name}'.", fix=fix)
        key, number = name, _number(name, value)
        if name in linked:
            key, number = linked[name].intercept_name, _on_link_scale(linked[name], number)
        if not bounds[key][0] <= number <= bounds[key][1]:
            fix = f"It lies between {label(bounds[key][0])} and {label(bounds[key][1])}."
            raise StangenError(f"'{key}' cannot be {number:g}.", fix=fix)
        if key in found and not math.isclose(found[key][0], number, rel_tol=1e-4, abs_tol=1e-6):
            cause = f"'{key}' is {found[key][0]:g} already, and '{name}' would make it {number:g}."
            raise StangenError(cause, fix="Give it once. A constant() prior fixes it too.")
        if key not in found or key == name:
            found[key] = np.array([number])
    return found


def linked_predictors(layout: Layout) -> dict[str, Predictor]:
    """Those whose intercept may be given on their own scale: `beta` for `log_beta`."""
    return {
        name: p
        for name, p in layout.spec.predictors.items()
        if p.link != "identity" and () in p.terms
        if not p.is_outcome and isinstance(p.scale, ex.Number | None)
        if not p.peers[1:] or layout.spec.has_intercepts(p)
    }


def _with_intercepts(spec: Spec, given: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """Turns the correlations of three or more outcomes into the intercepts of their formulas."""
    items = [(respelled(n, spec.copula) if isinstance(n, str) else n, x) for n, x in given]
    names = pair_names(spec.copula) if spec.correlations[1:] else []
    own = [(name, _number(name, value)) for name, value in items if name in names]
    if not own:
        return items
    intercepts = [spec.predictors[name].intercept_name for name in names]
    if not spec.has_intercepts(spec.predictors[names[0]]):
        cause = f"'{own[0][0]}' has no one value, since some pair's formula has no plain intercept."
        raise StangenError(cause, fix="Give the formulas' coefficients, on the fisher scale.")
    rest = [(name, value) for name, value in items if name not in names]
    if {*intercepts} <= {*dict(rest)}:
        linear = [np.array([_number(name, dict(rest)[name])]) for name in intercepts]
        for name, number in own:
            implied = correlation(np.array(names.index(name)), *linear).item()
            if abs(implied - number) > 1e-4:
                cause = f"The intercepts that are given make '{name}' {implied:g}, not {number:g}."
                raise StangenError(cause, fix="Give either the correlations or the intercepts.")
        return rest
    if sorted(name for name, _ in own) != sorted(names):
        raise StangenError(
            "With a formula, each of a copula's correlations follows from every pair's intercept.",
            fix=f"Give each of {listing(names)} once. Or give intercepts, such as {intercepts[0]}.",
        )
    if (found := predictors_of(np.array([dict(own)[name] for name in names]))) is None:
        shown = listing(f"{name} = {number:g}" for name, number in own)
        cause, fix = JOINT["correlation"].complaint(listing(names), shown)
        raise StangenError(cause, fix=fix)
    return [*rest, *zip(intercepts, found.tolist(), strict=True)]


def _by_entry(layout: Layout, given: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """A list under the name of a simplex, of cutpoints or of an indexed parameter gives each of
    its entries. The last may also be given by level."""
    vectors = {v.name: [*v.entries] for v in layout.listed}
    indexed: dict[str, list[str]] = {}
    unordered = set()
    for predictor in layout.spec.predictors.values():
        if not predictor.is_outcome and (shared := without_index(predictor.name)) != predictor.name:
            for own in dict.fromkeys([predictor.name, predictor.intercept_name]):
                indexed.setdefault(without_index(own), []).append(own)
                if shared in layout.spec.unordered:
                    unordered.add(without_index(own))
    vectors |= indexed
    for name, value in given:
        if name not in vectors:
            yield name, value
        elif name in indexed and hasattr(value, "items"):
            for level, x in value.items():
                index = label(float(level)) if isinstance(level, numbers.Real) else level
                yield f"{name}[{index}]", x
        elif name in unordered:
            levels = ", ".join(f"{own[len(name) + 1 : -1]!r}: ..." for own in vectors[name][:6])
            cause = f"The levels of '{name}' are text, so a position does not say which is meant."
            raise StangenError(cause, fix=f"Give a dict by level: {{{name!r}: {{{levels}}}}}")
        elif np.asarray(value, dtype=object).shape == (len(vectors[name]),):
            yield from zip(vectors[name], value, strict=True)
        else:
            cause = f"'{name}' is {counted(len(vectors[name]), 'number')}."
            raise StangenError(cause, fix=f"Give a list for {listing(vectors[name])}.")


def require_values(layout: Layout, values: Mapping[str, Array]) -> None:
    """For the likelihood, which needs all but the sds and correlations of groups and of priors."""
    if latent := next(iter(layout.latent_rows), None):
        raise StangenError(
            f"The likelihood needs the true values of '{latent.column}', which only a fit has.",
            latent.span,
            "Use fit.log_likelihood().",
        )
    variables = [variable for variable in layout.variables if not layout.is_of_prior(variable)]
    needed = [name for variable in variables for name in variable.entries]
    needed += map(deviations_name, layout.spec.groups)
    if missing := [name for name in needed if name not in values]:
        raise StangenError(
            f"No value is given for {listing(missing)}.",
            fix="Give each by its result name. A group's r_ is a table of levels by effects.",
        )
    for variable in variables:
        if not CONSTRAINTS[variable.constraint].holds(variable, entries_of(variable, values)).all():
            raise broken_constraint(variable, values)


def _number(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise StangenError(f"The value of '{name}' is {value!r}.", fix="Give one finite number.")
    return float(value)


def _on_link_scale(predictor: Predictor, value: float) -> float:
    scale = predictor.scale.value if isinstance(predictor.scale, ex.Number) else 1.0
    with np.errstate(all="ignore"):
        linear = float(LINKS[predictor.link].apply(np.array(value / scale)))
    if not math.isfinite(linear):
        raise StangenError(
            f"'{predictor.name}' cannot be {value:g} under its {predictor.link} link.",
            fix=f"Give a value strictly inside its range, or give {predictor.intercept_name}.",
        )
    return linear


def _deviations(layout: Layout, group: Group, value: Any) -> Array:
    """From {effect: {level: number}}, a DataFrame of levels by effects, or a plain array."""
    effects, levels = [e.label for e in layout.effects[group]], layout.group_labels(group)
    error = StangenError(
        f"{deviations_name(group)} needs a number for each of {len(levels)} levels and the effects "
        f"{listing(effects)}.",
        fix="Give {effect: {level: value}}, or an array of levels by effects.",
    )
    try:
        if hasattr(value, "columns") or isinstance(value, Mapping):
            own = {respelled(str(key), layout.spec.copula): value[key] for key in value}
            by_label = [{label(level): v for level, v in own[e].items()} for e in effects]
            value = [[column[level] for column in by_label] for level in levels]
        array = np.array(value, dtype=float)
    except (KeyError, AttributeError, TypeError, ValueError):
        raise error from None
    array = array[:, None] if array.ndim == 1 else array
    if array.shape != (len(levels), len(effects)) or not np.isfinite(array).all():
        raise error
    return array
