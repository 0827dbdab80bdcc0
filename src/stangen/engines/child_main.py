"""The main loop of an engine's child process: `child_main.py SCRIPT PARENT_PID SCRATCH`.

Requests, pickled on standard input, name a function of SCRIPT and its arguments. Replies go to
standard output. To start quickly, neither this file nor SCRIPT imports stangen, so SCRIPT says
what went wrong through the built-in exceptions in `_FAILURES`. A function that yields has each
part sent at once.
"""

import contextlib
import io
import os
import pickle
import re
import runpy
import shutil
import signal
import sys
import threading
import time
from collections.abc import Generator
from typing import Any

import psutil

_FAILURES = {
    SyntaxError: "program",
    FloatingPointError: "start",
    ImportError: "missing",
    MemoryError: "memory",
    OSError: "system",
}
_ITERATION = re.compile(r"Chain \[(\d+)\] Iteration: +(\d+) /")


class _Replies(io.TextIOBase):
    """The pipe to the parent. As `sys.stdout`, it forwards the engines' progress lines."""

    def __init__(self) -> None:
        self._pipe = os.fdopen(os.dup(1), "wb")
        self._lock = threading.Lock()
        # Whatever native code prints must stay out of the pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)

    def send(self, *reply: Any) -> None:
        with self._lock:
            pickle.dump(reply, self._pipe, protocol=5)
            self._pipe.flush()

    def send_failure(self, error: Exception) -> None:
        kinds = (kind for cls, kind in _FAILURES.items() if isinstance(error, cls))
        self.send(next(kinds, "other"), str(error))

    def write(self, text: str) -> int:
        for chain, done in _ITERATION.findall(text):
            self.send("progress", int(chain) - 1, int(done))
        return len(text)


def _cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def _serve(script: str, replies: _Replies) -> None:
    try:
        functions = runpy.run_path(script)
    except (ImportError, OSError) as error:
        replies.send("missing", str(error))
        return
    counted = 0.0

    def send_timed(kind: str, content: Any) -> None:
        nonlocal counted
        replies.send(kind, content, _cpu_seconds() - counted)
        counted = _cpu_seconds()

    def answer(name: str, arguments: dict[str, Any]) -> None:
        result = functions[name](**arguments)
        if isinstance(result, Generator):
            for part in result:
                send_timed("part", part)
            result = None
        send_timed("result", result)

    while True:
        request = pickle.load(sys.stdin.buffer)
        try:
            answer(*request)
        except Exception as error:
            replies.send_failure(error)
        del request
        counted = _cpu_seconds()


def _end(scratch: str) -> None:
    """Stop this process and the programs it started, leaving no file behind."""
    if scratch:
        programs = psutil.Process().children(recursive=True)
        for program in programs:
            with contextlib.suppress(psutil.Error):
                program.kill()
        psutil.wait_procs(programs, timeout=1)
        shutil.rmtree(scratch, ignore_errors=True)
        if sys.platform != "win32":
            # The group also holds any program that was started meanwhile.
            os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(1)


def _end_with_parent(pid: int, scratch: str) -> None:
    # A parent that is killed outright can tell nobody.
    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    _end(scratch)


def _main(script: str, parent: str, scratch: str) -> None:
    threading.Thread(target=_end_with_parent, args=(int(parent), scratch), daemon=True).start()
    sys.stdout = replies = _Replies()
    try:
        _serve(script, replies)
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        _end(scratch)
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)


if __name__ == "__main__":
    _main(*sys.argv[1:])
