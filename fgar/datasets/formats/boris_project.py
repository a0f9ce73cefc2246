"""Parse the observations in a BORIS project file."""

from pathlib import Path
from typing import Any

from fgar.core.errors import DataError
from fgar.datasets.columns import is_rater_column
from fgar.datasets.context import ParseContext
from fgar.datasets.errors import RowError
from fgar.datasets.events import Event, pair_markers
from fgar.datasets.formats.boris_events import NO_SUBJECT, BorisObservation
from fgar.datasets.numbers import parse_seconds
from fgar.datasets.parsed import ParsedLabels
from fgar.datasets.text import read_json


def read_project(path: Path, context: ParseContext, parsed: ParsedLabels) -> list[BorisObservation]:
    project = read_json(path, _without_nulls)
    try:
        ethogram = project["behaviors_conf"].values()
        is_state_by_code = {entry["code"]: "state" in entry["type"].lower() for entry in ethogram}
        parsed.classes.update(is_state_by_code)
        return [
            _parse_observation(path, name, content, is_state_by_code, context)
            for name, content in project["observations"].items()
        ]
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise DataError(f"{path} is not a BORIS project ({error!r}). Save it again.") from error


def _without_nulls(entries: dict[str, Any]) -> dict[str, Any]:
    """Drop null values, which BORIS treats as missing keys."""
    return {key: value for key, value in entries.items() if value is not None}


def _parse_observation(
    path: Path,
    name: str,
    content: dict[str, Any],
    is_state_by_code: dict[str, bool],
    context: ParseContext,
) -> BorisObservation:
    markers, offset = [], float(content.get("time offset") or 0)
    open_states: set[tuple[str, ...]] = set()
    for event_number, (time, *fields) in enumerate(content.get("events", ()), 1):
        with context.diagnostics.catch_row_error(
            location := context.get_location(path).add_part(f"'{name}', event {event_number}"), name
        ):
            subject, code, modifiers = key = tuple(
                "" if field is None else str(field) for field in fields[:3]
            )
            if code not in is_state_by_code:
                raise RowError(f"'{code}' is not in the ethogram. Add it in BORIS.")
            seconds = round(parse_seconds(str(time), "time") - offset, 6)
            # A state's events are not tagged as start or stop: they alternate.
            open_states ^= {key}
            status = (
                "POINT" if not is_state_by_code[code] else "START" if key in open_states else "STOP"
            )
            modifier_names = tuple(modifiers.split("|"))
            markers.append(
                Event(
                    location,
                    subject or NO_SUBJECT,
                    code,
                    modifier_names,
                    seconds,
                    seconds,
                    "",
                    status,
                )
            )
    players = content.get("file") or {}
    videos = list(map(str, players.get("1", [])))
    lengths, rates = (
        [float(values_by_video[video]) for video in videos if video in values_by_video]
        for values_by_video in (
            content.get("media_info", {}).get(key, {}) for key in ("length", "fps")
        )
    )
    start, end = (float(time or 0) for time in content.get("observation time interval") or (0, 0))
    variables = content.get("independent_variables") or {}
    variables = {key: str(value) for key, value in variables.items() if value != ""}
    return BorisObservation(
        path,
        name,
        pair_markers(markers, context.diagnostics, name),
        videos,
        lengths,
        rates,
        other_videos=[str(video) for key in players if key != "1" for video in players[key]],
        start=max(0.0, start, -offset),
        end=end or None,
        variables={key: value for key, value in variables.items() if not is_rater_column(key)},
        rater=next((value for key, value in variables.items() if is_rater_column(key)), ""),
    )
