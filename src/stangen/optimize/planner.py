"""Runs the passes that turn a model into a plan, and keeps the pilot that they share."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from stangen.binding.bound import Bound
from stangen.errors import StangenError, suggestion
from stangen.ir.arrays import Array
from stangen.ir.layout import Layout
from stangen.ir.spec import Block
from stangen.ir.variables import Parameters
from stangen.optimize import starts
from stangen.optimize.collapsing import collapse_rows
from stangen.optimize.correlations import SharedCorrelations, with_correlations
from stangen.optimize.forms.choosing import choose
from stangen.optimize.forms.geometry import choose_forms, derive_geometry
from stangen.optimize.forms.processes import adapt_process, adaptable, entries_of
from stangen.optimize.forms.scaled import adapt_scaled, scalable, scaled_sets
from stangen.optimize.latents import rough_moments, standardizable, with_held_moments
from stangen.optimize.modes.search import Mode, find_modes, unsearched
from stangen.optimize.pilot.approximation import Approximation, Pilot
from stangen.optimize.preparing import holding_pilot
from stangen.optimize.records import Choice, Form, Options, Plan, Strategy
from stangen.optimize.starts import with_scattered_shapes

_SPELLINGS = dict.fromkeys(("non-centered", "non_centered", "cholesky"), "noncentered")
_PARAMETERIZATIONS = ("auto", "centered", "noncentered")


def read_parameterization(name: str, layout: Layout) -> str:
    if name == "cholesky" and not any(map(layout.correlation, layout.spec.blocks)):
        raise StangenError(
            "parameterization 'cholesky' is for correlated group effects, and no bar here has any.",
            fix="Correlation belongs to the model, so the formula sets it: (1 + x | g)",
        )
    name = _SPELLINGS.get(name, name) if isinstance(name, str) else repr(name)
    if name not in _PARAMETERIZATIONS:
        fix = suggestion(name, _PARAMETERIZATIONS, "choices")
        raise StangenError(f"There is no parameterization '{name}'.", fix=fix)
    return name


class Planner:
    """`bound` is None if there is no data, or no outcome yet: the plan is then the plain one."""

    def __init__(
        self, layout: Layout, parameters: Parameters, bound: Bound | None, strategy: Strategy
    ) -> None:
        self.layout, self.parameters, self.bound = layout, parameters, bound
        self.parameterization = read_parameterization(strategy.parameterization, layout)
        if not isinstance(strategy.optimize, bool):
            cause = f"optimize cannot be {strategy.optimize!r}."
            raise StangenError(cause, fix="Give True or False.")
        self.strategy = replace(strategy, parameterization=self.parameterization)

    def plan(self, options: Options) -> Plan:
        plan = Plan(self.layout, self.parameters, self.bound, self._plain_forms, options)
        if self.parameterization != "centered":
            plan = replace(plan, noncentered=frozenset(scalable(self.layout, self.parameters)))
            plan = replace(plan, standardized=standardizable(self.layout.spec))
        if self.bound is None or not self.strategy.optimize:
            # Which values are parameters is settled here, and not in Stan.
            return replace(plan, is_textbook=not self.layout.spec.latents)
        if self.parameterization != "auto":
            return plan
        forms, geometry = self.choice.forms, self.choice.geometry
        adapted = set(geometry.scaled_names if geometry else ())
        # Generated quantities are wanted for each of the table's own rows.
        collapse = None if options.generate else collapse_rows(self.bound)
        if collapse and collapse.kind == "repeats" and options.priors_as_data:
            collapse = None  # whether outcomes repeat would change the text from fit to fit
        return replace(
            plan,
            forms={b: forms.get(b.group, form) for b, form in plan.forms.items()},
            geometry=geometry,
            noncentered=frozenset(v for v in plan.noncentered if adapted.isdisjoint(v.entries)),
            collapse=collapse,
            is_optimized=True,
        )

    @cached_property
    def _plain_forms(self) -> dict[Block, Form]:
        reason = "as asked"
        if self.parameterization == "auto":
            reason = "the plain form, with no estimate to adapt to"
        usual = Form("centered" if self.parameterization == "centered" else "noncentered", reason)
        forms = {}
        for block in self.layout.spec.blocks:
            sds = (sd for effect in self.layout.block_effects(block) for sd in effect.sds)
            if any(self.parameters[sd].constant == 0 for sd in sds):
                forms[block] = Form("noncentered", "an sd is fixed at 0")
            elif block.centered is not None:
                forms[block] = Form("centered" if block.centered else "noncentered", "as gr() asks")
            else:
                forms[block] = usual
        return forms

    @cached_property
    def _pilot_of_margins(self) -> Pilot:
        assert self.bound
        parameters = with_held_moments(self.bound, self.parameters)
        return holding_pilot(self.bound, parameters, refine=self.strategy.optimize)

    @cached_property
    def _searched(self) -> tuple[Pilot, list[Mode]]:
        pilot = self._pilot_of_margins
        modes = find_modes(pilot) if self.strategy.optimize else unsearched(pilot)
        return with_correlations(pilot, modes) if self.layout.spec.correlations else (pilot, modes)

    @property
    def pilot(self) -> Pilot:
        return self._searched[0] if self.layout.spec.correlations else self._pilot_of_margins

    @cached_property
    def modes(self) -> list[Mode]:
        return self._searched[1]

    @cached_property
    def approximation(self) -> Approximation | None:
        """None where no one Gaussian describes the posterior. The plain form is then used."""
        if any(parameter.prior is None for parameter in self.parameters.values()):
            return None
        # A group of uncertain membership has effects that are far from Gaussian.
        if any(outcome.by for outcome in self.layout.spec.scored) or not self.pilot.is_feasible:
            return None
        return self.modes[0].approximation if len(self.modes) == 1 else None

    @cached_property
    def choice(self) -> Choice:
        is_free = self.bound and self.strategy.optimize and self.parameterization == "auto"
        found, layout = self.approximation if is_free else None, self.layout
        if found is None:
            return Choice()
        free = [g for g in layout.spec.groups if all(b.centered is None for b in layout.blocks(g))]
        forms = choose_forms(self.pilot, found, free)
        sets = scaled_sets(layout, self.parameters)
        processes = adaptable(layout, self.parameters)
        sets += [entries_of(process, self.parameters) for process in processes]
        entries = [name for v in scalable(layout, self.parameters) for name in v.entries]
        entries += [parameter.name for own in sets for parameter in own]
        scaling = [other for name in entries for other in self.parameters[name].hyperparameters]
        try:
            scaled = adapt_scaled(self.pilot, found, sets)
            count, held = len(sets) - len(processes), self.pilot.coordinates.fixed
            own = zip(processes, scaled[count:], strict=False)
            scaled = (*scaled[:count], *(adapt_process(*o, self.parameters, held) for o in own))
            derive = partial(
                derive_geometry, self.pilot, found, kept_whole={*entries, *scaling}, scaled=scaled
            )
            if entries or layout.spec.latents:
                # The pilot has only stand-ins for these, so its density cannot test a form.
                return Choice(forms, derive(forms))
            return choose(self.pilot, found, forms, derive)
        except np.linalg.LinAlgError:
            return Choice()

    def starts(self, chains: int, seed: int, *, scatter: bool = True) -> list[dict[str, Array]]:
        """Chains take the modes in turn, so that a second one shows in R-hat."""
        taken = [self.modes[c % len(self.modes)] for c in range(chains)]
        if not scatter:
            return [self._correlated(self.pilot.values(mode.point), None) for mode in taken]
        streams = [np.random.default_rng([seed, chain]) for chain in range(chains)]
        points = [starts.scattered(self.pilot, *each) for each in zip(taken, streams, strict=True)]
        return [
            self._correlated(with_scattered_shapes(self.layout, self.parameters, point, rng), rng)
            for point, rng in zip(points, streams, strict=True)
        ]

    @cached_property
    def _shared_correlations(self) -> SharedCorrelations | None:
        if not (self.layout.copula and self.approximation):
            return None
        return SharedCorrelations.at(self.pilot.bound, self.pilot.values(self.approximation.point))

    def _correlated(
        self, point: dict[str, Array], rng: np.random.Generator | None
    ) -> dict[str, Array]:
        shared = self._shared_correlations
        return point | shared.start(rng) if shared else point

    @property
    def variances(self) -> Mapping[str, float]:
        if not self.approximation:
            return {}
        shared = self._shared_correlations.variances if self._shared_correlations else {}
        held = {name: variance for name, (_, variance) in rough_moments(self.pilot.bound).items()}
        return {**starts.variances(self.pilot, self.approximation), **held, **shared}
