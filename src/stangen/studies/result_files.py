"""A study's tables and figures in a folder. They replace only what that study wrote before."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from stangen.errors import StangenError, listing
from stangen.files.writing import atomic_write, read_json, write_json

_RECORD = ".stangen-results.json"


class ResultFiles:
    """A hidden file keeps whose results the folder holds, and the digest of each one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        record = read_json(folder / _RECORD) or {}
        self._owner: str | None = record.get("study")
        self._digests: dict[str, list[str]] = record.get("files", {})

    def require_unchanged(self) -> None:
        self._require_own(list(self._digests))

    def claim(self, owner: str, names: Iterable[str]) -> None:
        """Refuses unless each of the files is absent, or is as `owner` wrote it."""
        if owner != self._owner:
            self._owner, self._digests = owner, {}
        self._require_own(names)

    def hand_over(self, owner: str) -> None:
        """For a study that was resumed, whose results follow on from those in the folder."""
        self._owner = owner
        self._record()

    def write(self, name: str, content: bytes) -> None:
        # The digest goes first and the older ones stay, so an interruption disowns no file.
        self._digests[name] = sorted({*self._digests.get(name, ()), _digest(content)})
        self._record()
        with atomic_write(self._folder / name) as temporary:
            temporary.write_bytes(content)

    def _record(self) -> None:
        write_json(self._folder / _RECORD, {"study": self._owner, "files": self._digests})

    def _require_own(self, names: Iterable[str]) -> None:
        if foreign := [name for name in names if self._is_foreign(name)]:
            raise StangenError(
                f"The study would overwrite {listing(foreign)} in '{self._folder}', which it did "
                "not write, or which changed since.",
                fix="Give another folder, or move those files away.",
            )

    def _is_foreign(self, name: str) -> bool:
        path = self._folder / name
        if not os.path.lexists(path):
            return False
        if path.is_symlink() or not (path.is_file() and os.access(path, os.R_OK)):
            return True
        return _digest(path.read_bytes()) not in self._digests.get(name, ())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
