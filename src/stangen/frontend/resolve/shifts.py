"""Notes a parameter for each level that the data can tell only up to a common shift."""

from collections.abc import Iterable

from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.spec import Spec
from stangen.ir.writing import target_text


def shift_notes(spec: Spec, names: Iterable[str]) -> list[str]:
    """Adding one number to all that a softmax is given changes nothing."""
    fixed = {p.target for p in spec.priors if p.prior.distribution == "constant"}
    notes = []
    for name in names:
        own = [p for p in spec.predictors.values() if p.name.startswith(f"{name}[")]
        is_free = all(p.link == "identity" and p.name not in fixed and () in p.terms for p in own)
        if is_free and f"{name}[*]" not in fixed and _only_shifts_logits(spec, name):
            notes.append(
                f"Only the differences between the levels of '{name}' matter in a softmax; their "
                "mean is known from the prior alone. Report differences, or fix one level: "
                f"{_left_side(own[0].name)} ~ constant(0)"
            )
    return notes


def _left_side(name: str) -> str:
    return name if name.partition("[")[2][:-1].isdigit() else target_text(name)


def _only_shifts_logits(spec: Spec, name: str) -> bool:
    def besides(expr: ex.Expr) -> list[ex.Expr]:
        """What logits hold, apart from a multiple of the whole parameter."""
        if isinstance(expr, ex.Defined):
            return [] if expr.name == name else besides(expr.arguments[0])
        is_scaled = sum(bool(child.dims) for child in expr.children) == 1
        operations = ("+", "negate", "*") if is_scaled else ("+",)
        if isinstance(expr, ex.Call) and expr.name in operations:
            return [rest for child in expr.children for rest in besides(child)]
        return [expr]

    def step(expr: ex.Expr) -> list[ex.Expr]:
        if logits := algebra.softmax_argument(expr):
            return besides(logits)
        state = spec.state_of(expr) if isinstance(expr, ex.Read) else None
        return [*spec.sources(expr), *([state.start, *state.steps] if state else [])]

    used = (part for part in ex.reachable(spec.likelihood, step) if isinstance(part, ex.Linear))
    return not any(part.name.startswith(f"{name}[") for part in used)
