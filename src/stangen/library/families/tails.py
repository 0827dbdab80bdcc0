"""Both log tails of a CDF that was written as a probability, in forms that keep their digits."""

from stangen.ir import algebra
from stangen.ir.expressions import Call, Number, call
from stangen.ir.symbols import Symbol, fn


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
    return fn.log(p), fn.log1m(p)
