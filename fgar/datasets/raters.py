"""Identify the raters of a data set, and separate their labels."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice
from pathlib import Path

from fgar.core.formatting import format_count, format_list
from fgar.core.observation import Observation
from fgar.datasets.diagnostics import DiagnosticCollector, SourceLocation
from fgar.datasets.errors import ChoiceNeededError, InapplicableOptionError
from fgar.datasets.options import ReadOptions, resolve_choice
from fgar.datasets.parsed import ParsedLabels, ParsedSegment
from fgar.datasets.splits import find_split_name
from fgar.datasets.tables import group_by, list_groups
from fgar.datasets.text import get_name_key

UNNAMED_RATER = "unnamed"
"""The rater of labels that name none, if other labels do."""
_WORD_PATTERN = re.compile(r"[^\W_]+")


def assign_raters(parsed: ParsedLabels) -> tuple[ParsedLabels, list[str]]:
    """Give each label a rater in canonical spelling. Also return the raters' names, if any.

    Files that label the same observation belong to different raters, unless they name their raters.
    """
    rater_by_file = infer_raters_from_names(_group_alternative_files(parsed))
    canonical_names = dict[str, str]()
    entries = (*parsed.entries, *parsed.unlabelled_entries, *parsed.unknown)
    if not (rater_by_file or any(entry.rater for entry in entries)):
        return parsed, []

    def set_rater(entry: ParsedSegment) -> ParsedSegment:
        rater = entry.rater or rater_by_file.get(entry.location.file) or UNNAMED_RATER
        return replace(entry, rater=canonical_names.setdefault(get_name_key(rater), rater))

    return parsed.transform(lambda part: list(map(set_rater, part))), list(canonical_names.values())


def resolve_requested_raters(options: ReadOptions, raters: list[str], source: Path) -> list[str]:
    """Return the raters that --rater names, in the labels' spelling."""
    if options.rater and not raters:
        raise InapplicableOptionError(f"Leave out --rater, as {source} names no raters.", "rater")
    return list(
        dict.fromkeys(resolve_choice("rater", name, raters, source) for name in options.rater)
    )


def require_one_rater_each(parsed: ParsedLabels, raters: list[str], source: Path) -> None:
    if shared := {
        observation: names
        for observation, names in _get_raters_by_observation(parsed).items()
        if len(names) > 1
    }:
        first, locations = next(iter(shared.items()))
        description = " and ".join(
            f"'{name}' ({location})" for name, location in islice(locations.items(), 2)
        )
        raise ChoiceNeededError(
            f"In {source}, {description} both scored {first.short_name} "
            f"({format_count(len(shared), 'observation')} with several raters in all). Choose with "
            f"--rater from {format_list(raters)}. If you give several, each observation takes the "
            "labels of the first who scored it.",
            "rater",
            raters,
        )


def report_excluded_observations(
    diagnostics: DiagnosticCollector, parsed: ParsedLabels, raters: list[str], source: Path
) -> None:
    scored = _get_raters_by_observation(parsed).items()
    if excluded := [
        observation.short_name for observation, names in scored if names.keys().isdisjoint(raters)
    ]:
        message = (
            f"left out {format_count(len(excluded), 'observation')} that only other raters scored"
        )
        diagnostics.warn(
            "other_raters_excluded", source.name, f"{message}: {format_list(excluded, 3)}."
        )


def select_by_raters(parsed: ParsedLabels, raters: list[str]) -> ParsedLabels:
    """Return a copy in which each observation has the labels of its first rater in `raters`."""
    rater_by_observation = {
        observation: next((rater for rater in raters if rater in names), None)
        for observation, names in _get_raters_by_observation(parsed).items()
    }
    selected = parsed.transform(
        lambda part: [
            entry
            for entry in part
            if entry.rater == rater_by_observation.get(entry.segment.observation)
        ]
    )
    # A class that only other raters used is absent for these raters.
    unused = {segment.label for segment in parsed.segments} - {
        segment.label for segment in selected.segments
    }
    return replace(selected, classes=parsed.classes | unused)


def group_alternatives[Item](
    items: list[Item], are_alternatives: Callable[[Item, Item], bool]
) -> list[list[Item]]:
    """Group `items` greedily: each joins the first group of which all members are alternatives."""
    groups: list[list[Item]] = []
    for item in items:
        matches = (
            group for group in groups if all(are_alternatives(item, other) for other in group)
        )
        if group := next(matches, None):
            group.append(item)
        else:
            groups.append([item])
    return groups


def are_overlapping(span_lists: list[list[tuple[float, float]]]) -> bool:
    """Return whether the lists' extents overlap pairwise. An empty list overlaps any other."""
    extents = [(min(spans)[0], max(end for _, end in spans)) for spans in span_lists if spans]
    return all(
        first == second or (first[0] < second[1] and second[0] < first[1])
        for first, second in combinations(extents, 2)
    )


def infer_raters_from_names(name_groups: Iterable[Sequence[str]]) -> dict[str, str]:
    """Map each name to the words that distinguish it in its group: "ann" for m1_ann and m1_bob.

    A name that is alone in its group gets a rater if it contains the words of exactly one.
    """
    raters, single_names = dict[str, str](), list[str]()
    for names in name_groups:
        if len(names) == 1:
            single_names += names
            continue
        common_words = _find_common_words(names)
        remainders = [_remove_words(name, common_words) for name in names]
        are_distinct = len(set(map(get_name_key, remainders))) == len(names)
        raters = dict(zip(names, remainders if are_distinct else names, strict=True)) | raters
    words_by_rater = {
        rater: set(_WORD_PATTERN.findall(rater)) for rater in raters.values() if rater
    }
    for name in single_names:
        name_words = set(_WORD_PATTERN.findall(name))
        matches = [rater for rater, words in words_by_rater.items() if words <= name_words]
        if len(matches) == 1:
            raters.setdefault(name, matches[0])
    return raters


def _find_common_words(names: Sequence[str]) -> set[str]:
    return set.intersection(*(set(_WORD_PATTERN.findall(name)) for name in names))


def get_common_name(names: Sequence[str]) -> str:
    """Return the first name without its rater: "m1" for m1_ann and m1_bob."""
    return _remove_words(names[0], set(_WORD_PATTERN.findall(names[0])) - _find_common_words(names))


def _remove_words(name: str, words: set[str]) -> str:
    """Remove each of `words` from `name`, with the punctuation before it."""
    parts = re.findall(rf"([\W_]*)({_WORD_PATTERN.pattern})", name)
    remaining = [part for part in parts if part[1] not in words]
    return "".join(
        word if index == 0 else separator + word
        for index, (separator, word) in enumerate(remaining)
    )


def _get_raters_by_observation(
    parsed: ParsedLabels,
) -> dict[Observation, dict[str, SourceLocation]]:
    """Return the raters of each observation, with the location of each one's first entry."""
    raters: dict[Observation, dict[str, SourceLocation]] = defaultdict(dict)
    for entry in (*parsed.entries, *parsed.unlabelled_entries):
        raters[entry.segment.observation].setdefault(entry.rater, entry.location)
    return raters


def _group_alternative_files(parsed: ParsedLabels) -> Iterator[list[str]]:
    """Yield each group of files that are independent scorings of one observation."""
    entries = [entry for entry in (*parsed.entries, *parsed.unlabelled_entries) if not entry.rater]
    by_file = group_by(entries, lambda entry: entry.location.file)
    classes = {
        file: {entry.segment.label for entry in rows} - {""} for file, rows in by_file.items()
    }

    def are_alternatives(*pair: list[ParsedSegment]) -> bool:
        """Return False if the files differ in split, in time interval or in classes."""
        first, second = (members[0].location.file for members in pair)
        labels = [[entry.segment for entry in members if entry.segment.label] for members in pair]
        are_bouts = all(bouts and bouts[0].start is not None for bouts in labels)
        return (
            find_split_name(Path(first)) == find_split_name(Path(second))
            and not (are_bouts and classes[first].isdisjoint(classes[second]))
            and are_overlapping([[label.span for label in bouts] for bouts in labels])
        )

    for members in list_groups(
        entries if len(classes) > 1 else [], lambda entry: entry.segment.observation
    ):
        for alternatives in group_alternatives(
            list_groups(members, lambda entry: entry.location.file), are_alternatives
        ):
            yield [first.location.file for first, *_ in alternatives]
