"""python processes.py: writes processes.json. It needs an Rscript with brms on the path.

brms's program is evaluated at one point with and without its likelihood, and the difference kept.
brms orders an exact process's values as the rows have them and stangen by size, so rows are sorted.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import stanli

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))
from agreement import variables  # noqa: E402

LEVELS = [":h[no]", ":h[yes]"]
# The variables, the options, and what the names of its processes end with.
CASES = [
    ("count", "", [""]),
    ("count", ', cov="matern32", by=h', LEVELS),
    ("count", ', cov="matern52", by=z, scale=FALSE', [":z"]),
    ("x, z", ', cov="exponential", k=NA', [""]),
    ("x", ", k=6", [""]),
    ("count", ', k=5, c=1.6, cov="matern32", by=h', LEVELS),
    ("x", ', k=4, cov="exponential", by=z', [":z"]),
    ("x, count", ', k=3, cov="matern52", scale=FALSE', [""]),
    ("x, z, w", ", k=2", [""]),
]


def brms_programs():
    calls = ", ".join(f"one(y ~ gp({x}{options}), with(d, order({x})))" for x, options, _ in CASES)
    script = f"""suppressPackageStartupMessages(library(brms))
        d <- read.csv("table.csv")
        one <- function(f, rows) list(
          as.character(make_stancode(f, d[rows, ])), unclass(make_standata(f, d[rows, ])))
        cat(jsonlite::toJSON(list({calls}), auto_unbox = TRUE, digits = NA))"""
    return json.loads(subprocess.check_output(["Rscript", "-e", script], cwd=HERE))


def measured(name, ends, code, data):
    whole, prior = (
        stanli.Model(stan_code=code, data=json.dumps(data | {"prior_only": flag}))
        for flag in (0, 1)
    )
    point = np.random.default_rng(1).uniform(-1, 1, whole.n_unconstrained)
    point[1 + len(ends) : 1 + 2 * len(ends)] -= 1.8  # short length scales, where no jitter matters
    found = {name: x.ravel() for name, x in variables(whole, point).items()}
    values = {"b_Intercept": found["b_Intercept"][0], "sigma": found["sigma"][0]}
    for place, end in enumerate(ends):
        values |= {f"{kind}_{name}{end}": found[f"{kind}_1"][place] for kind in ("sdgp", "lscale")}
        z = found[f"zgp_1_{place + 1}" if len(ends) > 1 else "zgp_1"]
        values |= {f"zgp_{name}{end}[{k}]": x for k, x in enumerate(z, 1)}
    total = whole.log_prob_grad(point)[0] - prior.log_prob_grad(point)[0]
    return {"values": values, "log_likelihood": total}


if __name__ == "__main__":
    lines = []
    for (x, options, ends), program in zip(CASES, brms_programs(), strict=True):
        found = measured(f"gp({x.replace(' ', '')})", ends, *program)
        lines.append(f"{json.dumps(f'y ~ gp({x}{options})')}: {json.dumps(found)}")
    (HERE / "processes.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
