"""The CPU seconds of each stage of one model, through what every release has. Nothing is sampled.

As a script, it reads a model's text and table from FOLDER/request.pickle, and prints JSON.
"""

import contextlib
import importlib
import json
import pickle
import re
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import stanli

import stangen
from stangen.engines import Settings, stan_json

# It sets stanli up as a fit does.
importlib.import_module("stangen.engines.child_stanli")
_for_stanli = getattr(stangen.engines, "for_stanli", str)

_SHAPE = (4, 100)
"""Of the draws that are made up."""
_BATCHES, _BATCH_SECONDS = 7, 0.03


def made_up_fit(model: Any) -> Any:
    """Its draws lie on the line between two chains' starts."""
    compiled, rng = model.compiled, np.random.default_rng(1)
    first, second = compiled.planner.starts(2, 1)
    share = rng.uniform(size=_SHAPE)
    values = {n: x[0] + np.multiply.outer(share, second[n][0] - x[0]) for n, x in first.items()}
    stats = {name: rng.normal(size=_SHAPE) for name in ("lp", "energy")}
    stats |= {"tree_depth": np.full(_SHAPE, 3), "diverging": np.zeros(_SHAPE, dtype=bool)}
    is_first_release = stangen.__version__ == "0.1.0"
    homes = ("results.posterior", "sampling")
    homes = homes if is_first_release else ("posterior.draws", "posterior.sampling")
    draws, sampling = (importlib.import_module(f"stangen.{home}") for home in homes)
    known = (compiled.layout, compiled.parameters) if is_first_release else (compiled.layout,)
    posterior = draws.Posterior(compiled.layout, draws.with_typical(*known, values), stats)
    return stangen.Fit(model, posterior, sampling.Run("stanli", "", Settings(*_SHAPE), "", 0.0))


def gradient_seconds(stan: Any, point: Any) -> float:
    """CPU time, in the quickest of several batches."""
    if not np.isfinite(stan.log_prob_grad(point)[1]).all():
        raise FloatingPointError("The gradient is not finite.")
    batches = []
    for _ in range(_BATCHES):
        started, count = time.process_time(), 0
        while (spent := time.process_time() - started) < _BATCH_SECONDS:
            stan.log_prob_grad(point)
            count += 1
        batches.append(spent / count)
    return min(batches)


def stages(text: str, table: Any, folder: Path) -> dict[str, float]:
    found = {}

    @contextlib.contextmanager
    def timed(stage: str) -> Iterator[None]:
        started = time.process_time()
        yield
        found[stage] = time.process_time() - started

    with timed("model"):
        model = stangen.Model(text, table)
    with timed("planning"):
        program = model.compiled.program()
        start = program.start(model.compiled.planner.starts(1, 1)[0], None)
    with timed("build"):
        stan = stanli.Model(stan_code=_for_stanli(program.code), data=stan_json(program.data))
        point = stan.unconstrain(json.loads(stan_json(start)))
        # stanli leaves part of its preparation to the first gradient.
        stan.log_prob_grad(point)
    found["gradient"] = gradient_seconds(stan, point)
    # A fit's engine is another process, and has ended by now.
    del stan
    fit = made_up_fit(model)
    with timed("printing"):
        str(fit)
    with timed("saving"):
        fit.save(folder / "fit.nc")
    with timed("loading"):
        stangen.load(folder / "fit.nc")
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore", stangen.StangenWarning)
    home = Path(sys.argv[1])
    # The first model loads what stangen imports on first use.
    stages("y ~ x + (1|g)", {"y": [0, 1, 1, 0, 1, 1], "x": range(6), "g": list("aabbcc")}, home)
    text, table = pickle.loads((home / "request.pickle").read_bytes())
    seconds = stages(text, table, home)
    # getrusage would count the peak of the process that started this one.
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    print(json.dumps(seconds | {"memory": int(peak) / 1e3}))
