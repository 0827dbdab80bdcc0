"""Which files hold a table, and how to read them."""

import glob
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from stangen.errors import StangenError

Sheet = str | int
Codes = str | float | Iterable[str | float]
Missing = Codes | Mapping[str, Codes]

NAME_SEPARATOR = 'If the separator was mistaken, name it, as in sep=";" (--sep in the shell).'


@dataclass(frozen=True)
class Unread:
    """Data with the options of `stangen.read`, to be read once it is known what for."""

    data: object
    sep: str | None = None
    encoding: str | None = None
    sheet: Sheet | Sequence[Sheet] | None = None
    missing: Missing | None = None
    is_matrix: bool = False
    """Its header and its first column hold labels, which may be numbers."""

    def __post_init__(self) -> None:
        sep, encoding = self.sep, self.encoding
        is_character = isinstance(sep, str) and len(sep.encode()) == 1 and sep not in '"\r\n'
        if sep is not None and not is_character:
            raise StangenError(f"sep= cannot be {sep!r}.", fix='Give one character, such as ";".')
        if not isinstance(encoding, str | None):
            raise StangenError(f"encoding= cannot be {encoding!r}.", fix='Name one, such as "gbk".')
        are_sheets = self.sheets and all(isinstance(sheet, str | int) for sheet in self.sheets)
        if self.sheet is not None and not are_sheets:
            fix = "Give a name, a position from 0, or a list of them."
            raise StangenError(f"sheet= cannot be {self.sheet!r}.", fix=fix)

    @property
    def stacks_sheets(self) -> bool:
        return isinstance(self.sheet, Sequence) and not isinstance(self.sheet, str)

    @property
    def sheets(self) -> list[Sheet]:
        if isinstance(self.sheet, Sequence) and not isinstance(self.sheet, str):
            return list(self.sheet)
        return [] if self.sheet is None else [self.sheet]

    def refuse(self, options: Iterable[str], source: str) -> None:
        """An option that would have no effect is a mistake."""
        for option in options:
            if getattr(self, option) is not None:
                kind = "Excel workbooks" if option == "sheet" else "text files"
                raise StangenError(f"{option}= is for {kind}, not {source}.", fix="Leave it out.")


def file_names(data: object) -> dict[str, str | None]:
    """The files that `data` stands for, each with its name for the column `file`, if any."""
    if isinstance(data, str | os.PathLike):
        path = os.fspath(data)
        return _matches(path) if _is_pattern(path) else {path: None}
    if not (isinstance(data, list | tuple) and all(isinstance(p, str | os.PathLike) for p in data)):
        return {}
    paths = [path for each in data for path in file_names(each)]
    whole = [os.path.abspath(os.path.expanduser(path)) for path in paths]
    if len({*map(os.path.realpath, whole)}) < max(1, len(paths)):
        cause = "The list of files names one twice." if paths else "The list of files is empty."
        raise StangenError(cause, fix="Name each file once.")
    names = [Path(path).name for path in paths]
    if len({*names}) < len(names):
        names = [Path(path).relative_to(os.path.commonpath(whole)).as_posix() for path in whole]
    return dict(zip(paths, names, strict=True))


def data_files(data: object) -> list[Path]:
    """Where the files that `data` names really are, which no output may replace."""
    paths = file_names(data.data if isinstance(data, Unread) else data)
    return [Path(os.path.realpath(os.path.expanduser(path))) for path in paths]


def _is_pattern(path: str) -> bool:
    return glob.escape(path) != path and not os.path.lexists(os.path.expanduser(path))


def _matches(pattern: str) -> dict[str, str | None]:
    """A file is named from the first part of the pattern that varies."""
    whole = Path(os.path.expanduser(pattern))
    folder = next((parent for parent in whole.parents if not _is_pattern(str(parent))), Path())
    paths = sorted(map(Path, glob.glob(str(whole), recursive=True)))
    found = {str(p): Path(os.path.relpath(p, folder)).as_posix() for p in paths if p.is_file()}
    if not found:
        raise StangenError(f"No file matches '{pattern}'.", fix="Check the pattern and the folder.")
    return dict(found)
