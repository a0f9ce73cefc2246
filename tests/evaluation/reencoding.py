"""Copies of a video that share no bytes with it."""

from tests.video_variants import read_clip, write_clip


def reencode_video(source, path, frame_slice=slice(None)):
    """Write the frames in `frame_slice` at another size and quality, and return `path`."""
    frames, frame_rate = read_clip(source)
    path.parent.mkdir(exist_ok=True)
    return write_clip(path, frames[frame_slice], frame_rate, size=(240, 180), options={"crf": "26"})
