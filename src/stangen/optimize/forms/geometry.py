"""Chooses each group's form, and derives the change of variables from the pilot's approximation."""

from collections.abc import Collection, Mapping

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.variables import Parameters
from stangen.optimize.forms.noiseless import adapt_noiseless, vanishing_noise
from stangen.optimize.forms.processes import adapt_process, adaptable, entries_of
from stangen.optimize.forms.related import adapt_related
from stangen.optimize.forms.scaled import adapt_scaled, scalable, scaled_sets
from stangen.optimize.pilot.approximation import Approximation, Pilot
from stangen.optimize.pilot.curvature import semidefinite
from stangen.optimize.pilot.factoring import inverse
from stangen.optimize.records import Form, Geometry, Quadratic, Scaled

_FEW_LEVELS = 10
_MOST_JOINT = 64
"""Numbers sampled jointly. Each gradient factorizes a matrix of this size."""
_MOST_EFFECTS = 8


def choose_forms(
    pilot: Pilot, found: Approximation, groups: Collection[Group]
) -> dict[Group, Form]:
    forms = {}
    joint = sum(c.parameter.variable.role != "weight" for c in pilot.coordinates.free)
    largest = next((group for group in pilot.groups if group in groups), None)
    for group in (group for group in pilot.groups[::-1] if group in groups):
        (levels, effects), signal = pilot.shapes[group], found.signal(group)
        # Of the best-informed effect, averaged over levels.
        share = (signal / (1 + signal)).mean(axis=0).max()
        evidence = f"a level's own rows explain {share:.0%} of its variance"
        fits = joint + levels * effects <= _MOST_JOINT
        structure = pilot.layout.spec.structure(group)
        if (structure.cov or levels >= _FEW_LEVELS) and vanishing_noise(pilot, found.point, group):
            forms[group] = Form(
                "noiseless", "it could fit nearly every row, so it follows the noise"
            )
        elif structure.cov and (structure.by or effects > _MOST_EFFECTS):
            forms[group] = Form("noncentered", "its levels are related, and it has many sds")
        elif structure.cov:
            forms[group] = Form("related", "along the axes of its known covariance")
        elif fits and not structure.by and (levels < _FEW_LEVELS or group != largest):
            joint += levels * effects
            is_small = levels < _FEW_LEVELS
            why = f"it has only {levels} levels" if is_small else "it overlaps a larger group"
            forms[group] = Form("joint", f"{why}, so it is adapted together with the coefficients")
        elif effects > _MOST_EFFECTS:
            forms[group] = Form("centered" if share > 0.8 else "noncentered", evidence)
        else:
            forms[group] = Form("adaptive", evidence)
    return forms


def adapt_scales(
    pilot: Pilot, found: Approximation, parameters: Parameters
) -> tuple[tuple[Scaled, ...], set[str]]:
    """The forms of what has an estimated scale, and the names of all such entries and scales."""
    processes = adaptable(pilot.layout, parameters)
    sets = scaled_sets(pilot.layout, parameters)
    count = len(sets)
    sets += [entries_of(process, parameters) for process in processes]
    scaled = adapt_scaled(pilot, found, sets)
    of_processes = [
        adapt_process(process, own, parameters, pilot.coordinates.fixed)
        for process, own in zip(processes, scaled[count:], strict=False)
    ]
    entries = {name for variable in scalable(pilot.layout, parameters) for name in variable.entries}
    entries |= {parameter.name for own in sets for parameter in own}
    scales = {scale for name in entries for scale in parameters[name].hyperparameters}
    return (*scaled[:count], *of_processes), entries | scales


def derive_geometry(
    pilot: Pilot,
    found: Approximation,
    kept_whole: Collection[str],
    scaled: tuple[Scaled, ...],
    forms: Mapping[Group, Form],
    *,
    given_shapes: bool = False,
) -> Geometry:
    """The parameters in `kept_whole` are not mixed with the other coefficients."""
    coordinates, point = pilot.coordinates, found.point
    adapted = [name for each in scaled for name in each.names]
    given, coefficients = _population_parts(pilot, kept_whole, adapted, given_shapes)
    joint_groups = tuple(group for group, form in forms.items() if form.kind == "joint")
    first = pilot.population_start
    related = tuple(adapt_related(pilot, found, g) for g in forms if forms[g].kind == "related")
    earlier, own = (
        [pilot.group_places(g).T.ravel() for g in some]
        for some in ([each.group for each in related], joint_groups)
    )
    kept = np.concatenate([first + given, *earlier, first + coefficients, *own]).astype(int)
    with_kept = found.covariance_with(kept)
    precision = inverse(with_kept[kept])

    # From here on the kept unknowns are counted as the program has them: the given parameters on
    # their own scales, and the coefficients as centre + spread * w.
    count = given.size + sum(places.size for places in earlier)
    end = count + coefficients.size
    spread = np.linalg.cholesky(inverse(precision[count:, count:])[: end - count, : end - count])
    change = np.eye(kept.size)
    change[: given.size, : given.size] /= coordinates.slopes(point.population)[given]
    change[count:end, count:end] = spread
    natural = coordinates.natural(point.population)
    deviations = [point.deviations[g].T.ravel() for g in joint_groups]
    before = [point.deviations[each.group].T.ravel() for each in related]
    mode = np.concatenate([natural[given], *before, np.zeros(end - count), *deviations])
    regression = with_kept @ precision @ change
    precision = change.T @ precision @ change

    groups = {}
    for group in (group for group, form in forms.items() if form.kind == "adaptive"):
        information = found.information[group]
        conditional = information + np.diag(point.sds[group] ** -2)
        coupling = conditional @ regression[pilot.places[group]].reshape(*pilot.shapes[group], -1)
        pull = (conditional @ point.deviations[group][..., None])[..., 0] - coupling @ mode
        groups[group] = Quadratic(
            information.transpose(1, 2, 0), pull.T, coupling.transpose(1, 0, 2)
        )

    noiseless = None
    for group in (group for group, form in forms.items() if form.kind == "noiseless"):
        noiseless = adapt_noiseless(pilot, point, group, kept, change, mode)

    hierarchy = [np.repeat(point.sds[g] ** -2, pilot.shapes[g][0]) for g in joint_groups]
    prior = np.diag(np.concatenate([np.zeros(end - count), *hierarchy]))
    information = precision[count:, count:] - prior
    if information.size:
        # Where the data says nothing, the difference above is rounding error.
        information = semidefinite(information[None], np.diag(precision)[count:])[0]
    joint = Quadratic(information, precision[count:] @ mode, -precision[count:, :count])
    names = np.array(coordinates.names, dtype=object)
    given_names, free_names = tuple(names[given]), tuple(names[coefficients])
    centre = natural[coefficients]
    return Geometry(
        given_names,
        free_names,
        centre,
        spread,
        joint_groups,
        joint,
        groups,
        scaled,
        related,
        noiseless,
    )


def _population_parts(
    pilot: Pilot, kept_whole: Collection[str], adapted: list[str], given_shapes: bool
) -> tuple[Array, Array]:
    """The places of the parameters that are conditioned on, and of the free coefficients.

    The `adapted` come last among the former. The spreads and shapes of a family or a term are
    neither, unless `given_shapes`: most barely move the coefficients.
    """
    coordinates, layout = pilot.coordinates, pilot.layout
    roles = {name for name, predictor in layout.spec.predictors.items() if predictor.role}
    given, coefficients = [], []
    for place, coordinate in enumerate(coordinates.free):
        parameter = coordinate.parameter
        is_shape = parameter.name in roles or parameter.variable.role == "shape"
        if (parameter.is_bounded and is_shape and not given_shapes) or parameter.name in adapted:
            continue
        is_free = parameter.variable.constraint == "interval" and not parameter.is_bounded
        if not is_free or parameter.name in kept_whole:
            given.append(place)
        else:
            coefficients.append(place)
    given += [coordinates.place[name] for name in adapted]
    return np.array(given, dtype=int), np.array(coefficients, dtype=int)
