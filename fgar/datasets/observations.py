"""Find and read the table of observations."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from fgar.core.dataframes import DataFrame
from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import DataError
from fgar.core.formatting import format_count, format_list
from fgar.core.observation import Observation
from fgar.datasets.columns import (
    has_mapped_columns,
    infer_column_role,
    is_unambiguous_label,
    parse_column_mapping,
)
from fgar.datasets.observation_rows import (
    ObservationTable,
    assign_unique_names,
    find_observation_columns,
)
from fgar.datasets.tables import (
    TABLE_SUFFIXES,
    Table,
    convert_data_frame,
    has_header,
    is_data_frame,
    read_table,
)
from fgar.datasets.text import read_text
from fgar.datasets.video_finder import VideoFinder, normalise_path
from fgar.video.files import find_videos

SPECIFIC_COLUMNS = frozenset({"observation", "crop", "timestamps", "tracks"})
_NOT_A_TABLE_MESSAGE = (
    "is not a table of observations. That is a CSV or xlsx file with a column 'video', and no "
    "column of labels. Rename any called label, action, behaviour, category or the like."
)

type Observations = str | Path | DataFrame | Observation | Iterable[Observation]


def is_observation_table(path: str | Path) -> bool:
    """Return whether `path` is a table with a column of videos and no column of labels."""
    path = Path(path)
    with suppress(OSError, DataError):
        if path.suffix.lower() in TABLE_SUFFIXES and path.is_file():
            return has_header(path, _is_header) and not has_header(path, _has_labels)
    return False


def find_observation_table(directory: Path, columns: str | None = None) -> Path | None:
    """Return the directory's observations.csv, .tsv or .xlsx, unless `columns` maps its labels."""
    names = (
        stem + suffix for stem in ("observations", "Observations") for suffix in TABLE_SUFFIXES
    )
    table = next(filter(is_observation_table, map(directory.joinpath, names)), None)
    mapping = parse_column_mapping(columns)
    if (
        table
        and mapping.get("label")
        and has_header(table, lambda names: has_mapped_columns(names, mapping))
    ):
        return None
    return table


def read_observations(
    source: Observations, diagnostics: list[Diagnostic] | None = None, videos: Path | None = None
) -> list[Observation]:
    """Return the observations of a table, a DataFrame or a list, in order, with absolute paths.

    Warnings are appended to `diagnostics`. `videos` is a directory in which to search for videos.
    """
    if isinstance(source, str | os.PathLike):
        name, table = Path(source).name, _open_table(normalise_path(Path(source)), videos)
    elif is_data_frame(source):
        name, cells = "The table of observations", convert_data_frame(source)
        if not _is_header(cells.columns):
            raise DataError(f"{name} has the columns {format_list(cells.header)}, but not 'video'.")
        table = ObservationTable(cells, lambda video: normalise_path(Path(video)))
    else:
        return _validate_observations([source] if isinstance(source, Observation) else source)
    if diagnostics is not None:
        diagnostics += table.find_warnings(name)
    if not (observations := table.parse_observations()):
        raise DataError(f"{name} has no rows. Add one for each observation.")
    path = normalise_path(Path(source)) if isinstance(source, str | os.PathLike) else None
    return [replace(observation, table=path) for observation in observations]


def list_observations(
    path: str | Path, diagnostics: list[Diagnostic] | None = None
) -> list[Observation]:
    """Return the observations of a table or a video.

    A directory gives those of its table, followed by its unlisted videos.
    """
    path = Path(path)
    if is_observation_table(path):
        return read_observations(path, diagnostics)
    if diagnostics is not None and path.suffix.lower() in TABLE_SUFFIXES and path.exists():
        diagnostics.append(
            Diagnostic.warning("not_an_observation_table", f"this {_NOT_A_TABLE_MESSAGE}", path)
        )
    # A directory without videos is kept, so that its error is reported.
    if not (table := find_observation_table(path)):
        return list(map(Observation.from_video, find_videos(path) or [path]))
    observations = read_observations(table, diagnostics)
    listed_videos = {video for observation in observations for video in observation.videos}
    unlisted = [video for video in find_videos(normalise_path(path)) if video not in listed_videos]
    if unlisted and diagnostics is not None:
        message = (
            f"it does not name {format_count(len(unlisted), 'video')} of its directory, so each is "
            f"a separate observation: {format_list([video.name for video in unlisted], 3)}."
        )
        diagnostics.append(Diagnostic.warning("unlisted_videos", message, table.name))
    return [*observations, *map(Observation.from_video, unlisted)]


def _validate_observations(observations: Any) -> list[Observation]:
    items = list(observations) if isinstance(observations, Iterable) else [observations]
    if not all(isinstance(item, Observation) for item in items):
        raise DataError("Give observations as a table's path, a DataFrame or Observation objects.")
    return list(assign_unique_names(item.with_paths(normalise_path) for item in items).values())


def _open_table(path: Path, videos: Path | None) -> ObservationTable:
    finder = VideoFinder(videos, path.parent)
    return ObservationTable(
        read_observation_cells(path), lambda name: normalise_path(finder.find_video(path, name))
    )


def read_observation_cells(path: Path) -> Table:
    """Return a table of observations as unparsed text cells."""
    if not is_observation_table(path):
        if path.suffix.lower() in (".csv", ".tsv") or not path.exists():
            read_text(path)  # Raises the specific error if the file is unreadable.
        raise DataError(f"{path} {_NOT_A_TABLE_MESSAGE}")
    # A title such as "Videos" would be mistaken for a one-column header.
    is_header = _is_wide_header if has_header(path, _is_wide_header) else _is_header
    return read_table(path, is_header, path.name)


def _is_header(names: list[str]) -> bool:
    return "video" in find_observation_columns(names)


def _is_wide_header(names: list[str]) -> bool:
    return _is_header(names) and sum(map(bool, names)) > 1


def _has_labels(names: list[str]) -> bool:
    """Return whether `names` has a label column.

    Beside any of `SPECIFIC_COLUMNS`, an ambiguous column such as "state" or "category" is metadata.
    """
    has_specific_columns = not SPECIFIC_COLUMNS.isdisjoint(names)
    labels = [
        name for name in names if infer_column_role(name)[0] == "label" or name in ("frame", "time")
    ]
    return _is_header(names) and any(
        is_unambiguous_label(name) or not has_specific_columns for name in labels
    )
