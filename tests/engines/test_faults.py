"""Crashes, signals, threads and forks: each ends in a result or an error, and no orphan."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from engine_cases import job

from stangen.engines import engine_named
from stangen.errors import EngineError

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")

PRELUDE = f"""
import os, signal, sys
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
signal.signal(signal.SIGINT, signal.default_int_handler)
from engine_cases import *
from stangen.engines import engine_named
from stangen.errors import EngineError
engine = engine_named(sys.argv[1])
def say(*words):
    print(*words, flush=True)
"""


@pytest.fixture
def user(tmp_path):
    """Start a script as a user would, in its own session and with its own temporary folder."""
    started = []

    def start(engine_name, script):
        process = subprocess.Popen(
            [sys.executable, "-c", PRELUDE + script, engine_name],
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"TMPDIR": str(tmp_path)},
            start_new_session=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()


def descendants_once_sampling(process):
    assert process.stdout.readline().strip() == "sampling"
    descendants = psutil.Process(process.pid).children(recursive=True)
    assert descendants
    return descendants


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_all_end(processes):
    for _ in range(600):
        if not any(map(is_alive, processes)):
            return
        time.sleep(0.05)
    for process in filter(is_alive, processes):
        process.kill()
    pytest.fail("a process was left running")


SAMPLE_FOR_EVER = """
def sample():
    try:
        engine.sample(endless_job(), lambda chain, done: chain == 0 and say("sampling"))
    except (KeyboardInterrupt, EngineError) as error:
        say(type(error).__name__, error)
"""


def test_a_killed_parent_leaves_nothing(engine_name, user, tmp_path):
    process = user(engine_name, SAMPLE_FOR_EVER + "sample()")
    descendants = descendants_once_sampling(process)
    process.kill()
    assert_all_end(descendants)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("stop", ["kill", "interrupt", "kill the engine"])
def test_chains_in_forks_end_with_the_fit(user, stop):
    script = """
class Keeper:
    finished = {}
try:
    report = lambda chain, done: (chain, done) == (1, 1) and say("sampling")
    engine.sample(job(warmup=10**9, cores=2), report, Keeper())
except (KeyboardInterrupt, EngineError) as error:
    say(type(error).__name__)
signal.pause()
"""
    process = user("stanli", script)
    descendants = descendants_once_sampling(process)
    assert len(descendants) == 3
    if stop == "kill":
        process.kill()
    elif stop == "interrupt":
        os.killpg(process.pid, signal.SIGINT)
        assert process.stdout.readline() == "KeyboardInterrupt\n"
    else:
        descendants[0].kill()
        assert process.stdout.readline() == "EngineError\n"
    assert_all_end(descendants)


def test_an_interrupt_stops_sampling(engine_name, user, tmp_path):
    process = user(engine_name, SAMPLE_FOR_EVER + "sample(); signal.pause()")
    descendants = descendants_once_sampling(process)
    process.send_signal(signal.SIGINT)
    assert process.stdout.readline().strip() == "KeyboardInterrupt"
    assert_all_end(descendants)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("cores", [1, 2])
def test_an_interrupt_to_the_parent_alone_stops_a_study(user, cores):
    script = f"""
import stangen
text = "y ~ gaussian(m, sigma=1); m ~ normal(0, 1)"
stangen.recover(text, sizes=dict(trial=9), warmup=10**9, cores={cores})
"""
    process = user("stanli", script)
    descendants = []
    while sum("child_stanli" in " ".join(child.cmdline()) for child in descendants) < cores:
        assert process.poll() is None
        time.sleep(0.2)
        descendants = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert_all_end([psutil.Process(process.pid), *descendants])
    assert process.wait() == -signal.SIGINT


def test_ctrl_c_in_a_terminal_stops_a_fit_on_another_thread(user):
    script = "import threading; threading.Thread(target=sample).start(); signal.pause()"
    process = user("stanli", SAMPLE_FOR_EVER + script)
    descendants = descendants_once_sampling(process)
    os.killpg(process.pid, signal.SIGINT)
    assert process.stdout.readline().strip() == "KeyboardInterrupt"
    assert_all_end(descendants)


@pytest.mark.parametrize(("number", "word"), [("SIGKILL", "killed"), ("SIGSEGV", "crashed")])
def test_a_dead_engine_is_an_error_and_the_next_fit_works(engine_name, user, number, word):
    script = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
    script += "sample(); say(engine.sample(job()).variables['s'].shape)"
    process = user(engine_name, SAMPLE_FOR_EVER + script)
    descendants = descendants_once_sampling(process)
    descendants[0].send_signal(getattr(signal, number))
    output, _ = process.communicate(timeout=60)
    assert output.startswith("EngineError")
    assert word in output
    assert output.endswith("(2, 50)\n")
    assert_all_end(descendants)


def test_threads_fit_an_lkj_prior_at_once():
    def fit(seed):
        return engine_named("stanli").sample(job(seed=seed)).variables["L"]

    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(fit, range(6)))
    np.testing.assert_array_equal(together, [fit(seed) for seed in range(6)])


def test_the_child_is_reused_but_not_shared_with_a_fork(user):
    script = """
import psutil
def fit():
    total = engine.sample(job()).variables["s"].sum()
    say(total, *[child.pid for child in psutil.Process().children()])
fit()
if os.fork() == 0:
    fit()
    sys.exit()
os.wait()
fit()
psutil.Process().children()[0].kill()
os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
fit()
"""
    output, _ = user("stanli", script).communicate(timeout=60)
    totals, children = zip(*(line.split() for line in output.splitlines()), strict=True)
    before, forked, after, replaced = children
    assert len(set(totals)) == 1
    assert before == after
    assert len({before, forked, replaced}) == 3


def test_a_full_disk_is_a_clear_error(monkeypatch):
    def full(**_):
        raise OSError(28, "No space left on device")

    monkeypatch.setenv("CMDSTAN", "a CmdStan with no idle child")
    monkeypatch.setattr("tempfile.mkdtemp", full)
    with pytest.raises(EngineError, match=r"(?s)No space left.*free some space"):
        engine_named("cmdstan").sample(job())


def test_stanli_needs_no_disk(user):
    script = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))\n"
    script += "say(engine.sample(job()).variables['s'].shape)"
    assert user("stanli", script).communicate(timeout=60)[0] == "(2, 50)\n"


@pytest.mark.cmdstan
def test_cmdstan_output_cut_short_is_an_error(user, build_cache, monkeypatch, tmp_path):
    monkeypatch.setenv("STANGEN_CACHE", build_cache)
    engine_named("cmdstan").sample(job())
    script = """
import resource
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
try:
    engine.sample(job(draws=1000))
except EngineError:
    say("refused")
"""
    assert user("cmdstan", script).communicate(timeout=60)[0] == "refused\n"
    assert not list(tmp_path.iterdir())


@pytest.mark.cmdstan
@pytest.mark.thorough
def test_two_processes_build_one_program(user, monkeypatch, tmp_path):
    monkeypatch.setenv("STANGEN_CACHE", str(tmp_path / "a cache"))
    monkeypatch.delenv("CXX", raising=False)
    script = """
code = "parameters { real x; } model { target += -x * x; }"
say(engine.log_density(code, {}, [{"x": 3.0}])[0][0])
"""
    both = [user("cmdstan", script) for _ in range(2)]
    assert [process.communicate(timeout=300)[0] for process in both] == ["-9.0\n"] * 2
    left = [path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".lock"]
    assert [path.parent.name for path in left] == ["cmdstan"]
