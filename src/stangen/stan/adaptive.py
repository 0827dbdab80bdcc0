"""Writes a plan's geometry: whitened coefficients, and group effects in the adaptive forms."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.spec import Group
from stangen.optimize.records import Geometry, Quadratic
from stangen.stan.hierarchy import Hierarchy
from stangen.stan.program import Sampled, Start, from_template
from stangen.stan.tree import Declare, Statement, Target


class Adaptive:
    def __init__(self, hierarchy: Hierarchy, geometry: Geometry) -> None:
        self.hierarchy, self.geometry = hierarchy, geometry
        self.population = hierarchy.population
        self.program, self.layout = hierarchy.program, hierarchy.layout
        self._named = self.program.names.named
        self._given = (
            f"[{', '.join(map(self.population.code, geometry.given))}]'" if geometry.given else None
        )

    def write(self) -> None:
        """The coefficients' lines go first in their block, since every hierarchy may use them."""
        geometry, lines = self.geometry, list[Statement]()
        settled = self._given
        if geometry.joint.pull.size:
            sampled, lines = self._jointly() if geometry.joint_groups else self._whitened()
            settled = f"append_row({settled}, {sampled})" if settled else sampled
        self.program.sections["transformed_parameters"][:0] = [*lines, *self.population.derived]
        for group, quadratic in geometry.groups.items():
            self._by_level(group, quadratic, settled)

    def _data(self, name: str, kind: str, meaning: str, value: Any) -> str:
        return self.program.declare(self._named(name), kind, meaning, lambda: value, "tuning_data")

    def _coefficient_data(self) -> dict[str, Any]:
        geometry, size = self.geometry, len(self.geometry.coefficients)
        if not size:
            return {"count": 0}
        return {
            "count": size,
            "whole": self.population.whole,
            "centre": self._data(
                "coefficient_centre",
                f"vector[{size}]",
                "about the coefficients' posterior mean",
                geometry.centre,
            ),
            "spread": self._data(
                "coefficient_spread",
                f"matrix[{size}, {size}]",
                "about the Cholesky factor of their covariance",
                geometry.spread,
            ),
        }

    def _whitened(self) -> tuple[str, list[Statement]]:
        geometry, z = self.geometry, self._named("z_coefficients")
        size, context = len(geometry.coefficients), self._coefficient_data()
        # With no group among them, the joint form's information is the identity matrix.
        sampled = z
        if self._given:
            kind = f"matrix[{size}, {len(geometry.given)}]"
            tilt = self._data(
                "coefficient_tilt",
                kind,
                "how they move with the bounded parameters",
                geometry.joint.coupling,
            )
            base = self._data(
                "coefficient_base",
                f"vector[{size}]",
                "where that movement starts",
                geometry.joint.pull,
            )
            sampled = f"({z} + {base} + {tilt} * {self._given})"

        def start(point: Mapping[str, Array], _: object) -> Array:
            values, given = (
                np.array([point[n][0] for n in names])
                for names in (geometry.coefficients, geometry.given)
            )
            unit = np.linalg.solve(geometry.spread, values - geometry.centre)
            return np.asarray(unit - (geometry.joint.pull + geometry.joint.coupling @ given))

        remark = "the coefficients, made uncorrelated and of unit scale"
        self.program.add("parameters", Declare(f"vector[{size}]", z, remark=remark))
        self.program.sampled.append(Sampled(z, start, lambda: (1.0,) * size))
        return sampled, [from_template("hierarchy/whitened.stan.jinja", sampled=sampled, **context)]

    def _jointly(self) -> tuple[str, list[Statement]]:
        geometry, z, joint = self.geometry, self._named("z_joint"), self._named("joint")
        quadratic, context = geometry.joint, self._coefficient_data()
        size = self._data(
            "N_joint",
            "int<lower=1>",
            "coefficients and group effects sampled jointly",
            quadratic.pull.size,
        )
        information = self._data(
            "joint_information",
            f"matrix[{size}, {size}]",
            "what the data says of them",
            quadratic.information,
        )
        pull = self._data(
            "joint_pull", f"vector[{size}]", "that information times their estimate", quadratic.pull
        )
        if self._given:
            kind = f"matrix[{size}, {len(geometry.given)}]"
            coupling = self._data(
                "joint_coupling",
                kind,
                "how the pull moves with the bounded parameters",
                quadratic.coupling,
            )
            pull = f"{pull} + {coupling} * {self._given}"
        groups, first = [], str(context["count"] + 1)
        for group in geometry.joint_groups:
            groups.append({**self._group(group), "first": first})
            effects, levels = groups[-1]["size"], groups[-1]["levels"]
            first += f" + {levels}" if effects == 1 else f" + {effects} * {levels}"
        remark = "the jointly sampled values, on a unit scale"
        self.program.add("parameters", Declare(f"vector[{size}]", z, remark=remark))
        self.program.sampled.append(
            Sampled(z, _unit_start(quadratic.pull.shape), lambda: (1.0,) * quadratic.pull.size)
        )
        jacobian = self._named("log_jacobian_joint")
        for each in groups:
            density = f"group_effects_lpdf({each['r']} | {each['factor_value']})"
            self.program.add("hierarchy", Target(density))
        self.program.add("hierarchy", Target(jacobian))
        mapping = from_template(
            "hierarchy/joint.stan.jinja",
            z=z,
            joint=joint,
            size=size,
            information=information,
            pull=pull,
            groups=groups,
            precision=self._named("precision"),
            root=self._named("precision_root"),
            jacobian=jacobian,
            **context,
        )
        return joint, [mapping]

    def _group(self, group: Group) -> dict[str, Any]:
        """What the templates need of a group, whose deviations it also reports."""
        blocks = [self.hierarchy.blocks[block] for block in self.layout.blocks(group)]
        effects, r = (
            self.layout.effects[group],
            self.program.names.get((group, "r"), f"r_{group.name}"),
        )
        self.hierarchy.report(effects, r, is_matrix=True)
        factors = [
            f"diag_pre_multiply({b.sd_vector}, {b.factor})"
            if b.factor
            else f"diag_matrix({b.sd_vector})"
            for b in blocks
        ]
        while len(factors) > 1:
            factors[:2] = [f"block_diagonal({factors[0]}, {factors[1]})"]
        factor = self.program.names.get((group, "S"), f"S_{group.name}")
        return {
            "name": group.name,
            "levels": blocks[0].levels,
            "size": len(effects),
            "labels": ", ".join(block.labels for block in blocks),
            "r": r,
            "factor": factor,
            "factor_value": factors[0],
        }

    def _by_level(self, group: Group, quadratic: Quadratic, settled: str | None) -> None:
        names = self._group(group)
        size, levels, z = (
            names["size"],
            names["levels"],
            self.program.names.get((group, "z"), f"z_{group.name}"),
        )
        information = self._data(
            f"{group.name}_information",
            f"array[{size}, {size}] vector[{levels}]",
            "what each level's rows say of its effects",
            quadratic.information,
        )
        kind = f"vector[{size} * {levels}]"
        pull = self._data(
            f"{group.name}_pull",
            kind,
            "that information times their estimate",
            quadratic.pull.ravel(),
        )
        if settled:
            columns = self._data(
                "N_settled",
                "int<lower=1>",
                "values that the levels are sampled given",
                quadratic.coupling.shape[2],
            )
            coupling = self._data(
                f"{group.name}_coupling",
                f"matrix[{size} * {levels}, {columns}]",
                "how the pull moves with those",
                quadratic.coupling.reshape(quadratic.pull.size, -1),
            )
            pull = f"{pull} + {coupling} * {settled}"
        self.program.add_template(
            "hierarchy/adaptive.stan.jinja",
            group=names,
            z=z,
            information=information,
            pull=pull,
            pull_now=self._named("pull"),
            mapped=self._named("mapped"),
            jacobian=self._named(f"log_jacobian_{group.name}"),
        )
        self.program.sampled.append(
            Sampled(z, _unit_start(quadratic.pull.shape), lambda: (1.0,) * quadratic.pull.size)
        )


def _unit_start(shape: tuple[int, ...]) -> Start:
    return lambda _, rng: rng.standard_normal(shape) if rng else np.zeros(shape)
