"""Plain loops for the example models that have values for each option. See loops.py."""

from math import exp, nan

import numpy as np
import pandas as pd
from models.loops import arm
from scipy.special import expit, log_softmax


def two_step(rows, own):
    q1, q2 = [0.5, 0.5], [[0.5, 0.5], [0.5, 0.5]]
    for row in rows:
        alpha, w = expit(own("logit_alpha", row)), expit(own("logit_w", row))
        beta, (near, far) = exp(own("log_beta", row)), map(max, q2)
        planned = np.array([0.7 * near + 0.3 * far, 0.3 * near + 0.7 * far])
        if pd.isna(row.first):
            yield nan
            continue
        first, values, second = int(row.first) - 1, q2[int(row.stage) - 1], int(row.second) - 1
        mixed = w * planned + (1 - w) * np.array(q1)
        yield arm(row.first, beta * mixed) + arm(row.second, beta * np.array(values))
        q1[first] += alpha * (row.reward - q1[first])
        values[second] += alpha * (row.reward - values[second])


def iowa_gambling(rows, own):
    value = np.zeros(4)
    for row in rows:
        if pd.isna(row.deck):
            yield nan
            continue
        deck = "ABCD".index(row.deck)
        yield log_softmax(exp(own("log_beta", row)) * value)[deck]
        size = abs(row.net) ** expit(own("logit_rho", row))
        utility = size if row.net >= 0 else -exp(own("log_lambda", row)) * size
        value[deck] += expit(own("logit_alpha", row)) * (utility - value[deck])


def probabilistic_selection(rows, own):
    q = dict.fromkeys("ABCDEF", 0.5)
    for row in rows:
        if pd.isna(row.choice):
            yield nan
            continue
        other = row.right if row.choice == row.left else row.left
        yield np.log(expit(exp(own("log_beta", row)) * (q[row.choice] - q[other])))
        if row.phase == "learning":
            rate = expit(own("logit_alpha_gain" if row.reward else "logit_alpha_loss", row))
            q[row.choice] += rate * (row.reward - q[row.choice])


def counterfactual(rows, own):
    q = np.zeros(3)
    for row in rows:
        bonus = [0, own("bonus[2]", row), own("bonus[3]", row)]
        yield arm(row.choice, exp(own("log_beta", row)) * q + bonus)
        if not pd.isna(row.choice):
            rates = np.full(3, expit(own("logit_eta", row)))
            rates[int(row.choice) - 1] = expit(own("logit_alpha", row))
            q = q + rates * (np.array([row.payoff_1, row.payoff_2, row.payoff_3]) - q)
