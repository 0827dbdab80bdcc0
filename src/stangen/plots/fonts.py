"""Installed fonts for the characters that matplotlib's own lacks, such as Chinese ones."""

import contextlib
import functools
from collections.abc import Iterable

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from stangen.errors import listing, warn


def add_fallback_fonts(texts: Iterable[Text]) -> set[str]:
    """Each text keeps its font for the characters that it has. Gives those that no font has."""
    unwritable: set[str] = set()
    for text in texts:
        if text.get_text().isascii():
            continue
        own = _characters(font_manager.findfont(text.get_fontproperties()))
        lacking = frozenset(c for c in text.get_text() if c.isprintable() and c not in own)
        families, left = _fonts_with(lacking)
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))
        unwritable |= left
    return unwritable


def warn_of_boxes(characters: Iterable[str]) -> None:
    warn(
        f"No installed font has {listing(sorted(characters), most=5)}, so the figure shows boxes. "
        "Install a Noto font for that script, and start Python again. On Debian or Ubuntu, the "
        "package is fonts-noto-cjk for Chinese, Japanese and Korean, and fonts-noto-core for most."
    )


@functools.lru_cache(maxsize=1024)
def _fonts_with(wanted: frozenset[str]) -> tuple[tuple[str, ...], frozenset[str]]:
    """As few families as will do, and the characters that none has."""
    families = []
    while wanted:
        found = {family: wanted & _characters(path) for family, path in _installed().items()}
        best = max(found, key=lambda family: len(found[family]))
        if not found[best]:
            break
        families.append(best)
        wanted -= found[best]
    return tuple(families), wanted


@functools.cache
def _installed() -> dict[str, str]:
    """A file for each family, those without serifs first."""
    manager = font_manager.fontManager
    # matplotlib lists the fonts once, and never sees one that is installed later.
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with contextlib.suppress(OSError, RuntimeError):  # damaged, or made of bitmaps
            manager.addfont(path)
    # The Last Resort font has a box for every character.
    names = {font.name for font in manager.ttflist if "lastresort" not in _squeezed(font.name)}
    ordered = sorted(names, key=lambda name: ("sans" not in _squeezed(name), name))
    upright = sorted(manager.ttflist, key=lambda font: (font.style, font.weight) == ("normal", 400))
    files = {font.name: font.fname for font in upright}
    return {name: files[name] for name in ordered}


def _squeezed(name: str) -> str:
    return name.replace(" ", "").lower()


@functools.cache
def _characters(path: str) -> frozenset[str]:
    try:
        return frozenset(map(chr, FT2Font(path).get_charmap()))
    except (OSError, RuntimeError):  # removed since matplotlib listed it
        return frozenset()
