"""Gaussian processes: brms's likelihood, the textbook's conditionals, and their limits."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees
from made_up import made_up
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from scipy.spatial.distance import cdist, pdist

import stangen
from stangen.library.terms.gaussian_process import processes_of
from stangen.library.terms.process_forms import spread_of
from stangen.library.terms.process_kernels import KERNELS
from stangen.posterior.draws import Posterior
from stangen.studies.measures import population_draws

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

REFERENCE = Path(__file__).parents[1] / "reference"
BRMS = json.loads((REFERENCE / "processes.json").read_text("utf-8"))


def table(size=60, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.permutation(np.linspace(0, 10, size))
    columns = {"x": x, "t": np.arange(size) % 5 * 2.0, "z": rng.normal(size=size)}
    columns |= {"g": np.resize(["a", "b"], size), "s": np.arange(size) % 3}
    return pd.DataFrame(columns).assign(y=rng.normal(np.sin(x), 0.3), flag=columns["z"] > 0)


TABLE = table()


def correlation(cov, r):
    """The Matérn kernels in their general form."""
    if cov == "exp_quad":
        return np.exp(-(r**2) / 2)
    nu = {"exponential": 0.5, "matern32": 1.5, "matern52": 2.5}[cov]
    d = np.sqrt(2 * nu) * np.maximum(r, 1e-14)
    return 2 ** (1 - nu) / special.gamma(nu) * d**nu * special.kv(nu, d)


def flat(draws):
    return np.asarray(draws).reshape(-1, draws.shape[-1])


def assert_summarizes(answer, draws):
    assert_allclose(answer[["mean", "sd"]].iloc[0], [draws.mean(), draws.std(ddof=1)], rtol=1e-3)


@pytest.mark.parametrize("text", BRMS)
def test_the_likelihood_is_that_of_brms(text):
    model = stangen.Model(text, pd.read_csv(REFERENCE / "table.csv"))
    found = model.log_likelihood(BRMS[text]["values"])
    assert found.sum() == pytest.approx(BRMS[text]["log_likelihood"], rel=1e-6)


@pytest.mark.parametrize("options", [{}, {"optimize": False}])
@pytest.mark.parametrize(
    "text",
    [
        "y ~ gp(x, k=12) + gp(t, by=g, cov=matern32) + (1 | s)",
        "y ~ gp(x, z, k=3, cov=matern52, by=t); sigma ~ 0 + gp(t, cov=exponential, by=flag)",
        "y ~ gp(t) + gp(x, k=8, cov=exponential); lscale_gp(t) ~ constant(0.4)",
    ],
)
def test_stan_has_the_evaluators_density(text, options):
    gaps = TABLE.assign(y=TABLE.y.mask(TABLE.index == 3), t=TABLE.t.mask(TABLE.index == 3, 3.0))
    assert_agrees(stangen.Model(text, gaps, **options), scatter=0.01)


@pytest.mark.parametrize("cov", KERNELS)
@pytest.mark.parametrize("inputs", [["t"], ["t", "s"]])
def test_new_inputs_have_the_conditional_distribution(cov, inputs):
    name, draws = f"gp({','.join(inputs)})", 2000
    values = {f"sdgp_{name}": 2.0, f"lscale_{name}": 0.2}
    # So small a spread leaves the draws the same, but for their last digits.
    text = f"y ~ 0 + {name[:-1]}, cov={cov})"
    fit = made_up(text, TABLE, values, draws=draws // 2, spread=1e-12)
    old = TABLE[inputs].drop_duplicates()
    new = pd.DataFrame({"t": [0.7, 1.2, 5.0, 9.0, 14.0], "s": [0.5, 0.5, 1, 2, 0]})[inputs]
    length, known = 0.2 * pdist(old).max(), flat(fit.predict(old))[0]
    own, cross, among = (
        4 * correlation(cov, cdist(a, b) / length) for a, b in ((old, old), (new, old), (new, new))
    )
    mean, variance = (
        cross @ np.linalg.solve(own, known),
        among - cross @ np.linalg.solve(own, cross.T),
    )
    unit = np.linalg.solve(np.linalg.cholesky(variance), (flat(fit.predict(new)) - mean).T)
    assert_allclose(unit.mean(axis=1), 0, atol=4 / draws**0.5)
    assert_allclose(np.cov(unit), np.eye(len(new)), atol=4 * (2 / draws) ** 0.5)
    assert min(stats.kstest(each, "norm").pvalue for each in unit) > 1e-4


def test_a_draw_is_one_function_however_it_is_asked(monkeypatch, tmp_path):
    fit, new = made_up("y ~ gp(t)", TABLE, draws=10), pd.DataFrame({"t": [1.0, 4, 9, 9, 20]})
    whole = flat(fit.predict(new))
    assert_array_equal(whole[:, 2], whole[:, 3])
    assert_allclose(flat(fit.predict(new[::-2])), whole[:, ::-2], atol=1e-9)
    other = flat(fit.predict(new, seed=2))
    assert_array_equal(other[:, 1], whole[:, 1])
    assert np.std(other[:, 4] - whole[:, 4]) > 0.2

    contrast = fit.contrast("y", between="t", levels=[9, 20])
    assert_summarizes(contrast, whole[:, 4] - whole[:, 2])
    near = flat(fit.predict({"t": [9 - 1e-4, 9 + 1e-4]}))
    slopes = fit.slopes("y", of="t", at={"t": 9})
    assert_summarizes(slopes, np.diff(near)[:, 0] / 2e-4)

    fit.save(tmp_path / "fit.nc")
    assert_array_equal(flat(stangen.load(tmp_path / "fit.nc").predict(new)), whole)
    chunks = Posterior.chunks
    monkeypatch.setattr(Posterior, "chunks", lambda self, cells: chunks(self, 300_000))
    assert_allclose(flat(fit.predict(new)), whole, atol=1e-9)


def test_levels_have_noise_of_their_own():
    fit = made_up("y ~ 0 + gp(t, by=g)", TABLE, draws=200, spread=1e-12)
    far = flat(fit.predict({"t": [50, 50], "g": ["a", "b"]}))
    assert abs(np.corrcoef(far.T)[0, 1]) < 0.2


@pytest.mark.parametrize("cov", KERNELS)
@pytest.mark.parametrize(("column", "kind"), [("t", "exact"), ("x", "Hilbert")])
def test_what_is_chosen_from_the_data_has_the_kernels_covariance(cov, column, kind):
    text, name = f"y ~ 0 + gp({column}, cov={cov})", f"gp({column})"
    model = stangen.Model(text, TABLE, optimize=False)
    assert kind in str(model)
    weights = [n for n in model.compiled.parameters if n.startswith("zgp_")]
    values = dict(zip(weights, np.eye(len(weights)), strict=True))
    values |= {f"sdgp_{name}": 2.0, f"lscale_{name}": 0.3}
    root = flat(made_up(text, TABLE, values, chains=1, draws=len(weights), spread=0).predict())
    x = TABLE[[column]].to_numpy()
    expected = 4 * correlation(cov, cdist(x, x) / (0.3 * np.ptp(x)))
    # The highest of the exponential kernel's frequencies leaves out 1.6% of its variance.
    assert_allclose(root.T @ root, expected, atol=0.08 if cov == "exponential" else 0.002)


def test_a_simulation_draws_the_curve_from_the_given_sd_and_length_scale():
    x = np.arange(30.0)
    model = stangen.Model("y ~ 0 + gp(x, cov=exponential); sigma ~ constant(1e-9)", {"x": x})
    values = {"sdgp_gp(x)": 2, "lscale_gp(x)": 5 / 29}
    curves = np.array([model.simulate(values, seed=seed).y for seed in range(10)])
    # On a grid, that process is an autoregression.
    steps = (curves[:, 1:] - np.exp(-0.2) * curves[:, :-1]) / (2 * np.sqrt(1 - np.exp(-0.4)))
    assert stats.kstest(steps.ravel(), "norm").pvalue > 0.01


def test_the_default_length_scale_follows_spacing_and_range():
    def central(text, data):
        mean, sd = stangen.Model(text, data).compiled.parameters["lscale_gp(x)"].prior.numbers
        return np.exp([mean - 2 * sd, mean + 2 * sd])

    few = TABLE.assign(x=np.arange(60) % 11 * 100)
    assert_allclose(central("y ~ gp(x)", few), [0.1, 1])
    assert_allclose(central("y ~ gp(x, scale=FALSE)", few), [100, 1000])
    assert_allclose(central("y ~ gp(x, k=5)", TABLE), [0.05, 1])


@pytest.mark.parametrize("inputs", [1, 2, 5])
def test_the_unit_is_the_greatest_distance(inputs):
    points = np.random.default_rng(inputs).exponential(size=(300, inputs))
    assert spread_of(points, is_scaled=True).unit == pytest.approx(pdist(points).max())


@pytest.mark.parametrize(
    ("term", "lengths", "error"),
    [("gp(x)", [0.2, 0.5, 1, 3, 5], 0.005), ("gp(x, t)", [0.3, 0.5, 1], 0.03)],
)
def test_the_chosen_basis_has_the_kernel_at_long_length_scales(term, lengths, error):
    data = table(100)
    (process,) = processes_of(stangen.Model(f"y ~ {term}", data, optimize=False).compiled.layout)
    form, x = process.form, data[["x", "t"][: len(process.factor.expr.children)]].to_numpy()
    for length in lengths:
        root = form.columns(x) @ form.root(length)
        wanted = correlation("exp_quad", cdist(x, x) / pdist(x).max() / length)
        assert_allclose(root @ root.T, wanted, atol=error)
        # A trend with little noise is what tells long length scales apart.
        y, noise = x.sum(axis=1) / 10 - 1, 0.1**2 * np.eye(len(x))
        found, exact = (
            stats.multivariate_normal.logpdf(y, cov=cov + noise) for cov in (root @ root.T, wanted)
        )
        assert found == pytest.approx(exact, abs=0.5)


@pytest.mark.parametrize(
    ("term", "length", "words"),
    [
        ("gp(x)", 0.02, "too coarse"),
        ("gp(x)", 8.0, "too narrow"),
        ("gp(x, k=53, c=1.5)", 0.67, "the curve and its intervals may be wrong"),
    ],
)
def test_a_basis_is_checked_against_the_length_scale(term, length, words):
    def faults(term):
        fit = made_up(f"y ~ {term}", TABLE, {"lscale_gp(x)": length}, spread=0.001)
        return [problem for problem in fit.diagnostics.problems if "basis" in problem]

    (problem,) = faults(term)
    assert words in problem
    assert not faults(f"gp(x, {problem.split('Write ')[1].split(' in ')[0]})")


@pytest.mark.parametrize("x", [-6.0, 16.0, 60.0])
def test_a_basis_is_not_read_near_its_boundary(x):
    fit = made_up("y ~ gp(x)", TABLE, draws=5)
    assert np.isfinite(fit.predict({"x": [-4.9, 14.9]})).all()
    with pytest.raises(stangen.StangenError, match="holds only from -5 to 15"):
        fit.means("y", at={"x": x})
    with pytest.raises(stangen.StangenError, match="holds only from -5 to 15") as error:
        fit.predict({"x": [x]})
    wider = made_up(f"y ~ gp(x, {error.value.fix.split('Write ')[1].split(' in ')[0]})", TABLE)
    assert np.isfinite(wider.predict({"x": [x]})).all()


def test_a_level_is_read_on_its_own_rows_only():
    apart = TABLE.assign(x=TABLE.x + 100 * (TABLE.g == "b"))
    fit = made_up("y ~ gp(x, by=g, k=5)", apart, draws=5)
    assert np.isfinite(fit.predict()).all()
    assert np.isnan(fit.predict({"x": [np.nan, 1, 1], "g": ["a", None, "a"]})[..., :2]).all()
    with pytest.raises(stangen.StangenError, match=r"gp\(x\):g\[a\] holds only"):
        fit.predict({"x": [105], "g": ["a"]})


def test_the_weights_stay_out_of_the_summary():
    fit = made_up("y ~ gp(t)", TABLE)
    assert [*fit.summary().index] == ["b_Intercept", "sigma", "sdgp_gp(t)", "lscale_gp(t)"]
    assert "zgp_gp(t)[5]" in fit.summary(groups=True).index


def test_the_roughest_kernel_has_no_slope():
    fit = made_up("y ~ z + gp(t, cov=exponential)", TABLE, draws=5)
    assert np.isfinite(fit.slopes("y", of="z")["mean"]).all()
    with pytest.raises(stangen.StangenError, match="jagged"):
        fit.slopes("y", of="t")


@pytest.mark.parametrize(
    ("right", "words"),
    [
        ("gp(x, k=NA)", "The limit is 300"),
        ("gp(x, z, t, s)", "up to three inputs"),
        ("gp(x, z, k=40)", "from 1 to 31"),
        ("gp(x, cov=periodic)", "no kernel 'periodic'"),
        ("gp(x, z, iso=FALSE)", "iso=FALSE"),
        ("gp(x, by=g, cmc=FALSE)", "cmc=FALSE"),
        ("gp(x, k=5, c=0.4)", "beyond the boundary"),
        ("gp(x, z, c=c(1, 2))", "one positive number"),
        ("gp(g)", "text"),
        ("gp(s, by=factor(s))", r"gp\(s\):s\[0\] needs at least 2"),
        ("gp(x)*z", "interaction or a bar"),
    ],
)
def test_what_cannot_be_fitted_is_refused(right, words):
    with pytest.raises(stangen.StangenError, match=words):
        stangen.Model(f"y ~ {right}", table(400))


def test_gp_is_still_a_name_for_a_column_or_a_function():
    data = TABLE.assign(gp=TABLE.z)
    assert "b_gp" in stangen.Model("y ~ gp + gp(x)", data).compiled.parameters
    assert "b_gp(x)" in stangen.Model("y ~ gp(x); gp(u) = u^2", data).compiled.parameters


def test_studies_leave_the_weights_out():
    assert [*population_draws(made_up("y ~ 0 + gp(t)", TABLE))] == [
        "sigma",
        "sdgp_gp(t)",
        "lscale_gp(t)",
    ]


def test_one_input_may_have_two_processes():
    model = stangen.Model("y ~ gp(t) + gp(I(t), cov=exponential)", TABLE)
    assert {"sdgp_gp(t)", "sdgp_gp(I(t))"} <= model.compiled.parameters.keys()


@pytest.mark.parametrize(
    ("term", "name"),
    [
        ("gp(x, by=g)", "lscale_gp(x)"),
        ("g + s(x, by=g)", "sds_s(x)"),
        ("(1 | gr(unit, by=g))", "sd_unit__Intercept"),
    ],
)
def test_a_prior_covers_every_level_of_by(term, name):
    text = f'y ~ {term}; {name} ~ constant(2); "{name}:g[b]" ~ constant(3)'
    model = stangen.Model(text, TABLE.assign(unit=np.arange(60) % 6), optimize=False)
    assert [model.compiled.parameters[f"{name}:g[{x}]"].constant for x in "ab"] == [2, 3]


@pytest.mark.parametrize(
    ("terms", "words"),
    [("flag + s(x, by=flag)", r"by=factor\(flag\)"), ('s(x, g, bs="fs")', "no basis 'fs'")],
)
def test_other_ways_to_a_curve_for_each_level_are_pointed_right(terms, words):
    with pytest.raises(stangen.StangenError, match=words):
        stangen.Model(f"y ~ {terms}", TABLE)


def test_a_process_of_a_learned_state_is_refused_for_its_parameter():
    text = "y ~ gp(m); sequence x; state m = 0 -> m + alpha*(z - m); alpha ~ beta(2, 2)"
    with pytest.raises(stangen.StangenError, match=r"gp\(\) cannot depend on a parameter"):
        stangen.Model(text, TABLE)
