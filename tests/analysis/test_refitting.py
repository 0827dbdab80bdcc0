"""K-fold and refitted LOO equal exact cross-validation, in normal models that have it."""

import functools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import stangen
from stangen import StangenError
from stangen.batches import tasks
from stangen.posterior import sampling

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"g": np.repeat(range(4), 3), "x": RNG.normal(size=12)})
TABLE["y"] = TABLE.x + RNG.normal(0, 2, 4)[TABLE.g] + RNG.normal(size=12)
TEXT = "y ~ x + (1 | g); sigma = 1; b_Intercept, b_x ~ normal(0, 1); sd_* ~ constant(2)"
HERE = {"cores": 1, "progress": False}


@functools.cache
def fitted():
    return stangen.fit(TEXT, TABLE, chains=2, draws=2000, progress=False)


def exact(table, units, folds):
    """Each unit's density, given the rows of the other folds."""
    same = np.equal.outer(table.g.values, table.g.values)
    covariance = 1 + np.outer(table.x, table.x) + 4 * same + np.eye(len(table))

    def density(at):
        return stats.multivariate_normal.logpdf(table.y[at], cov=covariance[np.ix_(at, at)])

    units = np.asarray(units)
    rests = [np.asarray(folds)[units] != fold for fold in folds]
    return [density(rest | (units == unit)) - density(rest) for unit, rest in enumerate(rests)]


def test_one_row_a_fold_is_exact_loo():
    found = fitted().kfold(k=12, **HERE)
    assert_allclose(found.pointwise.elpd, exact(TABLE, range(12), range(12)), atol=0.08)
    assert not found.problems and len(found.fits) == 12


@pytest.mark.parametrize("by", [None, "g"])
def test_a_fold_is_predicted_from_the_others(by):
    found = fitted().kfold(k=2, by=by, **HERE).pointwise
    assert found.fold.value_counts().tolist() == [len(found) // 2] * 2
    expected = exact(TABLE, TABLE.g if by else range(12), found.fold)
    assert_allclose(found.elpd, expected, atol=0.12)


def test_loo_refits_only_where_reweighting_fails():
    table = TABLE.assign(x=TABLE.x.mask(TABLE.index == 5, 25), y=TABLE.y.mask(TABLE.index == 5, 15))
    fit = stangen.fit(TEXT, table, chains=2, draws=4000, progress=False)
    rough, found = fit.loo(), fit.loo(refit=True, **HERE)
    is_high = rough.pointwise.pareto_k > rough.k_limit
    assert is_high[5] and found.pointwise.refitted.equals(is_high) and not found.high_k
    assert found.pointwise.elpd[~is_high].equals(rough.pointwise.elpd[~is_high])
    expected = exact(table, range(12), range(12))[5]
    assert abs(found.pointwise.elpd[5] - expected) < 0.15 < abs(rough.pointwise.elpd[5] - expected)


def test_it_resumes_and_runs_in_other_processes_alike(tmp_path):
    fitted().save(tmp_path / "fit.nc")
    loaded, folder = stangen.load(tmp_path / "fit.nc"), tmp_path / "folds"
    first = loaded.kfold(k=2, draws=200, output=folder, cores=2, progress=False)
    kept = (folder / "fits" / "0.json").stat().st_mtime_ns
    (folder / "fits" / "1.json").unlink()
    again = loaded.kfold(k=2, draws=200, output=folder, **HERE)
    assert again.pointwise.equals(first.pointwise)
    assert (folder / "fits" / "0.json").stat().st_mtime_ns == kept
    assert_allclose(pd.read_csv(folder / "table.csv").elpd, first.pointwise.elpd)
    with pytest.raises(StangenError, match="differ in k"):
        loaded.kfold(k=3, draws=200, output=folder, **HERE)


def test_a_groups_family_is_judged_from_the_other_folds_alone():
    text = "y ~ mixture(0.5, gaussian(-0.3, sigma=2), gaussian(mu, sigma=2), by=g)"
    fit = stangen.fit(f"{text}; mu ~ normal(1, 0.0001)", TABLE, chains=1, progress=False)
    found = fit.kfold(k=2, **HERE).pointwise
    each, expected = stats.norm.pdf(TABLE.y.values[:, None], [-0.3, 1], 2), []
    for row in range(12):
        rest = each[(TABLE.g == TABLE.g[row]) & (found.fold != found.fold[row])].prod(axis=0)
        expected.append(np.log(each[row] @ rest / rest.sum()))
    assert_allclose(found.elpd, expected, atol=1e-3)


def test_refits_warm_up_as_the_fit_did(monkeypatch):
    fit, seen = stangen.fit("y ~ 1", TABLE, chains=1, warmup=777, progress=False), []

    def sample(compiled, settings, *rest, **options):
        seen.append(settings.warmup)
        return sampling.sample(compiled, settings, *rest, **options)

    monkeypatch.setattr(tasks, "sample", sample)
    fit.kfold(k=2, **HERE)
    assert seen == [777, 777]


def test_compare_takes_results_that_left_out_alike():
    other = stangen.fit("y ~ 1", TABLE, chains=1, draws=300, progress=False)
    a, b = (fit.kfold(k=2, draws=200, **HERE) for fit in (fitted(), other))
    table = stangen.compare({"a": a, "b": b})
    gaps = a.pointwise.elpd - b.pointwise.elpd
    assert table.elpd_diff.min() == pytest.approx(-abs(gaps.sum()))
    assert table.se_diff.max() == pytest.approx(np.sqrt(12 * gaps.var()))
    with pytest.raises(StangenError, match="different ways"):
        stangen.compare({"a": a, "b": other})
    with pytest.raises(StangenError, match="different folds"):
        stangen.compare({"a": a, "b": other.kfold(k=2, draws=200, seed=2, **HERE)})
    with pytest.raises(StangenError, match="leave out different things"):
        stangen.compare({"a": fitted().loo(by="g"), "b": other.loo()})


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda fit: fit.kfold(k=5, by="g"), "cannot be 5 folds of 4 levels"),
        (lambda fit: fit.kfold(k=1), "k cannot be 1"),
        (lambda fit: fit.loo(draws=100), "samples nothing"),
    ],
)
def test_refusals(ask, words):
    with pytest.raises(StangenError, match=words):
        ask(fitted())
