import functools
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from fgar.core.errors import VideoError
from fgar.video import video_file
from fgar.video.decoding import decode_video, probe_video, read_frame_times
from fgar.video.files import find_videos
from tests.video_variants import BROKEN, VARIANTS, write_clip

WIDTH, HEIGHT, FRAME_RATE, FRAME_COUNT = 96, 64, 30, 30
SPEED = 60  # pixels per second


def render_scene(time):
    """Return a textured image with a bright square that moves right along its top."""
    grey = np.random.default_rng(0).integers(20, 80, (HEIGHT, WIDTH), np.uint8)
    left = 8 + round(SPEED * time)
    grey[8:24, left : left + 16] = 240
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    images = [render_scene(index / FRAME_RATE) for index in range(FRAME_COUNT)]
    return write_clip(tmp_path_factory.mktemp("source") / "source.mp4", images, FRAME_RATE)


@pytest.fixture(scope="module")
def get_variant(source):
    return functools.cache(lambda name: VARIANTS[name](source, source.parent))


def list_times_and_pixels(frames):
    return [(frame.time, frame.to_image(WIDTH, HEIGHT, "gray").tobytes()) for frame in frames]


@pytest.mark.slow
@pytest.mark.parametrize("name", VARIANTS)
def test_decoded_frames_have_correct_orientation_and_times(get_variant, name):
    times = []
    for frame in decode_video(get_variant(name)):
        rows, columns = np.nonzero(frame.to_image(WIDTH, HEIGHT, "gray") > 145)
        assert rows.mean() == pytest.approx(15.5, abs=0.7)
        assert columns.mean() == pytest.approx(15.5 + SPEED * frame.time, abs=1.1)
        times.append(frame.time)
    info = probe_video(get_variant(name))
    assert times[0] == 0
    assert times[-1] == pytest.approx(info.duration - 1 / info.frame_rate, abs=0.001)
    assert read_frame_times(get_variant(name)) == times
    assert info.duration == pytest.approx(FRAME_COUNT / FRAME_RATE, abs=0.04)
    assert info.width / info.height == pytest.approx(WIDTH / HEIGHT, abs=0.01)


@pytest.mark.parametrize("name", [name for name in VARIANTS if name != "4k"])
def test_decoding_from_start_time_matches_slice_of_full_decode(get_variant, name):
    all_frames = list_times_and_pixels(decode_video(get_variant(name)))
    for start in (0.2, 0.39, 0.4, 0.77, 0.9, 7):
        expected = [(time, pixels) for time, pixels in all_frames if time >= start]
        assert list_times_and_pixels(decode_video(get_variant(name), start)) == expected


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mpeg4"), ("a.mpg", "mpeg2video")],
)
def test_decoding_from_start_time_skips_earlier_frames(tmp_path, monkeypatch, name, codec):
    images = [render_scene(index % FRAME_RATE / FRAME_RATE) for index in range(20 * FRAME_RATE)]
    path = write_clip(tmp_path / name, images, FRAME_RATE, codec=codec)
    all_frames = list_times_and_pixels(decode_video(path))
    decoded, original = [], video_file.decode_intact_frames

    def record_decoded_frames(*arguments, **options):
        for image in original(*arguments, **options):
            decoded.append(image)
            yield image

    monkeypatch.setattr(video_file, "decode_intact_frames", record_decoded_frames)
    assert list_times_and_pixels(decode_video(path, 19.16)) == all_frames[-25:]
    assert len(decoded) < 4 * FRAME_RATE


def test_colour_frames_are_rgb(tmp_path):
    image = np.full((16, 32, 3), (200, 100, 30), np.uint8)
    pixels = next(decode_video(write_clip(tmp_path / "a.mp4", [image], FRAME_RATE))).to_image(
        8, 4, "rgb24"
    )
    assert pixels.shape == (4, 8, 3)
    assert pixels[0, 0].tolist() == pytest.approx([200, 100, 30], abs=4)


def test_interlaced_frames_are_deinterlaced(get_variant):
    frame = next(decode_video(get_variant("interlaced")))
    square = frame.to_image(WIDTH, HEIGHT, "gray")[10:22].astype(int)
    assert np.abs(np.diff(square[:, 8:10], axis=0)).max() < 25


def rewrite_timestamps(source, path, get_timestamp):
    """Remux a clip without B-frames, with timestamps of `get_timestamp(index)` milliseconds."""
    with av.open(str(source)) as reader, av.open(str(path), "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for index, packet in enumerate(p for p in reader.demux(video=0) if p.size):
            packet.stream, packet.time_base = stream, Fraction(1, 1000)
            packet.pts = packet.dts = get_timestamp(index)
            writer.mux(packet)
    return path


def test_repeated_timestamp_does_not_shift_later_frames(get_variant, tmp_path):
    path = rewrite_timestamps(get_variant("grey"), tmp_path / "a.mkv", lambda n: 40 * (n - (n > 3)))
    assert [f.time for f in decode_video(path)][3:6] == pytest.approx([0.12, 0.12, 0.16], abs=0.001)


def test_constant_timestamps_fall_back_to_frame_rate(get_variant, tmp_path):
    path = rewrite_timestamps(get_variant("grey"), tmp_path / "a.mkv", lambda _: 0)
    rate = probe_video(path).frame_rate
    assert [f.time for f in decode_video(path)] == pytest.approx(
        [n / rate for n in range(FRAME_COUNT)]
    )


def test_frames_hidden_by_edit_list_are_excluded(tmp_path):
    times = [(index - 5) / FRAME_RATE for index in range(FRAME_COUNT)]
    path = write_clip(tmp_path / "a.mp4", [render_scene(0)] * FRAME_COUNT, FRAME_RATE, times=times)
    assert [frame.time for frame in decode_video(path)] == read_frame_times(path) == times[5:]


EXPECTED_CAUSES = {
    "empty": "is empty",
    "text": "cannot be read as video",
    "sound-only": "only audio",
    "playlist": "playlist",
    "oversized": "8200×16, and the limit is 8192",
    "timestamp-jump": r"jump by \+36,000 s",
}


@pytest.mark.parametrize("name", BROKEN)
def test_invalid_file_error_names_path_and_cause(source, tmp_path, name):
    path = BROKEN[name](source, tmp_path)
    with pytest.raises(VideoError, match=EXPECTED_CAUSES.get(name, "truncated|damaged")) as raised:
        list(decode_video(path))
    assert str(path) in str(raised.value)


def test_modified_file_is_probed_again(tmp_path):
    for frame_count in (3, 6):
        path = write_clip(tmp_path / "a.mp4", [render_scene(0)] * frame_count, FRAME_RATE)
        assert probe_video(path).duration == pytest.approx(frame_count / FRAME_RATE)


def test_real_avi_with_packed_and_skipped_frames_decodes_consistently(shared):
    for path in find_videos(shared / "data/ut-interaction/hug"):
        all_frames = [frame.time for frame in decode_video(path)]
        assert read_frame_times(path) == all_frames
        assert [frame.time for frame in decode_video(path, all_frames[-9])] == all_frames[-9:]
