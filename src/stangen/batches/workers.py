"""Where a study's fits run: in processes on this machine, on an executor, or on Dask."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from stangen.engines.children import Cancellation, Service, ask, release
from stangen.errors import StangenError

Submit = Callable[..., Future[Any]]

_SECONDS_TO_CONNECT = 10
_WORKER = Service(
    "A study's worker",
    str(Path(__file__).with_name("worker.py")),
    "Pass cores=1 to run the study in this process.",
)
"""Unlike those of `multiprocessing`, these processes never run the user's script again."""


@contextmanager
def open_workers(count: int, executor: Executor | None, scheduler: str | None) -> Iterator[Submit]:
    """Gives a function that works like `Executor.submit`. A caller's own executor stays open."""
    if executor is not None:
        yield executor.submit
    elif scheduler is not None:
        with _dask_client(scheduler) as client:
            yield client.get_executor(pure=False).submit
    elif count == 1:
        yield _at_once
    else:
        cancellation = Cancellation()
        threads = ThreadPoolExecutor(count, thread_name_prefix="stangen")
        try:
            submit: Submit = threads.submit
            yield partial(submit, _in_process, cancellation)
        finally:
            cancellation.cancel()
            threads.shutdown(cancel_futures=True)
            release(_WORKER)


def _at_once(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    """On the caller's thread, where Ctrl-C reaches it."""
    future: Future[Any] = Future()
    future.set_result(function(*arguments))
    return future


def _in_process(cancellation: Cancellation, function: Callable[..., Any], *arguments: Any) -> Any:
    # Threads alone would queue for the interpreter during each fit's pilot and diagnostics.
    request = {"function": function, "arguments": arguments}
    return ask(_WORKER, "call", request, cancellation=cancellation)[0]


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise StangenError(
            "A scheduler needs Dask, which is not installed.",
            fix='Run: pip install "stangen[dask]"',
        ) from None
    try:
        return Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise StangenError(
            f"Cannot reach a Dask scheduler at {address!r}: {error}",
            fix="Give the address that `dask scheduler` prints when it starts.",
        ) from None
