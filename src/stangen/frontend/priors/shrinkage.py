"""Gives a model the scales of its shrinkage priors, once it is known what each one covers."""

from collections.abc import Mapping
from dataclasses import replace

from stangen.binding.bound import Bound
from stangen.errors import Span, StangenError
from stangen.frontend.priors.matching import known_names
from stangen.frontend.priors.regression import unit_of
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.layout import Layout
from stangen.ir.outcomes import Outcome
from stangen.ir.shrinkage import Scales, Shrunk
from stangen.ir.spec import Spec, WrittenPrior
from stangen.ir.variables import Prior


def with_scales(layout: Layout, bound: Bound | None, written: Mapping[str, WrittenPrior]) -> Layout:
    """The coefficients of one line share their scales."""
    lines: dict[Span, list[str]] = {}
    for name, prior in written.items():
        if prior.shrinkage:
            lines.setdefault(prior.line, []).append(name)
    kinds = [type(written[names[0]].shrinkage) for names in lines.values()]
    found = Scales()
    for place, (kind, names) in enumerate(zip(kinds, lines.values(), strict=True)):
        suffix = f"_{kinds[: place + 1].count(kind)}" if kinds.count(kind) > 1 else ""
        found += _scales(layout, bound, written[names[0]], tuple(names), suffix)
    return replace(layout, spec=replace(layout.spec, scales=found)) if lines else layout


def slab_priors(
    layout: Layout, defaults: Mapping[str, Prior], frozen: Mapping[str, Prior]
) -> dict[str, Prior]:
    """A slab with no written scale takes the largest of its coefficients' units, if it has any."""
    found = {}
    own = {variable.name: variable.default for variable in layout.spec.scales.variables}
    for slab in layout.spec.scales.slabs:
        prior = own[slab.name]
        assert prior
        slopes = [defaults[name] for name in slab.coefficients if name in defaults]
        slopes = [slope for slope in slopes if slope.is_settled]
        square, source = max(map(unit_of, slopes), default=1.0) ** 2, prior.source
        if any(slope.source == "scaled" for slope in slopes):
            source = "scaled"
        if earlier := frozen.get(slab.name):
            square, source = earlier.numbers[1] / earlier.numbers[0], earlier.source
        shape = prior.numbers[0]
        scaled = replace(prior, arguments=(shape, shape * square), source=source)
        found[slab.name] = prior if prior.source == "written" else scaled
    return found


def _scales(
    layout: Layout, bound: Bound | None, written: WrittenPrior, names: tuple[str, ...], suffix: str
) -> Scales:
    shrinkage, line = written.shrinkage, written.line
    assert shrinkage
    owners = {n: p for (p, term), own in layout.coefficients.items() if term for n in own}
    if others := [name for name in names if name not in owners]:
        raise StangenError(
            f"A shrinkage prior is for the coefficients of terms, and '{others[0]}' is not one.",
            line,
            "Put it on b_*, or on some of those. An intercept is never shrunk.",
        )
    is_uncounted = any(name != text for name, text in known_names(layout, names).items())
    if bound is None and (is_uncounted or shrinkage.needs_rows):
        cause = "This prior needs data, to count the rows or a factor's coefficients."
        raise StangenError(cause, line, "Give the data (--data FILE).")
    sigmas = {n: _sigmas(layout.spec, owners[n]) if shrinkage.autoscale else {None} for n in names}
    sigma, *more = {sigma for own in sigmas.values() for sigma in own}
    if more:
        raise StangenError(
            "This prior is in units of sigma, and its coefficients do not have the same one.",
            line,
            "Give each formula's coefficients a line of their own, or write autoscale=false.",
        )
    weights = (bound.weights_of(ex.Linear(p)) for p in {owners[name] for name in names} if bound)
    rows = max((float(each.sum()) for each in weights), default=0.0)
    scales = shrinkage.scales(Shrunk(names, sigma, rows, suffix))
    for prior in (v.default for v in scales.variables if v.constraint == "simplex" and v.default):
        if len(prior.arguments) not in (1, len(names)):
            cause = f"This prior covers {len(names)} coefficients, not {len(prior.arguments)}."
            raise StangenError(cause, line, "Give one concentration for all, or one for each.")
    return replace(scales, texts=dict.fromkeys(names, line.text))


def _sigmas(spec: Spec, predictor: str) -> set[ex.Expr | None]:
    """Of the outcomes whose first parameter it enters."""
    found = set()
    for outcome in spec.scored:
        parts = (part for component in outcome.components for part in component.parts)
        if ex.Linear(predictor) in spec.walk(p.arguments[p.family.main.name] for p in parts):
            found.add(_sigma(spec, outcome))
    return found or {None}


def _sigma(spec: Spec, outcome: Outcome) -> ex.Expr | None:
    """Its residual sd, apart from any known errors, if that is one number."""
    if len(outcome.components) > 1 or "sigma" not in outcome.components[0].arguments:
        return None
    own = [p for p in spec.predictors.values() if p.role and p.outcome == outcome.name]
    tried = [outcome.components[0].arguments["sigma"]]
    tried += [p.value for p in own if p.role and p.role.name == "sigma"]

    def is_one_number(part: ex.Expr) -> bool:
        if not isinstance(part, ex.Linear):
            return isinstance(part, ex.Number | ex.Call | ex.Defined)
        predictor = spec.predictors[part.name]
        return predictor.terms == ((),) and not (predictor.body or spec.varying(part.name))

    def estimated(part: ex.Expr) -> ex.Expr | None:
        if isinstance(part, ex.Linear):
            return ex.Estimate(spec.predictors[part.name].intercept_name)
        return None

    found = next((expr for expr in tried if all(map(is_one_number, ex.parts(expr)))), None)
    return found and algebra.unnamed(ex.rewritten(found, estimated))
