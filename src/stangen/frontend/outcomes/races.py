"""Reads `race(...)`, and gives each level of the decision its racer."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from stangen.errors import Span, StangenError, counted, listing
from stangen.frontend.expressions import coding
from stangen.frontend.expressions.alignment import Dimensions, named_entries
from stangen.frontend.expressions.kinds import Kinds
from stangen.frontend.expressions.level_lists import LevelList, read_level_list
from stangen.frontend.syntax import tree
from stangen.ir import algebra, limits
from stangen.ir import expressions as ex
from stangen.ir.family import Family
from stangen.ir.outcomes import Component, Outcome
from stangen.ir.table import Level
from stangen.ir.writing import dims_text, label, written
from stangen.library.families import FAMILIES
from stangen.library.families.races import LEVEL, can_race, race_of

OPTIONS = ("ndt", "among")
EXAMPLE = "race(wald(v1, threshold=b), wald(v2, threshold=b), ndt=t0)"


def read_racers(call: tree.Call) -> tuple[list[tree.Call], LevelList | None]:
    """The racers' calls, and their list by level. There is none if one stands for all levels."""
    is_single = len(call.arguments) == 1 and call.keywords.keys() <= {*OPTIONS}
    if not (call.arguments or call.keywords.keys() - {*OPTIONS}):
        raise StangenError("race() has no racers.", call.span, f"Write {EXAMPLE}.")
    level_list = None if is_single else read_level_list(call, OPTIONS)
    if level_list and "among" in call.keywords:
        raise StangenError(
            "among= goes with one racer that stands for all the levels.",
            call.keywords["among"].span,
            "List its arguments instead:\n  race(wald(c(a=v1, b=v2, c=v3)), among=c(left, right))",
        )
    racers = []
    for node in level_list.entries if level_list else call.arguments:
        if not isinstance(node, tree.Call) or tree.is_call(node, "mixture", "race"):
            cause = "A racer is one family, with its arguments."
            raise StangenError(cause, node.span, f"Write {EXAMPLE}.")
        racers.append(node)
    _require_few(len(racers), call.span)
    return racers, level_list


def suffix(level_list: LevelList | None, place: int) -> str:
    """Of the parameters that a racer leaves out: `threshold2`, or `threshold_left`."""
    if level_list is None:
        return ""
    if level_list.labels and all(re.fullmatch(r"\w+", word) for word in level_list.labels):
        return f"_{level_list.labels[place]}"
    return str(place + 1)


def _require_few(count: int, span: Span | None) -> None:
    if count > limits.RACERS:
        cause = f"This race has {count:,} racers, and the limit is {limits.RACERS}."
        raise StangenError(cause, span, "Merge some levels of the decision.")


def require_racer(call: tree.Call, family: Family, given: Mapping[str, tree.Node]) -> None:
    for parameter in family.parameters:
        if parameter.below_outcome and parameter.name in given:
            start = "nothing" if family.support.lower == 0 else f"{parameter.name}=0"
            raise StangenError(
                "A race has one non-decision time, which all its racers share.",
                given[parameter.name].span,
                f"Give the racer {start} here, and write race(..., ndt=t0).",
            )
    if not can_race(family):
        able = [name for name, other in FAMILIES.items() if can_race(other)]
        raise StangenError(
            f"This {family.name} family cannot race. A racer has a CDF, and takes every positive "
            "time and no other.",
            call.span,
            f"Use {listing(able, most=20, last='or')}; or custom() with lower=0 and cdf=.",
        )


def race_component(racers: Sequence[Component], ndt: ex.Expr) -> Component:
    """Racers in the order of the decision's levels, unless each has its `LEVEL` as an argument."""
    first = racers[0].arguments
    shared = [n for n in first if all(racer.arguments.get(n) == first[n] for racer in racers)]
    family = race_of([r.family for r in racers], shared, has_levels=LEVEL in first)
    arguments = {
        key: component.arguments[name]
        for racer, component in zip(family.racers, racers, strict=True)
        for name, key in racer.names.items()
    }
    return Component(family, {**arguments, "ndt": ndt})


def listed_levels(
    decision: ex.Expr, level_lists: Sequence[LevelList], kinds: Kinds
) -> tuple[Level, ...] | None:
    """The decision's levels, if a race lists its racers."""
    name, column = written(decision), kinds.column(decision)
    if column and not kinds.is_settled:
        coding.refuse_no_answer(name, column, decision.span, codes_only=True)
    found = [tuple(level_list.with_column(name, column, kinds)) for level_list in level_lists]
    for levels, level_list in zip(found, level_lists, strict=True):
        if levels != found[0]:
            cause = f"These races do not have the same levels of '{name}'."
            raise StangenError(cause, level_list.call.span, "Give each a racer for every level.")
    return found[0] if found else None


def in_order(
    racers: list[Component], level_list: LevelList | None, decision: ex.Expr, kinds: Kinds
) -> list[Component]:
    """From the order of the text to that of the decision's levels."""
    if level_list is None:
        return racers
    value = decision.arguments[0] if isinstance(decision, ex.Coded) else decision
    levels = decision.levels if isinstance(decision, ex.Coded) else (0.0, 1.0)
    column = kinds.column(value)
    is_in_order = kinds.is_in_order(column)
    # Categories may be declared as 1, 0, though such a decision is not numbered again.
    listed = column.levels if column and {*column.levels} == {*levels} else levels
    entries = level_list.with_levels(
        written(value), listed, is_in_order=is_in_order, is_closed=True
    )
    places = {id(entry): place for place, entry in enumerate(level_list.entries)}
    return [racers[places[id(entries[level])]] for level in levels]


def require_levels(racer: Component, node: tree.Node) -> None:
    if not any(expr.dims for expr in racer.arguments.values()):
        raise StangenError(
            "This race has one racer, and none of its arguments has a value for each level.",
            node.span,
            f"List a racer for each level: {EXAMPLE}\nOr give one a vector: race(wald(beta*q))",
        )


def coded(decision: ex.Expr, levels: tuple[Level, ...] | None) -> ex.Expr:
    """Numbered from 0, as a diffusion process's boundaries are. 0 and 1 stay as they are."""
    if levels is None or {*levels} == {0, 1}:
        return decision
    return ex.Coded("decision", (decision,), levels, 0, span=decision.span)


def race_dimension(outcome: Outcome) -> str | None:
    """What the arguments run over, in a race whose one racer stands for all the levels."""
    races = [component for component in outcome.components if len(component.family.racers) == 1]
    found = {expr.dims for race in races for expr in race.arguments.values()} - {()}
    if len(found) > 1 or any(len(dims) > 1 for dims in found):
        raise StangenError(
            f"The racers of '{outcome.name}' must run over one index of one kind, and not over "
            f"{listing(sorted(map(dims_text, found)))}.",
            outcome.span,
            "For a state with two indices, read one row of it: wald(beta*q[cue])",
        )
    return next(iter(found))[0] if found else None


def settled_levels(outcome: Outcome) -> tuple[Level, ...] | None:
    """Those of the decision, unless they are to come from what its racers run over."""
    deciding = (c.family for c in outcome.components if "dec" in c.family.needs)
    return outcome.decision_levels if any(len(f.racers) != 1 for f in deciding) else None


def with_racers(outcome: Outcome, dimensions: Dimensions) -> Outcome:
    """Writes out a racer for each level, or for each offer, once the levels are known."""
    dimension = race_dimension(outcome)
    if not (dimension and (levels := dimensions[dimension])):
        return outcome
    _require_same_levels(outcome, levels)
    if settled_levels(outcome) is None:
        decision = coded(outcome.additions["dec"], levels)
        outcome = replace(outcome, additions={**outcome.additions, "dec": decision})
    if outcome.among:
        outcome = replace(outcome, among=replace(outcome.among, levels=outcome.decision_levels))
    components = (_written_out(c, outcome, dimensions) for c in outcome.components)
    return replace(outcome, components=tuple(components))


def _require_same_levels(outcome: Outcome, levels: tuple[Level, ...]) -> None:
    _require_few(len(outcome.among.offers if outcome.among else levels), outcome.span)
    if len(levels) < 2 or {*levels} != {*(settled_levels(outcome) or levels)}:
        raise StangenError(
            f"This race has {counted(len(levels), 'racer')}, for {listing(map(label, levels))}, "
            f"which does not suit '{outcome.decision}'.",
            outcome.span,
            "A decision has two levels or more, and each family of a mixture has the same. "
            "Declare them all by making the column a categorical.",
        )


def _written_out(component: Component, outcome: Outcome, dimensions: Dimensions) -> Component:
    if len(component.family.racers) != 1:
        return component
    (racer,), among = component.parts, outcome.among
    arguments = {name: among.restricted(e) if among else e for name, e in racer.arguments.items()}
    racers = []
    for place, level in enumerate(
        dimensions[among.slots] or () if among else outcome.decision_levels
    ):
        index = ex.Text(level) if isinstance(level, str) else ex.Number(level)
        own = {n: named_entries(ex.at_level(e, index), dimensions) for n, e in arguments.items()}
        if among:
            decision = algebra.subtract(among.numbers[place], ex.Number(1.0))
            own[LEVEL] = ex.call("ifelse", among.flags[place], decision, ex.Number(-1.0))
        racers.append(replace(racer, arguments=own))
    ndt = component.arguments["ndt"]
    race = race_component(racers, among.restricted(ndt) if among else ndt)
    return replace(race, weight=component.weight, one_racer=component)
