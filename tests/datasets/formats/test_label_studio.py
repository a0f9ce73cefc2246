import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fgar.datasets.errors import ChoiceNeededError
from fgar.datasets.loading import load_dataset
from tests.datasets.helpers import (
    assert_diagnostics,
    list_spans,
)

UPLOAD = "/data/upload/3/0a1b2c3d-my%20clip.mp4"


@pytest.fixture(scope="module")
def load_tasks(tmp_path_factory, make_video):
    directory = tmp_path_factory.mktemp("studio")
    make_video(directory / "my clip.mp4")

    def load_tasks(*tasks, **options):
        (directory / "export.json").write_text(json.dumps(tasks))
        return load_dataset(directory / "export.json", **options)

    return load_tasks


def create_region(label, start, end):
    return {"ranges": [{"start": start, "end": end}], "timelinelabels": [label]}


def create_annotation(*regions, **fields):
    results = [{"type": "timelinelabels", "value": value} for value in regions]
    return {"result": [{"type": "choices", "value": {}}, *results], **fields}


def create_task(*annotations, address=UPLOAD):
    return {"id": 7, "data": {"title": "x", "clip": address}, "annotations": annotations}


def test_missing_label_rate_requires_a_choice(load_tasks):
    with pytest.raises(ChoiceNeededError, match="--label-rate") as raised:
        load_tasks(create_task(create_annotation(create_region("cut", 1, 24))))
    assert (raised.value.option, raised.value.choices) == ("label_rate", [])


@given(
    first=st.integers(1, 40),
    length=st.integers(1, 40),
    rate=st.sampled_from([24, 29.97, 60]),
    address=st.sampled_from(
        [UPLOAD, "/data/local-files/?d=lab/my%20clip.mp4", "s3://bucket/my clip.mp4?key=1"]
    ),
)
def test_frame_ranges_use_the_label_rate(load_tasks, first, length, rate, address):
    value = create_region("cut", first, first + length - 1)
    expected = [("my clip.mp4", "cut", (first - 1) / rate, (first - 1 + length) / rate)]
    for task in (
        create_task(create_annotation(value), address=address),
        {"video": address, "acts": [value]},
    ):
        dataset = load_tasks(task, label_rate=rate)
        assert (list_spans(dataset), dataset.problems) == (expected, ())


def test_latest_finished_annotation_is_used(load_tasks):
    annotations = [
        create_annotation(
            create_region("new", 1, 10), create_region("open", 11, None), updated_at="2024-02"
        ),
        create_annotation(create_region("old", 1, 10), updated_at="2024-01"),
        create_annotation(
            create_region("cancelled", 1, 10), updated_at="2024-03", was_cancelled=True
        ),
    ]
    dataset = load_tasks(create_task(*annotations), create_task(), label_rate=10)
    assert list_spans(dataset) == [("my clip.mp4", "new", 0, 1)]
    warnings = [
        ("superseded_annotations", "export.json, task 7", "2 annotations", "the latest"),
        ("unlabelled_tasks", "export.json", "1 task"),
    ]
    assert_diagnostics(
        dataset, [("invalid_row", "export.json, task 7, region 2", "the end")], warnings
    )


@given(
    st.recursive(
        st.sampled_from([None, 1, "a.mp4", "timelinelabels"]),
        lambda inner: (
            st.lists(inner, max_size=2)
            | st.dictionaries(
                st.sampled_from(["data", "annotations", "result", "ranges", "video", "start"]),
                inner,
            )
        ),
    )
)
def test_malformed_json_structure_raises_no_exception(load_tasks, value):
    tasks = [
        value,
        create_task(value),
        create_task(create_annotation(value)),
        create_task(create_annotation(create_region("cut", 1, 10))),
    ]
    assert load_tasks(*tasks, label_rate=10).classes == ["cut"]


def test_real_export_gives_expected_spans(shared):
    path = shared / "formats/label-studio/test_timeline_labels_1.json"
    assert list_spans(load_dataset(path, label_rate=25)) == [
        ("opossum_snow_short.mp4", "Car", 0, 0.4),
        ("opossum_snow_short.mp4", "croquet_ball", 0.16, 0.6),
    ]
