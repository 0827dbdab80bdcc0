"""Writes a plan's geometry: whitened coefficients, and group effects in the adaptive forms.

The pilot approximates the log-likelihood of some values x by h'x - x'Ax/2. Programs call A their
information and h their pull. Their coupling says how h moves with what is sampled before them.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.layout import deviations_name
from stangen.optimize.records import Geometry, Quadratic, Related, Scaled, ScaledProcess
from stangen.stan.parameters.hierarchy import Hierarchy
from stangen.stan.parameters.processes import ProcessWriter
from stangen.stan.parameters.scaled import scaled_context, stacked
from stangen.stan.parameters.structures import group_context
from stangen.stan.program import Sampled


class Adaptive:
    def __init__(self, hierarchy: Hierarchy, geometry: Geometry) -> None:
        self.hierarchy, self.geometry = hierarchy, geometry
        self.population = hierarchy.population
        self.program, self.layout = hierarchy.program, hierarchy.layout
        self._named = self.program.names.named
        plain = geometry.given[: len(geometry.given) - len(geometry.scaled_names)]
        self._scaled = [self.population.scaled_name(scaled) for scaled in geometry.scaled]
        for place, scaled in enumerate(geometry.scaled):
            if isinstance(scaled, ScaledProcess):
                self._scaled[place] = ProcessWriter(self.population, scaled.process).for_pilot
        given = [f"[{', '.join(map(self.population.code, plain))}]'"] if plain else []
        self._related = [group_context(hierarchy, each.group) for each in geometry.related]
        given += [*self._scaled, *(f"to_vector({group['r']})" for group in self._related)]
        self._given = stacked(given) if given else None

    def write(self) -> None:
        """The coefficients go first in their block, since every hierarchy may use them."""
        geometry, sections = self.geometry, self.program.sections
        plain_forms, sections["transformed_parameters"] = sections["transformed_parameters"], []
        for place, scaled in enumerate(geometry.scaled):
            self._given_scale(scaled, self._scaled[:place])
        for related, context in zip(geometry.related, self._related, strict=True):
            self._along_axes(related, context)
        settled = self._given
        if geometry.joint.pull.size:
            sampled = self._jointly() if geometry.joint_groups else self._whitened()
            settled = f"append_row({settled}, {sampled})" if settled else sampled
        self.program.add("transformed_parameters", *self.population.derived, *plain_forms)
        for place, (group, quadratic) in enumerate(geometry.groups.items()):
            self._by_level(group, quadratic, settled, is_first=place == 0)
        if last := geometry.noiseless:
            self._along_axes(last, group_context(self.hierarchy, last.group), settled)

    def _data(self, prefix: str, **values: Any) -> dict[str, str]:
        """Names data that a template declares."""
        names = {word: self._named(f"{prefix}_{word}") for word in values}
        for word, name in names.items():
            self.program.data[name] = partial(values.get, word)
        return names

    def _given_scale(self, scaled: Scaled, earlier: list[str]) -> None:
        if isinstance(scaled, ScaledProcess):
            writer = ProcessWriter(self.population, scaled.process)
            template, context = "process", writer.adaptive_context(scaled, earlier, self._data)
        else:
            template = "scaled"
            context = scaled_context(self.population, scaled, earlier, self._data)
        z, jacobian = (self._named(f"{word}_{context['vector']}") for word in ("z", "log_jacobian"))
        self.program.add_template(
            f"hierarchy/{template}.stan.jinja",
            z=z,
            jacobian=jacobian,
            scale=self._named("prior_scale"),
            spread=self._named("posterior_scale"),
            root=self._named("precision_root"),
            **context,
        )
        self.program.sampled.append(_standard_normal(z, np.zeros(len(scaled.names))))

    def _along_axes(
        self, related: Related, context: dict[str, Any], settled: str | None = None
    ) -> None:
        group, quadratic = related.group, related.quadratic
        z = self.program.names.get((group, "z"), f"z_{group.name}")
        values = {"information": quadratic.information, "pull": quadratic.pull.ravel()}
        values |= {"noise": related.noise} if related.rivals else {}
        values |= {} if related.axes is None else {"axes": related.axes}
        data = self._data(group.name, **values)
        self.program.add_template(
            "hierarchy/related.stan.jinja",
            group=context,
            table=self.layout.spec.structure(group).cov,
            rivals=[self.population.code(name) for name in related.rivals],
            z=z,
            mapped=self._named(f"along_axes_{group.name}"),
            **self._moved(group, quadratic, data["pull"], settled),
            **data,
        )
        self.program.sampled.append(_standard_normal(z, quadratic.pull))

    def _coefficients(self) -> dict[str, Any]:
        """What the templates need of the whitened coefficients."""
        geometry = self.geometry
        sizes = [str(len(geometry.given))] if geometry.given else []
        sizes += [f"{group['size']} * {group['levels']}" for group in self._related]
        context: dict[str, Any] = {"count": len(geometry.coefficients), "given": " + ".join(sizes)}
        if geometry.coefficients:
            context["whole"] = self.population.whole
            context |= self._data("coefficient", centre=geometry.centre, spread=geometry.spread)
        return context

    def _whitened(self) -> str:
        geometry, z, context = self.geometry, self._named("z_coefficients"), self._coefficients()
        # With no group among them, the joint form's information is the identity matrix.
        sampled, joint = z, geometry.joint
        if self._given:
            context |= self._data("coefficient", tilt=joint.coupling, base=joint.pull)
            sampled = f"({z} + {context['base']} + {context['tilt']} * {self._given})"

        def start(point: Mapping[str, Array], _: object) -> Array:
            values = np.array([point[name][0] for name in geometry.coefficients])
            effects = (point[deviations_name(r.group)][0].T.ravel() for r in geometry.related)
            given = np.concatenate([[point[name][0] for name in geometry.given], *effects])
            unit = np.linalg.solve(geometry.spread, values - geometry.centre)
            return np.asarray(unit - (joint.pull + joint.coupling @ given))

        self.program.add_template("hierarchy/whitened.stan.jinja", z=z, sampled=sampled, **context)
        self.program.sampled.append(Sampled(z, start, lambda: (1.0,) * len(geometry.coefficients)))
        return sampled

    def _jointly(self) -> str:
        quadratic, z, joint = self.geometry.joint, self._named("z_joint"), self._named("joint")
        context = self._coefficients()
        context["size"] = self._data("N", joint=quadratic.pull.size)["joint"]
        context |= self._data("joint", information=quadratic.information, pull=quadratic.pull)
        pull = context["pull"]
        if self._given:
            context |= self._data("joint", coupling=quadratic.coupling)
            pull = f"{pull} + {context['coupling']} * {self._given}"
        groups, first = [], str(context["count"] + 1)
        for group in self.geometry.joint_groups:
            groups.append({**group_context(self.hierarchy, group), "first": first})
            effects, levels = groups[-1]["size"], groups[-1]["levels"]
            first += f" + {levels}" if effects == 1 else f" + {effects} * {levels}"
        self.program.add_template(
            "hierarchy/joint.stan.jinja",
            z=z,
            joint=joint,
            moved_pull=pull,
            groups=groups,
            jacobian=self._named("log_jacobian_joint"),
            precision=self._named("joint_precision"),
            root=self._named("precision_root"),
            **context,
        )
        self.program.sampled.append(_standard_normal(z, quadratic.pull))
        return joint

    def _moved(
        self, group: Group, quadratic: Quadratic, pull: str, settled: str | None
    ) -> dict[str, str]:
        """The levels' pull given what is settled, and the data that it needs."""
        if not settled:
            return {"moved_pull": pull}
        data = {"columns": self._data("N", settled=quadratic.coupling.shape[2])["settled"]}
        data |= self._data(group.name, coupling=quadratic.coupling.reshape(quadratic.pull.size, -1))
        return data | {"moved_pull": f"{pull} + {data['coupling']} * {settled}"}

    def _by_level(
        self, group: Group, quadratic: Quadratic, settled: str | None, *, is_first: bool
    ) -> None:
        names = group_context(self.hierarchy, group)
        z = self.program.names.get((group, "z"), f"z_{group.name}")
        data = self._data(group.name, information=quadratic.information)
        data |= self._data(group.name, pull=quadratic.pull.ravel())
        data |= self._moved(group, quadratic, data["pull"], settled)
        self.program.add_template(
            "hierarchy/adaptive.stan.jinja",
            group=names,
            z=z,
            is_first=is_first,
            pull_now=self._named("pull"),
            mapped=self._named("mapped"),
            spread=self._named("posterior_scale"),
            jacobian=self._named(f"log_jacobian_{group.name}"),
            **data,
        )
        self.program.sampled.append(_standard_normal(z, quadratic.pull))


def _standard_normal(name: str, like: Array) -> Sampled:
    def start(_: object, rng: np.random.Generator | None) -> Array:
        return rng.standard_normal(like.shape) if rng else np.zeros(like.shape)

    return Sampled(name, start, lambda: (1.0,) * like.size)
