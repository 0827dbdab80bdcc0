"""One record for each estimated number: its result name, bounds and prior."""

import collections
import math
from collections.abc import Mapping
from dataclasses import replace

from stangen.binding.bound import Bound
from stangen.errors import StangenError, listing
from stangen.frontend.priors.defaults import (
    default_priors,
    is_plain_family_parameter,
    sds_like_means,
)
from stangen.frontend.priors.hyperpriors import check_hyperpriors
from stangen.frontend.priors.intercepts import at_means
from stangen.frontend.priors.matching import blank_parameters
from stangen.frontend.priors.ranges import with_ranges
from stangen.frontend.priors.scales import fastest_response
from stangen.frontend.priors.shrinkage import slab_priors
from stangen.frontend.priors.simplexes import with_simplexes
from stangen.ir.layout import Layout
from stangen.ir.spec import WrittenPrior
from stangen.ir.variables import Parameter, Parameters, Prior
from stangen.ir.writing import label, target_text
from stangen.library.constraints import JOINT
from stangen.library.priors import support


def list_parameters(
    layout: Layout,
    bound: Bound | None,
    matched: Mapping[str, WrittenPrior],
    frozen: Mapping[str, Prior] | None,
) -> Parameters:
    """In the order of summaries. `frozen` holds default priors that other data has scaled."""
    _refuse_clashes(layout)
    blanks = [_bounded(blank, layout, bound) for blank in blank_parameters(layout).values()]
    written = {name: at_means(layout, bound, prior) for name, prior in matched.items()}
    for name, sd in layout.spec.scales.sds.items():
        written[name] = replace(written[name], prior=Prior("normal", (0.0, sd)))
    defaults = default_priors(layout, bound) if len(written) < len(blanks) else {}
    defaults = sds_like_means(layout, written) | defaults
    for name, prior in (frozen or {}).items():
        if name in defaults and all(
            other in defaults or other in written for other, _ in prior.shift
        ):
            defaults[name] = prior
    defaults |= slab_priors(layout, defaults, frozen or {})
    found = {}
    for blank in blanks:
        own = written.get(blank.name)
        default = defaults.get(blank.name)
        found[blank.name] = _with_written(blank, own) if own else _with_default(blank, default)
    _refuse_bounded_variation(layout, found)
    for name in (name for ordered in layout.constrained("ordered") for name in ordered.entries):
        if found[name].is_bounded or found[name].constant is not None:
            cause = "A cutpoint's prior cannot bound or fix it."
            raise StangenError(cause, written[name].line, "Use a normal or student_t prior.")
    found = with_ranges(layout, with_simplexes(layout, found))
    check_hyperpriors(found, written)
    return found


def _bounded(blank: Parameter, layout: Layout, bound: Bound | None) -> Parameter:
    predictor = layout.spec.predictors.get(blank.name)
    role = predictor.role if predictor else None
    if not (role and predictor and predictor.outcome and is_plain_family_parameter(predictor)):
        return blank
    blank = replace(blank, lower=role.lower, upper=role.upper)
    if not role.below_outcome:
        return blank
    fastest = fastest_response(bound, layout.spec.outcome(predictor.outcome))
    return replace(blank, upper=math.inf if math.isnan(fastest) else fastest, upper_from_data=True)


def _refuse_clashes(layout: Layout) -> None:
    names = [name for variable in layout.variables for name in variable.entries]
    # Two bars on one group may each have a matrix, and those share a prior.
    names += {variable.name for variable in layout.constrained(*JOINT)}
    names += layout.array_names
    names += [n for n, p in layout.spec.predictors.items() if p.link != "identity"]
    names += ["chain", "draw"]
    for name, count in collections.Counter(names).items():
        if count > 1:
            predictor = layout.spec.predictors.get(name)
            raise StangenError(
                f"Two things in the results would both be named '{name}'.",
                predictor.span if predictor else None,
                "Rename the parameter, or the column, that it comes from.",
            )


def _with_default(blank: Parameter, prior: Prior | None) -> Parameter:
    """A default that other data has scaled may end below this data's fastest response."""
    lower, upper = support(prior) if prior and prior.is_settled else (-math.inf, math.inf)
    if prior and blank.upper_from_data and prior.distribution == "uniform":
        lower = prior.numbers[0]  # only its upper end waits for the data
    return replace(blank, prior=prior, lower=max(blank.lower, lower), upper=min(blank.upper, upper))


def _with_written(blank: Parameter, written: WrittenPrior) -> Parameter:
    prior = written.prior
    lower, upper = support(prior)
    if prior.distribution == "constant":
        lower = upper = prior.numbers[0]
    lower, upper = max(lower, blank.lower), min(upper, blank.upper)
    if lower > upper or (lower == upper and prior.distribution != "constant"):
        raise StangenError(
            f"This prior leaves '{blank.name}' no values.",
            written.line,
            f"It lies between {label(blank.lower)} and {label(blank.upper)}.",
        )
    if prior.distribution == "constant":
        return replace(blank, prior=prior, upper_from_data=False)
    return replace(blank, prior=prior, lower=lower, upper=upper)


def _refuse_bounded_variation(layout: Layout, parameters: Parameters) -> None:
    for name, predictor in layout.spec.predictors.items():
        if predictor.is_outcome or predictor.link != "identity":
            continue
        own, role = parameters.get(name), predictor.role
        lower = max(own.lower if own else -math.inf, role.lower if role else -math.inf)
        upper = min(own.upper if own else math.inf, role.upper if role else math.inf)
        if layout.spec.varying(name) and (math.isfinite(lower) or math.isfinite(upper)):
            left = f"logit({name})" if upper == 1 else f"logit({name}/{label(upper)})"
            left = f"log({name})" if math.isinf(upper) else left
            left = f"log({name})" if role and role.below_outcome else left
            raise StangenError(
                f"'{name}' is bounded, so it cannot vary by group: a group's value could leave "
                "the bounds.",
                predictor.span,
                f"Give it a link, and put its prior on that scale:\n  {left} ~ normal(MEAN, SD)",
            )


def require_priors(parameters: Parameters) -> None:
    """Refuses to fit a parameter that has no natural scale and no written prior."""
    if missing := [name for name, parameter in parameters.items() if parameter.prior is None]:
        raise StangenError(
            f"No default prior suits {listing(missing)}: the data gives "
            f"{'it' if len(missing) == 1 else 'them'} no natural scale.",
            fix=priors_to_write(missing),
        )


def priors_to_write(names: list[str]) -> str:
    """Lines with blanks. Any number here would get pasted, whatever the parameter's units."""
    lines = "".join(f"\n  {target_text(name)} ~ normal(MEAN, SD)" for name in names[:20])
    return f"Write what you expect, in your own units, in place of MEAN and SD:{lines}"
