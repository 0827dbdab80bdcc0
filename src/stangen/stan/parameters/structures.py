"""Groups whose effects have strata, heavy tails or a known covariance. Each is written whole."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.layout import deviations_name, freedom_name
from stangen.numeric.populations import GroupPopulation, known_covariance
from stangen.stan.parameters.hierarchy import Hierarchy
from stangen.stan.program import Sampled


def write_structured(hierarchy: Hierarchy) -> None:
    """Those of plain forms."""
    spec, forms = hierarchy.layout.spec, hierarchy.plan.forms
    for group in (g for g in spec.groups if not spec.structure(g).is_exchangeable_normal):
        kinds = {forms[block].kind for block in hierarchy.layout.blocks(group)}
        if kinds <= {"centered", "noncentered"}:
            _write_plain(hierarchy, group, is_centered=kinds == {"centered"})


def group_context(hierarchy: Hierarchy, group: Group) -> dict[str, Any]:
    """What the templates need of a group, whose deviations it also reports."""
    layout, inputs, names = hierarchy.layout, hierarchy.inputs, hierarchy.program.names
    effects, structure = layout.effects[group], layout.spec.structure(group)
    r = names.get((group, "r"), f"r_{group.name}")
    hierarchy.report(effects, r, is_matrix=True)
    strata = list(zip(*(hierarchy.blocks[block] for block in layout.blocks(group)), strict=True))
    factors = [
        functools.reduce("block_diagonal({}, {})".format, (block.cholesky for block in blocks))
        for blocks in strata
    ]
    context = {
        "name": group.name,
        "levels": inputs.group_size(group),
        "size": len(effects),
        "labels": ", ".join(block.labels for block in strata[0]),
        "r": r,
        "factor": names.get((group, "S"), f"S_{group.name}"),
        "factor_value": "{" + ", ".join(factors) + "}" if structure.by else factors[0],
        # One effect needs no matrices, which would cost a small model most of its gradient.
        "lone_sd": strata[0][0].sds[0] if len(effects) == 1 and not structure.by else None,
        "strata": None,
        "freedom": None,
    }
    if structure.is_student:
        context["freedom"] = hierarchy.population.code(freedom_name(group))
    if structure.by:
        context["strata"] = inputs.declare(
            ("strata", group),
            f"{structure.by.name}_of_{group.name}",
            f"matrix[{context['levels']}, {len(strata)}]",
            f"for each {group.name}, a 1 in the column of its {structure.by.name}",
            lambda: np.eye(len(strata))[layout.level_strata(group)],
        )
    return context


def _write_plain(hierarchy: Hierarchy, group: Group, *, is_centered: bool) -> None:
    layout, program, context = hierarchy.layout, hierarchy.program, group_context(hierarchy, group)
    root, levels = None, context["levels"]
    if table := layout.spec.structure(group).cov:
        matrix = hierarchy.inputs.declare(
            ("covariance", group),
            table,
            f"matrix[{levels}, {levels}]",
            f"known covariance across the levels of {group.name}",
            lambda: known_covariance(layout, group),
        )
        key, kind = ("root", group), f"matrix[{levels}, {levels}]"
        root = hierarchy.inputs.derive(key, f"L_{table}", kind, f"cholesky_decompose({matrix})")
    sampled = context["r"] if is_centered else program.names.get((group, "z"), f"z_{group.name}")
    form = "centered" if is_centered else "noncentered"
    names = {"z": sampled, "root": root, "related": program.names.named(f"related_{sampled}")}
    program.add_template(f"hierarchy/{form}_structured.stan.jinja", group=context, **names)

    def start(point: Mapping[str, Array], _: object) -> Array:
        effects = point[deviations_name(group)]
        if is_centered:
            return np.asarray(effects[0])
        # The correlations start at 0, and an sd may be fixed at 0.
        values = {name: np.where(x == 0, 1.0, x) for name, x in point.items()}
        values |= {n: np.zeros(1) for v in layout.constrained("correlation") for n in v.entries}
        units = GroupPopulation(layout, group, values).units(effects)[0]
        if (covariance := known_covariance(layout, group)) is None:
            return np.asarray(units)
        return np.asarray(np.linalg.solve(np.linalg.cholesky(covariance), units))

    program.sampled.append(
        Sampled(sampled, start, lambda: (1.0,) * layout.group_size(group) * context["size"])
    )
