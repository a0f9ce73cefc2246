"""Re-encode a clip as cameras and programs do (`VARIANTS`), or into an invalid file (`BROKEN`).

Each writer takes the source clip and an output directory, and returns the path that it wrote.
"""

import struct
from fractions import Fraction
from functools import partial

import av
import cv2
import numpy as np

FINE_TIME_BASE = Fraction(1, 60_000)
CODEC_OPTIONS = {
    "libx264": {"crf": "16", "preset": "ultrafast", "bf": "2", "g": "12"},
    "libx265": {"crf": "16", "preset": "ultrafast", "x265-params": "log-level=none:keyint=12"},
    "libvpx-vp9": {"crf": "16", "b": "0", "deadline": "realtime", "cpu-used": "8", "g": "12"},
    "mpeg4": {"qmin": "2", "qmax": "2", "bf": "2", "g": "12"},
    "mpeg2video": {"qmin": "2", "qmax": "2", "bf": "2", "g": "12"},
    "mjpeg": {"qmin": "2", "qmax": "2"},
}


def read_clip(source):
    """Return a clip's RGB images, cropped to even dimensions, and its frame rate."""
    with av.open(str(source)) as container:
        stream = container.streams.video[0]
        images = [frame.to_ndarray(format="rgb24") for frame in container.decode(stream)]
        height, width = stream.codec_context.height // 2 * 2, stream.codec_context.width // 2 * 2
        rate = Fraction(float(stream.average_rate)).limit_denominator(1001)
        return [image[:height, :width] for image in images], rate


def write_clip(
    path,
    images,
    rate,
    *,
    codec="libx264",
    pixel_format="yuv420p",
    size=None,
    times=None,
    prepare=None,
    options=None,
    muxer_options=None,
    sound=0,
):
    """Encode RGB images. `prepare` may alter the stream; `sound` is seconds of silence."""
    with av.open(str(path), "w", options=muxer_options) as container:
        settings = CODEC_OPTIONS.get(codec, {}) | (options or {})
        stream = container.add_stream(codec, rate, settings)
        stream.codec_context.width, stream.codec_context.height = size or images[0].shape[1::-1]
        stream.codec_context.pix_fmt, stream.codec_context.thread_count = pixel_format, 1
        time_base = 1 / Fraction(rate) if times is None else FINE_TIME_BASE
        stream.codec_context.time_base = time_base
        if prepare:
            prepare(stream)
        if sound:
            _add_silence(container, sound)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts = index if times is None else round(times[index] / time_base)
            frame.time_base = time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def _add_silence(container, seconds):
    stream = container.add_stream("aac", 8000, layout="mono")
    samples = np.zeros((1, round(8000 * seconds)), np.float32)
    frame = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
    frame.sample_rate, frame.pts = 8000, 0
    container.mux(stream.encode(frame) + stream.encode())


def _create_writer(name, **settings):
    return lambda source, directory: write_clip(directory / name, *read_clip(source), **settings)


def _write_rotated(degrees, source, directory):
    images, rate = read_clip(source)
    stored_images = [np.rot90(image, -degrees // 90) for image in images]
    path = directory / f"rotated {degrees}.mp4"
    return write_clip(path, stored_images, rate, prepare=lambda s: s.set_display_rotation(degrees))


def _write_mirrored(source, directory):
    images, rate = read_clip(source)
    stored_images = [image[:, ::-1] for image in images]
    path = directory / "mirrored.mp4"
    return write_clip(
        path, stored_images, rate, prepare=lambda s: s.set_display_rotation(0, hflip=True)
    )


def _set_hdr_metadata(stream):
    stream.codec_context.color_primaries, stream.codec_context.color_trc = 9, 18


def _write_interlaced(source, directory):
    images, rate = read_clip(source)
    interlaced_images = [image.copy() for image in images]
    for image, next_image in zip(interlaced_images, images[1:], strict=False):
        image[1::2] = cv2.addWeighted(image, 0.5, next_image, 0.5, 0)[1::2]
    options = {"flags": "+ildct+ilme", "x264-params": "tff=1"}
    return write_clip(directory / "interlaced.mp4", interlaced_images, rate, options=options)


def _write_odd_size(source, directory):
    images, rate = read_clip(source)
    height, width, _ = images[0].shape
    size = (width + 1, height + 1)
    return write_clip(directory / "odd.mp4", images, rate, size=size, pixel_format="yuv444p")


def _write_anamorphic(source, directory):
    images, rate = read_clip(source)
    height, width, _ = images[0].shape
    stored_width = width // 3 * 2

    def set_aspect_ratio(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(width, stored_width)

    path = directory / "anamorphic.mp4"
    return write_clip(path, images, rate, size=(stored_width, height), prepare=set_aspect_ratio)


def _write_4k(source, directory):
    images, rate = read_clip(source)
    height, width, _ = images[0].shape
    size = (round(2160 * width / height / 2) * 2, 2160)
    return write_clip(directory / "4k.mp4", images, rate, size=size, options={"bf": "0"})


def _resample_clip(source, compute_times):
    """Resample the clip at `compute_times(duration, rate)`, interpolating between frames."""
    images, rate = read_clip(source)
    times = compute_times(len(images) / rate, rate)
    blends = []
    for time in times:
        index, fraction = divmod(time * rate, 1)
        first, second = images[index], images[min(index + 1, len(images) - 1)]
        blends.append(cv2.addWeighted(first, float(1 - fraction), second, float(fraction), 0))
    return blends, times, rate


def _write_at_rate(rate, source, directory):
    images, _, _ = _resample_clip(source, lambda end, _: [n / rate for n in range(int(end * rate))])
    return write_clip(directory / f"{float(rate):.0f} fps.mp4", images, rate)


def _write_variable_rate(source, directory):
    def compute_uneven_times(end, rate):
        indices = range(int(end * rate))
        return [n / rate for n in indices if n < len(indices) // 2 or n % 2 or n == indices[-1]]

    images, times, rate = _resample_clip(source, compute_uneven_times)
    return write_clip(directory / "variable rate.mp4", images, rate, times=times)


def _write_late_start(name, source, directory):
    images, rate = read_clip(source)
    times = [100 + index / rate for index in range(len(images))]
    return write_clip(directory / name, images, rate, times=times)


def _write_wrong_frame_count(factor, source, directory):
    images, rate = read_clip(source)
    path = write_clip(directory / f"count times {factor}.avi", images, rate, codec="mpeg4")
    content = bytearray(path.read_bytes())
    for header, offset in ((b"avih", 24), (b"strh", 40)):
        struct.pack_into("<I", content, content.index(header) + offset, int(len(images) * factor))
    path.write_bytes(content)
    return path


def _write_frame_directory(source, directory):
    images, _, _ = _resample_clip(
        source, lambda end, _: [Fraction(n, 30) for n in range(int(end * 30))]
    )
    frames = directory / "frames"
    frames.mkdir()
    for index, image in enumerate(images):
        cv2.imwrite(str(frames / f"{index}.jpg"), image[..., ::-1])
    for name in (".DS_Store", "._0.jpg", "Thumbs.db"):
        (frames / name).write_bytes(b"\0")
    return frames


VARIANTS = {
    "rotated-90": partial(_write_rotated, 90),
    "rotated-180": partial(_write_rotated, 180),
    "rotated-270": partial(_write_rotated, 270),
    "mirrored": _write_mirrored,
    "10-bit": _create_writer("10-bit.mp4", pixel_format="yuv420p10le"),
    "10-bit-hevc": _create_writer(
        "hdr.mov", codec="libx265", pixel_format="yuv420p10le", prepare=_set_hdr_metadata
    ),
    "interlaced": _write_interlaced,
    "odd-size": _write_odd_size,
    "non-square-pixels": _write_anamorphic,
    "grey": _create_writer("grey.mkv", codec="ffv1", pixel_format="gray"),
    "4k": _write_4k,
    "mp4": _create_writer("clip.mp4"),
    "open-gop": _create_writer("open gop.mp4", options={"x264-params": "open-gop=1"}),
    "mov": _create_writer("clip.mov"),
    "avi": _create_writer("clip.avi", codec="mpeg4"),
    "avi-h264": _create_writer("h264.avi"),
    "avi-mjpeg": _create_writer("mjpeg.avi", codec="mjpeg", pixel_format="yuvj420p"),
    "mpg": _create_writer("clip.mpg", codec="mpeg2video"),
    "mts": _create_writer("clip.mts"),
    "mkv": _create_writer("clip.mkv"),
    "webm": _create_writer("clip.webm", codec="libvpx-vp9"),
    "longer-sound": _create_writer("sound.mkv", sound=20),
    "frame-folder": _write_frame_directory,
    "60-fps": partial(_write_at_rate, Fraction(60)),
    "15-fps": partial(_write_at_rate, Fraction(15)),
    "29.97-fps": partial(_write_at_rate, Fraction(30_000, 1001)),
    "variable-rate": _write_variable_rate,
    "no-timestamps": _create_writer("bare.h264"),
    "late-start": partial(_write_late_start, "late.mp4"),
    "late-start-mkv": partial(_write_late_start, "late.mkv"),
    "count-too-high": partial(_write_wrong_frame_count, 3),
    "count-too-low": partial(_write_wrong_frame_count, 0.5),
    "awkward-name": _create_writer("काटना [1] (ü) 50%d: 切る.MP4"),
}


def _create_bytes_writer(name, content):
    def write(_source, directory):
        (directory / name).write_bytes(content)
        return directory / name

    return write


def _write_audio_only(_source, directory):
    with av.open(str(directory / "sound.mp4"), "w") as container:
        _add_silence(container, 1)
    return directory / "sound.mp4"


def _write_corrupted(corruption, write, source, directory):
    intact_path = write(source, directory)
    path = intact_path.rename(intact_path.with_stem(f"{corruption} {intact_path.stem}"))
    path.write_bytes(_CORRUPTIONS[corruption](path.read_bytes()))
    return path


def _truncate_bytes(content):
    return content[: len(content) * 3 // 5 + 1]


def _randomise_bytes(content):
    start, length = len(content) // 2, len(content) // 8
    return content[:start] + np.random.default_rng(0).bytes(length) + content[start + length :]


def _zero_bytes(content):
    start, length = len(content) // 2, len(content) // 8
    return content[:start] + bytes(length) + content[start + length :]


_CORRUPTIONS = {
    "truncated": _truncate_bytes,
    "overwritten": _randomise_bytes,
    "zeroed": _zero_bytes,
}


def _write_playlist(source, directory):
    clip = VARIANTS["mp4"](source, directory)
    (path := directory / "playlist.mp4").write_text(f"ffconcat version 1.0\nfile {clip.name}\n")
    return path


def _write_oversized(_source, directory):
    return write_clip(directory / "wide.mp4", [np.zeros((16, 8200, 3), np.uint8)] * 2, 30)


def _write_timestamp_jump(source, directory):
    images, rate = read_clip(source)
    times = [n / rate + 36_000 * (n > len(images) // 2) for n in range(len(images))]
    return write_clip(directory / "jump.mkv", images, rate, times=times)


def _write_damaged_frame(source, directory):
    frames = _write_frame_directory(source, directory).rename(directory / "damaged frames")
    (frames / "7.jpg").write_bytes(_truncate_bytes((frames / "7.jpg").read_bytes()))
    return frames


_write_streamable = _create_writer("streamable.mp4", muxer_options={"movflags": "faststart"})
BROKEN = {
    "empty": _create_bytes_writer("empty.mp4", b""),
    "text": _create_bytes_writer("text.mp4", b"This is not a video.\n" * 100),
    "sound-only": _write_audio_only,
    "playlist": _write_playlist,
    "oversized": _write_oversized,
    "timestamp-jump": _write_timestamp_jump,
    "damaged-frame": _write_damaged_frame,
    "truncated-streamable": partial(_write_corrupted, "truncated", _write_streamable),
    **{
        f"{corruption}-{name}": partial(_write_corrupted, corruption, VARIANTS[name])
        for corruption in _CORRUPTIONS
        for name in ("mp4", "avi", "mpg", "mkv", "webm")
    },
}
