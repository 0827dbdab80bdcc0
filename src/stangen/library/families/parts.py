"""The supports, parameters and Stan terms that several families share."""

from stangen.ir.family import FamilyParameter, Support

REALS = Support("real", "any number")
POSITIVES = Support("real", "positive numbers", lower=0)
COUNTS = Support("count", "whole numbers from 0", lower=0, closed=True)

POSITIVE_LINKS = ("log", "identity", "softplus")
PROBABILITY_LINKS = ("logit", "probit", "cloglog", "cauchit", "identity", "log")


def positive(
    name: str,
    meaning: str,
    *,
    prior: tuple[str, tuple[float, ...]] | None = None,
    units: float = 0,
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

TAILS = "array[2] vector[N] tails"
"""The key of a Stan term that holds the log CDF and the log of its complement."""

BETA_SHAPES = {"a": "phi .* inv_logit(logit_mu)", "b": "phi .* inv_logit(-logit_mu)"}


def where_positive(value: str) -> dict[str, str]:
    """Stan terms: the mask `inside`, and `x`, which is the value where positive and 1 elsewhere.

    The stand-in keeps every value and gradient finite. Adding `log(inside)` then gives -inf.
    """
    return {"inside": f"is_above_zero({value})", "x": f"inside .* {value} + (1 - inside)"}
