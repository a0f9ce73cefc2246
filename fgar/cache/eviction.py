"""Evict the least recently used files above the cache's size limit, and report its usage."""

import os
import shutil
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from fgar.cache.directory import ACCESS_TIME_RESOLUTION_SECONDS, Cache
from fgar.cache.leases import Lease, read_leased_names
from fgar.runtime.atomic import write_atomically

DEFAULT_FREE_DISK_FRACTION = 0.25
MAX_DEFAULT_LIMIT_BYTES = 100 * 10**9
_SUFFIXES_BY_CATEGORY = {
    "motion": ("tracks",),
    "looks": ("looks",),
    "video networks": ("video", "activations", "regions", "tuned", "pictures"),
    "subjects' tracks and postures": ("track", "subject"),
    "encoders and vectors": ("encoder", "vectors", "axes", "sequence", "index"),
    "previews": ("mp4", "times"),
}
_CATEGORY_BY_SUFFIX = {
    f".{suffix}": category
    for category, suffixes in _SUFFIXES_BY_CATEGORY.items()
    for suffix in suffixes
}


def get_size_limit(cache: Cache) -> int:
    """Return the configured limit in bytes, or else a fraction of the available disk space."""
    return _compute_limit(cache, sum(status.st_size for status in cache.list_files().values()))


def set_size_limit(cache: Cache, byte_count: int | None) -> None:
    """Store the size limit. None restores the default."""
    if byte_count is None:
        _get_limit_path(cache).unlink(missing_ok=True)
    else:
        with write_atomically(_get_limit_path(cache)) as temporary_path:
            temporary_path.write_text(str(byte_count))


def measure_categories(cache: Cache) -> dict[str, int]:
    """Return the size of each category of files in bytes, largest first."""
    sizes = Counter[str]()
    for file, status in cache.list_files().items():
        sizes[_CATEGORY_BY_SUFFIX.get(file.suffix, "other")] += status.st_size
    return dict(sizes.most_common())


def mark_labelled(cache: Cache, lease: Lease) -> None:
    """Mark the leased files to be evicted last, since retraining reads them again."""
    names = sorted(lease.read_names())
    if not (path := cache.get_path("labelled", names)).exists():
        cache.save(path, list[str], names)


def evict_files(cache: Cache) -> None:
    """Delete the least recently used files that no job has leased, until the limit is met."""
    files = cache.list_files()
    size = sum(status.st_size for status in files.values())
    if (excess := size - _compute_limit(cache, size)) <= 0:
        return
    name_lists = [file for file in files if file.suffix == ".labelled"]
    labelled = {
        name for file in name_lists for name in (file.name, *(cache.load(file, list[str]) or ()))
    }
    recent_use_time = time.time() - ACCESS_TIME_RESOLUTION_SECONDS
    leased = read_leased_names(cache.directory)
    for file in sorted(files, key=lambda file: (file.name in labelled, files[file].st_mtime)):
        is_evictable = file.name not in leased and not file.name.startswith(".draft")
        # Stat again: a job may have used the file since the leases were read.
        with suppress(OSError):
            if excess > 0 and is_evictable and file.stat().st_mtime < recent_use_time:
                file.unlink()
                excess -= files[file].st_size


def _compute_limit(cache: Cache, size: int) -> int:
    with suppress(OSError, ValueError):
        return int(_get_limit_path(cache).read_text())
    existing_directory = next(filter(os.path.exists, (cache.directory, *cache.directory.parents)))
    return min(
        int(DEFAULT_FREE_DISK_FRACTION * (shutil.disk_usage(existing_directory).free + size)),
        MAX_DEFAULT_LIMIT_BYTES,
    )


def _get_limit_path(cache: Cache) -> Path:
    """Return a path outside the cache directory, which may be deleted at any time."""
    return cache.directory.with_name("cache-limit")
