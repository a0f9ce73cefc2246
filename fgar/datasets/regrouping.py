"""Save a data set's labels with other groups, as a new table in the workspace."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fgar.core.observation import Observation
from fgar.datasets.dataset import Dataset
from fgar.datasets.export import write_table
from fgar.datasets.titles import get_title
from fgar.storage.workspace import Workspace


def write_regrouped(
    dataset: Dataset, groups: Mapping[Observation, str], workspace: Workspace
) -> Path:
    """Return the path of the new table, `groups <n>.csv`. No file is replaced."""
    is_regrouped = dataset.source.match("labels/*/groups *.csv")
    directory = dataset.source.parent if is_regrouped else workspace.labels / get_title(dataset)
    candidates = (directory / f"groups {number}.csv" for number in itertools.count(1))
    path = next(path for path in candidates if not path.exists())
    segments = [
        replace(segment, group=groups.get(segment.observation) or None)
        for segment in dataset.segments
    ]
    write_table(segments, path, dataset.scored.to_markers())
    return path
