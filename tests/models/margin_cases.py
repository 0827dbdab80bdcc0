"""The example that joins a diffusion to confidence: its values, and its likelihood as a loop."""

from math import exp, isnan, log, sqrt

from models.loops import first_passage
from scipy import integrate, stats
from scipy.special import expit

DIFFUSION_CONFIDENCE = {"b_rt_Intercept": 0.1, "b_rt_stimulus": 1.2, "bs_rt": 1.6, "bias_rt": 0.45}
DIFFUSION_CONFIDENCE |= {"ndt_rt": 0.3, "b_confidence_Intercept": -0.4, "phi_confidence": 8}
DIFFUSION_CONFIDENCE |= {"b_confidence_abs(stimulus)": 0.5, "b_confidence_correct": 0.8}
DIFFUSION_CONFIDENCE |= {"rescor__rt__confidence": -0.5}


def diffusion_confidence(rows, own):
    for row in rows:
        correct = row.response == (row.stimulus > 0)
        mean = own("b_confidence_Intercept", row) + own("b_confidence_correct", row) * correct
        mean = expit(mean + own("b_confidence_abs(stimulus)", row) * abs(row.stimulus))
        phi = own("phi_confidence", row)
        rating = stats.beta(mean * phi, (1 - mean) * phi)
        if isnan(row.rt):
            yield rating.logpdf(row.confidence)
            continue
        drift = own("b_rt_Intercept", row) + own("b_rt_stimulus", row) * row.stimulus
        process = (row.response, drift, own("bs_rt", row), own("bias_rt", row))

        def density(t, process=process):
            return exp(first_passage(t, *process)) if t > 1e-3 else 0

        time, rho = row.rt - own("ndt_rt", row), own("rescor__rt__confidence", row)
        below, above = (integrate.quad(density, *ends)[0] for ends in ((0, time), (time, 14)))
        first, second = stats.norm.ppf([below / (below + above), rating.cdf(row.confidence)])
        tie = stats.norm.logpdf(second, rho * first, sqrt(1 - rho**2)) - stats.norm.logpdf(second)
        yield log(density(time)) + rating.logpdf(row.confidence) + tie
