"""Label edits. Each is a pure function from the current labels to a `Change`."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from fgar.core.errors import DataError
from fgar.core.formatting import format_count
from fgar.core.observation import Observation
from fgar.core.segment import PredictionMetadata, Segment
from fgar.core.spans import merge_spans, subtract_spans
from fgar.datasets.gaps import NO_ACTION
from fgar.datasets.normalisation import normalise_unicode
from fgar.datasets.origins import Origin
from fgar.datasets.overlay import apply_corrections, find_concurrent_pairs
from fgar.datasets.store.label import Change, Label

MAX_NAME_LENGTH = 200
# Joiners and directional marks are part of Persian, Hebrew and Indic words, and of emoji.
_ALLOWED_FORMAT_CHARACTERS = re.compile("[\u00ad\u061c\u180e\u200c-\u200f\u2060]")
MIN_REMAINDER_SECONDS = 0.1  # a shorter part of a trimmed label is dropped


def resolve_class_name(text: str, classes: Iterable[str]) -> str:
    """Return the normalised class name for the user's `text`.

    A name that differs from one of `classes` only in case or whitespace resolves to that class.
    """
    name = normalise_unicode(" ".join(text.split()))
    visible_text = _ALLOWED_FORMAT_CHARACTERS.sub("", name).strip()
    if not (visible_text and visible_text.isprintable() and len(name) <= MAX_NAME_LENGTH):
        raise DataError(f"A class needs a name of 1 to {MAX_NAME_LENGTH} printable characters.")
    matches = [existing for existing in classes if existing.casefold() == name.casefold()]
    return name if name in matches or not matches else matches[0]


def assign_labels(labels: Sequence[Label], segments: Sequence[Segment], origin: Origin) -> Change:
    """Label suggested clips or windows.

    A label of a full clip replaces all of that clip's labels. A label of a window replaces only
    labels with the same span, and is trimmed where it overlaps any other.
    """
    added, removed = list[Label](), list[Label]()
    for segment in segments:
        existing = _select_observation_labels(labels, segment)
        new = _create_label(segment, origin, existing)
        is_full_clip = segment.span == segment.observation.span
        replaced = [old for old in existing if is_full_clip or old.segment.span == segment.span]
        added += _subtract_segments(new, (old.segment for old in existing if old not in replaced))
        removed += replaced
    names = {segment.label for segment in segments}
    count_text = format_count(len(segments), "clip") + " " if len(segments) > 1 else ""
    return Change(f"Label {count_text}as {', '.join(sorted(names)[:3])}", added, removed)


def accept_prediction(
    rows: Sequence[Label], prediction: Segment, predictions: Sequence[Segment]
) -> Change:
    """Convert `prediction` to labels, merged with the adjoining labels of its class.

    Only the parts that a summary table would count are accepted: existing labels and removals take
    precedence over the prediction.
    """
    existing = _select_observation_labels(rows, prediction)
    labelled = [label.segment for label in existing]
    co_occurring = find_concurrent_pairs(predictions) | find_concurrent_pairs(labelled)
    bouts = apply_corrections(
        [replace(prediction, prediction=PredictionMetadata())],
        labelled,
        find_removals(rows, prediction),
        co_occurring,
    )
    added = [_create_label(bout, Origin.ACCEPTED, existing) for bout in bouts if bout.prediction]
    same_class = (label for label in existing if label.name == prediction.label)
    removed = [
        old
        for old in same_class
        if any(_are_overlapping(old.segment, new.segment) for new in added)
    ]
    return Change(f"Accept {prediction.label}", added, removed)


def add_removal_markers(
    rows: Sequence[Label], change: Change, predictions: Sequence[Segment]
) -> Change:
    """Return `change` with a removal marker for each interval that it takes from a predicted class.

    Without the marker, the prediction would reappear in that interval. An existing removal marker
    is trimmed where `change` labels its class again.
    """
    added, removed = list(change.added), list(change.removed)
    co_occurring = find_concurrent_pairs(predictions)
    predicted = [*predictions, *filter(None, (row.removal for row in rows))]
    for old in change.removed:
        same_class = (bout for bout in predicted if bout.label == old.name)
        if old.get_note("origin") == Origin.ACCEPTED or any(
            _are_touching(bout, old.segment) for bout in same_class
        ):
            relabelled = (
                new.segment for new in change.added if (new.name, old.name) not in co_occurring
            )
            added += (
                create_removal_marker(part.segment) for part in _subtract_segments(old, relabelled)
            )
    for row in rows:
        relabelled = (new.segment for new in change.added if new.name == row.get_note("removed"))
        if row.removal and (parts := _subtract_segments(row, relabelled)) != [row]:
            added, removed = added + parts, [*removed, row]
    return replace(change, added=added, removed=removed)


def create_removal_marker(bout: Segment) -> Label:
    """Return a marker which records that the class of `bout` does not occur in its span."""
    return Label.from_segment(
        replace(bout, label="", split=None), {"origin": Origin.REMOVED, "removed": bout.label}
    )


def find_removals(rows: Sequence[Label], segment: Segment) -> list[Segment]:
    """Return the intervals of the removal markers in the observation of `segment`."""
    removals = filter(None, (row.removal for row in rows))
    return [removal for removal in removals if removal.observation == segment.observation]


def declare_coverage(observations: Iterable[Observation], is_exhaustive: bool) -> Change:
    """Declare whether every bout in `observations` is labelled, or only some are."""
    origin = Origin.FINISHED if is_exhaustive else Origin.PARTIAL
    markers = [
        Label.from_segment(Segment(observation), {"origin": origin}) for observation in observations
    ]
    recordings = format_count(len(markers), "recording")
    title = f"Finish {recordings}" if is_exhaustive else f"Mark {recordings} as partly labelled"
    return Change(title, markers)


def find_finished_markers(rows: Iterable[Label]) -> list[Label]:
    """Return the markers that declare an entire recording exhaustively labelled."""
    markers = (row for row in rows if row.get_note("origin") == Origin.FINISHED and not row.name)
    return [row for row in markers if row.segment.span == row.segment.observation.span]


def mark_bout(labels: Sequence[Label], segment: Segment, old: Label | None = None) -> Change:
    """Label a span in the timeline editor, replacing the label `old` if there is one.

    The span merges with overlapping bouts of its class, and is cut out of sampled windows. Two
    actions may overlap, but none may overlap `no action`.
    """
    start, end = segment.span
    if not 0 <= start < end:
        raise DataError(f"A label needs 0 ≤ start < end, got start {start:g} s and end {end:g} s.")
    existing = _select_observation_labels(labels, segment)
    new = _create_label(segment, Origin.MARKED, existing)
    # Subjects that share a frame are distinguished by their groups.
    existing = [
        label for label in existing if label.segment.group in ((old or new).segment.group, None)
    ]
    overlapped = [
        label for label in existing if label != old and _are_overlapping(label.segment, segment)
    ]
    same_class = [label for label in overlapped if label.name == segment.label]
    other_classes = (label for label in overlapped if label not in same_class)
    conflicts = [
        other
        for other in other_classes
        if other.segment.is_sampled or NO_ACTION in (other.name, segment.label)
    ]
    if old:
        new = old.replace_fields(label=segment.label, start=segment.start, end=segment.end)
        new = new if new.segment.span == old.segment.span else new.with_notes(origin=Origin.MARKED)
    new = _extend_label(new, [label for label in same_class if not label.segment.is_sampled])
    remainders = [part for label in conflicts for part in _subtract_segments(label, [new.segment])]
    title = f"{'Change' if old else 'Mark'} {segment.label}"
    return Change(title, [new, *remainders], [*same_class, *conflicts, *filter(None, [old])])


def rename_class(
    labels: Sequence[Label], classes: Sequence[str], old_name: str, new_name: str
) -> Change:
    """Rename a class. If `new_name` is another of `classes`, merge the two."""
    members = [label for label in labels if label.name == old_name]
    if new_name in classes and new_name != old_name:
        title = f"Merge {old_name} into {new_name}"
        new_classes = [name for name in classes if name != old_name]
    else:
        title = f"Rename {old_name} to {new_name}"
        new_classes = [new_name if name == old_name else name for name in classes]
    removals = [row for row in labels if row.removal and row.removal.label == old_name]
    renamed = [label.replace_fields(label=new_name) for label in members]
    renamed += (row.with_notes(removed=new_name) for row in removals)
    return Change(title, renamed, members + removals, new_classes)


def delete_class(labels: Sequence[Label], classes: Sequence[str], name: str) -> Change:
    members = [label for label in labels if label.name == name]
    title = f"Delete {name} and its {format_count(len(members), 'label')}"
    return Change(title, removed=members, classes=[other for other in classes if other != name])


def import_labels(labels: Sequence[Label], imported: Sequence[Label]) -> Change:
    """Add the `imported` labels, except in observations that already have labels."""
    labelled = {label.segment.observation for label in labels}
    new = [_mark_imported(label) for label in imported if label.segment.observation not in labelled]
    return Change(f"Copy {format_count(sum(bool(label.name) for label in new), 'label')}", new)


def _mark_imported(label: Label) -> Label:
    if not label.name:
        return label
    return label.with_notes(origin=Origin.SAMPLED if label.segment.is_sampled else Origin.IMPORTED)


def _create_label(segment: Segment, origin: Origin, neighbours: Sequence[Label]) -> Label:
    """Return a label with the group and split of its `neighbours`, where they are unanimous."""
    groups = {label.segment.group for label in neighbours} - {None}
    splits = {label.segment.split for label in neighbours} - {None}
    group = groups.pop() if len(groups) == 1 else None
    split = splits.pop() if len(splits) == 1 else None
    return Label.from_segment(replace(segment, group=group, split=split), {"origin": origin})


def _extend_label(label: Label, others: Sequence[Label]) -> Label:
    """Return `label` extended to cover the spans of `others`."""
    if not others:
        return label
    starts, ends = zip(*(other.segment.span for other in (label, *others)), strict=True)
    return label.replace_fields(start=min(starts), end=_to_optional_end(max(ends)))


def _select_observation_labels(labels: Sequence[Label], segment: Segment) -> list[Label]:
    """Return the labels in the observation of `segment`, excluding markers."""
    return [row for row in labels if row.name and row.segment.observation == segment.observation]


def _are_overlapping(first: Segment, second: Segment) -> bool:
    return min(first.span[1], second.span[1]) - max(first.span[0], second.span[0]) > 1e-3


def _are_touching(first: Segment, second: Segment) -> bool:
    is_near = first.span[0] <= second.span[1] and second.span[0] <= first.span[1]
    return is_near and first.observation == second.observation


def _subtract_segments(label: Label, others: Iterable[Segment]) -> list[Label]:
    """Return the parts of `label` that none of `others` covers."""
    if not (cuts := [other.span for other in others if _are_overlapping(other, label.segment)]):
        return [label]
    parts = subtract_spans([label.segment.span], merge_spans(cuts)).tolist()
    return [
        label.replace_fields(start=start, end=_to_optional_end(end))
        for start, end in parts
        if end - start >= MIN_REMAINDER_SECONDS
    ]


def _to_optional_end(end: float) -> float | None:
    return None if end == math.inf else end
