"""Pair the START and STOP rows of an event log into events."""

from dataclasses import dataclass, replace

from fgar.datasets.diagnostics import DiagnosticCollector, RowScope, SourceLocation

_STATUSES = {
    **dict.fromkeys(("start", "state start", "onset", "begin"), "START"),
    **dict.fromkeys(("stop", "state stop", "offset", "end"), "STOP"),
    **dict.fromkeys(("point", "point event", "state point"), "POINT"),
}


@dataclass(frozen=True)
class Event:
    location: SourceLocation
    subject: str
    behaviour: str
    modifiers: tuple[str, ...]
    start: float
    end: float
    video: str = ""
    status: str = ""
    """START, STOP or POINT, for a marker that is not yet paired."""


def parse_status(text: str) -> str | None:
    return _STATUSES.get(text.casefold())


def pair_markers(
    markers: list[Event], diagnostics: DiagnosticCollector, scope: RowScope
) -> list[Event]:
    """Join each START to the next STOP of the same subject, behaviour and modifiers."""
    events, unpaired = [], []
    open_markers: dict[tuple[str, ...], Event] = {}
    for marker in sorted(markers, key=lambda marker: marker.start):
        key = (marker.subject, marker.behaviour, *marker.modifiers)
        match parse_status(marker.status):
            case "POINT":
                events.append(marker)
            case "START":
                if key in open_markers:
                    unpaired.append(open_markers[key])
                open_markers[key] = marker
            case "STOP" if key in open_markers:
                events.append(replace(open_markers.pop(key), end=marker.end))
            case "STOP":
                unpaired.append(marker)
            case _:
                diagnostics.reject_row(
                    marker.location,
                    f"the status is '{marker.status}'. Use START, STOP or POINT.",
                    scope,
                )
    for marker in [*unpaired, *open_markers.values()]:
        diagnostics.reject_row(
            marker.location,
            f"the {parse_status(marker.status)} of '{marker.behaviour}' at {marker.start:g} s is "
            "unpaired. Add the other end of the event.",
            scope,
        )
    return sorted(events, key=lambda event: event.start)
