"""Known covariance, sds by a factor, heavy tails and multiple membership, against SciPy."""

import pickle

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees
from made_up import made_up
from scipy import special, stats

import stangen
from stangen import StangenError
from stangen.analysis.cross_validation.units import Units
from stangen.cli import main
from stangen.numeric.populations import GroupPopulation
from stangen.optimize.forms import choosing

NAMES = list("abcdefgh")
_PLACES = np.array([0, 0.2, 0.5, 2, 2.3, 4, 0.3, 2.1])
A = pd.DataFrame(2 * np.exp(-np.abs(_PLACES[:, None] - _PLACES)), NAMES, NAMES)
"""g and h are never fitted."""
FITTED = A.to_numpy()[:6, :6]
RELATED = "y ~ x + (1 | gr(g, cov=A))"


def table():
    rng, g = np.random.default_rng(0), np.tile(NAMES[:6], 4)
    numbers = dict(zip(["x", "y"], rng.normal(size=(2, 24)), strict=True))
    numbers |= dict(zip(["w1", "w2"], rng.uniform(0.2, 2, (2, 24)), strict=True))
    other = rng.choice(NAMES[:7], 24)
    return pd.DataFrame({"g": g, "h": other, "f": np.where(g < "c", "u", "v"), **numbers})


def tables(text):
    return {"A": A} if "cov=" in text else None


def covariance(point, stem, stratum=""):
    sds = np.array([point[f"sd_{stem}__{e}{stratum}"] for e in ("Intercept", "x")])
    rho = point[f"cor_{stem}__Intercept{stratum}__x{stratum}"]
    return np.outer(sds, sds) * [[1, rho], [rho, 1]]


def related(point):
    whole = np.kron(FITTED, covariance(point, "g"))
    return stats.multivariate_normal.logpdf(point["r_g"].ravel(), cov=whole)


def stratified(point):
    each = [covariance(point, "g", f":f[{level}]") for level in "uuvvvv"]
    return sum(
        stats.multivariate_normal.logpdf(r, cov=c) for r, c in zip(point["r_g"], each, strict=True)
    )


def heavy(point):
    shape = covariance(point, "g")
    return stats.multivariate_t.logpdf(point["r_g"], shape=shape, df=point["df_g"]).sum()


def related_strata(point):
    sds = np.array([point[f"sd_g__Intercept:f[{level}]"] for level in "uuvvvv"])
    return stats.multivariate_normal.logpdf(point["r_g"][:, 0], cov=FITTED * np.outer(sds, sds))


DENSITIES = {
    "(x | gr(g, cov=A))": related,
    "(x | gr(g, by=f))": stratified,
    '(x | gr(g, dist="student"))': heavy,
    "(1 | gr(g, cov=A, by=f))": related_strata,
}


def fit_of(bar, values=None, **options):
    text = f"y ~ x + {bar}"
    values = {"df_g": 5.0, **(values or {})} if "student" in bar else values
    return made_up(text, table(), values, tables=tables(text), **options)


def population_of(fit):
    return GroupPopulation(fit.compiled.layout, fit.compiled.spec.groups[0], fit.posterior.values)


@pytest.mark.parametrize("bar", DENSITIES)
def test_the_density_of_the_effects_is_scipys(bar):
    fit = fit_of(bar, draws=2, spread=0.1)
    values = fit.posterior.values
    found = population_of(fit).given_others(np.arange(6), None).log_density(values["r_g"])
    points = [{name: x[draw] for name, x in values.items()} for draw in range(4)]
    np.testing.assert_allclose(found, [DENSITIES[bar](point) for point in points])


@pytest.mark.parametrize("bar", DENSITIES)
def test_drawn_effects_have_that_density(bar):
    """The mean of a narrower normal's density over theirs is 1."""
    population = population_of(fit_of(bar, draws=10_000, spread=0))
    drawn = population.draw(np.random.default_rng(1))
    flat = drawn.reshape(len(drawn), -1)
    narrower = (0.45 if "student" in bar else 0.85) * np.cov(flat.T)
    own = population.given_others(np.arange(6), None).log_density(drawn)
    ratios = np.exp(stats.multivariate_normal.logpdf(flat, cov=narrower) - own)
    assert ratios.mean() == pytest.approx(1, abs=4 * stats.sem(ratios))
    assert stats.sem(ratios) < 0.02


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ("", lambda t: (0.5, 0.5)),
        (", weights=cbind(w1, w2)", lambda t: (t.w1 / (t.w1 + t.w2), t.w2 / (t.w1 + t.w2))),
        (", weights=cbind(w1, 1 - w1), scale=FALSE", lambda t: (t.w1, 1 - t.w1)),
    ],
)
def test_a_row_weighs_the_effects_of_its_members(options, weights):
    data, fit = table(), fit_of(f"(x | mm(g, h{options}))", draws=1, chains=1)
    point = {name: x[0] for name, x in fit.posterior.values.items()}
    r = pd.DataFrame(point["r_mmgh"], NAMES[:7])
    own = [r[0][data[c]].to_numpy() + r[1][data[c]].to_numpy() * data.x for c in ("g", "h")]
    first, second = weights(data)
    mean = point["b_Intercept"] + point["b_x"] * data.x + first * own[0] + second * own[1]
    expected = stats.norm.logpdf(data.y, mean, point["sigma"])
    np.testing.assert_allclose(fit.model.log_likelihood(point), expected)


def predicted(fit, rows, **options):
    return fit.predict(pd.DataFrame(rows), summary=False, **options).to_numpy()[0]


def test_a_new_level_is_predicted_from_its_relatives():
    r = np.array([1, 0.5, -0.2, -1, -0.7, 0.3])
    values = {"r_g": np.tile(r, 20_000), "b_Intercept": 0.0, "sd_g__Intercept": 0.7}
    fit = fit_of("(1 | gr(g, cov=A))", values, chains=1, draws=20_000, spread=0)
    drawn, whole = predicted(fit, {"g": ["h", "g"], "x": 0}), A.to_numpy()
    slopes = np.linalg.solve(FITTED, whole[:6, [7, 6]]).T
    left = whole[np.ix_([7, 6], [7, 6])] - slopes @ whole[:6, [7, 6]]
    np.testing.assert_allclose(drawn.mean(axis=0), slopes @ r, atol=0.01)
    np.testing.assert_allclose(np.cov(drawn.T), 0.49 * left, atol=0.006)
    anew = predicted(fit, {"g": ["a", "g", "f"], "x": 0}, groups="new")
    np.testing.assert_allclose(np.cov(anew.T), 0.49 * A.loc[[*"agf"], [*"agf"]], atol=0.04)
    with pytest.raises(StangenError, match="'A' lacks 'z'"):
        predicted(fit, {"g": ["z"], "x": 0})
    with pytest.raises(StangenError, match="no column 'g'"):
        predicted(fit, {"x": [0]}, groups="new")
    assert not predicted(fit, {"x": [0]}, groups="none").any()


def test_a_new_level_has_the_sd_of_its_rows_stratum():
    values = {"sd_g__Intercept:f[u]": 0.5, "sd_g__Intercept:f[v]": 2.0}
    fit = fit_of("(1 | gr(g, by=f))", values, chains=1, draws=10_000, spread=0)
    rows = {"g": ["y", "z", "a"], "f": ["v", "u", "u"], "x": 0}
    np.testing.assert_allclose(predicted(fit, rows).std(axis=0), [2, 0.5, 0], rtol=0.03, atol=1e-9)
    anew = predicted(fit, {"f": ["v", "u"], "x": 0}, groups="new")
    np.testing.assert_allclose(anew.std(axis=0), [2, 0.5], rtol=0.03)
    with pytest.raises(StangenError, match="never had that level"):
        predicted(fit, {"g": ["z"], "f": "w", "x": 0})


def test_a_left_out_level_is_integrated_given_its_relatives():
    data, fit = (
        table(),
        fit_of("(1 | gr(g, cov=A))", {"sigma": 1.0}, chains=1, draws=400, spread=0.1),
    )
    values, precision = fit.posterior.values, np.linalg.inv(FITTED)
    units = Units(fit.compiled, fit.data, "g")
    (block,) = units.blocks(fit.posterior, np.random.default_rng(0))
    for j, name in enumerate(NAMES[:6]):
        rows, r = data[data.g == name], values["r_g"][..., 0]
        centre = values["b_Intercept"] + r[:, j] - r @ precision[j] / precision[j, j]
        exact = [
            stats.multivariate_normal.logpdf(
                rows.y, mean + slope * rows.x, sigma**2 * np.eye(4) + sd**2 / precision[j, j]
            )
            for mean, slope, sigma, sd in zip(
                centre, values["b_x"], values["sigma"], values["sd_g__Intercept"], strict=True
            )
        ]
        ratios = np.exp(block.for_density[:, j] - exact)
        assert ratios.mean() == pytest.approx(1, abs=4 * stats.sem(ratios))
        assert stats.sem(ratios) < 0.06


def test_the_matrix_is_matched_by_label(tmp_path):
    shuffled, path = A.iloc[[3, 1, 7, 0, 2, 6, 5, 4], ::-1], tmp_path / "a.csv"
    shuffled.to_csv(path, quoting=2)
    for given in (shuffled, path, shuffled.reset_index()):
        model = stangen.Model(RELATED, table(), tables={"A": given}, optimize=False)
        np.testing.assert_allclose(model.stan_data["A"], FITTED)
    assert stangen.Model(RELATED, table(), tables={"A": path}).data_files == [path.resolve()]


@pytest.mark.parametrize(
    ("levels", "labels"),
    [
        ([5, 4, 3, 2, 1, 0], ["5", "4", "3", "2", "1", "0"]),
        ([1, 2, 3, 4, 5, 6], ["1.0", "2.0", "3.0", "4.0", "5.0", "6.0"]),
        (["1.1", "1.10", "2", "3", "4", "5"], None),
        (["01", "02", "03", "04", "05", "06"], None),
    ],
)
def test_labels_that_look_like_numbers(tmp_path, levels, labels):
    matrix = pd.DataFrame(FITTED, labels or levels, labels or levels)
    table().assign(g=np.tile(levels, 4)).to_csv(tmp_path / "data.csv", index=False)
    given = {"A": tmp_path / "a.csv"}
    matrix.to_csv(given["A"])
    with pytest.raises(StangenError, match="write a word"):
        stangen.Model(RELATED, tmp_path / "data.csv", tables=given)
    for like_r in (False, True):
        matrix.to_csv(given["A"], **({"quoting": 2} if like_r else {"index_label": "id"}))
        data = stangen.Model(RELATED, tmp_path / "data.csv", tables=given, optimize=False).stan_data
        at = data["g"][:6] - 1
        np.testing.assert_allclose(data["A"][np.ix_(at, at)], FITTED)


def test_an_sd_of_0_in_a_later_stratum_is_never_centered():
    text = 'y ~ (1 | gr(g, by=f)); "sd_g__Intercept:f[v]" ~ constant(0)'
    model = stangen.Model(text, table(), parameterization="centered")
    assert [form.kind for form in model.compiled.planner._plain_forms.values()] == ["noncentered"]


def changed(**cells):
    found = A.copy()
    for (row, column), value in cells.items():
        found.loc[row, column] = value
    return found


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (A.to_numpy(), "has no labels"),
        (pd.DataFrame(A.to_numpy()), "have no labels"),
        (A.reset_index(drop=True), "have no labels"),
        (A.iloc[:5], "not square"),
        (A.rename(columns={"a": "z"}), "different labels: 'a' and 'z'"),
        (A.rename(index={"a": "b"}), "'b' more than once"),
        (A.iloc[1:, 1:], "lacks 'a'"),
        (changed(ab=0.3), "not symmetric: row 'a', column 'b' is 0.3"),
        (changed(ab=3, ba=3), "not positive definite"),
        (2 - A, "not distances"),
        (changed(cd=np.nan), "no finite number in row 'c', column 'd'"),
    ],
)
def test_a_faulty_matrix_is_refused(given, words):
    with pytest.raises(StangenError, match=words):
        stangen.Model(RELATED, table(), tables={"A": given})


@pytest.mark.parametrize(
    ("bar", "words"),
    [
        ("(1 | gr(g, cov=B))", "no table 'B'"),
        ("(1 | gr(g, cov=A)) + (1 | g)", "copy the column 'g'"),
        ('(1 | gr(g, cov=A, dist="student"))', "cannot have heavy tails"),
        ("(x | gr(g, cov=A, by=f))", "cannot be correlated"),
        ("(1 | gr(f/g, cov=A))", "of one group"),
        ("(1 | gr(g, dist=cauchy))", "no distribution 'cauchy'"),
        ("(1 | gr(h, by=f))", "needs one value of 'f'"),
        ("(1 | gr(g, by=y))", "is an outcome"),
        ("(1 | mm(g, g))", "different columns"),
        ("(1 | mm(g, x))", "all text, or all numbers"),
        ("(1 | mm(g, h, weights=w1))", "a weight for each"),
        ("(1 | mm(g, h, weights=cbind(w1, x)))", "are negative"),
        ("(1 | mm(g, h, weights=cbind(0*w1, 0*w2)))", "are all 0"),
        ("(1 | mm(g, h, by=f))", "no option 'by'"),
        ("(1 | factor(g, levels=2))", "no option 'levels'"),
        ("(1 | gr(g, by=as.factor(f, levels=2)))", "no option 'levels'"),
        ("(1 | f:mm(g, h))", "stands alone"),
        ("(1 + mmc(w1, w2) | mm(g, h))", "no mmc"),
    ],
)
def test_a_faulty_bar_is_refused(bar, words):
    with pytest.raises(StangenError, match=words):
        stangen.Model(f"y ~ x + {bar}", table(), tables={"A": A})


def test_a_table_that_no_bar_uses_is_noted():
    with pytest.warns(stangen.StangenWarning, match="'A' is not used"):
        stangen.Model("y ~ x + (1 | g)", table(), tables={"A": A})


def test_the_matrix_goes_with_the_fit(tmp_path):
    fit, rows = fit_of("(x | gr(g, cov=A))"), {"g": ["h", "a"], "x": 1}
    fit.save(tmp_path / "fit.nc")
    for copy in (stangen.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        np.testing.assert_array_equal(predicted(copy, rows), predicted(fit, rows))
        other = copy.model.with_data(table().replace({"g": {"a": "h"}}))
        assert other.compiled.layout.encoding.groups["g"][-1] == ["h"]


def test_the_default_prior_follows_the_matrixs_units():
    one, other = (stangen.Model(RELATED, table(), tables={"A": A * k}) for k in (1, 100))
    scales = [model.default_priors["sd_g__Intercept"].numbers[-1] for model in (one, other)]
    assert scales[0] == pytest.approx(10 * scales[1])


def test_what_needs_independent_levels_is_refused():
    with pytest.raises(StangenError, match="for a plain bar"):
        stangen.compare_pooling(fit_of("(1 | gr(g, cov=A))").model)
    with pytest.raises(StangenError, match="several levels of 'mmgh'"):
        stangen.plots.shrinkage(fit_of("(1 | mm(g, h))"))


PROGRAMS = [
    "(x | gr(g, cov=A)) + (1 | h)",
    "(1 | gr(g, cov=A, by=f)) + (1 | mm(g, h, weights=cbind(w1, w2), dist=student))",
    "(x | gr(g, by=f, dist=student)) + (0 + w1 | gr(g, by=f, dist=student)) + (f | mm(g, h))",
    "(1 | mm(g, h, cov=A)) + (1 | gr(g, by=f)); sigma ~ (1 | mm(g, h, cov=A))",
]


@pytest.mark.parametrize("form", ["auto", "centered", "noncentered"])
@pytest.mark.parametrize("bars", PROGRAMS)
def test_stan_computes_the_same_density(bars, form, monkeypatch):
    # On so few rows `auto` may fall back on a plain form, and leave the adapted one untried.
    monkeypatch.setattr(choosing, "_MOST_UNKNOWNS", 0)
    options = {"parameterization": form, "optimize": form != "noncentered"}
    model = stangen.Model(f"y ~ x + {bars}", table(), tables=tables(bars), **options)
    assert (assert_agrees(model).program.plan.geometry is not None) == (form == "auto")


def test_without_data_only_strata_are_refused():
    code = stangen.compile("y ~ (1 | gr(g, cov=A)) + (1 | mm(a, b, dist=student))")
    assert "cholesky_decompose(A)" in code
    with pytest.raises(StangenError, match="needs data"):
        stangen.compile("y ~ (1 | gr(g, by=f))")


def test_an_sd_that_is_fixed_at_0_stays_0_on_a_new_level():
    text = "y ~ 1 + (x || gr(g, cov=A)); sd_g__x ~ constant(0)"
    r = np.tile(np.column_stack([np.arange(6.0), np.zeros(6)]), (120, 1))
    fit = made_up(text, table(), {"sd_g__x": np.zeros(120), "r_g": r}, tables={"A": A})
    drawn = predicted(fit, {"g": "h", "x": [0, 5]})
    np.testing.assert_allclose(drawn[:, 0], drawn[:, 1])


def test_the_shell_takes_a_table_and_keeps_its_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table().to_csv("data.csv", index=False)
    A.to_csv("a.csv")
    for output, code in (("new.csv", 0), ("a.csv", 2)):
        with pytest.raises(SystemExit) as ended:
            main(["simulate", RELATED, "--data", "data.csv", "--table", "A=a.csv", "-o", output])
        assert (ended.value.code or 0) == code
    assert "would overwrite the input" in capsys.readouterr().err


@pytest.mark.validate
def test_the_evidence_and_left_out_levels_match_quadrature():
    data = table()
    data["y"] += np.tile([1, 1, 0.6, -1, -1, 0], 4)
    priors = "; b_Intercept, b_x ~ normal(0, 1); sigma ~ constant(1)"
    options = {"cores": 1, "progress": False}
    fit = stangen.fit(f"{RELATED}{priors}; sd_* ~ normal(0, 1)", data, tables={"A": A}, **options)
    plain = 1 + np.outer(data.x, data.x) + np.eye(24)
    across, sds = np.tile(FITTED, (4, 4)), np.arange(0.005, 5, 0.01)

    def evidence(at):
        whole = ((plain + sd**2 * across)[np.ix_(at, at)] for sd in sds)
        each = [stats.multivariate_normal.logpdf(data.y[at], cov=c) for c in whole]
        return special.logsumexp(each + stats.halfnorm.logpdf(sds), b=0.01)

    total = evidence(np.ones(24, bool))
    found = stangen.bayes_factor(fit, stangen.fit(f"y ~ x{priors}", data, **options))
    exact = total - stats.multivariate_normal.logpdf(data.y, cov=plain)
    assert found.log == pytest.approx(exact, abs=0.03)
    left_out = [total - evidence(data.g != name) for name in NAMES[:6]]
    np.testing.assert_allclose(fit.loo(by="g").pointwise.elpd, left_out, atol=0.15)
    np.testing.assert_allclose(fit.kfold(6, by="g", **options).pointwise.elpd, left_out, atol=0.03)


PHYLO = {"b_Intercept": 0.5, "sd_phylo__Intercept": 0.6}
OWN = {"sd_species__Intercept": 0.4}


@pytest.mark.validate
@pytest.mark.parametrize(
    ("text", "repeats", "truth"),
    [
        ("y ~ x + (1 | gr(phylo, cov = A))", 1, {"sigma": 0.4, "b_x": 1}),
        ("y ~ x + (1 | gr(phylo, cov = A)) + (1 | species)", 5, {"sigma": 0.5, "b_x": 1, **OWN}),
        ("y | se(error) ~ 1 + (1 | gr(phylo, cov = A)) + (1 | species)", 1, OWN),
        ("y | poisson ~ x + (1 | gr(phylo, cov = A)) + (1 | species)", 1, {"b_x": 1, **OWN}),
    ],
)
def test_the_usual_phylogenetic_models_recover_their_values(text, repeats, truth):
    rng, tips = np.random.default_rng(0), np.arange(256)
    # A balanced tree: two tips part at the highest binary digit in which they differ.
    tree = pd.DataFrame(1 - np.ceil(np.log2(1 + (tips[:, None] ^ tips))) / 8, tips, tips)
    rows = pd.DataFrame(dict.fromkeys(["phylo", "species"], np.repeat(tips, repeats)))
    rows = rows.assign(x=rng.normal(size=len(rows)), error=rng.uniform(0.1, 0.5, len(rows)))
    model = stangen.Model(text, rows, tables={"A": tree})
    fit = model.with_data(model.simulate(PHYLO | truth)).fit(cores=1, progress=False)
    for name, value in (PHYLO | truth).items():
        draws = fit.posterior.values[name]
        assert abs(draws.mean() - value) < 3.5 * draws.std(), name
    problems = fit.diagnostics.problems
    if "poisson" in text and len(problems) == 1 and "below 400 for sd_species" in problems[0]:
        pytest.xfail("one count a species leaves this sd a long tail: two seeds in four fall short")
    assert not problems
