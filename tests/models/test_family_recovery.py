"""Every family finds its parameters in its own random draws."""

import numpy as np
import pandas as pd
import pytest
from library.cases import CASES
from models.recovery import FARTHEST, as_prior, assert_learned, quick_fit

from stangen.library.distributions.point_masses import distribution_of

SIZE = 300
LINKS = {
    "identity": lambda mu: mu,
    "log": np.log,
    "logit": lambda mu: np.log(mu / (1 - mu)),
    "1/mu^2": lambda mu: mu**-2,
    "tan_half": lambda mu: np.tan(mu / 2),
}


def study(case):
    """A model's text, its data, and the true values by result name."""
    rng, truth = np.random.default_rng(1), dict(case.values)
    cutpoints = np.array(truth.pop("cutpoints", ()))
    head, rest = f"y | {case.name}", ""
    if case.name == "wiener":
        distribution = distribution_of(case.family, **case.working() | {"dec": None})
        table = dict(
            zip(("y", "upper"), distribution.draw_with_decision(rng, (SIZE,)), strict=True)
        )
        head += " + dec(upper)"
        del truth["dec"]
    else:
        table = {"y": case.distribution().draw(rng, (SIZE,))}
    if "trials" in truth:
        head += f" + trials({truth.pop('trials')})"
    if case.name == "uniform":
        text = "y ~ uniform(lower=a, upper=b); a ~ uniform(-9, -1); b ~ uniform(3, 9)"
        return text, pd.DataFrame(table), {"a": truth["lower"], "b": truth["upper"]}
    if case.name == "lba":
        # Something must fix the unit of evidence.
        rest, truth["start_share"] = (
            f"; sd = {truth.pop('sd')}",
            truth.pop("start") / truth["threshold"],
        )
    mu = truth.pop("mu")
    if case.family.support.kind == "ordinal":
        # With no predictor, the cutpoints absorb the mean.
        head, rest = f"{head}({case.link})", f"; disc ~ constant({truth.pop('disc')})"
        cutpoints -= mu
    elif case.name == "categorical":
        truth = {f"b_mu{k + 1}_Intercept": np.log(mu[k] / mu[0]) for k in (1, 2)}
    else:
        truth["b_Intercept"] = LINKS[case.family.parameters[0].links[0]](mu)
    truth |= {f"cutpoint[{k}]": value for k, value in enumerate(cutpoints, 1)}
    return f"{head} ~ 1{rest}", pd.DataFrame(table), truth


def assert_recovers(fit, truth):
    found, true = fit.summary().loc[[*truth]], np.array([*truth.values()])
    assert ((found["mean"] - true).abs() < FARTHEST * found["sd"]).all(), found
    assert (found["sd"] < 0.5 * np.maximum(np.abs(true), 1)).all(), found
    assert_learned(fit, truth)


def marked(case):
    """The further links of the stepwise ordinal families wait for `make validate`."""
    is_further = not case.family.orders_cutpoints and case.link != "logit"
    return pytest.param(case, id=case.id, marks=[pytest.mark.validate] if is_further else [])


@pytest.mark.parametrize("case", [marked(case) for case in CASES])
def test_a_family_recovers_its_parameters_and_their_priors_do_not(case):
    text, table, truth = study(case)
    fit = quick_fit(text, table, draws=150)
    assert_recovers(fit, truth)
    for name in truth:
        with pytest.raises(AssertionError):
            assert_recovers(as_prior(fit, [name]), truth)
