from pathlib import Path

import pytest
from scipy import stats

import fgar
from fgar import Observation, Segment
from fgar.core.timeline import Timeline
from fgar.measures.subjects import average_by_subject, to_wide


def create_timelines():
    """Return timelines in which m1 has two observations, and m4 has no bout."""
    plan = [("m1", "drug", 1), ("m1", "drug", 3), ("m2", "drug", 4), ("m3", "drug", 9)]
    timelines = []
    for video_index, (subject, treatment, seconds) in enumerate([*plan, ("m4", "saline", 0)]):
        observation = Observation(
            (Path(f"{video_index}.mp4"),), subject=subject, facts={"Dose": treatment}
        )
        segments = (Segment(observation, "dig", None, 0, seconds),) if seconds else ()
        timelines.append(Timeline(observation, 10, segments, classes={"dig": {"kappa": 0.8}}))
    return timelines


def test_compare_averages_over_subjects():
    rows = fgar.summarise(create_timelines())
    assert [row["total"] for row in average_by_subject(rows)] == [2, 4, 9, 0]
    means = {(row["Dose"], row["measure"]): row for row in fgar.compare(rows, "dose")}
    drug, saline = means["drug", "total"], means["saline", "total"]
    interval = stats.ttest_1samp([2, 4, 9], 0).confidence_interval()
    assert [drug[k] for k in ("subjects", "mean", "low", "high")] == pytest.approx(
        [3, 5, *interval]
    )
    assert (saline["mean"], saline["low"], saline["held_out_kappa"]) == (0, None, 0.8)
    assert means["saline", "mean"]["subjects"] == means["saline", "latency"]["subjects"] == 0
    with pytest.raises(fgar.FgarError, match=r"'sex'.*'Dose'"):
        fgar.compare(rows, "sex")


def test_wide_table_has_a_row_per_observation():
    rows = to_wide(fgar.summarise(create_timelines(), 5))
    assert [(row["subject"], row["dig_total_0"], row["dig_total_5"]) for row in rows[2:]] == [
        ("m2", 4, 0),
        ("m3", 5, 4),
        ("m4", 0, 0),
    ]
