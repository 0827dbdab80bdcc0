"""What the stanli child does. child_main.py runs it, and says what each exception means."""

import functools
import os
import warnings
from typing import Any

import numpy as np
import stanli

# stanli only warns when it drops every transformed parameter and generated quantity.
warnings.filterwarnings("error", "(?s).*are unavailable", RuntimeWarning)
# stanli would try thousands of ways to fuse parts of a run of vector operations, each at a cost for
# every row. That is nine tenths of a copula's preparation, and makes no gradient of ours faster.
os.environ["STANLI_NO_ISLAND_LIVENESS"] = "1"


def version() -> str:
    return str(stanli.__version__)


def sample(
    *,
    code: str,
    data: str,
    starts: list[str] | None,
    metric: str,
    inverse_metric: Any,
    settings: dict[str, Any],
    refresh: int,
) -> tuple[dict[str, Any], dict[str, Any]]:
    model = _model(code, data, settings["seed"], settings["threads"])
    try:
        inits = None if starts is None else np.array([model.unconstrain(s) for s in starts])
    except ValueError as error:
        raise FloatingPointError(str(error)) from error
    try:
        fit = model.sample(
            chains=settings["chains"],
            parallel_chains=settings["cores"],
            threads_per_chain=settings["threads"],
            seed=settings["seed"],
            warmup=settings["warmup"],
            adapt_engaged=settings["warmup"] > 0,
            samples=settings["draws"],
            delta=settings["target_accept"],
            max_depth=settings["max_depth"],
            inits=inits,
            metric=metric,
            inv_metric=inverse_metric,
            refresh=refresh,
        )
    except RuntimeError as error:
        if "initializ" in str(error).lower():
            raise FloatingPointError(str(error)) from error
        raise
    variables = {name: np.ascontiguousarray(fit.draws(name)) for name in fit.variables}
    columns = np.moveaxis(fit.sampler_stats, -1, 0).copy()
    return variables, dict(zip(stanli.SAMPLER_COLUMNS, columns, strict=True))


def log_density(*, code: str, data: str, points: list[str]) -> list[tuple[float, Any]]:
    model = _model(code, data)
    return [model.log_prob_grad(model.unconstrain(point)) for point in points]


def _model(code: str, data: str, seed: int = 1, threads: int = 1) -> Any:
    try:
        return stanli.Model(mir=_compiled(code), data=data, seed=seed, threads_per_chain=threads)
    except (RuntimeError, RuntimeWarning) as error:
        raise SyntaxError(str(error)) from error


@functools.lru_cache(maxsize=16)
def _compiled(code: str) -> str:
    return str(stanli.stan_to_mir(code))
