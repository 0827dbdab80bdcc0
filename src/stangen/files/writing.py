"""Write files whole or not at all."""

import contextlib
import errno
import json
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from stangen.errors import StangenError


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a path that cannot be written, before the work that would be saved there."""
    target = _target(path)
    try:
        problem = _problem(target)
    except OSError as error:
        raise _write_error(path, error) from error
    if problem:
        raise StangenError(f"Cannot write '{path}': {problem[0]}", fix=problem[1])


@contextlib.contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path beside `path`, which replaces it if the block ends without an error.

    with atomic_write("fit.nc") as temporary:
        temporary.write_bytes(content)
    """
    check_writable(path)
    target = _target(path)
    try:
        if _is_stream(target):
            yield target
        else:
            yield from _replace(target)
    except OSError as error:
        raise _write_error(path, error) from error


def write_own(path: Path, content: bytes) -> None:
    """For a name that stangen chose. A link there is replaced: what it leads to is not ours."""
    if path.is_symlink():
        with contextlib.suppress(FileNotFoundError):
            path.unlink()
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)


def make_folder(path: str | os.PathLike[str]) -> Path:
    folder = Path(os.path.expanduser(path))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StangenError(
            f"Cannot make the folder '{path}': {error.strerror}.", fix="Choose another place."
        ) from None
    return folder


def beside(path: str | os.PathLike[str], ending: str) -> Path | None:
    """A longer name next to the file that `path` leads to. A device or a pipe has no such place."""
    target = _target(path)
    return None if _is_stream(target) else target.with_name(target.name + ending)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_own(path, json.dumps(content, indent=1).encode())


def read_json(path: Path) -> dict[str, Any] | None:
    """What `write_json` wrote, or None if the file is missing or holds something else."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return content if isinstance(content, dict) else None


def _replace(target: Path) -> Iterator[Path]:
    # The suffix stays, since writers choose a format by it.
    temporary = target.with_name(f".{target.stem[:40]}-{secrets.token_hex(4)}{target.suffix}")
    try:
        yield temporary
        with temporary.open("r+b") as file:
            # Some file systems admit to being full only now.
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def _target(path: str | os.PathLike[str]) -> Path:
    """Where the bytes belong: a link is followed, not replaced."""
    given = Path(os.path.expanduser(path))
    return given if _is_stream(given) else Path(os.path.realpath(given))


def _is_stream(path: Path) -> bool:
    """A device or pipe, such as /dev/stdout, which a rename would destroy."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def _problem(target: Path) -> tuple[str, str] | None:
    if target.is_dir():
        return "it is a folder.", "Give the name of a file."
    if not target.parent.is_dir():
        return f"there is no folder '{target.parent}'.", "Create it, or choose another place."
    locked_file = target.exists() and not os.access(target, os.W_OK)
    locked_folder = not _is_stream(target) and not os.access(target.parent, os.W_OK | os.X_OK)
    if locked_file or locked_folder:
        return "you do not have permission.", "Choose another place."
    return None


def _write_error(path: str | os.PathLike[str], error: OSError) -> StangenError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        fix = "Free some space, or use another disk."
        return StangenError(f"Cannot write '{path}': the disk is full.", fix=fix)
    return StangenError(f"Cannot write '{path}': {error.strerror or error}.")
