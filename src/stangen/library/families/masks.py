"""A family's formulas for Stan, extended past the edges of its support.

A branch on each row is slow, so rows are selected by masks of 0 and 1. A row off the support is
given a harmless stand-in, which keeps every gradient finite. Adding log(mask) then gives -inf.
"""

import math

from stangen.ir.expressions import Call
from stangen.ir.family import Family
from stangen.ir.symbols import Symbol, as_symbol, fn, is_one, is_zero, named, y, y_end
from stangen.library.families.parts import integer_y

_ZERO, _ALL = as_symbol(0), as_symbol(1)


def masked_forms(family: Family, *, is_inside: bool = False) -> dict[str, Symbol]:
    """The value of each of the family's Stan functions, by the end of its name.

    Stan forbids a vector function whose name ends in `_cdf`, hence `logcdf`. `is_inside` promises
    that every outcome lies strictly between the ends of the support.
    """
    if family.of_one_column:
        # Only the data is ever scored, and that is checked.
        return {"log_density": family.formulas.log_density}
    masks, formulas = _Masks(family, is_inside=is_inside), family.formulas
    forms = {"log_density": masks.log_density()}
    if formulas.log_cdf and formulas.log_ccdf:
        below, above = (masks.at(masks.inside, f) for f in (formulas.log_cdf, formulas.log_ccdf))
        log_cdf = masks.short * below + fn.log(masks.past)
        log_ccdf = masks.past * above + fn.log(masks.short)
        score = fn.normal_score(below, above)
        if formulas.log_share:
            below, above, score = masks.tails_with_atoms(log_cdf, log_ccdf)
            log_cdf = masks.short * below + fn.log(masks.from_zero)
            log_ccdf = masks.from_zero * above + fn.log(masks.short)
        score = masks.at(_ALL, formulas.score) if formulas.score else score
        forms |= {"logcdf": log_cdf, "logccdf": log_ccdf, "score": score}
    if formulas.log_between:
        ends = {y: masks.value, y_end: named("latest", y_end - (formulas.shift or 0))}
        forms["logbetween"] = formulas.log_between.substituted(ends, keep_names=True)
    return forms


class _Masks:
    """`past` is 1 where the CDF is above 0, and `short` where it is below 1, atoms aside."""

    def __init__(self, family: Family, *, is_inside: bool) -> None:
        self.family, self.formulas, support = family, family.formulas, family.support
        self.lower = lower = self.formulas.lower or _finite(support.lower)
        self.upper = upper = self.formulas.upper or _finite(support.upper)
        self.outcome = named("k", fn.to_vector(integer_y)) if support.is_discrete else y
        self.value = value = named("elapsed", self.outcome - (self.formulas.shift or 0))
        self.past = self.short = self.inside = self.from_zero = self.over_zero = _ALL
        if is_inside:
            return
        if lower and support.is_discrete:
            self.past = named("past", fn.is_positive(value + (1 - lower)))
        elif lower:
            is_above = fn.is_above_zero if lower == _ZERO else fn.is_positive
            self.past = named("past", is_above(value - lower))
        if upper:
            self.short = named("short", fn.is_positive(upper - value))
        self.inside = named("inside", self.past * self.short)
        self.from_zero = named("from_zero", 1 - fn.is_above_zero(-self.outcome))
        self.over_zero = fn.is_above_zero(self.outcome)

    def at(self, mask: Symbol, formula: Symbol) -> Symbol:
        """The formula at the outcome where the mask is 1, and elsewhere at a stand-in."""
        if self.lower and self.family.support.is_discrete:
            stand_in = self.lower
        elif self.lower:
            stand_in = 0.5 * (self.lower + self.upper) if self.upper else self.lower + 1
        else:
            stand_in = self.upper - 1 if self.upper else _ALL
        x = named("x", mask * self.value + (1 - mask) * stand_in)
        return formula.substituted({y: x}, keep_names=True)

    def _possible(self) -> Symbol:
        """1 where the density is above 0, atoms aside."""
        has_lower, has_upper = map(self.family.is_closed, ("lower", "upper"))
        if not (has_lower or has_upper):
            return self.inside
        if self.family.support.kind not in ("real", "count"):
            return _ALL  # The data holds no other levels.
        is_plain_count = self.family.support.is_discrete and self.lower == _ZERO
        over = self.value - self.lower if self.lower and has_lower and not is_plain_count else None
        under = self.upper - self.value if self.upper and has_upper else None
        room = over * under if over and under else over or under
        open_side = self.past if not has_lower else self.short if not has_upper else _ALL
        return named("possible", open_side * (1 - fn.is_positive(-room))) if room else open_side

    def log_density(self) -> Symbol:
        formulas, support, possible = self.formulas, self.family.support, self._possible()
        rest = self.at(possible, formulas.log_density)
        if not formulas.log_share:
            return rest + fn.log(possible)
        rest = named("log_density", rest)
        at_zero = named("is_zero", self.from_zero - self.over_zero)
        if support.is_discrete and not formulas.lower:
            # The rest can give 0 too.
            log_extra = named("log_extra", fn.log(at_zero) + formulas.log_share_at(zero=1))
            return fn.log_sum_exp(log_extra, formulas.log_share_at() + rest) + fn.log(possible)
        at_one = _ZERO
        if 1 in support.atoms and self.short != _ALL:
            at_one = named("is_one", 1 - self.short - fn.is_positive(self.outcome - 1))
        share = formulas.log_share.substituted({is_zero: at_zero, is_one: at_one}, keep_names=True)
        share = formulas.log_share_at() if at_zero == at_one == _ZERO else share
        return named("log_share", share) + possible * rest + fn.log(possible + at_zero + at_one)

    def tails_with_atoms(self, log_cdf: Symbol, log_ccdf: Symbol) -> tuple[Symbol, Symbol, Symbol]:
        """Both log tails and the score, from the tails of the rest.

        They hold from 0 to just short of the upper end.
        """
        share = self.formulas.log_share_at
        if 1 not in self.family.support.atoms:
            log_rest = named("log_rest", share())
            below = fn.log_sum_exp(share(zero=1), log_rest + named("rest_below", log_cdf))
            below = named("log_below", below)
            above = named("log_above", log_rest + named("rest_above", log_ccdf))
            return below, above, fn.normal_score(below, above)
        # An atom keeps each tail from underflow, so the sums need no logs.
        assert self.formulas.tails
        tails, p_rest = self.at(self.inside, self.formulas.tails), named("p_rest", _exp(share()))
        below = named("rest_below", self.inside * fn.first(tails) + (1 - self.short))
        above = named("rest_above", self.inside * fn.second(tails) + (1 - self.past))
        below = named("below", named("p_zero", _exp(share(zero=1))) + p_rest * below)
        above = named("above", named("p_one", _exp(share(one=1))) + p_rest * above)
        return fn.log(below), fn.log(above), fn.score_of_shares(below, above)


def _exp(log_p: Symbol) -> Symbol:
    """A probability, without the logs of its factors."""
    match log_p.expr:
        case Call("+", (left, right)):
            return _exp(Symbol(left)) * _exp(Symbol(right))
        case Call("log_inv_logit", (logit,)):
            return fn.inv_logit(Symbol(logit))
    return fn.exp(log_p)


def _finite(edge: float) -> Symbol | None:
    return as_symbol(edge) if math.isfinite(edge) else None
