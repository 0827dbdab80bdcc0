"""The figure of a predictive check: of the outcomes, or of an expression."""

from dataclasses import replace

from matplotlib.figure import Figure

from stangen.analysis.checks.options import CheckOptions, Statistics
from stangen.analysis.checks.predictive_check import PredictiveCheck, posterior_rows
from stangen.analysis.options import Names
from stangen.errors import StangenError
from stangen.plots import expression_checks, family_checks
from stangen.posterior.fitted_model import FittedModel


def check(
    fit: FittedModel | PredictiveCheck,
    expression: str | None = None,
    *,
    statistic: Statistics = None,
    by: Names = None,
    bins: int | None = None,
    where: str | None = None,
    outcome: str | None = None,
    free: bool = False,
    draws: int = 200,
    seed: int = 1,
    fixed: Names = None,
    kind: str | None = None,
    only: Names = None,
    with_prior: bool = False,
) -> Figure:
    """The data beside simulations, drawn as suits the outcomes' families or an expression's cells.

    Parameters
    ----------
    fit
        A fitted model; or a check, whose own replicates are then drawn. `by` splits those anew.
    expression, statistic, by, bins, where, outcome, free, draws, seed, fixed
        As in `Fit.check`.
    kind
        "curve", "intervals", "quantiles" or "histograms". By default, an expression gets a curve
        along an ordered `by`, quantiles by cell, intervals by level, or with no `by` a histogram.
    only
        The levels to draw, of the first name in `by`.
    with_prior
        Adds what the priors predict, to histograms.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> stangen.plots.check(fit, by="condition")
    >>> stangen.plots.check(fit, "choice == 1", by="trial", free=True)
    >>> stangen.plots.check(fit, by="agent", kind="histograms", with_prior=True)
    """
    options = CheckOptions(
        expression=expression,
        statistic=statistic,
        bins=bins,
        where=where,
        outcome=outcome,
        free=free,
        fixed=fixed,
        draws=draws,
        seed=seed,
    )
    if not isinstance(fit, PredictiveCheck):
        fit = PredictiveCheck(posterior_rows(fit, options), replace(options, by=by))
    elif options.is_of_expression or outcome or free or fixed:
        raise StangenError(
            "A check has its own expression, statistics and replicates.",
            fix="Pass the fit instead, or leave those options out.",
        )
    elif by:
        fit = PredictiveCheck(fit.asked, replace(fit.options, by=by))
    if fit.comparison or kind or only or with_prior:
        return expression_checks.draw(fit, kind, only, with_prior=with_prior)
    return family_checks.draw(fit.replication, fit.by, fit.cautions)
