"""What the stanli child does. child_main.py runs it, and says what each exception means."""

import contextlib
import functools
import io
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import stanli

# stanli only warns when it drops every transformed parameter and generated quantity.
warnings.filterwarnings("error", "(?s).*are unavailable", RuntimeWarning)
# stanli would try thousands of ways to fuse parts of a run of vector operations, each at a cost for
# every row. That is nine tenths of a copula's preparation, and makes no gradient of ours faster.
os.environ["STANLI_NO_ISLAND_LIVENESS"] = "1"

_Part = tuple[list[int], dict[str, Any], dict[str, Any]]
"""Some chains' numbers, their variables and their sampler's statistics."""


def version() -> str:
    return str(stanli.__version__)


def sample(
    *,
    code: str,
    data: str,
    chains: list[int],
    apart: bool,
    starts: list[str] | None,
    metric: str,
    inverse_metric: Any,
    settings: dict[str, Any],
    refresh: int,
) -> Iterator[_Part]:
    """With `apart`, each chain is yielded when it finishes, and not once all have."""
    built = functools.cache(lambda: _model(code, data, settings["seed"], settings["threads"]))
    cores = min(settings["cores"], len(chains))

    def run(own: list[int]) -> _Part:
        model = built()
        try:
            inits = starts and np.array([model.unconstrain(starts[chain]) for chain in own])
        except ValueError as error:
            raise FloatingPointError(str(error)) from error
        try:
            with _numbered_from(own[0]):
                fit = model.sample(
                    chains=len(own),
                    parallel_chains=min(cores, len(own)),
                    threads_per_chain=settings["threads"],
                    seed=settings["seed"],
                    warmup=settings["warmup"],
                    adapt_engaged=settings["warmup"] > 0,
                    samples=settings["draws"],
                    delta=settings["target_accept"],
                    max_depth=settings["max_depth"],
                    inits=inits,
                    metric=metric,
                    inv_metric=inverse_metric,
                    refresh=refresh,
                )
        except RuntimeError as error:
            if "initializ" in str(error).lower():
                raise FloatingPointError(str(error)) from error
            raise
        variables = {name: np.ascontiguousarray(fit.draws(name)) for name in fit.variables}
        columns = np.moveaxis(fit.sampler_stats, -1, 0).copy()
        return own, variables, dict(zip(stanli.SAMPLER_COLUMNS, columns, strict=True))

    if apart and cores > 1 and hasattr(os, "fork"):
        # Forks share one build, unless it has threads of its own, which a fork would lose.
        _compiled(code)
        if settings["threads"] == 1:
            built()
        yield from _in_forks(run, chains, cores)
    else:
        yield from map(run, _consecutive(chains, cores if apart else len(chains)))


def _consecutive(chains: list[int], most: int) -> list[list[int]]:
    batches: list[list[int]] = []
    for chain in chains:
        if batches and batches[-1][-1] == chain - 1 and len(batches[-1]) < most:
            batches[-1].append(chain)
        else:
            batches.append([chain])
    return batches


@contextlib.contextmanager
def _numbered_from(chain: int) -> Iterator[None]:
    """A chain's number picks its random numbers. stanli takes it in C, but not yet in Python."""
    set_defaults, was_used = stanli._lib.stanli_sample_opts_init, False

    def set_number(options: Any) -> None:
        nonlocal was_used
        set_defaults(options)
        options._obj.chain_id, was_used = chain + 1, True

    stanli._lib.stanli_sample_opts_init = set_number
    try:
        yield
    finally:
        stanli._lib.stanli_sample_opts_init = set_defaults
    if chain and not was_used:
        raise ImportError("this version would give every chain the same random numbers.")


def _in_forks(run: Callable[[list[int]], _Part], chains: list[int], cores: int) -> Iterator[_Part]:
    """A process for each chain. Once one has failed, those that run are finished, and no other."""
    import multiprocessing.connection

    context, waiting = multiprocessing.get_context("fork"), chains[::-1]
    running: dict[Any, Any] = {}
    failures: list[Exception | int] = []
    try:
        while running or (waiting and not failures):
            while waiting and not failures and len(running) < cores:
                reader, writer = context.Pipe(duplex=False)
                fork = context.Process(target=_serve_chain, args=(run, waiting.pop(), writer))
                fork.start()
                writer.close()
                running[reader] = fork
            for reader in multiprocessing.connection.wait(list(running)):  # type: ignore[assignment]
                try:
                    reply = reader.recv()
                except (EOFError, OSError):
                    reply = None
                if isinstance(reply, str):
                    sys.stdout.write(reply)
                    continue
                (fork := running.pop(reader)).join()
                reader.close()
                if isinstance(reply, tuple):
                    yield reply
                elif isinstance(reply, FloatingPointError):
                    raise reply  # all chains will be started elsewhere
                else:
                    failures.append(reply or fork.exitcode or 1)
    finally:
        for fork in running.values():
            fork.kill()
            fork.join()
    if failures:
        _fail_as(failures[0])


def _fail_as(failure: Exception | int) -> None:
    """Given a fork's exit status, this process ends in the same way, which its parent explains."""
    if isinstance(failure, Exception):
        raise failure
    if failure < 0:
        os.kill(os.getpid(), -failure)
    os._exit(abs(failure))


def _serve_chain(run: Callable[[list[int]], _Part], chain: int, pipe: Any) -> None:
    import multiprocessing

    class Forwarded(io.TextIOBase):
        def write(self, text: str) -> int:
            pipe.send(text)
            return len(text)

    def end_with(parent: Any) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=end_with, args=[multiprocessing.parent_process()], daemon=True).start()
    sys.stdout = Forwarded()
    try:
        pipe.send(run([chain]))
    except Exception as error:
        pipe.send(error)


def log_density(*, code: str, data: str, points: list[str]) -> list[tuple[float, Any]]:
    model = _model(code, data)
    return [model.log_prob_grad(model.unconstrain(point)) for point in points]


def _model(code: str, data: str, seed: int = 1, threads: int = 1) -> Any:
    try:
        return stanli.Model(mir=_compiled(code), data=data, seed=seed, threads_per_chain=threads)
    except (RuntimeError, RuntimeWarning) as error:
        raise SyntaxError(str(error)) from error


@functools.lru_cache(maxsize=16)
def _compiled(code: str) -> str:
    try:
        return str(stanli.stan_to_mir(code))
    except (RuntimeError, RuntimeWarning) as error:
        raise SyntaxError(str(error)) from error
