"""Random distributions that are given outright: families, races and densities of one's own."""

from generated.expressions import arithmetic, option_values, parameter

from stangen.library.families import FAMILIES

OF_COLUMN = {
    "y": "gaussian student skew_normal exgaussian asym_laplace custom",
    "rt": "lognormal shifted_lognormal gamma exponential weibull inverse_gaussian wald lba custom",
    "amount": "hurdle_lognormal hurdle_gamma",
    "angle": "von_mises",
    "portion": "beta",
    "cover": "zero_inflated_beta",
    "slider": "zero_one_inflated_beta ordered_beta",
    "choice": "bernoulli",
    "k": "binomial beta_binomial zero_inflated_binomial",
    "count": "poisson negbinomial geometric zero_inflated_poisson zero_inflated_negbinomial "
    "hurdle_poisson hurdle_negbinomial custom",
    "rating": "cumulative sratio cratio acat",
    "option": "categorical",
    "cbind(k1, k2, k3)": "multinomial",
    "cbind(p1, p2, p3)": "dirichlet",
}
"""The families that can describe each column. `wiener` and `race` are for `rt` with a decision."""

DENSITIES = {
    "y": "custom(-(Y - M) - 2*log1p_exp(M - Y), cdf=inv_logit(Y - M))",
    "rt": "custom(log(Y) - 2*M - Y^2/(2*exp(2*M)), lower=0, cdf=-expm1(-Y^2/(2*exp(2*M))))",
    "count": "custom(log_inv_logit(-M) + Y*log_inv_logit(M), discrete=true, "
    "cdf=1 - exp((Y + 1)*log_inv_logit(M)))",
}
"""A logistic, a Rayleigh and a geometric, of the response Y and any number M."""

RACERS = ["wald(1 + exp(M))", "lognormal(M)", "lba(2 + M)", "weibull(exp(M))", "gamma(exp(M))"]


def distribution(draft, family, column, response, *, among="", is_main=True):
    """Only a mixture's main family gets a whole predictor, to keep the model small."""
    if family == "categorical":
        return f"categorical(softmax({option_values(draft, column)}){among})"
    if family == "race":
        return _race(draft, column, among)
    eta = arithmetic(draft) if is_main else parameter(draft, varies=0.1)
    if family == "custom":
        name = draft.name("location")
        draft.add(f"{name} = {eta}")
        return DENSITIES[column].replace("M", name).replace("Y", f"({response})")
    if family in ("multinomial", "dirichlet"):
        return f"{family}(softmax({eta}, 0, z))"
    main = FAMILIES[family].main
    if main.upper == 1:
        eta = f"{draft.one_of('inv_logit', 'Phi')}({eta})"
    elif main.lower == 0:
        eta = f"{draft.one_of('exp', 'softplus')}({eta})"
    elif family == "von_mises":
        eta = f"2*atan({eta})"
    return f"{family}({', '.join([eta, *variability(draft, family)])})"


def variability(draft, family):
    """A diffusion's options. Those that need quadrature are slow, and so rare."""
    if family != "wiener":
        return []
    found = [f"sv={parameter(draft, 'log', varies=0.2)}"] if draft.chance(0.3) else []
    return [*found, draft.one_of("sz=0.1", "st=0.05")] if draft.chance(0.1) else found


def _race(draft, decision, among):
    if among or draft.chance(0.4):
        return f"race({draft.choice(RACERS).replace('M', option_values(draft, decision))}{among})"
    etas = {"down": arithmetic(draft), "left": parameter(draft, varies=0), "up": "0.2"}
    racers = [f"{key}={draft.choice(RACERS).replace('M', f'({e})')}" for key, e in etas.items()]
    return f"race({', '.join(racers)})"
