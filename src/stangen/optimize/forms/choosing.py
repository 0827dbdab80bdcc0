"""Tests the adapted forms against the posterior, and falls back on plainer ones where they fail.

Nothing here is timed or takes the fit's seed, so the choice is a fixed function of the data. The
constants are rounded from fits on stanli of `benchmarks/hard_models.py`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from stangen.ir.groups import Group
from stangen.optimize.forms.strain import level_uncertainty, strain, tail_strain
from stangen.optimize.forms.trial_draws import trial_draws
from stangen.optimize.pilot.approximation import Approximation, Pilot
from stangen.optimize.records import Choice, Form, Geometry

_MOST_UNKNOWNS = 400
"""The trial draws need dense matrices."""
_SOUND = 1.3
"""Up to this strain, a form is as good as the pilot says."""
_MOST_STALLING = 30.0
"""The most by which stalled chains are taken to multiply a form's cost."""
_PLAIN_BARS, _PLAIN_WARMUP = 1.7, 1.4
"""With as many steps, a plain bar gives fewer effective draws of its sds, and a plain program
warms up for longer."""
_CLEARLY, _BY_FAR = 1.5, 2.0
"""How much cheaper a fallback must seem; and one that may hide a funnel."""
_WELL_KNOWN = 0.25
"""Up to this `level_uncertainty`, the centered form has no funnel to hide."""
_CHEAP = 10.0
"""A gradient's price up to which stiff tails may get the smallest steps."""
_STIFF_TAILS = 1.5
"""Above this strain of the tails, a chain could stall in them."""
_AFFORDABLE = 3.0
"""How many times better than the plain form one must be, to take the smallest steps."""

_WHY = "the posterior is too far from Gaussian for the adaptive form to be faster"
_NONCENTERED, _CENTERED = Form("noncentered", _WHY), Form("centered", _WHY)

Forms = Mapping[Group, Form]


@dataclass(frozen=True, eq=False)
class _Tried:
    choice: Choice
    strain: float
    cost: float
    """Of an effective draw, in no unit."""


@np.errstate(all="ignore")
def choose(
    pilot: Pilot, found: Approximation, forms: Forms, derive: Callable[..., Geometry]
) -> Choice:
    """`forms` are the adapted ones. Where a bar's form is written, the others are not tested."""
    first = Choice(forms, derive(forms))
    if pilot.unknowns > _MOST_UNKNOWNS or len(forms) < len(pilot.groups):
        return first
    try:
        return _Trial(pilot, found, derive).best(first)
    except np.linalg.LinAlgError:  # too ill-conditioned to draw from
        return first


class _Trial:
    def __init__(self, pilot: Pilot, found: Approximation, derive: Callable[..., Geometry]) -> None:
        self._pilot, self._derive, self._drawn = pilot, derive, trial_draws(pilot, found)

    @cached_property
    def _tail_strain(self) -> float:
        return tail_strain(self._pilot, self._drawn)

    def best(self, first: Choice) -> Choice:
        adapted = self._lightest(self._given_shapes(self._tried(first)))
        if adapted.strain <= _SOUND:
            return replace(adapted.choice, target_accept=self._accept_for_tails(adapted))
        plain, partly = self._plain(adapted), self._partly_plain(adapted)
        is_mended = partly.strain <= _SOUND and partly.cost < plain.cost
        if _CLEARLY * plain.cost < adapted.cost and not is_mended:
            return plain.choice
        is_affordable = _AFFORDABLE * partly.cost < plain.cost
        return replace(partly.choice, target_accept=0.95 if is_affordable else 0.9)

    def _accept_for_tails(self, sound: _Tried) -> float | None:
        """Smaller steps, where a chain could stall far out."""
        forms = sound.choice.forms
        if self._price(forms) > _CHEAP:
            return 0.9 if self._tail_strain > _STIFF_TAILS else None
        if any(form.kind == "noiseless" for form in forms.values()):
            return 0.95  # its sd and the noise are on a ridge with a corner, which the pilot misses
        if self._tail_strain <= _STIFF_TAILS:
            return None
        if _AFFORDABLE * sound.cost < self._plain(sound).cost:
            return 0.95
        # With no bar, a gradient costs what a plain one does, and the short warm-up pays for this.
        return None if forms else 0.85

    def _given_shapes(self, best: _Tried) -> _Tried:
        """A family's own parameter may move the coefficients after all, as `ndt` does."""
        if best.strain <= _SOUND:
            return best
        forms, derive = best.choice.forms, partial(self._derive, given_shapes=True)
        tried = self._tried(Choice(forms, derive(forms)))
        if _CLEARLY * tried.cost >= best.cost:
            return best
        self._derive = derive
        return tried

    def _with(self, best: _Tried, group: Group, form: Form, margin: float) -> _Tried:
        """With one bar's form changed, if that is cheaper by the margin."""
        forms = {**best.choice.forms, group: form}
        if margin * self._price(forms) >= best.cost:
            return best
        tried = self._tried(Choice(forms, self._derive(forms)))
        return tried if margin * tried.cost < best.cost else best

    def _lightest(self, best: _Tried) -> _Tried:
        light = Form("adaptive", "to adapt it with the coefficients would cost more than it saves")
        for group in self._pilot.groups:
            if best.choice.forms[group].kind == "joint":
                best = self._with(best, group, light, _BY_FAR)
        return best

    def _partly_plain(self, best: _Tried) -> _Tried:
        """Bar by bar, with the coefficients still whitened."""
        for group in best.choice.forms:
            best = self._with(best, group, _NONCENTERED, 1.0)
            best = self._with(best, group, _CENTERED, _BY_FAR)
        return best

    def _plain(self, adapted: _Tried) -> _Tried:
        groups = adapted.choice.forms
        usual = self._tried(Choice(dict.fromkeys(groups, _NONCENTERED), is_fallback=True))
        if not groups:
            return usual
        other = self._tried(Choice(dict.fromkeys(groups, _CENTERED), is_fallback=True))
        doubt = max(level_uncertainty(self._pilot, self._drawn, group) for group in groups)
        margin = 1 / _CLEARLY if doubt <= _WELL_KNOWN else _BY_FAR
        return other if margin * other.cost < usual.cost else usual

    def _tried(self, choice: Choice) -> _Tried:
        forms, geometry = choice.forms, choice.geometry
        steps = unexpected = strain(self._pilot, self._drawn, forms, geometry)
        cost = self._price(forms) * steps
        if any(form.is_plain for form in forms.values()):
            cost *= _PLAIN_BARS
            if geometry:
                unexpected = strain(self._pilot, self._drawn, forms, geometry, adapted_only=True)
        if not geometry:
            return _Tried(choice, 1.0, cost * _PLAIN_WARMUP)
        # A plain form is about as stiff everywhere, and its step size suits that. An adapted one
        # is strained only away from the mode, where its chains then stall and diverge.
        # Its levels follow the coefficients along straight lines, so a bend drags them all along.
        felt = max(unexpected, self._tail_strain) if forms and unexpected > _SOUND else unexpected
        stalling = np.clip((felt / _SOUND) ** 4, 1, _MOST_STALLING)
        return _Tried(choice, unexpected, float(cost * stalling))

    def _price(self, forms: Forms) -> float:
        """Of a gradient, in about microseconds."""
        pilot, joint = self._pilot, 0
        price = 1 + 0.04 * sum(margin.count * margin.tally.rows.size for margin in pilot.margins)
        for group, form in forms.items():
            levels, effects = pilot.shapes[group]
            if form.kind == "joint":
                joint += levels * effects
            elif not form.is_plain:
                price += 2 + (0.3 + 0.03 * levels) * effects**2
        return price + (5 + 0.06 * (joint + len(pilot.coordinates.free)) ** 2 if joint else 0)
