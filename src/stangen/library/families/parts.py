"""The supports, parameters and terms that several families share."""

from stangen.ir.family import DefaultPrior, FamilyParameter, Support
from stangen.ir.symbols import Pair, Symbol, fn, named, pi, symbols

(logit_mu,) = symbols("logit_mu")
integer_y, integer_trials, integer_dec = symbols("y", "trials", "dec", as_integers=True)

LOG_SQRT_2PI = 0.5 * fn.log(2 * pi)

REALS = Support("real", "any number")
POSITIVES = Support("real", "positive numbers", lower=0)
COUNTS = Support("count", "whole numbers from 0", lower=0, closed=True)

POSITIVE_LINKS = ("log", "identity", "softplus")
PROBABILITY_LINKS = ("logit", "probit", "cloglog", "cauchit", "identity", "log")


def beta_shapes(total: Symbol) -> tuple[Symbol, Symbol]:
    """Of the beta distribution with the mean `mu`."""
    return named("a", total * fn.inv_logit(logit_mu)), named("b", total * fn.inv_logit(-logit_mu))


def positive(
    name: str, meaning: str, *, prior: DefaultPrior | None = None, units: float = 0
) -> FamilyParameter:
    return FamilyParameter(name, meaning, POSITIVE_LINKS, lower=0, prior=prior, units=units)


def probability(
    name: str, meaning: str, links: tuple[str, ...] = ("logit", "identity")
) -> FamilyParameter:
    return FamilyParameter(
        name, meaning, links, lower=0, upper=1, working="logit", prior=("beta", (1, 1))
    )


PHI = positive("phi", "precision", prior=("lognormal", (2, 2)))
NDT = FamilyParameter(
    "ndt", "non-decision time", POSITIVE_LINKS, lower=0, units=1, below_outcome=True
)


def tails(pair: Symbol) -> tuple[Symbol, Symbol]:
    """The log CDF and the log CCDF, from a function that gives both."""
    both = Symbol(Pair("tails", (pair.expr,)))
    return fn.first(both), fn.second(both)
