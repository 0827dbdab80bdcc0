"""Checks that a model's Stan program computes the posterior that its IR means."""

import ctypes
import functools
import json

import numpy as np
import stanli
from scipy.stats import multivariate_normal, norm

from stangen.engines import engine_named, for_stanli, stan_json
from stangen.ir.layout import deviations_name
from stangen.numeric.likelihood import is_integrated, log_likelihood, outcome_distribution
from stangen.numeric.matrices import correlation_matrix
from stangen.numeric.populations import GroupPopulation
from stangen.numeric.priors import log_priors
from stangen.numeric.states import TableScope
from stangen.optimize.records import Options


@functools.lru_cache(maxsize=1)
def _columns(stan):
    return stanli._group_variables(stan._column_names()[0])


def variables(stan, q):
    """Every variable that a stanli model saves, at an unconstrained point, as (1, 1, ...)."""
    columns = _columns(stan)
    row = np.empty(sum(index.size for _, index in columns.values()))
    pointers = (x.ctypes.data_as(ctypes.POINTER(ctypes.c_double)) for x in (q, row))
    assert stanli._lib.stanli_wa_row(stan._m, *pointers) == 0
    return {name: row[index][None, None] for name, (_, index) in columns.items()}


def log_hierarchy(layout, values):
    """The density of every group's deviations."""
    total = 0.0
    for group in layout.spec.groups:
        every = np.arange(layout.group_size(group))
        population = GroupPopulation(layout, group, values).given_others(every, None)
        total = total + population.log_density(values[deviations_name(group)])
    return total


def log_true_values(scope):
    """The density of the true values of mi(), and of me() with their measurements."""
    spec = scope.spec
    total = sum(_log_dependence(scope, together) for together in spec.measured if together[1:])
    for latent, at in scope.layout.latent_rows.items():
        rows, true = scope.subset(at), scope.values[latent.name]
        if not latent.is_outcome:
            total += log_measured(rows, latent, true).sum()
            continue
        outcome = spec.outcome(latent.column)
        total += outcome_distribution(rows, outcome).log_density(true).sum()
        if outcome.error and is_integrated(spec, outcome):
            # The likelihood has the measurement's margin, so the true value is given that.
            mean, sigma = map(rows.value, outcome.components[0].arguments.values())
            y, error = map(rows.value, (outcome.response, outcome.error))
            ratio = norm.logpdf(y, true, error) - norm.logpdf(y, mean, np.hypot(sigma, error))
            total += np.where(np.isnan(y), 0, ratio).sum()
    return total


def _log_dependence(scope, together):
    """What their correlations add to the density of several me() terms' true values."""
    values = scope.values
    scores = np.stack(
        [(values[t.name][0] - values[t.mean_name]) / values[t.sd_name] for t in together], axis=1
    )
    (matrix,) = correlation_matrix(scope.layout.measured_correlation(together), values)
    return multivariate_normal(cov=matrix).logpdf(scores).sum() - norm.logpdf(scores).sum()


def log_measured(rows, latent, true):
    """Of each row's true value of a lone me(), and of its measurement."""
    moments = (rows.values[name][:, None] for name in (latent.mean_name, latent.sd_name))
    recorded, error = map(rows.value, (*latent.children, latent.error))
    measured = np.where(np.isnan(recorded), 0, norm.logpdf(recorded, true, error))
    return norm.logpdf(true, *moments) + measured


class Built:
    """A model's program on stanli, in this process."""

    def __init__(self, model, options=None):
        self.compiled = model.compiled
        self.parameters = dict(self.compiled.parameters)
        self.program = self.compiled.program(options or Options())
        code = for_stanli(self.program.code)
        self.stan = stanli.Model(stan_code=code, data=stan_json(self.program.data))

    def point(self, seed, scatter=0.1):
        """An unconstrained point near where a chain would start."""
        rng = np.random.default_rng(seed)
        start = self.program.start(self.compiled.planner.starts(1, seed)[0], rng)
        q = self.stan.unconstrain(json.loads(stan_json(start)))
        spread = np.sqrt(self.program.variances(self.compiled.planner.variances))
        return q + scatter * spread * rng.standard_normal(q.size)

    def free(self, q):
        """The reported numbers that are not constants."""
        return {n: x[0] for n, x in self.program.results(variables(self.stan, q)).items()}

    def values(self, q):
        """By result name, as the evaluator takes them."""
        values = self.free(q)
        fixed = {n: p.constant for n, p in self.compiled.parameters.items()}
        return values | {name: np.array([v]) for name, v in fixed.items() if v is not None}

    def log_jacobian(self, q):
        """Of the map from what Stan samples to what is reported, by central differences."""

        # A simplex's last entry follows from the others.
        implied = {[*v.entries][-1] for v in self.compiled.layout.constrained("simplex")}

        def flat(point):
            reported = self.free(point)
            return np.concatenate([x.ravel() for n, x in reported.items() if n not in implied])

        steps = np.diag(np.maximum(1e-5, 1e-9 * np.abs(q)))  # a huge value would absorb less
        return np.linalg.slogdet([(flat(q + h) - flat(q - h)) / (2 * h.sum()) for h in steps])[1]

    def evaluator(self, q):
        compiled, values = self.compiled, self.values(q)
        scope = TableScope(compiled.layout, compiled.bound.rows, values)
        priors = sum(log_priors(compiled.layout, self.parameters, values).values())
        total = log_likelihood(scope).sum() + priors + log_hierarchy(compiled.layout, values)
        return float(np.squeeze(total + log_true_values(scope)))


def assert_agrees(model, options=None, points=3, tolerance=1e-4, scatter=0.1):
    return assert_same_density(Built(model, options), points, tolerance, scatter)


def assert_same_density(built, points=3, tolerance=1e-4, scatter=0.1):
    """Stan's density is the evaluator's, up to a constant and the Jacobian, with a gradient."""
    gaps = []
    for seed in range(points):
        q = built.point(seed, scatter)
        density, gradient = built.stan.log_prob_grad(q)
        gaps.append(density - built.log_jacobian(q) - built.evaluator(q))
        direction = 1e-6 * np.random.default_rng(seed).standard_normal(q.size)
        ahead, behind = (built.stan.log_prob_grad(q + s * direction)[0] for s in (1, -1))
        slope = (ahead - behind) / 2
        assert abs(slope - gradient @ direction) < 1e-3 * abs(slope) + 1e-12 * abs(density) + 1e-9
    assert np.isfinite(gaps).all()
    assert np.ptp(gaps) < tolerance, gaps
    return built


def assert_engines_agree(compiled, options=None):
    """CmdStan has stanli's density, up to a constant, and its gradient."""
    program, rng = compiled.program(options or Options()), np.random.default_rng(0)
    points = [program.start(point, rng) for point in compiled.planner.starts(3, seed=1)]
    ours, theirs = (
        engine_named(name).log_density(program.code, program.data, points)
        for name in ("stanli", "cmdstan")
    )
    np.testing.assert_allclose(np.diff(ours[0]), np.diff(theirs[0]), atol=1e-6)
    np.testing.assert_allclose(ours[1], theirs[1], rtol=1e-5, atol=1e-6)
