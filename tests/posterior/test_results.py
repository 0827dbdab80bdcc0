"""Summaries, diagnostics, and what ArviZ makes of a fit."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from made_up import made_up
from numpy.testing import assert_allclose
from sample_tables import mixed
from scipy.signal import lfilter

from stangen.posterior.convergence import convergence
from stangen.posterior.labelled import arviz

TABLE = mixed(subjects=4, trials=5)


def wandering(correlation, shape, seed=0):
    return lfilter([1], [1, -correlation], np.random.default_rng(seed).normal(size=shape))


@pytest.mark.parametrize(
    "draws",
    [
        wandering(0, (4, 500)),
        wandering(0.9, (4, 501)),
        wandering(-0.6, (2, 300)),
        np.exp(3 * wandering(0.5, (3, 200))),
        wandering(0.3, (4, 200)) + np.arange(4)[:, None],
        wandering(0.3, (2, 400)) * [[1], [4]],
    ],
)
def test_convergence_agrees_with_arviz(draws):
    az = arviz()
    expected = [az.ess(draws, method="bulk"), az.ess(draws, method="tail", prob=(0.05, 0.95))]
    bulk, tail, r_hat = convergence(draws[..., None])
    assert_allclose([*bulk, *tail], expected, rtol=0.01)
    assert_allclose(r_hat, az.rhat(draws), rtol=1e-4)


def healthy():
    return made_up("y ~ x + (1 | subject)", TABLE, chains=4, draws=500)


def test_a_healthy_fit_says_so():
    fit = healthy()
    assert fit.diagnostics.ok
    assert "No problems found" in str(fit)


def diverge(posterior):
    posterior.stats["diverging"][0, :3] = True


def disagree(posterior):
    posterior.draws["r_subject"][0, :, 2] += 1


def crawl(posterior):
    posterior.draws["b_x"][:] = wandering(0.8, posterior.shape)


def saturate(posterior):
    posterior.stats["tree_depth"][1, :7] = 10


def lose_energy(posterior):
    posterior.stats["energy"][2] = wandering(0.97, 500)


def freeze(posterior):
    for draws in posterior.draws.values():
        draws[:] = 1


@pytest.mark.parametrize(
    ("spoil", "found", "advice"),
    [
        (diverge, "3 divergences in 2,000 draws", "target_accept=0.95"),
        (disagree, "R-hat is above 1.01 for r_subject[3, Intercept]", "more warmup"),
        (crawl, "effective sample size is below 400 for b_x", "Try draws="),
        (saturate, "7 of 2,000 draws reached the maximum tree depth", "max_depth=12"),
        (lose_energy, "E-BFMI is below 0.3", "more warmup"),
        (freeze, "convergence is unknown", "more draws"),
    ],
)
def test_each_problem_is_said_with_what_to_try(spoil, found, advice):
    fit = healthy()
    spoil(fit.posterior)
    assert not fit.diagnostics.ok
    assert any(found in problem and advice in problem for problem in fit.diagnostics.problems)
    assert found in str(fit)


def test_the_summary_agrees_with_arviz():
    fit = healthy()
    ours, theirs = fit.summary(groups=True), arviz().summary(fit.idata, round_to="none")
    columns = ["mean", "sd", "ess_bulk", "r_hat"]
    assert sorted(theirs.index) == sorted(ours.index)
    assert_allclose(ours[columns], theirs.loc[ours.index, columns].astype(float), rtol=0.01)
    interval = np.quantile(fit.posterior.draws["b_x"], [0.1, 0.9])
    assert_allclose(fit.summary(prob=0.8).loc["b_x", ["lower", "upper"]], interval)


def test_arviz_draws_traces_and_predictive_checks():
    az, fit = arviz(), made_up("y ~ I(x/2)", TABLE)
    plt.switch_backend("agg")
    az.plot_trace(fit.idata, backend="matplotlib")
    assert sum(bool(axes.lines) for axes in plt.gcf().axes) >= 3
    check = az.plot_ppc if az.__version__.startswith("0.") else az.plot_ppc_dist
    check(fit.extend_idata(), backend="matplotlib")
    assert len(plt.gcf().axes[0].lines) > 10
    plt.close("all")


def test_arviz_draws_the_traces_of_many_groups():
    plt.switch_backend("agg")
    fit = made_up("y ~ (1 | subject)", mixed(subjects=40, trials=2), draws=10)
    arviz().plot_trace(fit.idata, backend="matplotlib")
    assert sum(len(axes.lines) for axes in plt.gcf().axes) >= 2 * 43
    plt.close("all")


def test_a_notebook_shows_users_text_as_text():
    fit = made_up("y ~ side", TABLE.assign(side=TABLE.side.replace("right", "z<b>")))
    assert "b_side[z&lt;b&gt;]" in fit._repr_html_()
    assert "<b>" not in fit._repr_html_()


@pytest.mark.parametrize("spoil", [disagree, lose_energy, freeze])
def test_a_problem_that_length_does_not_explain_is_a_failure_to_converge(spoil):
    fit = healthy()
    spoil(fit.posterior)
    assert not fit.diagnostics.converged


@pytest.mark.parametrize(("divergences", "converged"), [(3, True), (30, False)])
def test_many_divergences_are_a_failure_to_converge(divergences, converged):
    fit = healthy()
    fit.posterior.stats["diverging"][0, :divergences] = True
    assert (fit.diagnostics.ok, fit.diagnostics.converged) == (False, converged)


def test_more_draws_are_suggested_only_where_they_would_help():
    short, stuck = made_up("y ~ x", TABLE, draws=100), healthy()
    stuck.posterior.draws["b_x"][:] = wandering(0.98, stuck.posterior.shape)
    assert short.diagnostics.converged and "Try draws=500" in str(short.diagnostics)
    assert "draws=" not in str(stuck.diagnostics) and "trade off" in str(stuck.diagnostics)
