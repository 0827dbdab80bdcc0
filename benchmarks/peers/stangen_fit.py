"""One timed fit by the stangen that this Python imports, through what every release has.

As a script, it reads pickled arguments of `timed_fit` from its standard input, and answers each.
"""

import functools
import pickle
import sys
import time
import warnings
from typing import Any

import stangen


@functools.cache
def warm_stangen() -> None:
    """Loads what stangen imports on first use, and starts stanli, by fitting another model."""
    table = {"y": [0, 1, 1, 0, 1, 1], "x": [1, 2, 3, 4, 5, 7], "g": list("aabbcc")}
    warnings.simplefilter("ignore", stangen.StangenWarning)
    stangen.fit("y ~ x + (1|g)", table, chains=1, warmup=10, draws=10, progress=False)


def timed_fit(
    text: str,
    table: Any,
    options: dict[str, Any],
    effort: dict[str, Any],
    parameters: list[str] | None,
) -> dict[str, Any]:
    """The fields of a `Sampled`. With no `parameters`, of all the population's."""
    warm_stangen()
    started = time.process_time()
    model = stangen.Model(text, table, **options)
    # `fit` would plan the program before it starts its own clock.
    model.program()
    planning = time.process_time() - started
    fit = model.fit(**effort, cores=1, progress=False)
    stats, parameters = fit.posterior.stats, parameters or fit.posterior.table(groups=False)[0]
    return {
        "draws": {name: fit.posterior.draws[name] for name in parameters},
        "cpu_seconds": planning + fit.run.cpu_seconds,
        "warmup": fit.run.settings.warmup,
        "divergences": int(stats["diverging"].sum()),
        "steps": float(stats["n_steps"].mean()),
        "versions": {"stangen": stangen.__version__, fit.run.engine: fit.run.engine_version},
    }


def _serve() -> None:
    while sys.stdin.buffer.peek(1):  # type: ignore[attr-defined]
        try:
            reply: dict[str, Any] | str = timed_fit(*pickle.load(sys.stdin.buffer))
        except (stangen.StangenError, TypeError) as error:  # an older release lacks a feature
            reply = str(error)
        pickle.dump(reply, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
