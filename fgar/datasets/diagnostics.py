"""Collect the errors and warnings of one load, so that the user sees them all at once."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Self

from fgar.core.diagnostic import Diagnostic
from fgar.core.formatting import format_count
from fgar.core.observation import Observation
from fgar.datasets.errors import RowError

INVALID_ROW = "invalid_row"
"""The code of every error for which a row is left out."""

type RowScope = Observation | str | None
"""A row's observation, or its name until a reader has found its files, or None if unknown."""


@dataclass(frozen=True)
class SourceLocation:
    """A location in a label file."""

    file: str = ""
    """The path relative to the data set's directory. Empty for in-memory labels."""
    parts: tuple[str, ...] = ()
    row: int | None = None
    """The 1-based row number, including empty rows."""

    def add_part(self, part: str) -> SourceLocation:
        """Return a location within this one, such as "task 3"."""
        return SourceLocation(self.file, (*self.parts, part))

    def __str__(self) -> str:
        row = "" if self.row is None else f"row {self.row}"
        return ", ".join(filter(None, (self.file, *self.parts, row)))


@dataclass
class DiagnosticCollector:
    items: list[Diagnostic] = field(default_factory=list)
    _invalid_scopes: set[RowScope] = field(default_factory=set)
    _counts: Counter[tuple[str, str, str, str]] = field(default_factory=Counter)

    @property
    def errors(self) -> list[Diagnostic]:
        return [item for item in self.items if item.is_error]

    def copy(self) -> Self:
        return replace(
            self,
            items=self.items.copy(),
            _invalid_scopes=self._invalid_scopes.copy(),
            _counts=self._counts.copy(),
        )

    def warn(self, code: str, location: object, description: str) -> None:
        self.items.append(Diagnostic.warning(code, description, location))

    def reject_row(self, location: object, description: str, scope: RowScope = None) -> None:
        self.items.append(Diagnostic.error(INVALID_ROW, description, location))
        self._invalid_scopes.add(scope)

    @contextmanager
    def catch_row_error(self, location: object, scope: RowScope = None) -> Iterator[None]:
        """Report a `RowError` with `reject_row`, and continue after the block."""
        try:
            yield
        except RowError as error:
            self.reject_row(location, str(error), scope)

    def bind_scopes(self, pairs: Iterable[tuple[str, Observation]]) -> None:
        """Attribute the rows that were rejected under each name to its observations."""
        rejected = [pair for pair in pairs if pair[0] in self._invalid_scopes]
        self._invalid_scopes -= {name for name, _ in rejected}
        self._invalid_scopes |= {observation for _, observation in rejected}

    def find_incomplete(self, observations: Collection[Observation]) -> set[Observation]:
        """Return the observations that may have lost a row: by id, else by file, else all."""
        scopes = [scope for scope in self._invalid_scopes if isinstance(scope, Observation)]
        if len(scopes) < len(self._invalid_scopes):
            return set(observations)
        ids = {scope.id for scope in scopes if scope.name} & {key.id for key in observations}
        videos = {video for scope in scopes if scope.id not in ids for video in scope.videos}
        return {key for key in observations if key.id in ids or not videos.isdisjoint(key.videos)}

    def count_item(self, code: str, location: object, noun: str, description: str) -> None:
        """Count one item towards a warning. In `description`, {} is replaced by "3 rows"."""
        self._counts[code, str(location), noun, description] += 1

    def report_counts(self) -> None:
        for (code, location, noun, description), total in self._counts.items():
            self.warn(code, location, description.format(format_count(total, noun)))
