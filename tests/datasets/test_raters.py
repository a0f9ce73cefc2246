"""Several raters' labels of one observation."""

import json
import os
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fgar.core.errors import DataError
from fgar.core.segment import Segment
from fgar.datasets.elan_export import format_elan_document
from fgar.datasets.errors import ChoiceNeededError
from fgar.datasets.loading import load_dataset, load_raters
from tests.datasets.helpers import (
    assert_diagnostics,
)

HEADER = "video,Coder,label,start,end"


@pytest.fixture(scope="module")
def video(tmp_path_factory, make_video):
    return make_video(tmp_path_factory.mktemp("raters") / "v.mp4", seconds=20, rate=2)


@pytest.fixture
def write_lines(video, tmp_path):
    for name in "abc":
        os.link(video, tmp_path / f"{name}.mp4")

    def write_lines(name, *lines):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("\n".join(lines))
        return tmp_path / name

    return write_lines


def list_bouts(dataset):
    return [(s.video.stem, s.label, s.start, s.end) for s in dataset.segments]


def load_bouts_by_rater(path, **options):
    return {rater: list_bouts(dataset) for rater, dataset in load_raters(path, **options).items()}


def format_boris_project(**observations):
    """Return a project as JSON. An observation is (video, subject, times of "dig", *variables)."""
    scored = {
        name: {
            "file": {"1": [f"{video}.mp4"]},
            "events": [[time, subject, "dig", "", ""] for time in times],
            "independent_variables": dict(variables),
        }
        for name, (video, subject, times, *variables) in observations.items()
    }
    ethogram = {"0": {"code": "dig", "type": "State event"}}
    return json.dumps({"behaviors_conf": ethogram, "observations": scored})


@pytest.mark.parametrize(
    ("path", "totals"),
    [
        ("two-raters/boris.csv", {"raterA": (8, 2), "raterB": (12, 0.9)}),
        ("two-raters/sheet.csv", {"A": (8, 2), "B": (12, 0.9)}),
        ("observer-two-coders/data", {"coder A": (7, 4.78), "coder B": (6.9, 0)}),
    ],
)
def test_sample_files_give_expected_totals_for_each_rater(shared, path, totals):
    with pytest.raises(ChoiceNeededError, match="--rater") as raised:
        load_dataset(shared / "cases" / path)
    assert (raised.value.option, raised.value.choices) == ("rater", list(totals))
    first, second = (datasets := load_raters(shared / "cases" / path)).values()
    assert first.observations == second.observations
    for rater, dataset in datasets.items():
        seconds = [
            sum(s.end - s.start for s in dataset.segments if s.label == label)
            for label in ("groom", "rear")
        ]
        assert seconds == pytest.approx(totals[rater])
        assert dataset == load_dataset(shared / "cases" / path, rater=rater)
        assert dataset.problems == ()


@given(
    scored=st.sets(st.tuples(st.sampled_from("xyz"), st.integers(0, 2)), min_size=1),
    order=st.permutations("xyz"),
)
def test_each_observation_takes_the_first_rater_who_scored_it(video, scored, order):
    rows = [(video, f"m{n}", rater, f"by {rater}", 1, 2) for rater, n in sorted(scored)]
    frame = pd.DataFrame(rows, columns=["video", "subject", "rater", "label", "start", "end"])
    order = [rater for rater in order if rater in dict(scored)][:2]
    expected = {f"m{n}": f"by {r}" for r in reversed(order) for n in range(3) if (r, n) in scored}
    segments = load_dataset(frame, rater=order).segments
    assert sorted((s.observation.subject, s.label) for s in segments) == sorted(expected.items())
    assert list(load_raters(frame, rater=order)) == order


def test_raters_of_different_observations_need_no_choice(write_lines):
    table = write_lines(
        "t.csv", HEADER, "a.mp4,Ann,dig,1,2", "a.mp4,ann ,dig,4,5", "b.mp4,Bob,eat,1,2"
    )
    assert len(load_dataset(table).segments) == 3
    dataset = load_dataset(table, rater="ANN")
    assert_diagnostics(
        dataset, warnings=[("other_raters_excluded", "t.csv", "1 observation", "'b.mp4'")]
    )
    assert (dataset.classes, dataset.absent_classes) == (["dig"], ("eat",))
    with pytest.raises(ChoiceNeededError, match="no rater 'Cat'"):
        load_dataset(table, rater="Cat")
    assert list(load_raters(table, columns="rater=")) == [""]
    with pytest.raises(DataError, match="names no raters"):
        load_dataset(table, rater="Ann", columns="rater=")


@pytest.mark.parametrize(
    ("cells", "counts"),
    [
        (["A", "", "B", ""], {"A": 2, "B": 2}),
        (["", "B", "", "B"], {"unnamed": 2, "B": 2}),
        (["1", "2", "2", "1"], {"1": 2, "2": 2}),
    ],
)
def test_blank_and_numeric_rater_cells_give_expected_raters(write_lines, cells, counts):
    rows = (f"a.mp4,{rater},dig,{n},{n}.5" for n, rater in enumerate(cells))
    bouts = load_bouts_by_rater(write_lines("t.csv", HEADER, *rows))
    assert {rater: len(spans) for rater, spans in bouts.items()} == counts


def test_rater_without_bouts_keeps_the_observation(write_lines):
    first, second = load_raters(
        write_lines("t.csv", HEADER, "a.mp4,A,dig,1,2", "a.mp4,B,,,")
    ).values()
    assert (second.segments, second.observations) == ((), first.observations)


def test_per_frame_table_separates_raters(write_lines):
    rows = (f"{n},{rater},{int(n < last)}" for rater, last in ((1, 2), (2, 4)) for n in range(6))
    table = write_lines("a.csv", "frame,scorer,dig", *rows)
    assert load_bouts_by_rater(table) == {"1": [("a", "dig", 0, 1)], "2": [("a", "dig", 0, 2)]}


def test_boris_raters_are_inferred_from_observation_names(write_lines):
    project = format_boris_project(
        m1_ann=("a", "m1", [1, 3], ("Dose", 5), ("Scored on", "Monday")),
        m1_bob=("a", "m1", [2, 4], ("Dose", 5), ("Scored on", "Friday")),
        m2_bob=("b", "m2", [1, 2]),
        m2_ann=("b", "m2", []),
        m3_ann=("c", "m3", [5, 6]),
    )
    ann, bob = (datasets := load_raters(write_lines("p.boris", project))).values()
    assert (list(datasets), len(ann.segments), len(bob.segments)) == (["ann", "bob"], 2, 2)
    assert set(bob.observations) < set(ann.observations)
    assert [(observation.name, observation.facts) for observation in bob.observations] == [
        ("m1", {"Dose": "5"}),
        ("m2", {}),
    ]


def test_boris_observer_variable_names_the_rater(write_lines):
    project = format_boris_project(
        first=("a", "", [1, 2], ("Observer", "Ann")), again=("a", "", [5, 6], ("Observer", "Bob"))
    )
    datasets = load_raters(write_lines("p.boris", project))
    assert list(datasets) == ["Ann", "Bob"]
    for dataset in datasets.values():
        assert (dataset.groups, dataset.observations[0].facts) == (["a"], {})


@pytest.mark.parametrize(
    "observations",
    [
        {"left": ("a", "m1", [1, 3]), "right": ("a", "m2", [2, 4])},
        {"day_m1": ("a", "m1", [1, 3]), "day_m2": ("a", "m2", [])},
        {"x": ("a", "", [1, 3], ("Cage", 1)), "y": ("a", "", [2, 4], ("Cage", 2))},
        {"trial_1": ("a", "m1", [1, 3]), "trial_2": ("a", "m1", [11, 14])},
    ],
)
def test_other_subjects_and_trials_are_not_raters(write_lines, observations):
    (rater, dataset), *_ = load_raters(
        write_lines("p.boris", format_boris_project(**observations))
    ).items()
    assert (rater, [observation.name for observation in dataset.observations]) == (
        "",
        list(observations),
    )


@pytest.mark.parametrize("suffix", ["eaf", "csv", "boris"])
def test_files_in_separate_directories_are_separate_raters(write_lines, tmp_path, suffix):
    for rater, end in ("ann", 3), ("bob", 4):
        texts = {
            "eaf": format_elan_document([Segment(tmp_path / "a.mp4", "dig", None, 1, end)]).replace(
                "fgar", ""
            ),
            "csv": f"video,label,start,end\n../a.mp4,dig,1,{end}",
            "boris": format_boris_project(m1=("a", "", [1, end])),
        }
        write_lines(f"{rater}/scores.{suffix}", texts[suffix])
    assert load_bouts_by_rater(tmp_path) == {
        "ann": [("a", "dig", 1, 3)],
        "bob": [("a", "dig", 1, 4)],
    }


@pytest.mark.parametrize("row", ["eat,2,4", "dig,10,12"])
def test_files_of_other_classes_or_times_are_read_together(write_lines, tmp_path, row):
    write_lines("one.csv", "video,label,start,end", "a.mp4,dig,1,3")
    write_lines("two.csv", "video,label,start,end", f"a.mp4,{row}")
    assert len(load_dataset(tmp_path, use="*.csv").segments) == 2


def test_elan_annotators_are_raters_if_they_share_a_class(write_lines, tmp_path):
    dig = Segment(tmp_path / "a.mp4", "dig", None, 1, 3)
    text = format_elan_document([dig, replace(dig, label="eat", start=2)])
    for tier, rater in ("actions", "ann"), ("actions 2", "bob"):
        text = text.replace(f'TIER_ID="{tier}"', f'TIER_ID="{tier}" ANNOTATOR="{rater}"')
    assert list(load_raters(write_lines("a.eaf", text))) == [""]
    assert list(load_raters(write_lines("a.eaf", text.replace(">eat<", ">dig<")))) == ["ann", "bob"]


def test_label_studio_annotators_are_raters(shared):
    bouts = load_bouts_by_rater(shared / "cases/label-studio-exports/min.json", label_rate=25)
    assert bouts["2"] == [("m1", "groom", 3, 8), ("m1", "rear", 30, 32)]
    assert len(bouts["1"]) == 3


def test_raters_share_the_observation_that_the_table_describes(write_lines):
    write_lines("observations.csv", "observation,video,start,end,dose", "day 1,a.mp4,1,15,5")
    path = write_lines(
        "p.boris", format_boris_project(m1_ann=("a", "m1", [2, 4]), m1_bob=("a", "m1", [3, 5]))
    )
    ann, bob = load_raters(path).values()
    assert ann.observations == bob.observations
    assert [
        (observation.name, observation.span, observation.facts) for observation in ann.observations
    ] == [("day 1", (1, 15), {"dose": "5"})]


def test_constant_rater_column_in_exported_table_is_metadata(write_lines):
    header = "video,observation,observation_start,observation_end,rater,label,start,end"
    first, second = "a.mp4,m1,,,A,dig,1,3", "a.mp4,m1,,,B,dig,2,4"
    assert load_raters(write_lines("t.csv", header, first))[""].observations[0].facts == {
        "rater": "A"
    }
    ann, bob = load_raters(write_lines("t.csv", header, first, second)).values()
    assert (ann.observations, ann.observations[0].facts) == (bob.observations, {})
