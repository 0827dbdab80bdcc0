"""Figures, in the form that an HTML page holds them."""

import base64
import io
from dataclasses import dataclass

from matplotlib.figure import Figure

_DPI = 130
_PIXELS_PER_INCH = 100


@dataclass(frozen=True)
class Picture:
    caption: str
    png: str = ""
    """In base64."""
    width: int = 0
    refusal: str = ""
    """Why this model has no such figure."""


def picture_of(caption: str, figure: Figure) -> Picture:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=_DPI, metadata={"Software": None})
    return png_picture(caption, image.getvalue(), round(figure.get_figwidth() * _PIXELS_PER_INCH))


def png_picture(caption: str, content: bytes, width: int) -> Picture:
    return Picture(caption, base64.b64encode(content).decode("ascii"), width)
