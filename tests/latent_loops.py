"""A table with gaps, and the joint density of its cells and true values under some models."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

normal = stats.norm.logpdf
GAPS = [1, 4, 7, 8]


def table(size=16):
    rng = np.random.default_rng(3)
    z, w, v, y = rng.normal(size=(4, size))
    x = np.exp(0.4 * z + 0.3 * rng.normal(size=size))
    g = np.arange(size) // 4
    data = pd.DataFrame({"x": x, "z": z, "w": w, "v": v, "y": y + x, "g": g, "age": np.sin(g)})
    data = data.assign(se=rng.uniform(0.1, 0.6, size), f=["a", "b"] * (size // 2), t=range(size))
    data = data.assign(k=(y > 0).astype(int), p=expit(w))
    data.loc[GAPS, ["x", "p"]] = np.nan
    data.loc[[4, 5], "y"] = np.nan
    return data


D = table()


def filled(column, values):
    found = D[column].to_numpy().copy()
    found[np.isnan(found)] = values
    return found


def both_missing(v):
    x, y = filled("x", v["Ymi_x"]), filled("y", v["Ymi_y"])
    slope = v["b_y_mi(x)"] + v["b_y_z:mi(x)"] * D.z
    mu = v["b_y_Intercept"] + v["b_y_z"] * D.z + slope * x
    own = normal(x, v["b_x_Intercept"] + v["b_x_z"] * D.z, v["sigma_x"])
    return own.sum() + normal(y, mu, v["sigma_y"]).sum()


def positive_by_level(v):
    x, r = filled("x", v["Ymi_x"]), v["r_g"][D.g, 0]
    slope = np.where(D.f == "a", v["b_y_mi(x):f[a]"], v["b_y_mi(x):f[b]"])
    sigma = np.exp(v["log_sigma_y"] + v["b_sigma_y_log(mi(x))"] * np.log(x))
    own = stats.lognorm.logpdf(x, v["sigma_x"], scale=np.exp(v["b_x_Intercept"] + r))
    return own.sum() + np.nansum(normal(D.y, v["b_y_Intercept"] + slope * x, sigma))


def learned_from(v):
    p, m, total = filled("p", v["Ymi_p"]), 0.0, 0.0
    for row in range(len(D)):
        m = m if row % 4 else 0.0
        total += stats.bernoulli.logpmf(D.k[row], expit(v["beta"] * m + v["slope"] * p[row]))
        m += 0.3 * (p[row] - m)
    mu, phi = expit(v["b_p_Intercept"]), v["phi_p"]
    return total + stats.beta.logpdf(p, mu * phi, (1 - mu) * phi).sum()


def noisy_outcomes(v):
    x, y = v["Ymi_x"], v["Ymi_y"]
    own = stats.gamma.logpdf(x, v["shape_x"], scale=np.exp(v["b_x_Intercept"]) / v["shape_x"])
    mu = v["b_y_Intercept"] + v["b_y_mi(x)"] * x
    own += stats.t.logpdf(y, v["nu_y"], mu, v["sigma_y"])
    return own.sum() + np.nansum(normal(D.x, x, D.se)) + np.nansum(normal(D.y, y, 0.3))


def measured(v, outcome=D.y):
    w, u, age = v["Xme_w"], v["Xme_v"], v["Xme_age"]
    used = outcome.notna().to_numpy()
    rows, outcome = D[used], outcome[used]
    sds, r = np.array([v["sdme_w"], v["sdme_v"]]), v["corme__w__v"]
    covariance = np.array([[1, r], [r, 1]]) * np.outer(sds, sds)
    population = stats.multivariate_normal([v["meanme_w"], v["meanme_v"]], covariance)
    total = population.logpdf(np.c_[w, u]).sum() + normal(age, v["meanme_age"], v["sdme_age"]).sum()
    total += normal(rows.w, w, rows.se).sum() + normal(rows.v, u, 0.2).sum()
    total += normal(D.age[::4], age, 0.5).sum()
    mu = v["b_Intercept"] + v["b_me(w,se)"] * w + v["b_me(v,0.2)"] * u
    return total + normal(outcome, mu + v["b_me(age,0.5,gr=g)"] * age[rows.g], v["sigma"]).sum()


LOOPS = {
    "y | mi() ~ z*mi(x); x | gaussian + mi() ~ z": both_missing,
    "y ~ mi(x):f; sigma_y ~ log(mi(x)); x | lognormal + mi() ~ (1 | g)": positive_by_level,
    "k ~ beta*m + slope*mi(p); state m = 0 -> m + 0.3*(mi(p) - m); sequence t | g\n"
    "p | Beta + mi() ~ 1": learned_from,
    "y | student + mi(0.3) ~ mi(x); x | Gamma(log) + mi(se) ~ 1": noisy_outcomes,
    "y ~ me(w, se) + me(v, 0.2) + me(age, 0.5, gr=g)": measured,
}
