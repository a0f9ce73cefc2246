"""Resolve a path to its observations and labels, and check what training on them requires."""

from collections.abc import Callable, Container, Sequence
from pathlib import Path

from fgar.core.errors import DataError
from fgar.core.observation import Observation
from fgar.core.segment import Segment, are_in_recordings, group_by_observation
from fgar.core.settings import Preset
from fgar.datasets.dataset import Dataset, collect_observations, is_frame_rate_missing
from fgar.datasets.observation_types import resolve_observation_types
from fgar.datasets.observations import find_observation_table, is_observation_table
from fgar.datasets.training_labels import compute_undeclared_fraction
from fgar.datasets.video_finder import normalise_path
from fgar.labelling.queries import is_labelled_as_clips
from fgar.labelling.store import LabelStore
from fgar.setup.session import get_fallback_table_path
from fgar.storage.label_database import DatabaseSetting, read_setting
from fgar.storage.workspace import Workspace
from fgar.video.files import find_videos, is_video

LENGTH_SAMPLE_SIZE = 200  # videos whose lengths represent all
RATE_SAMPLE_SIZE = 20  # videos that are probed for a frame rate


def resolve_source(path: Path, store_sources: dict[Path, Path]) -> Path:
    """Return `path`, or the source of the label store that it lies in."""
    source = store_sources.get(normalise_path(path).parent, normalise_path(path))
    if not source.exists():
        hint = " If it has moved, give its new path, and its labels follow."
        raise DataError(
            f"{source} does not exist.{hint if source in store_sources.values() else ''}"
        )
    return source


def load_source(
    source: Path, labelled_sources: Container[Path], load: Callable[[Path], Dataset]
) -> tuple[Path, list[Observation], Sequence[Segment]]:
    """Return the path that identifies the collection, its observations, and its own labels."""
    if _is_unlabelled_file(source):
        observations, labels = collect_observations(source), tuple[Segment, ...]()
    else:
        labels = load(source).present.segments
        observations = list(group_by_observation(labels))
    if not observations or (observations[0].video == source and not find_videos(source)):
        raise DataError(f"{source} holds no videos.")
    # A directory and its own table are one collection, unless the table has a label store.
    is_own_table = source.is_file() and source.stem in ("labels", "observations")
    if is_own_table and source not in labelled_sources:
        in_directory = collect_observations(source.parent)
        if set(map(str, in_directory)) == set(map(str, observations)):
            return source.parent, in_directory, labels
    return source, observations, labels


def resolve_observations(
    source: Path, observations: list[Observation], workspace: Workspace
) -> tuple[list[Observation], list[Path]]:
    """Return the effective observations, and the file that lists them all, if there is one.

    A fallback table in the workspace replaces the `observations` of `source`.
    """
    if (table := get_fallback_table_path(source, workspace)).exists():
        return collect_observations(table), [table]
    return observations, [source] if _is_unlabelled_file(source) else []


def resolve_setup_source(path: Path) -> Path:
    """Return the directory to set up, or `path` if it is a table other than its directory's."""
    if not (path := normalise_path(path)).exists():
        raise DataError(f"{path} does not exist.")
    is_separate_table = is_observation_table(path) and path != find_observation_table(path.parent)
    return path if path.is_dir() or is_separate_table else path.parent


def require_videos(path: Path) -> None:
    if not (path.exists() and (find_videos(path) or find_observation_table(path))):
        raise DataError(f"{path} {'holds no videos' if path.exists() else 'does not exist'}.")


def _is_unlabelled_file(source: Path) -> bool:
    return is_video(source) or is_observation_table(source)


def are_labelled_as_clips(pool: Sequence[Segment], labels: Sequence[Segment]) -> bool:
    """Return whether `labels` treat as clips videos that are long enough to be recordings."""
    return is_labelled_as_clips(pool[:LENGTH_SAMPLE_SIZE], resolve_observation_types(labels))


def is_rate_missing(observations: Sequence[Observation]) -> bool:
    return any(map(is_frame_rate_missing, observations[:RATE_SAMPLE_SIZE]))


def are_untimed_recordings(pool: Sequence[Segment]) -> bool:
    """Return whether labels of `pool` would need times, while a frame rate is missing."""
    sample = resolve_observation_types(pool[:LENGTH_SAMPLE_SIZE])
    return are_in_recordings(sample) and is_rate_missing(list(group_by_observation(sample)))


def get_preset(store: LabelStore, workspace: Workspace) -> Preset:
    """Return the store's preset. The demo defaults to "fast", which downloads no weights."""
    is_demo = store.source.is_relative_to(workspace.demo)
    return read_setting(store.directory, DatabaseSetting.PRESET) or (
        "fast" if is_demo else "default"
    )


def find_undeclared_recordings(
    store: LabelStore, load: Callable[[Path], Dataset]
) -> list[Observation]:
    """Return the recordings with gaps that are declared neither as no action nor as unscored."""
    if not store.counts or not compute_undeclared_fraction(dataset := load(store.export_path)):
        return []
    names = {str(key) for key, seconds in dataset.scored.undeclared_seconds.items() if seconds}
    return [observation for observation in store.observations if str(observation) in names]
