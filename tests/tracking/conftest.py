import pytest

from fgar.cache.directory import Cache


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache")
