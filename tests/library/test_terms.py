"""A kind of term that stangen has never seen, written as docs/architecture.md says, just works."""

from dataclasses import dataclass

import numpy as np
import pytest
from agreement import assert_agrees
from numpy.testing import assert_allclose

import stangen
from stangen.ir.expressions import Estimate
from stangen.ir.terms import Dot, Expansion, Factor
from stangen.ir.variables import Prior, Variable, vector_entries
from stangen.library.terms import TERMS

WAVES = np.arange(1, 7)


@dataclass(frozen=True)
class Curve(Factor):
    """A line, plus cosines whose weights share an estimated sd."""

    expansion = "added"
    basis_meaning = "cosines over the fitted range"

    @classmethod
    def read(cls, call):
        call.takes("curve(x)", by_place=[], by_name=[])
        return cls(f"curve({call.subject})", call.numbers())

    @property
    def fewest_values(self):
        return WAVES.size

    def learn(self, x):
        return [float(x.min()), float(np.ptp(x))]

    def suffixes(self, learned):
        return ["[line]"]

    def basis(self, x, learned):
        return np.cos(np.pi * WAVES * (x[..., None] - learned[0]) / learned[1])

    def expand(self, predictor, name, learned):
        sd = Variable(f"sds_{name}", {f"sds_{name}": ()}, "interval", "shape", "spread", lower=0)
        names = tuple(f"s_{name}[{wave}]" for wave in WAVES)
        prior = Prior("normal", (0, Estimate(sd.name)), source="default")
        weights = Variable(
            f"s_{name}", vector_entries(names), "interval", "shape", "weights", names, default=prior
        )
        return Expansion((sd, weights), Dot(predictor, self, weights))


def truth(x):
    return 500 + 100 * np.sin(x)


X = np.linspace(0, 7, 120)
TABLE = {"x": X, "g": np.arange(120) % 6, "y": np.random.default_rng(0).normal(truth(X), 10)}


@pytest.fixture(autouse=True)
def listed(monkeypatch):
    monkeypatch.setitem(TERMS, "curve", Curve)


@pytest.mark.parametrize("options", [{}, {"parameterization": "centered"}, {"optimize": False}])
@pytest.mark.parametrize("text", ["y ~ curve(x) + (1 | g)", "y ~ 1; sigma ~ curve(x)"])
def test_stan_has_the_evaluators_density(text, options):
    assert_agrees(stangen.Model(text, TABLE, **options), scatter=0.01)


def test_it_fits_in_the_datas_units_and_is_replayed_from_a_file(tmp_path):
    fit = stangen.fit("y ~ curve(x)", TABLE, progress=False)
    assert fit.diagnostics.ok
    fit.save(tmp_path / "fit.nc")
    new = np.array([1.5, 4.7])
    means = stangen.load(tmp_path / "fit.nc").predict({"x": new}).mean(["chain", "draw"])
    assert_allclose(means, truth(new), atol=12)


def test_it_stands_alone():
    with pytest.raises(stangen.StangenError, match="interaction or a bar"):
        stangen.Model("y ~ curve(x)*g", TABLE)
