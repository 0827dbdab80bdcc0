"""Chains that are handed over one by one, and of which only some are sampled."""

import os
import runpy
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from engine_cases import CODE, DATA, POINT, job

import stangen.engines
from stangen.engines import Job, Settings, engine_named, stan_json
from stangen.errors import StartError

STARTS = [POINT | {"s": 0.5 + chain} for chain in range(4)]


class Keeper:
    def __init__(self, finished=()):
        self.finished, self.new = dict(finished), {}

    def keep(self, chain, draws):
        self.new[chain] = draws


def assert_same(one, other):
    for mine, theirs in ((one.variables, other.variables), (one.stats, other.stats)):
        assert list(mine) == list(theirs)
        for name in mine:
            np.testing.assert_array_equal(mine[name], theirs[name], strict=True)


@pytest.mark.parametrize("cores", [1, 2])
def test_a_chain_is_the_same_whatever_runs_beside_it(engine, cores):
    whole = job(chains=4, starts=STARTS, cores=cores)
    together, first = engine.sample(whole), Keeper()
    assert_same(engine.sample(whole, keeper=first), together)
    second, done = Keeper({chain: first.new[chain] for chain in (0, 2)}), {}
    resumed = engine.sample(whole, done.__setitem__, second)
    assert_same(resumed, together)
    assert second.new.keys() == {1, 3}
    assert done == {1: 100, 3: 100}
    each = [part.cpu_seconds for part in (second.finished | second.new).values()]
    assert min(each) > 0
    assert resumed.cpu_seconds == pytest.approx(sum(each))


def test_threaded_chains_come_apart_too():
    code = """
    functions {
      real part(array[] real y, int start, int end, real m) { return normal_lpdf(y | m, 1); }
    }
    data { array[20000] real y; }
    parameters { real m; }
    model { target += reduce_sum_static(part, y, 10000, m); }
    """
    settings = Settings(chains=3, draws=5, warmup=5, max_depth=3, cores=2, threads=2)
    threaded = Job(code, {"y": np.linspace(-1, 1, 20000)}, settings)
    engine = engine_named("stanli")
    assert_same(engine.sample(threaded, keeper=Keeper()), engine.sample(threaded))


def test_a_chain_that_cannot_start_starts_no_more(engine):
    starts, keeper = [POINT, POINT | {"s": -1.0}, POINT], Keeper()
    with pytest.raises(StartError):
        engine.sample(job(chains=3, starts=starts, cores=1), keeper=keeper)
    assert keeper.new.keys() == {0}


def test_a_chain_that_cannot_start_ends_the_others():
    endless = job(starts=[POINT, POINT | {"s": -1.0}], warmup=10**9, cores=2)
    with pytest.raises(StartError):
        engine_named("stanli").sample(endless, keeper=Keeper())


@pytest.mark.skipif(sys.platform == "win32", reason="takes fork away")
def test_without_fork_chains_come_in_batches_from_one_build(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    script = runpy.run_path(str(Path(stangen.engines.__file__).with_name("child_stanli.py")))
    whole, builds, build = job(chains=6, cores=2), [], script["stanli"].Model
    expected = engine_named("stanli").sample(whole).variables["s"]
    monkeypatch.delattr(os, "fork")
    monkeypatch.setattr("stanli.Model", lambda **given: builds.append(1) or build(**given))
    parts = script["sample"](
        code=CODE, data=stan_json(DATA), chains=[0, 2, 3, 4], apart=True, starts=None,
        metric="diag_e", inverse_metric=None, settings=asdict(whole.settings), refresh=0,
    )  # fmt: skip
    found = {tuple(chains): variables["s"] for chains, variables, _ in parts}
    assert list(found) == [(0,), (2, 3), (4,)]
    assert len(builds) == 1
    np.testing.assert_array_equal(np.concatenate(list(found.values())), expected[[0, 2, 3, 4]])
