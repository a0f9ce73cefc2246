from datetime import datetime, timedelta

import numpy as np
import pytest

from fgar.core.errors import VideoError
from fgar.video.timestamps import read_timestamps

TIMESTAMPS = 0.04 * np.arange(30) + 0.01 * (np.arange(30) % 3)


@pytest.mark.parametrize(
    ("header", "format_row"),
    [
        ("Frame Number,Time Stamp (ms),Buffer Index", lambda n, t: f"{n},{1000 * t:.0f},0"),
        ("Camera 2\n\nFRAME;Zeit", lambda n, t: f"{n};{t:.3f}".replace(".", ",")),
        ("# timecode format v2", lambda _, t: f"{1000 * t:.3f}"),
        ("camNum\tframeNum\tsysClock", lambda n, t: f"0\t{n + 1}\t{1e6 * t:.0f}"),
        ("", lambda _, t: (datetime(2025, 1, 1) + timedelta(seconds=t)).isoformat()),
    ],
)
def test_read_timestamps_parses_camera_formats(tmp_path, header, format_row):
    (path := tmp_path / "t.csv").write_text(
        "\r\n".join([header, *map(format_row, range(30), TIMESTAMPS, strict=False), ""])
    )
    times = read_timestamps(path, header_rate=20)
    assert times - times[0] == pytest.approx(TIMESTAMPS, abs=1e-4)


@pytest.mark.parametrize(
    ("format_row", "expected_message"),
    [(lambda t: f"{t} {2 * t}", "2 columns"), (lambda t: f"{t:.3f}".replace(".", ","), "a point")],
)
def test_read_timestamps_rejects_ambiguous_columns(tmp_path, format_row, expected_message):
    (tmp_path / "t.txt").write_text("\n".join(map(format_row, TIMESTAMPS)))
    with pytest.raises(VideoError, match=expected_message):
        read_timestamps(tmp_path / "t.txt", 25)
