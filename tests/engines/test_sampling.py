import json
import os
import subprocess
import sys

import numpy as np
import pytest
from engine_cases import CENTRE, CODE, DATA, POINT, UNCONSTRAINED, job

from stangen.engines import Job, Settings, engine_named, stan_json
from stangen.errors import EngineError, StangenError, StartError


def test_draws_have_the_declared_shapes_and_the_right_means(engine, capfd):
    draws = engine.sample(job(draws=500, warmup=200))
    shapes = {name: values.shape[2:] for name, values in draws.variables.items()}
    assert shapes == {"m": (2, 3), "v": (2, 2), "s": (), "L": (2, 2), "twice": ()}
    np.testing.assert_allclose(draws.variables["m"].mean((0, 1)), CENTRE, atol=0.2)
    np.testing.assert_allclose(draws.variables["v"].mean((0, 1)), [[1, 1], [2, 2]], atol=0.2)
    np.testing.assert_allclose(draws.variables["twice"], 2 * draws.variables["s"], rtol=1e-15)
    assert {stat.shape for stat in draws.stats.values()} == {(2, 500)}
    assert draws.stats["diverging"].dtype == bool
    assert np.all(draws.stats["n_steps"] >= 2 ** draws.stats["tree_depth"] - 1)
    assert draws.cpu_seconds > 0
    assert capfd.readouterr() == ("", "")


def test_draws_depend_on_the_seed_alone(engine):
    first = engine.sample(job(seed=5, cores=1)).variables["m"]
    other = engine.sample(job(seed=6)).variables["m"]
    again = engine.sample(job(seed=5, cores=2), lambda chain, done: None).variables["m"]
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert not np.array_equal(first[0], first[1])


def test_every_chain_reports_up_to_its_last_iteration(engine):
    done = {}
    engine.sample(job(draws=303), done.__setitem__)
    assert done == {0: 353, 1: 353}


@pytest.mark.parametrize(("metric", "chains"), [("diag_e", 1), ("dense_e", 2)])
def test_starts_and_variances_are_used(engine, metric, chains):
    starts = [POINT | {"m": POINT["m"] + chain} for chain in range(chains)]
    tiny = np.full(UNCONSTRAINED, 1e-14)
    stuck = job(
        starts=starts, metric=metric, variances=tiny, chains=chains, warmup=0, draws=1, max_depth=1
    )
    first = engine.sample(stuck).variables
    for name in ("m", "v", "L"):
        np.testing.assert_allclose(first[name][:, 0], [s[name] for s in starts], atol=1e-4)


def test_log_density_includes_the_jacobian(engine):
    values, slopes = engine.log_density(CODE, DATA, [POINT, POINT | {"s": 1.4}])
    assert values[1] - values[0] == pytest.approx(-0.7 + np.log(2), abs=1e-12)
    by_hand = [*(-0.5 * CENTRE).ravel("F"), 0.9, 0.8, 1.7, 1.6, 0.3, -4 * 0.6]
    np.testing.assert_allclose(slopes[0], by_hand, atol=1e-12)


@pytest.mark.cmdstan
def test_the_engines_agree_on_density_and_gradient(build_cache, monkeypatch):
    monkeypatch.setenv("STANGEN_CACHE", build_cache)
    points = [POINT | {"m": m} for m in np.random.default_rng(1).normal(size=(3, 2, 3))]
    ours, theirs = (engine_named(n).log_density(CODE, DATA, points) for n in ("stanli", "cmdstan"))
    np.testing.assert_allclose(ours[0], theirs[0], rtol=1e-12)
    np.testing.assert_allclose(ours[1], theirs[1], rtol=1e-12)


def test_no_finite_start_is_a_start_error(engine):
    with pytest.raises(StartError):
        engine.sample(job(data=DATA | {"offset_lp": -np.inf}))
    with pytest.raises(StartError):
        engine.sample(job(starts=[POINT, POINT | {"s": -1.0}]))


def test_a_rejected_program_is_our_bug(engine):
    with pytest.raises(EngineError, match=r"(?s)Syntax error.*bug in stangen"):
        engine.sample(Job("parameters { real x }", {}, Settings()))


def test_rejected_data_is_our_bug(engine):
    with pytest.raises(EngineError, match=r"(?s)centre.*bug in stangen"):
        engine.sample(job(data={name: DATA[name] for name in DATA if name != "centre"}))


def test_stanli_drops_no_variable_in_silence():
    code = """parameters { real x; } model { x ~ std_normal(); }
    generated quantities { real y = von_mises_rng(x, 1); }"""
    with pytest.raises(EngineError, match="von_mises_rng"):
        engine_named("stanli").sample(Job(code, {}, Settings()))


def test_version(engine):
    assert len([int(part) for part in engine.version().split(".")]) == 3


def test_missing_cmdstan_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    with pytest.raises(EngineError, match="conda install"):
        engine_named("cmdstan").sample(job())


def test_unknown_engine():
    with pytest.raises(StangenError, match="Did you mean 'cmdstan'"):
        engine_named("cmdstanpy")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("chains", 0),
        ("chains", True),
        ("draws", 10.5),
        ("warmup", -1),
        ("seed", 2**32),
        ("seed", None),
        ("seed", "1"),
        ("cores", 0),
        ("max_depth", 0),
        ("target_accept", 1.5),
        ("target_accept", float("nan")),
        ("target_accept", "0.9"),
    ],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(StangenError, match=f"^{name} must be"):
        Settings(**{name: value})


def test_numpy_integers_become_plain():
    assert type(Settings(seed=np.uint32(7)).seed) is int


def test_chains_at_once_follow_the_affinity(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1, 2}, raising=False)
    assert Settings().parallel_chains == 3
    assert Settings(threads=2).parallel_chains == 1
    assert Settings(cores=8).parallel_chains == 4


def test_json_keeps_types_and_digits():
    text = stan_json({"n": np.int32(2), "x": [0.1 + 0.2, -np.inf], "b": np.array([True, False])})
    assert json.loads(text) == {"n": 2, "x": [0.1 + 0.2, -np.inf], "b": [1, 0]}
    assert "true" not in text


def test_importing_loads_no_engine():
    script = "import sys, stangen.engines.progress; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"stanli", "cmdstanpy", "pandas", "rich"} & set(loaded)
