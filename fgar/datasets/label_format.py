"""The interface of a label format."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from fgar.datasets.context import ParseContext
from fgar.datasets.options import ReadOptions
from fgar.datasets.parsed import ParsedLabels
from fgar.datasets.tables import HeaderPredicate, has_header
from fgar.datasets.text import read_text

Recogniser = Callable[[Path, ReadOptions], bool]


@dataclass(frozen=True)
class LabelFormat:
    """A format's reader, and the predicate that recognises its files."""

    name: str
    read: Callable[[list[Path], ParseContext, ParsedLabels], None]
    options: tuple[str, ...] = ()
    """The `ReadOptions` fields that are specific to this format."""
    recognises: Recogniser = lambda _path, _options: False
    is_per_observation: bool = False
    """Whether its program saves a file per observation, so that several files form one data set."""
    has_player_clock: bool = False
    """Whether its times count from the start of a file, which may be before the first frame."""


def match_suffix(suffix: str, *words: str) -> Recogniser:
    """Return a recogniser of files that have `suffix` and contain all of `words`."""
    return lambda path, _: (
        path.suffix.lower() == suffix and all(word in read_text(path) for word in words)
    )


def match_header(is_header: HeaderPredicate) -> Recogniser:
    return lambda path, _: has_header(path, is_header)
