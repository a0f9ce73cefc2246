import av
import pytest
from PIL import Image

from fgar.datasets.elan_export import format_elan_document
from fgar.datasets.export import write_table
from fgar.datasets.loading import load_dataset
from fgar.video.decoding import decode_video
from tests.datasets.helpers import (
    assert_diagnostics,
)

BORIS_HEADER = (
    "Observation id,Source,Media duration (s),FPS,Subject,Behavior,Behavior type,Start,Stop"
)


@pytest.fixture
def frames(tmp_path):
    """Write an image sequence of 100 frames, in which each frame's brightness is its index."""
    (tmp_path / "trial").mkdir()
    for index in range(100):
        Image.new("L", (8, 8), index).save(tmp_path / "trial" / f"{index}.png")


def read_first_frame_index(segment):
    return next(decode_video(segment.observation, segment.start)).to_image(1, 1, "gray").item()


@pytest.mark.usefixtures("frames")
def test_true_rate_comes_from_option_then_labels_then_default(load_temporary_table, tmp_path):
    table = ["video,label,start,end", "trial,dig,0.2,0.4"]
    assert_diagnostics(
        load_temporary_table(*table),
        warnings=[("frame_rate_assumed", None, "30 frames", "--true-rate")],
    )
    declared = load_temporary_table(*table, true_rate=200)
    assert (read_first_frame_index(declared.segments[0]), declared.problems) == (40, ())
    write_table(declared.segments, tmp_path / "copy.csv")
    assert load_dataset(tmp_path / "copy.csv").segments == declared.segments

    events = [BORIS_HEADER, "o,player #1:trial,10,10,,dig,STATE,6,8"]
    assert read_first_frame_index(load_temporary_table(*events).segments[0]) == 60
    (slowed,) = load_temporary_table(*events, true_rate=200).segments
    assert (read_first_frame_index(slowed), slowed.span) == (60, (0.3, 0.4))


def test_player_clock_starts_with_the_audio_stream(load_temporary_table, tmp_path, make_video):
    video = make_video(
        tmp_path / "take[1] #2 50%.mkv", times=[1.5 + n / 10 for n in range(40)], sound=6
    )
    with av.open(str(video)) as file:
        start_offset = 1.5 - file.start_time / av.time_base
    (segment,) = load_temporary_table(
        BORIS_HEADER, f"o,player #1:{video.name},6,10,,dig,STATE,2,3"
    ).segments
    assert segment.span == pytest.approx((2 - start_offset, 3 - start_offset), abs=0.15)
    assert start_offset >= 1.5
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a.eaf").write_text(text := format_elan_document([segment], tmp_path / "out"))
    assert 'TIME_VALUE="2000"' in text
    assert 'RELATIVE_MEDIA_URL="../take[1] #2 50%.mkv"' in text
    assert '/take[1] #2 50%.mkv" MIME_TYPE' in text
    assert load_dataset(tmp_path / "out/a.eaf").segments[0].span == pytest.approx(segment.span)
