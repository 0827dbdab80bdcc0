"""The kinds of term, by the function that a formula calls."""

from stangen.ir.terms import Factor
from stangen.library.terms.categorical import Categorical
from stangen.library.terms.gaussian_process import GaussianProcess
from stangen.library.terms.monotonic import Monotonic
from stangen.library.terms.polynomial import Polynomial
from stangen.library.terms.smooth import Smooth
from stangen.library.terms.spline import NaturalSpline, Spline

TERMS: dict[str, type[Factor]] = {
    "factor": Categorical,
    "as.factor": Categorical,
    "C": Categorical,
    "relevel": Categorical,
    "poly": Polynomial,
    "bs": Spline,
    "ns": NaturalSpline,
    "mo": Monotonic,
    "gp": GaussianProcess,
    "s": Smooth,
    "t2": Smooth,
}
