"""Fits built from made-up draws, for tests whose subject is not sampling."""

import warnings

import numpy as np

import stangen
from stangen.engines import Settings
from stangen.ir.layout import deviations_name
from stangen.posterior.draws import Posterior, result_names, with_typical
from stangen.posterior.sampling import Run

LEARNER = """
sequence trial | subject
state q[choice] = 0 -> q[choice] + alpha*(reward - q[choice])
choice ~ beta*(q[1] - q[0])
logit(alpha), beta ~ normal(0, 1)
"""
GUESSERS = "choice ~ mixture(w, bernoulli(0.5), bernoulli(inv_logit(beta*x)), by=subject); params w"


def made_up(text, data, values=None, *, chains=2, draws=60, spread=0.05, seed=0, **options):
    """Draws scatter around `values`, or 0.4. An array of draws is taken as it is."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", stangen.StangenWarning)
        model = stangen.Model(text, data, **options)
    layout, parameters = model.compiled.layout, model.compiled.parameters
    rng, shape, values = np.random.default_rng(seed), (chains, draws), values or {}
    centers = {name: x for name, x in values.items() if not isinstance(x, np.ndarray)}
    found = {
        name: centers.get(name, 0.4) + spread * rng.normal(size=shape)
        for name in result_names(layout)
        if name in parameters or name not in layout.spec.predictors
    }
    for simplex in layout.constrained("simplex"):
        total = sum(found[name] for name in simplex.entries)
        found |= {name: found[name] / total for name in simplex.entries}
    for group, effects in layout.effects.items():
        size = (layout.group_size(group), len(effects))
        scatter = spread * rng.normal(size=(*shape, *size))
        found[deviations_name(group)] = 0.4 * rng.normal(size=size) + scatter
    for latent, rows in layout.latent_rows.items():
        found[latent.name] = rng.uniform(0.2, 0.8, (*shape, rows.size))
    assert values.keys() <= found.keys(), list(found)
    found |= {n: x.reshape(found[n].shape) for n, x in values.items() if n not in centers}
    stats = {
        "lp": rng.normal(size=shape),
        "energy": rng.normal(size=shape),
        "tree_depth": np.full(shape, 3),
        "diverging": np.zeros(shape, dtype=bool),
    }
    posterior = Posterior(layout, with_typical(layout, found), stats)
    run = Run("stanli", "0.0", Settings(chains, draws), "// made up", 0.0)
    return stangen.Fit(model, posterior, run)


def by_row(fit, *names):
    """Each name's draws, shaped to broadcast against rows."""
    found = [fit.posterior.draws[name][..., None] for name in names]
    return found if len(found) > 1 else found[0]


def values_of_options(table, alpha):
    """LEARNER's q before each row, as (chain, draw, row, option)."""
    before = np.zeros((*alpha.shape, len(table), 2))
    for _, rows in table.reset_index(drop=True).groupby("subject"):
        q = np.zeros((*alpha.shape, 2))
        for row in rows.sort_values("trial").itertuples():
            before[:, :, row.Index] = q
            q[..., row.choice] += alpha * (row.reward - q[..., row.choice])
    return before
