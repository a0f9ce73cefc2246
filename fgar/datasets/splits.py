"""Recognise the names of the training, validation and test sets."""

import re
from collections.abc import Iterable
from pathlib import Path

from fgar.core.segment import Split
from fgar.datasets.diagnostics import DiagnosticCollector
from fgar.datasets.errors import RowError

SPLIT_BY_NAME: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "test": "test",
    "testing": "test",
}
VALIDATION_NAMES = ("val", "valid", "validation", "dev")
_SPLIT_NAME_PATTERN = re.compile(
    rf"(?<![a-z])({'|'.join((*SPLIT_BY_NAME, *VALIDATION_NAMES))})(?:list|set)?(?![a-z])"
)


def is_split(word: str) -> bool:
    return word.casefold() in (*SPLIT_BY_NAME, *VALIDATION_NAMES)


def find_split_name(path: Path) -> str:
    """Return the split's name in a path such as trainlist01.txt or train/labels.csv, or ""."""
    words = _SPLIT_NAME_PATTERN.findall(path.stem.casefold())
    if len(words) == 1:
        return str(words[0])
    return path.parent.name.casefold() if is_split(path.parent.name) else ""


class SplitParser:
    """Map split names to sides. Validation is "train" if there is a test set, else "test"."""

    def __init__(self, words: Iterable[str], diagnostics: DiagnosticCollector) -> None:
        used = {word.casefold() for word in words}
        side: Split = "train" if "test" in map(SPLIT_BY_NAME.get, used) else "test"
        self._sides = SPLIT_BY_NAME | dict.fromkeys(VALIDATION_NAMES, side)
        for word in sorted(used.intersection(VALIDATION_NAMES)):
            diagnostics.warn(
                "validation_split_reassigned",
                word,
                f"these count as '{side}', since tuning needs no separate set.",
            )

    def parse_split(self, word: str) -> Split | None:
        if word and not is_split(word):
            raise RowError(f"the split is '{word}'. Write train, val or test.")
        return self._sides.get(word.casefold())
