"""A fit with an output keeps its finished chains, and the same call goes on from them."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import stangen
from stangen.cli import main
from stangen.engines import Job, Settings, drivers
from stangen.errors import ChainsWarning, EngineError, SaveError, StangenError, StartError
from stangen.posterior import chain_files, resuming, sampling

pytestmark = [
    pytest.mark.filterwarnings("ignore::stangen.StangenWarning"),
    pytest.mark.filterwarnings("error::stangen.errors.ChainsWarning"),
]
posix = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals or links")

TEXT = "y ~ x"
TABLE = pd.DataFrame(
    {"y": [0.5, 1.25, 1.0, 2.5, 2.0, 3.75], "x": range(6), "name": [f"Secret{i}" for i in range(6)]}
)
QUICK = {"chains": 3, "draws": 20, "warmup": 20, "cores": 1}
COMMAND = ["fit", TEXT, "--data", "data.csv", "-o", "fit.nc"]
COMMAND += [f"--{name}={value}" for name, value in QUICK.items()]
FOLDER = Path("fit.nc.chains")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def model():
    return stangen.Model(TEXT, TABLE)


@pytest.fixture(scope="module")
def whole(model):
    return model.fit(**QUICK)


@pytest.fixture
def sampled(monkeypatch):
    """The chains that each request to an engine asked for."""
    requests, ask = [], drivers.ask

    def spy(service, function, arguments, *rest):
        if function == "sample":
            requests.append(arguments["chains"])
        return ask(service, function, arguments, *rest)

    monkeypatch.setattr(drivers, "ask", spy)
    return requests


def interrupt(model, after=2, **options):
    """Ctrl-C, once so many chains are written."""
    written = []

    def write(*arguments):
        chain_files.write_chain(*arguments)
        written.append(arguments[0])
        if len(written) == after:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(resuming, "write_chain", write)
        model.fit(**QUICK | {"output": "fit.nc"} | options)
    return written


@pytest.fixture(scope="module")
def two_chains(model, tmp_path_factory):
    return interrupt(model, output=tmp_path_factory.mktemp("stopped") / "fit.nc")


@pytest.fixture
def kept(two_chains):
    shutil.copytree(two_chains[0].parent, FOLDER)
    return [FOLDER / path.name for path in two_chains]


def resume(model, **options):
    return model.fit(**QUICK | {"output": "fit.nc"} | options)


def assert_same(fit, other):
    for part in ("draws", "stats"):
        mine, theirs = getattr(fit.posterior, part), getattr(other.posterior, part)
        assert list(mine) == list(theirs)
        for name in mine:
            np.testing.assert_array_equal(mine[name], theirs[name], strict=True)


def test_an_output_changes_no_draw_and_leaves_only_the_fit(whole, capsys):
    Path("fit.nc").write_text("an earlier fit")
    fit = stangen.fit(TEXT, TABLE, **QUICK | {"cores": 2}, output="fit.nc", keep=iter(["name"]))
    assert_same(fit, whole)
    assert_same(loaded := stangen.load("fit.nc"), whole)
    assert "name" in loaded.data
    assert os.listdir() == ["fit.nc"]
    assert "Resuming" not in capsys.readouterr().err


@pytest.mark.parametrize(
    "engine", ["stanli", pytest.param("cmdstan", marks=[pytest.mark.cmdstan, pytest.mark.validate])]
)
def test_the_same_call_samples_only_the_missing_chains(model, engine, sampled, capsys):
    Path("fit.nc").write_text("an earlier fit")
    first, second = interrupt(model, engine=engine)
    assert "Stopped: 1 of 3 chains is kept" in capsys.readouterr().err  # stopped within the second
    assert Path("fit.nc").read_text() == "an earlier fit"
    assert b"Secret" not in first.read_bytes()
    chain_files.write_chain(second, {}, replace(chain_files.read_chain(second), cpu_seconds=1e6))
    fit = resume(model, engine=engine, cores=2)
    assert sampled == [[0, 1, 2], [2]]
    said = capsys.readouterr().err
    assert f"2 of 3 chains are kept in '{FOLDER.resolve()}'. Sampling the other one." in said
    assert_same(fit, model.fit(**QUICK, engine=engine))
    assert 1e6 < stangen.load("fit.nc").run.cpu_seconds < 1e6 + 1000
    assert os.listdir() == ["fit.nc"]


def test_an_unused_column_does_not_matter_and_progress_can_be_silent(kept, sampled, capsys):
    resume(stangen.Model(TEXT, TABLE.drop(columns="name")), progress=False)
    assert sampled == [[2]]
    assert capsys.readouterr() == ("", "")


def shifted_pilot(patch):
    def job(*arguments, **options):
        found = real(*arguments, **options)
        return replace(found, variances=np.nextafter(found.variances, np.inf))

    real = sampling._job
    patch.setattr(sampling, "_job", job)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"text": "y ~ x; b_x ~ normal(0, 1)"}, "differs in text\\."),
        ({"data": TABLE.assign(y=TABLE.y + 1e-12)}, "differs in data\\."),
        ({"seed": 2, "target_accept": 0.7}, "differs in seed and target_accept\\."),
        (lambda patch: patch.setattr(resuming, "__version__", "9"), "in stangen version\\."),
        (lambda patch: patch.setattr(drivers.Stanli, "version", lambda _: "9"), "engine version"),
        (shifted_pilot, "whose plan differs"),
    ],
)
def test_another_call_neither_uses_nor_removes_them(kept, sampled, monkeypatch, change, said):
    before = [path.read_bytes() for path in kept]
    options = change(monkeypatch) or {} if callable(change) else change
    with pytest.warns(ChainsWarning, match=said):
        stangen.fit(**{"text": TEXT, "data": TABLE, "output": "fit.nc"} | QUICK | options)
    assert sampled == [[0, 1, 2]]
    assert [path.read_bytes() for path in sorted(FOLDER.iterdir())] == before


def test_every_part_of_a_job_is_in_its_digest():
    job = Job("code", {"x": np.arange(4.0)}, Settings(), [{"a": 1.0}], "diag_e", np.ones(1))
    changes = {"code": "other", "data": {"x": np.arange(4.0).reshape(2, 2)}, "starts": [{"a": 2.0}]}
    changes |= {"metric": "dense_e", "variances": None}
    jobs = [job, *(replace(job, **{name: value}) for name, value in changes.items())]
    assert len({*map(resuming._job_digest, jobs)}) == len(jobs)


def test_a_damaged_chain_is_sampled_again(model, whole, kept, sampled):
    kept[0].write_bytes(kept[1].read_bytes())  # whole, but another chain
    with pytest.warns(ChainsWarning, match="-1.chain' is damaged"):
        assert_same(resume(model), whole)
    assert sampled == [[0, 2]]


def test_no_damage_goes_unnoticed(kept):
    content = kept[0].read_bytes()
    assert chain_files.read_chain(kept[0])
    for at in range(0, len(content), 97):
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]):
            kept[0].write_bytes(damaged)
            assert chain_files.read_chain(kept[0]) is None
            assert isinstance(chain_files.read_call(kept[0]), dict)


@posix
def test_only_the_chains_are_removed(model, kept):
    Path("mine.txt").write_text("mine")
    (FOLDER / "notes.chain").write_text("mine")
    (FOLDER / f".{kept[0].stem}-0a1b2c3d.chain").write_text("half written when it was killed")
    kept[0].unlink()
    kept[0].symlink_to("../mine.txt")
    with pytest.warns(ChainsWarning, match="damaged"):
        resume(model)
    assert os.listdir(FOLDER) == ["notes.chain"]
    assert Path("mine.txt").read_text() == "mine"


def fill_disk(monkeypatch, fails):
    """`fails` says for each write in turn whether it finds the disk full."""

    def sync(_):
        if next(turns):
            raise OSError(errno.ENOSPC, "No space left on device")

    turns = iter(fails)
    monkeypatch.setattr(os, "fsync", sync)


def test_a_full_disk_costs_no_chain(model, whole, sampled, monkeypatch):
    fill_disk(monkeypatch, [True, False, False, False, True, False])
    with (
        pytest.warns(ChainsWarning, match="disk is full. Sampling goes on"),
        pytest.raises(SaveError, match=r"'fit\.nc': the disk is full") as failure,
    ):
        resume(model)
    assert_same(failure.value.fit, whole)
    assert len(os.listdir(FOLDER)) == 3
    assert_same(resume(model), whole)
    assert sampled == [[0, 1, 2]]
    assert os.listdir() == ["fit.nc"]


def test_chains_of_a_first_attempt_are_not_mixed_with_the_second(model, sampled, monkeypatch):
    def job(*arguments, scatter):
        found = real(*arguments, scatter=scatter)
        stuck = {name: np.nan * np.asarray(x) for name, x in found.starts[1].items()}
        return replace(found, starts=[found.starts[0], stuck, stuck]) if scatter else found

    real = sampling._job
    monkeypatch.setattr(sampling, "_job", job)
    interrupt(model)
    fit = resume(model)
    assert sampled == [[0, 1, 2], [0, 1, 2], [1, 2]]
    assert_same(fit, model.fit(**QUICK))
    assert os.listdir() == ["fit.nc"]


def test_a_model_that_cannot_start_leaves_nothing(model, monkeypatch):
    monkeypatch.setattr(sampling, "total_log_likelihood", lambda *_: np.array(-np.inf))
    with pytest.raises(StartError):
        resume(model)
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"output": "data.csv"}, "would overwrite the input"),
        ({"output": "fit.pdf"}, "End its name in"),
        ({"output": "no/fit.nc"}, "there is no folder"),
        ({"output": True}, "cannot be a bool"),
        ({"output": "taken.nc"}, "Cannot make the folder"),
        ({"output": "fit.nc", "keep": "nme"}, "Did you mean 'name'"),
        ({"keep": "name"}, "Add output="),
    ],
)
def test_a_bad_output_is_refused_before_sampling(sampled, options, said):
    TABLE.to_csv("data.csv", index=False)
    Path("taken.nc.chains").touch()
    with pytest.raises(StangenError, match=said):
        stangen.fit(TEXT, "data.csv", **options)
    assert not sampled
    assert sorted(os.listdir()) == ["data.csv", "taken.nc.chains"]


@posix
def test_a_device_has_no_folder(model, whole):
    assert_same(resume(model, output=os.devnull), whole)
    assert not os.path.exists(f"{os.devnull}.chains")


def test_the_command_warns_in_a_terminal_even_if_quiet(kept, capsys, monkeypatch):
    TABLE.to_csv("data.csv", index=False)
    kept[0].write_bytes(b"")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    with pytest.raises(SystemExit, match="0"):
        main([*COMMAND, "--quiet"])
    printed = capsys.readouterr()
    assert printed.err == f"'{kept[0].resolve()}' is damaged, so that chain is sampled again.\n"
    assert "b_x" in printed.out


PAUSE_AFTER_TWO = """
import signal, sys
from stangen.cli import main
from stangen.posterior import chain_files, resuming
def write(path, *rest):
    chain_files.write_chain(path, *rest)
    if path.stem.endswith("-2"):
        print("written", flush=True)
        signal.pause()
resuming.write_chain = write
main(sys.argv[1:])
"""


@posix
@pytest.mark.thorough
def test_a_running_command_has_its_output_to_itself_until_it_is_killed(whole, sampled, capsys):
    TABLE.to_csv("data.csv", index=False)
    script = [sys.executable, "-c", PAUSE_AFTER_TWO, *COMMAND]
    with subprocess.Popen(script, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "written\n"
            with pytest.raises(SystemExit, match="2"):
                main(COMMAND)
            assert "Another fit is running" in capsys.readouterr().err
        finally:
            process.kill()
    with pytest.raises(SystemExit, match="0"):
        main(COMMAND)
    assert "Resuming: 2 of 3 chains" in capsys.readouterr().err
    assert sampled == [[2]]
    assert_same(stangen.load("fit.nc"), whole)
    assert sorted(os.listdir()) == ["data.csv", "fit.nc"]


@posix
@pytest.mark.thorough
def test_a_chain_that_is_killed_costs_only_itself(model, sampled, monkeypatch):
    forks = []

    def report(chain, done):
        if not forks:
            engines = psutil.Process().children()
            found = [fork for engine in engines for fork in engine.children()]
            if len(found) == 2:
                forks.extend(found)
                forks[0].send_signal(signal.SIGKILL)

    long = {"warmup": 200_000, "cores": 2}
    with monkeypatch.context() as patch, pytest.raises(EngineError, match="stanli was killed"):
        patch.setattr(sampling.Stages, "begin_sampling", lambda *_: report)
        resume(model, **long)
    assert len(os.listdir(FOLDER)) == 1
    assert not any(fork.is_running() for fork in forks)
    assert sampled == [[0, 1, 2]]
