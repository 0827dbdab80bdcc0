"""One outcome's densities and tails as Stan vectors, on any set of rows."""

import functools
import itertools
from collections.abc import Mapping

import numpy as np

from stangen.errors import StangenError, listing
from stangen.ir import expressions as ex
from stangen.ir.algebra import add
from stangen.ir.outcomes import Component, Outcome
from stangen.ir.writing import label, written
from stangen.library.families.masks import masked_forms
from stangen.numeric.likelihood import ceded_atoms, log_weight
from stangen.stan.family_functions import function_by_cell, shared_steps, typed_arguments
from stangen.stan.guards import sound_arguments
from stangen.stan.inputs import RowSubset
from stangen.stan.lowering import Lowering
from stangen.stan.parameters.population import Population
from stangen.stan.printing import Stored
from stangen.stan.tree import Assign, Declare, If, Reject

_BOUNDS = {"binary": "<lower=0, upper=1>", "count": "<lower=0>"}
_NEEDS = {
    "trials": ("number of trials", _BOUNDS["count"]),
    "dec": ("1 at the upper boundary", _BOUNDS["binary"]),
    "thres": ("whose cutpoints each row has, numbered from 1", "<lower=1>"),
}


class Margin:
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

    def observed(self, subset: RowSubset, value: ex.Expr | None = None, hint: str = "") -> str:
        """The outcome on a subset's rows, or another value on its scale, such as a bound."""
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
        values = self._working(component).values()
        for parameter, expr in zip(family.parameters, values, strict=True):
            hint = self.hint(component, parameter.stan_name)
            found.append(self.lowering.argument(expr, hint, rows(parameter.stan_name, subset)))
        return found + self._cutpoints(component)

    def _working(self, component: Component) -> dict[str, ex.Expr]:
        return sound_arguments(self.lowering.spec, self.outcome, component)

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
            refusal = Reject("The probabilities do not add up to 1.")
            self.lowering.lines.append(If(f"max(abs({total} - 1)) > 1e-6", [refusal]))

    def _by_cell(self, component: Component, form: str, y: str, subset: RowSubset) -> str | None:
        """A call that takes some arguments once for each cell, if that saves slow steps."""
        family, inputs, finder = component.family, self.inputs, self.lowering.finder
        support, held = family.support, inputs.program.data.get(y)
        if not (inputs.plan.is_optimized and held) or support.has_levels or family.has_options:
            return None
        needs = [self.outcome.additions[name] for name in family.needs_in(form)]
        names = [name for _, name in typed_arguments(family, form)[1:]]
        given = dict(zip(names, [*needs, *self._working(component).values()], strict=False))
        shared = finder.sharing(subset, given)
        is_inside = bool(support.atoms) and not (support.is_discrete or family.formulas.shift)
        is_inside = is_inside and bool(np.all((held() > support.lower) & (held() < support.upper)))
        if shared_steps(masked_forms(family, is_inside=is_inside)[form], shared) < 2:
            return None
        stem = "_".join(filter(None, [self.outcome.name, subset.name]))
        if (found := finder.within(subset, shared.values(), stem)) is None:
            return None
        distinct, cell = found
        key, hint = (
            (family.stan.stem, form, *shared, is_inside),
            f"{family.stan.stem}_{form}_by_cell",
        )
        name = inputs.names.get(key, hint)
        source = function_by_cell(family, form, name, shared, is_inside=is_inside)
        if source not in inputs.program.functions:
            inputs.program.functions.append(source)
        arguments = self.arguments(component, subset, form, dict.fromkeys(shared, distinct))
        return f"{name}({', '.join([y, cell, *arguments])})"

    def of_component(self, component: Component, form: str, y: str, subset: RowSubset) -> str:
        if not (value := self._by_cell(component, form, y, subset)):
            arguments = ", ".join([y, *self.arguments(component, subset, form)])
            value = f"{component.family.stan.stem}_{form}({arguments})"
        if form != "log_density":
            return value
        for atom in ceded_atoms(self.outcome, component):
            gap = f"{y} - {label(atom)}" if atom else y
            value += f" + log(is_above_zero(abs({gap})))"
        if not component.guesses:
            return value
        if among := self.outcome.among:
            return f"{value} - log({self.lowering.argument(add(*among.flags), 'offers', subset)})"
        return f"{value} - log({len(self.outcome.decision_levels)})"

    def weight(self, component: Component, subset: RowSubset) -> str:
        value = self.lowering.named(log_weight(component), self.hint(component, "log_weight"))
        return self.lowering.printer(subset.index).text(value)

    def call(self, form: str, y: str, subset: RowSubset) -> str:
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
        return functools.reduce(lambda a, b: f"log_sum_exp({a}, {b})", parts)

    def between(self, lower: ex.Expr | None, upper: ex.Expr | None, subset: RowSubset) -> str:
        """log P(lower < Y <= upper); None is an open end."""
        low = lower and self.observed(subset, lower, "after")
        high = upper and self.observed(subset, upper, "through")
        if not (low and high):
            return self.call("logccdf" if low else "logcdf", low or high or "", subset)
        if len(self.outcome.components) == 1 and self.outcome.family.formulas.log_between:
            return self.call("logbetween", f"{low}, {high}", subset)
        tails = (self.call(form, y, subset) for y in (low, high) for form in ("logcdf", "logccdf"))
        return f"{self.between_tails}({', '.join(tails)})"
