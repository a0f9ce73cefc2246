"""Print results to standard output, and progress and diagnostics to standard error."""

import json
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from enum import IntEnum
from typing import Any

import typer
from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Table as RichTable

from fgar.core.formatting import format_estimated_duration
from fgar.jobs.spec import JobReport, ReportPart, ReportTable
from fgar.runtime.progress import DOWNLOAD_SOURCES, ProgressCallback, Stage

MAX_UNWRAPPED_CHARACTERS = 16
"""A cell of at most this length is never wrapped, even if the table overflows the terminal."""


class ExitStatus(IntEnum):
    PARTIAL_FAILURE = 1
    FAILURE = 2


def print_diagnostic(message: str, heading: str = "Error") -> None:
    """Print `message` to standard error after `heading`: "Error", "Problem" or "Note"."""
    style = "yellow" if heading == "Note" else "red"
    _create_console(stderr=True).print(f"{heading}: {message}", style=style, soft_wrap=True)


class TerminalLogHandler(logging.Handler):
    """Prints log records to standard error, in the style of warnings."""

    def emit(self, record: logging.LogRecord) -> None:
        print_diagnostic(record.getMessage(), "Note")


def print_result(*parts: ReportPart) -> None:
    """Print each non-empty text or table to standard output."""
    for part in filter(None, parts):
        if isinstance(part, ReportTable):
            _print_table(part)
        else:
            _create_console().print(part, soft_wrap=True, crop=False)


def print_report(report: JobReport, as_json: bool) -> None:
    """Print `report`, and exit with status 1 if any of its diagnostics is an error."""
    if as_json:
        print(json.dumps(report.value, default=str), flush=True)  # noqa: T201
    else:
        print_result(*report.parts)
    for diagnostic in report.diagnostics:
        print_diagnostic(diagnostic.message, "Problem" if diagnostic.is_error else "Note")
    if any(diagnostic.is_error for diagnostic in report.diagnostics):
        raise typer.Exit(ExitStatus.PARTIAL_FAILURE)


def _print_table(table: ReportTable) -> None:
    """Print `table` and its legend, omitting empty columns and duplicates of a text column."""
    rows, columns = table.rows, dict[str, list[Any]]()
    for name in dict.fromkeys(name for row in rows for name in row):
        cells = [row.get(name) for row in rows]
        is_duplicate = any(isinstance(cell, str) for cell in cells) and cells in columns.values()
        if not is_duplicate and any(cell not in (None, "") for cell in cells):
            columns[name] = cells
    if not columns:
        return
    percentage_columns = columns if table.percentage_columns is None else table.percentage_columns
    rich_table, legend_lines = RichTable(box=box.SIMPLE_HEAD, pad_edge=False), []
    for name, cells in columns.items():
        title = name.replace("_", " ")
        texts = *title.split(), *(_format_cell(cell, name in percentage_columns) for cell in cells)
        rich_table.add_column(
            title,
            justify="right" if any(isinstance(cell, int | float) for cell in cells) else "left",
            overflow="fold",
            min_width=min(max(map(len, texts)), MAX_UNWRAPPED_CHARACTERS),
        )
        if name in table.legend:
            legend_lines.append(f" {title}: {table.legend[name]}\n")
    for row in rows:
        rich_table.add_row(
            *(_format_cell(row.get(name), name in percentage_columns) for name in columns)
        )
    _create_console().print(rich_table, crop=False)
    _create_console().print(
        "".join(legend_lines), style="dim", soft_wrap=True, end="\n" if legend_lines else ""
    )


@contextmanager
def show_progress_bars() -> Iterator[ProgressCallback]:
    """Yield a progress callback that draws a bar per stage, and prints nothing until called."""
    columns = (
        bars.TextColumn("{task.description:<24}"),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
    )
    display = bars.Progress(*columns, console=_create_console(stderr=True), redirect_stdout=False)
    with ExitStack() as stack:
        task_ids: dict[Stage, bars.TaskID] = {}

        def update_bars(stage: Stage, completed: float, total: float) -> None:
            if stage is Stage.TIME_ESTIMATE:
                print_diagnostic(
                    f"Estimated time on this computer: {format_estimated_duration(total)}, or "
                    "less if cached.",
                    "Note",
                )
            elif total:
                if stage not in task_ids:
                    if not task_ids:
                        stack.enter_context(display)
                    if stage in DOWNLOAD_SOURCES:
                        print_diagnostic(f"{stage} from {DOWNLOAD_SOURCES[stage]}, once.", "Note")
                    task_ids[stage] = display.add_task(stage)
                display.update(task_ids[stage], completed=completed, total=total)

        yield update_bars


def _create_console(stderr: bool = False) -> Console:
    """Return a console that never interprets file names or class names as markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def _format_cell(value: Any, is_percentage: bool) -> str:
    if isinstance(value, float):
        return f"{value:.1%}" if is_percentage else f"{value:.2f}"
    return "" if value is None else str(value)
