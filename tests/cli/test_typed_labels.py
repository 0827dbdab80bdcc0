"""A label on the command line means the level that is spelled that way."""

import io

import pandas as pd
import pytest
from made_up import made_up

import stangen
from stangen.cli import main


def test_a_label_that_looks_like_another_number_keeps_its_level(tmp_path, capsys):
    labels = ["1.1", "1.10", "007", "7", "other"]
    table = stangen.design(g=labels, x=[0.0, 1.0, 2.5]).assign(y=lambda rows: rows.index**0.5)
    fit = made_up("y ~ x*g", table)
    fit.save(path := tmp_path / "fit.nc")

    def run(command, options):
        with pytest.raises(SystemExit, match="0"):
            main([command, str(path), *options.split()])
        return pd.read_csv(io.StringIO(capsys.readouterr().out))

    def mean(g, x):
        return float(fit.predict({"g": [g], "x": [x]}).mean())

    slope = run("contrast", "y --between x=0,1 --at g=1.10 --csv")["mean"].item()
    assert slope == pytest.approx(mean("1.10", 1) - mean("1.10", 0))
    assert slope != pytest.approx(mean("1.1", 1) - mean("1.1", 0))
    gap = run("contrast", "y --between g=007,7 --at x=1 --csv")["mean"].item()
    assert gap == pytest.approx(mean("7", 1) - mean("007", 1))
    means = run("predict", "--design g=1.10,007 --design x=0,1")["y_mean"].tolist()
    assert means == pytest.approx([mean(g, x) for g in ("1.10", "007") for x in (0, 1)])
