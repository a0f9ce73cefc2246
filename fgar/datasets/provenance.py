"""Whether a data set holds a model's labels, and which files its content depends on."""

from pathlib import Path

from fgar.datasets.current_table import list_table_directories
from fgar.datasets.dataset import Dataset
from fgar.datasets.observations import find_observation_table


def has_predictions(dataset: Dataset) -> bool:
    return bool(dataset.held_out_scores) or any(segment.prediction for segment in dataset.segments)


def list_dependencies(dataset: Dataset) -> list[Path]:
    """Return the videos of `dataset`, and each table of observations that may update it."""
    if not has_predictions(dataset):
        return dataset.videos
    directories = {path for video in dataset.videos for path in list_table_directories(video)}
    tables = {
        *map(find_observation_table, directories),
        *(key.table for key in dataset.observations),
    }
    return [*dataset.videos, *sorted(filter(None, tables))]
