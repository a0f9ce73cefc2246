"""Write H.264 video that any browser can play."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av

from fgar.core.arrays import Image
from fgar.runtime.atomic import write_atomically

ENCODER_OPTIONS = {"preset": "superfast", "crf": "21", "bf": "0"}
_TIME_BASE = Fraction(1, 1000)


def write_video(
    path: Path, frames: Iterable[tuple[float, Image]], frame_rate: float, thread_count: int = 1
) -> None:
    """Write (seconds, RGB image) pairs as an MP4 file that starts at time 0.

    The images' width and height must be even. `thread_count` changes the file's bytes, but makes no
    visible difference.
    """
    with (
        write_atomically(path, is_disposable=True) as temporary_path,
        av.open(
            f"file:{temporary_path}", "w", format="mp4", options={"movflags": "faststart"}
        ) as container,
    ):
        stream = container.add_stream("libx264", Fraction(frame_rate).limit_denominator(1001))
        encoder = stream.codec_context
        encoder.options, encoder.time_base = dict(ENCODER_OPTIONS), _TIME_BASE
        encoder.thread_type, encoder.thread_count = "FRAME", thread_count
        start_time, timestamp = 0.0, -1
        for time, image in frames:
            if timestamp < 0:
                start_time, (encoder.height, encoder.width) = time, image.shape[:2]
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts = timestamp = max(round((time - start_time) / _TIME_BASE), timestamp + 1)
            frame.time_base = _TIME_BASE
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
