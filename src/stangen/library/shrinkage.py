"""The shrinkage priors, with brms's options and names."""

import math
from dataclasses import dataclass

from stangen.ir.algebra import add, multiply, subtract
from stangen.ir.expressions import Estimate, Expr, Number, call
from stangen.ir.shrinkage import Scales, Shrinkage, Shrunk, Slab
from stangen.ir.variables import Prior, Variable, scalar, vector_entries

_ONE = Number(1.0)


@dataclass(frozen=True)
class Horseshoe(Shrinkage):
    """The regularized horseshoe (Piironen and Vehtari, 2017)."""

    df: float = 1.0
    scale_global: float = 1.0
    df_global: float = 1.0
    scale_slab: float | None = None
    """Without one it is 2, and the prior of the slab's variance takes the data's units."""
    df_slab: float = 4.0
    par_ratio: float | None = None

    @property
    def needs_rows(self) -> bool:
        return self.par_ratio is not None

    def scales(self, shrunk: Shrunk) -> Scales:
        size = self.par_ratio / math.sqrt(shrunk.rows) if self.par_ratio else self.scale_global
        overall = scalar(
            f"hs_global{shrunk.suffix}",
            "the horseshoe's global scale",
            lower=0,
            default=Prior("student_t", (self.df_global, 0.0, _times(size, shrunk.sigma))),
        )
        width, halves = self.scale_slab or 2.0, (self.df_slab / 2, self.df_slab / 2)
        slab = scalar(
            f"hs_slab{shrunk.suffix}",
            f"the variance of its slab, in units of {'scale_slab' if self.scale_slab else 2}^2",
            lower=0,
            default=Prior("inv_gamma", halves, source="written" if self.scale_slab else "default"),
        )
        local = _each(
            f"hs_local{shrunk.suffix}",
            "interval",
            "each coefficient's local scale",
            Prior("student_t", (self.df, 0.0, 1.0)),
            shrunk,
        )
        # The precisions of the plain horseshoe and of the slab add up.
        of_slab = call("/", _ONE, multiply(Number(width**2), Estimate(slab.name)))
        sds: dict[str, Expr] = {}
        for name, entry in zip(shrunk.names, local.entries, strict=True):
            plain = call("^", multiply(Estimate(overall.name), Estimate(entry)), Number(2.0))
            sds[name] = call("/", _ONE, call("sqrt", add(call("/", _ONE, plain), of_slab)))
        return Scales((overall, slab, local), sds, (Slab(slab.name, width, shrunk.names),))


@dataclass(frozen=True)
class R2D2(Shrinkage):
    """A beta prior on R², which a simplex shares out (Zhang et al., 2022)."""

    mean_R2: float = 0.5
    prec_R2: float = 2.0
    cons_D2: tuple[float, ...] = (0.5,)

    def scales(self, shrunk: Shrunk) -> Scales:
        explained = scalar(
            f"R2D2_R2{shrunk.suffix}",
            "the share of variance that the coefficients explain",
            lower=0,
            default=Prior("beta", (self.mean_R2 * self.prec_R2, (1 - self.mean_R2) * self.prec_R2)),
        )
        odds = call("/", Estimate(explained.name), subtract(_ONE, Estimate(explained.name)))

        def sd(variance: Expr) -> Expr:
            root = call("sqrt", variance)
            return multiply(shrunk.sigma, root) if shrunk.sigma else root

        if len(shrunk.names) == 1:
            return Scales((explained,), {shrunk.names[0]: sd(odds)})
        shares = _each(
            f"R2D2_phi{shrunk.suffix}",
            "simplex",
            "each coefficient's part of that",
            Prior("dirichlet", self.cons_D2),
            shrunk,
        )
        sds = (sd(multiply(odds, Estimate(entry))) for entry in shares.entries)
        return Scales((explained, shares), dict(zip(shrunk.names, sds, strict=True)))


SHRINKAGE: dict[str, type[Shrinkage]] = {"horseshoe": Horseshoe, "R2D2": R2D2}


def _times(size: float, sigma: Expr | None) -> float | Expr:
    if isinstance(sigma, Number | None):
        return size * sigma.value if sigma else size
    return sigma if size == 1 else multiply(Number(size), sigma)


def _each(name: str, constraint: str, meaning: str, prior: Prior, shrunk: Shrunk) -> Variable:
    entries = vector_entries(tuple(f"{name}[{k + 1}]" for k in range(len(shrunk.names))))
    lower = 0 if constraint == "interval" else -math.inf
    return Variable(
        name, entries, constraint, "weight", meaning, shrunk.names, default=prior, lower=lower
    )
