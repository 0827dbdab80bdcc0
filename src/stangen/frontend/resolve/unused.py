"""What the text names in vain: formulas, parameters and definitions that no outcome uses."""

from stangen.errors import StangenError, listing, nearest, suggestion
from stangen.frontend.copulas.pairs import defined_pairs, pair_hint
from stangen.frontend.expressions.names import Names
from stangen.frontend.statements.literals import is_constant
from stangen.frontend.statements.sorting import PRIOR_NAMES, RESULT_PREFIXES
from stangen.frontend.syntax import tree
from stangen.ir import expressions as ex
from stangen.ir.spec import Spec
from stangen.library.families import FAMILIES

_OPTIONS = {
    "family": "Write y | student ~ x.",
    "link": "Write y | bernoulli(link=probit) ~ x.",
    "weights": "Write y | weights(w) ~ x.",
    "trials": "Write k | trials(n) ~ x.",
    "offset": "Write y ~ x + offset(z).",
    "subset": "Write y | subset(included) ~ x.",
}
"""Arguments of R's functions, which as lines of a model would be definitions with no effect."""


def _hyperparameters(spec: Spec) -> set[str]:
    """The predictors that priors use, each of which must be one number."""
    used = {p.name: p for p in ex.parts(*spec.prior_arguments) if isinstance(p, ex.Estimate)}
    found = {name: p for name, p in spec.predictors.items() if p.intercept_name in used}
    for name, predictor in found.items():
        if predictor.terms != ((),) or predictor.body or spec.varying(name):
            raise StangenError(
                f"A prior's argument is one number, and '{name}' has a formula or a bar.",
                used[predictor.intercept_name].span or predictor.span,
                "Use a parameter that has only a prior.",
            )
    return set(found)


def check_used(spec: Spec, names: Names, mentions: dict[str, tree.Node]) -> None:
    used = {part.name for part in spec.walk(spec.likelihood) if isinstance(part, ex.Linear)}
    used |= _hyperparameters(spec)
    own = [name for name, role in names.roles.items() if role.is_own]
    for name, (target, right) in names.formulas.items():
        if name in used:
            continue
        fix = (
            f"If it is an outcome, name its family:\n  {target.node.text} | gaussian ~ {right.text}"
        )
        first = spec.outcomes[0].name
        if (
            isinstance(right, tree.Call)
            and right.children
            and all(map(is_constant, right.children))
        ):
            fix = suggestion(right.function, sorted(PRIOR_NAMES), "priors")
            raise StangenError(f"There is no prior '{right.function}'.", right.span, fix)
        if not names.in_table(first) and first in (node.text for node in right.walk()):
            fix = f"The first formula, of '{first}', is the outcome. Move this line above it."
        numbered = [other for other in own if other.startswith(name)]
        if close := listing(numbered, last="or") or nearest(name, [*used, *own]):
            fix = f"Did you mean {close}? {fix}"
        fix = keyword_hint(spec, name) or pair_hint(spec, name) or fix
        raise StangenError(f"No outcome uses '{name}'.", target.node.span, fix)
    if "Intercept" in names.declared and "Intercept" not in used:
        _refuse_named_intercept(names)
    for name, node in (names.statements.declared | mentions).items():
        if name not in used:
            cause = f"No outcome uses the parameter '{name}'."
            fix = keyword_hint(spec, name) or "Use it in a formula, or remove it."
            raise next(defined_pairs(names), StangenError(cause, node.span, fix))
    if not used and not any(component.cutpoints for o in spec.scored for component in o.components):
        fix = "Add a parameter, or write the outcome as y ~ 1."
        raise StangenError("The model has nothing to estimate.", spec.outcomes[0].span, fix)


def keyword_hint(spec: Spec, name: str) -> str | None:
    """For a parameter that one of the model's families has only if it is passed by keyword."""
    for component in (component for outcome in spec.outcomes for component in outcome.components):
        family = FAMILIES.get(component.family.name)
        if family and name in family.further_parameters and name not in component.arguments:
            return f"{family.name} has {name} only if it is passed: {family.name}({name}={name})"
    return None


def _refuse_named_intercept(names: Names) -> None:
    """In brms, `0 + Intercept` asks for an intercept that is not centered."""
    rights = (outcome.right for outcome in names.statements.outcomes)
    if any(names.is_intercept(node) for right in rights for node in right.walk()):
        raise StangenError(
            "The formula names its Intercept, which makes it a coefficient like any other.",
            names.declared["Intercept"].span,
            "Put the prior on b_Intercept. For one at the predictors' means, write y ~ 1 + x.",
        )


def unused_notes(spec: Spec, names: Names) -> list[str]:
    statements = names.statements
    used = {
        part.name
        for part in spec.walk([*spec.needs, *spec.prior_arguments, *spec.written_densities])
        if isinstance(part, ex.Defined | ex.Read)
    }
    # A definition with one value a level is written out where it is indexed.
    bodies = statements.expressions
    used |= {n.base.name for body in bodies for n in body.walk() if isinstance(n, tree.Index)}
    notes = []
    for name, node in (statements.definitions | statements.states).items():
        if name not in used:
            _refuse_meant_to_apply(spec, node, names)
            notes.append(f"No outcome uses '{name}'.")
    taken = [*statements.definitions, *statements.states, *spec.predictors]
    columns = {*spec.columns(spec.needs)}
    return notes + [
        f"The column '{name}' is unused: the model has its own '{name}'."
        for name in taken
        if names.in_table(name) and name not in columns
    ]


def _refuse_meant_to_apply(spec: Spec, unused: tree.Definition | tree.State, names: Names) -> None:
    """An unused definition may be there to be evaluated later; but not one that fixes a value."""
    name = unused.name.name
    own = {other: role.parameter.name for other, role in names.roles.items() if role.is_own}
    if meant := [other for other, plain in own.items() if name.lower() in (plain, other.lower())]:
        fix = f"Did you mean {listing(meant, last='or')}?"
    elif not isinstance(unused, tree.Definition):
        return
    elif name in _OPTIONS:
        fix = f"It is not an option here. {_OPTIONS[name]}"
    elif not is_constant(unused.body) and not isinstance(unused.body, tree.String):
        return
    elif name.startswith(RESULT_PREFIXES):
        fix = f"To fix an estimate, write:\n  {name} ~ constant({unused.body.text})"
    else:
        close = nearest(name, [*own, *names.declared])
        fix = f"Did you mean {close}?" if close else "Use it in a formula, or remove it."
    fix = keyword_hint(spec, name) or fix
    unread = StangenError(f"No outcome uses '{name}'.", unused.name.span, fix)
    raise next(defined_pairs(names), unread)
