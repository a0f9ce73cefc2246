"""Unusual video files, as scientific cameras and recorders write them."""

import av
import cv2
import numpy as np
import pytest

from fgar import Observation
from fgar.core.errors import VideoError
from fgar.video.decoding import decode_video, probe_video, read_frame_times
from fgar.video.sequence import open_source
from tests.support import write_moving_texture_video
from tests.video_variants import read_clip, write_clip

RAMP = np.tile(np.arange(0, 256, 8, dtype=np.uint8), (16, 1))


def read_grey_images(path):
    return [frame.to_image(32, 16, "gray").astype(int) for frame in decode_video(path)]


def test_ten_bit_values_in_sixteen_bit_video_are_rescaled(tmp_path):
    with av.open(str(path := tmp_path / "a.mkv"), "w") as file:
        stream = file.add_stream("ffv1", 10, width=32, height=16, pix_fmt="gray16le")
        for _ in range(3):
            file.mux(
                stream.encode(av.VideoFrame.from_ndarray(RAMP.astype(np.uint16) * 4, "gray16le"))
            )
        file.mux(stream.encode())
    assert (read_grey_images(path)[-1] == RAMP).all()


def test_mjpeg_stream_has_no_header_rate(tmp_path):
    (path := tmp_path / "a.mjpeg").write_bytes(cv2.imencode(".jpg", RAMP)[1].tobytes() * 20)
    observation, expected_times = Observation(path, true_rate=5), [n / 5 for n in range(20)]
    assert not probe_video(path).has_header_rate
    assert probe_video(observation).duration == 4
    assert read_frame_times(observation) == expected_times
    assert [frame.time for frame in decode_video(observation)] == expected_times


def test_non_utf8_metadata_is_accepted(tmp_path):
    def set_title(stream):
        stream.metadata["title"] = stream.container.metadata["title"] = "caf~~"

    path = write_clip(tmp_path / "a.mkv", [np.dstack([RAMP] * 3)] * 3, 10, prepare=set_title)
    path.write_bytes(path.read_bytes().replace(b"caf~~", b"caf\xe9\xe9"))
    assert len(read_grey_images(path)) == 3


@pytest.fixture(scope="module")
def moving_images(tmp_path_factory):
    return read_clip(
        write_moving_texture_video(tmp_path_factory.mktemp("texture") / "a.mp4", seconds=2, rate=30)
    )[0]


def test_only_the_last_frame_may_be_truncated(tmp_path, moving_images):
    intact = write_clip(tmp_path / "intact.mts", moving_images, 30, options={"bf": "0"})
    with av.open(str(intact)) as file:
        key_frame_offset = [packet.pos for packet in file.demux(video=0) if packet.is_keyframe][3]
    content = intact.read_bytes()
    (truncated := tmp_path / "truncated.mts").write_bytes(content[: key_frame_offset + 5 * 192])
    assert len(read_grey_images(truncated)) == 36
    assert probe_video(truncated).is_last_frame_truncated
    assert not probe_video(intact).is_last_frame_truncated
    (damaged := tmp_path / "damaged.mts").write_bytes(
        content[: key_frame_offset + 960] + content[key_frame_offset + 2880 :]
    )
    with pytest.raises(VideoError, match=r"damaged at 1\.[12] s"):
        read_grey_images(damaged)


def test_seeking_in_old_x264_video_lands_on_a_key_frame(shared):
    video = shared / "data/mouse/other-lab.mp4"
    time, _ = next(open_source(video).iter_timed_frames(13.0))
    assert 12 < time < 13
    sequential_frame = next(frame for frame in decode_video(video) if frame.time >= 13)
    images = (
        frame.to_image(640, 480, "gray")
        for frame in (sequential_frame, next(decode_video(video, 13.0)))
    )
    assert np.array_equal(*images)
