"""Declares the population-level parameters, each under the name that results know it by."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.layout import Effect, Parameter
from stangen.ir.spec import Term
from stangen.stan.inputs import Inputs, term_text
from stangen.stan.printing import number
from stangen.stan.program import Location, Sampled
from stangen.stan.tree import (
    Declare,
    Statement,
)


@dataclass(frozen=True)
class Declared:
    """One Stan variable, and the parameters that it holds."""

    name: str
    parameters: tuple[Parameter, ...]
    size: str | None
    """None for a real."""

    def element(self, place: int) -> str:
        return self.name if self.size is None else f"{self.name}[{place + 1}]"


class Population:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.plan, self.program = inputs, inputs.plan, inputs.program
        self.declared: list[Declared] = []
        self._holder: dict[str, tuple[Declared, int]] = {}
        geometry = self.plan.geometry
        self._whitened = {
            name: i for i, name in enumerate(geometry.coefficients if geometry else ())
        }
        self.derived: list[Statement] = []
        """The statements that take coefficients out of the vector that they are sampled in."""
        layout = self.plan.layout
        order = {name: place for place, name in enumerate(self.plan.parameters)}
        for (predictor, term), names in sorted(
            layout.coefficients.items(), key=lambda c: order[c[1][0]]
        ):
            self._coefficients(predictor, term, names)
        for names in layout.cutpoints:
            self._cutpoints(names)

    def code(self, name: str) -> str:
        holder, place = self._holder[name]
        return holder.element(place)

    def term(self, predictor: str, term: Term) -> str:
        """The variable that holds a term's coefficients."""
        names = self.plan.layout.coefficients[predictor, term]
        if all(factor.kind == "number" for factor in term):
            return self.code(names[0])
        return self.program.names.get((predictor, term), "")

    def holder(self, name: str) -> Declared:
        return self._holder[name][0]

    def label(self, effect: Effect) -> str:
        """A factor's effects are numbered, so that no level enters the program."""
        if all(factor.kind == "number" for factor in effect.term):
            return effect.label
        return f"{self.inputs.term_name(effect.predictor, effect.term)}_{effect.column + 1}"

    def sd(self, effect: Effect) -> str:
        """Declares an effect's sd."""
        parameter, label = self.plan.parameters[effect.sd], self.label(effect)
        meaning = f"spread of {label} across {effect.group.name}"
        return self._real(parameter, f"sd_{effect.group.name}__{label}", meaning).name

    def _register(self, declared: Declared) -> Declared:
        self.declared.append(declared)
        for place, parameter in enumerate(declared.parameters):
            self._holder[parameter.name] = (declared, place)
            if parameter.constant is None:
                index = () if declared.size is None else (place,)
                self.program.results[parameter.name] = Location(declared.name, index)
        return declared

    def _coefficients(self, predictor: str, term: Term, names: tuple[str, ...]) -> None:
        parameters = tuple(self.plan.parameters[name] for name in names)
        if all(factor.kind == "number" for factor in term):
            self._real(parameters[0], names[0], parameters[0].meaning)
            return
        hint = f"b_{self.inputs.term_name(predictor, term)}"
        name, size = (
            self.program.names.get((predictor, term), hint),
            self.inputs.term_size(predictor, term),
        )
        owner = self.plan.layout.spec.predictors[predictor]
        meaning = (
            f"effects of {term_text(term)} on {owner.outcome if owner.is_outcome else owner.name}"
        )
        if len({(p.lower, p.upper) for p in parameters}) > 1 or any(
            p.constant is not None for p in parameters
        ):
            parts = [
                self._real(p, f"{hint}_{i + 1}", f"one of the {meaning}")
                for i, p in enumerate(parameters)
            ]
            value = f"[{', '.join(part.name for part in parts)}]'"
            self.derived.append(Declare(f"vector[{size}]", name, value))
            return
        if names[0] in self._whitened:
            value = f"segment({self.whole}, {self._whitened[names[0]] + 1}, {size})"
            self.derived.append(Declare(f"vector[{size}]", name, value, remark=meaning))
        else:
            self._sample(
                f"vector{self._bounds(parameters[0], name)}[{size}]",
                name,
                meaning,
                parameters,
                True,
            )
        self._register(Declared(name, parameters, size))

    @property
    def whole(self) -> str:
        """The vector of all whitened coefficients."""
        return self.program.names.named("coefficients")

    def _real(self, parameter: Parameter, hint: str, meaning: str) -> Declared:
        name = self.program.names.get(("parameter", parameter.name), hint)
        if parameter.constant is not None:
            remark = f"{meaning}, fixed by its prior"
            self.program.derive(name, "real", number(parameter.constant), remark)
        elif parameter.name in self._whitened:
            place = self._whitened[parameter.name] + 1
            self.derived.append(Declare("real", name, f"{self.whole}[{place}]", remark=meaning))
        else:
            self._sample(f"real{self._bounds(parameter, name)}", name, meaning, (parameter,), False)
        return self._register(Declared(name, (parameter,), None))

    def _cutpoints(self, names: tuple[str, ...]) -> None:
        parameters = tuple(self.plan.parameters[name] for name in names)
        name = self.program.names.get(("parameter", names), names[0].rpartition("[")[0])
        self._sample(
            f"ordered[{len(names)}]", name, "cutpoints, from lowest to highest", parameters, True
        )
        self._register(Declared(name, parameters, str(len(names))))

    def _bounds(self, parameter: Parameter, name: str) -> str:
        bounds = {
            side: number(v)
            for side, v in (("lower", parameter.lower), ("upper", parameter.upper))
            if math.isfinite(v)
        }
        if simplex := parameter.simplex:
            earlier = simplex.names[: simplex.names.index(parameter.name)]
            left = " - ".join([number(simplex.total), *map(self.code, earlier)])
            is_own = parameter.upper < simplex.total
            bounds["upper"] = f"fmin({bounds['upper']}, {left})" if is_own else left
        if parameter.upper_from_data:
            bounds["upper"] = self.inputs.declare(
                ("limit", name),
                f"{name}_limit",
                "real<lower=0>",
                f"the response time that {name} must stay below",
                lambda: parameter.upper,
            )
        return (
            f"<{', '.join(f'{side}={value}' for side, value in bounds.items())}>" if bounds else ""
        )

    def _sample(
        self, kind: str, name: str, meaning: str, parameters: tuple[Parameter, ...], is_vector: bool
    ) -> None:
        names = tuple(parameter.name for parameter in parameters)

        def start(point: Mapping[str, Array], _: object) -> Array:
            values = np.concatenate([point[name] for name in names])
            return values if is_vector else values[0]

        self.program.add("parameters", Declare(kind, name, remark=meaning))
        self.program.sampled.append(Sampled(name, start, lambda: names))
