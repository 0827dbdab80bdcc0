"""Values for each option, and choices among some of them, against plain loops."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees
from models.loops import by_row
from scipy import stats
from scipy.special import expit, logsumexp, softmax

import stangen

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

NAMES = ["b", "C", "a", "d d"]


def design(levels=(1, 2, 3, 4), subjects=3, trials=14):
    table, rng = stangen.design(subject=subjects, trial=trials), np.random.default_rng(0)
    size = len(table)
    offers = np.array([rng.permutation(levels) for _ in range(size)]).T
    numbers = ["x", "pay_1", "pay_2", "pay_3", "pay_4"]
    return table.assign(
        **dict(zip(["left", "middle", "right"], offers, strict=False)),
        **dict(zip(numbers, rng.normal(size=(5, size)).round(2), strict=True)),
        cue=rng.integers(1, 3, size),
    )


def with_empty_offers(table):
    return table.assign(
        left=table.left.mask(table.trial % 3 == 0), middle=table.middle.mask(table.trial % 2 == 0)
    )


def pay(row, level):
    return getattr(row, f"pay_{int(level)}")


def offers(row, columns=("left", "middle", "right")):
    return [getattr(row, name) for name in columns if not pd.isna(getattr(row, name))]


def chose(row, levels, probabilities):
    return np.nan if pd.isna(row.choice) else np.log(probabilities[levels.index(row.choice)])


FOREGONE = """
choice ~ categorical(softmax(beta*q + bonus))
payoff[choice] = c(pay_1, pay_2, pay_3)
state q[choice] = c(0.5, bonus[1], x) -> q[choice] + alpha*(payoff[choice] - q[choice])
  else q + 0.2*(payoff - mean(q))
bonus[choice] ~ 1 + x + (1 | subject)
bonus[choice], beta, logit(alpha) ~ normal(0, 1);  b_*, sd_* ~ normal(0, 0.5)
bonus[3] ~ constant(0)
sequence trial | subject
"""


def foregone(rows, own):
    def bonus(row):
        return [own(f"bonus[{k}]", row) + own(f"b_bonus[{k}]_x", row) * row.x for k in (1, 2, 3)]

    q = np.array([0.5, bonus(rows[0])[0], rows[0].x])
    for row in rows:
        yield chose(row, [1, 2, 3], softmax(own("beta", row) * q + bonus(row)))
        if not pd.isna(row.choice):
            k, payoff = int(row.choice) - 1, np.array([row.pay_1, row.pay_2, row.pay_3])
            learned = q[k] + expit(own("logit_alpha", row)) * (payoff[k] - q[k])
            q = q + 0.2 * (payoff - q.mean())
            q[k] = learned


RELATIVE = """
choice ~ categorical(lapse/sum(one) + (1 - lapse)*p, among=c(left, middle, right))
one[choice] = 1;  p = softmax(beta*relative*weight + log_sum_exp(q)*q)
relative = (q - mean(q))/(1 + max(q) - min(q))
state q[choice] = 0 -> q[choice] + 0.4*beta*(gain[choice] - q[choice])
gain[choice] = c(a=pay_1, b=pay_2, C=pay_3, "d d"=pay_4*weight["a"])
log(weight[choice]) ~ 1 + (1 | subject);  beta ~ normal(1, 0.3);  lapse ~ beta(2, 8)
log(weight), sd_* ~ normal(0, 0.3);  sequence trial | subject
"""


def relative(rows, own):
    q = dict.fromkeys(NAMES, 0.0)
    for row in rows:
        levels, beta, lapse = offers(row), own("beta", row), own("lapse", row)
        weight = {k: np.exp(own(f"log_weight[{k}]", row)) for k in NAMES}
        v, w = np.array([q[k] for k in levels]), np.array([weight[k] for k in levels])
        p = softmax(beta * (v - v.mean()) / (1 + np.ptp(v)) * w + logsumexp(v) * v)
        yield chose(row, levels, lapse / len(levels) + (1 - lapse) * p)
        gain = {"a": row.pay_1, "b": row.pay_2, "C": row.pay_3, "d d": row.pay_4 * weight["a"]}
        if not pd.isna(row.choice):
            q[row.choice] += 0.4 * beta * (gain[row.choice] - q[row.choice])


UNCHOSEN = """
choice ~ mixture(w, categorical(softmax(beta*q[cue] - regret), among=c(left, right)),
                    categorical(softmax(bonus), among=c(right, left)))
other = ifelse(choice == left, right, left);  payoff[choice] = c(pay_1, pay_2, pay_3, pay_4)
state q[cue, choice] = bonus -> new[choice];  new = c(q[cue, 2] + x, 1, 2, beta)
state regret[other] = 0 -> payoff[choice] - payoff[other]
bonus[choice] ~ normal(0, tau);  tau ~ gamma(4, 4);  beta ~ normal(0, 1);  w ~ beta(4, 2)
sequence trial | subject
"""


def unchosen(rows, own):
    bonus = {k: own(f"bonus[{k}]", None) for k in (1, 2, 3, 4)}
    q, regret = {1: dict(bonus), 2: dict(bonus)}, dict.fromkeys(bonus, 0.0)
    for row in rows:
        levels, beta, w = [row.left, row.right], own("beta", row), own("w", row)
        learner = softmax([beta * q[row.cue][k] - regret[k] for k in levels])
        yield chose(row, levels, w * learner + (1 - w) * softmax([bonus[k] for k in levels]))
        if not pd.isna(row.choice):
            other = row.right if row.choice == row.left else row.left
            q[row.cue][row.choice] = [q[row.cue][2] + row.x, 1, 2, beta][int(row.choice) - 1]
            regret[other] = pay(row, row.choice) - pay(row, other)


LISTED = """
choice ~ categorical(b=p*(1 - r), a=p*r, C=1 - p)
logit(p) ~ x;  r ~ beta(2, 2)
"""


def listed(rows, own):
    for row in rows:
        p, r = expit(own("logit_p", row) + own("b_p_x", row) * row.x), own("r", row)
        yield chose(row, ["a", "b", "C"], [p * r, p * (1 - r), 1 - p])


SHARES = """
choice ~ categorical(strength/sum(strength), among=c(left, middle, right))
log(strength[choice]) ~ normal(0, 1);  log(strength[1]) ~ constant(0)
"""


def shares(rows, own):
    for row in rows:
        levels = offers(row)
        yield chose(row, levels, softmax([own(f"log_strength[{k:.0f}]", row) for k in levels]))


BY_CUE = """
choice | gaussian ~ level[cue] + slope[cue]*x + offset(gain[cue])
  + offset(0.1*sum(memory[cue])) + shift[left]
level[cue] ~ 1 + (1 | subject);  slope[cue] ~ 1 + x;  gain[cue] = c(log(pay_1^2 + 1), pay_2)
shift[left] ~ normal(0, 1);  level[cue], slope[cue], b_*, sd_* ~ normal(0, 1)
state memory[cue, left] = 2*gain -> choice;  sequence trial | subject
"""


def by_cue(rows, own):
    def gain(row):
        return {1: np.log(row.pay_1**2 + 1), 2: row.pay_2}

    memory = {cue: dict.fromkeys([1, 2, 3, 4], 2 * g) for cue, g in gain(rows[0]).items()}
    for row in rows:
        slope = own(f"slope[{row.cue}]", row) + own(f"b_slope[{row.cue}]_x", row) * row.x
        mean = own(f"level[{row.cue}]", row) + slope * row.x + gain(row)[row.cue]
        mean += 0.1 * sum(memory[row.cue].values()) + own(f"shift[{row.left}]", row)
        yield stats.norm.logpdf(row.choice, mean, own("sigma", row))
        if not pd.isna(row.choice):
            memory[row.cue][row.left] = row.choice


MODELS = {
    "foregone": (FOREGONE, design(), foregone, {}),
    "relative": (RELATIVE, with_empty_offers(design(NAMES)), relative, {}),
    "unchosen": (UNCHOSEN, design(), unchosen, {"fixed": "x"}),
    "listed": (LISTED, design(), listed, {}),
    "shares": (SHARES, with_empty_offers(design(trials=40)), shares, {}),
    "by_cue": (BY_CUE, design(), by_cue, {"values": {"sigma": 1}}),
}
each_model = pytest.mark.parametrize("name", MODELS)


def ragged(name):
    """Simulated, with missed trials and in no order."""
    text, table, _, options = MODELS[name]
    table = stangen.Model(text, table).simulate(seed=1, **options)
    shuffled = table.sample(frac=0.9, random_state=1).reset_index(drop=True)
    return shuffled.assign(choice=shuffled.choice.mask(shuffled.index % 7 == 0))


@each_model
def test_the_likelihood_is_the_loops(name):
    (text, _, loop, _), table = MODELS[name], ragged(name)
    found = stangen.Model(text, table).log_likelihood(table.attrs["truth"])
    assert np.count_nonzero(found) > len(table) / 2
    np.testing.assert_allclose(found, by_row(loop, table, table.attrs["truth"]), atol=1e-9)


@each_model
@pytest.mark.parametrize("optimize", [True, False])
def test_stan_has_the_same_density(name, optimize):
    assert_agrees(stangen.Model(MODELS[name][0], ragged(name), optimize=optimize), points=2)
