"""python likelihoods.py: writes likelihoods.json. It needs an Rscript with brms on the path.

brms's program is evaluated at one point with and without its likelihood, and the difference kept.
"""

import re

import numpy as np
import pandas as pd
from recipes import HERE, brms_programs, with_likelihood, write_cases

# isort: split
# `recipes` has put the tests on the path.
from agreement import variables

# The left side and family, as both tools write them.
CASES = """
y gaussian; y student; y skew_normal; y exgaussian; rt lognormal; rt shifted_lognormal
rt Gamma(link=log); rt exponential; rt weibull; rt inverse.gaussian(link=log); angle von_mises
amount hurdle_lognormal; rt|dec(hit) wiener; share Beta; slider zero_one_inflated_beta
hit bernoulli; hit bernoulli(link=probit); hit bernoulli(link=cloglog); hit bernoulli(link=cauchit)
count|trials(n) binomial; count|trials(n) beta_binomial; count poisson; count negbinomial
count geometric
count zero_inflated_poisson; count zero_inflated_negbinomial; count hurdle_poisson
rating cumulative; rating cumulative(link=probit); rating cumulative(link=cloglog)
rating sratio; rating sratio(link=probit); rating sratio(link=cloglog)
rating cratio; rating cratio(link=probit); rating cratio(link=cloglog)
rating acat; rating acat(link=probit); rating acat(link=cloglog)
y asym_laplace; amount hurdle_gamma; count hurdle_negbinomial
count|trials(n) zero_inflated_binomial; amount/100 zero_inflated_beta
y|weights(w) gaussian; y|se(w) gaussian; y|se(w,sigma=TRUE) gaussian; y|se(w,sigma=TRUE) student
y|cens(side) gaussian; y|cens(code,y_end) student; rt|cens(code,rt_end) weibull
rt|cens(side) lognormal; count|cens(side) poisson; count|cens(code,count_end) negbinomial
y|trunc(lb=-2) gaussian; rt|trunc(ub=5) lognormal; count|trunc(ub=9) poisson
count|rate(w) poisson; count|rate(w) negbinomial; y|subset(flag) gaussian
rating|trunc(lb=1) poisson; y|trunc(lb=-2,ub=9)+weights(w) gaussian
"""


# The coefficients of each formula's plain columns and of its monotonic terms, in brms's order.
MONOTONIC = {
    "mo(rating)": ([], ["mo(rating)"]),
    "mo(count)*z": (["z"], ["mo(count)", "mo(count):z"]),
    "mo(rating)*h": (["h[yes]"], ["mo(rating)", "mo(rating):h[yes]"]),
}


SERIAL = [
    ("ar(z, g, p = 2)", "student"),
    ("ma(z, g)", "gaussian"),
    ("arma(z, g, 2, 2)", "gaussian"),
]


def at_a_point(left, family, right):
    """The program, its variables' values and their log-likelihood."""
    family = family if "(" in family else f"brms::brmsfamily('{family}')"
    ((code, data),) = brms_programs("", [f"program({left} ~ {right}, d, family = {family})"])
    whole, log_likelihood = with_likelihood(code, data)
    point = np.random.default_rng(1).uniform(-0.5, 0.5, whole.n_unconstrained)
    found = {name: x.ravel() for name, x in variables(whole, point).items()}
    return code, found, log_likelihood(point)


def measured_monotonic(right, plain, monotonic):
    _, found, total = at_a_point("y", "gaussian", right)
    values = {"b_Intercept": found["b_Intercept"][0], "sigma": found["sigma"][0]}
    values |= {f"b_{name}": x for name, x in zip(plain, found.get("b", ()), strict=True)}
    for place, name in enumerate(monotonic):
        values[f"b_{name}"] = found["bsp"][place]
        values |= {f"simo_{name}[{k}]": x for k, x in enumerate(found[f"simo_{place + 1}"], 1)}
    return {"values": values, "log_likelihood": total}


def measured(left, family, right="x"):
    code, found, total = at_a_point(left, family, right)
    values = {"b_x": found.pop("b")[0]}
    for name in ("ar", "ma"):
        values |= {f"{name}[{k}]": x for k, x in enumerate(found.pop(name, ()), 1)}
    if family.startswith(("cumulative", "sratio", "cratio", "acat")):
        values |= {f"cutpoint[{k}]": x for k, x in enumerate(found.pop("b_Intercept"), 1)}
    declared = re.findall(r"(\w+);", code.split("\nparameters {")[1].split("}")[0])
    values |= {n: x[0] for n, x in found.items() if n in [*declared, "b_Intercept"]}
    del values["Intercept"]
    return {"values": values, "log_likelihood": total}


def measured_specific(family):
    _, found, total = at_a_point("rating", family, "x + cs(z)")
    values = {f"cutpoint[{k}]": x for k, x in enumerate(found["b_Intercept"], 1)}
    values |= {f"b_cs(z)[{k}]": x for k, x in enumerate(found["bcs"], 1)}
    return {"values": values | {"b_x": found["b"][0]}, "log_likelihood": total}


def measured_by_group(family):
    _, found, total = at_a_point("rating | thres(gr=g)", family, "x")
    values = {"b_x": found["b"][0]}
    for place, level in enumerate(sorted(set(pd.read_csv(HERE / "table.csv").g)), 1):
        own = enumerate(found[f"b_Intercept_{place}"], 1)
        values |= {f"cutpoint[{level},{k}]": x for k, x in own}
    return {"values": values, "log_likelihood": total}


if __name__ == "__main__":
    cases = {}
    for left, family in map(str.split, re.split("[;\n]", CASES.strip())):
        text = f"{left.replace('|', ' | ')} {'+' if '|' in left else '|'} {family} ~ x"
        cases[text] = measured(left, family)
    for right, names in MONOTONIC.items():
        cases[f"y ~ {right}"] = measured_monotonic(right, *names)
    for family in ("sratio", "cratio", "acat"):
        cases[f"rating | {family} ~ x + cs(z)"] = measured_specific(family)
    for family in ("cumulative", "sratio", "cratio", "acat"):
        cases[f"rating | thres(gr=g) + {family} ~ x"] = measured_by_group(family)
    for term, family in SERIAL:
        cases[f"y | {family} ~ x + {term}"] = measured("y", family, f"x + {term}")
    write_cases("likelihoods.json", cases)
