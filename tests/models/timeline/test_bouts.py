"""A timeline has no spurious bout, and each unlabelled interval has a reason."""

import numpy as np
import pytest

import fgar
from fgar.core.class_groups import ClassGroups
from fgar.core.timeline import BoutFilter
from fgar.models.timeline.bouts import AbstentionReason, decode_timeline
from fgar.models.timeline.decoder import SemiMarkovDecoder
from fgar.models.timeline.scores import ClassGroupScores, TimeStepScores
from tests.support import load_model_clips
from tests.video_variants import read_clip, write_clip


@pytest.fixture(scope="module")
def recording(demo):
    return demo / "recordings/synthetic_recording_11.mp4"


@pytest.fixture(params=["cut clips", "recordings"])
def any_recognizer(request, recognizer, timeline_run, shared_workspace):
    if request.param == "cut clips":
        return recognizer
    return fgar.Recognizer.load(timeline_run.model_path(), workspace=shared_workspace)


def get_reason_codes(timeline):
    return {gap.reason_code for gap in timeline.unlabelled}


def is_fully_covered(timeline):
    """Return whether the bouts and gaps partition the timeline's duration."""
    spans = sorted(
        [segment.span for segment in timeline.segments]
        + [(gap.start, gap.end) for gap in timeline.unlabelled]
    )
    starts, ends = zip(*spans, strict=True)
    return starts == (0, *ends[:-1]) and ends[-1] == pytest.approx(timeline.duration, abs=0.001)


def test_frozen_frames_get_no_action(any_recognizer, recording, tmp_path):
    frames, rate = read_clip(recording)
    frozen = write_clip(tmp_path / "frozen.mp4", frames[:300] + [frames[299]] * 500, rate)
    (timeline,) = any_recognizer.segment(frozen)
    assert max(bout.end for bout in timeline.segments if bout.label != "rest") < 13
    assert "rest" in any_recognizer.model_.still_classes or "motionless" in get_reason_codes(
        timeline
    )
    assert is_fully_covered(timeline)


def test_novel_scene_is_labelled_and_flagged(any_recognizer, recording, demo, tmp_path):
    frames, rate = read_clip(recording)
    inverted_video = write_clip(
        tmp_path / "inverted.mp4", [255 - frame for frame in frames[:500]], rate
    )
    (timeline,) = any_recognizer.segment(inverted_video)
    assert len(timeline.segments) >= 4
    assert all(timeline.unfamiliar)


def test_bout_filter_removes_bouts_below_its_thresholds(any_recognizer, recording):
    (unfiltered,) = any_recognizer.segment(recording)
    min_confidence = float(np.median(unfiltered.confidences))
    min_duration = float(np.median([bout.end - bout.start for bout in unfiltered.segments])) + 0.01
    (confident,) = any_recognizer.segment(recording, least_confidence=min_confidence)
    (long_only,) = any_recognizer.segment(recording, shortest_bout=min_duration)
    assert confident.segments == tuple(
        segment
        for segment, confidence in zip(unfiltered.segments, unfiltered.confidences, strict=True)
        if confidence >= min_confidence
    )
    assert long_only.segments == tuple(
        bout for bout in unfiltered.segments if bout.end - bout.start >= min_duration
    )
    assert "below_min_confidence" in get_reason_codes(confident)
    assert "below_min_duration" in get_reason_codes(long_only)
    assert all(map(is_fully_covered, (unfiltered, confident, long_only)))
    with pytest.raises(fgar.FgarError, match=r"least_confidence.*80.*0 to 1"):
        any_recognizer.segment(recording, least_confidence=80)


def decode_probabilities(recognizer, recording, class_groups, *group_probabilities, decoder=None):
    """Decode each class group's probabilities, (n_steps, n_states), at a hop of 0.5 s."""
    (full_clip,) = load_model_clips(recognizer, [fgar.Segment(recording)])
    scores = [
        ClassGroupScores(
            probabilities,
            3 * np.log(probabilities),
            decoder or SemiMarkovDecoder.from_prior(probabilities.shape[1], 10, 0.7),
            np.ones(probabilities.shape[1]) / probabilities.shape[1],
        )
        for probabilities in group_probabilities
    ]
    step_scores = TimeStepScores(
        0.5, class_groups, scores, np.zeros(len(group_probabilities[0]), bool)
    )
    return decode_timeline(full_clip, step_scores, class_groups.classes, BoutFilter())


def test_flat_probabilities_give_no_label(recognizer, recording, tmp_path):
    probabilities = np.repeat([[0.22, 0.2, 0.2, 0.19, 0.19], [0.1, 0.6, 0.1, 0.1, 0.1]], 20, axis=0)
    class_groups = ClassGroups(list("abcde"))
    flat = decode_probabilities(recognizer, recording, class_groups, probabilities[:20])
    assert flat.segments == ()
    assert [(gap.start, gap.end, gap.reason_code) for gap in flat.unlabelled] == [
        (0, 10, "ambiguous")
    ]
    assert "10.0 s" in flat.warning_text
    assert AbstentionReason.AMBIGUOUS in flat.warning_text
    fgar.write_timelines([flat], tmp_path / "out.csv")
    assert AbstentionReason.AMBIGUOUS in (tmp_path / "out.csv").read_text()
    assert fgar.summarise(tmp_path / "out.csv", classes="a")[0]["count"] == 0
    assert {
        segment.label
        for segment in decode_probabilities(
            recognizer, recording, class_groups, probabilities
        ).segments
    } == {"b"}


@pytest.mark.parametrize("classes", [["a", "b"], ["a"]])
def test_bout_longer_than_max_explicit_steps_counts_once(
    recognizer, recording, classes, monkeypatch
):
    probabilities = np.tile([0.9, 0.1], (40, 1))
    decoder = SemiMarkovDecoder.from_prior(2, 4, 0.7).with_bonuses(np.full(2, 5.0))
    monkeypatch.setattr("fgar.models.timeline.decoder.MAX_EXPLICIT_STEPS", 10)
    timeline = decode_probabilities(
        recognizer, recording, ClassGroups(classes), probabilities, decoder=decoder
    )
    assert [(segment.label, *segment.span) for segment in timeline.segments] == [("a", 0, 20)]


@pytest.mark.parametrize(
    ("middle_probabilities", "labels"), [([0.03, 0.95, 0.02], "aba"), ([0.2, 0.42, 0.38], "aa")]
)
def test_other_class_or_ambiguous_interval_ends_a_bout(
    recognizer, recording, middle_probabilities, labels
):
    probabilities = np.repeat(
        [[0.98, 0.01, 0.01], middle_probabilities, [0.98, 0.01, 0.01]], 10, axis=0
    )
    timeline = decode_probabilities(recognizer, recording, ClassGroups(list("abc")), probabilities)
    assert "".join(segment.label for segment in timeline.segments) == labels


def test_classes_that_never_overlapped_stay_exclusive_across_class_groups(recognizer, recording):
    class_groups = ClassGroups(["sit", "read", "run"], [(0, 1)])
    assert class_groups.members == [[0, 2], [1]]
    posture = np.repeat([[0.9, 0.05, 0.05], [0.02, 0.96, 0.02]], 20, axis=0)
    timeline = decode_probabilities(
        recognizer, recording, class_groups, posture, np.tile([0.8, 0.2], (40, 1))
    )
    assert [(segment.label, *segment.span) for segment in timeline.segments] == [
        ("sit", 0, 10),
        ("read", 0, 10),
        ("run", 10, 20),
    ]
