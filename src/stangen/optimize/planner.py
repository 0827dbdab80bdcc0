"""Runs the passes that turn a model into a plan, and keeps the pilot that they share."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from stangen.binding.bound import Bound
from stangen.errors import StangenError, suggestion
from stangen.ir.arrays import Array
from stangen.ir.layout import Layout
from stangen.ir.spec import Block
from stangen.ir.variables import Parameters, Variable
from stangen.optimize.collapsing import collapse_rows
from stangen.optimize.correlations import SharedCorrelations, with_correlations
from stangen.optimize.forms.choosing import choose
from stangen.optimize.forms.cutpoints import anchors
from stangen.optimize.forms.geometry import adapt_scales, choose_forms, derive_geometry
from stangen.optimize.forms.scaled import scalable
from stangen.optimize.latents import standardizable
from stangen.optimize.modes.search import Mode, find_modes, unsearched
from stangen.optimize.pilot.approximation import Approximation, Pilot
from stangen.optimize.preparing import prepared_pilot
from stangen.optimize.records import Choice, Form, Options, Plan, Strategy
from stangen.optimize.starts import chain_start, first_variances

_SPELLINGS = dict.fromkeys(("non-centered", "non_centered", "cholesky"), "noncentered")
_PARAMETERIZATIONS = ("auto", "centered", "noncentered")


def _read_parameterization(name: str, layout: Layout) -> str:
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
        self.parameterization = _read_parameterization(strategy.parameterization, layout)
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
            anchors=self._anchors,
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
        return prepared_pilot(self.bound, self.parameters, refine=self.strategy.optimize)

    @cached_property
    def _searched(self) -> tuple[Pilot, list[Mode]]:
        pilot = self._pilot_of_margins
        modes = find_modes(pilot) if self.strategy.optimize else unsearched(pilot)
        return with_correlations(pilot, modes) if self.layout.spec.correlations else (pilot, modes)

    @property
    def pilot(self) -> Pilot:
        """Correlations with formulas join it at the margins' mode, so only they need a search."""
        return self._searched[0] if self.layout.spec.correlations else self._pilot_of_margins

    @cached_property
    def modes(self) -> list[Mode]:
        return self._searched[1]

    @property
    def _has_priors(self) -> bool:
        return all(parameter.prior for parameter in self.parameters.values())

    @cached_property
    def approximation(self) -> Approximation | None:
        """None where no one Gaussian describes the posterior. The plain form is then used."""
        if not self._has_priors:
            return None
        # A group of uncertain membership has effects that are far from Gaussian.
        if any(outcome.by for outcome in self.layout.spec.scored) or not self.pilot.is_feasible:
            return None
        return self.modes[0].approximation if len(self.modes) == 1 else None

    @property
    def _is_adapted(self) -> bool:
        return bool(self.bound) and self.strategy.optimize and self.parameterization == "auto"

    @cached_property
    def choice(self) -> Choice:
        """The forms that `auto` adapts to the pilot. Empty where the plain ones stand."""
        found, layout = self.approximation if self._is_adapted else None, self.layout
        if found is None:
            return Choice()
        free = [g for g in layout.spec.groups if all(b.centered is None for b in layout.blocks(g))]
        forms = choose_forms(self.pilot, found, free)
        try:
            scaled, kept_whole = adapt_scales(self.pilot, found, self.parameters)
            derive = partial(derive_geometry, self.pilot, found, kept_whole, scaled)
            if kept_whole or layout.spec.latents:
                # The pilot has only stand-ins for these, so its density cannot test a form.
                return Choice(forms, derive(forms))
            return choose(self.pilot, found, forms, derive)
        except np.linalg.LinAlgError:
            return Choice()

    @cached_property
    def _anchors(self) -> dict[Variable, int]:
        if not (self._is_adapted and self._has_priors and self.layout.constrained("ordered")):
            return {}
        return anchors(self.pilot, self.modes[0].point)

    def starts(self, chains: int, seed: int, *, scatter: bool = True) -> list[dict[str, Array]]:
        """Chains take the modes in turn, so that a second one shows in R-hat."""
        found = []
        for chain in range(chains):
            mode, shared = self.modes[chain % len(self.modes)], self._shared_correlations
            rng = np.random.default_rng([seed, chain]) if scatter else None
            found.append(chain_start(self.pilot, self.parameters, mode, shared, rng))
        return found

    @property
    def variances(self) -> dict[str, float]:
        """The first guess at the sampler's metric, by result name."""
        if not self.approximation:
            return {}
        shared = self._shared_correlations
        return first_variances(self.pilot, self.approximation, shared, self._anchors)

    @cached_property
    def _shared_correlations(self) -> SharedCorrelations | None:
        if not (self.layout.copula and self.approximation):
            return None
        return SharedCorrelations.at(self.pilot.bound, self.pilot.values(self.approximation.point))
