"""Read Label Studio's timeline and audio labels from its JSON, JSON-MIN or CSV export."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fgar.core.errors import DataError
from fgar.core.segment import Segment
from fgar.datasets.columns import infer_column_role
from fgar.datasets.context import ParseContext
from fgar.datasets.diagnostics import DiagnosticCollector, SourceLocation
from fgar.datasets.errors import ChoiceNeededError, RowError
from fgar.datasets.label_format import LabelFormat
from fgar.datasets.numbers import parse_integer, parse_number, parse_seconds
from fgar.datasets.options import ReadOptions
from fgar.datasets.parsed import ParsedLabels, ParsedSegment
from fgar.datasets.tables import has_header, read_first_rows, read_table
from fgar.datasets.text import read_json, read_text
from fgar.video.files import VIDEO_SUFFIXES

Json = dict[str, Any]
_SIGNATURE_PATTERN = re.compile(r'"timelinelabels"|"original_length"|"channel":\s*\d+,\s*"labels"')


def read(paths: list[Path], context: ParseContext, parsed: ParsedLabels) -> None:
    for path in paths:
        for task_number, task in enumerate(_load_tasks(path), 1):
            location = context.get_location(path).add_part(f"task {task.get('id', task_number)}")
            with context.diagnostics.catch_row_error(location):
                if any((regions := _collect_regions(task, location, context.diagnostics)).values()):
                    _read_task(path, location, task["data"], regions, context, parsed)
                else:
                    context.diagnostics.count_item(
                        "unlabelled_tasks",
                        location.file,
                        "task",
                        "skipped {} with no timeline labels.",
                    )


def _read_task(
    path: Path,
    location: SourceLocation,
    data: Any,
    regions: dict[str, list[Json]],
    context: ParseContext,
    parsed: ParsedLabels,
) -> None:
    video = context.finder.find_video(
        path, *_find_video_names(data), normalise_name=_sanitise_upload_name
    )
    get_rate = cache(lambda: _resolve_frame_rate(path, location, data, context))
    for rater, rater_regions in regions.items():
        if not rater_regions:
            parsed.unlabelled_entries.append(ParsedSegment(location, Segment(video), rater=rater))
        for region_number, region in enumerate(rater_regions, 1):
            with context.diagnostics.catch_row_error(
                region_location := location.add_part(f"region {region_number}")
            ):
                for label, start, end in _parse_region(region, get_rate):
                    parsed.add_label(
                        region_location, Segment(video, label, None, start, end), rater=rater
                    )


def _resolve_frame_rate(
    path: Path, location: SourceLocation, data: Json, context: ParseContext
) -> float:
    """Return the task's own frame rate, as with frameRate="$fps", or else `label_rate`."""
    task_rates = (
        parse_number(str(value))
        for key, value in data.items()
        if infer_column_role(key.lower())[0] == "rate"
    )
    rate = next((rate for rate in task_rates if rate and rate > 0), context.options.label_rate)
    if rate is None:
        raise ChoiceNeededError(
            f"{path} counts frames at the frameRate of its labelling configuration, which need "
            "not be the video's. Give it with --label-rate; Label Studio uses 24 if none is set.",
            "label_rate",
        )
    if context.options.label_rate not in (None, rate):
        context.diagnostics.warn(
            "label_rate_overridden",
            location,
            f"its data states {rate:g} frames a second, and that is used.",
        )
    return rate


def _load_tasks(path: Path) -> list[Json]:
    content = read_json(path) if path.suffix.lower() == ".json" else _read_csv_rows(path)
    match content:
        case {"task": dict(task), "annotation": annotation}:  # As sent to a webhook.
            return [{"data": None} | task | {"annotations": [annotation]}]
        case dict():
            content = [content]
    tasks: dict[object, Json] = {}
    for row_index, row in enumerate(_filter_objects(content)):
        if "data" in row:
            tasks[row_index] = row
        else:
            # JSON-MIN has a row for each annotation, with its regions under the control's name.
            task = tasks.setdefault(
                str(row.get("id", [row_index])), row | {"data": row, "annotations": []}
            )
            regions = [{"value": item} for value in row.values() for item in _filter_objects(value)]
            task["annotations"].append(row | {"result": regions})
    return list(tasks.values())


def _read_csv_rows(path: Path) -> list[Json]:
    """Read the CSV export, which is JSON-MIN with each region list as JSON in a cell."""
    table, rows = read_table(path, _is_header, path.name), []
    for row in table.rows:
        try:
            values = [json.loads(cell) if cell.startswith("[{") else cell for cell in row.cells]
        except (ValueError, RecursionError) as error:
            raise DataError(f"{row.location} is truncated or modified. Export it again.") from error
        names = (name.replace(" ", "_") for name in table.columns)
        rows.append(dict(zip(names, values, strict=False)))
    return rows


def _collect_regions(
    task: Json, location: SourceLocation, diagnostics: DiagnosticCollector
) -> dict[str, list[Json]]:
    """Return the regions of the ground truth if any, else of each annotator's latest annotation."""
    finished = [
        item for item in _filter_objects(task.get("annotations")) if not item.get("was_cancelled")
    ]
    finished.sort(key=lambda item: str(item.get("updated_at", "")))
    ground_truths = [item for item in finished if item.get("ground_truth")]
    annotation_by_rater = {_get_annotator(item): item for item in ground_truths[-1:] or finished}
    if len(annotation_by_rater) < len(finished):
        selection = "the ground truth" if ground_truths else "the latest of each annotator"
        diagnostics.warn(
            "superseded_annotations",
            location,
            f"of its {len(finished)} annotations, {selection} is used.",
        )
    values = {
        rater: _filter_objects(
            [result.get("value") for result in _filter_objects(item.get("result"))]
        )
        for rater, item in annotation_by_rater.items()
    }
    return {rater: list(filter(_is_region, rater_values)) for rater, rater_values in values.items()}


def _get_annotator(annotation: Json) -> str:
    if annotation.get("ground_truth"):
        return "ground truth"
    user = annotation.get("completed_by") or annotation.get("annotator") or ""
    return str(user.get("email") or user.get("id") or "" if isinstance(user, dict) else user)


def _is_region(value: Json) -> bool:
    return "ranges" in value or "timelinelabels" in value or value.keys() >= {"start", "labels"}


def _parse_region(
    region: Json, get_rate: Callable[[], float]
) -> Iterator[tuple[str, float, float]]:
    """Return (label, start, end) in seconds. Timelines count frames from 1; audio uses seconds."""
    labels, spans = region.get("timelinelabels", region.get("labels")), []
    for frames in _filter_objects(region.get("ranges")):
        first, last = (parse_integer(str(frames.get(side)), side) for side in ("start", "end"))
        spans.append(((first - 1) / get_rate(), last / get_rate()))
    if "start" in region:
        start, end = (parse_seconds(str(region.get(side)), side) for side in ("start", "end"))
        spans.append((start, end))
    if not (isinstance(labels, list) and labels and spans):
        raise RowError("it lacks a label or its frames. Complete or delete it in Label Studio.")
    return ((str(label), start, end) for start, end in spans for label in labels)


def _find_video_names(data: object) -> list[str]:
    # The key depends on the project's configuration, so identify the video by its suffix.
    for address in (data.get("video"), *data.values()) if isinstance(data, dict) else ():
        name = unquote(str(address).rpartition("?d=")[2].partition("?")[0])
        if Path(name).suffix.lower() in VIDEO_SUFFIXES:
            return [re.sub(r"^/data/upload/(\d+/)?[0-9a-f]{8}-", "", name), name]
    raise RowError("its data names no video file. Export the tasks with their data.")


def _sanitise_upload_name(name: str) -> str:
    return re.sub(r"[^-\w.]", "", name.strip().replace(" ", "_"))


def _filter_objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _is_header(names: list[str]) -> bool:
    return {"annotation id", "annotator", "lead time"}.issubset(names)


def is_supported(path: Path, _options: ReadOptions) -> bool:
    if path.suffix.lower() == ".json":
        return bool(_SIGNATURE_PATTERN.search(read_text(path)))
    return has_header(path, _is_header) and bool(
        _SIGNATURE_PATTERN.search(str(read_first_rows(path)))
    )


FORMAT = LabelFormat(
    "Label Studio", read, ("label_rate", "videos"), is_supported, has_player_clock=True
)
