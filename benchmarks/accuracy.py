"""Accuracy on real video, in per cent, on the folds of each data set's labels.csv."""

import shutil
from collections import defaultdict
from dataclasses import replace
from itertools import product
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from common import (
    DATASETS,
    HARD_DATASETS,
    Paths,
    format_percentages,
    main,
    print_header,
    print_row,
    run_fgar,
)
from proxy_datasets import reduce_frame_rate, render_proxy_datasets

import fgar
from fgar import Recognizer, Settings
from fgar.cache.resources import Resources
from fgar.datasets.dataset import Dataset
from fgar.datasets.export import write_table
from fgar.datasets.gaps import NO_ACTION
from fgar.evaluation.cross_validation import CrossValidation
from fgar.evaluation.metrics import compute_calibration_error
from fgar.evaluation.studies import CLIPS_PER_CLASS, VariantComparison
from fgar.models.method import TrainingContext

SEEDS = (0, 1, 2)
PAPER_SETTINGS: dict[str, Any] = {
    name: getattr(Settings.of("paper"), name)
    for name in ("descriptors", "components", "mixtures", "normalise", "cost", "rank")
}
BASELINE_ENCODINGS = {
    "supervector": {"encoding": "supervector"},
    "Fisher": {"encoding": "fisher"},
    "the paper's recipe": PAPER_SETTINGS,
}


def benchmark_default(paths: Paths) -> None:
    """Run `fgar evaluate` with default options."""
    print_header("", *DATASETS, *HARD_DATASETS)
    runs = [
        [_run_evaluate(paths, name, f"--seed={seed}") for name in DATASETS + HARD_DATASETS]
        for seed in SEEDS
    ]
    for seed, results in zip(SEEDS, runs, strict=True):
        print_row(f"seed {seed}", *format_percentages(result["accuracy"] for result in results))
    for key in ("accuracy", "macro_f1", "mean_ap", "calibration_error", "still_accuracy", "chance"):
        print_row(
            key,
            *format_percentages(
                np.mean([[result[key] for result in results] for results in runs], axis=0)
            ),
        )
    for result in runs[0]:
        print(f"\n{result['data']}: {result['choice']}")
        print(
            *(
                {key: round(value, 3) for key, value in threshold.items()}
                for threshold in result["per_threshold"]
            )
        )


def benchmark_baselines(paths: Paths) -> None:
    """Compare encodings on motion descriptors only, with seed 0."""
    print_header("", *DATASETS, *HARD_DATASETS)
    for title, overrides in {"fast": {}, **BASELINE_ENCODINGS}.items():
        print_row(
            title,
            *format_percentages(
                compute_accuracy(paths, name, preset="fast", **overrides)
                for name in DATASETS + HARD_DATASETS
            ),
        )
    print_row(
        "labels shuffled",
        *format_percentages(
            compute_accuracy(paths, name, is_shuffled=True, preset="fast")
            for name in DATASETS + HARD_DATASETS
        ),
    )


def benchmark_without_groups(paths: Paths) -> None:
    """Evaluate on tennis without its groups, as if it were read from class directories."""
    segments = [
        replace(segment, group=None)
        for segment in fgar.load_dataset(paths.data / "tennis").segments
    ]
    write_table(segments, table := paths.workspace / "tennis-without-groups/labels.csv")
    print_header("", "Accuracy", "Calibration error")
    for flags in (*([f"--seed={seed}"] for seed in SEEDS), ["--group-by=video"]):
        result = _run_evaluate(paths, table, *flags)
        print_row(
            f"{flags[0]}: {result['folds']}",
            *format_percentages([result["accuracy"], result["calibration_error"]]),
        )


def benchmark_few_labels(paths: Paths) -> None:
    """Fit everything, including the mixture, on the few clips, with three draws per fold."""
    print_header("Clips per class", "", *DATASETS, *HARD_DATASETS)
    configurations = {"default": {}, "fast": {"preset": "fast", "most_nested": 0}}
    for size, (title, overrides) in product((1, 2, 5), configurations.items()):
        names = DATASETS + HARD_DATASETS
        print_row(
            size,
            title,
            *(score_few_labels(paths, size, name, Settings(**overrides)) for name in names),
        )


def score_few_labels(paths: Paths, clips_per_class: int, name: str, settings: Settings) -> str:
    """Return the accuracy, with the calibration error in brackets, as a table cell."""
    resources = Resources.from_directory(paths.workspace)
    validation = CrossValidation(fgar.load_dataset(paths.data / name), settings, resources)
    trials = []
    for seed in SEEDS:
        validation.settings = replace(settings, seed=seed)  # The seed selects the clips.
        trials += validation.create_trials(
            TrainingContext(validation.settings, resources), clips_per_class
        )
    predictions = [
        prediction
        for batch in validation.run_trials(trials, attrgetter("predictions"))
        for prediction in batch
    ]
    is_correct = np.array(
        [prediction.label == prediction.segment.label for prediction in predictions]
    )
    error = compute_calibration_error(
        is_correct, np.array([prediction.confidence or 0.0 for prediction in predictions])
    )
    return "{} ({})".format(*format_percentages([is_correct.mean(), error]))


def benchmark_encodings(paths: Paths) -> None:
    """Compare encodings with few labels and motion descriptors only, on one draw per fold."""
    print_header("Clips per class", "", *DATASETS, "Mean")
    configurations = {
        "fast": {},
        "paper's recipe": PAPER_SETTINGS,
        "Fisher": {"encoding": "fisher"},
    }
    for size in CLIPS_PER_CLASS:
        for title, overrides in configurations.items():
            _print_row_with_mean(
                f"{size} | {title}",
                [
                    compute_accuracy(paths, name, size, preset="fast", **overrides)
                    for name in DATASETS
                ],
            )


def benchmark_novelty(paths: Paths) -> None:
    """Apply each fold's model to its held-out clips, and to clips of unknown classes."""
    print_header("Model", "Clips", "Unfamiliar", "Cannot tell", "New scene")
    for name in ("egogestar", *HARD_DATASETS):
        run = fgar.evaluate(paths.data / name, workspace=paths.workspace)
        by_category = defaultdict(list)
        for fold in range(len(run.results.fold_names)):
            recognizer = Recognizer.load(run.model_path(fold), workspace=paths.workspace)
            held_out = [outcome.segment for outcome in run.results.outcomes if outcome.fold == fold]
            for prediction in recognizer.predict(held_out):
                outcome_name = (
                    "correct" if prediction.label == prediction.segment.label else "incorrect"
                )
                by_category[f"held out, {outcome_name}"].append(prediction)
            by_category["random hand movement"] += recognizer.predict(
                paths.data / "egogestar-other"
            )
        for category, predictions in sorted(by_category.items()):
            flags = [
                (
                    bool(prediction.unfamiliar),
                    prediction.unfamiliar is None,
                    bool(prediction.new_scene),
                )
                for prediction in predictions
            ]
            print_row(name, category, *format_percentages(np.mean(flags, axis=0)))


def benchmark_timelines(paths: Paths) -> None:
    fgar.render_demo(demo := paths.workspace / "synthetic-demo")
    keys = ("frame_accuracy", "frame_macro_f1", "edit", "f1_10", "f1_25", "f1_50")
    print_header("", "Clip accuracy", *keys, "Bouts, against the true number", "Chosen")
    room = "room", "--no-action"
    for arguments in (
        ("grid-lips/timeline.csv",),
        (demo / "recordings",),
        (demo / "overlaps",),
        *((*room, f"--seed={seed}") for seed in SEEDS),
        (*room, "--set=sequence_model=linear"),
    ):
        result = _run_evaluate(paths, *arguments, "--timeline")
        actions = (record for record in result["per_recording"] if record["label"] != NO_ACTION)
        counts = np.array([(record["predicted_count"], record["true_count"]) for record in actions])
        print_row(
            " ".join([result["data"], *arguments[1:]]),
            *format_percentages(result[key] for key in ("accuracy", *keys)),
            f"{np.divide(*counts.sum(axis=0)):.2f}",
            result["timeline_choice"],
        )


def benchmark_slow(paths: Paths) -> None:
    print_header("", "All labels", "2 clips per class")
    for directory in render_proxy_datasets(paths):
        proxy_paths = replace(paths, data=directory.parent)
        print_row(
            directory.name,
            *format_percentages(
                compute_accuracy(proxy_paths, directory.name, size, preset="fast")
                for size in (None, 2)
            ),
        )


def benchmark_padded(paths: Paths) -> None:
    """Test on each set's last fifth of groups at low frame rates, unpadded and padded to 30 fps."""
    print_header("", "Frames a second", "Unpadded", "Padded", "Padded, with repeats kept")
    for name in ("egogestar", "ut-interaction"):
        dataset = fgar.load_dataset(paths.data / name)
        held_out = dataset.groups[-len(dataset.groups) // 5 :]
        test = [segment for segment in dataset.segments if segment.group in held_out]
        train = replace(
            dataset, segments=tuple(segment for segment in dataset.segments if segment not in test)
        )
        skipping, keeping = (
            Recognizer(Settings.of("fast", **overrides), workspace=paths.workspace).fit(train)
            for overrides in ({}, {"repeat_share": 0.0})
        )
        for rate in (10, 5):
            unpadded, padded = (
                [reduce_frame_rate(segment, rate, stored_rate, paths) for segment in test]
                for stored_rate in (rate, 30)
            )
            outputs = skipping.predict(unpadded), skipping.predict(padded), keeping.predict(padded)
            accuracies = (
                np.mean(
                    [prediction.label == prediction.segment.label for prediction in predictions]
                )
                for predictions in outputs
            )
            print_row(f"{name}, {len(test)} clips", rate, *format_percentages(accuracies))


def compute_accuracy(
    paths: Paths,
    data: str | Dataset,
    clips_per_class: int | None = None,
    is_shuffled: bool = False,
    **overrides: Any,
) -> float:
    """Return the cross-validated accuracy with `overrides` applied to the default settings."""
    dataset = fgar.load_dataset(paths.data / data) if isinstance(data, str) else data
    settings = Settings(**overrides, most_nested=0)  # Calibration changes no label.
    if is_shuffled:
        labels = (
            np.random.default_rng(0)
            .permutation([segment.label for segment in dataset.segments])
            .tolist()
        )
        pairs = zip(dataset.segments, labels, strict=True)
        dataset = replace(
            dataset, segments=tuple(replace(segment, label=label) for segment, label in pairs)
        )
    resources = Resources.from_directory(paths.workspace)
    ((confusion, _),) = VariantComparison(dataset, settings, resources).score_variants(
        [(TrainingContext(settings, resources), clips_per_class)]
    )
    return confusion.accuracy


def _run_evaluate(paths: Paths, data: str | Path, *flags: str) -> dict[str, Any]:
    result = run_fgar("evaluate", paths.data / data, *flags, "--workspace", paths.workspace).result
    shutil.rmtree(result["run"])
    return result


def _print_row_with_mean(title: str, accuracies: Any) -> None:
    print_row(title, *format_percentages([*accuracies, np.mean(accuracies)]))


if __name__ == "__main__":
    main(
        benchmark_default,
        benchmark_baselines,
        benchmark_without_groups,
        benchmark_few_labels,
        benchmark_encodings,
        benchmark_novelty,
        benchmark_timelines,
        benchmark_slow,
        benchmark_padded,
    )
