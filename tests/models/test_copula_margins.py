"""Margins of a copula that have a decision, truncation or weights, against plain loops."""

import math
import re
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from agreement import Built, assert_agrees, assert_engines_agree, variables
from made_up import made_up
from models.loops import first_passage
from models.race_loops import Ballistic, Wald, density
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.special import ndtr, ndtri

import stangen
from stangen import StangenError
from stangen.numeric.likelihood import log_likelihood
from stangen.numeric.states import TableScope
from stangen.optimize.records import Options

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

RHO, INF = -0.6, math.inf
PARTNER = "; c ~ gaussian(m, sigma=1); m ~ normal(0, 1); copula(y, c)"
SHARED = {"m": 0.2, "rescor__y__c": RHO}
NODES, WEIGHTS = np.polynomial.legendre.leggauss(40)


def score(below, above):
    total = below + above
    return ndtri(below / total) if below < above else -ndtri(above / total)


def given_partner(low, high, row):
    """The probability of an interval of scores, given the partner's."""
    mean, sd = (0, 1) if math.isnan(row.c) else (RHO * (row.c - 0.2), math.sqrt(1 - RHO**2))
    low, high = (low - mean) / sd, (high - mean) / sd
    return ndtr(-low) - ndtr(-high) if low > 0 else ndtr(high) - ndtr(low)


def tilt(z, row):
    """The copula's density."""
    if math.isnan(row.c):
        return 1
    return stats.norm.pdf(z, RHO * (row.c - 0.2), math.sqrt(1 - RHO**2)) / stats.norm.pdf(z)


def log_partner(row):
    return 0 if math.isnan(row.c) else stats.norm.logpdf(row.c, 0.2)


@dataclass(frozen=True)
class Case:
    margin: str
    values: dict
    reference: object
    rows: list
    """Each has y, and any of the other columns."""
    names: tuple = ("y",)
    fixed: dict = field(default_factory=dict)

    @property
    def table(self):
        table = pd.DataFrame(self.rows, columns=self.names)
        partner = np.resize([-1.3, 0.4, 2.1, 0.9, np.nan, -0.2, 1.1], len(table))
        return table.assign(**({"k": 0, "lb": -INF, "ub": INF} | self.fixed | {**table}), c=partner)

    @property
    def model(self):
        return stangen.Model(self.margin + PARTNER, self.table)


# Times with decisions


def diffusion(d, t, row):
    return math.exp(first_passage(t - 0.2, d, 0.8, 1.4, 0.4)) if 0.2001 < t < 12 else 0.0


def contaminated(d, t, row):
    return 0.9 * diffusion(d, t, row) + 0.1 * (t < 4) / 4 / 2


def delayed(d, t, row):
    """The non-decision time is uniform from 0.2 to 0.35."""
    half = np.clip(t - 0.201, 0, 0.15) / 2
    each = [diffusion(d, t - delay, row) for delay in half * (NODES + 1)]
    return half / 0.15 * np.dot(WEIGHTS, each)


def wald_density(drifts, winner, t):
    def left(v):
        root = math.sqrt(t)
        return ndtr((1 - v * t) / root) - math.exp(2 * v) * ndtr(-(1 + v * t) / root)

    if t <= 0:
        return 0.0
    own = math.exp(-((1 - drifts[winner] * t) ** 2) / (2 * t)) / math.sqrt(2 * math.pi * t**3)
    return own * math.prod(left(v) for k, v in enumerate(drifts) if k != winner)


def receding(d, t, row):
    return wald_density([-0.4, -0.7], d, t - 0.2)


def ballistic(d, t, row):
    return density([Ballistic(1.5, 1.2, 0.5), Wald(2, 1), Ballistic(0.5, 1, 0.3)], d, t - 0.2)


def on_offer(d, t, row):
    offers = [int(k) - 1 for k in (row.one, row.other, row.third) if not math.isnan(k)]
    if d not in offers:
        return 0.0
    race = wald_density([-0.3 * (k + 1) for k in offers], offers.index(d), t - 0.2)
    return 0.9 * race + 0.1 * (t < 4) / 4 / len(offers)


def decided(joint, count=2, first=0):
    def reference(row):
        def mass(d, start, end):
            start, end = max(start, row.lb, 0), min(end, row.ub)
            cuts = sorted({start, end, *(x for x in (0.2, 1, 4) if start < x < end)})
            pieces = pairwise(cuts) if start < end else ()
            options = {"epsabs": 1e-13, "epsrel": 1e-8}
            return sum(integrate.quad(lambda t: joint(d, t, row), *p, **options)[0] for p in pieces)

        def at(d, t):
            return score(mass(d, 0, t), mass(d, t, INF))

        if math.isnan(row.y) or (math.isnan(row.d) and not row.k):
            return 0
        shares, kept, never = {}, 1, 0
        if row.k or row.lb > 0 or row.ub < INF:
            shares = {d: share for d in range(count) if (share := mass(d, 0, INF))}
            if row.ub == INF:
                whole = row._replace(lb=0)
                never = 1 - sum(
                    integrate.quad(lambda t, d=d: joint(d, t, whole), *ends)[0]
                    for d in range(count)
                    for ends in ((0, 0.2), (0.2, 4), (4, INF))
                )
            kept = sum(shares.values()) + never
        if not row.k:
            d = int(row.d) - first
            return math.log(joint(d, row.y, row) / kept * tilt(at(d, row.y), row))
        start, end = (0, row.y) if row.k == -1 else (row.y, row.end if row.k == 2 else INF)
        total = sum(p * given_partner(at(d, start), at(d, end), row) for d, p in shares.items())
        return math.log((total + never * (end == INF)) / kept)

    return reference


NAN = math.nan
WIENER = "wiener(v, bs=1.4, ndt=0.2, bias=0.4)"
DRIFT = "; v ~ normal(0.8, 0.3)"
TIMES = [(0.26, 1), (0.5, 0), (0.9, 1), (3.5, 0), (0.7, 1), (NAN, 1), (0.8, NAN)]
LIMITS = ("y", "d", "k", "end")
MISSED = [(0.5, 0, 0, 0), (2, NAN, 1, 0), (0.35, NAN, -1, 0), (0.6, NAN, 2, 1.1), (2, NAN, 1, 0)]
MISSED += [(0.9, 1, 0, 0), (0.7, NAN, 2, INF)]
DECIDED = {
    "diffusion": Case(
        f"y | dec(d) ~ {WIENER}{DRIFT}", {"v": 0.8}, decided(diffusion), TIMES, ("y", "d")
    ),
    "diffusion_cut": Case(
        f"y | dec(d) + cens(k, end) + trunc(lb=lb, ub=ub) ~ {WIENER}{DRIFT}",
        {"v": 0.8},
        decided(diffusion),
        [*MISSED, (0.15, NAN, 2, 0.8)],
        LIMITS,
        {"lb": [0.3, 0.1, 0.3, -INF, 0.3, 0.3, 0.3, 0.1], "ub": [3, 3, INF, 1, 3, INF, 3, 3]},
    ),
    "delayed": Case(
        f"y | dec(d) + cens(k) ~ wiener(v, bs=1.4, ndt=0.2, bias=0.4, st=0.15){DRIFT}",
        {"v": 0.8},
        decided(delayed),
        [(0.3, 1, 0), (0.9, 0, 0), (2, NAN, 1)],
        ("y", "d", "k"),
    ),
    "contaminant": Case(
        f"y | dec(d) + cens(k, end) ~ mixture(0.9, {WIENER}, uniform(lower=0, upper=4)){DRIFT}",
        {"v": 0.8},
        decided(contaminated),
        [*MISSED, (0.1, 1, 0, 0), (4.5, 0, 0, 0)],
        LIMITS,
    ),
    "unending_race": Case(
        "y | dec(d) + cens(k, end) + trunc(lb=0.3) ~ race(wald(v, threshold=1),"
        "wald(-0.7, threshold=1), ndt=0.2); v ~ normal(-0.4, 0.1)",
        {"v": -0.4},
        decided(receding),
        MISSED,
        LIMITS,
        {"lb": 0.3},
    ),
    "ballistic_race": Case(
        "y | dec(d) ~ race(lba(v, threshold=1.2, start=0.5), wald(2, threshold=1),"
        "lba(0.5, threshold=1, start=0.3), ndt=0.2); v ~ normal(1.5, 0.3)",
        {"v": 1.5},
        decided(ballistic, 3),
        [(0.4, 0), (0.3, 1), (1.9, 2)],
        ("y", "d"),
    ),
    "offers": Case(
        "y | dec(d) + cens(k) ~ mixture(0.9, race(wald(v*pay, threshold=1), ndt=0.2,"
        "among=c(one, other, third)), uniform(lower=0, upper=4)); pay[d] = c(1, 2, 3);"
        "v ~ normal(-0.3, 0.1)",
        {"v": -0.3},
        decided(on_offer, 3, first=1),
        [
            (0.5, 1, 0, 1, 2, NAN),
            (2, NAN, 1, 3, NAN, 1),
            (0.9, 3, 0, 1, 2, 3),
            (1.2, 2, 0, 3, 2, NAN),
        ],
        ("y", "d", "k", "one", "other", "third"),
    ),
}


# Truncation


def truncated(density_of, cdf, sf, atoms=(), *, discrete=False):
    def reference(row):
        def just_below(y):
            return math.ceil(y) - 1 if discrete and y > -INF else np.nextafter(y, -INF)

        def mass(start, end):
            start, end = max(start, just_below(row.lb)), min(end, row.ub)
            if start >= end:
                return 0
            return cdf(end) - cdf(start) if cdf(start) < 0.5 else sf(start) - sf(end)

        def at(y):
            return score(mass(-INF, y), mass(y, INF))

        if not (row.k or discrete or row.y in atoms):
            return math.log(density_of(row.y) / mass(-INF, INF) * tilt(at(row.y), row))
        start = {0: just_below(row.y), -1: -INF}.get(row.k, row.y)
        end = row.end if row.k == 2 else INF if row.k == 1 else row.y
        return math.log(given_partner(at(start), at(end), row))

    return reference


def of(one, **options):
    return truncated(getattr(one, "pdf", None), one.cdf, one.sf, **options)


def mixed(parts, atoms=()):
    """Each part is a weight, and a SciPy distribution or the place of a point mass."""

    def total(name, at_atom):
        return lambda y: sum(
            w * (at_atom(y, part) if part in atoms else getattr(part, name)(y)) for w, part in parts
        )

    tails = total("cdf", lambda y, at: y >= at), total("sf", lambda y, at: y < at)
    return truncated(total("pdf", lambda *_: 0), *tails, atoms)


CUT = "y | cens(k, end) + trunc(lb=lb, ub=ub) ~ "
BOUNDS = ("y", "k", "end", "lb", "ub")
PRIOR = "; a ~ normal(1, 0.1)"
TRUNCATED = {
    "far_tails": Case(
        CUT + "gaussian(a, sigma=1)" + PRIOR,
        {"a": 1},
        of(stats.norm(1)),
        [
            *((20.1, 0, 0, 20, INF), (-25.01, 0, 0, -26, -25), (0.5, 0, 0, -INF, 2)),
            *((12.2, 1, 0, 12, 13), (1, -1, 0, 0, 3), (0.5, 2, 7, 0, 3), (0, 2, 1, 0, 3)),
            *((3, -1, 0, 0, 3), (30, 0, 0, 0, INF)),
        ],
        BOUNDS,
    ),
    "counts": Case(
        CUT + "poisson(3*a)" + PRIOR,
        {"a": 1},
        of(stats.poisson(3), discrete=True),
        [
            *((1, 0, 0, 1, INF), (2, 0, 0, 0.5, 6.5), (6, 0, 0, 1, 6.5), (41, 0, 0, 40, 45)),
            *(
                (2, 0, 0, 2, 2),
                (3, 1, 0, 1, 6),
                (2, -1, 0, 2, 9),
                (2, 2, 9, 1, 6),
                (0, 0, 0, -3, 4),
            ),
        ],
        BOUNDS,
    ),
    "atoms": Case(
        CUT + "zero_one_inflated_beta(0.4*a, phi=5, zoi=0.3, coi=0.6)" + PRIOR,
        {"a": 1},
        mixed([(0.12, 0), (0.18, 1), (0.7, stats.beta(2, 3))], (0, 1)),
        [
            *((0, 0, 0, 0, 0.8), (1, 0, 0, 0.2, 1), (0.3, 0, 0, 0, 0.8), (0.5, 0, 0, 0.1, 1)),
            *((1, 0, 0, 0, 2), (0, 1, 0, 0, 0.7), (0, -1, 0, -1, 0.7), (1, -1, 0, 0.3, 1)),
        ],
        BOUNDS,
    ),
    "mixture": Case(
        "y | trunc(lb=0.2, ub=6) ~ mixture(0.7, gamma(a, shape=4), uniform(lower=1, upper=3))"
        + PRIOR,
        {"a": 1},
        mixed([(0.7, stats.gamma(4, scale=0.25)), (0.3, stats.uniform(1, 2))]),
        [(0.21,), (1.5,), (5.9,)],
        fixed={"lb": 0.2, "ub": 6},
    ),
    "limits_outside_the_support": Case(
        "y | cens(k, end) ~ shifted_lognormal(a, sigma=1, ndt=0.3)" + PRIOR,
        {"a": 1},
        of(stats.lognorm(1, 0.3, math.e)),
        [(0, 2, 2), (0.2, 2, 1), (0.1, 1, 0), (2, 0, 0)],
        ("y", "k", "end"),
    ),
}
CASES = DECIDED | TRUNCATED
QUICK = ("diffusion", "counts", "atoms", "far_tails", "limits_outside_the_support")


def cases(names=CASES, quick=QUICK):
    return [pytest.param(n, marks=() if n in quick else pytest.mark.thorough) for n in names]


@pytest.mark.parametrize("name", cases(quick=(*QUICK, "unending_race", "offers")))
def test_each_rows_likelihood_is_that_of_a_plain_loop(name):
    case = CASES[name]
    expected = [case.reference(row) + log_partner(row) for row in case.table.itertuples()]
    assert_allclose(case.model.log_likelihood(case.values | SHARED), expected, atol=2e-6)
    swapped = "c ~ gaussian(m, sigma=1); m ~ normal(0, 1); copula(c, y);" + case.margin
    values = case.values | {"m": 0.2, "rescor__c__y": RHO}
    assert_allclose(stangen.Model(swapped, case.table).log_likelihood(values), expected, atol=2e-6)


def weighted(case):
    text = case.margin.replace("y |", "y | weights(w) +") + PARTNER.replace(
        "c ~", "c | weights(w) ~"
    )
    return text, case.table.assign(w=np.resize([3, 1, 2, 0.5, 1, 0], len(case.rows)))


@pytest.mark.parametrize("name", cases(quick=["diffusion"]))
@pytest.mark.parametrize("optimize", [True, False])
def test_stan_has_the_evaluators_density_and_rows(name, optimize):
    model = stangen.Model(*weighted(CASES[name]), optimize=optimize)
    built = assert_agrees(model, Options(generate=("log_lik",)), tolerance=1e-5)
    q, compiled = built.point(0, 0.5), model.compiled
    rows = log_likelihood(TableScope(compiled.layout, compiled.bound.rows, built.values(q)))[0]
    assert_allclose(variables(built.stan, q)["log_lik"].ravel(), rows[_kept(built)], atol=1e-5)


@pytest.mark.parametrize("name", cases(["diffusion_cut", "offers"], quick=()))
def test_what_no_time_enters_is_computed_once_for_rows_that_are_alike(name):
    text, table = weighted(CASES[name])
    many = pd.concat([table] * 55, ignore_index=True)
    many["c"] += np.linspace(0, 0.1, len(many))
    built = assert_agrees(stangen.Model(text, many), points=2)
    assert re.search(r"tails_at_lb_by_lb|log_decision1_y_by_decision", built.program.code)


@pytest.mark.thorough
def test_rows_that_repeat_count_as_often():
    case = CASES["contaminant"]
    assert_agrees(stangen.Model(case.margin + PARTNER, pd.concat([case.table] * 8)), points=2)


def _kept(built):
    bound = built.compiled.bound
    return np.any([bound.counted[name] for name in ("y", "c")], axis=0)


@pytest.mark.parametrize("name", cases(quick=("diffusion", "atoms")))
def test_a_weight_multiplies_a_rows_whole_likelihood(name):
    case, (text, table) = CASES[name], weighted(CASES[name])
    plain = case.model.log_likelihood(case.values | SHARED)
    assert_allclose(
        stangen.Model(text, table).log_likelihood(case.values | SHARED), table.w * plain
    )


@pytest.mark.thorough
@pytest.mark.parametrize(
    "name", ["diffusion_cut", "contaminant", "unending_race", "counts", "atoms"]
)
def test_a_program_without_data_has_the_same_density(name):
    import stanli

    from stangen.engines import stan_json

    text, table = weighted(CASES[name])
    table = table.dropna(subset="c")
    built = Built(stangen.Model(text, table, optimize=False))
    data = {column: table[column].fillna(0).to_numpy() for column in table} | {"N": len(table)}
    data |= {column: data[column].astype(int) for column in {"d", "k"} & {*data}}
    data |= {"y": data["y"].astype(int)} if name == "counts" else {}
    data["k_value"] = data["k"]
    data |= {"d": data["d"] + 1} if "race" in name else {}
    alone = stanli.Model(stan_code=stangen.Model(text).stan_code, data=stan_json(data))
    gaps = [
        alone.log_prob_grad(q)[0] - built.stan.log_prob_grad(q)[0]
        for q in (built.point(seed, 0.5) for seed in range(3))
    ]
    assert np.isfinite(gaps).all() and np.ptp(gaps) < 1e-8


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["diffusion_cut", "unending_race", "counts"])
def test_correlations_that_follow_a_formula(name, monkeypatch):
    case, (text, table) = CASES[name], weighted(CASES[name])
    table = table.assign(late=table.index % 2, subject=table.index % 3)
    model = stangen.Model(f"{text}; rescor ~ late + (1 | subject)", table)
    shifts = {0: 0.3, 1: -0.2, 2: 0.0}
    values = {"m": 0.2, "fisher_rescor__y__c": -0.5, "b_rescor__y__c_late": 0.9}
    values["r_subject"] = np.array([*shifts.values()])
    expected = []
    for row in table.itertuples():
        monkeypatch.setitem(globals(), "RHO", math.tanh(0.9 * row.late - 0.5 + shifts[row.subject]))
        expected.append(row.w * (case.reference(row) + log_partner(row)))
    assert_allclose(model.log_likelihood(case.values | values), expected, atol=1e-5)
    assert_agrees(model, points=2)


@pytest.mark.thorough
def test_a_swift_diffusion_has_a_gradient_on_both_sides_of_its_middle():
    text = "y | dec(d) ~ wiener(v, bs=1, ndt=0.2, bias=0.4); v ~ normal(20, 0.5)" + PARTNER
    table = pd.DataFrame({"y": [0.21, 0.23, 0.3, 0.39, 0.6], "d": [1, 0, 1, 1, 1]})
    assert_agrees(stangen.Model(text, table.assign(c=[1, 0, -1, 2, -3])))


@pytest.mark.cmdstan
@pytest.mark.validate
def test_cmdstan_agrees():
    """One build holds an unending race, missed rows, a diffusion, truncation and weights."""
    text, table = weighted(DECIDED["unending_race"])
    text = text.replace("copula(y, c)", "copula(y, c, z)")
    text += "; z | dec(e) + weights(w) + trunc(ub=3) ~ wiener(m, bs=1.4, ndt=0.2, bias=0.4)"
    table = table.assign(z=np.linspace(0.3, 2, len(table)), e=table.index % 2)
    assert_engines_agree(stangen.Model(text, table, parameterization="noncentered").compiled)


# Simulation

SIMULATED = {
    "diffusion": (f"y | dec(d) ~ {WIENER}{DRIFT}", {"v": 0.8}, (0.2, 0.45, 0.8, 2, 14)),
    "cut_mixture": (
        f"y | dec(d) + trunc(lb=0.1, ub=1.5) ~ mixture(0.8, {WIENER}, uniform(lower=0, upper=4))"
        + DRIFT,
        {"v": 0.8},
        (0.1, 0.2, 0.45, 0.8, 1.5),
    ),
    "race": (
        "y | dec(d) ~ race(lba(v, threshold=1.2, start=0.5), wald(2, threshold=1), ndt=0.2)"
        + DRIFT,
        {"v": 1.5},
        (0.2, 0.45, 0.8, 2, 14),
    ),
}


def simulated(text, trials, values):
    model = stangen.Model(text, stangen.design(trial=trials)).with_levels({"d": [0, 1]})
    return model.simulate(values, seed=1)


@pytest.mark.parametrize("name", cases(SIMULATED))
@pytest.mark.parametrize("partner", ["reads the decision", "comes first"])
def test_the_density_integrates_to_1_and_to_the_simulated_shares(name, partner):
    margin, values, edges = SIMULATED[name]
    text = f"{margin}; c ~ bernoulli(inv_logit(m + 2*d)); m ~ normal(0, 1); copula(y, c)"
    if partner == "comes first":
        text = f"c ~ bernoulli(inv_logit(m)); m ~ normal(0, 1); copula(y, c); {margin}"
    cells = [(d, c, k) for d in (0, 1) for c in (0, 1) for k in range(4)]
    half = np.diff(edges) / 2
    grid = pd.concat(
        pd.DataFrame(
            {"d": d, "c": c, "y": edges[k] + half[k] * (NODES + 1), "dy": half[k] * WEIGHTS}
        )
        for d, c, k in cells
    ).reset_index(drop=True)
    model, values = stangen.Model(text, grid), values | SHARED
    shares = (np.exp(np.asarray(model.log_likelihood(values))) * grid.dy.to_numpy()).reshape(16, -1)
    assert shares.sum() == pytest.approx(1, abs=1e-5)
    drawn = simulated(text, 10_000, values)
    place = np.searchsorted(edges, drawn.y) - 1
    counts = [((drawn.d == d) & (drawn.c == c) & (place == k)).sum() for d, c, k in cells]
    expected = 10_000 * shares.sum(axis=1) / shares.sum()
    assert stats.chisquare(counts, expected).pvalue > 0.001


@pytest.mark.thorough
def test_a_race_that_nobody_wins_says_nothing_of_the_partner():
    case = DECIDED["unending_race"]
    text = case.margin.replace(" + cens(k, end) + trunc(lb=0.3)", "") + PARTNER
    drawn = simulated(text, 4000, case.values | SHARED)
    never = (1 - math.exp(-0.8)) * (1 - math.exp(-1.4))
    assert drawn.y.isna().equals(drawn.d.isna())
    assert stats.binomtest(int(drawn.y.isna().sum()), 4000, never).pvalue > 0.001
    assert stats.kstest(drawn.c[drawn.y.isna()] - 0.2, "norm").pvalue > 0.001
    rho = stats.spearmanr(*drawn[drawn.d == 0][["y", "c"]].T.to_numpy())[0]
    assert rho == pytest.approx(6 / np.pi * np.arcsin(RHO / 2), abs=0.06)


# What is refused

THREE = (
    "a | bernoulli + weights(w) ~ 1; b | bernoulli + weights(w) ~ 1;"
    "c | poisson + weights(w) ~ 1; copula(a, b, c)"
)
COUNTS = pd.DataFrame({"a": [0, 1, 1, 0], "b": [1, 1, 0, 0], "c": [2, None, 0, 1]})


def test_a_row_with_latent_uniforms_takes_no_weight_but_0_or_1():
    with pytest.raises(StangenError, match=r"row 3, and such a row can only have a weight of 0"):
        stangen.Model(THREE, COUNTS.assign(w=[1, 3, 3, 0]))
    assert 'reject("A row with more than two' in stangen.Model(THREE).stan_code


@pytest.mark.parametrize("optimize", [pytest.param(True, marks=pytest.mark.thorough), False])
def test_other_rows_keep_their_weights_beside_latent_uniforms(optimize):
    table = COUNTS.assign(w=[1, 3, 1, 0])
    copies = table.loc[table.index.repeat(table.w)].assign(w=1)
    text = THREE + "; b_a_Intercept, b_b_Intercept, b_c_Intercept ~ normal(0, 1)"
    one, other = (Built(stangen.Model(text, t, optimize=False)) for t in (table, copies))
    one = Built(stangen.Model(text, table, parameterization="noncentered")) if optimize else one
    q = np.linspace(-0.5, 0.7, one.point(0).size)
    assert_allclose(one.stan.log_prob_grad(q)[1], other.stan.log_prob_grad(q)[1], atol=1e-9)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y | weights(w) ~ 1; c | gaussian ~ 1; copula(y, c)", "'c' has none"),
        ("y | weights(w) ~ 1; c | gaussian + weights(2*w) ~ 1; copula(y, c)", "'c' has weights"),
        ("y | trunc(lb=1) ~ 1; c | gaussian ~ 1; copula(y, c)", "exactly on a truncation bound"),
        ("mvbind(y, c) | trunc(lb=0) ~ 1", "truncated multivariate normal"),
        (
            "y | wiener + dec(d) + cens(k) ~ 1; c | wiener + dec(e) + cens(k) ~ 1; copula(y, c)",
            "both have a decision and censoring",
        ),
    ],
)
def test_refusals(text, words):
    table = {"y": [1, 2.5, 3.1], "c": [0.4, 0.3, 2.2], "d": [0, 1, 1], "e": [1, 0, 1]}
    with pytest.raises(StangenError, match=words):
        stangen.Model(text, pd.DataFrame(table).assign(w=2, k=0))


# Questions

FOLLOWING = f"y | dec(d) ~ {WIENER}{DRIFT}" + PARTNER.replace("(m,", "(m + 2*d,")


def test_a_mean_may_be_given_the_decision_which_says_nothing_of_a_score():
    table = pd.DataFrame({"y": [0.5, 0.7, 0.9, 1.2], "d": [0, 1, 1, 1], "c": [0.1, 2, 1.5, 3]})
    fit = made_up(FOLLOWING, table, {"v": 0.8} | SHARED, spread=0)
    assert_allclose(fit.means("c", by="d")["mean"], [0.2, 2.2])
    with pytest.raises(StangenError, match="part of the copula"):
        fit.model.simulate({"v": 0.8} | SHARED, fixed="d", seed=1)


def test_a_time_is_averaged_together_with_its_decision():
    table = pd.DataFrame({"y": [0.5, 0.7, 0.9], "d": [0, 0, 0], "c": [0.1, 2, 1.5]})
    fit = made_up(FOLLOWING, table, {"v": 0.8} | SHARED, spread=0)
    upper = math.expm1(-2 * 0.8 * 1.4 * 0.4) / math.expm1(-2 * 0.8 * 1.4)
    time = 0.2 + 1.4 * (upper - 0.4) / 0.8
    assert_allclose(fit.means("y + c")["mean"], time + 0.2 + 2 * upper)
    for text in ("y", "y*c"):
        with pytest.raises(StangenError, match="draws 'd' together with"):
            fit.means(text, fixed="d")


@pytest.mark.thorough
@pytest.mark.parametrize(("sd", "is_rough"), [(1, False), (0.004, True)])
def test_the_diagnostics_say_when_a_race_is_too_sharp_for_the_quadrature(sd, is_rough):
    text = (
        f"y | dec(d) ~ race(lognormal(v, sigma=1), lba(1, threshold=2, start=1.9, sd={sd}), ndt=0)"
        + DRIFT
        + PARTNER
    )
    values = {"v": 0.8} | SHARED
    table = simulated(text, 40, values)
    problems = made_up(text, table, values, spread=0.01).diagnostics.problems
    assert any("quadrature" in problem for problem in problems) == is_rough
