from pathlib import Path

import pytest

from fgar import Segment
from fgar.core.errors import DataError
from fgar.datasets.origins import Origin
from fgar.datasets.store.label import Label
from fgar.labelling import edits
from fgar.labelling.edits import resolve_class_name


@pytest.mark.parametrize("name", ["می\u200cرود", "ශ්\u200dරී", "הליכה\u200f 2", "👩\u200d🍳"])
def test_class_name_keeps_joiners_and_directional_marks(name):
    assert resolve_class_name(f" {name} ", []) == name


@pytest.mark.parametrize("name", ["", "\u200c", "\u200c \u200d", "a\x1bb", "a\u202eb", "a" * 201])
def test_class_name_must_be_printable_and_short(name):
    with pytest.raises(DataError, match="printable"):
        resolve_class_name(name, [])


VIDEO = Path("a.mp4")


MARKED, SUGGESTED, ACCEPTED = Origin.MARKED, Origin.SUGGESTED, Origin.ACCEPTED


def create_bout(label, start, end):
    return Segment(VIDEO, label, None, start, end)


def create_labels(rows):
    return [Label.from_segment(create_bout(*row), {"origin": origin}) for *row, origin in rows]


def list_bouts_after(labels, change):
    remaining = [*(label for label in labels if label not in change.removed), *change.added]
    return sorted((label.segment.label, *label.segment.span) for label in remaining)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([("cut", 3, 5, SUGGESTED), ("cut", 7, 9, SUGGESTED)], [("cut", 2, 9)]),
        ([("mix", 3, 4, MARKED)], [("cut", 2, 3), ("cut", 4, 8), ("mix", 3, 4)]),
        ([("mix", 2, 8, ACCEPTED)], [("mix", 2, 8)]),
        ([("cut", 8, 9, MARKED)], [("cut", 2, 9)]),
        ([("cut", 3, 4, MARKED)], [("cut", 2, 8)]),
        ([("wave", 1, 4, ACCEPTED)], [("cut", 2, 8), ("wave", 1, 4)]),
    ],
    ids=["samples", "other class", "corrected", "adjacent", "contained", "concurrent"],
)
def test_accepted_prediction_merges_with_its_class_and_keeps_corrections(rows, expected):
    labels, predictions = create_labels(rows), [create_bout("cut", 2, 8), create_bout("wave", 1, 4)]
    change = edits.accept_prediction(labels, predictions[0], predictions)
    assert list_bouts_after(labels, change) == expected


def test_marked_bout_replaces_the_sampled_windows_it_overlaps():
    labels = create_labels([("cut", 1, 3, SUGGESTED), ("mix", 5, 7, SUGGESTED)])
    assert list_bouts_after(labels, edits.mark_bout(labels, create_bout("cut", 2, 6))) == [
        ("cut", 2, 6),
        ("mix", 6, 7),
    ]
