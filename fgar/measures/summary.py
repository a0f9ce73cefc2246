"""The count, duration and latency of each action in each observation."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from fgar.cache.resources import Resources
from fgar.core.arrays import FloatArray
from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import DataError
from fgar.core.formatting import format_count, format_list
from fgar.core.spans import (
    ROUNDING_TOLERANCE_SECONDS,
    intersect_spans,
    subtract_spans,
    sum_durations,
    sum_durations_by_bin,
)
from fgar.core.track import Track
from fgar.measures.annotations import (
    Annotations,
    AnnotationSource,
    collect_classes,
    load_annotations,
)
from fgar.measures.locomotion import compute_step_lengths, sum_by_bin
from fgar.measures.zone_visits import RowGroup, attach_tracks, iter_row_groups, list_zone_names

MAX_ROWS = 1_000_000
MIN_LAST_BIN_FRACTION = 0.05  # a shorter remainder joins the previous bin
MEASURES = ("count", "total", "mean", "latency", "share", "distance", "speed")
EVIDENCE_COLUMNS = ("unlabelled", "unseen", "unfamiliar", "confirmed")
"""Durations in seconds that show how reliable the measures are."""
HELD_OUT_COLUMNS = ("held_out_kappa", "held_out_time_ratio", "held_out_count_ratio")

SummaryRow = dict[str, Any]


def summarise(
    labels: AnnotationSource,
    bin: float | None = None,
    classes: Iterable[str] = (),
    *,
    track: bool | None = None,
    **options: Any,
) -> list[SummaryRow]:
    """Compute the count, duration, latency and share of each class in each observation.

    Latencies and bins are measured from the observation's start. A bout is counted in the bin in
    which it starts, and its duration is divided among the bins that it covers.

    Args:
        labels: A label file, a DataFrame, a `Dataset`, or a model's timelines.
        bin: The bin width in seconds. None gives one bin per observation.
        classes: Additional classes that get rows even if they were never scored.
        track: Whether to add distance, speed and zone rows. By default, True if any observation has
            a tracker's file, zones or a ruler.
        **options: `workspace`, `jobs` and `progress`, for tracking.

    Returns:
        One row per observation, group, rater, bin and label. Times are in seconds, and an undefined
        measure is None.

    Raises:
        DataError: If `bin` is not a positive number, or would give more than `MAX_ROWS` rows.
    """
    if bin is not None and not 0 < bin < math.inf:
        raise DataError(f"--bin is {bin:g}. Give a number of seconds above 0.")
    annotation_sets = attach_tracks(
        load_annotations(labels), Resources.from_directory(**options), track
    )
    class_metrics, zones = collect_classes(annotation_sets), list_zone_names(annotation_sets)
    class_names = sorted({*classes, *class_metrics})
    label_count = (len(class_names) + 1) * (len(zones) + 1)
    duration = np.diff([annotations.span for annotations in annotation_sets]).sum()
    if bin and label_count * duration / bin > MAX_ROWS:
        raise DataError(f"--bin {bin:g} would give more than {MAX_ROWS:,} rows. Use a larger bin.")
    unit = "cm" if any(annotations.observation.ruler for annotations in annotation_sets) else "px"
    rows: list[SummaryRow] = []
    for identity, annotations in zip(
        build_identity_cells(annotation_sets), annotation_sets, strict=True
    ):
        edges = _compute_bin_edges(annotations, bin)
        step_lengths = _compute_scaled_steps(annotations, unit)
        for row_group in iter_row_groups(annotations, class_names, zones):
            zone_cells = {"zone": row_group.zone, "unit": unit} if annotations.track else {}
            rows += [
                identity | row | zone_cells
                for row in _iter_rows(row_group, edges, bool(bin), step_lengths)
            ]
    for row in rows if any(class_metrics.values()) else ():
        metrics = class_metrics.get(row["label"], {})
        row.update({name: metrics.get(name.removeprefix("held_out_")) for name in HELD_OUT_COLUMNS})
    return rows


def drop_uninformative_columns(rows: Sequence[SummaryRow]) -> list[SummaryRow]:
    """Return `rows` for display, without held-out metrics and empty or redundant columns."""
    dropped = {
        name for name in (*EVIDENCE_COLUMNS[1:], "reason") if not any(row.get(name) for row in rows)
    }
    dropped |= {*HELD_OUT_COLUMNS, "zone"}
    if all(row.get("confirmed") in (None, row.get("total")) for row in rows):
        dropped.add("confirmed")
    if all(row.get("group") == row.get("subject") for row in rows):
        dropped.add("group")
    return [{name: cell for name, cell in row.items() if name not in dropped} for row in rows]


def check_annotations(annotation_sets: Sequence[Annotations]) -> list[Diagnostic]:
    """Return the diagnostics that affect how the summary table can be interpreted."""
    messages = {}
    if novel_names := [
        annotations.observation.short_name
        for annotations in annotation_sets
        if _is_mostly_novel(annotations)
    ]:
        messages["mostly_unfamiliar"] = (
            f"Most of what the model labelled in {format_list(novel_names, 3)} is unfamiliar to "
            "it, and may be wrong. Label some of that video, and train again."
        )
    if incomplete_count := sum(a.is_sampled or a.is_partial for a in annotation_sets):
        messages["incomplete_labels"] = (
            "Only samples or some bouts are labelled in "
            f"{format_count(incomplete_count, 'recording')}, so those rows have no counts. Finish "
            "them on the Label page, or summarise predictions with these labels as corrections."
        )
    tracked = [annotations.observation for annotations in annotation_sets if annotations.track]
    without_ruler = [observation.short_name for observation in tracked if not observation.ruler]
    if 0 < len(without_ruler) < len(tracked):
        messages["missing_ruler"] = (
            f"There is no ruler for {format_list(without_ruler, 3)}, and so no distance or speed."
        )
    errors = dict.fromkeys(
        Diagnostic.error("no_track", annotations.track, video=annotations.observation.video)
        for annotations in annotation_sets
        if isinstance(annotations.track, str)
    )
    return [*errors, *(Diagnostic.warning(code, message) for code, message in messages.items())]


def _is_mostly_novel(annotations: Annotations) -> bool:
    novel_spans = (
        label.span for label in annotations.labels if label.prediction and label.prediction.is_novel
    )
    return 2 * sum_durations(annotations.merge_spans(novel_spans)) > sum_durations(
        annotations.labelled
    )


def build_identity_cells(annotation_sets: Sequence[Annotations]) -> list[SummaryRow]:
    """Return the identity cells of each of `annotation_sets`, all with the same columns."""
    empty_row = dict.fromkeys(
        name for annotations in annotation_sets for name in annotations.observation.to_row()
    )
    extra_columns = [
        name
        for name in ("group", "rater")
        if any(getattr(annotations, name) for annotations in annotation_sets)
    ]
    return [
        empty_row
        | annotations.observation.to_row()
        | {name: getattr(annotations, name) for name in extra_columns}
        for annotations in annotation_sets
    ]


def _compute_bin_edges(annotations: Annotations, bin: float | None) -> FloatArray:
    start, end = annotations.span
    starts = (
        np.arange(0, max(end - start - MIN_LAST_BIN_FRACTION * bin, 1e-9), bin)
        if bin
        else np.zeros(1)
    )
    # If the end is unknown, assume that the recording fills its last bin.
    end = max(end, start + starts[-1] + bin) if bin and annotations.end is None else end
    return np.append(start + starts, end)


def _compute_scaled_steps(annotations: Annotations, unit: str) -> FloatArray | None:
    """Return each frame's step length in `unit`, or None without a track or a required ruler."""
    track, ruler = annotations.track, annotations.observation.ruler
    if not isinstance(track, Track) or (unit == "cm" and not ruler):
        return None
    return compute_step_lengths(track) * (ruler.centimetres_per_pixel if ruler else 1.0)


def _iter_rows(
    row_group: RowGroup, edges: FloatArray, is_binned: bool, step_lengths: FloatArray | None
) -> Iterator[SummaryRow]:
    annotations, lengths = row_group.annotations, np.diff(edges)
    unobserved, undefined = sum_durations_by_bin(annotations.unobserved, edges), lengths * np.nan
    is_unobserved = (lengths - unobserved <= ROUNDING_TOLERANCE_SECONDS) & bool(annotations.gaps)
    observed = np.where(is_unobserved, np.nan, lengths - unobserved)
    time_columns = {
        "unlabelled": lengths - sum_durations_by_bin(annotations.labelled, edges),
        "unseen": unobserved,
    }
    if annotations.end is None:
        observed, time_columns = undefined, dict.fromkeys(time_columns, undefined)
    columns = {}
    for name in row_group.labels:
        measures = _measure_bouts(annotations, name, edges, observed)
        measures |= (
            _measure_movement(annotations, name, edges, step_lengths) if annotations.track else {}
        )
        masked = {
            column: np.where(is_unobserved, math.nan, measure.astype(object))
            for column, measure in measures.items()
        }
        columns[name] = (
            masked | time_columns | dict.fromkeys(row_group.undefined_columns, undefined)
        )
    for bin_index, (start, end) in enumerate(pairwise(edges.tolist())):
        times = {"bin_start": start - edges[0], "bin_end": end - edges[0]} if is_binned else {}
        reason = annotations.get_gap((start + end) / 2).reason if is_unobserved[bin_index] else ""
        for name, values in columns.items():
            cells = {
                key: values[key][bin_index]
                for key in (*MEASURES, *EVIDENCE_COLUMNS)
                if key in values
            }
            yield (
                _round_cells(times)
                | {"label": name}
                | _round_cells(cells)
                | {"reason": reason or None}
            )


def _measure_movement(
    annotations: Annotations, class_name: str, edges: FloatArray, step_lengths: FloatArray | None
) -> dict[str, FloatArray]:
    track, bouts = annotations.track, annotations.get_bouts(class_name)
    if step_lengths is None or not isinstance(track, Track):
        return dict.fromkeys(("distance", "speed"), edges[1:] * np.nan)
    distances = sum_by_bin(track, step_lengths, bouts, edges)
    tracked = sum_by_bin(track, track.is_found / track.frame_rate, bouts, edges)
    return {"distance": distances, "speed": distances / np.where(tracked, tracked, np.nan)}


def _measure_bouts(
    annotations: Annotations, class_name: str, edges: FloatArray, observed: FloatArray
) -> dict[str, FloatArray]:
    """Return each measure per bin, shape (n_bins,), with NaN where it is undefined."""
    bouts, labels = annotations.get_bouts(class_name), annotations.by_class.get(class_name, [])
    first_indices = np.append(np.searchsorted(bouts[:, 0], edges[:-1] - 1e-9), len(bouts))
    counts, totals = np.diff(first_indices), sum_durations_by_bin(bouts, edges)
    bout_measures = {
        "count": counts,
        "mean": np.diff(np.append(0, np.cumsum(np.diff(bouts)))[first_indices])
        / np.maximum(counts, 1),
        "latency": np.where(
            counts, np.append(bouts[:, 0], 0)[first_indices[:-1]] - edges[:-1], np.nan
        ),
    }
    predictions = [(label.span, label.prediction) for label in labels if label.prediction]
    manual_spans = [label.span for label in labels if not label.prediction]
    confirmed = annotations.merge_spans(
        [*manual_spans, *(span for _, prediction in predictions for span in prediction.confirmed)]
    )
    confirmed = intersect_spans(confirmed, bouts) if predictions else confirmed
    novel_spans = annotations.merge_spans(
        span for span, prediction in predictions if prediction.is_novel
    )
    novel_seconds = sum_durations_by_bin(subtract_spans(novel_spans, confirmed), edges)
    is_novelty_unknown = any(prediction.is_novel is None for _, prediction in predictions)
    measures = bout_measures | {
        "total": totals,
        "share": totals / observed,
        "unfamiliar": novel_seconds * np.nan if is_novelty_unknown else novel_seconds,
        "confirmed": sum_durations_by_bin(confirmed, edges),
    }
    if annotations.is_sampled:
        return measures | dict.fromkeys(bout_measures, totals * np.nan)
    if annotations.is_partial:
        return measures | dict.fromkeys([*bout_measures, "total", "share"], totals * np.nan)
    return measures


def _round_cells(cells: dict[str, Any]) -> SummaryRow:
    """Convert to Python numbers rounded to 6 decimals, with None for NaN."""
    rounded = {
        key: abs(round(cell if isinstance(cell, int) else float(cell), 6))
        for key, cell in cells.items()
    }
    return {key: None if math.isnan(cell) else cell for key, cell in rounded.items()}
