"""The finished chains of a fit that is not yet saved, in a folder beside its output.

A file's name starts with a digest of all that decides its draws. So calls that differ cannot read,
replace or remove each other's chains, and two that are the same would write the same draws.
"""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from stangen.engines import Draws, Job, engine_named
from stangen.engines.stages import Stages
from stangen.errors import ChainsWarning, StangenError, StartError, listing, warn
from stangen.files.writing import beside, make_folder
from stangen.posterior.chain_files import read_call, read_chain, write_chain
from stangen.posterior.fitted_model import WithTable
from stangen.posterior.identity import differences, digest, identity
from stangen.posterior.version import __version__

_LOCK = ".stangen-lock"
_CHAIN = re.compile(r"(?P<key>[0-9a-f]{16})-(?P<attempt>\d+)-\d+\.chain")
_LEFT_BY_A_KILL = re.compile(r"\.(?P<key>[0-9a-f]{16})-\d+-\d+-[0-9a-f]{8}\.chain")


@dataclass
class _Attempt:
    """The chains of one job: an engine's `Keeper`."""

    folder: Path
    prefix: str
    call: dict[str, Any]
    finished: dict[int, Draws] = field(default_factory=dict)
    on_disk: set[int] = field(default_factory=set)
    _unwritten: dict[int, Draws] = field(default_factory=dict)

    def _file(self, chain: int) -> Path:
        return self.folder / f"{self.prefix}-{chain + 1}.chain"

    def read(self, chains: int) -> None:
        for chain in range(chains):
            if os.path.isfile(path := self._file(chain)):
                if draws := read_chain(path):
                    self.finished[chain] = draws
                else:
                    warn(f"'{path}' is damaged, so that chain is sampled again.", ChainsWarning)
        self.on_disk.update(self.finished)

    def keep(self, chain: int, draws: Draws) -> None:
        """A full disk stops no chain: there may be room by the time of the next."""
        has_warned = bool(self._unwritten)
        self._unwritten[chain] = draws
        try:
            for number in list(self._unwritten):
                make_folder(self.folder)
                write_chain(self._file(number), self.call, self._unwritten[number])
                del self._unwritten[number]
                self.on_disk.add(number)
        except StangenError as error:
            if not has_warned:
                effect = f"Sampling goes on, but chain {chain + 1} would not outlast a kill."
                warn(f"{error.cause} {effect}", ChainsWarning)


class KeptChains:
    """Those of one call. If its chains cannot start, it makes a second attempt with another job."""

    def __init__(self, folder: Path, model: WithTable, engine: str, stages: Stages) -> None:
        self._folder, self._model, self._engine, self._stages = folder, model, engine, stages
        self._call: dict[str, Any] = {}
        self._key, self._attempts = "", 0
        self._latest: _Attempt | None = None

    def keeper(self, job: Job) -> _Attempt:
        if not self._attempts:
            self._call = self._describe(job)
            self._key = digest(json.dumps(self._call).encode())
            self._warn_of_others()
        self._attempts += 1
        own = [name for name in self._names(_CHAIN) if name["key"] == self._key]
        if any(int(name["attempt"]) == self._attempts + 1 for name in own):
            raise StartError("An earlier run of this call found that this job cannot start.")
        attempt = self._latest = _Attempt(self._folder, f"{self._key}-{self._attempts}", self._call)
        attempt.read(job.settings.chains)
        if missing := job.settings.chains - len(attempt.finished):
            rest = f"Sampling the other {missing}." if missing > 1 else "Sampling the other one."
        else:
            rest = "None is left to sample."
        if attempt.finished:
            self._stages.say(f"Resuming: {self._tally(attempt)} {rest}")
        return attempt

    def remove(self) -> None:
        """Once the fit is saved."""
        for name in (*self._names(_CHAIN), *self._names(_LEFT_BY_A_KILL)):
            if name["key"] == self._key:
                with contextlib.suppress(OSError):
                    (self._folder / name.string).unlink()

    def say_what_is_kept(self) -> None:
        if self._latest and self._latest.on_disk:
            self._stages.say(f"Stopped: {self._tally(self._latest)} The same call resumes.")

    def _tally(self, attempt: _Attempt) -> str:
        count, chains = len(attempt.on_disk), self._call["chains"]
        verb = "is" if count == 1 else "are"
        return f"{count} of {chains} chains {verb} kept in '{self._folder}'."

    def _describe(self, job: Job) -> dict[str, Any]:
        settings = asdict(job.settings)
        del settings["cores"]
        return {
            **identity(self._model, sorted(self._model.compiled.column_types)),
            **settings,
            "engine": self._engine,
            "engine version": engine_named(self._engine).version(),
            "stangen version": __version__,
            "plan": _job_digest(job),
        }

    def _warn_of_others(self) -> None:
        others = {name["key"]: name.string for name in self._names(_CHAIN)}
        others.pop(self._key, None)
        if not others:
            return
        calls = filter(None, (read_call(self._folder / name) for name in others.values()))
        nearest = min((differences(call, self._call) for call in calls), key=len, default=[])
        # These two follow from the rest, unless the machine or a library has changed.
        causes = [name for name in nearest if name not in ("default priors", "plan")]
        how = f", which differs in {listing(causes or nearest)}" if nearest else ""
        if nearest == ["plan"]:
            how = ", whose plan differs, as it can on another machine or with other libraries"
        warn(
            f"'{self._folder}' holds chains of another call{how}. They are not used, and stay "
            "there: repeat that call to resume it, or delete the folder when this fit is saved.",
            ChainsWarning,
        )

    def _names(self, pattern: re.Pattern[str]) -> list[re.Match[str]]:
        try:
            with os.scandir(self._folder) as entries:
                names = sorted(entry.name for entry in entries if entry.is_file())
        except OSError:
            return []
        return [match for name in names if (match := pattern.fullmatch(name))]


@contextlib.contextmanager
def kept_chains(
    output: str | os.PathLike[str] | None, model: WithTable, engine: str, stages: Stages
) -> Iterator[KeptChains | None]:
    """The block saves the fit: if it ends well, the chains go. A pipe or a device has none."""
    folder = None if output is None else beside(output, ".chains")
    if folder is None:
        yield None
        return
    kept = KeptChains(folder, model, engine, stages)
    with _alone_in(folder, output):
        try:
            yield kept
        except BaseException as error:
            if not isinstance(error, StartError):  # which the same call would meet again
                kept.say_what_is_kept()
            raise
        kept.remove()


@contextlib.contextmanager
def _alone_in(folder: Path, output: object) -> Iterator[None]:
    """The lock ends with its process. It only spares work, so a disk without locks will do."""
    from filelock import FileLock, Timeout

    lock = FileLock(make_folder(folder) / _LOCK)
    try:
        with contextlib.suppress(NotImplementedError):
            lock.acquire(timeout=0)
    except Timeout:
        raise StangenError(
            f"Another fit is running that will be saved as '{output}'.",
            fix="Wait for it, stop it, or name another file.",
        ) from None
    except OSError:
        pass
    try:
        yield
    finally:
        lock.release()
        with contextlib.suppress(OSError):
            (folder / _LOCK).unlink(missing_ok=True)
            folder.rmdir()  # if it is empty


def _job_digest(job: Job) -> str:
    """Draws are in the coordinates that the pilot chose, so its every digit counts."""
    found = hashlib.sha256(f"{job.metric} {job.code}".encode())
    guesses = {} if job.variances is None else {"variances": job.variances}
    for values in (job.data, *(job.starts or ()), guesses):
        for name in sorted(values):
            array = np.asarray(values[name])
            found.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return found.hexdigest()
