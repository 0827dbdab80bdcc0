"""The tails of a time together with its decision, against dense quadrature of plain densities."""

import itertools

import numpy as np
import pytest
import stanli
from scipy import stats
from scipy.special import log_ndtr, logsumexp

from stangen.library.distributions.point_masses import distribution_of
from stangen.library.families import FAMILIES
from stangen.library.families.races import race_of, unshifted
from stangen.stan.library import definitions

NODES, WEIGHTS = np.polynomial.legendre.leggauss(12)
NDT = 0.25


def log_integral(log_density, start, end, panels=150):
    edges = np.linspace(np.log(start), np.log(end), panels + 1)
    half = np.diff(edges)[:, None] / 2
    x = (edges[:-1, None] + half * (NODES + 1)).ravel()
    return logsumexp(log_density(np.exp(x)) + x, b=(half * WEIGHTS).ravel())


def both_tails(log_density, time, longest):
    return (
        np.logaddexp(*(log_integral(log_density, time * a, time * b) for a, b in pairs))
        for pairs in ([(1e-12, 0.3), (0.3, 1)], [(1, 3), (3, longest / time)])
    )


def stan_tails(family, y, given):
    stem, names = family.stan.stem, ", ".join(n for n in given if n != "ndt")
    middle = "" if family.formulas.decided else "middle, "
    typed = ", ".join(f"{'array[] int' if n == 'dec' else 'vector'} {n}" for n in given)
    own = f"""array[] vector both(vector y, {typed}) {{
      vector[rows(y)] middle = {stem}_middle({names});
      vector[rows(y)] share = {stem}_logdecision({middle}{names});
      return {stem}_decided_tails(y, middle, share, {names}, ndt);
    }}"""
    code = "functions {" + "\n".join([*definitions(own, [family]), own]) + "}"
    return np.array(stanli.Function("both", stan_code=code)(y=y, **given))


def errors(family, cases, log_density, times, longest):
    """The largest in NumPy and in Stan, over every case at each of its times."""
    rows = [(case, time) for case in cases for time in times(case)]
    exact = np.array([[*both_tails(log_density(case), t, longest)] for case, t in rows]).T
    given = {name: np.array([case[name] for case, _ in rows]) for name in cases[0]}
    given["ndt"], y = np.full(len(rows), NDT), NDT + np.array([time for _, time in rows])
    in_numpy = np.array(distribution_of(family, **given).log_decided_tails(y))
    assert exact.min() < -15
    # Farther out, the plain densities lose their own digits.
    found = (in_numpy, stan_tails(family, y, given))
    return [np.abs(tails - exact)[exact > -500].max() for tails in found]


def wald(t, mu, threshold):
    root = np.sqrt(t)
    density = np.log(threshold / root**3) + stats.norm.logpdf((mu * t - threshold) / root)
    first = log_ndtr((threshold - mu * t) / root)
    second = 2 * mu * threshold + log_ndtr(-(threshold + mu * t) / root)
    return density, first + np.log(-np.expm1(np.minimum(second - first, -1e-300)))


def lba(t, mu, threshold, start, sd):
    nodes, weights = np.polynomial.legendre.leggauss(64)
    needed = (threshold - start * (nodes[:, None] + 1) / 2) / t
    z, positive = (needed - mu) / sd, stats.norm.cdf(mu / sd)
    density = logsumexp(np.log(needed / t / sd) - z**2 / 2, b=weights[:, None] / 2, axis=0)
    left = weights @ np.maximum(stats.norm.cdf(z) - stats.norm.cdf(-mu / sd), 1e-300) / 2
    return density - np.log(np.sqrt(2 * np.pi) * positive), np.log(left / positive)


def lognormal(t, mu, sigma):
    z = (np.log(t) - mu) / sigma
    return stats.norm.logpdf(z) - np.log(sigma * t), log_ndtr(-z)


def gamma(t, mu, shape):
    time = stats.gamma(shape, scale=np.exp(mu) / shape)
    return time.logpdf(t), time.logsf(t)


def racer_values(name, rng):
    def spread(low, high):
        return np.exp(rng.uniform(np.log(low), np.log(high)))

    start = spread(0.05, 2)
    return {
        "wald": {"mu": rng.uniform(-1, 6), "threshold": spread(0.3, 4)},
        "lba": {"mu": rng.uniform(-1, 5), "threshold": start + spread(0.1, 2)}
        | {"start": start, "sd": spread(0.3, 1.5)},
        "lognormal": {"mu": rng.uniform(-1.5, 0.5), "sigma": spread(0.15, 1.2)},
        "gamma": {"mu": rng.uniform(-1.2, 0.4), "shape": spread(1.5, 8)},
    }[name]


def race_errors(names, count):
    rng = np.random.default_rng(1)
    family = race_of([unshifted(FAMILIES[name]) for name in names], (), has_levels=False)
    cases = [
        {"dec": case % len(names)}
        | {f"{p}_{k}": x for k, n in enumerate(names, 1) for p, x in racer_values(n, rng).items()}
        for case in range(count)
    ]

    def log_density(case):
        def at(t):
            total = 0
            for k, name in enumerate(names):
                own = {p[:-2]: x for p, x in case.items() if p.endswith(f"_{k + 1}")}
                total = total + globals()[name](t, **own)[k != case["dec"]]
            return np.nan_to_num(total, nan=-np.inf)

        return at

    with np.errstate(all="ignore"):
        return errors(family, cases, log_density, lambda _: (0.03, 0.2, 0.6, 2, 15), 1e8)


RACES = {
    "wald wald": 1e-6,
    "lba lba": 2e-4,
    "lognormal lognormal": 1e-6,
    "gamma lba wald": 2e-4,
}


@pytest.mark.parametrize("count", [2, pytest.param(30, marks=pytest.mark.validate)])
@pytest.mark.parametrize("names", RACES)
def test_a_races_tails(names, count):
    in_numpy, in_stan = race_errors(names.split(), count)
    assert in_numpy < 1e-6 and in_stan < RACES[names]


def diffusion_density(t, dec, mu, bs, bias, sv=0.0, sz=None):
    """Images for short times and waves for long ones, times the drift's averaged tilt."""
    if sz:
        starts = bias + sz * NODES / 2
        each = [diffusion_density(t, dec, mu, bs, start, sv) for start in starts]
        return logsumexp(each, b=WEIGHTS[:, None] / 2, axis=0)
    w, v, u, s = (1 - bias, mu, t / bs**2, sv * bs) if dec else (bias, -mu, t / bs**2, sv * bs)
    k, n = np.arange(-6, 7)[:, None], np.arange(1, 12)[:, None]
    early = logsumexp(-((w + 2 * k) ** 2) / (2 * u), b=w + 2 * k, axis=0, return_sign=True)[0]
    waves = n * np.sin(n * np.pi * w)
    late = logsumexp(-((n * np.pi) ** 2) * u / 2, b=waves, axis=0, return_sign=True)[0]
    plain = np.where(u < 0.5, early - np.log(2 * np.pi * u**3) / 2, late + np.log(np.pi))
    wide, v = 1 + s**2 * u, v * bs
    return (
        plain + ((2 * v * w - v**2 * u + (s * w) ** 2) / wide - np.log(wide)) / 2 - 2 * np.log(bs)
    )


def diffusion_errors(varying, count):
    rng = np.random.default_rng(2)
    ranges = {"mu": (-4, 4), "bs": (0.6, 3), "bias": (0.25, 0.75), "sv": (0.1, 1.5), "sz": (0, 0.4)}
    names = ["mu", "bs", "bias", *varying]
    cases = [{"dec": k % 2} | {n: rng.uniform(*ranges[n]) for n in names} for k in range(count)]
    cases[0]["mu"] = 0.0
    if not varying:
        # Around the speed at which the upper tail changes its series, and far above it.
        for speed, bias in itertools.product((10.9, -11.1, 40), (0.03, 0.5, 0.97)):
            cases.append({"dec": 0, "mu": speed, "bs": 1.0, "bias": bias})
    return errors(
        FAMILIES["wiener"].taking(varying),
        cases,
        lambda case: lambda t: diffusion_density(t, **case),
        lambda case: case["bs"] ** 2 * np.array([0.004, 0.05, 0.19, 0.4, 5]),
        1e4,
    )


@pytest.mark.parametrize(
    ("varying", "count"),
    [
        ("", 3),
        ("sv", 2),
        *(pytest.param(v, 20, marks=pytest.mark.validate) for v in ("", "sv", "sv sz")),
    ],
)
def test_a_diffusions_tails(varying, count):
    assert max(diffusion_errors(varying.split(), count)) < 1e-5


@pytest.mark.parametrize("name", ["wiener", "race"])
def test_a_time_before_the_non_decision_time_has_the_whole_decision_after_it(name):
    race = race_of([unshifted(FAMILIES["wald"])] * 2, ["threshold"], has_levels=False)
    family, values = {
        "wiener": (FAMILIES["wiener"], {"mu": 1.0, "bs": 1.5, "bias": 0.4}),
        "race": (race, {"mu_1": -0.5, "threshold": 1.0, "mu_2": -0.2}),
    }[name]
    given = {"dec": np.arange(2)} | {n: np.full(2, x) for n, x in (values | {"ndt": NDT}).items()}
    joint, y = distribution_of(family, **given), np.array([0.1, NDT])
    shares = [p[0] for p in joint.decision_probabilities(2)]
    for below, above in (joint.log_decided_tails(y), stan_tails(family, y, given)):
        assert (below < -1e100).all()
        np.testing.assert_allclose(np.exp(above), shares, rtol=1e-6)
