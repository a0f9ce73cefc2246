import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fgar.core.errors import DataError
from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.datasets.elan_export import format_elan_document
from fgar.datasets.export import format_csv, write_table
from fgar.datasets.loading import load_dataset

LABELS = st.sampled_from(["=1+1", "'=1", "-", "@a", "'a", "NA", "007"]) | st.text(
    "aé切'\",;<&=+1", min_size=1, max_size=6
)


@pytest.fixture(scope="module")
def video(tmp_path_factory, make_video):
    return make_video(tmp_path_factory.mktemp("export") / "videos" / "-50%20 é.mp4")


@given(
    labels=st.lists(LABELS, min_size=1, max_size=4, unique=True),
    group=st.none() | LABELS,
    start=st.none() | st.floats(0, 1),
    end=st.none() | st.floats(2, 4),
    split=st.sampled_from([None, "train", "test"]),
    name=st.sampled_from(["a.csv", "videos/a.csv", "out/a.csv", "a/b/c/d/a.csv"]),
)
@example(labels=["a", "b"], group=None, start=0.0, end=None, split=None, name="a.csv")
def test_label_table_round_trips(video, labels, group, start, end, split, name):
    segments = tuple(Segment(video, label, group, start, end, split) for label in labels)
    write_table(segments, video.parents[1] / name)
    assert load_dataset(video.parents[1] / name).segments == segments


def test_label_table_has_relative_paths_and_only_used_columns(video):
    table = video.parents[1] / "out" / "b.csv"
    write_table([Segment(video, "cut", None, 0.5, 2.0)], table)
    assert table.read_text("utf-8-sig").splitlines() == [
        "video,label,start,end",
        "../videos/-50%20 é.mp4,cut,0.5,2.0",
    ]
    write_table([], table)
    assert table.read_text() == "video,label,group,start,end,split\n"


def test_format_csv_escapes_formulas_but_not_numbers():
    rows = [{"=a": "=1+1", "b": -1.5}, {"b": "@x", "c": None}]
    assert format_csv(rows) == "'=a,b,c\r\n'=1+1,-1.5,\r\n,'@x,\r\n"


@given(labels=st.lists(LABELS, min_size=1, max_size=4), group=st.none() | LABELS)
def test_elan_document_round_trips(video, labels, group):
    observation = Observation(video, subject=group)
    segments = tuple(
        Segment(observation, label, group, n, n + 0.125) for n, label in enumerate(labels)
    )
    document = video.parents[1] / "a.eaf"
    document.write_text(format_elan_document(segments), "utf-8")
    assert load_dataset(document).segments == segments


def test_elan_document_requires_one_video(video):
    assert 'TIME_VALUE="4000"' in format_elan_document([Segment(video, "cut")])
    with pytest.raises(DataError, match="one video, not 2"):
        format_elan_document([Segment(video, "cut"), Segment(video.with_stem("b"), "cut")])
