"""Compare an edited label table with its store, for an import of the entire file."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from fgar.datasets.store.label import Change, Label

# The preview shows a new and a removed label as one changed label if any of these keys match.
_MATCH_KEYS: tuple[Callable[[Label], object], ...] = (
    lambda label: (label.segment.observation, label.name, label.segment.span),
    lambda label: (label.segment.observation, label.segment.span),
    lambda label: (label.segment.observation, label.name, label.segment.span[0]),
    lambda label: (label.segment.observation, label.name, label.segment.span[1]),
)


@dataclass(frozen=True)
class TableImport:
    """The differences between the stored labels and those of an edited table."""

    version: tuple[str, str]
    """The table's digest and the store's token, for which this comparison holds."""
    added: list[Label]
    changed: list[tuple[Label, Label]]
    """Pairs of a stored label and the table's label that replaces it."""
    removed: list[Label]

    @classmethod
    def from_labels(
        cls, version: tuple[str, str], stored: Sequence[Label], imported: Sequence[Label]
    ) -> Self:
        stored_set, imported_set = set(stored), set(imported)
        added = dict.fromkeys(label for label in imported if label not in stored_set)
        removed = dict.fromkeys(label for label in stored if label not in imported_set)
        changed = []
        for get_key in _MATCH_KEYS:
            candidates = defaultdict(list)
            for label in removed:
                candidates[get_key(label)].append(label)
            for label in list(added):
                if matches := candidates[get_key(label)]:
                    changed.append((old := matches.pop(), label))
                    del removed[old], added[label]
        return cls(version, list(added), changed, list(removed))

    @property
    def is_empty(self) -> bool:
        return not (self.added or self.changed or self.removed)

    def to_change(self) -> Change:
        return Change(
            "Import the table",
            [*self.added, *(new for _, new in self.changed)],
            [*self.removed, *(old for old, _ in self.changed)],
        )
