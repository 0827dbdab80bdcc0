"""Writes a whole program from a plan."""

import functools
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.layout import deviations_name
from stangen.ir.outcomes import Outcome
from stangen.library.stan_names import functions_of
from stangen.optimize.records import Plan
from stangen.stan import generated, latents, library
from stangen.stan.copula.correlations import write_roots
from stangen.stan.copula.layout import LATENT, LAYOUT, MARGINS
from stangen.stan.copula.term import copula_lines
from stangen.stan.formatting import WIDTH, comment, printed
from stangen.stan.inputs import Inputs
from stangen.stan.likelihood.chains import chain_lines
from stangen.stan.likelihood.margins import Margin
from stangen.stan.likelihood.outcomes import likelihood_lines
from stangen.stan.lowering import Lowering
from stangen.stan.parameters.adaptive import Adaptive
from stangen.stan.parameters.hierarchy import Hierarchy, declare_correlation
from stangen.stan.parameters.population import Population
from stangen.stan.parameters.predictors import lower_predictor
from stangen.stan.parameters.priors import write_priors
from stangen.stan.parameters.structures import write_structured
from stangen.stan.program import SECTIONS, Program, from_template
from stangen.stan.states import write_histories
from stangen.stan.textbook.columns import TextbookInputs
from stangen.stan.textbook.trials import write_trials
from stangen.stan.tree import Comment, Statement


@dataclass(frozen=True, eq=False)
class Rendered:
    """A finished program, with its data, and the maps between its variables and the results."""

    code: str
    plan: Plan
    program: Program

    @functools.cached_property
    def data(self) -> dict[str, Any]:
        values = {name: value() for name, value in self.program.data.items()}
        return {
            n: v.item() if isinstance(v, np.generic | np.ndarray) and not v.ndim else v
            for n, v in values.items()
        }

    @property
    def is_threaded(self) -> bool:
        """Whether its likelihood is split over threads."""
        return self.program.is_threaded

    def results(self, variables: Mapping[str, Array]) -> dict[str, Array]:
        """What the program saved, by result name. Each array starts with (chain, draw)."""
        values = {name: place.read(variables) for name, place in self.program.results.items()}
        for group, effects in self.plan.layout.effects.items():
            columns = [self.program.deviations[effect].read(variables) for effect in effects]
            values[deviations_name(group)] = np.stack(columns, axis=-1)
        return values | latents.unstandardized(self.plan, values)

    def start(self, point: Mapping[str, Array], rng: np.random.Generator | None) -> dict[str, Any]:
        """The `parameters` block's values, at or near a point given by result name."""
        return {sampled.name: sampled.start(point, rng) for sampled in self.program.sampled}

    def variances(self, by_name: Mapping[str, float]) -> Array:
        """A first guess for each unconstrained number, in Stan's order."""
        guesses = (guess for sampled in self.program.sampled for guess in sampled.unconstrained())
        return np.array([by_name.get(g, 1.0) if isinstance(g, str) else g for g in guesses])


def render(plan: Plan, header: str) -> Rendered:
    """`header` is the model text, which the program opens with."""
    generated.check_quantities(plan.options.generate)
    latents.check_program(plan)
    plan = _with_known_offers(plan)
    spec, program = plan.layout.spec, Program()
    if spec.copula:
        program.names.reserve(*(name for name, _, _ in (MARGINS, *LAYOUT, LATENT)))
    stems = (c.family.stan.stem for outcome in spec.scored for c in outcome.components)
    program.names.reserve(*functions_of(*stems))
    data, step_states = _mode(plan, program)
    inputs = data.inputs
    population = Population(inputs)
    hierarchy = Hierarchy(population)

    def write_states(lowering: Lowering, *, with_parameters: bool) -> None:
        reads = (part for part in spec.walk(spec.likelihood) if isinstance(part, ex.Read))
        stepped = (read for read in reads if not spec.is_lag_of_data(read))
        if own := [read for read in stepped if spec.needs_parameter(read) == with_parameters]:
            step_states(lowering, own)

    def fresh_margins() -> list[Margin]:
        """For one block, since Stan's local variables do not outlive it."""
        lowering = Lowering(inputs, [], data, functools.partial(lower_predictor, hierarchy))
        true_values = latents.write_values(lowering, population)
        write_states(lowering, with_parameters=True)
        program.add("true_values", *latents.density_lines(true_values))
        return [Margin(outcome, lowering, population) for outcome in spec.scored]

    for outcome in spec.scored:  # they open the data block, and so have first claim to their names
        if rows := inputs.opening_rows(outcome):
            Margin(outcome, data, population).observed(rows)
    for outcome in spec.scored:
        inputs.check_additions(outcome)
    hierarchy.write()
    write_structured(hierarchy)
    factor = None
    if correlation := plan.layout.copula:
        factor = declare_correlation(inputs, correlation, "rescor", ", ".join(spec.copula))
    if plan.geometry:
        Adaptive(hierarchy, plan.geometry).write()
    else:
        program.sections["transformed_parameters"][:0] = population.derived
    write_priors(population)

    write_states(data, with_parameters=False)
    margins = fresh_margins()
    by_name = {margin.outcome.name: margin for margin in margins}
    for name, margin in by_name.items():
        if name not in spec.copula and not margin.outcome.error:
            write = chain_lines if margin.outcome.chain else likelihood_lines
            program.add("likelihood", *write(margin))
    if joined := [by_name[name] for name in spec.copula]:
        program.add("likelihood", *copula_lines(joined, factor or write_roots(joined[0].lowering)))
    program.add("model", *margins[0].lowering.lines)
    if plan.options.generate:
        generated.write_quantities(fresh_margins(), factor)
    program.drop_unused_data()
    return Rendered(_text(plan, program, header), plan, program)


def _mode(plan: Plan, program: Program) -> tuple[Lowering, Callable[..., None]]:
    """What writes `transformed data`, and what steps the states."""
    if plan.is_textbook:
        inputs = TextbookInputs(plan, program)
        return inputs.data, functools.partial(write_trials, inputs)
    data = Lowering(Inputs(plan, program), program.sections["transformed_data"], None)
    return data, write_histories


def _joined(sections: dict[str, list[Statement]], *names: str) -> list[Statement]:
    """Those that have statements, each under its heading, with a blank line between them."""
    joined: list[Statement] = []
    for name in filter(sections.get, names):
        heading = [Comment(SECTIONS[name])] if SECTIONS[name] else []
        joined += [Comment(), *heading, *sections[name]]
    return joined[1:]


def _optimizations(plan: Plan) -> list[str]:
    """What sets a program apart from the textbook's."""
    if plan.is_textbook or (plan.layout.spec.latents and not plan.is_optimized):
        return []
    spec = plan.layout.spec
    done = {
        "precomputed data": True,
        "merged rows": plan.collapse,
        "rescaled parameters": plan.geometry or plan.anchors,
        "vectorized states": spec.reads_state(*spec.likelihood),
        "hidden states in pairs of rows": any(outcome.chain for outcome in spec.scored),
    }
    return [words for words, is_done in done.items() if is_done]


def _text(plan: Plan, program: Program, header: str) -> str:
    sections = program.sections
    blocks = {
        "data": _joined(sections, "data", "prior_data", "tuning_data"),
        "transformed data": sections["transformed_data"],
        "parameters": sections["parameters"],
        "transformed parameters": _joined(sections, "cutpoints", "transformed_parameters"),
        "model": _joined(
            sections, "model", "priors", "default_priors", "hierarchy", "true_values", "likelihood"
        ),
        "generated quantities": sections["generated_quantities"],
    }
    laid = {name: printed(lines) for name, lines in blocks.items() if lines}
    families = [part.family for each in plan.layout.spec.scored for part in each.components]
    used = "\n".join([*program.functions, *(line for lines in laid.values() for line in lines)])
    shared = library.definitions(used, families, is_optimized=plan.is_optimized)
    notes = [comment(note) for note in plan.layout.spec.notes]
    return from_template(
        "program.stan.jinja",
        model=[comment(line) for line in header.split("\n")],
        notes=[line for note in notes for line in textwrap.wrap(note, WIDTH - 3)],
        optimizations=_optimizations(plan),
        functions=[*shared, *program.functions],
        blocks=laid,
    ).text


def _with_known_offers(plan: Plan) -> Plan:
    """The plan, without tests of whether an offer is empty where the table always says the same.

    Without a table, no offer is empty.
    """
    spec, bound = plan.layout.spec, plan.bound

    def known(flag: ex.Expr, outcome: Outcome) -> ex.Expr:
        found = {*bound.scope().by_row(flag)[bound.counted[outcome.name]]} if bound else {1.0}
        return ex.Number(float(found.pop())) if len(found) == 1 else flag

    outcomes = tuple(
        o.offering(replace(o.among, flags=tuple(known(flag, o) for flag in o.among.flags)))
        if o.among and not (o.is_task or o.decision)
        else o
        for o in spec.outcomes
    )
    if not any(outcome.among for outcome in spec.scored):
        return plan
    return replace(plan, layout=replace(plan.layout, spec=replace(spec, outcomes=outcomes)))
