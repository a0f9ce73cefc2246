"""The output of a label reader: segments with their source locations."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.core.timeline import ClassMetrics
from fgar.datasets.diagnostics import SourceLocation
from fgar.datasets.tables import group_by


@dataclass(frozen=True)
class ParsedSegment:
    """A segment and its location in the label file."""

    location: SourceLocation
    segment: Segment
    modifiers: tuple[str, ...] = ()
    rater: str = ""
    interval_type: Literal["unseen", "removed"] | None = None
    """Set for an interval that belongs in `Dataset.unobserved` or `Dataset.removed`."""
    origin: str = ""
    """The row's cell in the column `origin`, in lower case."""
    is_exhaustive: bool = False
    """Whether its format scores the observation continuously, so that gaps mean no action."""

    def replace_segment_fields(self, **changes: Any) -> ParsedSegment:
        return replace(self, segment=replace(self.segment, **changes))


type Entries = list[ParsedSegment]


@dataclass
class ParsedLabels:
    """A data set before validation. Readers fill it in, and each later step returns a copy."""

    entries: Entries = field(default_factory=list)
    unknown: Entries = field(default_factory=list)
    """Intervals that are declared unobserved, or whose labels were dropped or removed."""
    unlabelled_entries: Entries = field(default_factory=list)
    """An entry for each observation that was scored, even if it has no label."""
    described: dict[Observation, None] = field(default_factory=dict)
    """The observations that the labels describe in full, as an ordered set."""
    predicted_videos: dict[Path, set[Path]] = field(default_factory=dict)
    """The videos of a prediction table, with the tables of observations that it names for each."""
    training_videos: set[Path] = field(default_factory=set)
    """The subset of `predicted_videos` on which the model was trained."""
    outdated: list[Observation] = field(default_factory=list)
    """The observations whose view or interval has changed since they were predicted."""
    classes: set[str] = field(default_factory=set)
    """The classes that the labels name, whether or not they occur."""
    held_out_scores: ClassMetrics = field(default_factory=dict)
    unscored: list[Observation] = field(default_factory=list)
    """The observations of the table that the labels never mention."""

    @property
    def segments(self) -> list[Segment]:
        return [entry.segment for entry in self.entries]

    def add_label(
        self,
        location: SourceLocation,
        segment: Segment,
        modifiers: Iterable[str] = (),
        **fields: Any,
    ) -> None:
        """Add a label. `fields` are the other fields of `ParsedSegment`."""
        names = (modifier for modifier in modifiers if modifier.casefold() not in ("", "none"))
        self.entries.append(ParsedSegment(location, segment, tuple(names), **fields))

    def transform(self, function: Callable[[Entries], Entries]) -> Self:
        """Return a copy with `function` applied to each of the three lists of entries."""
        return replace(
            self,
            entries=function(self.entries),
            unlabelled_entries=function(self.unlabelled_entries),
            unknown=function(self.unknown),
        )

    def drop_one_sided_split(self) -> None:
        """Clear the split if only one side is present, so that the data is cross-validated."""
        if len({segment.split for segment in self.segments}) == 1:
            self.entries = [entry.replace_segment_fields(split=None) for entry in self.entries]


def get_first_locations[Key](
    entries: Entries, key: Callable[[Segment], Key]
) -> dict[Key, SourceLocation]:
    """Return the first location of each value of `key`, in order of first occurrence."""
    groups = group_by(entries, lambda entry: key(entry.segment))
    return {value: first.location for value, (first, *_) in groups.items()}


def rename_values(entries: Entries, column: str, names: Mapping[str, str]) -> Entries:
    """Return `entries` with each label or group that is a key of `names` replaced."""
    pairs = ((entry, getattr(entry.segment, column)) for entry in entries)
    return [
        entry
        if names.get(name, name) == name
        else entry.replace_segment_fields(**{column: names[name]})
        for entry, name in pairs
    ]
