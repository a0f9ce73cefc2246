"""The JSON API of the Set up page. An entry of the draft is identified by its `key`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fgar.cache.directory import Cache
from fgar.cache.tracks import is_tracked, require_track
from fgar.core.errors import DataError, FgarError, VideoError
from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.datasets.store.migration import UnassignedLabelError
from fgar.setup import edits
from fgar.setup.draft import Draft, DraftEntry
from fgar.setup.pasting import paste_block
from fgar.setup.session import SetupSession
from fgar.ui.workbench.label_actions import Item, Json
from fgar.video.chunks import compute_chunk_seconds
from fgar.video.decoding import probe_video

# The keys and the parameter names are those of the JavaScript's requests.
_EDIT_ACTIONS: dict[str, Callable[..., Draft]] = {
    "set_cells": lambda draft, changes: edits.set_cells(draft, changes),
    "add_metadata_column": lambda draft, name: edits.add_metadata_column(draft, name),
    "remove_metadata_column": lambda draft, name: edits.remove_metadata_column(draft, name),
    "add_arenas": lambda draft, video, crops: edits.add_arenas(draft, video, crops),
    "remove_arena": lambda draft, keys: edits.remove_arena(draft, keys),
    "add_entry_in_arena": lambda draft, key: edits.add_entry_in_arena(draft, key),
    "remove_entry": lambda draft, key: edits.remove_entries(draft, [key]),
    "join_videos": lambda draft, first, second: edits.join_videos(draft, first, second),
    "copy_zones": lambda draft, key: edits.copy_zones(draft, key),
    "copy_shapes": lambda draft, video, targets: edits.copy_shapes(draft, video, targets),
    "reassign_labels": lambda draft, observation, key: edits.reassign_labels(
        draft, observation, key
    ),
}


class SetupActions:
    """Translate requests to calls on a `SetupSession`."""

    def __init__(self, setup: SetupSession, cache: Cache) -> None:
        self._setup, self._cache, self._recordings = setup, cache, list[Observation]()

    def run_action(self, name: str, arguments: Json) -> Any:
        """Run the action `name`. An edit returns the state of the draft once it is on disk."""
        if name in ("get_recording", "get_tracks"):
            return getattr(self, f"_{name}")(**arguments)
        setup, result = self._setup, Json()
        with setup.lock:
            if name in _EDIT_ACTIONS:
                setup.apply_draft(_EDIT_ACTIONS[name](setup.draft, **arguments))
            elif name == "paste_cells":
                text, key, columns = arguments["text"], arguments["key"], arguments["columns"]
                draft, result["message"] = paste_block(setup.draft, text, key, columns)
                setup.apply_draft(draft)
            elif name == "save_table":
                result = self._save_table()
            else:
                commands = {
                    "refresh_draft": setup.refresh,
                    "discard_draft": setup.discard,
                    "undo": setup.undo,
                    "redo": setup.redo,
                }
                commands[name]()
            return self._get_state() | result

    def parse_item(self, item: Item) -> Segment:
        return Segment(self._recordings[int(item["video"])])

    def get_tracked_crop(self, _: Observation) -> None:
        """Return no tracked crop, as shapes are drawn on the full frame."""

    def _get_state(self) -> Json:
        setup, draft = self._setup, self._setup.draft
        return {
            "entries": [
                {"key": entry.key, "cells": entry.cells, "error": draft.errors.get(entry.key)}
                for entry in draft.entries
            ],
            "metadataColumns": draft.metadata_columns,
            "tableName": setup.table.name,
            "isSaved": setup.is_saved and setup.table.exists(),
            "isOutdated": setup.is_stale,
        }

    def _save_table(self) -> Json:
        try:
            notices = self._setup.save()
        except UnassignedLabelError as error:
            return {"error": str(error), "unassignedObservation": str(error.observation)}
        except FgarError as error:
            return {"error": str(error)}
        return {"notice": " ".join([f"Saved {self._setup.table}.", *notices])}

    def _get_recording(self, video: str, true_rate: str, timestamps: str) -> Json:
        """Return the uncropped size and the duration of `video`, and the `index` for its chunks."""
        cells = {"video": video, "true_rate": true_rate, "timestamps": timestamps}
        draft = Draft(self._setup.directory, [DraftEntry({"observation": video, **cells})])
        for message in draft.errors.values():
            raise DataError(message)
        info = probe_video(recording := replace(*draft.observations.values(), name=None))
        if recording not in self._recordings:
            self._recordings.append(recording)
        return {
            "index": self._recordings.index(recording),
            "start": 0,
            "end": info.duration,
            "width": info.width,
            "height": info.height,
            "frameRate": info.frame_rate,
            "chunkSeconds": compute_chunk_seconds(info),
        }

    def _get_tracks(self, keys: list[str], start: float, end: float) -> Json:
        """Return each tracked entry's track from `start` to `end` seconds, or its `error`."""
        observations, tracks = self._setup.draft.observations, {}
        for key in filter(observations.__contains__, keys):
            try:
                if is_tracked(observations[key], self._cache):
                    tracks[key] = self._serialise_track(observations[key], start, end)
            except VideoError as error:
                tracks[key] = {"error": str(error).replace(f"{self._setup.directory}/", "")}
        return tracks

    def _serialise_track(self, observation: Observation, start: float, end: float) -> Json:
        track = require_track(observation, self._cache)
        is_in_window = (start <= track.time) & (track.time < end)
        poses = np.column_stack([track.x, track.y, track.heading])[is_in_window].round(1)
        return {
            "times": track.time[is_in_window].round(5).tolist(),
            "poses": np.where(np.isnan(poses), np.array(None), poses).tolist(),
            "size": track.size,
            "detectedFraction": float(track.is_found.mean()),
        }
