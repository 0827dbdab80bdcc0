"""python processes.py: writes processes.json. It needs an Rscript with brms on the path.

brms's program is evaluated at one point with and without its likelihood, and the difference kept.
brms orders an exact process's values as the rows have them and stangen by size, so rows are sorted.
"""

import numpy as np
from recipes import brms_programs, with_likelihood, write_cases

# isort: split
# `recipes` has put the tests on the path.
from agreement import variables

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


def measured(name, ends, code, data):
    whole, log_likelihood = with_likelihood(code, data)
    point = np.random.default_rng(1).uniform(-1, 1, whole.n_unconstrained)
    point[1 + len(ends) : 1 + 2 * len(ends)] -= 1.8  # short length scales, where no jitter matters
    found = {name: x.ravel() for name, x in variables(whole, point).items()}
    values = {"b_Intercept": found["b_Intercept"][0], "sigma": found["sigma"][0]}
    for place, end in enumerate(ends):
        values |= {f"{kind}_{name}{end}": found[f"{kind}_1"][place] for kind in ("sdgp", "lscale")}
        z = found[f"zgp_1_{place + 1}" if len(ends) > 1 else "zgp_1"]
        values |= {f"zgp_{name}{end}[{k}]": x for k, x in enumerate(z, 1)}
    total = log_likelihood(point)
    return {"values": values, "log_likelihood": total}


if __name__ == "__main__":
    calls = [f"program(y ~ gp({x}{more}), d[with(d, order({x})), ])" for x, more, _ in CASES]
    cases = {
        f"y ~ gp({x}{more})": measured(f"gp({x.replace(' ', '')})", ends, *program)
        for (x, more, ends), program in zip(CASES, brms_programs("", calls), strict=True)
    }
    write_cases("processes.json", cases)
