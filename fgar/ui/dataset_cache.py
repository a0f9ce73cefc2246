"""Cached loading of data sets, invalidated when their files change."""

import os
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import streamlit as st

from fgar.datasets.dataset import Dataset
from fgar.datasets.loading import load_dataset
from fgar.datasets.observations import find_observation_table
from fgar.datasets.options import ReadOptions
from fgar.datasets.provenance import list_dependencies
from fgar.evaluation.overview import DatasetOverview
from fgar.storage import label_database
from fgar.ui.layout import get_resources
from fgar.video.files import list_contents

RETRY_INTERVAL_SECONDS = 3.0  # between searches for missing videos, which may be anywhere


def read_overview(path: Path, options: ReadOptions | None = None) -> DatasetOverview:
    option_values = asdict(options or ReadOptions())
    directory = path if path.is_dir() else path.parent
    tables = filter(
        None,
        [
            find_observation_table(directory),
            option_values["observations"],
            directory / label_database.DATABASE_NAME,
        ],
    )
    files_hash = _hash_file_versions(
        [path, *tables, *(list_contents(path) if path.is_dir() else ())]
    )
    overview, videos_hash, load_time = _load_overview(path, option_values, files_hash)
    is_retry_due = (
        overview.dataset.coverage and time.monotonic() > load_time + RETRY_INTERVAL_SECONDS
    )
    if is_retry_due or videos_hash != _hash_file_versions(list_dependencies(overview.dataset)):
        _load_overview.clear(path, option_values, files_hash)
        overview, *_ = _load_overview(path, option_values, files_hash)
    return overview


def read_dataset(path: Path) -> Dataset:
    return read_overview(path).dataset


@st.cache_resource(max_entries=6, show_spinner="Reading the labels")
def _load_overview(
    path: Path, options: dict[str, Any], files_hash: int
) -> tuple[DatasetOverview, int, float]:
    """Return the overview, the hash of its dependencies and the monotonic time of loading.

    `files_hash` is only a cache key.
    """
    overview = DatasetOverview(load_dataset(path, **options), get_resources().cache)
    return overview, _hash_file_versions(list_dependencies(overview.dataset)), time.monotonic()


def _hash_file_versions(paths: list[Path]) -> int:
    """Return a hash of the size and modification time of each of `paths` that exists."""
    statuses = ((path, os.stat(path)) for path in paths if os.path.exists(path))  # noqa: PTH110, PTH116
    return hash(tuple((path, status.st_size, status.st_mtime_ns) for path, status in statuses))
