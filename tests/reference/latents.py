"""python latents.py: writes latents.json. It needs an Rscript with brms on the path.

brms's program is evaluated at one point. Its priors and Jacobians are taken off, which leaves the
joint density of the data and the true values.
"""

import json

import numpy as np
import stanli
from recipes import HERE, brms_programs

# isort: split
# `recipes` has put the tests on the path.
from agreement import variables
from latent_loops import D

SETUP = "d$se3 <- 0.3; d$se2 <- 0.2; d$se5 <- 0.5; apart <- set_rescor(FALSE)"
CALLS = [
    "program(bf(y | mi() ~ z * mi(x)) + bf(x | mi() ~ z) + apart, d)",
    """program(bf(y | mi(se3) ~ mi(x), family = student()) +
        bf(x | mi(se) ~ 1, family = Gamma("log")) + apart, d)""",
    "program(z ~ me(w, se) + me(v, se2) + me(age, se5, gr = g), d)",
]
COMMON = {"b_y_Intercept": "b_y_Intercept", "b_x_Intercept": "b_x_Intercept", "sigma_y": "sigma_y"}


def at_a_point(code, data):
    """The variables, and the density without priors. A missing cell, which is never read, is 1."""
    data = {n: [x] if n.startswith("J") and np.isscalar(x) else x for n, x in data.items()}
    text = json.dumps(data).replace('"Inf"', "1").replace('"NA"', "1")
    stan = stanli.Model(stan_code=code.replace("target += lprior;", ""), data=text)
    point = np.random.default_rng(1).uniform(-0.5, 0.5, stan.n_unconstrained)
    found = {name: np.squeeze(x) for name, x in variables(stan, point).items()}
    return found, stan.log_prob_grad(point)[0]


def both_missing(v, total):
    values = {name: v[name] for name in (*COMMON, "sigma_x", "Ymi_x", "Ymi_y")}
    values |= {"b_y_z": v["b_y"], "b_x_z": v["b_x"]}
    values |= dict(zip(["b_y_mi(x)", "b_y_z:mi(x)"], v["bsp_y"], strict=True))
    return values, total - np.log(v["sigma_x"] * v["sigma_y"])


def noisy_outcomes(v, total):
    values = {name: v[name] for name in (*COMMON, "shape_x", "nu_y")}
    values |= {"Ymi_x": v["Yl_x"], "Ymi_y": v["Yl_y"], "b_y_mi(x)": v["bsp_y"]}
    return values, total - np.log([v["sigma_y"], v["shape_x"], v["nu_y"] - 1, *v["Yl_x"]]).sum()


def measured(v, total):
    values = {"b_Intercept": v["b_Intercept"], "sigma": v["sigma"], "corme__w__v": v["corme_1"]}
    values |= dict(zip(["b_me(w,se)", "b_me(v,0.2)", "b_me(age,0.5,gr=g)"], v["bsp"], strict=True))
    means, sds = (np.append(v[f"{kind}_1"], v[f"{kind}_2"]) for kind in ("meanme", "sdme"))
    for k, name in enumerate(["w", "v", "age"]):
        values |= {f"meanme_{name}": means[k], f"sdme_{name}": sds[k]}
        values[f"Xme_{name}"] = v[f"Xme_{k + 1}"]
    left = 1 - v["corme_1"] ** 2
    total -= np.log([v["sigma"], *sds, left]).sum()
    # brms samples the true values on unit scale.
    return values, total - 16 * np.log(sds[0] * sds[1] * left**0.5) - 4 * np.log(sds[2])


if __name__ == "__main__":
    programs, found = brms_programs(SETUP, CALLS, D.to_csv()), {}
    for read, program in zip([both_missing, noisy_outcomes, measured], programs, strict=True):
        values, total = read(*at_a_point(*program))
        values = {name: np.asarray(x).tolist() for name, x in values.items()}
        found[read.__name__] = {"values": values, "log_density": float(total)}
    (HERE / "latents.json").write_text(json.dumps(found) + "\n")
