"""Problems of the model, and not of the sampler, that only a fit's draws can show."""

from collections.abc import Iterator

import numpy as np

from stangen.binding.bound import Bound
from stangen.errors import listing
from stangen.ir.arrays import Array
from stangen.ir.layout import Layout
from stangen.ir.margins import MarginRows
from stangen.ir.outcomes import Component, Outcome
from stangen.ir.spec import Spec
from stangen.library.distributions.decided_tails import STAN_NODES
from stangen.library.distributions.decisions import Deciding
from stangen.library.terms.gaussian_process import Process, processes_of
from stangen.library.terms.process_forms import Hilbert
from stangen.numeric.likelihood import component_distribution
from stangen.numeric.rows import Values
from stangen.numeric.scope import Scope
from stangen.numeric.states import TableScope

_UNSUITED_DRAWS = 0.25
"""The share of the draws that may be too short for a basis, or too long."""
_SHORTER, _LONGER = 1.3, 2
"""Margins, since a basis that does not suit also holds the length scale back."""
_QUADRATURE_DRAWS, _QUADRATURE_ROWS = 5, 300
_QUADRATURE_ERROR = 0.01
"""In the log of a tail."""
_EXPLOSIVE_DRAWS = 0.05


def unsuitable_bases(layout: Layout, values: Values) -> Iterator[str]:
    """Approximate Gaussian processes whose basis does not suit the fitted length scale.

    There is one problem for each term, since its levels share `k` and `c`.
    """
    terms: dict[object, list[tuple[Process, Hilbert]]] = {}
    for process in processes_of(layout):
        if isinstance(process.form, Hilbert):
            key = (process.predictor, process.factor.key(process.factor.name))
            terms.setdefault(key, []).append((process, process.form))
    for levels in terms.values():
        faults = [fault for p, form in levels if (fault := _basis_problem(p, form, values))]
        if not faults:
            continue
        wanted = []
        for process, form in levels:
            low, high = np.quantile(values[process.length], [0.05, 0.75])
            wanted.append(form.suiting(low / _SHORTER, high * _LONGER))
        c = max(c for _, c in wanted)
        k = max(int(np.ceil(k * c / own)) for k, own in wanted)
        others = f" So it is for {len(faults) - 1} more of its levels." if faults[1:] else ""
        largest, _ = max(levels, key=lambda level: level[1].spread.count)
        yield f"{faults[0]}{others} {largest.advice(k, c)}"


def _basis_problem(process: Process, form: Hilbert, values: Values) -> str:
    length = values[process.length]
    basis = f"The basis of {process.name} (k={form.k}, c={form.c:g})"
    if (share := np.mean(length < form.shortest)) > _UNSUITED_DRAWS:
        return (
            f"{basis} is too coarse: it suits a length scale down to {form.shortest:.2g}, and "
            f"{share:.0%} of the draws of {process.length} are shorter. The curve may be too "
            "smooth."
        )
    if (share := np.mean(length > form.longest)) > _UNSUITED_DRAWS:
        return (
            f"{basis} is too narrow: it suits a length scale up to {form.longest:.2g}, and "
            f"{share:.0%} of the draws of {process.length} are longer. It holds the length scale "
            "back, and the curve and its intervals may be wrong, most of all at the data's ends "
            "and beyond."
        )
    return ""


def rough_quadratures(bound: Bound, values: Values) -> Iterator[str]:
    """Races in a copula whose scores the program's fixed quadrature gets wrong."""
    spec = bound.layout.spec
    for outcome in map(spec.outcome, spec.copula):
        for component in outcome.components:
            if "dec" not in component.family.needs or component.family.formulas.decided:
                continue
            few = {name: x[:: max(1, len(x) // _QUADRATURE_DRAWS)] for name, x in values.items()}
            at = np.flatnonzero(bound.weights(outcome) > 0)
            at = at[:: 1 + at.size // _QUADRATURE_ROWS]
            scope = TableScope(bound.layout, bound.rows, few).subset(at)
            if (error := _largest_error(scope, outcome, component)) > _QUADRATURE_ERROR:
                yield (
                    f"The copula needs the CDF of '{outcome.name}' given its decision, and the "
                    f"quadrature for that is off by up to {error:.2g} in a log probability. The "
                    "racers' times have an edge that is too sharp for it, or several peaks, so the "
                    f"correlations may be biased. Use smoother racers, or leave '{outcome.name}' "
                    "out of the copula."
                )


@np.errstate(all="ignore")
def _largest_error(scope: Scope, outcome: Outcome, component: Component) -> float:
    """Beside a rule that adapts; and over all decisions, beside the time's own CDF."""
    y, errors, total = scope.value(outcome.response), [], np.array(-np.inf)
    for decision, is_offered in MarginRows(outcome).decisions():
        joint = component_distribution(scope, outcome, component, decided=scope.value(decision))
        assert isinstance(joint, Deciding)
        exact, fixed = joint.log_decided_tails(y), joint.with_nodes(STAN_NODES).log_decided_tails(y)
        # A decision that was not made on the row is used only if the time is censored.
        is_unused = np.abs(scope.value(decision) - scope.value(outcome.additions["dec"])) > 0
        errors += [np.where(is_unused, 0, a - b) for a, b in zip(exact, fixed, strict=True)]
        total = np.logaddexp(total, fixed[0] + np.log(scope.value(is_offered)))
    errors.append(total - joint.log_cdf(y))
    return max(float(np.abs(x).max(initial=0, where=np.isfinite(x))) for x in errors)


def unsettled_residuals(spec: Spec, values: Values) -> Iterator[str]:
    """Those of `ar` that are not stationary, and of `ma` that are not invertible."""
    for residuals in (outcome.residuals for outcome in spec.scored if outcome.residuals):
        for names, sign, word in (
            (residuals.ar, 1, "stationary"),
            (residuals.ma, -1, "invertible"),
        ):
            draws = np.array([sign * values[name] for name in names]).T
            if names and (share := np.mean(_largest_root(draws) >= 1)) > _EXPLOSIVE_DRAWS:
                yield (
                    f"In {share:.0%} of the draws, {listing(names)} are not {word}, so forecasts "
                    "may grow without bound. Try a trend in the formula, or a lower order."
                )


def _largest_root(coefficients: Array) -> Array:
    """For each draw, how fast the recursion with these coefficients grows."""
    draws, order = coefficients.shape
    companion = np.tile(np.eye(order, k=-1), (draws, 1, 1))
    companion[:, 0] = coefficients
    return np.asarray(np.abs(np.linalg.eigvals(companion)).max(axis=1))
