"""Read the VGG Image Annotator's CSV export of temporal segments."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from fgar.core.errors import DataError
from fgar.core.segment import Segment
from fgar.datasets.context import ParseContext
from fgar.datasets.diagnostics import SourceLocation
from fgar.datasets.errors import RowError
from fgar.datasets.label_format import LabelFormat, match_header
from fgar.datasets.numbers import parse_seconds
from fgar.datasets.options import resolve_choice
from fgar.datasets.parsed import ParsedLabels
from fgar.datasets.tables import Row, read_table
from fgar.datasets.text import read_text


def is_header(names: list[str]) -> bool:
    has_times = "temporal segment start" in names or "temporal coordinates" in names
    return has_times and "file list" in names and "metadata" in names


def read(paths: list[Path], context: ParseContext, parsed: ParsedLabels) -> None:
    """Add the labels of the selected attributes. Each VIA attribute is a tier."""
    entries = [entry for path in paths for entry in _iter_entries(path, context)]
    tiers = list(dict.fromkeys(tier for *_, values in entries for tier in values))
    requested_tiers = context.options.tier or [None]
    selected_tiers = (
        [resolve_choice("tier", name, tiers, context.directory) for name in requested_tiers]
        if tiers
        else []
    )
    for location, video, times, values in entries:
        for label in filter(
            None, (label for tier in selected_tiers for label in values.get(tier, ()))
        ):
            parsed.add_label(location, Segment(video, label, None, times[0], times[-1]))


def _iter_entries(
    path: Path, context: ParseContext
) -> Iterator[tuple[SourceLocation, Path, list[float], dict[str, list[str]]]]:
    table = read_table(path, is_header, context.get_relative_name(path))
    attributes = _read_attributes(path)
    for row in table.rows:
        with context.diagnostics.catch_row_error(row.location):
            # Spatial regions and file-level attributes are not actions.
            if not (times := _parse_times(row)) or row.get_cell("spatial coordinates").strip("[] "):
                context.diagnostics.count_item(
                    "non_temporal_rows",
                    row.location.file,
                    "row",
                    "skipped {} of regions or of whole files.",
                )
                continue
            names, values = _parse_json_cell(row, "file list", list), {}
            for key, value in _parse_json_cell(row, "metadata", dict).items():
                # The full export has ids for attributes and options. A checkbox has several.
                name, options = attributes.get(key, (key, {}))
                option_keys = (
                    [str(value)] if str(value) in options or not options else str(value).split(",")
                )
                values[name] = [
                    str(options.get(part.strip(), part)).strip() for part in option_keys
                ]
            yield row.location, context.finder.find_video(path, str(names[0])), times, values


def _read_attributes(path: Path) -> dict[str, tuple[str, dict[str, str]]]:
    match = re.search(r"# ATTRIBUTES? = (\{[^\r\n]*\})", read_text(path))
    try:
        return {
            key: (entry, {}) if isinstance(entry, str) else (entry["aname"], dict(entry["options"]))
            for key, entry in json.loads(match[1] if match else "{}").items()
        }
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise DataError(f"{path} has attributes that cannot be read. Export it again.") from error


def _parse_times(row: Row) -> list[float]:
    if "temporal coordinates" in row.columns:
        texts = row.get_cell("temporal coordinates").strip("[]").split(",")
    else:
        texts = [row.get_cell(f"temporal segment {side}") for side in ("start", "end")]
    return [parse_seconds(text.strip(), "time") for text in texts if text.strip()]


def _parse_json_cell(row: Row, name: str, expected_type: type) -> Any:
    with suppress(ValueError, RecursionError):
        if (value := json.loads(row.get_cell(name))) and isinstance(value, expected_type):
            return value
    raise RowError(
        f"the {name} '{row.get_cell(name)}' is empty, or not as VIA writes it. Correct it."
    )


FORMAT = LabelFormat(
    "VIA",
    read,
    ("videos", "tier"),
    match_header(is_header),
    is_per_observation=True,
    has_player_clock=True,
)
