"""A study's table depends on its seed alone, wherever it runs and however often it is killed."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psutil
import pytest

import stangen
from stangen import StangenError
from stangen.batches.tasks import Sampler

TEXT = "choice ~ bias + (1 | agent); bias ~ normal(0, 1); sd_* ~ normal(0, 0.5)"
STUDY = {
    "values": {"bias": [0, 1]},
    "sizes": {"agent": 8, "trial": 20},
    "replications": 5,
    "chains": 2,
    "draws": 100,
    "progress": False,
}


@pytest.fixture(scope="module")
def uninterrupted():
    return stangen.recover(TEXT, cores=1, **STUDY).table


def test_on_several_cores(uninterrupted):
    pd.testing.assert_frame_equal(stangen.recover(TEXT, cores=2, **STUDY).table, uninterrupted)


def test_on_an_executor(uninterrupted):
    with ThreadPoolExecutor(3) as executor:
        table = stangen.recover(TEXT, executor=executor, **STUDY).table
    pd.testing.assert_frame_equal(table, uninterrupted)


def test_on_dask(uninterrupted):
    from distributed import LocalCluster

    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster:
        table = stangen.recover(TEXT, scheduler=cluster.scheduler_address, **STUDY).table
    pd.testing.assert_frame_equal(table, uninterrupted)


def test_killed_and_resumed(uninterrupted, tmp_path):
    script = f"import stangen; stangen.recover({TEXT!r}, cores=1, output='.', **{STUDY})"
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as process:
        while len(list(tmp_path.glob("fits/[0-9]*.json"))) < 2 and process.poll() is None:
            time.sleep(0.005)
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.glob("fits/[0-9]*.json")}
    assert 2 <= len(finished) < 10
    alive = psutil.wait_procs(children, timeout=3)[1]
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)

    table = stangen.recover(TEXT, cores=1, output=tmp_path, **STUDY).table
    pd.testing.assert_frame_equal(table, uninterrupted)
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    assert len(pd.read_csv(tmp_path / "table.csv")) == len(table)
    with pytest.raises(StangenError, match="differ in seed"):
        stangen.recover(TEXT, output=tmp_path, seed=2, **STUDY)


def test_a_folder_tells_the_textbook_program_from_the_optimized_one(tmp_path):
    design = stangen.design(agent=4, trial=10)
    options = {"replications": 1, "chains": 1, "draws": 50, "output": tmp_path, "progress": False}
    stangen.recover(stangen.Model(TEXT, design), **options)
    with pytest.raises(StangenError, match=r"differ in optimize\."):
        stangen.recover(stangen.Model(TEXT, design, optimize=False), **options)


def test_failed_and_unconverged_fits_are_counted(monkeypatch):
    fit, calls = Sampler.fit, iter(range(100))

    def fail_once(*arguments):
        if next(calls) == 1:
            raise stangen.EngineError("The engine was killed.")
        return fit(*arguments)

    monkeypatch.setattr(Sampler, "fit", fail_once)
    study = stangen.recover(TEXT, cores=1, **STUDY | {"replications": 2, "draws": 20})
    assert study.fits["status"].tolist() == ["unconverged", "failed", "unconverged", "unconverged"]
    assert "4 fits: 0 ok, 3 unconverged, 1 failed." in str(study)
    assert "The engine was killed." in str(study)
    assert set(study.summary()["failed"]) == {1}


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "table.csv").write_text("mine")
    with pytest.raises(StangenError, match="holds other files"):
        stangen.recover(TEXT, output=tmp_path, **STUDY)
    assert (tmp_path / "table.csv").read_text() == "mine"


def test_a_study_for_cmdstan_has_one_program(monkeypatch):
    from stangen.engines import engine_named

    monkeypatch.setattr("stangen.posterior.sampling.engine_named", lambda _: engine_named("stanli"))
    recovery = stangen.recover(TEXT, cores=1, engine="cmdstan", **STUDY | {"replications": 2})
    table = stangen.Model(TEXT, stangen.design(agent=8, trial=20)).simulate()
    grid = {"bias": "normal({0, 1}, {0.5, 2})"}
    priors = stangen.sensitivity(TEXT, table, priors=grid, cores=1, engine="cmdstan", draws=50)
    assert recovery.fits["program"].nunique() == priors.fits["program"].nunique() == 1


def test_a_short_fit_is_not_thereby_unconverged():
    study = stangen.recover(TEXT, cores=1, **STUDY | {"chains": 2, "draws": 100})
    assert (study.fits["min_ess"] < 400).all()
    assert set(study.fits["status"]) == {"ok"}
    assert "of the ok fits had few effective draws" in str(study)
