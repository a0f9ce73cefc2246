"""The contribution of each part of the default, with the same folds or draws in every row."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from accuracy import compute_accuracy
from common import DATASETS, HARD_DATASETS, Paths, format_percentages, main, print_header, print_row
from proxy_datasets import PROXY_NAMES, render_proxy_datasets
from sampling import UNBALANCED, compute_weighted_accuracy, sample_folds

import fgar
from fgar.cache.resources import Resources
from fgar.core.settings import Settings
from fgar.evaluation.cross_validation import CrossValidation, FoldTrial
from fgar.models.method import TrainingContext

CLASS_SIZE_RANGES = ((2, 2), (5, 5), UNBALANCED)
ABLATIONS: dict[str, dict[str, Any]] = {
    "fast": {},
    "without HOF": {"descriptors": ("mbh",)},
    "without MBH": {"descriptors": ("hof",)},
    "with HOG": {"descriptors": ("hog", "hof", "mbh")},
    "without second order": {"second_order": 0},
    "with the camera's motion": {"steady_camera": False},
    "without the amount of motion": {"motion_weight": 0},
    "without the gain for rare classes": {"rare_class_size": 0},
    "without usage": {"usage": 0},
    "the paper's factors and SVM": {"normalise": False, "cost": 1},
    "without PCA, position and time": {"components": None},
    "seeding vacant squares": {"seeding": "vacant"},
    "keeping every track": {"most_per_step": None},
    "one scale": {"n_scales": 1},
    "the paper's static limit": {"static_spread": Settings.of("paper").static_spread},
}
ALL_LABEL_ABLATIONS = {
    **{
        title: ABLATIONS[title]
        for title in ("fast", "with the camera's motion", "without second order", "with HOG")
    },
    "rank 200": {"rank": 200},
    "128 mixtures": {"mixtures": 128},
}


def benchmark_all_labels(paths: Paths) -> None:
    """Use seed 0, and force appearance features only on sets where the default tries them."""
    print_header("", *DATASETS, *HARD_DATASETS)
    for title, overrides in ALL_LABEL_ABLATIONS.items():
        print_row(
            title,
            *format_percentages(
                compute_accuracy(paths, name, preset="fast", **overrides)
                for name in DATASETS + HARD_DATASETS
            ),
        )
    for appearance in (
        ("appearance",),
        ("appearance-change",),
        ("appearance", "appearance-change"),
    ):
        scores = (
            compute_accuracy(paths, name, descriptors=("hof", "mbh", *appearance))
            for name in HARD_DATASETS
        )
        print_row(
            f"with {' and '.join(appearance)}", *[""] * len(DATASETS), *format_percentages(scores)
        )


def benchmark_few_labels(paths: Paths) -> None:
    print_header("", *DATASETS, *PROXY_NAMES, "Mean", "Change")
    directories = [paths.data / name for name in DATASETS] + render_proxy_datasets(paths)
    scores = {}
    for title, overrides in ABLATIONS.items():
        scores[title] = np.array(
            [
                _score_draws(paths, directory, Settings.of("fast", most_nested=0, **overrides))
                for directory in directories
            ]
        )
        _print_comparison(title, scores[title], scores["fast"])


def _score_draws(paths: Paths, directory: Path, settings: Settings) -> list[float]:
    dataset, resources = fgar.load_dataset(directory), Resources.from_directory(paths.workspace)
    trials = [
        FoldTrial(fold, TrainingContext(replace(settings, seed=seed), resources))
        for sizes in CLASS_SIZE_RANGES
        for seed, fold in enumerate(sample_folds(dataset.segments, sizes))
    ]
    return CrossValidation(dataset, settings, resources).run_trials(
        trials, compute_weighted_accuracy
    )


def _print_comparison(title: str, scores: np.ndarray, baseline: np.ndarray) -> None:
    differences = 100 * (scores - baseline)
    standard_error = differences.std(ddof=1) / np.sqrt(differences.size)
    change = f"{differences.mean():+.1f} ± {standard_error:.1f}" if differences.any() else ""
    print_row(title, *format_percentages([*scores.mean(axis=1), scores.mean()]), change)


if __name__ == "__main__":
    main(benchmark_all_labels, benchmark_few_labels)
