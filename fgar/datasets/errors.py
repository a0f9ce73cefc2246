"""The exceptions of label loading."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fgar.core.errors import DataError


class RowError(Exception):
    """One row is invalid. The message gives the value and the remedy, but not the location."""


@contextmanager
def add_error_location(location: object) -> Iterator[None]:
    """Re-raise a `RowError` or a `DataError` as a `DataError` that names `location`."""
    try:
        yield
    except (RowError, DataError) as error:
        raise DataError(": ".join(filter(None, map(str, (location, error))))) from error


class InapplicableOptionError(DataError):
    """An option, or one `value` of a repeatable one, cannot apply to these labels."""

    def __init__(self, message: str, option: str = "", value: str | None = None) -> None:
        super().__init__(message)
        self.option, self.value = option, value


class ChoiceNeededError(DataError):
    """Loading needs a value for `option`: one of `choices`, or any value if that is empty."""

    def __init__(
        self, message: str, option: str, choices: Iterable[str] = (), table: Path | None = None
    ) -> None:
        super().__init__(message)
        self.option, self.choices, self.table = option, list(choices), table

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.option, self.choices, self.table)


class NoLabelsError(ChoiceNeededError):
    """A directory has videos but no labels, or `table` is a table of observations."""
