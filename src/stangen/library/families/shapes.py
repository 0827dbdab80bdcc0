"""What the expressions of a written density show of its shape."""

from collections.abc import Iterable

from stangen.ir import algebra
from stangen.ir.expressions import Call, Expr, Number, call, parts, rewritten
from stangen.ir.inverting import solve
from stangen.ir.symbols import Argument, Symbol, fn, y
from stangen.library.domains import is_positive
from stangen.library.functions import FUNCTIONS

_MOST_LANDMARKS = 8
_ZERO = Number(0.0)


def peaks(density: Expr) -> tuple[Symbol, ...]:
    """The outcomes at which an inner sum, such as y - mu, is 0."""
    inner = parts(*algebra.unnamed(density).children)
    return _roots(part for part in inner if isinstance(part, Call) and part.name == "+")


def kinks(density: Expr) -> tuple[Symbol, ...]:
    """The outcomes at which it passes from one branch to another."""
    gaps: list[Expr] = []
    for part in (part for part in parts(density) if isinstance(part, Call)):
        first, *others = part.arguments
        if part.name in ("abs", "sign"):
            gaps.append(first)
        elif part.name in ("min", "max", "clip") or FUNCTIONS[part.name].is_truth:
            gaps += [algebra.subtract(first, other) for other in others]
    return _roots(gaps)


def _roots(exprs: Iterable[Expr]) -> tuple[Symbol, ...]:
    found = dict.fromkeys(solve(expr, y.expr, _ZERO, {}) for expr in exprs)
    return tuple(Symbol(root) for root in found if root)[:_MOST_LANDMARKS]


def location(density: Expr) -> str | None:
    """The argument, if there is one, that it holds only as a difference from the outcome."""
    for argument in (part for part in parts(density) if isinstance(part, Argument)):
        pairs = ((y.expr, argument), (argument, y.expr))
        comparisons = (call(sign, *pair) for sign in ("<", "<=", ">", ">=") for pair in pairs)
        gaps = dict[Expr, Expr].fromkeys(
            [*(algebra.subtract(*p) for p in pairs), *comparisons], _ZERO
        )
        rest = {*parts(rewritten(density, gaps.get))}
        if argument != y.expr and rest.isdisjoint([y.expr, argument]):
            return argument.name
    return None


def log_tails(p: Symbol) -> tuple[Symbol, Symbol]:
    """log(p) and log(1 - p). Past 1 - 1e-16, only a form that is known here has an upper tail."""
    match algebra.unnamed(p.expr):
        case Call("+", (Number(1), Call("negate", (rest,))) | (Call("negate", (rest,)), Number(1))):
            return log_tails(Symbol(rest))[::-1]
        case Call("negate", (Call("expm1", (x,)),)):
            return fn.log1m_exp(Symbol(x)), Symbol(x)
        case Call("exp", (x,)):
            return Symbol(x), fn.log1m_exp(Symbol(x))
        case Call("Phi", (z,)):
            return fn.log_pnorm(Symbol(z)), fn.log_pnorm(-Symbol(z))
        case Call("inv_logit", (z,)):
            return fn.log_inv_logit(Symbol(z)), fn.log_inv_logit(-Symbol(z))
        case Call("ifelse", (test, yes, no)):
            below, above = (
                Symbol(call("ifelse", test, a.expr, b.expr))
                for a, b in zip(log_tails(Symbol(yes)), log_tails(Symbol(no)), strict=True)
            )
            return below, above
    return _log_by_factors(p.expr), fn.log1m(p)


def _log_by_factors(p: Expr) -> Symbol:
    """log(p), without forming p. Beside a positive factor, the other has p's sign."""
    match algebra.unnamed(p):
        case Call("*" | "/" as name, factors) if any(map(is_positive, factors)):
            first, second = (log_tails(Symbol(factor))[0] for factor in factors)
            return first + second if name == "*" else first - second
        case Call("^", (base, power)) if is_positive(base):
            return Symbol(power) * log_tails(Symbol(base))[0]
        case Call("+", (Number(1), Call("exp", (x,))) | (Call("exp", (x,)), Number(1))):
            return fn.softplus(Symbol(x))
    return fn.log(Symbol(p))
