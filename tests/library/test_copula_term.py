"""The copula's term: NumPy against SciPy, and Stan against NumPy."""

import itertools

import cmdstanpy
import numpy as np
import pytest
import stanli
from scipy import integrate, special, stats

from stangen.errors import StangenError
from stangen.library.correlations import Correlations
from stangen.library.distributions.copula import (
    ABOVE,
    BELOW,
    BETWEEN,
    MISSING,
    POINT,
    copula_log_likelihood,
)
from stangen.stan.copula.layout import LAYOUT, copula_call, copula_layout
from stangen.stan.library import definitions

CORRELATION = np.array(
    [[1, 0.6, -0.4, 0.2], [0.6, 1, -0.7, 0.1], [-0.4, -0.7, 1, 0.3], [0.2, 0.1, 0.3, 1]]
)
EVERY_ROW = np.array(list(itertools.product(range(5), repeat=3))).T
EXACT_ROWS = EVERY_ROW[:, (EVERY_ROW > POINT).sum(axis=0) <= 2]


def functions(code):
    return "\n".join(["functions {", *definitions(code), "}"])


def bounds(kinds, unused=0.0):
    rng = np.random.default_rng(3)
    lower = rng.normal(-0.3, 1, kinds.shape)
    upper = lower + rng.uniform(0.2, 1.5, kinds.shape)
    return (
        np.where(np.isin(kinds, (ABOVE, BETWEEN)), lower, unused),
        np.where(np.isin(kinds, (POINT, BELOW, BETWEEN)), upper, unused),
    )


def numpy_terms(lower, upper, kinds, correlation=CORRELATION):
    correlation = Correlations.shared(correlation[None, : len(kinds), : len(kinds)])
    return copula_log_likelihood(lower[:, None], upper[:, None], kinds, correlation)[0]


def scipy_term(lower, upper, kinds):
    points, intervals = np.flatnonzero(kinds == POINT), np.flatnonzero(kinds > POINT)
    among, cross = CORRELATION[np.ix_(points, points)], CORRELATION[np.ix_(points, intervals)]
    scores, term = upper[points], 0.0
    if points.size:
        term += stats.multivariate_normal.logpdf(scores, cov=among)
        term -= stats.norm.logpdf(scores).sum()
    if intervals.size:
        slopes = np.linalg.solve(among, cross)
        given = stats.multivariate_normal(
            scores @ slopes, CORRELATION[np.ix_(intervals, intervals)] - cross.T @ slopes, seed=1
        )
        low = np.where(kinds == BELOW, -np.inf, lower)[intervals]
        term += np.log(
            given.cdf(np.where(kinds == ABOVE, np.inf, upper)[intervals], lower_limit=low)
        )
    return term


def test_numpy_equals_scipy_on_rows_of_every_kind():
    lower, upper = bounds(EXACT_ROWS, unused=np.nan)
    expected = [scipy_term(*row) for row in zip(lower.T, upper.T, EXACT_ROWS.T, strict=True)]
    np.testing.assert_allclose(numpy_terms(lower, upper, EXACT_ROWS), expected, atol=1e-7)


def one_factor_box(lower, upper, loadings):
    """Outcomes that share one normal factor are independent given it: a single integral."""
    factor = np.linspace(-60, 60, 12_001)[:, None]
    low, high = ((b - loadings * factor) / np.sqrt(1 - loadings**2) for b in (lower, upper))
    near, far = special.log_ndtr(np.minimum(high, -low)), special.log_ndtr(np.minimum(low, -high))
    log_joint = (near + np.log(-np.expm1(far - near))).sum(axis=1) + stats.norm.logpdf(factor[:, 0])
    top = log_joint.max()
    return top + np.log(integrate.trapezoid(np.exp(log_joint - top), factor[:, 0]))


@pytest.mark.parametrize(
    ("size", "scale", "strongest", "error"),
    [
        (2, 1, 0.995, 1e-9),
        (2, 10, 0.995, 1e-8),
        (3, 1, 0.995, 1e-8),
        (3, 10, 0.95, 1e-7),
        (4, 1, 0.95, 1e-6),
        (4, 10, 0.95, 1e-6),
        (5, 4, 0.95, 1e-5),
        (6, 4, 0.95, 1e-3),
    ],
)
def test_boxes_equal_a_one_factor_integral(size, scale, strongest, error):
    rng = np.random.default_rng(size)
    for _ in range(15):
        loadings = rng.choice([-1, 1], size) * np.minimum(rng.uniform(0.3, 1.3, size), strongest)
        correlation = np.outer(loadings, loadings) + np.diag(1 - loadings**2)
        kinds = rng.choice([BELOW, ABOVE, BETWEEN], size)
        lower = np.where(kinds == BELOW, -np.inf, edge := scale * rng.normal(size=size))
        upper = np.where(kinds == ABOVE, np.inf, edge + rng.uniform(0.1, 1, size))
        found = numpy_terms(lower[:, None], upper[:, None], kinds[:, None], correlation)
        assert found[0] == pytest.approx(one_factor_box(lower, upper, loadings), abs=error)


def test_each_draw_has_its_own_correlation_and_bounds():
    lower, upper = bounds(EVERY_ROW)
    correlations = np.array([CORRELATION[:3, :3], CORRELATION[1:, 1:]])
    both = (np.stack([bound, 2 * bound], axis=1) for bound in (lower, upper))
    expected = [
        numpy_terms(lower, upper, EVERY_ROW, correlations[0]),
        numpy_terms(2 * lower, 2 * upper, EVERY_ROW, correlations[1]),
    ]
    np.testing.assert_allclose(
        copula_log_likelihood(*both, EVERY_ROW, Correlations.shared(correlations)),
        expected,
        atol=1e-12,
    )


def test_impossible_and_certain_intervals():
    kinds = np.array([[BELOW, BELOW, BELOW], [BELOW, BELOW, BELOW]])
    upper = np.array([[-np.inf, np.inf, np.nan], [0, 0, 0]])
    np.testing.assert_allclose(numpy_terms(upper, upper, kinds), [-np.inf, np.log(0.5), np.nan])


def test_correlations_that_cannot_hold_together_are_an_error():
    correlation = np.array([[[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]]])
    with pytest.raises(StangenError, match="not positive definite"):
        Correlations.shared(correlation)


def stan_function(name, kinds):
    """A copula function of the Stan library, on the test's bounds and correlations."""
    lower, upper = bounds(kinds)
    layout = copula_layout(kinds)
    function = stanli.Function(name, stan_code=functions(f"{name}()"))
    names = ("sides", "sorted_rows", "outcomes", "counts")
    fixed = {name: layout[entry[0]] for name, entry in zip(names, LAYOUT[1:], strict=True)}
    factor = np.linalg.cholesky(CORRELATION[: len(kinds), : len(kinds)])
    return lambda **more: function(low=lower, high=upper, L=factor, **fixed, **more)


def test_stan_equals_numpy_on_rows_of_every_kind():
    expected = numpy_terms(*bounds(EXACT_ROWS), EXACT_ROWS)
    by_row = stan_function("gaussian_copula_exact", EXACT_ROWS)()
    np.testing.assert_allclose(by_row, expected, atol=1e-7)
    by_row = stan_function("gaussian_copula", EXACT_ROWS)(latent=[])
    np.testing.assert_allclose(by_row, expected, atol=1e-7)


def test_the_exact_function_refuses_three_intervals():
    with pytest.raises(RuntimeError, match="more than two intervals"):
        stan_function("gaussian_copula_exact", np.full((3, 1), BELOW))()


@pytest.mark.parametrize(
    "rows",
    [
        [[BELOW, ABOVE, BELOW]],
        [[ABOVE, BETWEEN, BETWEEN]],
        [[ABOVE, POINT, ABOVE, BELOW]],
        [[BETWEEN, BETWEEN, BETWEEN, POINT]],
        [[BELOW, ABOVE, BETWEEN, ABOVE]],
        [[ABOVE, BELOW, BELOW], [ABOVE, ABOVE, BELOW]],
        [
            [ABOVE, MISSING, BELOW, BELOW],
            [POINT, BELOW, POINT, ABOVE],
            [BETWEEN, ABOVE, ABOVE, POINT],
        ],
    ],
)
def test_latent_uniforms_integrate_to_the_marginal_term(rows):
    kinds = np.array(rows).T
    term = stan_function("gaussian_copula", kinds)
    t, weights = special.roots_sh_legendre(14)
    nodes, weights = t**2 * (3 - 2 * t), weights * 6 * t * (1 - t)
    grid = np.array(list(itertools.product(range(14), repeat=copula_layout(kinds)["N_latent"])))
    found = special.logsumexp(
        [sum(term(latent=u)) for u in nodes[grid]], b=weights[grid].prod(axis=1)
    )
    assert found == pytest.approx(numpy_terms(*bounds(kinds), kinds).sum(), abs=1e-3)


def program(kinds, latent):
    """A program whose bounds, correlations and uniforms are parameters, and its data."""
    lower, upper = bounds(kinds)
    call = copula_call("low", "high", "L", latent)
    code = f"""
    {functions(call)}
    data {{
      int N; int N_margins; int N_latent;
      {" ".join(f"{kind} {name};" for name, kind, _ in LAYOUT)}
      array[N_margins] vector[N] from; array[N_margins] vector[N] to;
    }}
    parameters {{
      vector[N_margins] stretch;
      cholesky_factor_corr[N_margins] L;
      vector<lower=0, upper=1>[N_latent] u;
    }}
    model {{
      array[N_margins] vector[N] low; array[N_margins] vector[N] high;
      for (j in 1:N_margins) {{
        low[j] = exp(stretch[j]) * from[j];
        high[j] = exp(stretch[j]) * to[j];
      }}
      target += {call};
    }}"""
    sizes = {"N_margins": len(kinds), "N": kinds.shape[1]}
    return code, {**sizes, "from": lower, "to": upper, **copula_layout(kinds)}


@pytest.mark.parametrize(
    ("kinds", "latent"),
    [(EXACT_ROWS, None), (EVERY_ROW, "u"), (EVERY_ROW[:, 7:8], "u"), (EVERY_ROW[:, :1], None)],
    ids=["exact", "latent", "one row", "nothing observed"],
)
def test_gradients_equal_finite_differences(kinds, latent):
    code, data = program(kinds, latent)
    model = stanli.Model(stan_code=code, data=data)
    size = 6 + data["N_latent"]
    for point in (np.zeros(size), *np.random.default_rng(6).uniform(-2, 2, (2, size))):
        expected = [
            (model.log_prob_grad(point + step)[0] - model.log_prob_grad(point - step)[0]) / 2e-5
            for step in 1e-5 * np.eye(size)
        ]
        np.testing.assert_allclose(model.log_prob_grad(point)[1], expected, rtol=1e-4, atol=1e-4)


@pytest.mark.cmdstan
@pytest.mark.validate
def test_cmdstan_agrees_with_stanli(tmp_path, conda_compiler):
    code, _ = program(EVERY_ROW, "u")
    exact = copula_call("low", "high", "L", None)
    more = f"""
      if (N_latent == 0) target += {exact};
      vector[3] x = inv_logit(stretch);
      array[2] vector[3] tails = log_beta_tails(x, exp(4 * stretch), exp(5 * reverse(stretch)));
      target += sum(normal_score(tails[1], tails[2]));
    """
    body = code[code.index("data {") :].removesuffix("}") + more + "}"
    code = functions(body) + body
    (tmp_path / "copula.stan").write_text(code)
    unoptimized = {"O": 0, "PRECOMPILED_HEADERS": "false"}
    built = cmdstanpy.CmdStanModel(stan_file=tmp_path / "copula.stan", cpp_options=unoptimized)
    rng = np.random.default_rng(7)
    for data in (program(EVERY_ROW, "u")[1], program(EXACT_ROWS, "u")[1]):
        model = stanli.Model(stan_code=code, data=data)
        for stretch in ([0.0, 0.0, 0.0], [0.3, -1.0, 1.2], [2.0, 1.9, -2.0]):
            values = {
                "stretch": np.array(stretch),
                "L": np.linalg.cholesky(CORRELATION[:3, :3]),
                "u": rng.uniform(size=data["N_latent"]),
            }
            density, gradient = model.log_prob_grad(model.unconstrain(values))
            found = built.log_prob(values, data, sig_figs=15).to_numpy()[0]
            np.testing.assert_allclose(found, [density, *gradient], rtol=1e-8, atol=1e-8)
