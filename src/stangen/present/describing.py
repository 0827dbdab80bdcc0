"""A model in words: what was understood, so that nothing is assumed in silence."""

import math
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

from stangen.compiler import Compiled
from stangen.errors import counted, listing
from stangen.frontend.priors.matching import known_names
from stangen.ir.variables import Parameter, parameter_of
from stangen.ir.writing import label, prior_text, rounded
from stangen.library.priors import support
from stangen.optimize.records import Choice, Options, Plan
from stangen.present.equations import equations

if TYPE_CHECKING:
    import pandas as pd


def model_notes(compiled: Compiled) -> tuple[str, ...]:
    return (*compiled.spec.notes, *compiled.data_notes)


def prior_table(compiled: Compiled) -> "pd.DataFrame":
    from stangen.analysis.result_tables import ResultTable

    return ResultTable(prior_lines(compiled), columns=["name", "prior", "source"])


def prior_lines(compiled: Compiled) -> list[tuple[str, str, str]]:
    """Each parameter's name, its prior, and where that came from."""
    names = known_names(compiled.layout, compiled.parameters)
    for variable in (v for v in compiled.layout.variables if v.role == "weight"):
        if len({parameter_of(compiled.parameters, name).prior for name in variable.entries}) == 1:
            names |= dict.fromkeys(variable.entries, f"{variable.name}[*]")
    rows = {names[name]: _prior_row(parameter) for name, parameter in compiled.parameters.items()}
    return [(name, *row) for name, row in rows.items()]


def _prior_row(parameter: Parameter) -> tuple[str, str]:
    """A prior as text, and where it came from."""
    prior = parameter.prior
    if prior is None:
        return "none", "missing"
    text = prior_text(prior)
    if prior.shift:
        text += ", at the predictors' means"
    elif pair := parameter.range:
        text += f", with {pair.middle} +/- {pair.width}/2 within 0 and 1"
    elif simplex := parameter.simplex:
        text += f", on the simplex {' + '.join(simplex.names)} <= {rounded(simplex.total)}"
    elif (
        parameter.is_bounded
        and prior.distribution != "uniform"
        and (parameter.lower, parameter.upper) != support(prior)
    ):
        end = "up" if math.isinf(parameter.upper) else f"to {rounded(parameter.upper)}"
        text += f", from {rounded(parameter.lower)} {end}"
    return text, "written" if prior.source == "written" else "default"


def describe(compiled: Compiled) -> str:
    layout, spec, bound = compiled.layout, compiled.spec, compiled.bound
    by_reading: dict[str, list[str]] = {}
    for name, reading in spec.readings.items():
        by_reading.setdefault(reading, []).append(name)
    priors = prior_lines(compiled)
    width = max(len(name) for name, _, _ in priors)
    plan = compiled.planner.plan(Options())
    sections = {
        "Model": list(map(str, equations(layout))),
        "Names": [f"{reading}: {', '.join(names)}" for reading, names in by_reading.items()],
        "Priors": [f"{name:{width}} ~ {text}   ({source})" for name, text, source in priors],
        "Data": [*_data_lines(compiled), *compiled.data_notes] if bound else [],
        "Sampling": list(_sampling_lines(plan, compiled.planner.choice)),
        "Notes": list(spec.notes),
    }
    return "\n\n".join(
        f"{title}\n" + "\n".join(textwrap.indent(line, "  ") for line in lines)
        for title, lines in sections.items()
        if lines
    )


def _data_lines(compiled: Compiled) -> Iterator[str]:
    layout, spec, bound = compiled.layout, compiled.spec, compiled.with_table()
    sizes = [f"{layout.group_size(group):,} levels of {group.name}" for group in spec.groupings]
    if order := bound.rows.order:
        longest = counted(len(order.steps), "row")
        sizes.append(f"{counted(order.steps[0].size, 'sequence')} of up to {longest}")
    yield ", ".join([counted(bound.rows.size, "row"), *sizes])
    factors = {
        (n, f): None
        for n in spec.predictors
        for term in spec.all_terms(n)
        for f in term
        if f.has_levels
    }
    lines = []
    for name, factor in factors:
        levels = listing(map(label, layout.learned(name, factor) or ()))
        lines.append(
            "; ".join(filter(None, [f"{factor.data_name} has levels {levels}", factor.remark()]))
        )
    lines += [each.remark for own in layout.added.values() for each, _, _ in own if each.remark]
    yield from dict.fromkeys(lines)
    for dim in dict.fromkeys(dim for state in spec.states.values() for dim in state.dims):
        levels = listing(map(label, spec.dimensions[dim] or ["not yet known"]))
        yield f"States by {dim} have levels {levels}"
    if bound.lacking:
        yield f"The data has no {listing(bound.lacking)} yet: this model can simulate, but not fit."


def _sampling_lines(plan: Plan, choice: Choice) -> Iterator[str]:
    words = {"noncentered": "non-centered", "centered": "centered"}
    for block, form in plan.forms.items():
        labels = listing(effect.label for effect in plan.layout.block_effects(block))
        yield f"{labels} by {block.group.name}: {words.get(form.kind, 'adaptive')} ({form.reason})"
    if plan.geometry and (adapted := {*plan.geometry.scaled_names}):
        names = [v.name for v in plan.layout.variables if adapted & {*v.entries}]
        yield f"{listing(names)}: adaptive (in units of the posterior, given the prior's scale)"
    if plan.noncentered:
        names = [v.name for v in plan.layout.variables if v in plan.noncentered]
        yield f"{listing(names)}: non-centered (sampled in units of the prior)"
    for variable, place in plan.anchors.items():
        anchor = list(variable.entries)[place]
        yield f"{variable.name}: anchored at {anchor} (no response needs the lower ones)"
    if choice.is_fallback:
        yield "The coefficients are sampled as written: the posterior is too far from Gaussian."
    if accept := choice.target_accept:
        yield f"target_accept is {accept:g} unless you set it, to guard against divergences."
    if plan.collapse:
        yield f"Rows with the same predictors are merged, leaving {plan.collapse.first.size:,}."
