"""Fits simulated data, and checks the estimates against the values that made it."""

import warnings

import numpy as np
from scipy import stats

import stangen
from stangen.analysis.simulation.inputs import prior_values
from stangen.posterior.draws import Posterior

FARTHEST = 4.0
"""Posterior sds between an estimate and its truth. Hundreds of such distances are tested."""


class TooManyDivergences(AssertionError):
    """It holds the fit, whose estimates can still be checked."""


def quick_fit(text, table, draws=300, target_accept=0.8, **options):
    """Two short chains, which must agree. The usual warnings ask for more draws than these."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", stangen.StangenWarning)
        model = stangen.Model(text, table, **options)
        fit = model.fit(
            chains=2, draws=draws, target_accept=target_accept, cores=1, seed=1, progress=False
        )
    assert fit.diagnostics.max_r_hat < 1.1
    if fit.diagnostics.divergences > 0.02 * draws:
        raise TooManyDivergences(fit.diagnostics.divergences, fit)
    return fit


def as_prior(fit, names=None):
    """The fit of an estimator that returns the prior: for some results, or for all."""
    shape, found = fit.posterior.shape, fit.posterior.draws
    prior = prior_values(fit.model.compiled, None, np.prod(shape), np.random.default_rng(0))
    draws = found | {name: prior[name].reshape(found[name].shape) for name in names or found}
    posterior = Posterior(fit.posterior.layout, draws, fit.posterior.stats)
    return stangen.Fit(fit.model, posterior, fit.run)


def assert_learned(fit, names):
    """The prior is close to anything, in its own sds, so a posterior must be narrower than it.

    A few groups say little of any one sd, and next to nothing of their correlations.
    """
    found, prior = fit.posterior.values, as_prior(fit).posterior.values
    free = [name for name in names if np.ptp(prior[name]) > 0]
    widths = {name: stats.iqr(found[name]) / stats.iqr(prior[name]) for name in free}
    sds = [width for name, width in widths.items() if name.startswith("sd_")]
    assert all(w < 0.8 for name, w in widths.items() if not name.startswith(("sd_", "cor_"))), (
        widths
    )
    assert not sds or min(sds) < 0.8, widths


def assert_recovers_population(fit, truth):
    """Natural-scale copies are left out, since their posteriors are skewed."""
    summary = fit.summary()
    linked = {
        name.partition("_")[2] for name in summary.index if name.startswith(("log_", "logit_"))
    }
    summary = summary.drop([*linked], errors="ignore")
    true = np.array([truth[name] for name in summary.index])
    distance = (summary["mean"] - true) / summary["sd"]
    assert distance.abs().max() < FARTHEST, distance
    assert_learned(fit, summary.index)


def assert_recovers_groups(fit, truth):
    """Each level's deviation is where the posterior says, and some effect's are told apart."""
    summary, correlations, errors = fit.summary(groups=True), [], []
    for group in (name for name in truth if name.startswith("r_")):
        for effect in truth[group]:
            levels, true = zip(*truth[group][effect].items(), strict=True)
            found = summary.loc[[f"{group}[{level}, {effect}]" for level in levels]]
            distance = (found["mean"] - np.array(true)) / found["sd"]
            assert distance.abs().max() < FARTHEST + 0.5, distance
            assert np.sqrt((distance**2).mean()) < 2.5, distance
            correlations.append(np.corrcoef(found["mean"], true)[0, 1])
            errors.append(np.linalg.norm(found["mean"] - np.array(true)) / np.linalg.norm(true))
    assert not correlations or max(correlations) > 0.6, correlations
    # The prior's own estimate, 0, has an error of 1. Among few levels it can correlate by chance.
    assert not errors or min(errors) < 0.9, errors
