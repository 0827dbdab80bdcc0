import io
import warnings

import pytest

from stangen import StangenWarning
from stangen.plots import style

# matplotlib's STIX fonts have this character, and its default font does not.
HIRAGANA = "の"


def picture(name):
    figure, (axes,) = style.grid(1)
    style.name_ticks(axes, "x", [name])
    figure.savefig(io.BytesIO(), format="pdf")
    return axes.get_xticklabels()[0]


def test_a_label_falls_back_on_a_font_that_has_its_characters():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        plain, mixed = (picture(name).get_fontfamily() for name in ("é", f"a{HIRAGANA}"))
    assert mixed[:-1] == plain


def test_a_character_that_no_font_has_is_named_with_the_remedy(monkeypatch):
    monkeypatch.setattr("stangen.plots.fonts._characters", lambda path: frozenset())
    with pytest.warns(StangenWarning, match="No installed font has 龘.*fonts-noto-cjk"):
        picture("龘")
