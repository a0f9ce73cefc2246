"""Read an observation's track from a tracker's file, in any supported format."""

import pickle
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

import h5py
import numpy as np

from fgar.core.arrays import BoolArray, FloatArray
from fgar.core.errors import VideoError
from fgar.core.formatting import format_list
from fgar.core.observation import Arena, Observation
from fgar.core.track import Track
from fgar.tracking import deeplabcut, sleap, tables
from fgar.tracking.body_length import estimate_body_length
from fgar.tracking.positions import Positions
from fgar.video.decoding import probe_video, read_frame_times

MAX_MEGABYTES = 2000
MAX_OVERRUN_SECONDS = 1.0
# A track with less than this fraction of the longest track's frames is a tracking error.
MIN_TRACK_FRACTION = 0.1


def read_track(observation: Observation, path: Path) -> Track:
    """Return the subject's track from the file `path`, resampled to the observation's frames."""
    info, times = probe_video(observation), np.array(read_frame_times(observation))
    arena, (start, end) = observation.crop or Arena(0, 0, info.width, info.height), observation.span
    span_times = times[(start <= times) & (times < end)]
    file_tracks = _convert_to_seconds(_read_file(path, observation.video), times, path, observation)
    tracks = {name: positions.interpolate_at(span_times) for name, positions in file_tracks.items()}
    inside_counts = {name: _is_inside(track.points, arena).sum() for name, track in tracks.items()}
    subject_names = [
        name
        for name, count in inside_counts.items()
        if count > MIN_TRACK_FRACTION * max(inside_counts.values())
    ]
    track = tracks[name := _select_track_name(observation, list(tracks), subject_names)]
    if 2 * inside_counts[name] <= np.isfinite(track.points[:, 0]).sum():
        raise VideoError(
            f"The track '{name}' of {path} lies mostly outside the arena or the time span of "
            f"{observation}. Its coordinates must be pixels of the uncropped video."
        )
    other_points = [tracks[other].points for other in subject_names if other != name]
    body_length = track.body_length or estimate_body_length(observation, track)
    return track.to_track(
        body_length,
        _find_nearest_neighbour(track.points, np.array(other_points)) if other_points else None,
    )


def _read_file(path: Path, video: Path) -> dict[str, Positions]:
    try:
        if path.stat().st_size > MAX_MEGABYTES * 1e6:
            raise VideoError(f"{path} exceeds {MAX_MEGABYTES:,} MB, the limit for a track file.")
        tracks = _read_hdf5(path, video) if h5py.is_hdf5(path) else _read_table(path, video)
    except (OSError, ValueError, LookupError, TypeError, BadZipFile, pickle.PickleError) as error:
        raise VideoError(
            f"{path} cannot be read as tracks ({getattr(error, 'strerror', None) or error}). Give "
            "a SLEAP or DeepLabCut file, or a table with the columns 'frame', 'x' and 'y'."
        ) from error
    if not tracks:
        raise VideoError(f"{path} has no track of {video.name}. Track its subjects again.")
    return tracks


def _read_hdf5(path: Path, video: Path) -> dict[str, Positions]:
    with h5py.File(path) as file:
        if "instances" in file:
            return sleap.read_project(file, video)
        if "node_names" in file:
            return sleap.read_analysis(file)
        groups = [group for group in file.values() if "pandas_type" in group.attrs]
        if len(groups) != 1:
            raise ValueError(f"it contains {format_list(file, 4) or 'nothing'}")
        return deeplabcut.read_hdf5(groups[0])


def _read_table(path: Path, video: Path) -> dict[str, Positions]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = file.readline(100_000)
    separator = max(",;\t", key=header.count)
    if header.startswith("scorer"):
        return deeplabcut.read_csv(path, separator)
    return tables.read_table(path, separator, video)


def _convert_to_seconds(
    tracks: dict[str, Positions], video_times: FloatArray, path: Path, observation: Observation
) -> dict[str, Positions]:
    """Replace frame indices by `video_times`, and check that the tracks end within the video.

    Indices are 0-based, unless none is 0 and the last equals the video's frame count.
    """
    start = min(track.times[0] for track in tracks.values())
    end = max(track.times[-1] for track in tracks.values())
    if next(iter(tracks.values())).has_frame_indices:
        interval = video_times[-1] / max(len(video_times) - 1, 1)
        indices = np.arange(len(video_times)) + (start >= 1 and end == len(video_times))
        tracks = {
            name: replace(
                track,
                times=np.interp(track.times, indices, video_times)
                + interval * (track.times - track.times.clip(indices[0], indices[-1])),
            )
            for name, track in tracks.items()
        }
        end *= interval
    if end > video_times[-1] + MAX_OVERRUN_SECONDS:
        raise VideoError(
            f"{path} ends at {end:,.1f} s, but {observation.video.name} ends at "
            f"{video_times[-1]:,.1f} s. Check that the track file belongs to this video."
        )
    return tracks


def _select_track_name(
    observation: Observation, names: list[str], names_in_arena: list[str]
) -> str:
    """Return `observation.track`, or else the name of the observation or its subject.

    If neither is in `names`, return the name of the only track in the arena.
    """
    if observation.track:
        matches = [name for name in names if name == observation.track]
    else:
        aliases = observation.name, observation.subject, str(observation), observation.short_name
        matches = [name for name in names if name in aliases] or names_in_arena or names
    if len(matches) != 1:
        cause = f"no track '{observation.track}'" if observation.track else "several tracks"
        raise VideoError(
            f"{observation.tracks} has {cause}. In the column 'track' of {observation}, name one "
            f"of {format_list(names, 8)}."
        )
    return matches[0]


def _is_inside(points: FloatArray, arena: Arena) -> BoolArray:
    offsets = points - (arena.x, arena.y)
    return np.all((offsets >= 0) & (offsets <= (arena.width, arena.height)), axis=1)


def _find_nearest_neighbour(points: FloatArray, other_points: FloatArray) -> FloatArray:
    """Return the nearest of `other_points`, shape (n_others, n_frames, 2), in each frame."""
    distances = np.nan_to_num(np.linalg.norm(other_points - points, axis=2), nan=np.inf)
    return other_points[distances.argmin(axis=0), np.arange(len(points))]
