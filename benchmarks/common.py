"""Shared by the benchmarks: argument parsing, Markdown tables, and timing."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

DATASETS = ("ut-interaction", "egogestar", "grid-lips")
HARD_DATASETS = ("jhmdb", "tennis")
FGAR_COMMAND = (sys.executable, "-m", "fgar")


@dataclass(frozen=True)
class Paths:
    """The directories from the command line."""

    data: Path
    """The parent of the data set directories that docs/benchmarks.md lists."""
    workspace: Path


@dataclass(frozen=True)
class CommandCost:
    """The wall-clock time, peak memory and JSON output of a command."""

    seconds: float
    megabytes: float
    """The peak total resident memory of the command and its workers."""
    result: Any


def main(*benchmarks: Callable[[Paths], None]) -> None:
    """Run the `benchmarks` that the command line names, or all of them.

    A benchmark's name is that of its function, without the prefix `benchmark_`.
    """
    by_name = {benchmark.__name__.removeprefix("benchmark_"): benchmark for benchmark in benchmarks}
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(by_name)}")
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--workspace", type=Path, default=Path(".fgar/benchmarks"))
    arguments = parser.parse_args()
    for name in arguments.names or by_name:
        print(f"\n{name}\n", flush=True)
        by_name[name](Paths(arguments.data.absolute(), arguments.workspace.absolute()))


def print_header(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def format_percentages(fractions: Iterable[float]) -> list[str]:
    return [f"{100 * fraction:.1f}" for fraction in fractions]


def measure_min_times(*functions: Callable[[], object], repeats: int = 3) -> list[float]:
    """Return each function's minimum time in seconds. Runs are interleaved to equalise noise."""
    times: list[list[float]] = [[] for _ in functions]
    for _ in range(repeats):
        for function, durations in zip(functions, times, strict=True):
            start = time.perf_counter()
            function()
            durations.append(time.perf_counter() - start)
    return [min(durations) for durations in times]


def run_fgar(*arguments: object) -> CommandCost:
    """Run an fgar command with `--json`, polling the memory of its process tree."""
    command = [*FGAR_COMMAND, *map(str, arguments), "--json"]
    with tempfile.TemporaryFile() as output:
        start, peak_bytes = time.perf_counter(), 0
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, text=True)
        while process.poll() is None:
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                processes = [parent, *parent.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in processes))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.3)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise SystemExit(process.stderr.read())
        output.seek(0)
        return CommandCost(seconds, peak_bytes / 1e6, json.load(output))
