import av
import cv2
import numpy as np
import pytest
from PIL import Image
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from fgar import Observation
from fgar.core.errors import VideoError
from fgar.video.decoding import decode_video
from fgar.video.files import find_videos

RAMP = np.tile(np.arange(0, 256, 8, dtype=np.uint8), (16, 1))


def read_grey_images(path):
    return [frame.to_image(32, 16, "gray").astype(int) for frame in decode_video(path)]


def save_with_ffmpeg(path, image):
    encoder = av.CodecContext.create("tiff", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 32, 16, "gray"
    path.write_bytes(bytes(encoder.encode(av.VideoFrame.from_ndarray(image, "gray"))[0]))


@pytest.mark.parametrize(
    "save",
    [
        save_with_ffmpeg,
        lambda path, image: cv2.imwrite(str(path), image),
        lambda path, image: Image.fromarray(image).save(path, dpi=(72, 72), description=b"\xe9"),
        lambda path, image: Image.fromarray(image[::-1, ::-1]).save(path, tiffinfo={274: 3}),
        *(
            lambda path, image, shift=shift: cv2.imwrite(
                str(path), image.astype(np.uint16) << shift
            )
            for shift in (0, 2, 4, 8)
        ),
    ],
)
def test_tiff_frames_decode_from_any_writer(tmp_path, save):
    for index, image in enumerate([RAMP // 8, RAMP, RAMP]):
        save(tmp_path / f"{index}.tif", image)
    assert np.abs(np.array(read_grey_images(tmp_path)) - [RAMP // 8, RAMP, RAMP]).max() <= 1


@pytest.mark.parametrize(
    ("dtype", "save_options"),
    [
        (np.uint8, {}),
        (">u2", {}),
        (np.uint16, {"big_tiff": True}),
        (np.uint16, {"compression": "tiff_lzw"}),
    ],
)
def test_tiff_stack_is_one_video(tmp_path, dtype, save_options):
    pages = [Image.fromarray((RAMP // 2 + 10 * n + 90).astype(dtype)) for n in range(5)]
    for name in ("trial1.tif", "trial2.tif"):
        pages[0].save(tmp_path / name, save_all=True, append_images=pages[1:], **save_options)
    first, _ = find_videos(tmp_path)
    assert [image[0, 0] for image in read_grey_images(first)] == [90, 100, 110, 120, 130]
    frames = decode_video(Observation(first, true_rate=10), 0.3)
    assert [frame.time for frame in frames] == [0.3, 0.4]
    first.write_bytes(first.read_bytes()[: first.stat().st_size // 2])
    with pytest.raises(VideoError, match="damaged"):
        read_grey_images(first)


def test_tiff_stack_seeks_without_parsing_other_pages(tmp_path, monkeypatch):
    pages = [Image.fromarray(np.full_like(RAMP, n)) for n in range(100)]
    pages[0].save(path := tmp_path / "a.tif", save_all=True, append_images=pages[1:])
    parsed_offsets, load = set(), ImageFileDirectory_v2.load
    monkeypatch.setattr(
        ImageFileDirectory_v2,
        "load",
        lambda tags, file: parsed_offsets.add(file.tell()) or load(tags, file),
    )
    (last,) = decode_video(Observation(path, true_rate=10), 9.9)
    assert last.to_image(32, 16, "gray")[0, 0] == 99
    assert len(parsed_offsets) < 10
