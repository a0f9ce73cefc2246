"""Read SLEAP's project files (.slp) and analysis files, which are both HDF5."""

import json
from pathlib import Path, PureWindowsPath

import h5py
import numpy as np

from fgar.core.errors import VideoError
from fgar.core.formatting import format_list
from fgar.tracking.poses import estimate_positions
from fgar.tracking.positions import Positions

_PREDICTED_TYPE = 1  # The `instance_type` of a user's instance is 0.
_UNTRACKED_NAME = "untracked"


def read_project(file: h5py.File, video: Path) -> dict[str, Positions]:
    """Return the tracks of `video` by name. A user's instance overrides a predicted instance."""
    metadata = json.loads(file["metadata"].attrs["json"])
    skeleton = metadata["skeletons"][0]
    nodes = skeleton.get("nx_graph", skeleton)["nodes"]
    node_names = [metadata["nodes"][node["id"]]["name"] for node in nodes]
    track_names = [json.loads(entry)[1] for entry in file["tracks_json"]]
    frames, instances = file["frames"][:], file["instances"][:]
    frames = frames[frames["video"] == _find_video_index(video, file)]
    index_by_id = dict(zip(frames["frame_id"].tolist(), frames["frame_idx"].tolist(), strict=True))
    instances = instances[np.isin(instances["frame_id"], frames["frame_id"])]
    tables = [file[name].fields(["x", "y", "visible"])[:] for name in ("points", "pred_points")]
    points = np.concatenate(tables)
    coordinates = np.where(points["visible"], [points["x"], points["y"]], np.nan).T
    tracks = {}
    for track_index in np.unique(instances["track"]).tolist():
        members = instances[instances["track"] == track_index]
        members = members[np.argsort(members["instance_type"], kind="stable")]
        frame_indices = np.array([index_by_id[key] for key in members["frame_id"].tolist()], float)
        is_predicted = members["instance_type"] == _PREDICTED_TYPE
        if track_index < 0 and len(np.unique(frame_indices[is_predicted])) < is_predicted.sum():
            continue  # Several subjects in one frame, without identities.
        frame_indices, rows = np.unique(frame_indices, return_index=True)
        starts = members["point_id_start"][rows].astype(int) + len(tables[0]) * is_predicted[rows]
        pose = {name: coordinates[starts + offset] for offset, name in enumerate(node_names)}
        tracks[track_names[track_index] if track_index >= 0 else _UNTRACKED_NAME] = (
            estimate_positions(frame_indices, pose)
        )
    return tracks


def read_analysis(file: h5py.File) -> dict[str, Positions]:
    """Return the tracks of an analysis file by name."""
    axes = json.loads(file["tracks"].attrs.get("dims", '["track", "xy", "node", "frame"]'))
    poses = file["tracks"][:].transpose(
        [axes.index(axis) for axis in ("track", "node", "frame", "xy")]
    )
    track_names, node_names = (
        [name.decode() for name in file[key]] for key in ("track_names", "node_names")
    )
    frame_indices = np.arange(poses.shape[2], dtype=float)
    return {
        name: estimate_positions(frame_indices, dict(zip(node_names, pose, strict=True)))
        for name, pose in zip(track_names or [_UNTRACKED_NAME], poses, strict=True)
    }


def _find_video_index(video: Path, file: h5py.File) -> int:
    entries = map(json.loads, file["videos_json"])
    stems = [PureWindowsPath(str(entry["backend"].get("filename"))).stem for entry in entries]
    if len(stems) > 1 and stems.count(video.stem) != 1:
        raise VideoError(
            f"{file.filename} has the videos {format_list(stems, 4)}: expected 1 named "
            f"'{video.stem}', found {stems.count(video.stem)}. Export that video's analysis file "
            "from SLEAP."
        )
    return stems.index(video.stem) if len(stems) > 1 else 0
