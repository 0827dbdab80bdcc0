"""Where a result may go: never over an input, and never under the suffix of another format."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from stangen.errors import StangenError, listing
from stangen.files.writing import check_writable

# Any other ending, as in "fit.v2", promises no format.
_FORMAT_SUFFIXES = """
.csv .tsv .tab .psv .txt .text .xls .xlsx .xlsm .xlsb .ods .numbers .parquet .pq .feather .arrow
.ipc .orc .avro .fst .qs .sav .zsav .por .dta .sas7bdat .xpt .jasp .omv .rds .rda .rdata .mat .npy
.npz .pkl .pickle .joblib .db .sqlite .sqlite3 .duckdb .dbf .sql .nc .nc4 .cdf .netcdf .h5 .hdf
.hdf5 .zarr .json .jsonl .ndjson .yaml .yml .toml .xml .html .htm .md .markdown .rst .rmd .qmd .tex
.typ .rtf .doc .docx .odt .ppt .pptx .pdf .ps .eps .svg .svgz .png .jpg .jpeg .gif .bmp .tif .tiff
.webp .zip .gz .tgz .bz2 .xz .zst .lz4 .7z .rar .tar .stan .stangen .cpp .hpp .py .ipynb .r .m .jl
"""


@dataclass(frozen=True)
class Format:
    """What is written to an output."""

    name: str
    suffixes: tuple[str, ...]
    """Those that suit it, the usual one first."""
    needs_suffix: bool = False


FIT = Format("a fit", (".nc", ".nc4", ".cdf", ".netcdf", ".h5", ".hdf", ".hdf5"))
TABLE = Format("a table", (".csv", ".tsv", ".txt"))
PROGRAM = Format("a Stan program", (".stan", ".txt"))
JSON = Format("JSON", (".json", ".txt"))
REPORT = Format("a report", (".html", ".htm"))
FIGURE = Format("a figure", (".png", ".pdf", ".svg"), needs_suffix=True)


def check_output(path: str | os.PathLike[str], written: Format, inputs: Iterable[Path]) -> None:
    """Refuse an output that is one of `inputs`, is misnamed or cannot be written."""
    if not isinstance(path, str | os.PathLike):
        raise StangenError(
            f"The path cannot be a {type(path).__name__}.",
            fix=f'Name a file, such as "result{written.suffixes[0]}".',
        )
    for source in inputs:
        if os.path.isfile(source) and same_file(path, source):
            raise StangenError(
                f"Writing '{path}' would overwrite the input '{source}'.", fix="Name another file."
            )
    suffix = Path(path).suffix.lower()
    is_misleading = written.needs_suffix or suffix in _FORMAT_SUFFIXES.split()
    if is_misleading and suffix not in written.suffixes:
        choices = written.suffixes if written in (TABLE, FIGURE) else written.suffixes[:1]
        raise StangenError(
            f"Cannot write {written.name} into '{path}': a name's ending says its format.",
            fix=f"End its name in {listing(choices, last='or')}.",
        )
    check_writable(path)


def same_file(one: str | os.PathLike[str], other: str | os.PathLike[str]) -> bool:
    """Whether two paths lead to one file, which need not exist yet."""
    first, second = (os.path.realpath(os.path.expanduser(path)) for path in (one, other))
    if os.path.exists(first) and os.path.exists(second):
        return os.path.samefile(first, second)
    return os.path.normcase(first) == os.path.normcase(second)
