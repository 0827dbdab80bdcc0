"""What a saved fit holds of its table."""

import json
import pickle
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from made_up import made_up
from numpy.testing import assert_array_equal

import stangen
from stangen import plots
from stangen.cli import main

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"y": RNG.normal(size=12), "x": RNG.normal(size=12), "g": [1, 2, 3] * 4})
TABLE = TABLE.assign(trial=range(12), site=["secret a", "secret b"] * 6, age=RNG.normal(size=12))


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def reloaded(fit, **options):
    fit.save("fit.nc", **options)
    return stangen.load("fit.nc")


def contents():
    with h5py.File("fit.nc") as file:
        return b"".join(file["stangen"][name][:].tobytes() for name in ("record", "table"))


@pytest.mark.parametrize(
    ("text", "keep", "names"),
    [
        ("y ~ x", None, ["y", "x"]),
        ("y ~ (1 | g)", "age", ["y", "g", "age"]),
        ("y ~ 1", ["age", "x"], ["y", "x", "age"]),
        ("y ~ 1; older = age + 1", None, ["y", "age"]),
        ("y ~ 1; sequence trial | g", None, ["y", "g", "trial"]),
    ],
)
def test_the_used_columns_and_the_kept_ones(text, keep, names):
    fit = made_up(text, TABLE)
    loaded = reloaded(fit, keep=keep)
    assert list(loaded.model.data) == list(reloaded(loaded).model.data) == names
    assert b"secret" not in contents()
    assert b"site" not in contents()
    assert_array_equal(loaded.predict(TABLE), fit.predict())


@pytest.mark.parametrize(
    "table",
    [
        TABLE.set_index("site"),
        TABLE.set_index(["site", "trial"]),
        TABLE.set_axis(TABLE["site"].to_numpy()),
        TABLE.set_axis(pd.Index(range(12), name="secret number")),
    ],
)
def test_neither_the_index_nor_attrs_leak(table):
    table.attrs = {"source": "secret", "truth": {"b_x": 1.0, "r_who": {"x": {"secret": 0.5}}}}
    loaded = reloaded(made_up("y ~ x", table))
    assert b"secret" not in contents()
    assert loaded.model.data.attrs["truth"] == {"b_x": 1.0}


def test_row_numbers_and_a_kept_index_stay():
    assert list(reloaded(made_up("y ~ x", TABLE[3:])).model.data.index) == list(range(3, 12))
    loaded = reloaded(made_up("y ~ x", TABLE.set_index(["site", "trial"])), keep="trial")
    assert (loaded.model.data.index.names, b"secret" in contents()) == (["trial"], False)


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.evaluate("age + 1"),
        lambda fit: fit.evaluate("x", by="site"),
        lambda fit: fit.check(by="site"),
        lambda fit: fit.loo(by="site"),
        lambda fit: fit.contrast("y", between="site"),
        lambda fit: fit.contrast("y", between="g", by="site"),
        lambda fit: plots.curves(fit, "x", by="site"),
        lambda fit: fit.save("again.nc", keep="site"),
    ],
)
def test_asking_about_another_column_names_keep(ask):
    with pytest.raises(stangen.StangenError, match=r"fit.save\(path, keep="):
        ask(reloaded(made_up("y ~ x + factor(g)", TABLE)))


def test_a_left_out_column_may_share_a_parameters_name():
    table = TABLE.assign(beta=1.0)
    fit = made_up("y ~ beta*x; params beta", table)
    assert_array_equal(reloaded(fit).predict(table), fit.predict())


def test_stray_bytes_can_be_kept():
    table = TABLE.assign(file=pd.Series(["caf\udce9"] * 12, dtype=object))
    assert reloaded(made_up("y ~ x", table), keep="file").model.data["file"][0] == "caf\udce9"


def test_labels_are_read_again_as_they_were():
    fit = made_up("y ~ (1 | g)", TABLE.assign(g=["1.1", "1.10", "2"] * 4))
    assert list(reloaded(fit).summary(groups=True).index) == list(fit.summary(groups=True).index)


def test_a_fit_of_format_1_can_be_trimmed_and_pickled():
    path = Path(__file__).parent / "saved" / "0.1.0" / "declared_truth.nc"
    old = stangen.load(path)
    expected = json.loads(path.with_suffix(".json").read_text())["log_likelihood"]
    trimmed = reloaded(old, keep=[])
    assert list(trimmed.model.data) == ["x", "hit", "hit_before"]
    for fit in (trimmed, pickle.loads(pickle.dumps(old))):
        assert fit.log_likelihood().mean(["chain", "draw"]).values == pytest.approx(
            expected, nan_ok=True
        )


def test_keep_in_the_shell(capsys):
    TABLE.to_csv("a.csv", index=False)
    command = ["fit", "y ~ x", "--data", "a.csv", "--draws", "20", "--chains", "1", "-o", "fit.nc"]
    for keep, code in (("ages", 2), ("age", 0)):
        with pytest.raises(SystemExit) as stop:
            main([*command, "--keep", keep])
        assert (stop.value.code, Path("fit.nc").exists()) == (code, code == 0)
    assert "Did you mean 'age'?" in capsys.readouterr().err
    assert list(stangen.load("fit.nc").model.data) == ["y", "x", "age"]
