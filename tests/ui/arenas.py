"""Two demo recordings as the arenas of one video, split into two files, with nonzero starts."""

from itertools import takewhile

import numpy as np

from fgar.video.decoding import decode_video, probe_video
from fgar.video.writing import write_video

DURATION_SECONDS = 24
OBSERVATION_TABLE = """observation,video,subject,start,end,crop,treatment
left <b>,first.mp4,ann,4,,"0,0,320,240",=saline
left <b>,second.mp4,ann,4,,"0,0,320,240",=saline
right,first.mp4,bob,6,21,"320,0,320,240",drug
right,second.mp4,bob,6,21,"320,0,320,240",drug
"""


def write_arenas(demo, directory):
    """Write the videos, and return the path of their table of observations."""
    videos = [demo / f"recordings/synthetic_recording_{index}.mp4" for index in (11, 12)]
    pairs = takewhile(
        lambda pair: pair[0].time < DURATION_SECONDS, zip(*map(decode_video, videos), strict=False)
    )
    frames = [
        (pair[0].time, np.hstack([frame.to_image(320, 240, "rgb24") for frame in pair]))
        for pair in pairs
    ]
    directory.mkdir(parents=True, exist_ok=True)
    half_count, frame_rate = len(frames) // 2, probe_video(videos[0]).frame_rate
    write_video(directory / "first.mp4", frames[:half_count], frame_rate)
    write_video(directory / "second.mp4", frames[half_count:], frame_rate)
    (directory / "observations.csv").write_text(OBSERVATION_TABLE)
    return directory / "observations.csv"
