"""Families for ordered levels, numbered from 1, with a cutpoint between each two."""

import functools
from collections.abc import Callable, Mapping

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Family, FamilyParameter, Formulas, StanForms, Support
from stangen.ir.symbols import Symbol, Typed, fn, named, pi, symbols, y
from stangen.library.distributions.derived import Derived
from stangen.library.families.parts import POSITIVE_LINKS, integer_y

mu, disc, cutpoints = symbols("mu", "disc", "cutpoints")
group, sizes = symbols("thres", "sizes", as_integers=True)

# The log CDF and the log CCDF of each latent distribution.
_LATENTS: dict[str, Callable[[Symbol], tuple[Symbol, Symbol]]] = {
    "logit": lambda z: (fn.log_inv_logit(z), fn.log_inv_logit(-z)),
    "probit": lambda z: (fn.log_Phi(z), fn.log_Phi(-z)),
    "cloglog": lambda z: (fn.log_inv_cloglog(z), -fn.exp(z)),
    "cauchit": lambda z: (fn.log(fn.atan2(1, -z) / pi), fn.log(fn.atan2(1, z) / pi)),
}
_MU = FamilyParameter("mu", "location on the latent scale", ("identity",))
_DISC = FamilyParameter(
    "disc", "discrimination", POSITIVE_LINKS, lower=0, prior=("lognormal", (0, 1)), fixed=1
)
_HUGE = 1e300
"""Stands for -log(0). It is finite, so that gradients are."""

_CUMULATIVE_DRAWS = """\
vector[N] log_u = log(to_vector(uniform_rng(zeros_vector(N), 1)));
array[N] int level = ones_int_array(N);
for (cut in 1:{most}) {{
  vector[N] log_below = {stem}_logcdf({arguments});
  for (n in 1:N) {{
    level[n] += log_u[n] > log_below[n];
  }}
}}"""


@functools.cache
def ordinal(name: str, link: str, *, by_group: bool = False, specific: int = 0) -> Family:
    """With `by_group`, each row's group `thres` has cutpoints of its own, as many as `sizes` says.

    `specific` is the number of cutpoints, if each has a predictor that is added to `mu`.
    """
    own = [
        FamilyParameter(f"cs{k}", f"shift of mu at cutpoint {k}", ("identity",))
        for k in range(1, specific + 1)
    ]
    stem = f"{name}_{link}{'_gr' if by_group else ''}{f'_cs{specific}' if specific else ''}"
    if name == "cumulative":
        most, given = "size(cutpoints)", "rep_array(cut, N), mu, disc, cutpoints"
        if by_group:
            most, given = (
                "max(sizes)",
                "\n      rep_array(cut, N), thres, mu, disc, cutpoints, sizes",
            )
        draws = _CUMULATIVE_DRAWS.format(most=most, stem=stem, arguments=given)
        formulas = _cumulative(link, by_group=by_group)
        stan = StanForms(stem, draws="level", before_draws=draws)
    else:
        formulas = _stepwise(name, link, symbols(*(p.name for p in own)), by_group=by_group)
        stan = StanForms(stem, draws="levels_rng(log_p)", draws_use=("log_p",))
    return Family(
        name,
        Support("ordinal", "ordered levels", lower=1, closed=True),
        (_MU, _DISC, *own),
        formulas,
        stan,
        numpy=Ordinal,
        needs=("thres",) if by_group else (),
        cutpoints="levels",
        orders_cutpoints=name == "cumulative",
        latent=link,
        latent_links=tuple(_LATENTS),
    )


def _last_level(*, by_group: bool) -> Symbol:
    return named("last", fn.of_group(sizes, group) + 1) if by_group else fn.size(cutpoints) + 1


def _cumulative(link: str, *, by_group: bool) -> Formulas:
    """P(Y <= k) is the latent CDF at disc * (cutpoints[k] - mu)."""

    def at(shift: int) -> Symbol:
        if by_group:
            return fn.own_cutpoint_at(integer_y, shift, cutpoints, sizes, group)
        return fn.cutpoint_at(integer_y, shift, cutpoints)

    top, bottom = named("top", disc * (at(0) - mu)), named("bottom", disc * (at(-1) - mu))
    below_top, above_top = _LATENTS[link](top)
    below_bottom, above_bottom = _LATENTS[link](bottom)
    below_top, above_bottom = named("below_top", below_top), named("above_bottom", above_bottom)
    last = _last_level(by_group=by_group)
    has_top = named("has_top", fn.is_positive(last - y))
    has_bottom = named("has_bottom", fn.is_positive(y - 1))
    has_both = named("has_both", has_top * has_bottom)
    # With F the latent CDF and S = 1 - F, F(top) - F(bottom) = F(top) S(bottom) - F(bottom) S(top),
    # which keeps its digits in both tails. For the logistic, their log ratio is linear.
    log_product = fn.times_log(has_top, below_top) + fn.times_log(has_bottom, above_bottom)
    log_ratio = below_bottom + above_top - below_top - above_bottom
    log_ratio = named("log_ratio", bottom - top if link == "logit" else log_ratio)
    log_left = named("log_left", fn.log1m_exp(fn.times_log(has_both, log_ratio) - (1 - has_both)))
    return Formulas(
        log_density=log_product + has_both * log_left,
        log_cdf=below_top,
        log_ccdf=above_top,
        score=top if link == "probit" else None,
        upper=last,
    )


def _stepwise(name: str, link: str, shifts: list[Symbol], *, by_group: bool) -> Formulas:
    """At each cutpoint there is a probability to stop below it, and one to go past it."""
    most = fn.largest(sizes) if by_group else fn.size(cutpoints)
    cuts = Symbol(Typed("cuts", (most.expr,), "int"))

    def stack(label: str, value: Symbol) -> Symbol:
        return Symbol(Typed(label, (value.expr,), "vector[N * cuts]"))

    if by_group:
        distance = fn.own_cutpoints_less(cutpoints, sizes, group, mu)
    else:
        distance = fn.cutpoints_less(cutpoints, mu)
    if shifts:
        distance -= stack("cs", functools.reduce(fn.append_row, map(fn.once, shifts)))
    z = stack("z", fn.repeated(disc, cuts) * distance)
    stop, go = _LATENTS[link](z) if name == "sratio" else _LATENTS[link](-z)[::-1]
    if link == "logit":
        go = stack("log_go", go)
        stop = go + z
    if by_group:
        has = stack("has", fn.has_cutpoint(sizes, group, cuts))
        stop, go = fn.times_log(has, stop), fn.times_log(has, go) - _HUGE * (1 - has)
    each = (fn.adjacent_levels if name == "acat" else fn.sequential_levels)(stop, go, cuts)
    log_p = Symbol(Typed("log_p", (each.expr,), "array[cuts + 1] vector[N]"))
    return Formulas(
        log_density=fn.at_own_level(log_p, integer_y),
        log_cdf=fn.log_levels_to(log_p, y),
        log_ccdf=fn.log_levels_above(log_p, y),
        upper=_last_level(by_group=by_group),
    )


class Ordinal(Derived):
    def _cumulated(self) -> list[Array]:
        given = self.arguments
        most = given["sizes"].max() if "sizes" in given else len(given["cutpoints"])
        return [np.exp(self.log_cdf(np.array(k))) for k in range(1, most + 1)]

    def quantile(self, u: Array) -> Array:
        return np.asarray(1 + sum(np.heaviside(u - p, 0.0) for p in self._cumulated()))

    def mean(self) -> Array:
        """The mean of the levels' numbers."""
        return np.asarray(1 + sum(1 - p for p in self._cumulated()))


ORDINAL: Mapping[str, Family] = {
    name: ordinal(name, "logit") for name in ("cumulative", "sratio", "cratio", "acat")
}
