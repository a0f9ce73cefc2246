from dataclasses import replace

import pytest

import fgar
from fgar.cache.resources import Resources
from fgar.core.diagnostic import Diagnostic
from fgar.encoding.clips import collect_diagnostics, load_clips
from tests.support import SMALL_SETTINGS, write_moving_texture_video


@pytest.mark.parametrize(
    ("severity", "expected_codes"),
    [
        ("error", ["reported", "empty_segment"]),
        ("warning", ["reported", "unusable_video", "empty_segment"]),
    ],
)
def test_unusable_video_is_reported_once(tmp_path, severity, expected_codes):
    video, missing_video = write_moving_texture_video(tmp_path / "a.mp4"), tmp_path / "missing.mp4"
    segments = [
        fgar.Segment(missing_video, "a"),
        fgar.Segment(missing_video, "b"),
        fgar.Segment(video, "a", start=50, end=60),
    ]
    diagnostic = Diagnostic(severity, "reported", "any text", values={"video": str(missing_video)})
    dataset = replace(fgar.load_dataset([fgar.Segment(video, "a")]), problems=(diagnostic,))

    diagnostics = collect_diagnostics(
        dataset, load_clips(segments, SMALL_SETTINGS, Resources.from_directory(tmp_path, jobs=1))
    )

    assert [diagnostic.code for diagnostic in diagnostics] == expected_codes
