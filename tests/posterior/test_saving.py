import datetime
import decimal
import json
import pickle
from pathlib import Path

import h5netcdf
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from made_up import GUESSERS, LEARNER, made_up
from numpy.testing import assert_allclose, assert_array_equal
from sample_tables import mixed, with_gaps

import stangen
from stangen import StangenError
from stangen.optimize.pilot.approximation import Pilot
from stangen.posterior.labelled import arviz

TABLE = mixed(subjects=4, trials=6)
KEPT = Path(__file__).parent / "saved"


def reloaded(fit, folder):
    fit.save(folder / "fit.nc")
    return stangen.load(folder / "fit.nc")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("y ~ cond + poly(x, 2) + scale(z) + (x | subject)", {"parameterization": "centered"}),
        ("y ~ x", {"family": "student", "priors": {"b_x": "normal(0, 3)", "nu": "constant(4)"}}),
        ("y ~ x; rt ~ x; copula(y, rt)", {"family": {"rt": "lognormal"}}),
        ("rt | shifted_lognormal ~ x; ndt ~ 1 + (1 | lab:subject)", {}),
        (LEARNER, {}),
        (LEARNER, {"optimize": False}),
        (GUESSERS, {}),
    ],
)
def test_a_loaded_fit_is_the_same_fit(text, options, tmp_path, monkeypatch):
    monkeypatch.delattr(Pilot, "__init__")
    fit = made_up(text, with_gaps(TABLE, "x", "cond"), draws=10, **options)
    again = reloaded(fit, tmp_path)
    assert (again.run, again.versions, str(again)) == (fit.run, fit.versions, str(fit))
    assert again.model.compiled.parameters == fit.model.compiled.parameters
    assert again.model.compiled.layout.encoding == fit.model.compiled.layout.encoding
    assert again.compiled.planner.strategy == fit.compiled.planner.strategy
    assert again.posterior.stats["diverging"].dtype == bool
    for ask in ({}, {"new_data": TABLE.assign(subject=TABLE.subject + 1), "kind": "response"}):
        xr.testing.assert_identical(again.predict(**ask), fit.predict(**ask))


def test_default_priors_from_other_data_are_kept(tmp_path):
    fit = made_up("y ~ x", TABLE)
    model = stangen.Model("y ~ x", TABLE.assign(y=100 * TABLE.y)).with_data(TABLE, keep_priors=True)
    priors = reloaded(stangen.Fit(model, fit.posterior, fit.run), tmp_path).model.priors
    assert priors.equals(model.priors)
    assert not priors.equals(stangen.Model("y ~ x", TABLE).priors)


AWKWARD = pd.DataFrame(
    {
        "y": [0.1, 1 / 3, -2.0, 1e-300],
        'a/b, "é"\nc': ["=1+1", "", None, "NA"],
        "": [np.inf, np.nan, -0.0, 1.0],
        "index0": pd.array([1, None, 2**62, 4], dtype="Int64"),
        "truth": pd.array([True, None, False, True], dtype="boolean"),
        "ordered": pd.Categorical(["lo", "hi", None, "lo"], ["lo", "mid", "hi"], ordered=True),
        "numbered": pd.Categorical([3, 1, 3, None], [3, 2, 1]),
        "mixed": pd.Series([1, "007", 10**30, None], dtype=object),
        "day": [datetime.date(2020, 1, day) for day in (1, 2, 3, 4)],
        "price": [decimal.Decimal(text) for text in ("1.250", "2.000", "3.125", "4.500")],
        "when": pd.date_range("2020-03-28", periods=4, tz="Europe/Oslo"),
        "lag": pd.to_timedelta([1, 2, None, 4], unit="s"),
        "small": np.array([1, 2, 3, 4], dtype="uint8"),
        "arrow": pd.array([1.5, None, 2, 3], dtype="double[pyarrow]"),
    }
)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(4),
        pd.Index(["b", "a", "a", "c/d"], name="y"),
        pd.MultiIndex.from_product([["p", "q"], [2, 1]], names=["who", None]),
    ],
)
def test_the_table_comes_back_whole(index, tmp_path):
    table = AWKWARD.set_axis(index)
    made_up("y ~ 1", table).save(tmp_path / "fit.nc", keep="*")
    again = stangen.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(again.model.data, table, check_exact=True)


def test_binned_columns_come_back_as_their_labels(tmp_path):
    table = TABLE.assign(bin=pd.qcut(TABLE.x, 3))
    fit = made_up("y ~ bin", table)
    again = reloaded(fit, tmp_path)
    assert again.model.data["bin"].tolist() == [str(cell) for cell in table["bin"]]
    assert_array_equal(again.predict(table), fit.predict())


def test_arviz_opens_results_with_awkward_names(tmp_path):
    table = TABLE.assign(cond=TABLE.cond.map({"a": "0", "b": "1/2", "c": "1%2F2"}))
    table = table.rename(columns={"lab": "lab/site"})
    fit = made_up("y ~ cond + I(x/2) + (1 | `lab/site`)", table)
    assert list(reloaded(fit, tmp_path).posterior.draws) == list(fit.posterior.draws)
    for idata in (fit.idata, arviz().from_netcdf(str(tmp_path / "fit.nc"))):
        assert_array_equal(idata.posterior["b_cond[1%2F2]"], fit.posterior.draws["b_cond[1/2]"])
        assert_array_equal(idata.posterior["b_cond[1%252F2]"], fit.posterior.draws["b_cond[1%2F2]"])
        assert idata.posterior["lab%2Fsite"].to_numpy().tolist() == ["north", "south", "west"]


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    (tmp_path / "fit.nc").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(StangenError, match="the disk is full"):
        made_up("y ~ x", TABLE).save(tmp_path / "fit.nc")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-2000])


def change_a_draw(path):
    with h5netcdf.File(path, "a") as file:
        file["posterior"]["sigma"][0, 0] = 9.0


def make_newer(path):
    with h5netcdf.File(path, "a") as file:
        file.attrs["stangen_format"] = 4


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (cut_short, "is damaged"),
        (change_a_draw, "is damaged"),
        (make_newer, "is in format 4, and this stangen reads formats up to 3"),
        (lambda path: path.write_text("x,y\n1,2\n"), "not a saved fit"),
        (lambda path: xr.Dataset({"a": 1}).to_netcdf(path, engine="h5netcdf"), "not a saved fit"),
        (Path.unlink, "Cannot read"),
    ],
)
def test_a_bad_file_is_explained(spoil, message, tmp_path):
    path = tmp_path / "fit.nc"
    path.write_bytes((KEPT / "format-1.nc").read_bytes())
    spoil(path)
    with pytest.raises(StangenError, match=message):
        stangen.load(path)


@pytest.mark.parametrize("name", ["format-1.nc", "format-2/regression.nc"])
def test_a_fit_from_before_format_3_was_optimized(name):
    assert stangen.load(KEPT / name).compiled.planner.strategy.optimize is True


def test_a_fit_can_be_pickled():
    fit = made_up("y ~ x + (1 | subject)", TABLE, optimize=False)
    again = pickle.loads(pickle.dumps(fit))
    assert again.compiled.planner.strategy == fit.compiled.planner.strategy
    xr.testing.assert_identical(again.predict(), fit.predict())


def test_format_1_still_opens():
    """The file is never made again: it stands for those that people have saved."""
    fit = stangen.load(KEPT / "format-1.nc")
    expected = json.loads((KEPT / "format-1.json").read_text(encoding="utf-8"))
    pd.testing.assert_frame_equal(fit.summary(), pd.DataFrame(expected["summary"]), rtol=1e-9)
    assert_allclose(
        fit.predict().mean(["chain", "draw"]), np.array(expected["fitted"], float), rtol=1e-9
    )
    found = fit.predict(expected["new_rows"]).mean(["chain", "draw"])
    assert_allclose(found, expected["predicted"], rtol=1e-9)
    assert fit.model.priors["prior"].tolist() == expected["priors"]
    assert (fit.run.settings.seed, fit.versions["stangen"]) == (7, "0.1.0")
    assert "parameters {" in fit.run.stan_code
