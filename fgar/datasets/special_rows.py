"""Read what fgar's own tables hold beside labels: prediction columns and marker rows."""

import json
from dataclasses import replace
from pathlib import Path

from fgar.core.segment import PredictionMetadata
from fgar.core.timeline import UnobservedReason, parse_reason
from fgar.datasets.context import ParseContext
from fgar.datasets.errors import RowError
from fgar.datasets.export import is_prediction_header
from fgar.datasets.numbers import parse_number
from fgar.datasets.origins import MARKER_ORIGINS, Origin
from fgar.datasets.parsed import ParsedLabels, ParsedSegment
from fgar.datasets.tables import Row
from fgar.datasets.video_finder import normalise_path

# A spreadsheet may save booleans in the user's language.
_TRUE_VALUES = {
    "true",
    "1",
    "1.0",
    "yes",
    "wahr",
    "vrai",
    "verdadero",
    "vero",
    "waar",
    "verdadeiro",
}


def get_origin(row: Row) -> str:
    return row.get_cell("origin").casefold()


def parse_prediction(row: Row) -> PredictionMetadata | None:
    """Return the row's prediction, or None for a manual label, which has no confidence."""
    confidence = (
        parse_number(row.get_cell("confidence")) if is_prediction_header(row.columns) else None
    )
    if confidence is None or not 0 <= confidence <= 1:
        return PredictionMetadata() if get_origin(row) == Origin.PREDICTED else None
    flag = row.get_cell("unfamiliar").casefold()
    return PredictionMetadata(confidence, flag in _TRUE_VALUES if flag else None)


def read_model_columns(row: Row, video: Path, context: ParseContext, parsed: ParsedLabels) -> None:
    """Record a prediction row's class scores, table path and training flag in `parsed`."""
    if not is_prediction_header(row.columns):
        return
    tables = parsed.predicted_videos.setdefault(video, set())
    if table_name := row.get_cell("observations file"):
        tables.add(normalise_path(context.directory / table_name))
    if row.get_cell("in training").casefold() in _TRUE_VALUES:
        parsed.training_videos.add(video)
    if cell := row.get_cell("classes"):
        try:
            parsed.held_out_scores |= {
                name: dict(scores) for name, scores in json.loads(cell).items()
            }
        except ValueError, TypeError, AttributeError:
            raise RowError("the cell under 'classes' is not valid JSON scores. Empty it.") from None
        parsed.classes.update(parsed.held_out_scores)


def _get_reason(row: Row) -> str:
    return parse_reason(row.get_cell("reason"), row.get_cell("reason code"))


def is_marker(row: Row) -> bool:
    return get_origin(row) in MARKER_ORIGINS and not row.get_cell("label")


def is_special_row(row: Row) -> bool:
    """Return whether a row without a label is a marker, or a model's reason for giving none."""
    return is_marker(row) or (is_prediction_header(row.columns) and bool(_get_reason(row)))


def read_special_row(row: Row, entry: ParsedSegment, parsed: ParsedLabels) -> None:
    """Add a marker or an abstention to `parsed`. `entry` has the row's observation and times."""
    entry, reason = replace(entry, origin=get_origin(row)), _get_reason(row)
    if entry.origin == Origin.REMOVED:
        parsed.unknown.append(
            replace(
                entry.replace_segment_fields(label=row.require_cell("removed")),
                interval_type="removed",
            )
        )
        return
    parsed.unlabelled_entries.append(entry)
    if entry.origin == Origin.FINISHED:
        parsed.unknown.append(replace(entry, interval_type="removed"))
    elif entry.origin != Origin.PARTIAL and (
        isinstance(reason, UnobservedReason) or entry.segment.end is None
    ):
        parsed.unknown.append(
            replace(entry.replace_segment_fields(label=reason), interval_type="unseen")
        )
