"""What the CmdStan child does. child_main.py runs it, and says what each exception means."""

import contextlib
import errno
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import cmdstanpy
import numpy as np
from filelock import FileLock

_OLDEST = (2, 37)

_Part = tuple[list[int], dict[str, Any], dict[str, Any]]
"""Some chains' numbers, their variables and their sampler's statistics."""


def version() -> str:
    _home()
    found = cmdstanpy.cmdstan_version()
    if found is None or found < _OLDEST:
        raise ImportError(f"the one in {_home()} is older than {_OLDEST[0]}.{_OLDEST[1]}.")
    makefile = (_home() / "makefile").read_text(encoding="utf-8")
    return makefile.partition("CMDSTAN_VERSION := ")[2].split()[0]


def build(*, code: str, threaded: bool, cache: str) -> str:
    """The path of the program's executable, which is built unless the cache holds it."""
    identity = f"{version()}\n{_home()}\n{threaded}\n{code}"
    key = hashlib.sha256(identity.encode()).hexdigest()[:32]
    executable = Path(cache, key + (".exe" if os.name == "nt" else ""))
    if not executable.exists():
        Path(cache).mkdir(parents=True, exist_ok=True)
        # The first threaded build also compiles a part of CmdStan that all the others share.
        with FileLock(Path(cache, f"{'threaded' if threaded else key}.lock")):
            if not executable.exists():
                with _folder() as folder:
                    _install(_compile(_write(folder / "model.stan", code), threaded), executable)
    return str(executable)


def sample(
    *,
    executable: str,
    data: str,
    chains: list[int],
    apart: bool,
    starts: list[str] | None,
    metric: str,
    inverse_metric: Any,
    settings: dict[str, Any],
    refresh: int,
) -> Iterator[_Part]:
    """Each chain is a process anyway, so they come one by one whatever `apart` is.

    Once one has failed, those that run are finished, and no other is started.
    """
    model = cmdstanpy.CmdStanModel(exe_file=executable)

    def run(chain: int, data_file: str) -> _Part:
        with _folder() as folder:
            try:
                fit = model.sample(
                    data=data_file,
                    chains=1,
                    chain_ids=[chain + 1],
                    threads_per_chain=settings["threads"],
                    seed=settings["seed"],
                    iter_warmup=settings["warmup"],
                    adapt_engaged=settings["warmup"] > 0,
                    iter_sampling=settings["draws"],
                    adapt_delta=settings["target_accept"] if settings["warmup"] else None,
                    max_treedepth=settings["max_depth"],
                    inits=_write(folder / "start.json", starts[chain]) if starts else None,
                    metric=metric,
                    inv_metric=inverse_metric,
                    output_dir=folder,
                    sig_figs=18,
                    refresh=refresh or None,
                    show_progress=False,
                    show_console=bool(refresh),
                )
            except RuntimeError as error:
                raise _sampling_failure(folder, error) from error
            _check_complete(folder)
            variables = {
                name: np.ascontiguousarray(variable.extract_reshape(fit.draws().swapaxes(0, 1)))
                for name, variable in fit.metadata.stan_vars.items()
            }
            return [chain], variables, {n: x.T.copy() for n, x in fit.method_variables().items()}

    failures: list[Exception] = []

    def attempt(chain: int, data_file: str) -> _Part | None:
        try:
            return None if failures else run(chain, data_file)
        except Exception as error:
            failures.append(error)
            return None

    with _folder() as shared, ThreadPoolExecutor(settings["cores"]) as threads:
        data_file = _write(shared / "data.json", data)
        for done in as_completed(threads.submit(attempt, chain, data_file) for chain in chains):
            if part := done.result():
                yield part
    if failures:
        raise failures[0]


def log_density(*, executable: str, data: str, points: list[str]) -> list[tuple[float, Any]]:
    model = cmdstanpy.CmdStanModel(exe_file=executable)
    with _folder() as folder:
        data_file = _write(folder / "data.json", data)
        rows = [
            model.log_prob(_write(folder / "point.json", point), data_file, sig_figs=18)
            for point in points
        ]
    return [(row.iloc[0, 0], row.to_numpy(dtype=float)[0, 1:]) for row in rows]


def _home() -> Path:
    try:
        return Path(cmdstanpy.cmdstan_path())
    except ValueError as error:
        place = os.environ.get("CMDSTAN")
        cause = f"CMDSTAN is {place}, which does not hold it." if place else "it is not installed."
        raise ImportError(cause) from error


def _compile(source: str, threaded: bool) -> str:
    # conda's CmdStan links only with conda's compiler, which sits in the folder above it.
    for compiler in sorted(_home().parent.glob("*-conda-*-g++")):
        os.environ.setdefault("CXX", str(compiler))
        os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), str(compiler.parent)])
    try:
        options = {"STAN_THREADS": True} if threaded else None
        return str(cmdstanpy.compile_stan_file(source, cpp_options=options))
    except ValueError as error:
        console = str(error).partition("Console:")[2] or str(error)
        if os.strerror(errno.ENOSPC) in console:
            raise _disk_full() from error
        for mark in ("Syntax error", "Semantic error"):
            if mark in console:
                complaint = console[console.index(mark) :].partition("make: ")[0]
                raise SyntaxError(complaint) from error
        raise ImportError(f"its C++ build failed.\n{_tail(console)}") from error


def _install(built: str, executable: Path) -> None:
    partial = executable.with_suffix(".partial")
    try:
        shutil.copy(built, partial)
        partial.replace(executable)
    finally:
        partial.unlink(missing_ok=True)


def _sampling_failure(folder: Path, error: Exception) -> Exception:
    for log in sorted(folder.glob("*.txt")):
        console = log.read_text(encoding="utf-8", errors="replace")
        if "Initialization failed" in console or "during initialization" in console:
            return FloatingPointError(_tail(console, 6))
        if "Exception: " in console and "Gradient evaluation" not in console:
            return SyntaxError(console[console.index("Exception: ") :])
    return RuntimeError(f"a chain crashed or was killed.\n{_tail(str(error), 6)}")


def _check_complete(folder: Path) -> None:
    # CmdStan ignores failed writes, but only a whole file ends with the timings.
    for path in folder.glob("*.csv"):
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 200))
            if b"(Total)" not in file.read():
                raise _disk_full()


@contextlib.contextmanager
def _folder() -> Iterator[Path]:
    """A temporary folder. Whatever fails while its disk is full is put down to that."""
    with tempfile.TemporaryDirectory() as name:
        try:
            yield Path(name)
        except Exception as error:
            if shutil.disk_usage(name).free < 2**16:
                raise _disk_full() from error
            raise


def _disk_full() -> OSError:
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def _write(path: Path, text: str) -> str:
    path.write_text(text, encoding="utf-8")
    return str(path)


def _tail(text: str, lines: int = 15) -> str:
    return "\n".join([line for line in text.splitlines() if line.strip()][-lines:])
