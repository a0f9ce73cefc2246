"""The base class of job specifications, and the report that running one returns."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from fgar.core.diagnostic import Diagnostic
from fgar.core.observation import DETAIL_COLUMNS
from fgar.jobs.command_line import format_arguments
from fgar.jobs.options import CommonOptions, ComputeOptions
from fgar.runtime.progress import ProgressCallback

type Rows = Sequence[Mapping[str, Any]]
type ReportPart = str | ReportTable | None


@dataclass(frozen=True)
class ReportTable:
    """A table to print.

    Attributes:
        rows: The cells of each row, by column name.
        percentage_columns: The columns whose floats are shown as percentages. None means all.
        legend: A one-line definition, by column name, which is printed if its column is.
    """

    rows: Rows
    percentage_columns: Collection[str] | None = None
    legend: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_observation_rows(
        cls,
        rows: Rows,
        percentage_columns: Collection[str] = (),
        legend: Mapping[str, str] | None = None,
    ) -> ReportTable:
        """Return a table whose video paths are relative to the working directory."""
        from fgar.datasets.export import with_portable_paths

        # The name identifies an observation, so omit `DETAIL_COLUMNS` to keep the table narrow.
        narrow_rows = [
            {key: cell for key, cell in row.items() if key not in DETAIL_COLUMNS} for row in rows
        ]
        return cls(with_portable_paths(narrow_rows, Path.cwd()), percentage_columns, legend or {})


@dataclass(frozen=True)
class JobReport:
    """The result of running a `JobSpec`.

    Attributes:
        value: The machine-readable result, which `--json` prints.
        parts: The same result as text and tables. Empty parts are skipped.
        diagnostics: The warnings, and the errors that made part of the input unusable.
    """

    value: Any
    parts: Iterable[ReportPart]
    diagnostics: Sequence[Diagnostic] = ()


class JobSpec(ABC):
    """The base of the frozen dataclasses that each define one command.

    A subclass's docstring is the command's help, and its fields are the arguments and options.
    The annotation of `common_options` in `run` selects which common options the command accepts.
    """

    @abstractmethod
    def run(self, common_options: ComputeOptions, progress: ProgressCallback) -> JobReport:
        """Run the job in the current process."""

    @classmethod
    def get_command_name(cls) -> str:
        return cls.__name__.removesuffix("Spec").lower()

    def to_command_line(self, common_options: CommonOptions | None = None) -> list[str]:
        """Return the equivalent arguments of `fgar`, starting with the command name."""
        groups = self, common_options or CommonOptions()
        return [self.get_command_name(), *chain.from_iterable(map(format_arguments, groups))]
