"""Fits simulated data, and checks the estimates against the values that made it."""

import warnings

import numpy as np

import stangen

FARTHEST = 4.0
"""Posterior sds between an estimate and its truth. Hundreds of such distances are tested."""


def quick_fit(text, table, draws=300, target_accept=0.8, **options):
    """Two short chains, which must agree. The usual warnings ask for more draws than these."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", stangen.StangenWarning)
        model = stangen.Model(text, table, **options)
        fit = model.fit(
            chains=2, draws=draws, target_accept=target_accept, cores=1, seed=1, progress=False
        )
    assert fit.diagnostics.max_r_hat < 1.1
    assert fit.diagnostics.divergences <= 0.02 * draws
    return fit


def assert_recovers_population(fit, truth, skipping=()):
    """Natural-scale copies are left out, since their posteriors are skewed."""
    summary = fit.summary()
    linked = {
        name.partition("_")[2] for name in summary.index if name.startswith(("log_", "logit_"))
    }
    summary = summary.drop([*linked, *skipping], errors="ignore")
    true = np.array([truth[name] for name in summary.index])
    distance = (summary["mean"] - true) / summary["sd"]
    assert distance.abs().max() < FARTHEST, distance
    # A posterior that had learned nothing would be close to anything, in its own sds.
    assert (np.abs(true) > 3 * summary["sd"]).any(), summary


def assert_recovers_groups(fit, truth, skipping=()):
    """Each level's deviation is where the posterior says, and some effect's are told apart."""
    summary, correlations = fit.summary(groups=True), []
    for group in (name for name in truth if name.startswith("r_")):
        for effect in truth[group].keys() - {*skipping}:
            levels, true = zip(*truth[group][effect].items(), strict=True)
            found = summary.loc[[f"{group}[{level}, {effect}]" for level in levels]]
            distance = (found["mean"] - np.array(true)) / found["sd"]
            assert distance.abs().max() < FARTHEST + 0.5, distance
            assert np.sqrt((distance**2).mean()) < 2.5, distance
            correlations.append(np.corrcoef(found["mean"], true)[0, 1])
    assert not correlations or max(correlations) > 0.6, correlations
