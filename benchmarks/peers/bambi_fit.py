"""python bambi_fit.py FOLDER: fits request.json to table.csv with nutpie, and writes reply.json.

It runs in Bambi's own environment. It calls nutpie itself, so that Numba's build is not timed.
"""

import inspect
import json
import sys
import time
from pathlib import Path
from typing import Any

import bambi
import numpy as np
import nutpie
import pandas as pd
import pymc


def _prior(term: str, scale: float) -> Any:
    if term == "Intercept":
        return bambi.Prior("Flat")
    sigma = bambi.Prior("HalfNormal", sigma=scale) if "|" in term else scale
    return bambi.Prior("Normal", mu=0, sigma=sigma)


def _build(formula: str, scales: dict[str, float], table: pd.DataFrame) -> Any:
    """Bambi centers its design, so the prior of the reported intercept is added afterwards."""
    priors = {term: _prior(term, scale) for term, scale in scales.items()}
    model = bambi.Model(formula, table, family="bernoulli", priors=priors)
    model.build()
    with model.backend.model as graph:
        terms = model.components["p"].common_terms
        shift = sum((np.mean(t.data, axis=0) * graph[name]).sum() for name, t in terms.items())
        reported = pymc.Deterministic("reported_intercept", graph["Intercept"] - shift)
        pymc.Potential("prior", pymc.logp(pymc.Normal.dist(0, scales["Intercept"]), reported))
    return graph


def main(folder: Path) -> None:
    request = json.loads((folder / "request.json").read_text(encoding="utf-8"))
    graph = _build(request["formula"], request["priors"], pd.read_csv(folder / "table.csv"))
    kept = ["reported_intercept", *(variable.name for variable in graph.free_RVs)]
    compiled = nutpie.compile_pymc_model(graph, var_names=kept)
    nutpie.sample(compiled, draws=2, tune=2, chains=1, progress_bar=False)

    warmup = request["warmup"] or inspect.signature(bambi.Model.fit).parameters["tune"].default
    options = {name: request[name] for name in ("chains", "draws", "seed")}
    started = time.process_time()
    trace = nutpie.sample(
        compiled, tune=warmup, cores=1, save_warmup=False, progress_bar=False, **options
    )
    seconds = time.process_time() - started
    reply = {
        "variables": {name: x.values.tolist() for name, x in trace.posterior.data_vars.items()},
        "cpu_seconds": seconds,
        "warmup": warmup,
        "divergences": int(trace.sample_stats["diverging"].sum()),
        "steps": float(trace.sample_stats["n_steps"].mean()),
        "versions": {"Bambi": bambi.__version__, "nutpie": nutpie.__version__},
    }
    (folder / "reply.json").write_text(json.dumps(reply), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
