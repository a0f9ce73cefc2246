"""Track subjects: the library function behind `fgar track`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fgar.cache.resources import Resources
from fgar.cache.tracks import load_tracks
from fgar.core.dataframes import DataFrame, build_dataframe
from fgar.core.observation import Observation
from fgar.core.track import Track
from fgar.datasets.dataset import (
    Videos,
    apply_true_rate,
    collect_observations,
    collect_segments,
    format_missing_rate,
    is_frame_rate_missing,
)

COLUMNS = ("observation", "video", "time", "x", "y", "heading")


@dataclass(frozen=True)
class Tracks:
    """The result of `track`.

    Attributes:
        found: The track of each observation that has one.
        reasons: For each other observation, why it has no track.
    """

    found: dict[Observation, Track]
    reasons: dict[Observation, str]

    def iterate_rows(self, format_path: Callable[[Path], str] = str) -> Iterator[dict[str, Any]]:
        """Yield a row for each frame. `x`, `y` and `heading` are None where tracking failed.

        Args:
            format_path: Converts a video's path to the text of its cell.
        """
        for observation, track in self.found.items():
            identity = observation.format_name(format_path), format_path(observation.video)
            poses = np.column_stack([track.x, track.y, track.heading]).round(2)
            cells = np.where(np.isnan(poses), np.array(None), poses).tolist()
            for time, pose in zip(track.time.round(5).tolist(), cells, strict=True):
                yield dict(zip(COLUMNS, (*identity, time, *pose), strict=True))

    def to_frame(self) -> DataFrame:
        """Return a DataFrame with a row for each frame.

        The columns are `observation`, `video`, `time` (seconds), `x` and `y` (pixels) and
        `heading`. The last three are NaN where tracking failed.
        """
        return build_dataframe(self.iterate_rows(), COLUMNS).astype(
            dict.fromkeys(COLUMNS[2:], float)
        )


def track(videos: Videos, true_rate: float | None = None, **options: Any) -> Tracks:
    """Return each observation's track, read from its `tracks` file or computed from its video.

    Args:
        videos: A data set, a DataFrame, a video, a directory, a table of observations, or a list of
            paths, observations and segments.
        true_rate: The videos' real frame rate, in frames per second.
        **options: `workspace`, `jobs` and `progress`, as for `Recognizer`.

    Returns:
        The tracks, and a reason for each observation that has none.
    """
    observations = collect_observations(apply_true_rate(collect_segments(videos), true_rate))
    rate_errors = {
        key: format_missing_rate([key]) for key in filter(is_frame_rate_missing, observations)
    }
    trackable = [observation for observation in observations if observation not in rate_errors]
    results = (rate_errors | load_tracks(trackable, Resources.from_directory(**options))).items()
    return Tracks(
        {observation: result for observation, result in results if isinstance(result, Track)},
        {
            observation: str(result)
            for observation, result in results
            if not isinstance(result, Track)
        },
    )
