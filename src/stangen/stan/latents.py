"""Writes the true values of `mi()` and `me()`: their parameters, densities and measurements."""

import math
from collections.abc import Mapping

import numpy as np

from stangen.errors import StangenError
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.latents import Latent, Measured
from stangen.ir.writing import written
from stangen.numeric.intervals import Interval
from stangen.numeric.latents import from_standardized, location_and_scale, measurements
from stangen.numeric.states import TableScope
from stangen.optimize.records import Plan
from stangen.stan.inputs import Argument, RowSubset, needs_data
from stangen.stan.likelihood.densities import distribution
from stangen.stan.likelihood.margins import Margin
from stangen.stan.lowering import Lowering
from stangen.stan.parameters.hierarchy import declare_correlation
from stangen.stan.parameters.population import Population
from stangen.stan.printing import ROWS, constrained, finite_bounds
from stangen.stan.program import Location, Sampled
from stangen.stan.tree import Declare, Sample, Statement, Target

_CELLS = 1_000_000
"""Draws times rows that are computed at once."""


def check_program(plan: Plan) -> None:
    for latent in plan.layout.spec.latents:
        if plan.bound is None:
            cause = f"{written(latent)} has a parameter for each unknown value, so it needs data."
            raise needs_data(cause, latent.span)
        if plan.options.generate:
            cause = f"A program with {written(latent)} has no generated quantities."
            fix = "fit.log_likelihood() and fit.predict() give them after sampling."
            raise StangenError(cause, latent.span, fix)


def write_values(lowering: Lowering, population: Population) -> list["TrueValues"]:
    """Declares each latent column. What is lowered afterwards reads it."""
    found = []
    for latent in lowering.spec.latents:
        if latent in population.plan.layout.latent_rows:
            found.append(TrueValues(lowering, population, latent))
        else:
            assert (lowering.inputs.scope.rows.slots[latent.column].place < 0).all(), latent
            lowering.done[latent] = lowering.lower(ex.Column(latent.column))
    return found


def density_lines(every: list["TrueValues"]) -> list[Statement]:
    """Of the true values. A recorded value that has no error is scored as any outcome is."""
    lines: list[Statement] = []
    by_latent = {own.latent: own for own in every}
    for together in every[0].lowering.spec.measured if every else ():
        lines += _population_lines(together, [by_latent[latent] for latent in together])
    for own in every:
        lines += [own.family_line()] if own.latent.is_outcome else []
        lines += own.lines
    return lines


class TrueValues:
    """One column's, on the rows that have any."""

    def __init__(self, lowering: Lowering, population: Population, latent: Latent) -> None:
        self.lowering, self.population, self.latent = lowering, population, latent
        inputs, column = lowering.inputs, latent.column
        self.inputs, self.at = inputs, inputs.layout.latent_rows[latent]
        self.name = inputs.names.get(latent, latent.name)
        self.lines: list[Statement] = []
        meaning = f"true values of {column} that are estimated"
        self.size = inputs.size((latent, "size"), f"N_{latent.name}", meaning, lambda: self.at.size)
        self.vector = f"vector[{self.size}]"
        self._measured = self._measurements() if inputs.spec.error_of(latent) else None
        if latent in inputs.plan.standardized:
            self._standardize()
        else:
            self._center()
        if self._measured:
            recorded, precision = self._measured
            misses = f"dot_product({precision}, square({recorded} - {self.name}))"
            self.lines.append(Target(f"-0.5 * {misses}", remark=f"normal errors of {column}"))
        self._by_row()

    def _data(self, end: str, kind: str, meaning: str, value: Array) -> str:
        hint = f"{self.latent.column}_{end}"
        return self.inputs.declare((self.latent, end), hint, kind, meaning, lambda: value)

    def _measurements(self) -> tuple[str, str]:
        recorded, precision = measurements(self.inputs.scope, self.latent, self.at)
        return (
            self._data("measured", self.vector, "what was recorded of each", recorded),
            self._data("precision", self.vector, "1 / se^2, or 0 where it is missing", precision),
        )

    @property
    def subset(self) -> RowSubset:
        kind = f"array[{self.size}] int<lower=1, upper=N>"
        index = self._data("latent_rows", kind, "the row of each true value", self.at + 1)
        return RowSubset(index, self.size, f"at_{self.name}", self.at)

    def location_and_scale(self) -> tuple[str, str]:
        """As vectors."""
        parts = location_and_scale(self.inputs.spec, self.latent)
        assert parts
        location, scale = (
            f"rep_vector({self.population.code(part.name)}, {self.size})"
            if isinstance(part, ex.Estimate)
            else self.lowering.argument(part, f"{hint}_{self.latent.column}", self.subset)
            for part, hint in zip(parts, ("mu", "sigma"), strict=True)
        )
        return location, scale

    def _sample(self, name: str, kind: str, meaning: str, start: Array, variances: Array) -> None:
        program = self.inputs.program
        program.add("parameters", Declare(kind, name, remark=meaning))
        program.sampled.append(Sampled(name, lambda *_: start, lambda: tuple(variances.tolist())))
        program.results[self.latent.name] = Location(name)

    def _standardize(self) -> None:
        names, column, lines = self.inputs.names, self.latent.column, self.lowering.lines
        z, sd = (names.get((self.latent, part), f"{part}_{self.name}") for part in ("z", "spread"))
        meaning, ones = f"true values of {column}, on unit scale", np.ones(self.at.size)
        self._sample(z, self.vector, meaning, 0 * ones, ones)
        centre, spread = self.location_and_scale()
        if self._measured:
            recorded, precision = self._measured
            spread = f"inv_sqrt({precision} + inv_square({spread}))"
            centre = f"{centre} + square({sd}) .* {precision} .* ({recorded} - {centre})"
        lines.append(Declare(self.vector, sd, spread))
        lines.append(Declare(self.vector, self.name, f"{centre} + {sd} .* {z}"))
        self.lines.append(Target(f"sum(log({sd}))", remark="Jacobian"))

    def _center(self) -> None:
        """Each starts at what was recorded, or at the middle of that, within its support."""
        latent, scope = self.latent, self.inputs.scope
        components = scope.spec.outcome(latent.column).components if latent.is_outcome else ()
        lower = min((c.family.support.lower for c in components), default=-math.inf)
        upper = max((c.family.support.upper for c in components), default=math.inf)
        interval, recorded = Interval(lower, upper), scope.rows.slots[latent.column].recorded
        is_inside = (lower < recorded) & (recorded < upper)
        start = np.where(is_inside, recorded, np.median(recorded[is_inside]))[self.at]
        slope = interval.slope(interval.unconstrain(start))
        precision = measurements(scope, latent, self.at)[1] * slope**2
        precision += 1 / (np.var(interval.unconstrain(recorded[is_inside])) or 1.0)
        kind = f"{constrained('vector', finite_bounds(lower, upper))}[{self.size}]"
        self._sample(self.name, kind, f"true values of {latent.column}", start, 1 / precision)

    def _by_row(self) -> None:
        latent, lowering, inputs = self.latent, self.lowering, self.inputs
        if latent not in inputs.spec.walk(inputs.spec.likelihood):
            return
        place, values = inputs.scope.rows.slots[latent.column].place, self.name
        meaning = f"where each row finds its value in {self.name}"
        if (place < 0).any():
            place = np.where(place < 0, self.at.size + np.arange(place.size), place)
            values = (
                f"append_row({values}, {inputs.vector(latent.children[0], latent.column).name})"
            )
            meaning += f", and past its end in {latent.column}"
        index = self._data("place", "array[N] int<lower=1>", meaning, place + 1)
        hint, value = f"true_{latent.column}", f"{values}[{index}]"
        lowering.done[latent] = lowering.declare(latent, hint, ROWS, (), written(latent), value)

    def family_line(self) -> Statement:
        outcome = self.inputs.spec.outcome(self.latent.column)
        margin = Margin(outcome, self.lowering, self.population)
        first, *others = outcome.components
        if not others and (right := distribution(margin, first, self.subset)):
            return Sample(self.name, right)
        return Target(f"sum({margin.call('log_density', Argument(self.name), self.subset)})")


def _population_lines(together: Measured, every: list[TrueValues]) -> list[Statement]:
    first = every[0]
    inputs, code = first.inputs, first.population.code
    means, sds = [code(t.mean_name) for t in together], [code(t.sd_name) for t in together]
    if not (correlation := inputs.layout.measured_correlation(together)):
        return [Sample(first.name, f"normal({means[0]}, {sds[0]})")]
    factor = declare_correlation(
        inputs, correlation, correlation.name, ", ".join(correlation.labels)
    )
    rows = (f"({own.name}' - {m}) / {s}" for own, m, s in zip(every, means, sds, strict=True))
    white = inputs.names.get((correlation, "white"), f"{correlation.name}_uncorrelated")
    kind = f"matrix[{len(every)}, {first.size}]"
    logs = " + ".join([f"sum(log(diagonal({factor})))", *(f"log({sd})" for sd in sds)])
    return [
        Declare(kind, white, f"mdivide_left_tri_low({factor}, [{', '.join(rows)}])"),
        Target(
            f"-0.5 * dot_self(to_vector({white})) - {first.size} * ({logs})",
            remark="the true values are multivariate normal",
        ),
    ]


def unstandardized(plan: Plan, results: Mapping[str, Array]) -> dict[str, Array]:
    """The true values, which a program has only on unit scale. Arrays start with (chain, draw)."""
    latents = [latent for latent in plan.layout.latent_rows if latent in plan.standardized]
    if not (latents and plan.bound):
        return {}
    shape = results[latents[0].name].shape[:2]
    total, stride = math.prod(shape), max(1, _CELLS // plan.bound.rows.size)
    values = {name: x.reshape(total, *x.shape[2:]).copy() for name, x in results.items()}
    constants = {name: p.constant for name, p in plan.parameters.items()}
    values |= {name: np.full(total, x) for name, x in constants.items() if x is not None}
    for start in range(0, total, stride):
        part = {name: x[start : start + stride] for name, x in values.items()}
        for latent in latents:
            table, z = TableScope(plan.layout, plan.bound.rows, part), part[latent.name]
            z[:] = from_standardized(table, latent, plan.layout.latent_rows[latent], z)
    return {latent.name: values[latent.name].reshape(*shape, -1) for latent in latents}
