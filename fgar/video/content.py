"""Keys that identify an observation by the content of its files, independently of their names."""

from collections.abc import Callable
from pathlib import Path

from fgar.core.observation import Arena, Observation
from fgar.video.files import compute_content_digest, get_file_version


def compute_content_key(observation: Observation) -> str:
    """Return the digests of the video files and any arena, as "digest+digest:x,y,w,h"."""
    digests = "+".join(map(compute_content_digest, observation.videos))
    return f"{digests}:{observation.crop}" if observation.crop else digests


def get_file_digests(content_key: str) -> list[str]:
    """Return the digest of each video file in `content_key`."""
    return content_key.partition(":")[0].split("+")


def resolve_content_key(
    content_key: str, locate_file: Callable[[str], Path | None]
) -> Observation | None:
    """Invert `compute_content_key`. Return None if `locate_file` has no path for some digest."""
    paths = [path for path in map(locate_file, get_file_digests(content_key)) if path]
    if len(paths) < len(get_file_digests(content_key)):
        return None
    _, _, arena = content_key.partition(":")
    return Observation(tuple(paths), crop=Arena(*map(int, arena.split(","))) if arena else None)


def compute_clock_key(observation: Observation) -> str:
    """Return the digests of the timestamp files, or the true rate, or "" if neither is set."""
    return "+".join(map(compute_content_digest, observation.timestamps)) or str(
        observation.true_rate or ""
    )


def get_observation_version(observation: Observation) -> object:
    """Return a value that changes with the frames, their times or the tracks.

    It uses file metadata, so unlike a digest it reads no video file.
    """
    paths = *observation.videos, *observation.timestamps, *filter(None, [observation.tracks])
    file_versions = [
        compute_content_digest(path) if path.is_dir() else (path, get_file_version(path))
        for path in paths
    ]
    return file_versions, observation.crop, observation.true_rate
