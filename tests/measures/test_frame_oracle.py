"""Summaries, corrections and agreement, checked against a naive count of frames."""

from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

import fgar
from fgar import Dataset, Observation, Segment
from fgar.core.segment import PredictionMetadata
from fgar.core.timeline import Gap, Timeline, UnobservedReason

FRAME_COUNT, FRAME_SECONDS = 24, 0.2
VIDEO = Observation((Path("/absent/m1.mp4"),), end=round(FRAME_COUNT * FRAME_SECONDS, 1))
DEFAULT_BIN = {"bin_start": 0, "bin_end": FRAME_COUNT * FRAME_SECONDS}
MEASURES = ("label", "count", "total", "mean", "latency", "share", "unlabelled")


def create_frame_strategy(alphabet):
    """One character per frame: a class (upper case if novel), . unlabelled, or ? unobserved."""
    return st.text(alphabet, min_size=FRAME_COUNT, max_size=FRAME_COUNT)


def iter_runs(frames):
    first = 0
    for letter, members in groupby(frames):
        stop = first + len(list(members))
        yield letter, round(first * FRAME_SECONDS, 1), round(stop * FRAME_SECONDS, 1)
        first = stop


def create_bouts(frames, is_predicted=False):
    return tuple(
        Segment(
            VIDEO, letter.lower(), None, start, end, prediction=metadata if is_predicted else None
        )
        for letter, start, end in iter_runs(frames)
        if letter.isalpha() and (metadata := PredictionMetadata(0.9, letter.isupper()))
    )


def create_dataset(frames, is_predicted=False):
    labels, full_segments = create_bouts(frames, is_predicted), (Segment(VIDEO),)
    return Dataset(
        Path("x"), "test", labels, unlabelled_segments=full_segments, absent_classes=("a", "b")
    )


def compute_measures(labels):
    return [[row[name] for name in MEASURES] for row in fgar.summarise(labels)]


@given(create_frame_strategy("aAb.?"), st.sampled_from([None, 1, 5, 12, 100]))
def test_summary_equals_frame_counts(frames, bin_frame_count):
    gaps = tuple(
        Gap(a, b, UnobservedReason.BLANK_FRAMES)
        for letter, a, b in iter_runs(frames)
        if letter == "?"
    )
    timeline = Timeline(VIDEO, VIDEO.end, create_bouts(frames, is_predicted=True), gaps)
    for row in fgar.summarise(
        [timeline], bin_frame_count and bin_frame_count * FRAME_SECONDS, "ab"
    ):
        first, stop = (round(row.get(k, t) / FRAME_SECONDS) for k, t in DEFAULT_BIN.items())
        part, name = frames[first:stop], row["label"]
        assert row["unseen"] == pytest.approx(part.count("?") * FRAME_SECONDS)
        assert row["unlabelled"] == pytest.approx(
            (part.count("?") + part.count(".")) * FRAME_SECONDS
        )
        if set(part) == {"?"}:
            assert [row[k] for k in ("count", "total", "share")] == [None] * 3
            assert row["reason"] == UnobservedReason.BLANK_FRAMES
            continue
        started_bouts = [(a, b) for x, a, b in iter_runs(frames) if x.lower() == name]
        started_bouts = [
            (a, b) for a, b in started_bouts if first <= round(a / FRAME_SECONDS) < stop
        ]
        expected = {
            "count": len(started_bouts),
            "total": part.lower().count(name) * FRAME_SECONDS,
            "mean": np.diff(started_bouts).mean() if started_bouts else 0,
            "latency": started_bouts[0][0] - first * FRAME_SECONDS if started_bouts else None,
            "share": part.lower().count(name) / (len(part) - part.count("?")),
            "unfamiliar": part.count(name.upper()) * FRAME_SECONDS,
            "confirmed": 0,
        }
        assert {key: row[key] for key in expected} == pytest.approx(expected, abs=1e-5)


@given(create_frame_strategy("ab."), st.floats(0.1, 6))
def test_bins_sum_to_the_unbinned_row(frames, seconds):
    binned = fgar.summarise(create_dataset(frames), seconds)
    for unbinned_row in fgar.summarise(create_dataset(frames)):
        for key in "count", "total", "unlabelled", "confirmed":
            parts = [row[key] for row in binned if row["label"] == unbinned_row["label"]]
            assert sum(parts) == pytest.approx(unbinned_row[key], abs=1e-4)


@given(create_frame_strategy("ab."), create_frame_strategy("ab."))
def test_labels_override_predictions_only_within_their_spans(predicted, labelled):
    merged = "".join(p if x == "." else x for p, x in zip(predicted, labelled, strict=True))
    corrected = fgar.corrected(
        create_dataset(predicted, is_predicted=True), create_dataset(labelled)
    )
    assert compute_measures(corrected) == compute_measures(create_dataset(merged))
    for row in fgar.summarise(corrected):
        assert row["confirmed"] == pytest.approx(labelled.count(row["label"]) * FRAME_SECONDS)


@given(create_frame_strategy("aB."), create_frame_strategy("x."), st.booleans())
def test_agreeing_corrections_only_reduce_unfamiliar_time(predicted, mask, are_samples):
    labelled = "".join(p if m == "x" else "." for p, m in zip(predicted.lower(), mask, strict=True))
    predictions, labels = create_dataset(predicted, is_predicted=True), create_dataset(labelled)
    segments = tuple(replace(label, is_sampled=are_samples) for label in labels.segments)
    corrected = fgar.corrected(predictions, replace(labels, segments=segments))
    assert compute_measures(corrected) == compute_measures(predictions)
    unfamiliar = (predicted.count("B") - labelled.count("b")) * FRAME_SECONDS
    assert fgar.summarise(corrected)[1]["unfamiliar"] == pytest.approx(unfamiliar)


@given(create_frame_strategy("ab."), create_frame_strategy("ab."))
def test_finished_corrections_give_the_raters_own_table(predicted, labelled):
    corrected = fgar.corrected(
        create_dataset(predicted, True), create_dataset(labelled), finished=True
    )
    assert fgar.summarise(corrected) == fgar.summarise(create_dataset(labelled))


@given(create_frame_strategy("ab."), create_frame_strategy("a."))
def test_removed_intervals_are_excluded(predicted, removed):
    remaining = "".join("." if p == r else p for p, r in zip(predicted, removed, strict=True))
    labels = replace(create_dataset("." * FRAME_COUNT), removed=create_bouts(removed))
    assert compute_measures(
        fgar.corrected(create_dataset(predicted, True), labels)
    ) == compute_measures(create_dataset(remaining))


@pytest.mark.filterwarnings("ignore")
@given(create_frame_strategy("ab."), create_frame_strategy("ab."))
def test_agreement_equals_framewise_scores(first, second):
    for row in fgar.agree(create_dataset(first), create_dataset(second)):
        marks = [[letter == row["label"] for letter in side] for side in (first, second)]
        kappa = cohen_kappa_score(*marks)
        assert row["kappa"] == (None if np.isnan(kappa) else pytest.approx(kappa, abs=1e-6))
        assert row["duration_bias"] == pytest.approx(
            (sum(marks[1]) - sum(marks[0])) * FRAME_SECONDS
        )
        counts = [sum(x == row["label"] for x, *_ in iter_runs(side)) for side in (first, second)]
        assert row["count_bias"] == counts[1] - counts[0]
        if first == second:
            assert row["bout_f1"] in (1, None)
