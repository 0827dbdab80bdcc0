"""An editable install finds every package, and a real one only those that are listed."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_every_package_is_installed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    folders = (path.parent.relative_to(ROOT / "src") for path in ROOT.glob("src/**/__init__.py"))
    assert {".".join(f.parts) for f in folders} <= {*project["tool"]["setuptools"]["packages"]}
