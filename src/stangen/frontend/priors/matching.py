"""Decides which written prior applies to each parameter."""

import itertools
import re
from collections.abc import Iterable, Mapping

from stangen.errors import StangenError, listing, nearest
from stangen.frontend.priors.intercepts import centered_names
from stangen.frontend.resolve.unused import keyword_hint
from stangen.ir.layout import Layout
from stangen.ir.spec import WrittenPrior
from stangen.ir.terms import STAND_IN_LEVELS, at_all_cutpoints
from stangen.ir.variables import Parameter, Parameters
from stangen.ir.writing import prior_text, target_text
from stangen.library.constraints import JOINT


def blank_parameters(layout: Layout) -> dict[str, Parameter]:
    """Whatever takes a prior, by name."""
    return {
        name: Parameter(name, variable, lower=variable.lower)
        for variable in layout.variables
        for name in ([variable.name] if variable.constraint in JOINT else variable.entries)
    }


def match_priors(layout: Layout) -> dict[str, WrittenPrior]:
    """An exact name beats a pattern, and a narrower pattern beats a wider one."""
    scales = layout.spec.scales.variables
    names = {n: p for n, p in blank_parameters(layout).items() if p.variable not in scales}
    reach = {written: _covered(layout, written, names) for written in layout.spec.priors}
    found: dict[str, WrittenPrior] = {}
    for name in names:
        rivals = [written for written, covered in reach.items() if name in covered]
        _refuse_beside_centered(layout, name, rivals)
        best = [w for w in rivals if not any(_beats(o, w, name, reach) for o in rivals)]
        if len(best) > 1 and best[0].target == best[1].target:
            raise StangenError(f"'{best[0].target}' has two priors.", best[1].span, "Keep one.")
        if len(best) > 1:
            raise StangenError(
                f"'{name}' has two priors, from {best[0].span.text} and {best[1].span.text}.",
                best[1].span,
                f"Remove one, or give it a prior of its own:\n  {target_text(name)} ~ ...",
            )
        if best:
            found[name] = best[0]
    return found


def _refuse_beside_centered(layout: Layout, name: str, rivals: list[WrittenPrior]) -> None:
    for one, other in itertools.permutations(rivals, 2):
        if "*" not in other.target and other.target != one.target and centered_names(layout, one):
            raise StangenError(
                f"'{name}' has two priors, from {one.span.text} and {other.span.text}.",
                other.span,
                f"Keep one: {one.span.text} is for the predictors at their means, and "
                f"{other.span.text} for them at zero.",
            )


def _matches(pattern: str, name: str) -> bool:
    """Stars match anything. Leftmost matching of the pieces between them needs no backtracking."""
    if "*" not in pattern:
        # A factor's name covers its levels: b_block is b_block[post] and b_block[late].
        return re.fullmatch(re.escape(pattern) + r"\[[^\]]*\]", name) is not None
    first, *middle, last = pattern.split("*")
    place = len(first)
    for piece in middle:
        place = name.find(piece, place)
        if place < 0:
            return False
        place += len(piece)
    return name.startswith(first) and name.endswith(last) and place <= len(name) - len(last)


def known_names(layout: Layout, names: Iterable[str]) -> dict[str, str]:
    """Each name, with a star for a level that only the data could name."""
    known = {name: name for name in names}
    for predictor in layout.spec.predictors:
        factors = {f for term in layout.spec.all_terms(predictor) for f in term if f.is_categorical}
        for factor, level in itertools.product(factors, STAND_IN_LEVELS):
            if layout.learned(predictor, factor) is None:
                stand_in, star = f"{factor.name}[{level}]", f"{factor.name}[*]"
                known = {name: text.replace(stand_in, star) for name, text in known.items()}
    return known


def _covered(layout: Layout, written: WrittenPrior, names: Parameters) -> frozenset[str]:
    target = written.target
    known = known_names(layout, names)
    covered = {name for name in names if known[name] == target}
    covered = covered or {*centered_names(layout, written)}
    covered = covered or {name for name in names if _matches(target, known[name])}
    covered = covered or _by_level(layout, target, names) or _by_cutpoint(layout, target)
    if target == "cutpoint":
        covered = {name for name in names if names[name].variable.role == "cutpoint"}
    if target not in names and target.startswith("b_") and not target.endswith("Intercept"):
        predictors = layout.spec.predictors.values()
        covered -= {predictor.intercept_name for predictor in predictors if predictor.is_outcome}
    wanted = next((j for j in JOINT.values() if j.prior == written.prior.distribution), None)
    joints = {name: JOINT.get(names[name].variable.constraint) for name in covered}
    fitting = {name for name in covered if joints[name] is wanted}
    if covered and not fitting:
        own = joints[min(covered)]
        joint = own or wanted
        assert joint
        cause = f"'{min(covered)}' is {joint.noun if own else f'not {joint.noun}'}."
        raise StangenError(cause, written.span, joint.usage)
    given = len(written.prior.arguments)
    for variable in (names[name].variable for name in fitting if wanted and given > 1):
        if variable.labels and len(variable.entries) != given:
            raise StangenError(
                f"'{variable.name}' has {len(variable.entries)} entries, and this prior {given}.",
                written.line,
                f"Give one number for all, or one for each of {listing(variable.labels)}.",
            )
    if not covered:
        raise _unmatched(layout, written, list(dict.fromkeys(known.values())))
    return frozenset(fitting)


def _by_level(layout: Layout, target: str, names: Parameters) -> set[str]:
    """Under by=, lscale_gp(x) is lscale_gp(x):g[a] and the rest. But b_x is never b_x:g[a]."""
    terms = (term for name in layout.spec.predictors for term in layout.spec.all_terms(name))
    factors = [factor.by for term in terms for factor in term]
    factors += [layout.spec.structure(group).by for group in layout.spec.groups]
    stems = {f"{target}:{factor.name}" for factor in factors if factor}
    found = (name for name in names for stem in stems if _matches(stem, name))
    return set() if target.startswith("b_") else set(found)


def _by_cutpoint(layout: Layout, target: str) -> set[str]:
    """b_cs(g) is b_cs(g)[1][b] and the rest."""
    return {
        name
        for (predictor, term), names in layout.coefficients.items()
        if (text := at_all_cutpoints(term))
        and target == f"b_{layout.spec.predictors[predictor].prefix}{text}"
        for name in names
    }


def _beats(
    one: WrittenPrior, other: WrittenPrior, name: str, reach: Mapping[WrittenPrior, frozenset[str]]
) -> bool:
    if name in (one.target, other.target):
        return other.target != name
    if reach[one] != reach[other]:
        return reach[one] < reach[other]
    return one.target != other.target and _matches(other.target, one.target)


def _unmatched(layout: Layout, written: WrittenPrior, names: list[str]) -> StangenError:
    target, predictors = written.target, layout.spec.predictors
    predictor = predictors.get(target)
    if predictor and predictor.link != "identity" and () in predictor.terms:
        left = f"{predictor.link}({target})"
        left = predictor.intercept_name if predictor.scale else left
        return StangenError(
            f"'{target}' is under a {predictor.link} link, so its prior must state the scale.",
            written.span,
            f"Write it for the {predictor.link} scale, with numbers to suit:\n"
            f"  {left} ~ normal(MEAN, SD)",
        )
    for variable in layout.constrained(*JOINT):
        if target in variable.entries and variable.default:
            whole = JOINT[variable.constraint].noun.removeprefix("a ")
            cause = f"A prior is for a whole {whole}, and not for one entry."
            fix = f"Write {target_text(variable.name)} ~ {prior_text(variable.default)}."
            return StangenError(cause, written.span, fix)
    if every := next((name for name in names if "[*]" in name and _matches(name, target)), None):
        cause = f"A prior on '{target}' needs data: without it, the levels are not known."
        fix = (
            f"Give the data (--data FILE), or one prior for all levels: {target_text(every)} ~ ..."
        )
        return StangenError(cause, written.span, fix)
    if target.startswith(("hs_", "R2D2_")):
        cause = "The priors of a shrinkage prior's scales are set by its options."
        fix = "Write those, as in horseshoe(scale_global=0.1, scale_slab=2)."
        return StangenError(cause, written.span, fix)
    close = f"b_{target}" if f"b_{target}" in names else nearest(target.replace("*", ""), names)
    fix = f"Did you mean {target_text(close)}? " if close else ""
    weights = {name for v in layout.variables if v.role == "weight" for name in v.entries}
    listed = (target_text(name) for name in names if name not in weights)
    return StangenError(
        f"This prior matches nothing: the model has no '{target}'.",
        written.span,
        keyword_hint(layout.spec, target.removeprefix("log_").removeprefix("logit_"))
        or f"{fix}The names are {listing(listed, most=40)}.",
    )
