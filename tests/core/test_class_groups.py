from itertools import combinations
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fgar import Segment
from fgar.core.class_groups import ClassGroups
from fgar.core.time_steps import compute_class_mask


def create_segments(*spans):
    return [Segment(Path("x"), label, None, start, end) for label, start, end in spans]


def test_imprecise_boundary_is_not_an_overlap_and_its_steps_are_unknown():
    labels = create_segments(("a", 0, 3.2), ("b", 3, 5), ("a", 6, 7))
    class_groups = ClassGroups.from_segments(labels)
    times = np.array([1, 3.1, 4, 5.5, 6.5])
    assert class_groups.encode_states(compute_class_mask(times, labels, "ab")).T.tolist() == [
        [0, -1, 1, -1, 0]
    ]


def test_brief_action_within_another_is_an_overlap():
    labels = create_segments(("speech", 0, 2), ("bin", 0.5, 0.7), ("rest", 2, 3))
    class_groups = ClassGroups.from_segments(labels)
    assert [
        [class_groups.classes[index] for index in members] for members in class_groups.members
    ] == [
        ["bin", "rest"],
        ["speech"],
    ]
    states = class_groups.encode_states(
        compute_class_mask(np.array([0.2, 0.6, 2.5, 4]), labels, class_groups.classes)
    )
    assert states.tolist() == [[2, 0], [0, 0], [1, 1], [-1, -1]]


@given(
    st.lists(
        st.tuples(st.sampled_from("abcde"), st.integers(0, 20), st.integers(1, 5)),
        min_size=1,
        max_size=8,
    )
)
def test_classes_of_one_group_never_overlap(rows):
    labels = create_segments(*((label, start, start + length) for label, start, length in rows))
    class_groups = ClassGroups.from_segments(labels)
    mask = compute_class_mask(np.arange(30) + 0.5, labels, class_groups.classes)
    assert sorted(index for members in class_groups.members for index in members) == list(
        range(len(class_groups.classes))
    )
    for a, b in combinations(range(len(class_groups.classes)), 2):
        assert class_groups.overlaps[a, b] == (mask[a] & mask[b]).any()
        assert not (
            class_groups.overlaps[a, b]
            and any({a, b} <= set(members) for members in class_groups.members)
        )
