"""Export an observation's trajectories for other programs."""

import hashlib
import os
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from fgar.cache.records import RecordFile
from fgar.core.arrays import RecordArray
from fgar.core.errors import VideoError
from fgar.core.observation import Observation
from fgar.descriptors.trajectories.descriptor import HISTOGRAMS
from fgar.descriptors.trajectories.extraction import TRAJECTORY_DTYPE
from fgar.runtime.atomic import write_atomically
from fgar.video.content import compute_content_key

COLUMNS = ("end_frame", "scale", "points", *HISTOGRAMS)


def get_export_name(observation: Observation) -> str:
    """Return the video's stem, or the observation's name with unportable characters replaced."""
    name = observation.format_name(lambda video: video.stem)
    return (re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", name) if observation.name else name) + ".npz"


def write_npz(
    records: RecordFile,
    path: Path,
    observation: Observation,
    map_to_arena: Callable[[RecordArray], RecordArray],
) -> int:
    """Write the format of `np.savez` in chunks, and return the number of trajectories.

    `map_to_arena` maps the records' points to the observation's pixels.
    """
    start, end = observation.span

    def read_chunks() -> Iterator[RecordArray]:
        return (
            chunk[(chunk["start"] >= start) & (chunk["end"] <= end)] for chunk in records.read()
        )

    trajectory_count = sum(map(len, read_chunks()))
    with write_atomically(path) as temporary_path, zipfile.ZipFile(temporary_path, "w") as archive:
        archive.comment = b" ".join(_compute_source_tags(observation))
        for name in COLUMNS:
            empty = _get_column(np.empty(0, TRAJECTORY_DTYPE), name)
            shape = (trajectory_count, *empty.shape[1:])
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                header = {"descr": empty.dtype.str, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)
                for chunk in read_chunks():
                    file.write(_get_column(map_to_arena(chunk), name).tobytes())
    return trajectory_count


def is_export_of(path: Path, observation: Observation) -> bool:
    """Return whether fgar wrote `path` from a video with the same content or the same path."""
    with suppress(OSError, zipfile.BadZipFile, VideoError), zipfile.ZipFile(path) as archive:
        return not set(archive.comment.split()).isdisjoint(_compute_source_tags(observation))
    return False


def _compute_source_tags(observation: Observation) -> list[bytes]:
    resolved = observation.with_paths(Path.resolve)
    path_bytes = os.fsencode(f"{resolved.video}{resolved.name or ''}")
    path_digest = hashlib.sha256(path_bytes).hexdigest()[:32]
    return [
        f"fgar-content:{compute_content_key(observation)}".encode(),
        f"fgar-place:{path_digest}".encode(),
    ]


def _get_column(trajectories: RecordArray, name: str) -> np.ndarray:
    return HISTOGRAMS[name].get_values(trajectories) if name in HISTOGRAMS else trajectories[name]
