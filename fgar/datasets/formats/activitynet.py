"""Read ActivityNet's JSON format, which many temporal action detection data sets use."""

from pathlib import Path
from typing import Any

from fgar.core.errors import DataError
from fgar.core.formatting import format_count
from fgar.core.segment import Segment
from fgar.datasets.context import ParseContext
from fgar.datasets.errors import RowError
from fgar.datasets.label_format import LabelFormat, match_suffix
from fgar.datasets.numbers import parse_number, parse_seconds
from fgar.datasets.parsed import ParsedLabels
from fgar.datasets.splits import SplitParser, find_split_name
from fgar.datasets.text import read_json


def read(paths: list[Path], context: ParseContext, parsed: ParsedLabels) -> None:
    entries = [(path, *item) for path in paths for item in _load_database(path).items()]
    labelled = [(path, name, entry) for path, name, entry in entries if entry.get("annotations")]
    subsets = [str(entry.get("subset") or find_split_name(path)) for path, _, entry in labelled]
    splits = SplitParser(subsets, context.diagnostics)
    for (path, name, entry), subset in zip(labelled, subsets, strict=True):
        with context.diagnostics.catch_row_error(
            location := context.get_location(path).add_part(f"video {name}")
        ):
            length, rate = (parse_number(str(entry.get(key))) for key in ("duration", "fps"))
            video = context.find_video(path, name, f"v_{name}", length=length, rate=rate)
            for annotation_number, annotation in enumerate(_as_list(entry["annotations"]), 1):
                with context.diagnostics.catch_row_error(
                    annotation_location := location.add_part(f"annotation {annotation_number}")
                ):
                    label, start, end = _parse_annotation(annotation)
                    parsed.add_label(
                        annotation_location,
                        Segment(video, label, None, start, end, splits.parse_split(subset)),
                    )
    if unlabelled_count := len(entries) - len(labelled):
        context.diagnostics.warn(
            "unlabelled_videos",
            paths[0].name,
            f"skipped {format_count(unlabelled_count, 'video')} with no labels.",
        )
    parsed.drop_one_sided_split()


def _load_database(path: Path) -> dict[str, dict[str, Any]]:
    content = read_json(path)
    database = content.get("database", content) if isinstance(content, dict) else None
    if not isinstance(database, dict):
        raise DataError(f"{path} should hold its videos by name, under the key 'database'.")
    return {name: entry for name, entry in database.items() if isinstance(entry, dict)}


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _parse_annotation(annotation: object) -> tuple[str, float, float]:
    match annotation:
        case {"label": str() | int() as label, "segment": [start, end]} if str(label).strip():
            return (
                str(label).strip(),
                parse_seconds(str(start), "start"),
                parse_seconds(str(end), "end"),
            )
    raise RowError('it should be like {"label": "dig", "segment": [2.0, 5.0]}. Correct it.')


FORMAT = LabelFormat(
    "ActivityNet", read, ("videos",), match_suffix(".json", '"annotations"', '"segment"', '"label"')
)
