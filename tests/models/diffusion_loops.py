"""The diffusion model with a drift that varies, as a plain loop."""

from math import exp

import numpy as np
from models.loops import first_passage
from scipy.special import logsumexp

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(80)


def diffusion_variability(rows, own):
    for row in rows:
        mean = own(f"b_condition[{row.condition}]", row) + own("Intercept", row)
        time, separation = row.rt - exp(own("log_ndt", row)), exp(own("log_bs", row))
        drifts = mean + own("drift_sd", row) * NODES
        each = first_passage(time, row.response, drifts, separation, own("bias", row))
        yield logsumexp(each, b=WEIGHTS / WEIGHTS.sum())
