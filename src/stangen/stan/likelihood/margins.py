"""One outcome's densities and tails as Stan vectors, on any set of rows."""

import itertools
from collections.abc import Mapping

from stangen.errors import StangenError, listing
from stangen.ir import expressions as ex
from stangen.ir import limits
from stangen.ir.algebra import add
from stangen.ir.outcomes import Component, Outcome
from stangen.ir.writing import label, written
from stangen.numeric.likelihood import ceded_atoms, log_weight
from stangen.stan.guards import sound_arguments
from stangen.stan.inputs import Argument, RowSubset
from stangen.stan.likelihood.by_cell import by_cell
from stangen.stan.lowering import Lowering
from stangen.stan.parameters.population import Population
from stangen.stan.printing import Stored, log_sum_exp, number
from stangen.stan.tree import Assign, Declare, If, Reject

_BOUNDS = {"binary": "<lower=0, upper=1>", "count": "<lower=0>"}
_NEEDS = {
    "trials": ("number of trials", _BOUNDS["count"]),
    "dec": ("1 at the upper boundary", _BOUNDS["binary"]),
    "thres": ("whose cutpoints each row has, numbered from 1", "<lower=1>"),
}


class Margin:
    """An outcome by itself, whether or not a copula joins it to others. Methods give Stan text."""

    between_tails = "log_between"
    """The Stan function that takes an interval's probability from the tails at its ends."""

    def __init__(self, outcome: Outcome, lowering: Lowering, population: Population) -> None:
        self.outcome, self.lowering, self.population = outcome, lowering, population
        self.inputs = lowering.inputs
        self._checked: set[str] = set()

    def subset(self, name: str, meaning: str, condition: ex.Expr | None) -> RowSubset | None:
        """Those of the outcome's scored rows that meet the condition, if there is one."""
        if condition is None:
            return self.scored()
        return self.inputs.subset(self.outcome, name, meaning, condition)

    def scored(self) -> RowSubset:
        return self.inputs.scored(self.outcome)

    def censoring(self, comparison: str, kind: int) -> ex.Expr | None:
        """Compares each row's kind of censoring with one kind. None if nothing is censored."""
        kinds = self.outcome.additions.get("cens")
        return kinds and ex.call(comparison, kinds, ex.Number(kind))

    @property
    def position(self) -> ex.Expr:
        """The outcome's place among the values that its family is given."""
        among, response = self.outcome.among, self.outcome.response
        return among.slot_of(response) if among else response

    def observed(self, subset: RowSubset, value: ex.Expr | None = None, hint: str = "") -> Argument:
        """The outcome on a subset's rows, or another value on its scale, such as a bound."""
        name = self._declare(subset, value, hint)
        return Argument(name, self.inputs.program.data.get(name))

    def _declare(self, subset: RowSubset, value: ex.Expr | None, hint: str) -> str:
        outcome, support = self.outcome, self.outcome.family.support
        bounds = _BOUNDS.get(support.kind, "<lower=1>") if support.is_discrete else None
        if value is not None and value != outcome.response:
            name = f"{outcome.name}_{hint}"
            return self.inputs.observed(value, name, written(value), subset, bounds=bounds and "")
        if outcome.response.dims:
            return self._columns(subset, bounds)
        if outcome.among and support.has_levels:
            name, meaning = f"{outcome.name}_offer", "which of the offers was chosen"
            return self.inputs.observed(self.position, name, meaning, subset, bounds=bounds)
        hint, meaning = outcome.name, "the outcome" if subset.index is None else "the outcome there"
        if isinstance(outcome.response, ex.Coded):
            meaning += f", with its levels numbered from {outcome.response.first}"
        elif support.has_levels:
            meaning += ", with its levels numbered from 1"
        elif not isinstance(outcome.response, ex.Column):
            hint = written(outcome.response)
            meaning += f": {hint}"
        return self.inputs.observed(outcome.response, hint, meaning, subset, bounds=bounds)

    def _columns(self, subset: RowSubset, bounds: str | None) -> str:
        """An outcome of several columns, as an array of vectors."""
        outcome, inputs = self.outcome, self.inputs
        names = [
            inputs.observed(ex.Column(name), name, "a column of the outcome", subset, bounds=bounds)
            for name in outcome.cbind
        ]
        value = ", ".join(f"to_vector({name})" if bounds else name for name in names)
        kind = f"array[{len(names)}] vector[{subset.size}]"
        hint = f"{outcome.name}_{subset.name}" if subset.name else outcome.name
        return inputs.derive((outcome.response, subset.index), hint, kind, f"{{{value}}}")

    def need(self, name: str, subset: RowSubset) -> str:
        expr = self.outcome.additions[name]
        meaning, bounds = _NEEDS[name]
        if name == "dec" and any(component.family.racers for component in self.outcome.components):
            levels = self.outcome.decision_levels
            meaning = f"the winner, numbered from 0: {listing(map(label, levels), most=8)}"
            bounds = f"<lower=0, upper={len(levels) - 1}>"
        return self.inputs.observed(expr, name, meaning, subset, bounds=bounds)

    def hint(self, component: Component, name: str) -> str:
        several = len(self.outcome.components) > 1
        place = next(i for i, other in enumerate(self.outcome.components, 1) if other is component)
        suffix = f"_{self.outcome.name}" if len(self.lowering.spec.scored) > 1 else ""
        return f"{name}{place if several else ''}{suffix}"

    def arguments(
        self,
        component: Component,
        subset: RowSubset,
        form: str = "log_density",
        fewer: Mapping[str, RowSubset] | None = None,
    ) -> list[str]:
        """`fewer` gives other rows for some of them, by their names in Stan."""
        family, rows = component.family, (fewer or {}).get
        if isinstance(given := component.arguments.get(family.main.name), ex.Probabilities):
            self._require_total_of_one(given, subset)
        if len(family.racers) == 1:
            raise StangenError(
                f"This race has a racer for each level of '{self.outcome.decision}', so its "
                "program needs data.",
                self.outcome.span,
                "Give the data (--data FILE), or list the racers.",
            )
        found = [self.need(name, rows(name, subset)) for name in family.needs_in(form)]
        values = sound_arguments(self.lowering.spec, self.outcome, component).values()
        for parameter, expr in zip(family.parameters, values, strict=True):
            hint = self.hint(component, parameter.stan_name)
            found.append(self.lowering.argument(expr, hint, rows(parameter.stan_name, subset)))
        return found + self._cutpoints(component)

    def _cutpoints(self, component: Component) -> list[str]:
        """With groups: all of theirs end to end, and how many each has."""
        variables = {variable.name: variable for variable in self.inputs.plan.layout.variables}
        names = [self.population.name(variables[stem]) for stem in component.cutpoint_sets]
        if (groups := component.cutpoint_groups) is None:
            return names
        stem, sizes = component.cutpoint_name, groups.sizes
        kind, key = f"vector[{sum(sizes)}]", ("cutpoints", stem)
        if key not in self.lowering.declared:
            name = self.inputs.names.get(key, f"all_{stem}")
            self.lowering.declared[key] = Stored(name)
            self.lowering.lines.append(Declare(kind, name, remark="group after group"))
            for own, size, end in zip(names, sizes, itertools.accumulate(sizes), strict=True):
                self.lowering.lines.append(Assign(f"{name}[{end - size + 1}:{end}]", own))
        kind, listed = f"array[{len(sizes)}] int", f"{{{', '.join(map(str, sizes))}}}"
        meaning = "how many cutpoints each group has"
        counts = self.inputs.derive(("sizes", sizes), "cutpoint_counts", kind, listed, meaning)
        return [self.lowering.declared[key].name, counts]

    def _require_total_of_one(self, probabilities: ex.Probabilities, subset: RowSubset) -> None:
        """The family's function takes logits, and so would rescale them in silence."""
        total = self.lowering.argument(ex.Reduce("sum", (probabilities,)), "total", subset)
        if total not in self._checked:
            self._checked.add(total)
            self.lowering.lines.append(total_check(f"max(abs({total} - 1))"))

    def of_component(self, component: Component, form: str, y: Argument, subset: RowSubset) -> str:
        """One family's `form` at `y`, before any mixture's weight."""
        if cells := by_cell(self.lowering, self.outcome, component, form, y, subset):
            name, first, fewer = cells.function, [y.code, cells.index], cells.rows
        else:
            name, first, fewer = f"{component.family.stan.stem}_{form}", [y.code], {}
        value = f"{name}({', '.join([*first, *self.arguments(component, subset, form, fewer)])})"
        if form != "log_density":
            return value
        for atom in ceded_atoms(self.outcome, component):
            gap = f"{y.code} - {label(atom)}" if atom else y.code
            value += f" + log(is_above_zero(abs({gap})))"
        return f"{value} - log({self.decisions(subset)})" if component.guesses else value

    def decisions(self, subset: RowSubset) -> str:
        """How many a guess chooses from."""
        if among := self.outcome.among:
            return self.lowering.argument(add(*among.flags), "offers", subset)
        return str(len(self.outcome.decision_levels))

    def weight(self, component: Component, subset: RowSubset) -> str:
        value = self.lowering.named(log_weight(component), self.hint(component, "log_weight"))
        return self.lowering.printer(subset.index).text(value)

    def call(self, form: str, y: Argument, subset: RowSubset) -> str:
        """`form` is one of `Family.forms`."""
        components = self.outcome.components
        if len(components) == 1:
            return self.of_component(components[0], form, y, subset)
        if form == "score":
            below, above = (self.call(tail, y, subset) for tail in ("logcdf", "logccdf"))
            return f"normal_score({below}, {above})"
        parts = [
            f"{self.weight(c, subset)} + {self.of_component(c, form, y, subset)}"
            for c in components
        ]
        if form != "log_density" or len(parts) > 2:
            # Two families may both rule a value out, and log_sum_exp(-inf, -inf) has no gradient.
            parts[0] = f"fmax({parts[0]}, -1e300)"
        return log_sum_exp(parts)

    def between(self, lower: ex.Expr | None, upper: ex.Expr | None, subset: RowSubset) -> str:
        """log P(lower < Y <= upper); None is an open end."""
        low = self.observed(subset, lower, "after") if lower else None
        high = self.observed(subset, upper, "through") if upper else None
        if not (low and high):
            end = low or high
            assert end
            return self.call("logccdf" if low else "logcdf", end, subset)
        if len(self.outcome.components) == 1 and self.outcome.family.formulas.log_between:
            return self.call("logbetween", Argument(f"{low.code}, {high.code}"), subset)
        tails = (self.call(form, y, subset) for y in (low, high) for form in ("logcdf", "logccdf"))
        return f"{self.between_tails}({', '.join(tails)})"


def total_check(excess: str) -> If:
    """Stops where probabilities miss a total of 1. `excess` is their greatest distance from it."""
    refusal = Reject("The probabilities do not add up to 1.")
    return If(f"{excess} > {number(limits.SUM_ERROR)}", [refusal])
