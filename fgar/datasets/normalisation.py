"""Merge the spelling variants of labels and groups."""

import unicodedata

from fgar.core.segment import Segment
from fgar.datasets.diagnostics import DiagnosticCollector
from fgar.datasets.parsed import Entries, get_first_locations, rename_values
from fgar.datasets.tables import group_by
from fgar.datasets.text import get_name_key, make_printable


def normalise_unicode(name: str) -> str:
    """Return `name` stripped, in NFC and without non-breaking spaces. macOS file names are NFD."""
    return unicodedata.normalize("NFC", name).replace("\xa0", " ").strip()


def merge_label_spellings(entries: Entries) -> Entries:
    canonical_names: dict[str, str] = {}
    visible_names = {entry.segment.label: make_printable(entry.segment.label) for entry in entries}
    names = {
        label: canonical_names.setdefault(normalise_unicode(text), text)
        for label, text in visible_names.items()
    }
    return rename_values(entries, "label", names)


def merge_group_spellings(entries: Entries, diagnostics: DiagnosticCollector) -> Entries:
    """Merge each group's spellings, which would otherwise put one subject in two folds."""
    canonical_names, names = dict[str, str](), dict[str, str]()
    for group, location in get_first_locations(entries, lambda segment: segment.group).items():
        if group is not None:
            first = names[group] = canonical_names.setdefault(
                get_name_key(group), make_printable(group)
            )
            if normalise_unicode(group) != normalise_unicode(first):
                message = f"the groups '{group}' and '{first}' are merged."
                diagnostics.warn("group_spellings_merged", location, message)
    return rename_values(entries, "group", names)


def propagate_groups(entries: Entries) -> Entries:
    """Copy a group from one of a video's rows to its rows that have none."""
    grouped = group_by((entry.segment for entry in entries if entry.segment.group), _get_key)
    groups = {key: {segment.group or "" for segment in members} for key, members in grouped.items()}
    unique_groups = {
        key: min(names) for key, names in groups.items() if len(set(map(get_name_key, names))) == 1
    }
    return [
        entry.replace_segment_fields(group=group)
        if entry.segment.group is None and (group := unique_groups.get(_get_key(entry.segment)))
        else entry
        for entry in entries
    ]


def _get_key(segment: Segment) -> object:
    return segment.video, segment.observation.name, segment.observation.crop
