"""Write segments and predictions as CSV tables that fgar can load."""

import csv
import io
import os
import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from fgar.core.formatting import replace_surrogates
from fgar.core.observation import DETAIL_COLUMNS, Observation
from fgar.core.segment import PredictionMetadata, Segment, group_by_observation
from fgar.core.timeline import Timeline
from fgar.datasets.elan_export import AUTHOR
from fgar.datasets.origins import Origin
from fgar.datasets.tables import FORMULA_PATTERN, TABLE_SUFFIXES, HeaderPredicate, has_header
from fgar.datasets.text import read_prefix
from fgar.datasets.video_finder import normalise_path
from fgar.runtime.atomic import write_atomically

COLUMNS = ("video", "label", "group", "start", "end", "split", "true_rate")
MAX_PARENT_STEPS = 2
_NEGATIVE_NUMBER_PATTERN = re.compile(r"-[0-9]+(\.[0-9]+)?")
_RESULT_COLUMNS = ("predicted", "latency", "true count")
_OPTIONAL_COLUMNS = ("reason_code", "in_training", "observations_file")
_PREDICTION_COLUMNS = ("confidence", "calibrated", "unfamiliar", "new_scene", "remark", "reason")


def format_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    """Return `rows` as CSV, with cells escaped against spreadsheet formula injection."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    if rows:
        writer = csv.writer(text)
        writer.writerow(map(_escape_formula, columns))
        writer.writerows([_escape_formula(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def encode_csv(rows: Sequence[Mapping[str, Any]]) -> bytes:
    """Return `rows` as UTF-8 CSV. Only non-ASCII text gets the byte-order mark that Excel needs."""
    text = replace_surrogates(format_csv(rows))
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def write_table(
    segments: Sequence[Segment], path: str | Path, markers: Sequence[tuple[Segment, Origin]] = ()
) -> None:
    """Write a label table as CSV. `markers` are the rows of `Coverage.to_markers`."""
    path = normalise_path(Path(path))
    origins = [*map(get_origin_cell, segments), *(origin for _, origin in markers)]
    rows = [*segments, *(interval for interval, _ in markers)]
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(
            encode_label_table(rows, {"origin": origins} if markers else {}, path.parent)
        )


def encode_label_table(
    segments: Sequence[Segment], extra_columns: Mapping[str, Sequence[Any]], directory: Path | None
) -> bytes:
    """Return a label table as CSV. Its paths are relative to `directory`, if given."""
    rows = create_label_rows(segments, cache(lambda video: format_portable_path(video, directory)))
    if not rows:
        return f"{','.join((*COLUMNS[:-1], *extra_columns))}\r\n".encode()
    names = dict.fromkeys(name for row in rows for name in row)
    non_empty = {name for row in rows for name, cell in row.items() if cell is not None}
    # Starts without a column of ends would be read as point events.
    required = {
        *DETAIL_COLUMNS[:2],
        "unfamiliar",
        *non_empty,
        *(["end"] if "start" in non_empty else []),
    }
    columns = [name for name in names if name in required]
    table = {name: [row.get(name) for row in rows] for name in columns} | dict(extra_columns)
    return encode_csv(
        [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
    )


def create_label_rows(
    segments: Sequence[Segment], format_path: Callable[[Path], str]
) -> list[dict[str, Any]]:
    """Return a row for each segment, with its full observation unless all are plain videos."""
    observations = group_by_observation(segments)
    are_plain = all(observation.is_plain for observation in observations)
    has_origins = any(map(get_origin_cell, segments))
    has_confidences = any(
        segment.prediction and segment.prediction.confidence is not None for segment in segments
    )
    rows = []
    for segment in segments:
        row = {name: getattr(segment, name) for name in COLUMNS} | {
            "video": format_path(segment.video)
        }
        if not are_plain:
            row = dict.fromkeys(("video", "observation", "subject")) | row
            row |= segment.observation.to_full_row(format_path)
        if has_origins:
            row["origin"] = get_origin_cell(segment)
        if has_confidences:
            prediction = segment.prediction or PredictionMetadata()
            row |= {"confidence": prediction.confidence, "unfamiliar": prediction.is_novel}
        rows.append(row)
    return rows


def get_origin_cell(segment: Segment) -> str | None:
    """Return the `origin` that a row needs in order to be read back as `segment`."""
    if segment.prediction and segment.prediction.confidence is None:
        return Origin.PREDICTED.value
    return Origin.SAMPLED.value if segment.is_sampled else None


def encode_predictions(rows: Sequence[Mapping[str, Any]], directory: Path | None) -> bytes:
    """Return the rows of `Prediction.to_json` as a label table with a fixed set of columns."""
    segments = [Segment(Observation.from_row(row), row["label"] or "") for row in rows]
    return encode_label_table(
        segments, {name: [row.get(name) for row in rows] for name in _PREDICTION_COLUMNS}, directory
    )


def is_prediction_header(names: Container[str]) -> bool:
    """Return whether fgar wrote a table of predictions. A rater may also record a `confidence`."""
    return "confidence" in names and ("unfamiliar" in names or "calibrated" in names)


def is_prediction_file(path: Path) -> bool:
    """Return whether `path` holds a program's results, which are labels only on request."""
    if path.suffix.lower() == ".eaf":
        return f'AUTHOR="{AUTHOR}"' in read_prefix(path)
    if path.suffix.lower() not in TABLE_SUFFIXES:
        return False
    tests: list[HeaderPredicate] = [
        is_prediction_header,
        *({"video", "label", name}.issubset for name in _RESULT_COLUMNS),
    ]
    return any(has_header(path, test) for test in tests) or "prediction" in path.stem.lower()


def _escape_formula(cell: Any) -> Any:
    is_formula = (
        isinstance(cell, str)
        and FORMULA_PATTERN.match(cell)
        and not _NEGATIVE_NUMBER_PATTERN.fullmatch(cell)
    )
    return f"'{cell}" if is_formula else cell


def format_portable_path(video: Path, directory: Path | None) -> str:
    """Return `video` relative to `directory` if they could move together, else as a full path."""
    if directory is None:
        return video.as_posix()
    video = normalise_path(video)
    if video.parts[:2] == directory.parts[:2]:
        relative = Path(os.path.relpath(video, directory))
        if (
            relative.parts.count("..") <= MAX_PARENT_STEPS
            and normalise_path(directory / relative) == video
        ):
            return relative.as_posix()
    return video.as_posix()


def with_portable_paths(rows: Sequence[Mapping[str, Any]], directory: Path) -> list[dict[str, Any]]:
    """Return `rows` with portable video paths, also in observation names that begin with one."""
    paths = {
        video: format_portable_path(Path(video), directory)
        for video in {row["video"] for row in rows}
    }
    portable_rows = [dict(row, video=paths[row["video"]]) for row in rows]
    for row, original in zip(portable_rows, rows, strict=True):
        if row.get("observation", "").startswith(original["video"]):
            row["observation"] = row["video"] + row["observation"].removeprefix(original["video"])
    return portable_rows


def encode_timeline_table(timelines: Sequence[Timeline], directory: Path | None = None) -> bytes:
    """Return the prediction table as CSV. Its paths are relative to `directory`, if given."""
    segments, rows = list[Segment](), list[dict[str, Any]]()
    for timeline in timelines:
        pairs = sorted(_iterate_timeline_rows(timeline), key=lambda pair: pair[0].span[0])
        table = timeline.observation.table
        provenance = {
            "in_training": timeline.is_in_training,
            "observations_file": table and format_portable_path(table, directory),
        }
        segments += (segment for segment, _ in pairs)
        rows += [cells | provenance for _, cells in pairs]
        rows[-len(pairs)] |= timeline.classes_cell
    names = ["confidence", "unfamiliar", "reason", "classes"]
    names += [name for name in _OPTIONAL_COLUMNS if any(row.get(name) for row in rows)]
    return encode_label_table(
        segments, {name: [row.get(name) for row in rows] for name in names}, directory
    )


def _iterate_timeline_rows(timeline: Timeline) -> Iterator[tuple[Segment, dict[str, Any]]]:
    """Yield each segment with its extra cells.

    Unobserved time, and a recording without bouts, have a reason instead of a label.
    """
    annotations = zip(timeline.confidences, timeline.unfamiliar, strict=True)
    for bout, (confidence, is_novel) in zip(timeline.segments, annotations, strict=True):
        yield bout, {"confidence": round(confidence, 3), "unfamiliar": is_novel}
    unobserved = [gap for gap in timeline.unlabelled if gap.is_unobserved]
    if not (timeline.segments or unobserved):
        row = timeline.placeholder_row
        yield Segment(timeline.observation, start=row["start"], end=row["end"]), row
    for gap in unobserved:
        interval = Segment(timeline.observation, start=round(gap.start, 3), end=round(gap.end, 3))
        yield interval, {"reason": gap.reason, "reason_code": gap.reason_code}
