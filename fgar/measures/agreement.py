"""Agreement between two sets of labels, each from a rater or a model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, product
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from fgar.core.arrays import FloatArray
from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import DataError
from fgar.core.formatting import format_count, format_list
from fgar.core.naming import deduplicate_names
from fgar.core.spans import POINT_TOLERANCE_SECONDS, intersect_spans, sum_durations
from fgar.core.time_steps import compute_cohens_kappa
from fgar.datasets.dataset import Dataset
from fgar.datasets.loading import Labels, as_dataset, load_raters
from fgar.datasets.options import ReadOptions
from fgar.datasets.shared_options import SharedOptions
from fgar.datasets.tables import group_by, list_groups
from fgar.measures.alignment import align_dataset
from fgar.measures.annotations import Annotations, collect_classes, load_annotations
from fgar.measures.bout_scores import compute_correlation, count_matches

MIN_IOU = 0.5  # for two bouts to match


@dataclass(frozen=True)
class _AnnotationPair:
    first: Annotations
    second: Annotations
    common_spans: FloatArray
    """The time that both sources observed and scored."""

    def get_bouts(self, class_name: str) -> tuple[FloatArray, FloatArray]:
        return (
            intersect_spans(self.first.get_bouts(class_name), self.common_spans),
            intersect_spans(self.second.get_bouts(class_name), self.common_spans),
        )


def agree(first: Labels, second: Labels) -> list[dict[str, Any]]:
    """Measure the agreement of two sets of labels, over the time that both observed and scored.

    Args:
        first: The reference labels: a path, a `Dataset` or a model's timelines.
        second: The labels to compare, in any of the same forms.

    Returns:
        One row per class, with `label`, `kappa` (Cohen's, by time), `bout_f1` (at an intersection
        over union of 0.5), `count_bias`, `count_correlation`, `duration_bias` (seconds),
        `duration_correlation`, `first_count`, `second_count` and `observations`. A bias is the mean
        over observations of `second` minus `first`.

    Raises:
        DataError: If the two have no scored time in common.
    """
    rows, warnings = compute_agreement(as_dataset(first), as_dataset(second))
    if not rows:
        raise DataError(warnings[0].message)
    return rows


def load_sources(paths: Sequence[Path], options: ReadOptions) -> dict[str, Dataset]:
    """Return the data set of each rater in each of `paths`, by a unique display name."""
    shared_options, sources = SharedOptions(options), dict[str, Dataset]()
    for path, name in zip(
        paths, deduplicate_names(dict(enumerate(p.name for p in paths))).values(), strict=True
    ):
        for rater, dataset in shared_options.load(path, partial(load_raters, path)).items():
            key = rater if rater and rater not in sources else f"{name} {rater}".strip()
            sources[key] = dataset
    shared_options.require_used()
    if len(sources) < 2:
        raise DataError(f"{paths[0]} has only one rater's labels. Name a second file.")
    return sources


def compute_pairwise_agreement(
    sources: Mapping[str, Dataset],
) -> tuple[list[dict[str, Any]], list[Diagnostic]]:
    """Return the agreement of each pair of `sources`, and the warnings.

    A pair with no common time is skipped. If all are, raise a `DataError`.
    """
    rows, warnings = [], []
    for first, second in combinations(sources, 2):
        pair_rows, pair_warnings = compute_agreement(sources[first], sources[second])
        rows += [{"first": first, "second": second} | row for row in pair_rows]
        warnings += [
            replace(warning, location=f"{first} and {second}") for warning in pair_warnings
        ]
    if not rows:
        raise DataError(warnings[0].message)
    return rows, warnings


def compute_agreement(
    first: Dataset, second: Dataset
) -> tuple[list[dict[str, Any]], list[Diagnostic]]:
    """Return the rows of `agree`, and warnings about what was excluded."""
    aligned = align_dataset(second, first)
    annotation_sets = load_annotations(first), load_annotations(aligned)
    if not (pairs := list(_match_annotations(*annotation_sets))):
        return [], [
            Diagnostic.warning("no_common_time", "The two sources have no scored time in common.")
        ]
    compared = {pair.first.observation for pair in pairs}
    messages, training_videos = {}, first.training_videos | second.training_videos
    held_out = [pair for pair in pairs if pair.first.observation.video not in training_videos]
    training_count = len(pairs) - len(held_out)
    if training_count:
        recordings = format_count(training_count, "recording")
        messages["training_recordings"] = (
            f"Left out {recordings} on which the model was trained."
            if held_out
            else f"The model was trained on all {recordings}, so agreement is overestimated."
        )
    pairs, flags = held_out or pairs, {"in_training": not held_out} if training_count else {}
    if unmatched := [
        observation.short_name for observation in first.observations if observation not in compared
    ]:
        messages["scored_only_by_first"] = f"Only the first has scored {format_list(unmatched, 3)}."
    aligned_count = len(aligned.segments) + len(aligned.points)
    if unmatched_count := len(second.segments) + len(second.points) - aligned_count:
        messages["scored_only_by_second"] = (
            f"The second has {format_count(unmatched_count, 'label')} where the first has not "
            "scored."
        )
    classes = [collect_classes(annotations).keys() for annotations in annotation_sets]
    if unshared := sorted(classes[0] ^ classes[1]):
        messages["unshared_classes"] = (
            f"Only one of the two has {format_list(unshared)}. --merge renames a class."
        )
    rows = [
        {"label": name} | _score_class(pairs, name) | flags
        for name in sorted(classes[0] | classes[1])
    ]
    return rows, [Diagnostic.warning(code, message) for code, message in messages.items()]


def _match_annotations(
    first_sets: Sequence[Annotations], second_sets: Sequence[Annotations]
) -> Iterator[_AnnotationPair]:
    """Pair annotations by observation, and also by group where subjects share an observation."""
    second_by_observation = group_by(second_sets, attrgetter("observation"))
    for subjects in list_groups(first_sets, attrgetter("observation")):
        candidates = second_by_observation.get(subjects[0].observation, [])
        for first, second in product(subjects, candidates):
            is_same = len(subjects) == len(candidates) == 1 or first.group == second.group
            if is_same and len(common_spans := first.intersect_observed(second)):
                yield _AnnotationPair(first, second, common_spans)


def _score_class(pairs: Sequence[_AnnotationPair], class_name: str) -> dict[str, Any]:
    bouts = [pair.get_bouts(class_name) for pair in pairs]
    counts, durations = (
        np.array([list(map(measure, bout_pair)) for bout_pair in bouts], float)
        for measure in (len, sum_durations)
    )
    overlap_seconds = sum(sum_durations(intersect_spans(first, second)) for first, second in bouts)
    common_seconds = sum(sum_durations(pair.common_spans) for pair in pairs)
    match_count = sum(count_matches(_as_bouts(a), _as_bouts(b), MIN_IOU) for a, b in bouts)
    first_seconds, second_seconds = durations.sum(axis=0).round(6).tolist()
    scores = {
        "kappa": compute_cohens_kappa(
            first_seconds, second_seconds, round(overlap_seconds, 6), round(common_seconds, 6)
        ),
        "bout_f1": float(2 * match_count / counts.sum()) if counts.sum() else None,
    }
    for measure, values in ("count", counts), ("duration", durations):
        scores[f"{measure}_bias"] = round(float(np.diff(values).mean()), 6)
        scores[f"{measure}_correlation"] = compute_correlation(*values.T)
    first_count, second_count = map(int, counts.sum(axis=0))
    return scores | {
        "first_count": first_count,
        "second_count": second_count,
        "observations": len(pairs),
    }


def _as_bouts(spans: FloatArray) -> list[tuple[int, float, float]]:
    """Convert spans to bouts, widening points so that two within the tolerance reach `MIN_IOU`."""
    radius = POINT_TOLERANCE_SECONDS * (1 + MIN_IOU) / (1 - MIN_IOU) / 2
    return [
        (0, start - radius, end + radius) if start == end else (0, start, end)
        for start, end in spans.tolist()
    ]
