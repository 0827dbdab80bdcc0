"""What a model tells its user: how each name was read, and what the data cannot identify."""

from collections.abc import Iterable

from stangen.errors import listing
from stangen.frontend.expressions.building import Expressions
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.algebra import branches
from stangen.ir.spec import Spec, index_of
from stangen.ir.writing import target_text


def shift_notes(spec: Spec, names: Iterable[str]) -> list[str]:
    """For parameters by level that only a softmax uses, which ignores a shift common to all."""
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
    return name if index_of(name).isdigit() else target_text(name)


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


def readings_of(spec: Spec, expressions: Expressions) -> dict[str, str]:
    """What each name was taken for, in words."""
    statements = expressions.names.statements
    readings = {}
    for name in expressions.columns:
        column = expressions.names.columns.get(name)
        kind = "number" if column is None else "factor" if column.declared else column.kind
        words = {"number": "numeric", "boolean": "true/false"}.get(kind, kind)
        readings[name] = f"{words} column"
    readings |= {c: "grouping column" for group in spec.groups for c in group.columns}
    readings |= dict.fromkeys(spec.column_owners, "outcome")
    readings |= {n: "parameter" for n, p in spec.predictors.items() if not p.is_outcome}
    readings |= dict.fromkeys(statements.definitions, "definition")
    readings |= dict.fromkeys(statements.by_level, "parameter for each level")
    return readings | dict.fromkeys(statements.states, "state")


def guessed_columns(spec: Spec, expressions: Expressions) -> list[str]:
    """What is assumed of columns that there is no data to look at."""
    outcomes = expressions.names.outcome_columns
    reads = [part for part in spec.walk(spec.likelihood) if isinstance(part, ex.Read)]
    others = (index for found in expressions.alignment.indices.values() for index in found)
    offers = (offer for o in spec.outcomes if o.among for offer in o.among.offers)
    indices = branches(*(index for read in reads for index in read.arguments), *others, *offers)
    given = [name for name in expressions.columns if name not in outcomes]
    tests = (p for p in spec.walk(spec.likelihood) if isinstance(p, ex.Call))
    sides = (branches(*test.arguments) for test in tests if test.name in ("==", "!="))
    words = {e for both in sides if any(isinstance(e, ex.Text) for e in both) for e in both}
    index = [name for name in given if ex.Column(name) in indices]
    text = [name for name in given if ex.Column(name) in words and name not in index]
    numeric = [name for name in given if name not in (*index, *text)]
    grouping = list(dict.fromkeys(column for group in spec.groups for column in group.columns))
    kinds = {"numeric": numeric, "text": text, "index": index, "grouping": grouping}
    notes = [
        f"With no data, taken as {kind} columns: {listing(columns, most=50)}."
        for kind, columns in kinds.items()
        if columns
    ]
    if expressions.beside_star:
        notes.append(
            "If a name beside '*' is a parameter and not a column, declare it, keeping only the "
            f"parameters in this line: params {', '.join(expressions.beside_star)}"
        )
    return notes
