"""Refine, merge and drop labels on the user's request."""

from collections.abc import Collection
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from fgar.core.errors import DataError
from fgar.core.formatting import format_list
from fgar.datasets.context import ParseContext
from fgar.datasets.errors import InapplicableOptionError
from fgar.datasets.normalisation import merge_label_spellings, normalise_unicode, propagate_groups
from fgar.datasets.parsed import Entries, ParsedLabels, ParsedSegment, rename_values


def _apply_modifiers(entries: Entries, context: ParseContext) -> Entries:
    """Make a class of each behaviour and its modifiers, or warn that they are ignored."""
    if context.options.modifiers:
        return [
            entry.replace_segment_fields(label=_format_modified_label(entry)) for entry in entries
        ]
    if modified := [entry for entry in entries if entry.modifiers]:
        examples = format_list(sorted(set(map(_format_modified_label, modified))), 4)
        context.diagnostics.warn(
            "modifiers_ignored",
            modified[0].location,
            "modifiers are not part of the labels. Add --modifiers for classes such as "
            f"{examples}.",
        )
    return entries


def _format_modified_label(entry: ParsedSegment) -> str:
    return "/".join((entry.segment.label, *entry.modifiers))


def relabel_entries(parsed: ParsedLabels, context: ParseContext, source: Path) -> ParsedLabels:
    """Return the labels with their final classes: modifiers, one spelling, merges, then drops.

    A label may be dropped by its old name or its new one.
    """
    entries = propagate_groups(merge_label_spellings(_apply_modifiers(parsed.entries, context)))
    if not (used := dict.fromkeys(entry.segment.label for entry in entries)):
        return parsed
    options = context.options
    names = {label: normalise_unicode(label) for label in (*used, *sorted(parsed.classes))}
    available = set(names.values())
    for merge in options.merge:
        old, new = _parse_merge(merge, available)
        names = {label: new if name in old else name for label, name in names.items()}
        available.add(new)
    dropped = {
        name
        for drop in options.drop
        for name in _match_labels(normalise_unicode(drop), available, "drop", drop)
    }
    retained = {
        label for label, name in names.items() if not dropped & {normalise_unicode(label), name}
    }
    if retained.isdisjoint(used):
        raise DataError(f"--drop leaves nothing of {source}. Keep some of its labels.")
    excluded = [entry for entry in entries if entry.segment.label not in retained]
    return replace(
        parsed,
        entries=rename_values(
            [item for item in entries if item.segment.label in retained], "label", names
        ),
        # Dropped labels are still actions, so --no-action must not cover their time.
        unknown=parsed.unknown + [entry for entry in excluded if not entry.segment.is_point],
        unlabelled_entries=parsed.unlabelled_entries + excluded,
        classes={names[name] for name in parsed.classes & retained}
        - {names[key] for key in retained & {*used}},
    )


def _parse_merge(argument: str, available: Collection[str]) -> tuple[set[str], str]:
    merge = normalise_unicode(argument)
    # A label may contain an equals sign.
    splits = [
        (merge[:index].strip(), merge[index + 1 :].strip())
        for index, character in enumerate(merge)
        if character == "="
    ]
    splits = [split for split in splits if all(split)]
    if not splits:
        raise DataError(f"--merge is '{merge}'. Write it as old=new, such as slice=cut.")
    old, new = next((split for split in splits if split[0] in available), splits[0])
    return _match_labels(old, available, "merge", argument), new


def _match_labels(pattern: str, available: Collection[str], option: str, argument: str) -> set[str]:
    """Return the label that equals `pattern`, or else the labels that match its * and ?."""
    if pattern in available:
        return {pattern}
    if matches := {label for label in available if fnmatchcase(label, pattern.replace("[", "[[]"))}:
        return matches
    message = f"--{option} names '{pattern}', but the labels are {format_list(sorted(available))}."
    raise InapplicableOptionError(message, option, argument)
