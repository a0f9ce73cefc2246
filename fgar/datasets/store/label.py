"""A person's label, and its representation as a table row."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.datasets.export import COLUMNS, format_portable_path
from fgar.datasets.origins import SAMPLE_ORIGINS, Origin
from fgar.datasets.resolver import ObservationIndex

SEGMENT_COLUMNS = "label", "group", "start", "end", "split"
REQUIRED_COLUMNS = "video", "label", "start", "end"


@dataclass(frozen=True)
class Label:
    segment: Segment
    notes: tuple[tuple[str, str], ...] = ()
    """The non-empty cells of all other columns, as sorted (name, value) pairs."""

    @classmethod
    def from_segment(cls, segment: Segment, notes: Mapping[str, str]) -> Self:
        """Create a label, with times rounded to the 4 decimals that survive a spreadsheet."""
        start, end = (
            time if time is None else round(float(time), 4) for time in (segment.start, segment.end)
        )
        filled_notes = sorted((name, str(cell)) for name, cell in notes.items() if cell)
        is_sampled = notes.get("origin") in SAMPLE_ORIGINS
        segment = replace(segment, start=start, end=end, is_sampled=is_sampled, prediction=None)
        return cls(segment, tuple(filled_notes))

    def to_row(self, directory: Path) -> dict[str, Any]:
        cells = {name: getattr(self.segment, name) for name in SEGMENT_COLUMNS}
        filled = {name: cell for name, cell in cells.items() if cell is not None}
        return (
            format_observation_cells(self.segment.observation, directory)
            | filled
            | dict(self.notes)
        )

    @property
    def name(self) -> str:
        """The class name."""
        return self.segment.label

    @property
    def removal(self) -> Segment | None:
        """What a marker declares absent: one class or, if its label is empty, every other bout."""
        if self.name or self.get_note("origin") == Origin.PARTIAL:
            return None
        return replace(self.segment, label=self.get_note("removed"))

    def get_note(self, name: str) -> str:
        return dict(self.notes).get(name, "")

    def with_current_observation(
        self, index: ObservationIndex, preserve_frames: bool = False
    ) -> Label:
        return Label.from_segment(
            index.reassign_segment(self.segment, preserve_frames), dict(self.notes)
        )

    def replace_fields(self, **changes: Any) -> Label:
        return Label.from_segment(replace(self.segment, **changes), dict(self.notes))

    def with_notes(self, **notes: str) -> Label:
        return Label.from_segment(self.segment, dict(self.notes) | notes)


@dataclass(frozen=True)
class Change:
    title: str
    added: Sequence[Label] = ()
    removed: Sequence[Label] = ()
    classes: Sequence[str] | None = None
    """The new class list, in the order of the digit keys. None leaves it unchanged."""


def build_table_rows(labels: Iterable[Label], directory: Path) -> list[dict[str, Any]]:
    """Return the rows of a store's export, all with the same columns, by observation and time."""
    ordered = sorted(labels, key=lambda row: (row.segment.observation.id, row.segment.span))
    rows = [label.to_row(directory) for label in ordered]
    used = dict.fromkeys(name for row in rows for name in row)
    leading = (name for name in COLUMNS if name in used or name in REQUIRED_COLUMNS)
    empty_row = dict.fromkeys([*leading, *used])
    return [empty_row | row for row in rows]


def format_observation_cells(observation: Observation, directory: Path) -> dict[str, Any]:
    cells = observation.to_full_row(lambda path: format_portable_path(path, directory))
    if observation.is_plain:
        del cells["observation"], cells["subject"]
    return cells
