"""Each example model's likelihood as a plain loop, with nothing from stangen.

A loop takes one participant's rows in order and `own`, which gives a parameter's value for a row
on its link scale. It yields each row's log-likelihood, or NaN on a missed trial.
"""

from collections import defaultdict
from itertools import pairwise
from math import exp, isnan, log, nan, pi, sqrt

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, log_softmax, logit


class Own:
    def __init__(self, truth):
        self.truth = truth

    def __contains__(self, name):
        return name in self.truth

    def __call__(self, name, row):
        """The population's value, plus the deviation of each group that the row is in."""
        effect = name.removeprefix("log_").removeprefix("logit_").removeprefix("b_")
        value = self.truth.get(name, 0.0)
        for key, deviations in self.truth.items():
            if key.startswith("r_") and effect in deviations:
                level = ":".join(str(getattr(row, column)) for column in key[2:].split(":"))
                value += {str(known): x for known, x in deviations[effect].items()}[level]
        return value


def by_row(loop, table, truth):
    """The loop's results in the table's order, with 0 on missed trials."""
    unit = next((name for name in ("subject", "agent") if name in table), None)
    ordered = table.sort_values("trial") if "trial" in table else table
    result = pd.Series(nan, table.index)
    for _, part in ordered.groupby(unit) if unit else [(None, ordered)]:
        result[part.index] = list(loop(list(part.itertuples()), Own(truth)))
    return result.fillna(0).to_numpy()


def coin(y, p):
    return nan if isnan(y) else log(p if y == 1 else 1 - p)


def arm(choice, logits):
    return nan if pd.isna(choice) else log_softmax(logits)[int(choice) - 1]


def biased_agent(rows, own):
    for row in rows:
        yield coin(row.choice, expit(own("bias", row)))


def memory(rows, own):
    belief = 0.5
    for seen, row in enumerate(rows, 1):
        bias, beta = (
            own(name if name in own else f"b_{name}_agent[{row.agent}]", row)
            for name in ("bias", "beta")
        )
        noise = own.truth.get("noise", 0)
        yield coin(row.choice, noise / 2 + (1 - noise) * expit(bias + beta * logit(belief)))
        if isnan(row.other):
            continue
        if "forgetting" in own:
            rate = expit(own("logit_forgetting", row))
            belief = (1 - rate) * belief + rate * (0.99 if row.other else 0.01)
        else:
            belief = min(max(belief + (row.other - belief) / seen, 0.01), 0.99)


def psychometric(rows, own):
    for row in rows:
        lapse = expit(own("logit_lapse", row)) / 2 if "lapse" in own else 0
        p = expit(exp(own("b", row)) * (row.x - own("a", row)))
        yield stats.binom.logpmf(row.k, row.n, lapse + (1 - 2 * lapse) * p)


def bandit(start):
    def loop(rows, own):
        q, last = np.full(2, float(start)), np.zeros(2)
        for row in rows:
            yield arm(row.choice, exp(own("log_beta", row)) * q + own("kappa", row) * last)
            if pd.isna(row.choice):
                continue
            chosen = int(row.choice) - 1
            error = row.reward - q[chosen]
            rate = "alpha" if "alpha" in own else "alpha_gain" if error > 0 else "alpha_loss"
            q[chosen] += expit(own(f"logit_{rate}", row)) * error
            last = np.eye(2)[chosen]

    return loop


def learning_symptoms(rows, own):
    choices = list(bandit(start=0.5)(rows, own))
    mean = own.truth["intercept"] + own.truth["slope"] * expit(own("logit_alpha", rows[0]))
    first = next(place for place, row in enumerate(rows) if not isnan(row.symptoms))
    choices[first] += stats.norm.logpdf(rows[first].symptoms, mean, own.truth["sigma_symptoms"])
    return choices


def gaussian_filter(rows, own):
    """The updates of Mathys et al. (2014), in precisions."""
    mu2, pi2, mu3, pi3 = 0.0, 1.0, 0.0, 2.0
    for row in rows:
        predicted, zeta = expit(mu2), exp(own("log_zeta", row))
        yield coin(row.choice, predicted**zeta / (predicted**zeta + (1 - predicted) ** zeta))
        volatility = exp(mu3 + own("omega", row))
        pihat2, pihat3 = 1 / (1 / pi2 + volatility), 1 / (1 / pi3 + 0.01)
        pi2 = pihat2 + predicted * (1 - predicted)
        before, mu2 = mu2, mu2 + (row.outcome - predicted) / pi2
        delta2, w2 = (1 / pi2 + (mu2 - before) ** 2) * pihat2 - 1, volatility * pihat2
        pi3 = pihat3 + 0.5 * w2 * (w2 + (2 * w2 - 1) * delta2)
        mu3 += 0.5 * w2 * delta2 / pi3


def go_nogo(rows, own):
    q, v = defaultdict(float), defaultdict(float)
    for row in rows:
        learned = exp(own("log_beta", row)) * (q[row.cue, 1] - q[row.cue, 0])
        yield coin(row.go, expit(own("bias", row) + learned + own("pavlov", row) * v[row.cue]))
        if not isnan(row.go):
            payoff = row.success if row.valence == 1 else row.success - 1
            alpha = expit(own("logit_alpha", row))
            q[row.cue, row.go] += alpha * (payoff - q[row.cue, row.go])
            v[row.cue] += alpha * (payoff - v[row.cue])


def kalman_bandit(rows, own):
    mean, variance = np.zeros(2), np.full(2, 4.0)
    for row in rows:
        yield arm(row.choice, exp(own("log_beta", row)) * mean + own("phi", row) * variance**0.5)
        if pd.isna(row.choice):
            continue
        chosen = int(row.choice) - 1
        posterior = 1 / (1 / variance[chosen] + 1)
        reward = (row.payoff_1, row.payoff_2)[chosen]
        mean[chosen] = posterior * (mean[chosen] / variance[chosen] + reward)
        variance[chosen] = posterior
        variance += own.truth["drift"]


def win_stay_lose_shift(rows, own):
    before = None
    for row in rows:
        p = 0.5
        if before:
            repeats = expit(own("stay", row)) if before.reward else 1 - expit(own("shift", row))
            p = repeats if before.choice == 1 else 1 - repeats
        yield coin(row.choice, p)
        before = before if isnan(row.choice) else row


def prospect_theory(rows, own):
    for row in rows:
        rho, aversion = 2 * expit(own("logit_rho", row)), exp(own("log_lambda", row))
        worth = (row.gain**rho - aversion * row.loss**rho) / 2
        yield coin(row.gamble, expit(exp(own("log_beta", row)) * (worth - row.sure**rho)))


def discounting(rows, own):
    for row in rows:
        worth = row.later / (1 + exp(own("log_k", row)) * row.delay)
        yield coin(row.wait, expit(exp(own("log_beta", row)) * (worth - row.sooner)))


def irt_2pl(rows, own):
    for row in rows:
        margin = own("ability", row) - own("difficulty", row)
        yield coin(row.correct, expit(exp(own("log_discrimination", row)) * margin))


def first_passage(time, is_upper, drift, separation, start):
    """The log density at one boundary, by the method of images."""
    if is_upper == 1:
        drift, start = -drift, 1 - start
    images = separation * (start + 2 * np.arange(-50, 51))
    driftless = np.sum(images * np.exp(-(images**2) / (2 * time))) / sqrt(2 * pi * time**3)
    return np.log(driftless) - drift * separation * start - drift**2 * time / 2


def diffusion(rows, own):
    for row in rows:
        drift = own(f"b_condition[{row.condition}]", row) + own("Intercept", row)
        time = row.rt - exp(own("log_ndt", row))
        yield first_passage(time, row.response, drift, exp(own("log_bs", row)), own("bias", row))


def learning_diffusion(rows, own):
    q = defaultdict(lambda: 0.5)
    for row in rows:
        drift = own("scaling", row) * (q[row.pair, 1] - q[row.pair, 0])
        time = row.rt - own("ndt", row)
        yield first_passage(time, row.response, drift, exp(own("log_bs", row)), 0.5)
        if not isnan(row.response):
            chosen = row.pair, row.response
            q[chosen] += expit(own("logit_alpha", row)) * (row.reward - q[chosen])


def contaminant_rt(rows, own):
    w, sigma, ndt = (own.truth[name] for name in ("w", "sigma1", "ndt1"))
    for row in rows:
        median = exp(own("mu", row) + own("b_mu_difficulty", row) * row.difficulty)
        yield np.log(w * stats.lognorm.pdf(row.rt, sigma, ndt, median) + (1 - w) / 5)


def working_memory(rows, own):
    for row in rows:
        load = log(row.set_size)
        w = expit(own("logit_w", row) + own("b_w_log(set_size)", row) * load)
        kappa = exp(own("log_precision", row) + own("b_precision_log(set_size)", row) * load)
        yield np.log(w * stats.vonmises.pdf(row.error, kappa) + (1 - w) / (2 * pi))


def strategy_mixture(rows, own):
    """A subject's rows share its total equally."""
    w, beta, bias = (own.truth[name] for name in ("w", "beta", "bias"))
    played = [row for row in rows if not isnan(row.choice)]
    follows = log(0.5)
    for before, row in pairwise(played):
        advised = before.choice if before.reward else 1 - before.choice
        follows += coin(row.choice == advised, expit(beta))
    favours = sum(coin(row.choice, expit(bias)) for row in played)
    total = np.logaddexp(log(w) + follows, log(1 - w) + favours)
    for row in rows:
        yield nan if isnan(row.choice) else total / len(played)


def joint(margins, correlation):
    """A Gaussian copula's log-likelihood.

    A margin is None if missing, {"cdf", "density"} for a point, or {"from", "to"} for an interval
    of its CDF.
    """
    points = [j for j, margin in enumerate(margins) if margin and "cdf" in margin]
    boxed = [j for j, margin in enumerate(margins) if margin and "to" in margin]
    total, mean, covariance = 0.0, np.zeros(len(boxed)), correlation[np.ix_(boxed, boxed)]
    if points:
        z = stats.norm.ppf([margins[j]["cdf"] for j in points])
        among, across = correlation[np.ix_(points, points)], correlation[np.ix_(boxed, points)]
        total += sum(log(margins[j]["density"]) for j in points)
        total += stats.multivariate_normal.logpdf(z, cov=among) - stats.norm.logpdf(z).sum()
        mean = across @ np.linalg.solve(among, z)
        covariance = covariance - across @ np.linalg.solve(among, across.T)
    if boxed:
        low, high = (stats.norm.ppf([margins[j][end] for j in boxed]) for end in ("from", "to"))
        total += log(stats.multivariate_normal.cdf(high, mean, covariance, lower_limit=low))
    return total


def confidence_margins(row, own):
    lapse = own.truth["lapse"]
    guess = own.truth.get("guess", lapse)
    seen = stats.norm.cdf(row.stimulus, own("alpha", row), exp(own("log_noise", row)))
    p = guess + (1 - guess - lapse) * seen
    doubt = stats.bernoulli.entropy(p)
    choice = rt = None
    if not isnan(row.choice):
        choice = {"from": 1 - p, "to": 1} if row.choice else {"from": 0, "to": 1 - p}
    if not isnan(row.rt):
        ndt = exp(own("log_ndt_rt", row)) if "log_ndt_rt" in own else own("ndt_rt", row)
        law = own.truth["sigma_rt"], ndt, exp(own("rt0", row) + own("rt1", row) * doubt)
        rt = {"cdf": stats.lognorm.cdf(row.rt, *law), "density": stats.lognorm.pdf(row.rt, *law)}
    if isnan(row.choice) or isnan(row.confidence):
        return choice, rt, None
    eta = own("c0", row) + own("c1", row) * doubt
    if row.choice == (row.stimulus > 0):
        eta += own("c2", row) + own("c3", row) * doubt
    return choice, rt, ordered_beta(row.confidence, eta, own.truth)


def ordered_beta(y, eta, truth):
    none, below_full = (expit(truth[f"cutpoint_confidence[{k}]"] - eta) for k in (1, 2))
    if y in (0, 1):
        return {"from": below_full, "to": 1} if y else {"from": 0, "to": none}
    shapes, inside = truth["phi_confidence"] * expit([eta, -eta]), below_full - none
    return {
        "cdf": none + inside * stats.beta.cdf(y, *shapes),
        "density": inside * stats.beta.pdf(y, *shapes),
    }


def confidence(rows, own):
    a, b, c = (
        own.truth[f"rescor__{pair}"]
        for pair in ("choice__rt", "choice__confidence", "rt__confidence")
    )
    correlation = np.array([[1, a, b], [a, 1, c], [b, c, 1]])
    for row in rows:
        yield joint(confidence_margins(row, own), correlation)
