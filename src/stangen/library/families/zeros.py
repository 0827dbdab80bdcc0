"""Zero inflation and hurdles, which turn any family of counts or positive numbers into another."""

from dataclasses import replace

from stangen.ir.family import Family, FamilyParameter, Formulas, StanForms, Support
from stangen.ir.symbols import as_symbol, fn, is_zero, named, symbols, y, zeros
from stangen.library.families.parts import probability

_FROM_ZERO = Support("real", "0 and positive numbers", lower=0, atoms=(0,))

_DRAWS_WITH_ZEROS = """\
{type} outcome = {stem}_draws_rng({arguments});
for (n in 1:N) {{
  outcome[n] *= 1 - bernoulli_logit_rng({logit}[n]);
}}"""

# Where the base gives 0, which is common only if its counts are small, walk up its probabilities.
_COUNT_HURDLE_DRAWS = """\
{type} outcome = {stem}_draws_rng({arguments});
for (n in 1:N) {{
  if (bernoulli_logit_rng({logit}[n])) {{
    outcome[n] = 0;
  }} else if (outcome[n] == 0) {{
    real left = uniform_rng(0, 1 - 1e-12);
    while (left >= 0) {{
      outcome[n] += 1;
      left -= exp({stem}_log_density(outcome[n:n], {one_row})[1] - log_nonzero[n]);
    }}
  }}
}}"""


def zero_inflated(base: Family) -> Family:
    """The family with extra zeros, whose probability is `zi`."""
    zi = probability("zi", "probability of an extra zero")
    if not base.support.is_discrete:
        words = f"0 and {base.support.words}"
        base = replace(base, support=replace(base.support, words=words, atoms=(0,)))
    return _with_zeros("zero_inflated", base, zi, _DRAWS_WITH_ZEROS)


def hurdle(base: Family) -> Family:
    """The family that is 0 with probability `hu`, and otherwise a positive value of the base."""
    hu = probability("hu", "probability of a zero")
    if base.support.is_discrete:
        positive_part = replace(base, formulas=_without_zero(base.formulas))
        return _with_zeros("hurdle", positive_part, hu, _COUNT_HURDLE_DRAWS, ("log_nonzero",))
    return _with_zeros("hurdle", replace(base, support=_FROM_ZERO), hu, _DRAWS_WITH_ZEROS)


def _with_zeros(
    prefix: str, base: Family, share: FamilyParameter, draws: str, use: tuple[str, ...] = ()
) -> Family:
    (logit,) = symbols(share.stan_name)
    draws = draws.format(
        type="array[N] int" if base.support.is_discrete else "vector[N]",
        stem=base.stan.stem,
        arguments=", ".join(base.stan_arguments),
        one_row=", ".join(f"{name}[n:n]" for name in base.stan_arguments),
        logit=share.stan_name,
    )
    log_share = fn.log_inv_logit((2 * is_zero - 1) * logit)
    return replace(
        base,
        name=f"{prefix}_{base.name}",
        parameters=(*base.parameters, share),
        pooling="repeats",
        formulas=replace(base.formulas, log_share=log_share, score=None),
        stan=StanForms(
            f"{prefix}_{base.stan.stem}", draws="outcome", draws_use=use, before_draws=draws
        ),
    )


def _without_zero(base: Formulas) -> Formulas:
    """A count, given that it is not 0."""
    assert base.log_cdf and base.log_ccdf and base.mean
    log_none = named("log_none", base.log_density.substituted({y: zeros}, keep_names=False))
    log_nonzero = named("log_nonzero", fn.log1m_exp(log_none))
    return Formulas(
        log_density=base.log_density - log_nonzero,
        log_cdf=fn.log_diff_exp(base.log_cdf, log_none) - log_nonzero,
        log_ccdf=base.log_ccdf - log_nonzero,
        mean=base.mean * fn.exp(-log_nonzero),
        lower=as_symbol(1),
        upper=base.upper,
    )
