import os
import pickle
import shutil
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fgar.cache import eviction
from fgar.cache.directory import Cache
from fgar.cache.leases import Lease
from tests.support import run_command, run_json_command


def write_entry(cache, key, age_seconds, byte_count=1000):
    cache.directory.mkdir(parents=True, exist_ok=True)
    (path := cache.get_path("tracks", key)).write_bytes(bytes(byte_count))
    os.utime(path, (time.time() - age_seconds,) * 2)
    return path


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / ".fgar/cache")


@given(ages=st.lists(st.integers(1, 50), unique=True, max_size=8), capacity=st.integers(0, 8))
def test_eviction_keeps_the_most_recently_used_files(tmp_path_factory, ages, capacity):
    cache = Cache(tmp_path_factory.mktemp("eviction") / "cache")
    paths = {age: write_entry(cache, age, 100 * age) for age in ages}
    eviction.set_size_limit(cache, 1000 * capacity)
    eviction.evict_files(cache)
    assert sorted(age for age in ages if paths[age].exists()) == sorted(ages)[:capacity]


def test_eviction_deletes_accessed_and_labelled_files_last(cache):
    labelled, accessed, other = (write_entry(cache, age, age) for age in (900, 800, 700))
    (lease := Lease.create_in(cache.directory)).add_file(labelled)
    eviction.mark_labelled(cache, lease)
    del lease
    cache.get_path("tracks", 800)
    eviction.set_size_limit(cache, cache.measure_usage()[1] - 1)
    eviction.evict_files(cache)
    assert [path.exists() for path in (labelled, accessed, other)] == [True, True, False]


def test_eviction_keeps_a_leased_file_until_the_lease_ends(cache):
    leased, other = write_entry(cache, 1, 900), write_entry(cache, 2, 500)
    lease = Lease.create_in(cache.directory)
    pickle.loads(pickle.dumps(lease)).add_file(leased)  # A worker receives a pickled copy.
    stale_lease_path = cache.directory / f"{32 * 'a'}.lease"
    stale_lease_path.write_text(f'[1, "no such program"]\n{other.name}\n')
    (user_file := cache.directory / "notes.txt").write_text("not fgar's")
    eviction.set_size_limit(cache, 0)
    eviction.evict_files(cache)
    assert (other.exists(), leased.exists()) == (False, True)
    del lease
    eviction.evict_files(cache)
    assert list(cache.directory.iterdir()) == [user_file]


def test_measure_usage_skips_a_concurrently_renamed_temporary_file(tmp_path, monkeypatch):
    (tmp_path / "marker").write_text("abc")
    monkeypatch.setattr(
        Path, "glob", lambda *_: [tmp_path / ".draft-ab.tracks", tmp_path / "marker"]
    )
    assert Cache(tmp_path).measure_usage() == (0, 3)


def test_cache_command_reports_usage_by_category_and_sets_the_limit(cache, tmp_path):
    write_entry(cache, 1, 900, byte_count=3000)
    report = run_json_command("cache", cwd=tmp_path)
    assert report["contents"] == {"motion": 3000}
    expected_limit = min(shutil.disk_usage(tmp_path).free / 4, 1e11)
    assert report["limit"] == pytest.approx(expected_limit, rel=0.1)
    report = run_json_command("cache", "--limit=0.000001", cwd=tmp_path)
    assert (report["limit"], report["bytes"]) == (1000, 0)
    assert "--limit is 'nan'" in run_command("cache", "--limit=nan", cwd=tmp_path).stderr
