import os

import pytest

from stangen.engines import engine_named


@pytest.fixture(scope="session")
def build_cache(tmp_path_factory):
    return os.environ.get("STANGEN_CACHE") or str(tmp_path_factory.mktemp("builds"))


@pytest.fixture(params=["stanli", pytest.param("cmdstan", marks=pytest.mark.cmdstan)])
def engine_name(request, build_cache, monkeypatch):
    monkeypatch.setenv("STANGEN_CACHE", build_cache)
    return request.param


@pytest.fixture
def engine(engine_name):
    return engine_named(engine_name)
