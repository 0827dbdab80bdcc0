"""Builds expressions, with the cancellations that keep digits: logit(inv_logit(x)) is x."""

from stangen.ir.expressions import (
    Call,
    Chosen,
    Column,
    Defined,
    Expr,
    Lag,
    Number,
    Position,
    Read,
    Reduce,
    call,
    parts,
)

_TO_LOGIT = {"Phi": "logit_Phi", "inv_cloglog": "logit_inv_cloglog"}


def add(*terms: Expr) -> Expr:
    return call("+", *terms) if len(terms) > 1 else terms[0] if terms else Number(0.0)


def subtract(left: Expr, right: Expr) -> Expr:
    return call("+", left, call("negate", right))


def multiply(first: Expr, *others: Expr) -> Expr:
    for other in others:
        first = call("*", first, other)
    return first


def unnamed(expr: Expr) -> Expr:
    while isinstance(expr, Defined):
        expr = expr.arguments[0]
    return expr


def unlagged(expr: Expr) -> Expr:
    """What it takes its values from, on whichever row."""
    inner = unnamed(expr)
    return unlagged(inner.of) if isinstance(inner, Lag) else inner


def branches(*exprs: Expr) -> list[Expr]:
    """The values that each chooses between with `ifelse`, `lag` or an index, or else itself."""
    found: list[Expr] = []
    for expr in map(unnamed, exprs):
        if isinstance(expr, Lag):
            found += branches(expr.of, *filter(None, [expr.start]))
        elif isinstance(expr, Chosen) or (isinstance(expr, Call) and expr.name == "ifelse"):
            found += branches(*expr.children[1:])
        else:
            found.append(expr)
    return found


def argument_of(function: str, expr: Expr) -> Expr | None:
    """x, if the expression is function(x)."""
    inner = unnamed(expr)
    return inner.arguments[0] if isinstance(inner, Call) and inner.name == function else None


def exact_logit(p: Expr) -> Expr | None:
    """logit(p) without passing through p, if p is the inverse of a link."""
    for function, to_logit in _TO_LOGIT.items():
        if linear := argument_of(function, p):
            return call(to_logit, linear)
    return argument_of("inv_logit", p)


def exact_on_scale(scale: str, expr: Expr) -> Expr | None:
    if scale == "identity":
        return expr
    logit = exact_logit(expr)
    if scale == "logit":
        return logit
    return call("log_inv_logit", logit) if logit else argument_of("exp", expr)


def on_scale(scale: str, expr: Expr) -> Expr:
    """A natural value on the scale "identity", "log" or "logit"."""
    return exact_on_scale(scale, expr) or call(scale, expr)


def log_probability(p: Expr) -> Expr:
    """log(p), with a gradient also where the data makes p exactly 0."""
    by_row = p.dims or any(isinstance(part, Column | Read | Position) for part in parts(p))
    return exact_on_scale("log", p) or call("log_probability" if by_row else "log", p)


def complement(p: Expr) -> Expr:
    logit = exact_logit(p)
    return call("inv_logit", call("negate", logit)) if logit else subtract(Number(1.0), p)


def softmax(logits: Expr) -> Expr:
    return call("exp", subtract(logits, Reduce("log_sum_exp", (logits,))))


def softmax_argument(probabilities: Expr) -> Expr | None:
    logs = argument_of("exp", probabilities)
    logits = logs and argument_of("+", logs)
    return logits if logits and unnamed(probabilities) == softmax(logits) else None


def working_value(scale: str, natural: Expr) -> Expr:
    """A family's argument as its law takes it. Probabilities of several levels become logits."""
    if natural.dims:
        return softmax_argument(natural) or log_probability(natural)
    return on_scale(scale, natural)
