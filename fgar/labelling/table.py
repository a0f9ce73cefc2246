"""Read a label table as rows of a label store, with the cells of its other columns."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from fgar.core.errors import DataError
from fgar.core.formatting import replace_surrogates
from fgar.core.observation import DETAIL_COLUMNS, Observation
from fgar.core.segment import Segment
from fgar.datasets.clocks import VideoClocks
from fgar.datasets.context import ParseContext
from fgar.datasets.dataset import Dataset
from fgar.datasets.errors import RowError, add_error_location
from fgar.datasets.export import COLUMNS
from fgar.datasets.formats.label_table import fill_groups_forward, is_header
from fgar.datasets.gaps import get_end_time
from fgar.datasets.normalisation import propagate_groups
from fgar.datasets.numbers import parse_number
from fgar.datasets.options import ReadOptions
from fgar.datasets.parsed import ParsedSegment
from fgar.datasets.resolver import ObservationIndex
from fgar.datasets.special_rows import is_marker
from fgar.datasets.splits import SplitParser
from fgar.datasets.store.label import REQUIRED_COLUMNS, Label
from fgar.datasets.table_reader import LabelTableReader
from fgar.datasets.tables import TABLE_SUFFIXES, Row, has_header, read_table, require_non_empty
from fgar.datasets.text import read_text
from fgar.datasets.video_finder import VideoFinder, normalise_path
from fgar.video.decoding import probe_video


def read_labels(path: Path, observations: Sequence[Observation]) -> list[Label]:
    """Read the table at `path`, and raise a `DataError` unless every row is valid.

    A label is assigned to the first of `observations` with its name. Their metadata columns are
    excluded from the label's notes.
    """
    read_text(path)
    if not has_header(path, header_test := partial(is_header, {})):
        raise DataError(f"{path} has lost its header, {','.join(REQUIRED_COLUMNS)}. Put it back.")
    observations = list(dict.fromkeys(observations))
    index = ObservationIndex(
        {observation.id: observation for observation in observations[::-1]}.values()
    )
    options, finder = ReadOptions(), VideoFinder(None, path.parent)
    context = ParseContext(path.parent, options, finder, index, VideoClocks(options, probe_video))
    reader = LabelTableReader(read_table(path, header_test, path.name), context)
    splits, labels, entries = SplitParser(reader.get_values("split"), context.diagnostics), [], []
    observation_columns = {
        "observation",
        "subject",
        *DETAIL_COLUMNS,
        *(name for observation in observations for name in observation.facts),
    }
    # A file name that is not valid UTF-8 is written with replacement characters.
    videos = {
        Path(replace_surrogates(str(video))): video
        for observation in observations
        for video in observation.videos
    }
    for row in reader.table.rows:
        with add_error_location(row.location):
            segment = index.reassign_segment(_parse_segment(reader, row, splits, videos))
            labels.append(
                Label.from_segment(segment, _parse_notes(reader, row, observation_columns))
            )
            entries.append(ParsedSegment(row.location, segment))
    # Copy each group to all its rows, so that it survives the removal of any one label.
    pairs = zip(
        labels, propagate_groups(fill_groups_forward(entries, context.diagnostics)), strict=True
    )
    return [label.replace_fields(group=entry.segment.group) for label, entry in pairs]


def require_within_videos(labels: Iterable[Label], path: Path) -> None:
    """Raise a `DataError` if one of `labels`, read from `path`, starts after its video's end."""
    find_end = cache(get_end_time)
    for segment in (label.segment for label in labels):
        if (end := find_end(segment.observation)) and segment.span[0] >= end:
            raise DataError(
                f"{path}: '{segment.label}' starts at {segment.start:g} s, but "
                f"{segment.observation.short_name} ends at {end:g} s. Correct the times."
            )


def read_dataset_labels(dataset: Dataset) -> list[Label]:
    """Return the labels of `dataset` with the user's extra columns, and its coverage markers."""
    notes = {}
    with suppress(DataError):
        if dataset.source.is_file() and dataset.source.suffix.lower() in TABLE_SUFFIXES:
            rows = read_labels(dataset.source, dataset.observations)
            notes = {_get_row_key(label): label.notes for label in rows}
    labels = [
        Label(segment, notes.get(_get_row_key(Label.from_segment(segment, {})), ()))
        for segment in dataset.segments
    ]
    markers = dataset.scored.to_markers()
    return labels + [
        Label.from_segment(interval, {"origin": origin}) for interval, origin in markers
    ]


def _get_row_key(label: Label) -> object:
    return label.segment.video, label.name, label.segment.group, label.segment.span


def _parse_segment(
    reader: LabelTableReader, row: Row, splits: SplitParser, videos: dict[Path, Path]
) -> Segment:
    full_segment = reader.parse_segment(row)
    observation = full_segment.observation
    if not (row.get_cell("observation") and (reader.is_self_contained or observation.name)):
        observation = Observation(
            (full_segment.video,), true_rate=parse_number(reader.get_cell(row, "rate"))
        )
    segment = Segment(
        observation.with_paths(
            lambda video: videos.get(normalise_path(video), normalise_path(video))
        ),
        "" if is_marker(row) else require_non_empty(reader.get_cell(row, "label"), "label"),
        full_segment.group,
        reader.parse_seconds_cell(row, "start", observation),
        reader.parse_seconds_cell(row, "end", observation),
        splits.parse_split(reader.get_cell(row, "split")),
    )
    if segment.span[1] <= segment.span[0]:
        raise RowError("the end is not after the start. Correct the times.")
    return segment


def _parse_notes(
    reader: LabelTableReader, row: Row, observation_columns: set[str]
) -> dict[str, str]:
    used_columns = {
        column.index for role, column in reader.columns.items() if role in (*COLUMNS, "rate")
    }
    return {
        name or f"note {i + 1}": row.get_cell_at(i)
        for i, name in enumerate(reader.table.header)
        if i not in used_columns and not (reader.is_self_contained and name in observation_columns)
    }
