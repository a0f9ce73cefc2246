"""Read in-memory labels: segments, or a DataFrame with fgar's own column names."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from fgar.core.errors import DataError
from fgar.core.formatting import format_list
from fgar.core.observation import Observation
from fgar.core.segment import PredictionMetadata, Segment, Split
from fgar.datasets.columns import infer_column_role, is_rater_column, normalise_column_names
from fgar.datasets.context import ParseContext
from fgar.datasets.diagnostics import SourceLocation
from fgar.datasets.errors import RowError, add_error_location
from fgar.datasets.export import COLUMNS, get_origin_cell
from fgar.datasets.label_format import LabelFormat
from fgar.datasets.missing_ends import resolve_missing_ends
from fgar.datasets.numbers import parse_rate, parse_seconds
from fgar.datasets.observation_rows import is_self_contained, parse_described_observations
from fgar.datasets.origins import SAMPLE_ORIGINS
from fgar.datasets.parsed import ParsedLabels, ParsedSegment
from fgar.datasets.resolver import ObservationIndex
from fgar.datasets.special_rows import (
    get_origin,
    is_special_row,
    parse_prediction,
    read_model_columns,
    read_special_row,
)
from fgar.datasets.splits import SPLIT_BY_NAME
from fgar.datasets.tables import (
    Row,
    convert_data_frame,
    format_cell,
    is_data_frame,
    require_non_empty,
)
from fgar.datasets.video_finder import normalise_path

FORMAT_NAME = "labels from a program"
_COLUMN_BY_ROLE = {
    "group": "group",
    "start": "start",
    "end": "end",
    "duration": "end",
    "time": "start",
}
"""Ignoring a column with one of these roles would change the training data or inflate scores."""


_ROW_COLUMNS = [*COLUMNS[:-1], "true rate", "origin", "confidence", "unfamiliar"]


def parse_segments(items: Any) -> list[Segment]:
    """Return a segment for each row, segment, observation or path. Labels are optional.

    Raise a `DataError` at the first invalid item.
    """
    segments, table = [], ObservationIndex()
    for row, observation in _to_rows(items, table, {}, required=["video"]):
        with add_error_location(row.location):
            segments.append(_parse_segment(row, observation))
    return segments


def read_labels(items: Any, context: ParseContext, parsed: ParsedLabels) -> None:
    for row, observation in _to_rows(
        items, context.table, parsed.described, required=["video", "label"]
    ):
        with context.diagnostics.catch_row_error(
            row.location, observation or _get_plain_observation(row)
        ):
            segment = _parse_segment(row, observation)
            rater = _get_rater(row, segment.observation)
            if segment.true_rate and observation is None:
                context.clocks.true_rates[segment.video] = segment.true_rate
            if is_data_frame(items):
                read_model_columns(row, segment.video, context, parsed)
            if not segment.label and is_special_row(row):
                read_special_row(row, ParsedSegment(row.location, segment, rater=rater), parsed)
            else:
                require_non_empty(segment.label, "label")
                parsed.add_label(row.location, segment, rater=rater, origin=get_origin(row))
    if is_data_frame(items):
        parsed.entries = resolve_missing_ends(
            parsed.entries, context, "end" in items.columns, Path("The DataFrame")
        )


def find_common_directory(segments: Iterable[Segment]) -> Path:
    """Return the deepest directory that contains all the videos, or else the working directory."""
    try:
        return Path(os.path.commonpath([segment.video.parent for segment in segments]))
    except ValueError:
        return Path.cwd()


def _to_rows(
    items: Any,
    index: ObservationIndex,
    described_observations: dict[Observation, None],
    required: list[str],
) -> list[tuple[Row, Observation | None]]:
    """Return the cells of each item, with its observation if that is fully described.

    The observations that `items` describe are added to `described_observations`.
    """
    if is_data_frame(items):
        table, described = convert_data_frame(items), {}
        if is_self_contained(table.columns) and set(required) <= set(table.header):
            described = parse_described_observations(table, lambda name: normalise_path(Path(name)))
            described_observations |= dict.fromkeys(described.values())
        else:
            _require_columns(table.header, required, bool(index.observations))
        named = ((row, row.get_cell("observation")) for row in table.rows)
        return [(row, described.get(name) or index.find_by_name(name)) for row, name in named]
    if not isinstance(items, Iterable) or isinstance(items, Mapping):
        raise DataError(f"Give a path, a DataFrame or segments, not a {type(items).__name__}.")
    rows: list[tuple[Row, Observation | None]] = []
    for item_index, item in enumerate(items):
        location = SourceLocation(parts=(f"segment {item_index}",))
        if not isinstance(item, Segment | Observation | str | os.PathLike) or item == "":
            raise DataError(f"In {location}, the video is {item!r}. Give its path.")
        segment = item if isinstance(item, Segment) else Segment(Observation.from_video(item))
        cells = [format_cell(getattr(segment, name)) for name in COLUMNS]
        cells.append(get_origin_cell(segment) or "")
        prediction = segment.prediction or PredictionMetadata()
        cells += map(format_cell, (prediction.confidence, prediction.is_novel))
        rows.append(
            (
                Row(location, _ROW_COLUMNS, cells),
                observation := segment.observation.with_paths(normalise_path),
            )
        )
        described_observations[observation] = None
    return rows


def _parse_segment(row: Row, observation: Observation | None) -> Segment:
    """Return the segment of `row`. Raise a `RowError` if a cell is invalid."""
    if observation is None:
        if not row.get_cell("video") and row.get_cell("observation"):
            raise RowError(
                f"there is no observation '{row.get_cell('observation')}'. Correct the name."
            )
        rate = parse_rate(row.get_cell("true rate")) if row.get_cell("true rate") else None
        video = normalise_path(Path(row.require_cell("video")))
        observation = Observation((video,), subject=row.get_cell("subject") or None, true_rate=rate)
    if (split := row.get_cell("split")) not in ("", *get_args(Split)):
        raise RowError(f"the split is {split!r}. Write 'train' or 'test', or leave it out.")
    start, end = (
        None if row.get_cell(side) in ("", "nan") else parse_seconds(row.get_cell(side), side)
        for side in ("start", "end")
    )
    is_sampled = end is not None and get_origin(row) in SAMPLE_ORIGINS
    label, group = row.get_cell("label"), row.get_cell("group") or None
    return Segment(
        observation,
        label,
        group,
        start,
        end,
        SPLIT_BY_NAME.get(split),
        is_sampled=is_sampled,
        prediction=parse_prediction(row),
    )


def _get_plain_observation(row: Row) -> Observation | None:
    return (
        Observation.from_video(normalise_path(Path(row.get_cell("video"))))
        if row.get_cell("video")
        else None
    )


def _get_rater(row: Row, observation: Observation) -> str:
    metadata = normalise_column_names(list(observation.facts))
    return row.get_cell(
        *(name for name in row.columns if is_rater_column(name) and name not in metadata)
    )


def _require_columns(names: list[str], required: list[str], has_table: bool) -> None:
    substitutes = {"subject": "group", "observation": "video" if has_table else ""}
    available = {*names, *map(substitutes.get, names)}
    if missing := [name for name in required if name not in available]:
        raise DataError(
            f"The DataFrame has the columns {format_list(names)}, but not {format_list(missing)}. "
            f"Rename them to those of {format_list(COLUMNS)}."
        )
    for name in names:
        if name in COLUMNS and names.count(name) > 1:
            raise DataError(f"The DataFrame has more than one column '{name}'. Keep one.")
        if (
            expected := _COLUMN_BY_ROLE.get(infer_column_role(name.lower())[0] or "")
        ) and expected not in available:
            raise DataError(
                f"The DataFrame has a column '{name}', which would be ignored, and no "
                f"'{expected}'. Make a column '{expected}' of it (times in seconds), or drop it."
            )


FORMAT = LabelFormat(FORMAT_NAME, read_labels, ("empty_end",))
