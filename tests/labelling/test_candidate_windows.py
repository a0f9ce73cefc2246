from dataclasses import replace

import fgar
from fgar.core.segment import Segment
from fgar.datasets.observation_types import resolve_observation_types
from fgar.labelling.candidate_windows import CandidateWindows


def create_windows(*segments):
    return CandidateWindows.from_segments(resolve_observation_types(segments))


def test_long_video_among_short_clips_is_not_split(make_video, tmp_path):
    short, other, long = (Segment(make_video(tmp_path / f"{n}.mp4", n)) for n in (2, 3, 12))
    assert len(create_windows(short, other, long)) == 3
    assert len(create_windows(long)) == 11
    assert create_windows(long).are_in_recordings
    assert not create_windows(short, other, long).are_in_recordings
    assert len(create_windows(replace(long, end=2), replace(long, start=2))) == 2


def test_windows_cover_the_scored_interval_across_files(make_video, tmp_path):
    videos = [make_video(tmp_path / f"{name}.mp4", seconds=10) for name in "ab"]
    windows = create_windows(
        Segment(fgar.Observation(videos, "rat 1", start=3)),
        Segment(fgar.Observation(videos, "rat 2", start=3, end=15)),
    )
    spans = [windows.spans[windows.get_observation_rows(key)] for key in windows.observations]
    assert [(rows.min(), rows.max()) for rows in spans] == [(3, 20), (3, 15)]
