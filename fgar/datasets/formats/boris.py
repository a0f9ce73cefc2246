"""Read BORIS projects, and the aggregated and tabular exports of all BORIS versions."""

from pathlib import Path

from fgar.core.formatting import format_list
from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.datasets.context import ParseContext
from fgar.datasets.diagnostics import SourceLocation
from fgar.datasets.errors import RowError
from fgar.datasets.formats.boris_events import NO_SUBJECT, BorisObservation, is_header, read_export
from fgar.datasets.formats.boris_media import MediaFile, build_time_converter, locate_media
from fgar.datasets.formats.boris_project import read_project
from fgar.datasets.formats.boris_raters import group_alternative_scorings
from fgar.datasets.label_format import LabelFormat
from fgar.datasets.options import ReadOptions
from fgar.datasets.parsed import ParsedLabels, ParsedSegment
from fgar.datasets.tables import has_header


def is_supported(path: Path, _options: ReadOptions) -> bool:
    return is_project(path) or has_header(path, is_header)


def read(paths: list[Path], context: ParseContext, parsed: ParsedLabels) -> None:
    scorings = [
        scoring
        for path in paths
        for scoring in (read_project if is_project(path) else read_export)(path, context, parsed)
    ]
    media: dict[BorisObservation, list[MediaFile]] = {}
    for scoring in scorings:
        if scoring.events or scoring.videos:
            with context.diagnostics.catch_row_error(_get_location(scoring, context)):
                media[scoring] = locate_media(scoring, context)
    context.diagnostics.bind_scopes(
        (scoring.name, Observation(tuple(media_file.video for media_file in files)))
        for scoring, files in media.items()
    )
    scoring_groups = group_alternative_scorings(media, context)
    # Group by subject, unless several subjects share a recording and so its background.
    subjects = [
        list(dict.fromkeys(name for scoring in alternatives for name in scoring.subjects))
        for alternatives in scoring_groups
    ]
    group_by_subject = all(len(names) < 2 and NO_SUBJECT not in names for names in subjects)
    for alternatives, names in zip(scoring_groups, subjects, strict=True):
        for scoring in alternatives:
            with context.diagnostics.catch_row_error(_get_location(scoring, context)):
                _read_scoring(
                    scoring,
                    media[scoring],
                    names or [NO_SUBJECT],
                    group_by_subject,
                    context,
                    parsed,
                )
    if ignored_videos := [video for scoring in scorings for video in scoring.other_videos]:
        source = paths[0] if len(paths) == 1 else context.directory
        context.diagnostics.warn(
            "other_players_ignored",
            source.name,
            f"only player 1 is used, and not {format_list(ignored_videos, 3)}.",
        )


def _read_scoring(
    scoring: BorisObservation,
    media: list[MediaFile],
    subjects: list[str],
    group_by_subject: bool,
    context: ParseContext,
    parsed: ParsedLabels,
) -> None:
    clock = build_time_converter(media, context)
    videos = tuple(media_file.video for media_file in media)
    start, end = clock(scoring.start) if scoring.start else None, scoring.end and clock(scoring.end)
    if end is not None and end <= (start or 0):
        raise RowError(f"'{scoring.name}' ends before it starts. Correct its interval in BORIS.")
    for name in subjects:
        subject = None if subjects == [NO_SUBJECT] else name
        observation = Observation(
            videos, scoring.name, subject, start, end, facts=scoring.variables
        )
        full_segment = Segment(
            observation, group=subject if group_by_subject and subject else scoring.name
        )
        location = _get_location(scoring, context)
        entry = ParsedSegment(location, full_segment, rater=scoring.rater, is_exhaustive=True)
        parsed.unlabelled_entries.append(entry)
        for event in scoring.events:
            if event.subject == name:
                times = clock(event.start), clock(event.end)
                segment = Segment(observation, event.behaviour, full_segment.group, *times)
                parsed.add_label(event.location, segment, event.modifiers, rater=scoring.rater)


def _get_location(scoring: BorisObservation, context: ParseContext) -> SourceLocation:
    return scoring.events[0].location if scoring.events else context.get_location(scoring.file)


def is_project(path: Path) -> bool:
    return path.name.lower().endswith((".boris", ".boris.gz"))


FORMAT = LabelFormat(
    "BORIS",
    read,
    ("subject", "videos", "modifiers"),
    is_supported,
    is_per_observation=True,
    has_player_clock=True,
)
