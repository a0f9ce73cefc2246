"""The source of labels and their scored intervals are declared, never inferred."""

import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fgar
from fgar import Observation, Segment
from fgar.core.segment import PredictionMetadata, has_timeline_labels
from fgar.core.timeline import Timeline
from fgar.datasets.errors import ChoiceNeededError
from fgar.datasets.export import write_table
from fgar.datasets.training_labels import require_timeline_metadata, select_training_labels
from fgar.labelling import edits
from fgar.labelling.store import LabelStore
from fgar.labelling.table import read_dataset_labels
from fgar.measures.annotations import load_annotations
from tests.support import run_command

BOUTS = [(3, 5), (10, 12), (20, 23), (30, 32), (40, 41), (50, 52)]
EDITS = st.tuples(
    st.sampled_from(["mark", "sample", "accept", "reject", "finish", "partial", "remove", "undo"]),
    st.integers(0, 1),
    st.sampled_from(["groom", "rear", "no action"]),
    st.integers(0, 11),
)


@pytest.fixture(scope="module")
def observations(tmp_path_factory, make_video):
    directory = tmp_path_factory.mktemp("videos")
    return [Observation(make_video(directory / f"{name}.mp4", 60, 2)) for name in "ab"]


@pytest.fixture
def write_rows(tmp_path, observations):
    """Return a function that writes a table whose rows all have the first observation."""

    def write_file(header, rows, name="labels.csv"):
        lines = [f"video,{header}", *(f"{observations[0].video},{row}" for row in rows)]
        (tmp_path / name).write_text("\n".join(lines))
        return tmp_path / name

    return write_file


@pytest.fixture
def bout_table(write_rows):
    return write_rows("label,start,end", [f"rear,{start},{end}" for start, end in BOUTS])


def get_measures(source, label, *names):
    return [
        [row[name] for name in names] for row in fgar.summarise(source) if row["label"] == label
    ]


def create_timeline(observation, **fields):
    bouts = [
        Segment(
            observation,
            "groom",
            start=start,
            end=start + 3,
            prediction=PredictionMetadata(0.9, False),
        )
        for start in (2, 20, 40)
    ]
    return Timeline(observation, 60.0, tuple(bouts), classes={"groom": {}}, **fields)


def apply_edit(store, edit_type, segment):
    if edit_type == "undo":
        store.undo()
        return
    create_change = {
        "mark": lambda: edits.mark_bout(store.labels, segment),
        "sample": lambda: edits.assign_labels(store.labels, [segment], "random"),
        "accept": lambda: edits.accept_prediction(store.rows, segment, []),
        "reject": lambda: edits.Change("Reject", [edits.create_removal_marker(segment)]),
        "finish": lambda: edits.declare_coverage([segment.observation], True),
        "partial": lambda: edits.declare_coverage([segment.observation], False),
        "remove": lambda: edits.Change("Remove", removed=store.labels[:1]),
    }
    store.apply_change(create_change[edit_type]())


def test_bouts_with_integer_times_are_not_samples(bout_table, observations, tmp_path):
    dataset = fgar.load_dataset(bout_table)
    store = LabelStore(tmp_path / "store", observations[0].video.parent, observations)
    store.apply_change(edits.import_labels([], read_dataset_labels(dataset)))
    for source in dataset, store.export_path:
        assert get_measures(source, "rear", "count", "share") == [[6, 0.2]]


def test_invalid_row_in_a_finished_recording_is_not_a_gap(write_rows):
    rows = ["rear,3,5,", "rear,1O,12,", ",,,finished"]
    dataset = select_training_labels(write_rows("label,start,end,origin", rows))
    assert [segment.label for segment in dataset.segments] == ["rear"]
    assert [diagnostic.code for diagnostic in dataset.problems] == [
        "invalid_row",
        "coverage_withdrawn",
    ]


@pytest.mark.parametrize(
    ("invalid_row", "expected"),
    [("rear,1O,12,", ["b"]), ("rear,12,10,", ["b"]), ("rear,10,12,,surplus", [])],
    ids=["unreadable time", "end before start", "unknown recording"],
)
def test_invalid_row_withdraws_only_its_recording(tmp_path, observations, invalid_row, expected):
    rows = [
        f"{observation.video},{row}"
        for observation in observations
        for row in ("rear,3,5,", ",,,finished")
    ]
    lines = ["video,label,start,end,origin", *rows, f"{observations[0].video},{invalid_row}"]
    (table := tmp_path / "labels.csv").write_text("\n".join(lines))
    intervals = fgar.load_dataset(table).scored.intervals
    assert [observation.video.stem for observation, spans in intervals.items() if spans] == expected


def test_invalid_row_leaves_other_trials_of_its_video_finished(tmp_path, observations):
    trials = [replace(observations[0], name=f"t{n}", start=30 * n, end=30 * n + 30) for n in (0, 1)]
    rows = ["t0,rear,3,5,", "t0,rear,1O,12,", "t0,,,,finished", "t1,rear,33,35,", "t1,,,,finished"]
    (table := tmp_path / "labels.csv").write_text(
        "\n".join(["observation,label,start,end,origin", *rows])
    )
    intervals = fgar.load_dataset(table, observations=trials).scored.intervals
    assert {observation.id: spans for observation, spans in intervals.items()} == {
        "t0": [],
        "t1": [[30, 60]],
    }


def test_unpaired_boris_event_leaves_other_observations_exhaustive(tmp_path, observations):
    events = ["3,START", "5,STOP"]
    rows = [
        f"{observation.video.stem},{observation.video},,rear,{event}"
        for observation in observations
        for event in events
    ]
    header = "Observation id,Media file path,Subject,Behavior,Time,Status"
    lines = [header, *rows, f"a,{observations[0].video},,rear,9,START"]
    (table := tmp_path / "boris.csv").write_text("\n".join(lines))
    dataset = fgar.load_dataset(table)
    assert (dataset.format, [observation.id for observation in dataset.scored.intervals]) == (
        "BORIS",
        ["b"],
    )


def test_table_with_origins_but_no_labels_is_rejected(write_rows):
    with pytest.raises(ChoiceNeededError, match="does not find the labels"):
        fgar.load_dataset(write_rows("start,end,origin", [",,finished"]))


def test_declared_samples_give_fractions_but_no_counts(write_rows):
    rows = ["rear,0,2,sampled", "walk,10,12,random", "walk,20,22,suggested", "walk,30,32,search"]
    table = write_rows("label,start,end,origin", rows)
    assert get_measures(table, "rear", "count", "share", "unseen") == [[None, 0.25, 52]]
    require_timeline_metadata(fgar.load_dataset(table))


def test_partial_labels_give_no_measures(bout_table):
    dataset = fgar.load_dataset(bout_table, partial=True)
    measures = get_measures(dataset, "rear", "count", "total", "share", "confirmed", "unseen")
    assert measures == [[None, None, None, 12, 48]]


def test_finished_interval_limits_the_scored_time(write_rows):
    table = write_rows("label,start,end,origin", ["rear,3,5,", "rear,10,14,", ",0,30,finished"])
    assert get_measures(table, "rear", "count", "share", "unseen") == [[2, 0.2, 30]]
    gaps = [s.span for s in fgar.load_dataset(table).segments if s.label == "no action"]
    assert gaps == [(0, 3), (5, 10), (14, 30)]


def test_accepted_prediction_does_not_finish_its_recording(observations, tmp_path):
    marked, predicted = observations
    store = LabelStore(tmp_path / "store", marked.video.parent, observations)
    store.apply_change(edits.mark_bout([], Segment(marked, "groom", start=3, end=5.5)))
    store.apply_change(edits.declare_coverage([marked], is_exhaustive=True))
    timeline = create_timeline(predicted)
    store.apply_change(edits.accept_prediction(store.rows, timeline.segments[0], []))
    for no_action in False, True:
        dataset = select_training_labels(fgar.load_dataset(store.export_path, no_action=no_action))
        require_timeline_metadata(dataset)
        assert [s.label for s in dataset.segments if s.observation == predicted] == ["groom"]
        assert dataset.classes == ["groom", "no action"]
    assert get_measures(fgar.corrected(timeline, store.export_path), "groom", "count") == [[3]]


@pytest.mark.parametrize("confidence", ["high", "0.8", "1", "3"])
def test_rater_confidence_column_does_not_mark_predictions(write_rows, confidence):
    table = write_rows("label,start,end,confidence", [f"rear,3,5.5,{confidence}", "dig,9,14,"])
    assert get_measures(table, "rear", "confirmed") == [[2.5]]
    assert len(select_training_labels(table).segments) == 2
    with pytest.raises(fgar.FgarError):
        fgar.write_timelines([], table)


@pytest.mark.parametrize("name", ["bouts.csv", "bouts.eaf"])
def test_unconfirmed_predictions_are_used_only_on_request(observations, tmp_path, name):
    fgar.write_timelines([create_timeline(observations[0])], path := tmp_path / name)
    dataset = fgar.load_dataset(path)
    write_table(dataset.segments, tmp_path / "copy.csv")
    for source in path, dataset.to_frame(), dataset.segments, tmp_path / "copy.csv":
        with pytest.raises(fgar.FgarError, match="--trust-predictions"):
            fgar.Recognizer(workspace=tmp_path).fit(source)
    trusted = select_training_labels(fgar.load_dataset(path, trust_predictions=True))
    assert (len(trusted.segments), len(trusted.problems)) == (3, 1)


def test_only_confirmed_rows_are_training_labels(write_rows):
    rows = ["groom,2,5,0.9,False", "groom,20,23,,", "rear,40,43,0.6,True", "rear,42,45,,"]
    dataset = select_training_labels(write_rows("label,start,end,confidence,unfamiliar", rows))
    assert [(s.label, s.span) for s in dataset.segments] == [
        ("groom", (20, 23)),
        ("rear", (42, 45)),
    ]
    require_timeline_metadata(dataset)
    assert select_training_labels(dataset) == dataset


def test_agreement_excludes_training_recordings(observations, tmp_path):
    trained, held_out = observations
    timelines = [create_timeline(trained, is_in_training=True), create_timeline(held_out)]
    fgar.write_timelines(timelines, predictions := tmp_path / "bouts.csv")
    labels = [Segment(observation, "groom", start=2, end=5) for observation in observations]
    (row,) = fgar.agree(labels, predictions)
    assert (row["observations"], row["in_training"]) == (1, False)
    (row,) = fgar.agree(labels[:1], predictions)
    assert (row["observations"], row["in_training"]) == (1, True)


@pytest.mark.parametrize("command", [["train"], ["evaluate", "--timeline"]])
def test_timeline_training_requires_declared_gaps(bout_table, tmp_path, command):
    result = run_command(*command, bout_table, cwd=tmp_path)
    assert result.returncode == 2
    assert {"--no-action", "--partial"} <= set(result.stderr.split())


@pytest.mark.parametrize(
    ("options", "classes"),
    [({"partial": True}, ["rear"]), ({"no_action": True}, ["no action", "rear"])],
)
def test_option_declares_the_gaps(bout_table, options, classes):
    dataset = select_training_labels(fgar.load_dataset(bout_table, **options))
    require_timeline_metadata(dataset)
    assert dataset.classes == classes


def test_boris_gaps_are_learned_as_no_action(observations, tmp_path):
    events = [[time, "", "rear", ""] for bout in BOUTS for time in bout]
    events += [[55, "", "dig", ""], [57, "", "dig", ""]]
    ethogram = {name: {"code": name, "type": "State event"} for name in ("rear", "dig")}
    observation = {"file": {"1": [str(observations[0].video)]}, "events": events}
    project = {"behaviors_conf": ethogram, "observations": {"m1": observation}}
    (path := tmp_path / "scored.boris").write_text(json.dumps(project))

    def sum_no_action(dataset):
        segments = select_training_labels(dataset).segments
        return sum(s.end - s.start for s in segments if s.label == "no action")

    dataset = fgar.load_dataset(path)
    require_timeline_metadata(dataset)
    assert (dataset.classes, sum_no_action(dataset)) == (["dig", "rear"], 46)
    assert sum_no_action(fgar.load_dataset(path, drop=("dig",))) == 46
    assert sum_no_action(fgar.load_dataset(path, partial=True)) == 0
    assert sum_no_action(dataset.subset(classes=["rear"])) == 0


def test_dropped_labels_are_neither_gaps_nor_unscored(write_rows):
    table = write_rows("label,start,end", ["rear,0,10", "walk,10,40", "rear,40,60"])
    for dataset in (
        fgar.load_dataset(table, drop=("walk",)),
        fgar.load_dataset(table).subset([0, 2]),
    ):
        require_timeline_metadata(dataset)
        assert get_measures(dataset, "rear", "count", "share") == [[2, 0.5]]


def test_written_markers_exclude_dropped_labels(write_rows, tmp_path):
    table = write_rows("label,start,end,origin", ["rear,0,10,", "walk,20,40,", ",,,finished"])
    dataset = fgar.load_dataset(table, drop=("walk",))
    write_table(dataset.segments[:1], tmp_path / "copy.csv", dataset.scored.to_markers())
    assert fgar.load_dataset(tmp_path / "copy.csv").segments == dataset.segments
    assert [segment.span for segment in dataset.segments] == [(0, 10), (10, 20), (40, 60)]


def test_per_frame_table_is_exhaustive_over_its_frames(write_rows):
    rows = [f"{frame},{int(10 <= frame < 20)}" for frame in range(60)]
    dataset = select_training_labels(write_rows("frame,rear", rows))
    assert [(s.label, s.span) for s in sorted(dataset.segments, key=lambda s: s.span)] == [
        ("no action", (0, 5)),
        ("rear", (5, 10)),
        ("no action", (10, 30)),
    ]


@pytest.mark.parametrize(("bout_count", "expected"), [(4, True), (1, False)])
def test_recording_among_clips_gives_timeline_labels(
    observations, tmp_path, make_video, bout_count, expected
):
    clips = [Segment(make_video(tmp_path / f"{n}.mp4", 2), "ab"[n % 2]) for n in range(5)]
    bouts = [Segment(observations[0], "a", start=a, end=b) for a, b in BOUTS[:bout_count]]
    assert has_timeline_labels(fgar.load_dataset(clips + bouts).segments) == expected


def test_tables_and_timelines_require_a_frame_rate(tmp_path, make_video):
    video = make_video(tmp_path / "a.mjpeg", 12, codec="mjpeg", pixel_format="yuvj420p")
    bouts = [Segment(video, "rear", start=start, end=start + 1) for start in (0, 2)]
    for consumer in fgar.summarise, require_timeline_metadata:
        with pytest.raises(ChoiceNeededError) as error:
            consumer(fgar.load_dataset(bouts, partial=True))
        assert error.value.option == "true_rate"
    dataset = fgar.load_dataset(bouts, true_rate=10)
    assert get_measures(dataset, "rear", "share") == [[pytest.approx(2 / 12, abs=1e-6)]]


def test_write_timelines_backs_up_the_file_that_it_replaces(observations, tmp_path):
    (path := tmp_path / "bouts.csv").write_text("my corrections")
    assert (
        fgar.write_timelines([create_timeline(observations[0])], path).read_text()
        == "my corrections"
    )
    assert fgar.write_timelines([create_timeline(observations[0])], path) is None


@settings(max_examples=30)
@given(st.lists(EDITS, max_size=8))
def test_export_copy_and_database_have_the_same_meaning(observations, edit_sequence):
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name).resolve()
        store = LabelStore(directory / "store", observations[0].video.parent, observations)
        apply_edit(store, "mark", Segment(observations[0], "groom", start=58, end=59))
        for edit_type, index, label, slot in edit_sequence:
            segment = Segment(observations[index], label, start=4.5 * slot, end=4.5 * slot + 6)
            apply_edit(store, edit_type, segment)
        if not store.rows:
            return
        assert store.exporter.preview_import().is_empty
        (directory / "elsewhere").mkdir()
        copy = shutil.copy(store.export_path, directory / "elsewhere" / "copy.csv")
        expected = load_annotations(store.export_path), fgar.summarise(store.export_path)
        store.export_path.unlink()
        for source in Path(copy), store.export_path:
            assert (load_annotations(source), fgar.summarise(source)) == expected
