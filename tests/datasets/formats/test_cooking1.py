from fgar.datasets.loading import load_dataset
from fgar.video.decoding import decode_video
from tests.datasets.helpers import (
    assert_diagnostics,
)


def test_frame_numbers_count_decoded_frames(tmp_path, make_video):
    times = [5 + n / 10 + 0.5 * (n > 9) for n in range(40)]
    video = make_video(tmp_path / "videos/s08-d02-cam-002.mp4", times=times)
    table_name = "detectionGroundtruth-1-0.csv"
    (tmp_path / table_name).write_text(
        "Cooking 1\n"
        "?,s08-d02-cam-002,31,35,21,open/close fridge\n"
        "8,s08-d02-cam-002,1,7,1, Background activity\n"
        "8,s08-d02-cam-002,8,20,50,take \\& put in fridge\n"
        "8,s08-d02-cam-002,30,25,21,open/close fridge\n"
    )
    dataset = load_dataset(tmp_path)
    [segment] = dataset.segments
    frame_numbers = [
        n for n, f in enumerate(decode_video(video), 1) if segment.start <= f.time < segment.end
    ]
    assert (segment.label, segment.group) == ("take & put in fridge", "s08")
    assert frame_numbers == list(range(8, 21))
    errors = [
        ("invalid_row", f"{table_name}, row 2", "the subject"),
        ("invalid_row", f"{table_name}, row 5", "end (frame 25) is before"),
    ]
    assert_diagnostics(dataset, errors, [("background_rows", table_name, "1 row")])


def test_real_table_gives_expected_counts(shared):
    dataset = load_dataset(shared / "formats/mpii/detectionGroundtruth-1-0.csv")
    sizes = map(len, (dataset.segments, dataset.classes, dataset.groups, dataset.videos))
    assert list(sizes) == [3748, 64, 12, 44]
    assert "0 of 44 videos and 0 of 3,748 clips" in dataset.coverage
