"""Results as HTML, for a notebook. Users' text stays text."""

from collections.abc import Iterable
from html import escape


def notebook_html(above: str, table: str = "", below: Iterable[str] = ()) -> str:
    """Text above and below a table, which is HTML already."""
    parts = [_paragraph(above), table, *map(_paragraph, below)]
    # Otherwise MathJax reads what lies between two labels' dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _paragraph(text: str) -> str:
    return f'<p style="white-space: pre-wrap">{escape(text.rstrip())}</p>' if text else ""
