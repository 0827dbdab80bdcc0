"""The software that makes a fit."""

import functools
import platform
from collections.abc import Mapping
from importlib import metadata

from stangen.posterior.version import __version__


@functools.cache
def installed_versions() -> Mapping[str, str]:
    libraries = {name: metadata.version(name) for name in ("numpy", "scipy", "pandas", "arviz")}
    return {"stangen": __version__, "python": platform.python_version(), **libraries}
