"""The matrix's rows: small models that use every feature, and every pair that can meet.

Each has a formula of columns that holds TERMS, which the laws spell in several ways. Its first
outcome is `y`, and its data is simulated from it.
"""

import functools
import re
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from made_up import made_up

import stangen
from stangen.library.families import FAMILIES
from stangen.numeric.latents import draw_latents
from stangen.numeric.states import TableScope

RATINGS, OPTIONS = {"y": [1, 2, 3, 4]}, {"y": ["down", "left", "up"]}


@dataclass(frozen=True, eq=False)
class Row:
    template: str
    values: dict = field(default_factory=dict)
    """True values, where the usual ones do not suit."""
    levels: dict | None = None
    gaps: tuple = ()
    """The columns that have missing cells."""

    @property
    def text(self):
        return self.spelled("x*z")

    def spelled(self, terms):
        return self.template.replace("TERMS", terms)

    @functools.cached_property
    def model(self):
        return model_of(self.text, self.table())

    @property
    def truth(self):
        return self.table().attrs["truth"]

    def table(self, subjects=5):
        return _simulated(self, subjects)

    def fit(self, draws=10, spread=0.01):
        return fit_near(self.text, self.table(), self.truth, draws, spread)


def _tables(text):
    grades = [3, 1, 5, 4, 2]
    kinship = 1.5 * 0.6 ** np.abs(np.subtract.outer(range(5), range(5)))
    return {"A": pd.DataFrame(kinship, grades, grades)} if "cov=A" in text else None


def model_of(text, table, **options):
    return stangen.Model(text, table, tables=_tables(text), **options)


def fit_near(text, table, truth, draws=10, spread=0.01):
    """A fit whose draws scatter a little around the true values."""
    values = {
        name: np.tile(pd.DataFrame(x).to_numpy(), (2 * draws, 1)) if isinstance(x, dict) else x
        for name, x in truth.items()
        if not {
            f"{link}_{name}" for link in ("log", "logit", "probit", "logm1", "tan_half", "fisher")
        }
        & truth.keys()
    }
    fit = made_up(text, table, values, draws=draws, spread=spread, tables=_tables(text))
    return _with_true_values(fit, spread) if fit.compiled.layout.latent_rows else fit


def _with_true_values(fit, spread):
    """Those of mi() and me() scatter around one draw, given the rows' measurements."""
    layout, posterior, rng = fit.compiled.layout, fit.posterior, np.random.default_rng(4)
    names = {latent.name for latent in layout.latent_rows}
    first = {name: x[:1] for name, x in posterior.values.items() if name not in names}
    drawn = draw_latents(TableScope(layout, fit.compiled.bound.rows, first), rng)
    near = {n: x + spread * rng.normal(size=posterior.draws[n].shape) for n, x in drawn.items()}
    return stangen.Fit(fit.model, replace(posterior, draws=posterior.draws | near), fit.run)


def design(subjects):
    rng, table = np.random.default_rng(subjects), stangen.design(subject=subjects, trial=12)
    size = len(table)
    columns = {
        "lab": np.where(table.subject % 2, "north", "south"),
        "item": table.trial % 3 + 1,
        "grade": table.trial % 4 + 1,
        "cond": rng.permuted(np.resize(["a", "b", "c"], size)),
        "side": rng.choice(["left", "right"], size),
        "flag": rng.random(size) < 0.6,
        "n": rng.integers(6, 10, size),
        "w": rng.choice([0.5, 1, 2], size),
        "top": rng.choice([3.0, 4.0, np.inf], size),
        "kind": 0,
        "end": np.inf,
    }
    columns |= dict(zip(["x", "z", "u", "v"], rng.normal(0, 0.7, (4, size)), strict=True))
    columns |= dict(zip(["size", "error", "share"], rng.uniform(0.3, 0.9, (3, size)), strict=True))
    return table.assign(**columns, unused="text")


_USUAL = {
    "sigma": 0.5,
    "nu": 7,
    "df": 6,
    "shape": 4,
    "phi": 8,
    "kappa": 3,
    "bs": 1.3,
    "threshold": 1.2,
    "ndt": 0.15,
}


def usual_values(model):
    layout, rng, values = model.compiled.layout, np.random.default_rng(0), {}
    for name, parameter in model.compiled.parameters.items():
        word = re.match(r"(?:log_|logm1_)?([a-z]*)", name)[1]
        if word in _USUAL:
            values[name] = np.log(_USUAL[word]) if name.startswith("log") else _USUAL[word]
        elif parameter.is_bounded:
            values[name] = 0.3
        else:
            values[name] = rng.choice([-1, 1]) * rng.uniform(0.15, 0.3)
        if parameter.constant is not None:
            del values[name]
    for names in (variable.entries for variable in layout.constrained("ordered")):
        values |= dict(zip(names, np.linspace(-1, 1, len(names)), strict=True))
    for correlation in layout.constrained("correlation"):
        values.pop(correlation.name, None)  # strata share one
        values |= dict.fromkeys(correlation.entries, 0.4)
    for simplex in layout.constrained("simplex"):
        del values[simplex.name]
        sizes = np.arange(1, len(simplex.entries) + 1)
        values |= dict(zip(simplex.entries, sizes / sizes.sum(), strict=True))
    return values


@functools.cache
def _simulated(row, subjects):
    return simulated_on(row, design(subjects))


def simulated_on(row, table):
    if "per(subject:pair)" in row.text:
        pairs = table.assign(pair=(table.trial + 1) // 2)
        table = pairs.iloc[table.index // 2 * 2].reset_index(drop=True).assign(trial=table.trial)
    model = model_of(row.text, table).with_levels(row.levels)
    table = model.simulate(usual_values(model) | row.values, seed=1)
    if "cens(kind, " in row.text:
        # Every third value is only known to lie in an interval, which is open for some.
        is_hidden = table.trial % 3 == 0
        table["kind"], table["y"] = 2 * is_hidden, table.y.mask(is_hidden, np.floor(table.y))
        table["end"] = (table.y + 1).mask(table.trial == 12, np.inf)
    elif "cens(kind)" in row.text:
        floor, deadline = table.y.quantile([0.15, 0.8], interpolation="lower")
        table["kind"] = np.select([table.y <= floor, table.y > deadline], [-1, 1], 0)
        table["y"] = table.y.clip(floor, deadline)
        if "dec(response)" in row.text:
            table["response"] = table.response.mask(table.kind != 0)
    rng = np.random.default_rng(2)
    for name in row.gaps:
        table[name] = table[name].mask(rng.random(len(table)) < 0.06)
    return table


def _family_row(name):
    family = FAMILIES[name]
    additions = {"trials": " + trials(n)", "dec": " + dec(response)"}
    target = "cbind(y, y2, y3)" if family.of_one_column else "y"
    target = "cbind(y, misses)" if name == "beta_binomial" else target
    left = f"{target} | {name}" + "".join(additions[need] for need in family.needs)
    levels = {"ordinal": RATINGS, "nominal": OPTIONS}.get(family.support.kind)
    values = {"b_Intercept": 3.0} if name in ("inverse_gaussian", "wald", "lba") else {}
    return Row(f"{left} ~ TERMS + side", values, levels)


LEARNING = """
eta = level + beta*gap(q) + shift[first] + offset(lag(first, start=0)/4)
shift[first] = c(0, gamma)
gap(values) = values[1] - values[0]
level ~ TERMS + cond + poly(size, 2) + mo(item) + offset(share/4) + (1 + x | subject)
first | bernoulli ~ 1
sequence trial | subject
state q[first] = 0 -> q[first] + alpha*(reward - q[first])
reward ~ bernoulli(ifelse(first == 1, 0.8, 0.3))
logit(alpha), gamma ~ normal(0, 1)
params beta; beta ~ normal(1, tau); tau ~ gamma(4, 4)
"""


def _learning(first_lines, levels=None):
    """An outcome of any kind, on a predictor with every feature that a predictor can have."""
    return Row(
        first_lines + LEARNING, {"beta": 1.5, "gamma": -0.6}, levels, ("x", "y", "first", "reward")
    )


ROWS = {name: _family_row(name) for name in FAMILIES if name != "uniform"}
ROWS |= {
    "uniform": Row(
        "y ~ uniform(lower=start, upper=4); start ~ TERMS; start ~ normal(0, 1)",
    ),
    # Terms and bars
    "contrasts": Row(
        """y ~ TERMS + C(item, sum) + cond*relevel(side, "right") + C(flag, ref="TRUE") +
        scale(size) + center(u):v"""
    ),
    "bases": Row(
        "y ~ TERMS + bs(size, df=4) + poly(share, 2, raw=TRUE) + I(u^2) + log(error) + ns(v, 2)"
    ),
    "smooths": Row(
        """y ~ TERMS + cond + s(size, by=cond, k=4) + t2(u, v, k=3) + (1 + x | subject)
        sigma ~ s(share, bs="cc", k=4, knots=c(0, 1)) + s(error, by=u, bs="cr", k=3)""",
        gaps=("u", "cond", "y"),
    ),
    "monotonic": Row(
        "y ~ TERMS + mo(item)*cond + mo(item):u + (mo(item) | subject); sigma ~ mo(n)",
        gaps=("item", "y"),
    ),
    "processes": Row(
        "y ~ TERMS + gp(size, u, k=2, c=3) + gp(grade, by=side, cov=matern52) + (1 | subject)",
        gaps=("grade", "y"),
    ),
    "monotonic_mediator": Row(
        "y ~ TERMS + mo(grade); grade | cumulative ~ u", {"b_y_mo(grade)": 1.0}
    ),
    # As many effects as rows, for the noiseless form.
    "cell_means": Row("y ~ 0 + cond + TERMS + (0 + cond || subject:grade)"),
    "factor_in_a_bar": Row("y ~ TERMS + side + (0 + side | subject)", gaps=("side", "y")),
    "product_in_a_bar": Row("y | poisson ~ TERMS + (0 + z:x | subject) + (1 + x || item)"),
    "nested": Row("y | bernoulli(probit) ~ TERMS + (1 + x | lab/subject)"),
    "shared_id": Row(
        "y ~ TERMS + (1 | p | subject); sigma_y ~ side + (1 | p | subject);"
        "other | gamma ~ x + (1 | gr(item, centered=true))"
    ),
    "related": Row(
        "y ~ TERMS + (1 + x | p | gr(grade, cov=A)) + (1 | subject);"
        "sigma ~ (1 | p | gr(grade, cov=A))",
        gaps=("y",),
    ),
    "strata_and_members": Row(
        """y | poisson ~ TERMS + (1 + x | gr(subject, by=lab, dist="student")) +
        (1 + u | mm(item, grade, weights=cbind(size, share)))""",
        gaps=("share", "item", "y"),
    ),
    # Named parameters
    "psychometric": Row(
        "y | trials(n) ~ binomial(lapse + (1 - 2*lapse)*Phi((u - alpha)/noise));"
        "log(noise) ~ TERMS + (1 + x | subject); logit(2*lapse) ~ normal(-2, 1);"
        "alpha, log(noise) ~ normal(0, 1)"
    ),
    "branches": Row(
        "y ~ level + beta*ifelse(u > 0, u^rho, -abs(u)^rho) + max(v, gamma); level ~ TERMS;"
        "beta, log(rho) ~ normal(0, 1); gamma ~ constant(0.2)"
    ),
    "ndt_formula": Row("y | shifted_lognormal ~ TERMS; ndt ~ side + (1 | subject)"),
    "ordinal_spread": Row(
        "y | cumulative(probit) ~ TERMS + (1 | subject); disc ~ 0 + u", {}, RATINGS
    ),
    "specific_rating": Row(
        "y | acat(probit) ~ TERMS + cs(u + side) + (1 | subject)", {}, RATINGS, ("u", "y")
    ),
    "grouped_rating": Row(
        """y | thres(item, gr=item) ~ mixture(0.7, cumulative(m), sratio(m, link=cloglog))
        m ~ 0 + TERMS;  other | gaussian ~ x;  copula(y, other)""",
        gaps=("y",),
    ),
    "hyperpriors": Row(
        "y ~ TERMS + u + cond + (1 | subject); b_u, b_cond ~ student_t(4, mu, tau*sigma);"
        "sd_* ~ normal(0.2, tau); mu, log(tau) ~ normal(0, 1)"
    ),
    "shrinkage": Row(
        "y ~ TERMS + u + v + cond + (1 | subject); Intercept ~ normal(0, 1);"
        "b_u, b_v ~ R2D2(); b_cond ~ horseshoe(3, df_global=3)"
    ),
    # What is observed
    "logged": Row("log(y) ~ TERMS + (1 + x | subject)"),
    "true_values": Row(
        "y | mi() ~ TERMS + mi(u) + (1 | subject); u | gaussian + mi() ~ v",
        {"b_y_mi(u)": 1.0},
        gaps=("y", "u"),
    ),
    "true_and_measured": Row(
        "y | mi(share) ~ TERMS + me(u, error)", {"b_me(u,error)": 1.0, "sdme_u": 0.8}, gaps=("y",)
    ),
    "measured_predictor": Row(
        "y | poisson ~ TERMS + me(u, error) + (1 | subject)",
        {"b_me(u,error)": 0.7, "sdme_u": 0.8},
        gaps=("y", "u"),
    ),
    "logged_heavy_tails": Row("log(y) | student ~ TERMS"),
    "shifted_count": Row("y + 1 | poisson + trunc(lb=1) ~ TERMS"),
    "meta_analysis": Row("y | se(error) ~ TERMS + (1 | subject)"),
    "deadline": Row("y | weibull + cens(kind) ~ TERMS + (1 + x | subject)", gaps=("y", "x")),
    "intervals": Row("y | lognormal + cens(kind, end) ~ TERMS"),
    "censored_count": Row("y | negbinomial + cens(kind) + trunc(ub=9) ~ TERMS", {"b_Intercept": 1}),
    "truncated_hurdle": Row("y | hurdle_lognormal + trunc(lb=0, ub=top) ~ TERMS"),
    "truncated_slider": Row("y | ordered_beta + trunc(lb=0.1, ub=1) ~ TERMS"),
    "weighted": Row("y | bernoulli + weights(w) ~ TERMS + cond + (1 + x | subject)"),
    # Mixtures
    "truncated_mixture": Row(
        "y | trunc(lb=0) ~ mixture(p, gaussian(m, sigma=0.2), gaussian(9, sigma=1)); m ~ TERMS;"
        "params p",
        {"m": 1.0, "p": 0.9},
    ),
    "three_families": Row(
        "y ~ mixture(p1, p2, gaussian(m), student(-3), gaussian(4)); m ~ TERMS; params p1, p2"
    ),
    "probes": Row(
        "y ~ mixture(flag*p, von_mises(2, kappa=4), von_mises(m, kappa=4)); tan_half(m) ~ TERMS;"
        "p ~ beta(2, 2)"
    ),
    "guessers": Row(
        "y ~ mixture(p, bernoulli(0.1), bernoulli(m), by=subject); logit(m) ~ TERMS; params p",
        {"logit_m": 1.0},
    ),
    # States
    "bandit": Row(
        """y ~ categorical(lapse/3 + (1 - lapse)*softmax(beta*q[side] + kappa*last))
        sequence trial | subject
        state q[side, y] = 0 -> q[side, y] + alpha*(reward - q[side, y]) else 0.9*q
        state last[y] = 0 -> 1 else 0
        reward ~ bernoulli(ifelse(y == "up", 0.8, 0.3))
        log(beta) ~ TERMS; logit(alpha) ~ 1 + (1 | subject)
        log(beta), kappa ~ normal(0, 1); lapse ~ beta(2, 8)""",
        {"kappa": 0.5, "log_beta": 1.0},
        OPTIONS,
        ("y", "reward"),
    ),
    "lagged": Row(
        "y ~ TERMS + mean_so_far; sequence trial | subject;"
        "state mean_so_far = share -> mean_so_far + (y - mean_so_far)/position()",
        {"b_mean_so_far": 0.9},
    ),
    "autoregression": Row(
        'y ~ TERMS + lag(y, start=0) + lag(side, start="left"); sequence trial | subject',
        gaps=("y", "side"),
    ),
    "serial_residuals": Row(
        "y | student ~ TERMS + cond + (1 + x | subject) + ar(trial, subject, p=2); sigma ~ u",
        gaps=("y", "x"),
    ),
    "serial_innovations": Row("y | gaussian ~ TERMS + arma(trial, subject)", gaps=("y",)),
    "exposure": Row("y | negbinomial + rate(size) + subset(flag) ~ TERMS + (1 | subject)"),
    "censored_history": Row(
        "y | lognormal + cens(kind) ~ TERMS + last; sequence trial | subject; state last = 0 -> y",
        {"b_last": -0.6},
    ),
    # Several outcomes
    "confidence": Row(
        """y ~ bernoulli(p); p = Phi(u/noise); log(noise) ~ TERMS
        H = entropy(p); correct = y == (u > 0)
        rt | shifted_lognormal ~ rt0 + rt1*H; confidence | ordered_beta ~ c0 + c1*H + c2*correct
        rescor ~ 1 + (1 | subject); rescor__confidence__rt ~ side
        copula(y, rt, confidence); log(noise), rt0, rt1, c0, c1, c2 ~ normal(0, 1)""",
        gaps=("y", "rt"),
    ),
    "learning_symptoms": Row(
        """y | bernoulli ~ level + offset(m); level ~ TERMS; logit(alpha) ~ 1 + (1 | subject)
        sequence trial | subject; state m = 0 -> m + alpha*(u - m)
        score | gaussian + per(subject:item) ~ alpha + beta*item; beta ~ normal(0, 1)
        age | per(subject) ~ custom(-abs(age - alpha) - log(2))""",
        gaps=("score",),
    ),
    "paired_measurement": Row(
        """log(y) | PER + se(error, sigma=true) + weights(w) + cens(kind) + trunc(lb=-2, ub=2.5) ~
            mixture(0.7, gaussian(eta), gaussian(1))
        eta = level + shift[first] + beta*cue;  shift[first] = c(0, gamma);  sigma1_y ~ side
        level ~ TERMS + poly(size, 2) + mo(item) + offset(share/4) + (1 + x | subject)
        first | bernoulli + PER ~ 1;  cue | PER ~ bernoulli(first);  sequence trial | subject
        gamma ~ normal(0, 1); params beta; beta ~ normal(1, tau); tau ~ gamma(4, 4)""".replace(
            "PER", "per(subject:pair)"
        ),
        gaps=("x", "y"),
    ),
    "paired_kinds": Row(
        """y | PER + trials(n) ~ mixture(0.7, binomial(inv_logit(m)), binomial(0.8), by=subject)
        m ~ TERMS;  sequence trial | subject;  rt | PER + dec(response) ~ wiener(m)
        k | PER ~ poisson(exp(m));  rating | PER ~ cumulative(m)
        option | PER ~ categorical(softmax(0, m, 1))
        cbind(k1, k2, k3) | PER + trials(n) ~ multinomial(softmax(0, m, 1))
        copula(k, rating); rescor ~ lab""".replace("PER", "per(subject:pair)"),
        levels={"rating": [1, 2, 3], "option": ["down", "left", "up"]},
    ),
    "rescor": Row("y | cens(kind) ~ TERMS; other | poisson ~ x; copula(y, other)"),
    "rescor_bound": Row("mvbind(y, other) ~ TERMS + (1 | p | subject)", gaps=("other",)),
    "rescor_custom": Row(
        "y | cens(kind) ~ TERMS; other | poisson ~ x; copula(y, other, wait); rescor ~ u;"
        "wait ~ custom(log(rate) - rate*wait, lower=0, cdf=1 - exp(-rate*wait)); rate ~ gamma(2, 2)"
    ),
    "rescor_diffusion": Row(
        """y | dec(response) + weights(w) + cens(kind) + trunc(lb=0.17) ~ wiener(m)
        m ~ TERMS + (1 | subject)
        other | poisson + weights(w) + trunc(lb=1) ~ x; copula(y, other); rescor ~ side""",
        gaps=("other", "response"),
    ),
    "learning_copula_race": Row(
        """y | dec(response) ~ race(wald(2 + m + beta*q)); m ~ TERMS; m, beta ~ normal(0, 1)
        sequence trial | subject
        state q[response] = 0 -> q[response] + 0.3*(won - q[response])
        won ~ bernoulli(ifelse(response == "up", 0.8, 0.3))
        sure | gaussian + trunc(ub=1.5) ~ won; copula(y, sure)
        rescor ~ lag(won, start=0) + I(response == "up")""",
        levels={"response": ["down", "up"]},
    ),
    # Every kind of observation, on a predictor with every feature
    "learning_measurement": _learning(
        "log(y) | se(error, sigma=true) + weights(w) + cens(kind) + trunc(lb=-2, ub=2.5) ~ "
        "mixture(0.7, gaussian(eta), gaussian(1)); sigma1_y ~ side"
    ),
    "learning_count": _learning(
        "y + 1 | trials(n) + weights(w) + cens(kind) + trunc(lb=1, ub=7) ~ "
        "mixture(p, binomial(inv_logit(eta)), binomial(0.5)); logit(p) ~ side"
    ),
    "learning_diffusion": _learning(
        "y/2 | dec(response) + weights(w) ~ mixture(0.9, wiener(eta), uniform(lower=0, upper=5));"
        "bs1_y ~ side"
    ),
    "deadline_and_cutoff": Row(
        "y | wiener + dec(response) + cens(kind) + trunc(lb=0.2) ~ TERMS", gaps=("x", "response")
    ),
    "race": Row(
        """y | dec(response) ~ race(down=lba(m, threshold=A + B, start=A), left=wald(2),
            up=lognormal(0, sigma=0.5)); m ~ TERMS + (1 | subject); params A, B""",
        {"m": 1.5},
        gaps=("y", "x"),
    ),
    "learning_race": Row(
        """y | dec(response) + weights(w) + cens(kind) ~ mixture(0.9,
            race(wald(2 + m + beta*q), among=c(one, other)), uniform(lower=0, upper=5))
        one = ifelse(flag, "down", "up"); other = "left"
        sequence trial | subject
        state q[response] = 0 -> q[response] + 0.3*(won - q[response])
        won ~ bernoulli(ifelse(response == "up", 0.8, 0.3))
        m ~ TERMS; threshold1 ~ side; m, beta ~ normal(0, 1)""",
        levels={"response": OPTIONS["y"]},
    ),
    "strategies_race": _learning(
        "y/2 | dec(response) ~ mixture(0.7, race(wald(exp(eta)), lognormal(0)),"
        "race(wald(3), wald(1)), by=subject)"
    ),
    "switching_race": Row(
        """y | dec(response) ~ mixture(markov(p, 0.6), race(wald(m), wald(2)),
            uniform(lower=0, upper=5)); m ~ TERMS; params p
        sequence trial | subject""",
        {"p": 0.8, "m": 2.0},
    ),
    "learning_rating": _learning(
        "y | weights(w) ~ mixture(p, cumulative(eta), cumulative(2)); logit(p) ~ side", RATINGS
    ),
    "learning_option": _learning(
        "y | weights(w) ~ mixture(p, categorical(softmax(0, eta, 1)),"
        "categorical(softmax(2, 0, 0))); logit(p) ~ side",
        OPTIONS,
    ),
    "learning_offered_option": Row(
        """y | weights(w) ~ mixture(0.8,
            categorical(softmax(beta*(q - mean(q)) + bonus), among=c(item, 4, spare)),
            categorical(one/sum(one), among=c(item, 4, spare)))
        spare = 5 + lag(flag);  one[y] = 1;  payoff[y] = c(u, v, size, share, error, 0)
        state q[y] = bonus -> q[y] + 0.4*(payoff[y] - q[y]) else q + 0.1*(payoff - q)
        sequence trial | subject;  log(beta) ~ TERMS + (1 | subject)
        bonus[y], log(beta) ~ normal(0, 1);  bonus[4] ~ constant(0)""",
        {"log_beta": 1.0},
        {"y": [1, 2, 3, 4, 5, 6]},
        ("y", "x"),
    ),
    "strategies_measurement": _learning(
        "log(y) | se(error) ~ mixture(p, gaussian(eta), gaussian(1), by=subject); logit(p) ~ lab"
    ),
    "strategies_count": _learning(
        "y | trials(n) ~ mixture(0.7, binomial(inv_logit(eta)), binomial(0.8), by=subject)"
    ),
    "strategies_diffusion": _learning(
        "y | dec(response) ~ mixture(0.7, wiener(eta), wiener(2, sv=0.8), by=subject)"
    ),
    "strategies_rating": _learning(
        "y ~ mixture(0.7, cumulative(eta), cumulative(2), by=subject)", RATINGS
    ),
    "strategies_option": _learning(
        "y ~ mixture(0.7, categorical(softmax(0, eta, 1)), categorical(softmax(2, 0, 0)),"
        "by=subject)",
        OPTIONS,
    ),
    "switching_measurement": _learning(
        "log(y) | se(error, sigma=true) + cens(kind) ~ mixture(markov(stay, Phi(0.5 + q[1])),"
        "gaussian(eta), gaussian(1)); logit(stay) ~ u + (1 | subject); sigma1_y ~ side"
    ),
    "switching_kinds": Row(
        """y | dec(response) ~ mixture(markov(p, 0.6), wiener(m),
            custom(-log(5), lower=0, upper=5))
        k | trials(n) ~ mixture(markov(p, 1, start=1), binomial(0.2), binomial(0.8))
        cbind(k1, k2, k3) | trials(n) ~ mixture(markov(p, 0.7), multinomial(0.6, 0.4, 0),
            multinomial(0.2, 0.3, 0.5))
        rating ~ mixture(markov(p, 0.5), cumulative(m), cumulative(2))
        option ~ mixture(markov(c(1 - p1 - p2, p1, p2), c(0, p, 1 - p), c(0.3, 0.3, 0.4)),
            categorical(softmax(0, m, 1)), categorical(softmax(2, 0, 0)),
            categorical(softmax(0, 0, 2)))
        m ~ TERMS; logit(p) ~ lag(k, start=0); params p1, p2; sequence trial | subject""",
        {"logit_p": 1.5},
        {"rating": [1, 2, 3], "option": ["down", "left", "up"]},
    ),
    "custom": Row(
        """y ~ custom(rayleigh(y - shift, width), lower=shift)
        rayleigh(t, s) = log(t) - 2*log(s) - t^2/(2*s^2)
        log(width) ~ TERMS + (1 | subject); log(width) ~ normal(0, 1); params shift"""
    ),
    # A wide prior would put the mass where `spread` is nearly 0 and eta fits the heavy rows.
    "learning_custom": _learning(
        """log(y) | weights(w) + cens(kind) + trunc(lb=-2, ub=2.5) ~ mixture(p, gaussian(1),
        custom(-abs(away) - log(2*spread), cdf=ifelse(away < 0, exp(away)/2, 1 - exp(-away)/2)))
        away = (log(y) - eta)/spread; log(spread) ~ normal(0, 0.2); logit(p) ~ side"""
    ),
    "strategies_custom": Row(
        "y ~ mixture(0.7, custom(y*log(m) - m - lfactorial(y), discrete=true), poisson(3),"
        "by=subject); log(m) ~ TERMS + last; log(m) ~ normal(0, 1); sequence trial | subject;"
        "state last = 0 -> y > 1"
    ),
    "learning_shares": _learning(
        "cbind(y, y2, y3) | weights(w) ~ mixture(0.8, dirichlet(softmax(eta, 0, 1)),"
        "dirichlet(0.6, 0.2, 0.2, phi=20)); phi1_y_y2_y3 ~ side"
    ),
    "strategies_tree": _learning(
        "cbind(y, y2, y3) | trials(n) ~ mixture(0.7, multinomial(softmax(eta, 0, 1)),"
        "multinomial(p, 1 - p, 0), by=subject); logit(p) ~ side"
    ),
    "learning_copula": _learning(
        """log(y) | se(error, sigma=true) ~ mixture(0.7, gaussian(eta), gaussian(1))
        k | trials(n) ~ binomial(inv_logit(eta)); rating ~ cumulative(eta)
        copula(y, k, rating); sigma1_y ~ side; rescor__y__k ~ lag(k, start=0)""",
        {"rating": [1, 2, 3]},
    ),
}
