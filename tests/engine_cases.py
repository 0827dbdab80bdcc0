"""One Stan program for all tests of the engines, so that CmdStan builds only once."""

import numpy as np

from stangen.engines import Job, Settings

CODE = """
data {
  matrix[2, 3] centre;
  real bound;
  real offset_lp;
  int K;
  matrix[K, 2] no_rows;
  matrix[2, K] no_columns;
  array[K] int no_counts;
}
parameters {
  matrix[2, 3] m;
  array[2] vector[2] v;
  real<lower=0> s;
  cholesky_factor_corr[2] L;
  vector[K] nothing;
}
transformed parameters {
  real twice = fmin(2 * s, bound);
}
model {
  to_vector(m) ~ normal(to_vector(centre), 1);
  for (i in 1:2) v[i] ~ normal(i, 1);
  s ~ exponential(1);
  L ~ lkj_corr_cholesky(2);
  target += offset_lp;
}
"""
CENTRE = np.arange(6.0).reshape(2, 3)
DATA = {
    "centre": CENTRE,
    "bound": np.inf,
    "offset_lp": 0.0,
    "K": 0,
    "no_rows": np.zeros((0, 2)),
    "no_columns": np.zeros((2, 0)),
    "no_counts": np.zeros(0, dtype=int),
}
POINT = {
    "m": CENTRE * 1.5,
    "v": np.array([[0.1, 0.2], [0.3, 0.4]]),
    "s": 0.7,
    "L": np.array([[1, 0], [0.6, 0.8]]),
    "nothing": np.zeros(0),
}
UNCONSTRAINED = 12


def job(*, data=DATA, starts=None, metric="diag_e", variances=None, **settings):
    chosen = Settings(**{"chains": 2, "draws": 50, "warmup": 50} | settings)
    return Job(CODE, data, chosen, starts, metric, variances)


def endless_job():
    return job(warmup=10**9)
