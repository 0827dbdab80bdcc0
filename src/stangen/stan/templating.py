"""Loads the templates that lay out Stan text."""

import functools

from jinja2 import Environment, PackageLoader, StrictUndefined

from stangen.stan.formatting import comment


@functools.cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("stangen.templates", ""),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["comment"] = comment
    return environment
