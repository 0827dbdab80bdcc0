"""Run an engine in a child process, and keep that process for the next request.

An engine can crash, and stanli does when it is called off the main thread. In a child, a crash
becomes an error, and Ctrl-C can stop native code at once.
"""

import atexit
import contextlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

import psutil

from stangen.engines.job import usable_cores
from stangen.errors import EngineError, StartError

_HERE = Path(__file__).parent
_BLAS_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_ENGINE_VARIABLES = ("CMDSTAN", "CXX", "STANGEN_CACHE")
"""An idle child is reused only while these are as it found them."""

Listeners = Mapping[str, Callable[..., None] | None]
"""Who hears of a child's "progress", and of each "part" of its result with its CPU seconds."""


@dataclass(frozen=True)
class Service:
    """A kind of child."""

    name: str
    script: str
    install: str
    """What to do if the engine is missing."""
    runs_programs: bool = False
    """It starts processes and writes files, so it gets a process group and a scratch folder."""


class Cancellation:
    """Lets one thread end the requests that others wait for. Only the main one hears Ctrl-C."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_cancelled = False
        self._busy: set[subprocess.Popen[bytes]] = set()

    def cancel(self) -> None:
        with self._lock:
            self._is_cancelled = True
            for process in self._busy:
                process.kill()

    @contextlib.contextmanager
    def covering(self, process: subprocess.Popen[bytes]) -> Iterator[None]:
        with self._lock:
            if self._is_cancelled:
                raise KeyboardInterrupt
            self._busy.add(process)
        try:
            yield
        finally:
            with self._lock:
                self._busy.remove(process)


def ask(
    service: Service,
    function: str,
    arguments: dict[str, Any],
    listeners: Listeners | None = None,
    cancellation: Cancellation | None = None,
) -> tuple[Any, float]:
    """Call a function of the service's script. Gives its result and the child's CPU seconds."""
    child = _IDLE.take(service) or _Child(service)
    try:
        with (cancellation or Cancellation()).covering(child.process):
            kind, *content = child.exchange((function, arguments), listeners or {})
    except BaseException:
        child.stop()
        raise
    if kind in ("result", "start"):
        _IDLE.keep(child)
    else:
        child.stop()
    if kind != "result":
        raise _failure(service, kind, content[0])
    return content[0], content[1]


def release(service: Service) -> None:
    """Stop a service's idle children, to free their memory."""
    while child := _IDLE.take(service):
        child.stop()


def _engine_variables() -> list[str | None]:
    return [os.environ.get(name) for name in _ENGINE_VARIABLES]


class _Child:
    def __init__(self, service: Service) -> None:
        self.service, self.variables = service, _engine_variables()
        self.scratch = ""
        try:
            if service.runs_programs:
                self.scratch = tempfile.mkdtemp(prefix="stangen-")
            self.process = self._start()
        except OSError as error:
            self._remove_scratch()
            raise _failure(service, "system", str(error)) from error
        self.requests = cast(IO[bytes], self.process.stdin)
        self.replies = cast(IO[bytes], self.process.stdout)

    def _start(self) -> subprocess.Popen[bytes]:
        environment = os.environ | dict.fromkeys(_BLAS_THREADS, "1")
        environment["PYTHONPATH"] = os.pathsep.join(str(entry) for entry in sys.path if entry)
        if self.scratch:
            environment["TMPDIR"] = self.scratch
        scripts = [str(_HERE / "child_main.py"), str(_HERE / self.service.script)]
        return subprocess.Popen(
            [sys.executable, "-P", *scripts, str(os.getpid()), self.scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
            start_new_session=self.service.runs_programs,
        )

    def exchange(self, request: object, listeners: Listeners) -> tuple[Any, ...]:
        # A child that failed to start has closed the pipe, and its reply says why.
        with contextlib.suppress(BrokenPipeError):
            pickle.dump(request, self.requests, protocol=5)
            self.requests.flush()
        while (reply := self._receive())[0] in ("progress", "part"):
            if listener := listeners.get(reply[0]):
                listener(*reply[1:])
        return reply

    def _receive(self) -> tuple[Any, ...]:
        try:
            return tuple(pickle.load(self.replies))
        except (EOFError, pickle.UnpicklingError):
            self.stop()
            raise _death(self.service, self.process.returncode) from None

    def stop(self) -> None:
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if self.service.runs_programs and sys.platform != "win32":
                    os.killpg(self.process.pid, signal.SIGKILL)
                else:
                    self._kill()
            self.process.wait()
        self.close_pipes()
        self._remove_scratch()

    def _kill(self) -> None:
        with contextlib.suppress(psutil.Error):
            own = psutil.Process(self.process.pid)
            # A worker's engine is left to notice, since it has files to remove.
            programs = own.children(recursive=True) if self.service.runs_programs else []
            for process in [own, *programs]:
                with contextlib.suppress(psutil.Error):
                    process.kill()

    def close_pipes(self) -> None:
        for pipe in (self.requests, self.replies):
            with contextlib.suppress(OSError):
                pipe.close()

    def _remove_scratch(self) -> None:
        if self.scratch:
            shutil.rmtree(self.scratch, ignore_errors=True)


class _IdleChildren:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._children: list[_Child] = []

    def take(self, service: Service) -> _Child | None:
        with self._lock:
            for child in [child for child in self._children if child.service == service]:
                self._children.remove(child)
                if child.process.poll() is None and child.variables == _engine_variables():
                    return child
                child.stop()
        return None

    def keep(self, child: _Child) -> None:
        with self._lock:
            self._children.append(child)
            if len(self._children) > usable_cores() + 1:
                self._children.pop(0).stop()

    def stop(self) -> None:
        with self._lock:
            while self._children:
                self._children.pop().stop()

    def disown(self) -> None:
        """After a fork, leave the children to the process that started them."""
        for child in self._children:
            child.close_pipes()
            child.process.returncode = 0
        self._lock, self._children = threading.Lock(), []


_IDLE = _IdleChildren()
atexit.register(_IDLE.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_IDLE.disown)


def _death(service: Service, status: int) -> BaseException:
    if status == -signal.SIGINT:
        # A terminal's Ctrl-C reaches the child too, which stops a fit on any thread.
        return KeyboardInterrupt()
    if status < 0 and signal.Signals(-status).name in ("SIGKILL", "SIGTERM"):
        return EngineError(
            f"{service.name} was killed before it finished.",
            fix="If nobody stopped it, the machine may have run out of memory: "
            "try fewer draws, or fewer chains at once.",
        )
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return EngineError(
        f"{service.name} crashed ({how}).",
        fix="Try the other engine, and please report the model that did this.",
    )


def _failure(service: Service, kind: str, message: str) -> EngineError:
    name, message = service.name, message.strip()
    match kind:
        case "start":
            return StartError(
                f"{name} found no starting point with a finite density and gradient.\n{message}"
            )
        case "program":
            return EngineError(
                f"{name} rejected the Stan program or its data:\n{message}",
                fix="This is a bug in stangen, not a mistake in your model. Please report it.",
            )
        case "missing":
            return EngineError(f"{name} cannot be used: {message}", fix=service.install)
        case "memory":
            return EngineError(f"{name} ran out of memory.", fix="Try fewer draws or chains.")
        case "system":
            return EngineError(
                f"{name} could not run: {message}",
                fix="If the disk is full, free some space, or set TMPDIR and STANGEN_CACHE "
                "to folders on another disk.",
            )
    return EngineError(f"{name} failed: {message}")
