import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from fgar.core.class_groups import ClassGroups
from fgar.core.observation import Observation
from fgar.evaluation.timeline_metrics import ScoredRecording, TimelineScores
from fgar.measures.bout_scores import compute_edit_score


def test_recording_without_bouts_does_not_raise_the_edit_score():
    pairs = ("aacc", "bbcc"), ("cccc", "cccc")
    assert score_label_strings(*pairs, classes=("a", "b", "no action")).to_json()["edit"] == 0


def score_label_strings(*pairs, classes="abc"):
    """Score (true, predicted) strings. A letter is a frame's class, and a dot is unlabelled."""
    class_groups = ClassGroups(list(classes))
    masks = (
        [np.array(list(side)) == np.array(list("abc"))[:, None] for side in pair] for pair in pairs
    )
    return TimelineScores(
        [
            ScoredRecording.from_masks(Observation("a.mp4"), 2.0, *pair, class_groups)
            for pair in masks
        ],
        class_groups,
    )


@pytest.mark.parametrize(
    ("true", "predicted", "accuracy", "edit", "f1"),
    [
        ("aabbcc", "aabbcc", 1, 1, (1, 1, 1)),
        # a overlaps by 1/5 and b by 5/9.
        ("aaaaabbbbb", "abbbbbbbbb", 0.6, 1, (1, 1 / 2, 1 / 2)),
        # A flicker: one hit of 5/10 among three predicted segments.
        ("aaaaaaaaaa", "aaaaabaaaa", 0.9, 1 / 3, (1 / 2, 1 / 2, 1 / 2)),
        # b is missed, and a and c overlap by 2/3.
        ("aabbcc", "aaaccc", 4 / 6, 2 / 3, (4 / 5, 4 / 5, 4 / 5)),
        # Predictions in unscored time are ignored.
        ("aa..bb", "aaccbb", 1, 1, (1, 1, 1)),
        # Unscored time separates two bouts, as in MS-TCN.
        ("a.a.a.a.b", "aaaaaabbb", 4 / 5, 4 / 5, (4 / 5, 4 / 5, 4 / 5)),
        # An abstention is an error.
        ("aabb", "aa..", 0.5, 1 / 2, (2 / 3, 2 / 3, 2 / 3)),
    ],
)
def test_scores_equal_worked_examples(true, predicted, accuracy, edit, f1):
    scores = score_label_strings((true, predicted)).to_json()
    assert (scores["frame_accuracy"], scores["edit"]) == pytest.approx((accuracy, edit))
    assert (scores["f1_10"], scores["f1_25"], scores["f1_50"]) == pytest.approx(f1)


def test_recordings_are_pooled_and_no_action_is_not_a_segment():
    scores = score_label_strings(
        ("aacc", "aacc"), ("bbcc", "cccc"), classes=("a", "b", "no action")
    ).to_json()
    assert scores == pytest.approx(
        {"frame_accuracy": 6 / 8, "frame_macro_f1": (1 + 0 + 0.8) / 3, "edit": 1 / 2}
        | {"f1_10": 2 / 3, "f1_25": 2 / 3, "f1_50": 2 / 3}
    )


@given(*[st.lists(st.integers(0, 2), max_size=5)] * 2)
def test_edit_score_equals_recursive_levenshtein(a, b):
    def compute_distance(x, y):
        if not x or not y:
            return len(x) + len(y)
        return min(
            compute_distance(x[1:], y) + 1,
            compute_distance(x, y[1:]) + 1,
            compute_distance(x[1:], y[1:]) + (x[0] != y[0]),
        )

    expected = 1 - compute_distance(a, b) / max(len(a), len(b), 1)
    assert compute_edit_score([(c, 0, 1) for c in a], [(c, 0, 1) for c in b]) == pytest.approx(
        expected
    )


@given(
    st.lists(
        st.lists(st.tuples(*[st.sampled_from("abc")] * 2), min_size=1, max_size=12),
        min_size=1,
        max_size=5,
    )
)
def test_agreement_equals_scikit_learn_kappa_and_naive_counts(recordings):
    pairs = [tuple(map("".join, zip(*frames, strict=True))) for frames in recordings]
    true, predicted = (np.array(list("".join(side))) == "a" for side in zip(*pairs, strict=True))
    row = score_label_strings(*pairs).to_class_rows()[0]
    if len({*true, *predicted}) > 1:
        assert row["kappa"] == pytest.approx(metrics.cohen_kappa_score(true, predicted))
    counts = np.array([[len(re.findall("a+", side)) for side in pair] for pair in pairs])
    assert row["count_bias"] == pytest.approx(np.diff(counts).mean())
    assert row["duration_bias"] == pytest.approx((predicted.sum() - true.sum()) / 2 / len(pairs))
    if len(pairs) > 2 and counts.std(axis=0).all():
        assert row["count_correlation"] == pytest.approx(np.corrcoef(counts.T)[0, 1])
    else:
        assert row["count_correlation"] is None


@pytest.mark.parametrize(
    ("predicted", "count"), [("cc.cc.cc", 1), ("cc...ccc", 2), ("ccaccccc", 2), ("cc.acccc", 2)]
)
def test_only_a_brief_abstention_keeps_a_no_action_bout_unsplit(predicted, count):
    scores = score_label_strings(("cccccccc", predicted), classes=("a", "b", "no action"))
    assert scores.to_recording_rows()[-1]["predicted_count"] == count
    assert scores.to_json()["frame_accuracy"] == predicted.count("c") / 8
