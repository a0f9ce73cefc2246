"""The command line: parses a `JobSpec`, runs it, and prints its report."""

import inspect
import io
import logging
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

import fgar
from fgar.cli import tools
from fgar.cli.terminal import (
    ExitStatus,
    TerminalLogHandler,
    print_diagnostic,
    print_report,
    print_result,
    show_progress_bars,
)
from fgar.core.errors import FgarError
from fgar.jobs.command_line import expand_option_groups
from fgar.jobs.options import ComputeOptions
from fgar.jobs.registry import SPEC_TYPES
from fgar.jobs.spec import JobSpec
from fgar.runtime.interrupts import handle_interrupt


def _create_command(spec_type: type[JobSpec]) -> Callable[..., None]:
    """Return the function that runs `spec_type`, with the annotations that Typer reads."""

    def run_spec(spec: JobSpec, common_options: ComputeOptions) -> None:
        with show_progress_bars() as progress:
            report = spec.run(common_options, progress)
        print_report(report, common_options.json)

    run_spec.__doc__ = spec_type.__doc__
    common_type = inspect.get_annotations(spec_type.run)["common_options"]
    run_spec.__annotations__ = {"spec": spec_type, "common_options": common_type}
    return run_spec


logging.getLogger("fgar.jobs").addHandler(TerminalLogHandler())
app = typer.Typer(
    description="Tell similar actions apart in video, from a few labelled clips.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "app": tools.serve_app,
    **{name: _create_command(spec_type) for name, spec_type in SPEC_TYPES.items()},
    "search": tools.search_videos,
    "cache": tools.manage_cache,
}
for name, command in _COMMANDS.items():
    app.command(name)(expand_option_groups(command))


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print_result(f"fgar {fgar.__version__}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, description="Print the version and exit."
        ),
    ] = False,
) -> None:
    """Declare the options that precede a command. Typer reads only the signature."""


def main() -> None:
    """Run the command in `sys.argv`. `FgarError` and `OSError` exit without a traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, handle_interrupt)
    try:
        app(prog_name="fgar")
    except FgarError as error:
        print_diagnostic(str(error))
        sys.exit(ExitStatus.FAILURE)
    except OSError as error:
        print_diagnostic(
            f"{error.filename or 'The output'} cannot be used: {error.strerror or error}."
        )
        # Discard buffered output: flushing stdout at exit would report the same error again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(ExitStatus.FAILURE)
