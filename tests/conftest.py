import os
from pathlib import Path

import pytest

GOLDEN = Path(__file__).parent / "golden"


def pytest_addoption(parser):
    parser.addoption("--refresh", action="store_true", help="rewrite the golden files")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cmdstan") and not os.environ.get("CMDSTAN"):
        pytest.skip("CMDSTAN is not set")


@pytest.fixture
def conda_compiler(monkeypatch):
    """For tests that use cmdstanpy directly: conda's CmdStan links only with conda's compiler."""
    for compiler in Path(os.environ["CMDSTAN"]).parent.glob("*-conda-*-g++"):
        monkeypatch.setenv("CXX", str(compiler))


@pytest.fixture
def golden(request):
    """Compare text with tests/golden/NAME, or rewrite that file under --refresh."""

    def check(name, text):
        path = GOLDEN / name
        if request.config.getoption("--refresh"):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        assert text == path.read_text(encoding="utf-8")

    return check
