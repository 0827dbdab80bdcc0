"""The functions that are undefined for some numbers. Those that only overflow are not here."""

from dataclasses import dataclass

from stangen.ir import algebra
from stangen.ir import expressions as ex


@dataclass(frozen=True)
class Domain:
    has_positives: bool = True
    """It holds all positive numbers."""
    arguments: tuple[int, ...] = (0,)
    """The places of those that it limits."""
    inside: float = 0.5
    """A value for each of them at which the function has a finite gradient."""


DOMAINS = {
    **dict.fromkeys(["log", "log2", "log10", "log1p", "log_probability"], Domain()),
    **dict.fromkeys(["^", "sqrt", "inv", "inv_sqrt", "lgamma", "lfactorial"], Domain()),
    **dict.fromkeys(["logit", "inv_Phi", "entropy", "log1m"], Domain(has_positives=False)),
    "/": Domain(arguments=(1,)),
    "lbeta": Domain(arguments=(0, 1)),
    "lchoose": Domain(has_positives=False, arguments=(0, 1)),
    "log1m_exp": Domain(has_positives=False, inside=-0.5),
}

_POSITIVE = ("exp", "expp1", "inv_logit", "softplus", "Phi", "cosh")
_KEEP_POSITIVE = ("+", "*", "/", "sqrt", "inv", "inv_sqrt", "sum", "mean")


def limited(expr: ex.Expr) -> list[int]:
    """The places of the arguments that can take a call out of its domain."""
    match expr:
        case ex.Call("^", (_, ex.Number(power))) if power >= 0 and float(power).is_integer():
            return []
        case ex.Call(name, arguments) if domain := DOMAINS.get(name):
            places = domain.arguments
            return [i for i in places if not (domain.has_positives and is_positive(arguments[i]))]
    return []


def is_positive(expr: ex.Expr) -> bool:
    """Whatever the data and the parameters are."""
    match algebra.unnamed(expr):
        case ex.Number(value):
            return value > 0
        case ex.Call(name, arguments) | ex.Reduce(name, arguments):
            keeps = name in _KEEP_POSITIVE
            return name in _POSITIVE or (keeps and all(map(is_positive, arguments)))
    return False
