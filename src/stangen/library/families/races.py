"""Races: independent times, of which the shortest is the response and says the decision.

A race is a family that is made from its racers' records. Decisions are numbered from 0.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.family import Distribution, Family, FamilyParameter, Formulas, Racer, StanForms
from stangen.ir.symbols import Argument, Symbol, as_symbol, fn, named, symbols, y
from stangen.library.distributions.decisions import Deciding
from stangen.library.distributions.point_masses import distribution_of
from stangen.library.distributions.race_integrals import Racers, moments
from stangen.library.distributions.samplers import Shape
from stangen.library.families.parts import NDT, POSITIVES, integer_dec
from stangen.library.special import Tails

LEVEL = "its level"
"""A racer's further argument where the data says who runs: its decision, or -1 if it sits out."""
RACE = Family("race", POSITIVES, (NDT,), Formulas(y, y, y), StanForms(""), needs=("dec",))
"""What is known of any race before its racers are."""

_Arguments = Mapping[str, Symbol]
"""A racer's values, by the names in its own formulas."""


def can_race(family: Family) -> bool:
    """It has a CDF, and its times run from 0 up with no end."""
    support, formulas = family.support, family.formulas
    is_time = (support.kind, support.lower, support.upper) == ("real", 0, np.inf)
    is_plain = not (support.atoms or formulas.lower or formulas.upper or family.needs)
    return is_time and is_plain and family.has_cdf


def unshifted(family: Family) -> Family:
    """Its record as a racer, which leaves any non-decision time to the race."""
    kept = tuple(parameter for parameter in family.parameters if not parameter.below_outcome)
    return replace(family, parameters=kept, formulas=replace(family.formulas, shift=None))


def race_of(families: Sequence[Family], shared: Collection[str], *, has_levels: bool) -> Family:
    """A parameter is numbered by its racer, unless all are of one family and it is `shared`."""
    is_alike = all(family == families[0] for family in families)
    # A written density may call a parameter v_1, which is also what the first racer's v becomes.
    numbered = {f"{p.name}_{k}" for k, each in enumerate(families, 1) for p in each.parameters}
    shared = {*shared} - numbered
    racers, parameters = [], {}
    for number, family in enumerate(families, 1):
        names = {}
        for parameter in family.parameters:
            is_shared = is_alike and parameter.name in shared
            name = names[parameter.name] = parameter.name + ("" if is_shared else f"_{number}")
            parameters[name] = replace(parameter, name=name)
        if has_levels:
            name = names[LEVEL] = f"racer_{number}_level"
            parameters[name] = FamilyParameter(name, "decision that a racer gives", ())
        racers.append(Racer(family, names))
    stem = "_".join(family.stan.stem for family in families)
    if is_alike:
        own = [p.name for p in families[0].parameters if p.name not in shared]
        stem = "_".join([str(len(families)), families[0].stan.stem, *(own and ["by", *own])])
    return replace(
        RACE,
        parameters=(*parameters.values(), NDT),
        formulas=_formulas(racers, is_alike=is_alike),
        stan=StanForms(f"race_of_{stem}{'_on_offer' if has_levels else ''}"),
        numpy=Race,
        transform="log" if any(family.transform == "log" for family in families) else "identity",
        has_heavy_tail=True,
        racers=tuple(racers),
    )


def _formulas(racers: list[Racer], *, is_alike: bool) -> Formulas:
    arguments = [_arguments(racer) for racer in racers]
    below, above = list[Symbol](), list[Symbol]()
    for number, (racer, own) in enumerate(zip(racers, arguments, strict=True), 1):
        formulas = racer.family.formulas
        arrival = _at(formulas.log_cdf, own, f"racer_{number}")
        # A racer that sits out adds a finite nothing, which keeps the gradient of the sum.
        arrival = arrival + -1e300 * (1 - _runs(own)) if LEVEL in own else arrival
        below.append(sum(above, arrival))
        above.append(
            named(f"racer_{number}_log_left", _survival(racer.family, own, f"racer_{number}"))
        )
    decision = named("decision", fn.to_vector(integer_dec))
    wins = [
        named(
            f"racer_{place + 1}_wins", 1 - fn.is_positive(fn.abs(decision - own.get(LEVEL, place)))
        )
        for place, own in enumerate(arguments)
    ]
    if is_alike:
        terms = _by_role(racers[0].family, arguments, wins)
    else:
        terms = [
            fn.times_log(won, _at(racer.family.formulas.log_density, own, f"racer_{place + 1}"))
            + fn.times_log(1 - won, above[place])
            for place, (racer, own, won) in enumerate(zip(racers, arguments, wins, strict=True))
        ]
    return Formulas(
        log_density=_total(terms),
        # The first to have arrived, in the order of the list: a sum with nothing to cancel.
        log_cdf=reduce(fn.log_sum_exp, below),
        log_ccdf=_total(above),
        shift=symbols(NDT.name)[0],
        log_never=_never(racers, arguments),
    )


def _never(racers: list[Racer], arguments: list[_Arguments]) -> Symbol | None:
    if not all(racer.family.formulas.log_never for racer in racers):
        return None
    each = []
    for number, (racer, own) in enumerate(zip(racers, arguments, strict=True), 1):
        never = _at(racer.family.formulas.log_never, own, f"racer_{number}")
        each.append(_runs(own) * never if LEVEL in own else never)
    return _total(each)


def _by_role(family: Family, racers: list[_Arguments], wins: list[Symbol]) -> list[Symbol]:
    """Each row takes its winner's density and its losers' tails, and computes no others."""

    def chosen(role: str, masks: Sequence[Symbol], among: list[_Arguments]) -> _Arguments:
        found = {}
        for name, first in among[0].items():
            values = [own[name] for own in among]
            mixed = _total([mask * value for mask, value in zip(masks, values, strict=True)])
            term = f"{role}_{'level' if name == LEVEL else name}"
            found[name] = first if len({*values}) == 1 else named(term, mixed)
        return found

    terms = [_at(family.formulas.log_density, chosen("winner", wins, racers), "winner")]
    passed = as_symbol(0)
    for place in range(1, len(racers)):
        role = f"loser_{place}" if len(racers) > 2 else "loser"
        passed = named(f"won_by_{place}", passed + wins[place - 1])
        loser = chosen(role, [1 - passed, passed], racers[place - 1 : place + 1])
        terms.append(_survival(family, loser, role))
    return terms


def _total(terms: Sequence[Symbol]) -> Symbol:
    return sum(terms[1:], terms[0])


def _arguments(racer: Racer) -> _Arguments:
    names = {
        p.stan_name: replace(p, name=racer.names[p.name]).stan_name for p in racer.family.parameters
    }
    names |= {LEVEL: racer.names[LEVEL]} if LEVEL in racer.names else {}
    return dict(zip(names, symbols(*names.values()), strict=True))


def _runs(arguments: _Arguments) -> Symbol:
    return fn.is_positive(arguments[LEVEL] + 1)


def _survival(family: Family, arguments: _Arguments, suffix: str) -> Symbol:
    left = _at(family.formulas.log_ccdf, arguments, suffix)
    return fn.times_log(_runs(arguments), left) if LEVEL in arguments else left


def _at(formula: Symbol | None, arguments: _Arguments, suffix: str) -> Symbol:
    """A racer's formula at these arguments, with names of its own for its terms."""

    def renamed(part: ex.Expr) -> ex.Expr | None:
        if isinstance(part, Argument) and part.name in arguments:
            return arguments[part.name].expr
        if isinstance(part, ex.Defined):
            term = ex.rewritten(part.arguments[0], renamed)
            return replace(part, name=f"{part.name}_of_{suffix}", arguments=(term,))
        return None

    assert formula
    return Symbol(ex.rewritten(formula.expr, renamed))


class Race(Deciding):
    @cached_property
    def _all_racers(self) -> Racers:
        names = [parameter.name for parameter in self.family.parameters if parameter != NDT]
        return Racers(self._racers, {name: self.arguments[name] for name in names})

    def _racers(self, arguments: Mapping[str, Array]) -> list[tuple[Distribution, Array]]:
        """Each one's distribution, and the decision that it gives."""
        found = []
        for place, racer in enumerate(self.family.racers):
            own = {name: arguments[key] for name, key in racer.names.items()}
            level = own.pop(LEVEL, np.array(float(place)))
            found.append((distribution_of(racer.family, **own), level))
        return found

    def log_density(self, y: Array) -> Array:
        """Of the time and the decision together or, if `dec` is None, of the time alone."""
        if self.arguments["dec"] is None:
            return np.asarray(np.logaddexp.reduce(self._all_racers.log_wins(y - self._shift)))
        return np.where(self._is_possible, super().log_density(y), -np.inf)

    @property
    def _is_possible(self) -> Array:
        gives = [level == self.arguments["dec"] for _, level in self._racers(self.arguments)]
        return np.asarray(reduce(np.logical_or, gives) | np.isnan(self.arguments["dec"]))

    def log_decided_tails(self, y: Array) -> Tails:
        below, above = (
            np.where(self._is_possible, x, -np.inf) for x in super().log_decided_tails(y)
        )
        return below, above

    def decision_probabilities(self, count: int) -> list[Array]:
        """They add up to less than 1 if it may be that nobody wins."""
        wins, levels = moments(self._all_racers, 0), [x for _, x in self._racers(self.arguments)]
        return [
            np.asarray(sum(p * (level == k) for p, level in zip(wins, levels, strict=True)))
            for k in range(count)
        ]

    def mean(self) -> Array:
        return np.asarray(self._shift + self._mean_time)

    @cached_property
    def _mean_time(self) -> Array:
        return np.asarray(moments(self._all_racers, 1).sum(axis=0))

    @np.errstate(all="ignore")
    def variance(self) -> Array:
        square = moments(self._all_racers, 2).sum(axis=0)
        return np.where(np.isinf(square), np.inf, square - self._mean_time**2)

    def draw_with_decision(self, rng: np.random.Generator, shape: Shape) -> tuple[Array, Array]:
        """Where nobody wins, the time is infinite and the decision NaN."""
        time, decision = np.full(shape, np.inf), np.full(shape, np.nan)
        for distribution, level in self._racers(self.arguments):
            own = np.where(level < 0, np.inf, distribution.draw(rng, shape))
            time, decision = np.minimum(time, own), np.where(own < time, level, decision)
        return self._shift + time, np.where(np.isnan(time), np.nan, decision)
