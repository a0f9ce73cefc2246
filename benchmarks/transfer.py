"""Accuracy in per cent before and after transfer, by the number of labelled clips per class."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from accuracy import PAPER_SETTINGS
from common import Paths, format_percentages, main, print_header, print_row

import fgar
from fgar import Dataset, Settings
from fgar.datasets.export import write_table
from fgar.encoding.transfer import MIN_BACKGROUND_CLIPS
from fgar.evaluation.studies import CLIPS_PER_CLASS

SIZES = (*CLIPS_PER_CLASS, None)
CONFIGURATIONS = {
    "default": Settings(),
    "fast": Settings.of("fast"),
    "the paper's recipe": Settings(**PAPER_SETTINGS),
}
Trial = tuple[Dataset, Path, int]
"""The labelled clips, the background's directory, and a seed."""


def benchmark_unrelated(paths: Paths) -> None:
    """Use head-camera gestures and two people in a car park as each other's background."""
    gestures, people = paths.data / "egogestar", paths.data / "ut-interaction"
    for target, source, seeds in (gestures, people, range(3)), (people, gestures, range(1)):
        trials = [(fgar.load_dataset(target), source, seed) for seed in seeds]
        _print_table(paths, f"{source.name} to {target.name}", trials, ["fast"])


def benchmark_smallest(paths: Paths) -> None:
    """Use an unrelated background with the minimum number of clips."""
    people, directory = fgar.load_dataset(paths.data / "ut-interaction"), paths.workspace / "few"
    write_table(
        people.segments[:: len(people.segments) // MIN_BACKGROUND_CLIPS], directory / "labels.csv"
    )
    trials = [(fgar.load_dataset(paths.data / "egogestar"), directory, 0)]
    _print_table(
        paths, f"{MIN_BACKGROUND_CLIPS} clips of ut-interaction to egogestar", trials, ["fast"]
    )


def benchmark_demo(paths: Paths) -> None:
    """Use many seeds, since each of the demo's 32 clips is worth 3 percentage points."""
    fgar.render_demo(directory := paths.workspace / "synthetic-demo")
    workshop = fgar.load_dataset(directory / "workshop")
    trials = [(workshop, directory / "kitchen", seed) for seed in range(10)]
    _print_table(paths, "kitchen to workshop", trials, ["fast"])


def benchmark_related(paths: Paths) -> None:
    """Use each third of J-HMDB's classes as the target, and the others as the background."""
    jhmdb, trials = fgar.load_dataset(paths.data / "jhmdb"), []
    for third in range(3):
        target = jhmdb.subset(classes=jhmdb.classes[third::3])
        # A group is a source video, which may show classes of both sides.
        source = jhmdb.subset(groups=set(jhmdb.groups) - set(target.groups))
        directory = paths.workspace / f"jhmdb-background-{third + 1}"
        write_table(source.segments, directory / "labels.csv")
        print(f"{len(source.segments)} clips as the background of {len(target.segments)}")
        trials.append((target, directory, 0))
    _print_table(paths, "jhmdb", trials, CONFIGURATIONS)


def _print_table(paths: Paths, title: str, trials: list[Trial], names: Iterable[str]) -> None:
    """Print the mean accuracy over `trials`, and the range of their gains."""
    print()
    print_header(title, "", *(str(size or "all") for size in SIZES))
    for name in names:
        accuracies = np.array(
            [_score_transfer(paths, CONFIGURATIONS[name], *trial) for trial in trials]
        )
        gains = 100 * (accuracies[:, 1] - accuracies[:, 0])
        print_row(name, "before", *format_percentages(accuracies[:, 0].mean(axis=0)))
        print_row("", "after", *format_percentages(accuracies[:, 1].mean(axis=0)))
        print_row("", "gain", *(f"{gain:+.1f}" for gain in gains.mean(axis=0)))
        if len(trials) > 1:
            print_row("", "range", *(f"{gain.min():+.1f} to {gain.max():+.1f}" for gain in gains.T))


def _score_transfer(
    paths: Paths, settings: Settings, target: Dataset, background: Path, seed: int
) -> list[list[float]]:
    """Return the accuracies before and after transfer. A size beyond the data uses all clips."""
    settings = replace(settings, seed=seed, most_nested=0)  # Calibration changes no label.
    study = fgar.transfer(
        target, settings, background=background, mixtures=(), workspace=paths.workspace
    )
    by_size = {result.clips_per_class: result for result in study.transfer}
    rows = [by_size.get(size, by_size[None]) for size in SIZES]
    return [[result.before for result in rows], [result.after for result in rows]]


if __name__ == "__main__":
    main(benchmark_unrelated, benchmark_smallest, benchmark_demo, benchmark_related)
