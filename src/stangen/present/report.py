"""One self-contained HTML page about a fit."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from stangen import plots
from stangen.analysis.checks.options import CheckOptions
from stangen.analysis.checks.predictive_check import posterior_rows
from stangen.analysis.parameters.correlation_notes import correlation_notes
from stangen.analysis.splitting import column, is_numeric
from stangen.errors import StangenError
from stangen.files.writing import atomic_write
from stangen.ir import expressions as ex
from stangen.ir.outcomes import Outcome
from stangen.ir.writing import column_text, written
from stangen.posterior import summaries
from stangen.posterior.diagnostics import Diagnostics
from stangen.posterior.estimate_notes import summary_notes
from stangen.posterior.fitted_model import FittedModel, SampledModel
from stangen.posterior.sampling import Run
from stangen.present.additions import read_additions
from stangen.present.checks import Check
from stangen.present.describing import describe, model_notes, prior_table
from stangen.present.equations import equations
from stangen.present.pictures import Picture, picture_of

_MOST_OF_A_KIND = 4
_MOST_LEVELS = 100

_Figure = tuple[str, Callable[[], Figure]]
"""A caption, and the function that draws."""


def write_report(
    fit: SampledModel,
    versions: Mapping[str, str],
    path: str | os.PathLike[str],
    add: Mapping[str, object] | None = None,
) -> None:
    """Writes the model, priors, summary, diagnostics, figures, Stan program, versions and seed."""
    additions = read_additions(add)
    environment = Environment(
        loader=PackageLoader("stangen.templates", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    page = environment.get_template("report.html.jinja").render(
        _contents(fit), versions=versions, additions=additions
    )
    with atomic_write(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _contents(fit: SampledModel) -> dict[str, Any]:
    compiled, run, diagnostics = fit.compiled, fit.run, fit.diagnostics
    try:
        check, refusal = Check(posterior_rows(fit, CheckOptions()), CheckOptions()), ""
    except StangenError as error:
        check, refusal = None, error.cause
    return {
        "outcomes": [outcome.name for outcome in compiled.spec.scored],
        "heading": summaries.heading(fit.posterior, len(fit.data)),
        "text": compiled.source.whole_text,
        "equations": [
            (written(e.left), e.relation, written(e.right), e.remark)
            for e in equations(compiled.layout)
        ],
        "description": describe(compiled),
        "notes": model_notes(compiled),
        "priors": prior_table(compiled),
        "summary": summaries.as_text(summaries.summarize(fit.posterior))
        .rename_axis("name")
        .reset_index(),
        "meanings": [*summary_notes(compiled.layout), *correlation_notes(fit)],
        "diagnostics": diagnostics,
        "check": check,
        "check_table": check.as_text().reset_index() if check else pd.DataFrame(),
        "check_refusal": refusal,
        "estimates": [_picture(*figure) for figure in _estimate_figures(fit)],
        "sampling": [_picture(*figure) for figure in _sampling_figures(fit, diagnostics)],
        "against_data": [_picture(*figure) for figure in _data_figures(fit, check)],
        "stan_code": run.stan_code,
        "run": _run(run, compiled.planner.parameterization),
    }


def _run(run: Run, parameterization: str) -> dict[str, object]:
    settings = run.settings
    return {
        "seed": settings.seed,
        "engine": f"{run.engine} {run.engine_version}",
        "chains": settings.chains,
        "draws in each chain": settings.draws,
        "warm-up iterations": settings.warmup,
        "target_accept": settings.target_accept,
        "max_depth": settings.max_depth,
        "threads": settings.threads,
        "parameterization": parameterization,
    }


def _picture(caption: str, draw: Callable[[], Figure]) -> Picture:
    try:
        return picture_of(caption, draw())
    except StangenError as error:
        return Picture(caption, refusal=error.cause)


def _estimate_figures(fit: FittedModel) -> Iterator[_Figure]:
    spec = fit.compiled.spec
    yield "Each parameter's prior and posterior", partial(plots.prior_posterior, fit)
    for group in spec.groups[:_MOST_OF_A_KIND]:
        yield f"Estimates by {group.name}", partial(plots.groups, fit, group.name)
    states = [state for state in spec.states.values() if not (state.is_lag or state.is_residual)]
    for state in states[:_MOST_OF_A_KIND]:
        read = state.name + "".join(f"[{column_text(dim)}]" for dim in state.dims[:-1])
        yield f"The state {read} across trials", partial(plots.state, fit, read)


def _sampling_figures(fit: FittedModel, diagnostics: Diagnostics) -> Iterator[_Figure]:
    yield "The chains' draws, in order", partial(plots.trace, fit)
    if diagnostics.divergences:
        yield "Where the divergences lie", partial(plots.pairs, fit)


def _data_figures(fit: FittedModel, check: Check | None) -> Iterator[_Figure]:
    scored = fit.compiled.spec.scored
    if check:
        yield "The data beside replicates from the posterior", check.plot
    if check and len(scored) > 1:
        yield "Pairs of outcomes, observed and replicated", partial(plots.joint, check)
        for name in _dependence_splits(fit):
            yield f"Pairs of outcomes, by {name}", partial(plots.joint, check, by=name)
    for outcome in scored[:_MOST_OF_A_KIND]:
        if x := _main_predictor(fit, outcome):
            # On the scale that was modelled, the mean is sure to exist.
            is_plain = isinstance(outcome.response, ex.Column | ex.Coded)
            name = outcome.name if is_plain else written(outcome.response)
            yield f"{name} along {x}", partial(plots.curves, fit, x, outcome=name)


def _dependence_splits(fit: FittedModel) -> list[str]:
    """The columns by which a copula's correlations differ, and the groups by which they might."""
    spec = fit.compiled.spec
    names = [*spec.columns(spec.correlations, history=False)]
    names += [name for group in spec.groups if not group.is_multiple for name in group.columns]
    few = [n for n in dict.fromkeys(names) if 1 < column(fit.data, n).nunique() <= _MOST_LEVELS]
    return few[:_MOST_OF_A_KIND] if spec.copula else []


def _main_predictor(fit: FittedModel, outcome: Outcome) -> str | None:
    """The trial, if there are states; otherwise the first predictor that is best drawn along."""
    spec, frame, outcome = fit.compiled.spec, fit.data, outcome.alone
    if spec.sequence and (outcome.chain or spec.reads_state(*outcome.inputs)):
        return spec.sequence.order if is_numeric(column(frame, spec.sequence.order)) else None
    others = {*spec.grouping_columns, *spec.columns(outcome.additions.values())}
    found = {n: column(frame, n) for n in spec.columns(outcome.inputs) if n not in others}
    numbers = [name for name, x in found.items() if is_numeric(x) and x.nunique() > 2]
    return next(iter([*numbers, *(name for name, x in found.items() if x.nunique() <= 12)]), None)
