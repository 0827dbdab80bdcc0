"""Zero inflation and hurdles, which turn any family of counts or positive numbers into another."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Distribution, Family, StanForms, Support
from stangen.library.families.bases import spread
from stangen.library.families.parts import probability
from stangen.library.families.special import sp
from stangen.library.families.wrappers import Mixture, Truncated

_FROM_ZERO = Support("real", "0 and positive numbers", lower=0, atoms=(0,))


@dataclass(frozen=True)
class Atom(Distribution):
    """All of the probability on one value."""

    at: float

    def log_density(self, y: Array) -> Array:
        return np.where(y == self.at, 0.0, -np.inf)

    def log_cdf(self, y: Array) -> Array:
        return np.where(y >= self.at, 0.0, -np.inf)

    def log_ccdf(self, y: Array) -> Array:
        return np.where(y < self.at, 0.0, -np.inf)

    def quantile(self, u: Array) -> Array:
        return spread(self.at, u)

    def mean(self) -> Array:
        return spread(self.at)


class WithZeros(Mixture):
    """0 with the probability whose logit is given, and otherwise a draw from the distribution."""

    def __init__(self, logit: Array, distribution: Distribution) -> None:
        super().__init__((sp.log_expit(logit), sp.log_expit(-logit)), (Atom(0), distribution))
        self._logit, self._distribution = logit, distribution

    @np.errstate(all="ignore")
    def quantile(self, u: Array) -> Array:
        zero = sp.expit(self._logit)
        rest = self._distribution.quantile(np.clip((u - zero) / (1 - zero), 0, 1))
        return np.where(u <= zero, 0.0, rest)


class PositiveCounts(Truncated):
    def __init__(self, distribution: Distribution) -> None:
        super().__init__(distribution, np.array(1.0), np.array(np.inf), discrete=True)

    def mean(self) -> Array:
        return np.asarray(self.distribution.mean() * np.exp(-self._log_mass))


def _distribution(
    base: Callable[..., Distribution], name: str, drop_zeros: bool, /, **arguments: Array
) -> Distribution:
    logit = arguments.pop(name)
    distribution = base(**arguments)
    return WithZeros(logit, PositiveCounts(distribution) if drop_zeros else distribution)


def _call(base: Family, form: str, *outcome: str) -> str:
    return f"{base.stan.stem}_{form}({', '.join((*outcome, *base.stan_arguments))})"


_DRAWS_WITH_ZEROS = """\
{type} outcome = {draws};
for (n in 1:N) {{
  outcome[n] *= 1 - bernoulli_logit_rng({logit}[n]);
}}
return outcome;"""


def _added_zeros(stem: str, base: Family, logit: str) -> StanForms:
    """The Stan forms of a mixture of 0 with the whole of the base family."""
    return StanForms(
        stem,
        terms={
            "reached": "1 - is_above_zero(-to_vector(y))",
            "is_zero": "reached - is_above_zero(to_vector(y))",
            "log_zero": f"log_inv_logit({logit})",
            "log_rest": f"log_inv_logit(-{logit})",
            "log_base": _call(base, "log_density", "y"),
            "base_below": _call(base, "logcdf", "y"),
            "base_above": _call(base, "logccdf", "y"),
        },
        log_density="log_sum_exp(log(is_zero) + log_zero, log_rest + log_base)",
        log_cdf="log(reached) + log_sum_exp(log_zero, log_rest + base_below)",
        log_ccdf="reached .* log_rest + base_above",
        draws=_DRAWS_WITH_ZEROS.format(
            type="array[N] int" if base.support.is_discrete else "vector[N]",
            draws=_call(base, "draws_rng"),
            logit=logit,
        ),
    )


def zero_inflated(base: Family) -> Family:
    """The family of counts with extra zeros, whose probability is `zi`."""
    return replace(
        base,
        name=f"zero_inflated_{base.name}",
        parameters=(*base.parameters, probability("zi", "probability of an extra zero")),
        distribution=partial(_distribution, base.distribution, "zi", False),
        stan=_added_zeros(f"zero_inflated_{base.stan.stem}", base, "logit_zi"),
    )


def hurdle(base: Family) -> Family:
    """The family that is 0 with probability `hu`, and otherwise a positive value of the base."""
    discrete = base.support.is_discrete
    forms = _added_zeros(f"hurdle_{base.stan.stem}", base, "logit_hu")
    return replace(
        base,
        name=f"hurdle_{base.name}",
        support=base.support if discrete else _FROM_ZERO,
        parameters=(*base.parameters, probability("hu", "probability of a zero")),
        distribution=partial(_distribution, base.distribution, "hu", discrete),
        stan=_count_hurdle(forms, base) if discrete else _real_hurdle(forms, base),
    )


def _real_hurdle(forms: StanForms, base: Family) -> StanForms:
    # At 0 the base has no density, so it is asked about 1 instead and masked.
    log_base = _call(base, "log_density", "y + is_zero")
    return replace(
        forms,
        terms={**forms.terms, "log_base": log_base},
        log_density="log_inv_logit((2 * is_zero - 1) .* logit_hu) + (1 - is_zero) .* log_base",
    )


# Where the base gives 0, which is common only if its counts are small, walk up its probabilities.
_COUNT_HURDLE_DRAWS = """\
array[N] int count = {draws};
for (n in 1:N) {{
  if (bernoulli_logit_rng(logit_hu[n])) {{
    count[n] = 0;
  }} else if (count[n] == 0) {{
    real left = uniform_rng(0, 1 - 1e-12);
    while (left >= 0) {{
      count[n] += 1;
      left -= exp({log_density}[1] - log_nonzero[n]);
    }}
  }}
}}
return count;"""


def _count_hurdle(forms: StanForms, base: Family) -> StanForms:
    one_row = ", ".join(f"{name}[n:n]" for name in base.stan_arguments)
    return replace(
        forms,
        terms={
            **forms.terms,
            "past_zero": "reached - is_zero",
            "log_nonzero": f"log1m_exp({_call(base, 'log_density', 'rep_array(0, N)')})",
            "log_above": "log_rest + past_zero .* (base_above - log_nonzero)",
        },
        log_density=(
            "log_inv_logit((2 * is_zero - 1) .* logit_hu) + past_zero .* (log_base - log_nonzero)"
        ),
        log_cdf="log(reached) + log1m_exp(log_above)",
        log_ccdf="reached .* log_above",
        draws=_COUNT_HURDLE_DRAWS.format(
            draws=_call(base, "draws_rng"),
            log_density=f"{base.stan.stem}_log_density(count[n:n], {one_row})",
        ),
    )
