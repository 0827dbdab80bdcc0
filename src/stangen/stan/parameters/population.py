"""Declares the population-level parameters, each under the name that results know it by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.expressions import Defined, Estimate, Expr, rewritten
from stangen.ir.layout import Effect
from stangen.ir.terms import is_one_column
from stangen.ir.variables import Parameter, Prior, Range, Variable, parameter_of
from stangen.ir.writing import ATOM
from stangen.library.constraints import CONSTRAINTS, JOINT
from stangen.library.priors import named_arguments
from stangen.optimize.records import Scaled
from stangen.stan.inputs import Inputs
from stangen.stan.printing import ROWS, Printer, Stored, constrained, finite_bounds, number
from stangen.stan.program import Location, Sampled
from stangen.stan.tree import Declare, Statement


@dataclass(frozen=True, eq=False)
class Declared:
    """One Stan variable, and the parameters that it holds."""

    name: str
    parameters: tuple[Parameter, ...]
    size: str | None
    """None for a real."""

    def element(self, place: int) -> str:
        return self.name if self.size is None else f"{self.name}[{place + 1}]"


class Population:
    """Declares the variables, and knows the Stan code for each parameter."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.plan, self.program = inputs, inputs.plan, inputs.program
        self.declared: list[Declared] = []
        self._holder: dict[str, tuple[Declared, int]] = {}
        self._within: dict[str, tuple[str, int]] = {}
        """For what is sampled in a vector with others: that vector, and the place there."""
        if geometry := self.plan.geometry:
            self._within = {n: (self.whole, k + 1) for k, n in enumerate(geometry.coefficients)}
            for scaled in geometry.scaled:
                vector = self.scaled_name(scaled)
                self._within |= {name: (vector, k + 1) for k, name in enumerate(scaled.names)}
        self.derived: list[Statement] = []
        """The statements that take coefficients out of the vector that they are sampled in."""
        layout = self.plan.layout
        self._terms = {layout.coefficient_variable(*key): key for key in layout.coefficients}
        self._names: dict[Variable, str] = {}
        # The hierarchy declares its own sds and correlations.
        own = [v for v in layout.variables if v.role not in ("group_sd", "correlation")]
        for variable in sorted(own, key=self._depth):
            self._names[variable] = self._declare(variable)

    def code(self, name: str) -> str:
        holder, place = self._holder[name]
        return holder.element(place)

    def name(self, variable: Variable) -> str:
        return self._names[variable]

    def symbols(self, prior: Prior) -> dict[str, str]:
        """The code for each of its hyperparameters."""
        return {name: self.code(name) for name in prior.hyperparameters}

    def size(self, variable: Variable) -> str:
        """Of a vector."""
        if variable in self._terms:
            return self.inputs.term_size(*self._terms[variable])
        if not variable.dimension:
            return str(len(variable.entries))
        key, hint = (variable.dimension, variable.labels), f"K_{variable.dimension}"
        return self.inputs.size(key, hint, variable.dimension, lambda: len(variable.entries))

    def holder(self, name: str) -> Declared:
        return self._holder[name][0]

    def label(self, effect: Effect) -> str:
        """A factor's effects are numbered, so that no level enters the program."""
        if is_one_column(effect.term):
            return effect.label
        return f"{self.inputs.term_name(effect.predictor, effect.term)}_{effect.column + 1}"

    def sd(self, effect: Effect, stratum: int) -> str:
        """Declares one of an effect's sds."""
        parameter, label = self.plan.parameters[effect.sds[stratum]], self.label(effect)
        predictor, subject = self.plan.layout.spec.predictors[effect.predictor], label
        if not (effect.term or predictor.is_outcome or predictor.link == "identity"):
            subject = f"{predictor.link}({predictor.under_link})"
        meaning = f"spread of {subject} across {effect.group.name}"
        if by := self.plan.layout.spec.structure(effect.group).by:
            label += f"_{by.name}_{stratum + 1}"
            meaning += f", in level {stratum + 1} of {by.name}"
        return self._real(parameter, f"sd_{effect.group.name}__{label}", meaning).name

    def _depth(self, variable: Variable) -> int:
        """A non-centered variable is declared after those that scale it."""
        if variable not in self.plan.noncentered:
            return 0
        parameters = self.plan.parameters
        used = {name for entry in variable.entries for name in parameters[entry].hyperparameters}
        return 1 + max(self._depth(parameter_of(parameters, name).variable) for name in used)

    def _register(self, declared: Declared) -> Declared:
        self.declared.append(declared)
        for place, parameter in enumerate(declared.parameters):
            self._holder[parameter.name] = (declared, place)
            if not parameter.is_entry:
                self._holder |= {n: (declared, k) for k, n in enumerate(parameter.variable.entries)}
            for name, index in _entries(parameter, () if declared.size is None else (place,)):
                self.program.results[name] = Location(declared.name, index)
        return declared

    def _declare(self, variable: Variable) -> str:
        is_joint, meaning = variable.constraint in JOINT, variable.meaning
        names = [variable.name] if is_joint else list(variable.entries)
        parameters = tuple(self.plan.parameters[name] for name in names)
        if variable.is_scalar:
            return self._real(parameters[0], variable.name, meaning).name
        name, size = self.program.names.get(variable, variable.name), self.size(variable)
        is_uniform = len({(p.lower, p.upper) for p in parameters}) == 1
        if not is_uniform or any(p.constant is not None for p in parameters):
            parts = [
                self._real(p, f"{variable.name}_{i + 1}", f"one of the {meaning}")
                for i, p in enumerate(parameters)
            ]
            value = f"[{', '.join(part.name for part in parts)}]'"
            self.derived.append(Declare(f"vector[{size}]", name, value))
            return name
        declared = self._register(Declared(name, parameters, size))
        if names[0] in self._within:
            vector, place = self._within[names[0]]
            if vector != name:
                value = f"segment({vector}, {place}, {size})"
                self.derived.append(Declare(f"vector[{size}]", name, value, remark=meaning))
        elif variable in self.plan.anchors:
            self._sample_from_anchor(declared, self.plan.anchors[variable], meaning)
        else:
            self._sample(declared, meaning)
        return name

    @property
    def whole(self) -> str:
        """The vector of all whitened coefficients."""
        return self.program.names.named("coefficients")

    def scaled_name(self, scaled: Scaled) -> str:
        """Of the vector of a set that shares a scale."""
        variable = self.plan.parameters[scaled.names[0]].variable
        if not variable.is_scalar and scaled.names == tuple(variable.entries):
            return self.program.names.get(variable, variable.name)
        return self.program.names.get(scaled.names, "scaled")

    def _real(self, parameter: Parameter, hint: str, meaning: str) -> Declared:
        name = self.program.names.get(("parameter", parameter.name), hint)
        declared = Declared(name, (parameter,), None)
        if parameter.constant is not None:
            remark = f"{meaning}, fixed by its prior"
            self.program.derive(name, "real", number(parameter.constant), remark)
        elif parameter.name in self._within:
            vector, place = self._within[parameter.name]
            self.derived.append(Declare("real", name, f"{vector}[{place}]", remark=meaning))
        else:
            self._sample(declared, meaning)
        return self._register(declared)

    def bounds(self, parameter: Parameter, name: str) -> dict[str, str]:
        """The code for `lower` and `upper`, where it has them."""
        bounds = finite_bounds(parameter.lower, parameter.upper)
        if simplex := parameter.simplex:
            earlier = simplex.names[: simplex.names.index(parameter.name)]
            left = " - ".join([number(simplex.total), *map(self.code, earlier)])
            is_own = parameter.upper < simplex.total
            bounds["upper"] = f"fmin({bounds['upper']}, {left})" if is_own else left
        if (pair := parameter.range) and self._holder.keys() & {pair.middle, pair.width}:
            bounds = self._within_range(parameter, pair)
        if parameter.upper_from_data:
            bounds["upper"] = self.inputs.time_limit(parameter, name)
        return bounds

    def _within_range(self, parameter: Parameter, pair: Range) -> dict[str, str]:
        """The bounds of the later of the two, given the earlier."""
        lower, upper = number(parameter.lower), number(parameter.upper)
        if parameter.name == pair.width:
            middle = self.code(pair.middle)
            room = f"2 * fmin({middle}, 1 - {middle})"
        else:
            half = f"{self.code(pair.width)} / 2"
            lower, room = f"fmax({lower}, {half})" if parameter.lower else half, f"1 - {half}"
        return {"lower": lower, "upper": f"fmin({upper}, {room})" if parameter.upper < 1 else room}

    def _scaling(self, parameters: tuple[Parameter, ...]) -> dict[str, str]:
        """What makes Stan sample a variable in units of its priors."""
        found = {}
        for key, meaning in (("offset", "location"), ("multiplier", "scale")):
            texts = self.arguments(parameters, meaning, ATOM)
            if len({*texts}) > 1:
                found[key] = self.shrunk_sds(parameters, ATOM) or f"[{', '.join(texts)}]'"
            elif texts[0] != "0":
                found[key] = texts[0]
        return found

    def arguments(self, parameters: Sequence[Parameter], key: str, at_least: int = 0) -> list[str]:
        """The location, or the scale, of each one's prior."""
        priors = [parameter.prior for parameter in parameters if parameter.prior]
        return [argument_text(named_arguments(p)[key], self.symbols(p), at_least) for p in priors]

    def shrunk_sds(self, parameters: Sequence[Parameter], at_least: int = 0) -> str | None:
        """Their priors' sds as one vector, if those differ only by a run of local scales."""
        sds = self.plan.layout.spec.scales.sds
        priors = [p.prior for p in parameters if p.prior and p.name in sds]
        local = [n for prior in priors for n in prior.hyperparameters if self.holder(n).size]
        if not len(parameters) == len(priors) == len(local):
            return None
        holder, first = self._holder[local[0]]
        last = first + len(local)
        if [self._holder[name] for name in local] != [(holder, k) for k in range(first, last)]:
            return None
        is_whole = len(local) == len(holder.parameters[0].variable.entries)
        run = Stored(holder.name if is_whole else f"{holder.name}[{first + 1}:{last}]", ROWS)

        def as_vector(expr: Expr) -> Expr | None:
            return run if isinstance(expr, Estimate) and expr.name == local[0] else None

        sd = rewritten(sds[parameters[0].name], as_vector)
        return argument_text(sd, self.symbols(priors[0]), at_least)

    def _sample(self, declared: Declared, meaning: str) -> None:
        first, name = declared.parameters[0], declared.name
        names = [name for p in declared.parameters for name, _ in _entries(p, ())]
        options = self.bounds(first, name)
        guesses: tuple[str | float, ...] = tuple(names)
        if first.variable in self.plan.noncentered:
            options, guesses = self._scaling(declared.parameters), (1.0,) * len(names)
        elif not first.is_entry:
            guesses = (1.0,) * JOINT[first.variable.constraint].freedom(first.variable)
        kind = CONSTRAINTS[first.variable.constraint].stan_type if declared.size else "real"
        kind = constrained(kind, options)
        if declared.size:
            kind += f"[{declared.size}]"

        def start(point: Mapping[str, Array], _: object) -> Array:
            values = np.concatenate([point[name] for name in names])
            return values if declared.size else values[0]

        self.program.add("parameters", Declare(kind, name, remark=meaning))
        self.program.sampled.append(Sampled(name, start, lambda: guesses))

    def _sample_from_anchor(self, declared: Declared, anchor: int, meaning: str) -> None:
        """Cutpoints, of which those before the anchor are sampled as distances below it."""
        program, name = self.program, declared.name
        names = [parameter.name for parameter in declared.parameters]
        above, below = tuple(names[anchor:]), tuple(reversed(names[:anchor]))
        rest, depths = (program.names.get((name, k), f"{name}_{k}") for k in ("rest", "depths"))

        def rest_start(point: Mapping[str, Array], _: object) -> Array:
            return np.concatenate([point[entry] for entry in above])

        def depths_start(point: Mapping[str, Array], _: object) -> Array:
            return np.concatenate([point[above[0]] - point[entry] for entry in below])

        remark = "from the first cutpoint that has responses below it"
        program.add("parameters", Declare(f"ordered[{len(above)}]", rest, remark=remark))
        remark = "how far the lower cutpoints lie below that one"
        program.add("parameters", Declare(f"positive_ordered[{anchor}]", depths, remark=remark))
        program.sampled.append(Sampled(rest, rest_start, lambda: above))
        program.sampled.append(Sampled(depths, depths_start, lambda: below))
        value = f"append_row({rest}[1] - reverse({depths}), {rest})"
        whole = Declare(f"vector[{declared.size}]", name, value, remark=meaning)
        program.add("cutpoints", whole)


def _entries(parameter: Parameter, index: tuple[int, ...]) -> list[tuple[str, tuple[int, ...]]]:
    """The results that Stan reports for it, each with its index."""
    if not parameter.is_entry:
        return list(parameter.variable.entries.items())
    return [(parameter.name, index)] if parameter.constant is None else []


def argument_text(argument: float | Expr, symbols: Mapping[str, str], at_least: int = 0) -> str:
    """A prior's argument in Stan."""

    def stored(expr: Expr) -> Expr | None:
        if isinstance(expr, Defined):
            return rewritten(expr.arguments[0], stored)
        return Stored(symbols[expr.name]) if isinstance(expr, Estimate) else None

    if not isinstance(argument, Expr):
        return number(argument)
    return Printer().text(rewritten(argument, stored), at_least)
