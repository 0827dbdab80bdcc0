"""What a slow fit shows. Times are made up, or a test waits until the line has appeared."""

import heapq
import io
import sys
import time
from unittest.mock import Mock

import numpy as np
import pytest

import stangen
from stangen.cli import main
from stangen.engines import Settings, stages
from stangen.engines.progress import Line
from stangen.engines.stages import Log, Stages, shown_stages
from stangen.engines.time_left import TimeLeft, in_words
from stangen.optimize.planner import Planner

TABLE = {"y": [0.1, 0.9, 0.4, 1.6]}


def run(settings, paces, finished=()):
    """(time, chain, iteration) of each report. The first 100 iterations are ten times as slow."""
    free, reports = [0.0] * settings.cores, []
    for chain in sorted({*range(settings.chains)} - {*finished}):
        costs = np.where(np.arange(settings.iterations) < 100, 10.0, 1.0) * paces[chain]
        times = free[0] + np.cumsum(costs)
        reports += [(times[i - 1], chain, i) for i in (1, *range(20, settings.iterations + 1, 20))]
        heapq.heapreplace(free, times[-1])
    return sorted(reports)


def errors(settings, paces, finished=()):
    """At each report that has an estimate: the share of the time gone, and its error as one."""
    reports, left = run(settings, paces, finished), TimeLeft(settings, finished)
    end, found = reports[-1][0], []
    for now, chain, done in reports:
        left.report(chain, done, now)
        if estimate := left.estimate(now):
            found.append((now / end, (now + estimate.seconds) / end - 1))
    assert left.share_done == 1
    return np.array(found).T


@pytest.mark.parametrize(
    ("chains", "cores", "finished"), [(4, 4, ()), (4, 1, ()), (4, 3, ()), (4, 2, (0, 2))]
)
def test_the_estimate_counts_waiting_chains_and_their_slow_warm_up(chains, cores, finished):
    gone, error = errors(Settings(chains, cores=cores), [1] * chains, finished)
    assert gone[0] < 0.4
    assert np.abs(error).max() < 0.01


def test_the_slowest_chain_sets_the_time():
    gone, error = errors(Settings(cores=4), [1, 1, 1, 5])
    assert np.abs(error[gone > 0.6]).max() < 0.25
    assert np.abs(error[gone > 0.7]).max() < 0.01


def test_a_chain_that_stalls_lengthens_the_estimate():
    left = TimeLeft(Settings(chains=1))
    for done in (1, *range(20, 1501, 20)):
        left.report(0, done, done)
    assert left.estimate(1510).seconds == pytest.approx(490)
    assert left.estimate(9000).seconds > 100


@pytest.mark.parametrize(("warmup", "draws"), [(0, 1), (0, 5), (3, 1), (149, 1), (150, 2)])
def test_the_shortest_chains_have_an_estimate_by_their_end(warmup, draws):
    left = TimeLeft(Settings(chains=2, warmup=warmup, draws=draws, cores=1))
    for chain in range(2):
        for done in range(1, warmup + draws + 1):
            left.report(chain, done, 5.0)
            left.estimate(5.0)
    assert left.estimate(5.0).seconds == 0


def test_times_are_rounded():
    words = [in_words(seconds) for seconds in (0, 7.2, 43, 58, 400, 3590, 9000, 50_000)]
    assert words == ["1 s", "7 s", "45 s", "1 min", "7 min", "1.0 h", "2.5 h", "14 h"]


def test_a_log_of_a_three_hour_fit_has_few_lines(monkeypatch):
    settings, told, log = Settings(cores=2), Stages("Planning", is_shown=True), Log()
    lines = [log.entry(told.line(30), 30)]
    report = told.begin_sampling(settings)
    lines.append(log.entry(told.line(40), 40))
    for now, chain, done in run(settings, [2] * 4):
        monkeypatch.setattr(stages, "time", Mock(monotonic=lambda now=now: now))
        report(chain, done)
        lines.append(log.entry(told.line(now), now + 40))
    lines = list(filter(None, lines))
    assert lines[:3] == [
        "[0:00:30] Planning",
        "[0:00:40] Building the program",
        "[0:01:00] Warming up: 0%, too early to tell the time left",
    ]
    assert "[0:35:20] Warming up: 3%, perhaps 2.6 h left" in lines
    assert "[1:05:20] Sampling: 25%, about 2.1 h left" in lines
    assert len(lines) < 15


class Terminal(io.StringIO):
    def isatty(self):
        return True


def wait_for(is_there):
    for _ in range(3000):
        if is_there():
            return
        time.sleep(0.01)
    pytest.fail("it was never shown")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(stages, "_PATIENCE", 0)
    monkeypatch.setattr(stages, "_LOG_PATIENCE", 0)
    monkeypatch.setattr(stages, "_SECONDS_BETWEEN_LOOKS", 0.002)


@pytest.fixture
def plan_until_shown(monkeypatch, impatient):
    def use(stream):
        def plan(*arguments):
            wait_for(lambda: "Planning" in stream.getvalue())
            return quick(*arguments)

        quick = Planner.plan
        monkeypatch.setattr(Planner, "plan", plan)
        monkeypatch.setattr(sys, "stderr", stream)
        return stream

    return use


@pytest.mark.parametrize(
    "call", [str, lambda model: model.stan_code, lambda model: model.fit(chains=1, draws=2000)]
)
def test_a_terminal_is_told_of_planning(plan_until_shown, call):
    terminal = plan_until_shown(Terminal())
    call(stangen.Model("y ~ 1; sigma = 1", TABLE))
    assert "\x1b[?25h" in terminal.getvalue()  # the cursor is back
    assert sys.stderr is terminal


def test_the_compile_command_tells_of_planning(plan_until_shown, tmp_path, capsys):
    (data := tmp_path / "data.csv").write_text("y\n0.1\n0.9\n0.4\n")
    plan_until_shown(Terminal())
    with pytest.raises(SystemExit, match="0"):
        main(["compile", "y ~ 1", "--data", str(data)])
    assert "Planning" not in capsys.readouterr().out


def test_a_log_gets_plain_lines(plan_until_shown):
    log = plan_until_shown(io.StringIO())
    stangen.fit("y ~ 1; sigma = 1", TABLE, chains=1, draws=2000)
    assert log.getvalue().splitlines()[0].endswith("] Planning")
    assert all(line.isprintable() for line in log.getvalue().split("\n"))


@pytest.mark.parametrize("stream", [io.StringIO, Terminal])
def test_nothing_is_shown_unless_asked_for_and_slow(monkeypatch, impatient, stream):
    monkeypatch.setattr(sys, "stderr", stream())
    stangen.fit("y ~ 1; sigma = 1", TABLE, chains=1, draws=2000, progress=False)
    monkeypatch.setattr(stages, "_PATIENCE", 1e6)
    monkeypatch.setattr(stages, "_LOG_PATIENCE", 1e6)
    stangen.fit("y ~ 1; sigma = 1", TABLE, chains=1, draws=2000)
    assert sys.stderr.getvalue() == ""


def test_a_notebook_has_one_display_for_all_stages(monkeypatch, impatient):
    display = Mock()
    monkeypatch.setitem(sys.modules, "IPython", Mock())
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    update = display.display.return_value.update

    def label():
        return update.called and next(iter(update.call_args.args[0].columns[0].cells)).plain

    with shown_stages("Planning", enabled=True) as told:
        wait_for(lambda: display.display.called)
        told.begin_sampling(Settings())(0, 1)
        wait_for(lambda: label() == "Warming up")
    display.display.assert_called_once()
    update.assert_called_with({"text/plain": "", "text/html": ""}, raw=True)


def test_a_closed_log_stops_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    sys.stderr.close()
    with shown_stages("Planning", enabled=True) as told:
        told.say("Resuming")
        assert told.line(0) == Line("Planning")
