"""Errors and warnings that are reported without stopping the work."""

from dataclasses import dataclass, field
from typing import Literal, Self

type Severity = Literal["error", "warning"]
type DiagnosticValues = dict[str, str]


@dataclass(frozen=True)
class Diagnostic:
    """An error or a warning. Logic reads `code`, `location` and `values`, never the text.

    Attributes:
        severity: "error" if part of the input cannot be used, otherwise "warning".
        code: A stable identifier of the condition, in snake case.
        description: The condition and its remedy, for the user.
        location: The file, row or observation concerned.
        values: Named values that identify this occurrence.
    """

    severity: Severity
    code: str
    description: str
    location: str | None = None
    values: DiagnosticValues = field(default_factory=dict, hash=False)

    @classmethod
    def error(cls, code: str, description: str, location: object = None, **values: object) -> Self:
        return cls._from_values("error", code, description, location, values)

    @classmethod
    def warning(
        cls, code: str, description: str, location: object = None, **values: object
    ) -> Self:
        return cls._from_values("warning", code, description, location, values)

    @property
    def is_error(self) -> bool:
        return self.severity == "error"

    @property
    def message(self) -> str:
        """The text to display: the location, if there is one, and the description."""
        return f"{self.location}: {self.description}" if self.location else self.description

    @classmethod
    def _from_values(
        cls,
        severity: Severity,
        code: str,
        description: str,
        location: object,
        values: dict[str, object],
    ) -> Self:
        texts = {name: str(value) for name, value in values.items()}
        return cls(severity, code, description, None if location is None else str(location), texts)
