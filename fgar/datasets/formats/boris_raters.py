"""Infer raters, which BORIS lacks, from observations with the same subject, media and time."""

from collections import Counter

from fgar.datasets.context import ParseContext
from fgar.datasets.formats.boris_events import NO_SUBJECT, BorisObservation
from fgar.datasets.formats.boris_media import MediaFile
from fgar.datasets.raters import (
    are_overlapping,
    get_common_name,
    group_alternatives,
    infer_raters_from_names,
)
from fgar.datasets.tables import list_groups

MediaByObservation = dict[BorisObservation, list[MediaFile]]


def group_alternative_scorings(
    media: MediaByObservation, context: ParseContext
) -> list[list[BorisObservation]]:
    """Group the scorings of each observation, and set their rater, shared name and metadata."""

    def get_observation_key(scoring: BorisObservation) -> object:
        videos = tuple(media_file.video for media_file in media[scoring])
        # The table of observations, if it lists the video, defines what one observation is.
        if context.table.get_by_file(videos[0]):
            return videos, context.table.find_by_name(scoring.name)
        return videos, scoring.start, scoring.end

    candidate_groups = list_groups(media, get_observation_key)
    scoring_groups = [
        alternatives
        for scorings in candidate_groups
        for alternatives in group_alternatives(scorings, _are_alternatives)
    ]
    _assign_raters(
        [alternatives for alternatives in scoring_groups if _are_raters_ambiguous(alternatives)],
        context,
    )
    names = [_derive_shared_name(alternatives) for alternatives in scoring_groups]
    name_counts = Counter(names)
    for alternatives, name in zip(scoring_groups, names, strict=True):
        is_usable = name == alternatives[0].name or (name and name_counts[name] == 1)
        metadata = _collect_shared_metadata(alternatives)
        for scoring in alternatives:
            scoring.name = name if is_usable else media[scoring][0].video.stem
            scoring.variables = metadata
    return scoring_groups


def _are_alternatives(first: BorisObservation, second: BorisObservation) -> bool:
    """Return whether two scorings are of the same subject and trial, by different raters."""
    pair, subjects = (first, second), {*first.subjects} & {*second.subjects}
    if not (first.events and second.events):
        # Only the name identifies the subject of a scoring without events.
        subjects = {*first.subjects, *second.subjects} or {NO_SUBJECT}
        subjects = {name for name in subjects if (name in first.name) == (name in second.name)}
    if not subjects or (first.rater and second.rater and first.rater != second.rater):
        return bool(subjects)
    has_conflicting_metadata = (
        _collect_shared_metadata(list(pair)) != first.variables | second.variables
    )
    if subjects == {NO_SUBJECT} and has_conflicting_metadata:
        return False
    return are_overlapping(
        [[(event.start, event.end) for event in scoring.events] for scoring in pair]
    )


def _are_raters_ambiguous(alternatives: list[BorisObservation]) -> bool:
    return len({scoring.rater for scoring in alternatives} - {""}) < len(alternatives)


def _assign_raters(scoring_groups: list[list[BorisObservation]], context: ParseContext) -> None:
    titles = {}
    for alternatives in scoring_groups:
        are_distinct = len({scoring.name for scoring in alternatives}) == len(alternatives)
        for scoring in alternatives:
            prefix = "" if are_distinct else f"{context.get_relative_name(scoring.file)} "
            titles[scoring] = prefix + scoring.name
    raters = infer_raters_from_names(
        [titles[scoring] for scoring in alternatives] for alternatives in scoring_groups
    )
    for scoring, title in titles.items():
        scoring.rater = f"{scoring.rater} {raters.get(title, '')}".strip()


def _derive_shared_name(alternatives: list[BorisObservation]) -> str:
    names = list(dict.fromkeys(scoring.name for scoring in alternatives))
    return get_common_name(names) if names[1:] else names[0]


def _collect_shared_metadata(alternatives: list[BorisObservation]) -> dict[str, str]:
    metadata = {
        name: value for scoring in alternatives for name, value in scoring.variables.items()
    }
    return {
        name: value
        for name, value in metadata.items()
        if all(scoring.variables.get(name, value) == value for scoring in alternatives)
    }
