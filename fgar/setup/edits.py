"""Pure functions that edit a draft.

The Set up page's JavaScript calls them by function and parameter name.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import PurePosixPath

import numpy as np

from fgar.core.errors import DataError
from fgar.core.observation import Arena, Observation
from fgar.core.zones import Zone, format_zones
from fgar.datasets.columns import infer_column_role, is_unambiguous_label, normalise_column_names
from fgar.datasets.tables import group_by, list_groups
from fgar.setup.draft import (
    FILE_SEPARATOR,
    ROLES,
    TIME_COLUMNS,
    Cells,
    Draft,
    DraftEntry,
    normalise_time,
)
from fgar.video.decoding import probe_video

_INHERITED_COLUMNS = "video", "true_rate", "timestamps", "tracks", "ruler"
"""The cells that a new observation copies from another in the same video."""


def set_cells(draft: Draft, changes: Mapping[str, Mapping[str, str]]) -> Draft:
    """Set cells. `changes` maps an entry's key to its new values by column."""
    changed = {}
    for key, cells in changes.items():
        if unknown := cells.keys() - {*ROLES, *draft.headings}:
            raise DataError(f"The column '{min(unknown)}' has been removed meanwhile.")
        texts = {column: " ".join(cell.strip().splitlines()) for column, cell in cells.items()}
        texts |= {
            column: normalise_time(texts[column]) for column in TIME_COLUMNS if column in texts
        }
        changed[key] = draft.get_entry(key).with_cells(texts)
    return replace(draft, entries=[changed.get(entry.key, entry) for entry in draft.entries])


def add_metadata_column(draft: Draft, name: str) -> Draft:
    (column,) = normalise_column_names([name := " ".join(name.split())])
    if not column or column in normalise_column_names([*ROLES, *draft.headings.values()]):
        raise DataError(f"Give a name that no column has yet, not '{name}'.")
    if infer_column_role(column)[0] == "label" and is_unambiguous_label(column):
        raise DataError(f"A column '{name}' would make this a table of labels. Give another name.")
    return replace(draft, headings=draft.headings | {name: name})


def remove_metadata_column(draft: Draft, name: str) -> Draft:
    entries = [entry.with_cells({name: ""}) for entry in draft.entries]
    headings = {column: heading for column, heading in draft.headings.items() if column != name}
    return replace(draft, entries=entries, headings=headings)


def add_arenas(draft: Draft, video: str, crops: Sequence[str]) -> Draft:
    """Add `crops` to `video`. Uncropped entries get one each if counts match, else the first."""
    uncropped = [entry for entry in draft.find_entries(video) if not entry["crop"]]
    assigned_crops = crops if len(uncropped) == len(crops) else [*crops[:1]] * len(uncropped)
    changes = {
        entry.key: {"crop": crop} for entry, crop in zip(uncropped, assigned_crops, strict=True)
    }
    new_rows = [{"crop": crop} for crop in crops[len(set(assigned_crops)) :]]
    return add_entries(set_cells(draft, changes), video, new_rows)


def add_entries(draft: Draft, video: str, rows: Iterable[Cells]) -> Draft:
    """Insert `rows` after the entries of `video`, and name all unnamed entries of that video."""
    if not (siblings := draft.find_entries(video)):
        raise DataError(f"{video} has been removed from the table meanwhile.")
    inherited = {column: siblings[-1][column] for column in _INHERITED_COLUMNS}
    added = [DraftEntry({}).with_cells(inherited | row) for row in rows]
    insert_index = [entry.key for entry in draft.entries].index(siblings[-1].key) + 1
    draft = replace(
        draft, entries=[*draft.entries[:insert_index], *added, *draft.entries[insert_index:]]
    )
    return _assign_names(draft, video) if added else draft


def add_entry_in_arena(draft: Draft, key: str) -> Draft:
    """Add an entry for another subject or trial in the arena of the entry `key`."""
    entry = draft.get_entry(key)
    return add_entries(draft, entry["video"], [{name: entry[name] for name in ("crop", "zones")}])


def remove_entries(draft: Draft, keys: Iterable[str]) -> Draft:
    removed_keys = set(keys)
    return replace(
        draft, entries=[entry for entry in draft.entries if entry.key not in removed_keys]
    )


def remove_arena(draft: Draft, keys: Sequence[str]) -> Draft:
    """Remove the entries `keys`. If they are all of a video's entries, only clear their crop."""
    if len(keys) < len(draft.find_entries(draft.get_entry(keys[0])["video"])):
        return remove_entries(draft, keys)
    return set_cells(draft, {key: {"crop": ""} for key in keys})


def join_videos(draft: Draft, first: str, second: str) -> Draft:
    """Append the video `second` to the recording `first`, and drop the entries of `second`."""
    joined = first + FILE_SEPARATOR + second
    draft = set_cells(draft, {entry.key: {"video": joined} for entry in draft.find_entries(first)})
    return _assign_names(
        remove_entries(draft, (entry.key for entry in draft.find_entries(second))), joined
    )


def reassign_labels(draft: Draft, observation_id: str, key: str) -> Draft:
    """Select the entry `key` to receive the labels of the saved observation `observation_id`."""
    return replace(
        draft, label_targets=draft.label_targets | {observation_id: draft.get_entry(key).key}
    )


def copy_zones(draft: Draft, key: str) -> Draft:
    """Copy the zones of entry `key` to each arena of its video, at the same relative positions."""
    source = _require_observation(draft, key)
    frame = _probe_frame_rectangle(source)
    changes = {}
    for entry in draft.find_entries(draft.get_entry(key)["video"]):
        arena = _require_observation(draft, entry.key).crop or frame
        changes[entry.key] = {
            "zones": _transform_geometry(source, source.crop or frame, arena)["zones"]
        }
    return set_cells(draft, changes)


def copy_shapes(draft: Draft, video: str, targets: Iterable[str]) -> Draft:
    """Copy arenas, zones and ruler to `targets`, scaled to each frame. Arena order is kept."""
    sources = [
        _require_observation(draft, first.key)
        for first, *_ in _group_by_arena(draft.find_entries(video))
    ]
    source_frame, changes, additions = _probe_frame_rectangle(sources[0]), dict[str, Cells](), {}
    by_video = group_by(draft.entries, lambda entry: entry["video"])
    for target in targets:
        entries = by_video[target]
        target_frame = _probe_frame_rectangle(
            Observation.from_video(draft.directory / entries[0].list_files()[0])
        )
        geometries = [_transform_geometry(source, source_frame, target_frame) for source in sources]
        if not any(source.crop for source in sources):
            cells = {column: cell for column, cell in geometries[0].items() if cell}
            changes |= {entry.key: cells for entry in entries}
            continue
        arenas = (
            [[entry] for entry in entries]
            if len(entries) == len(geometries)
            else _group_by_arena(entries)
        )
        for cells, arena in zip(geometries, arenas, strict=False):
            changes |= {entry.key: cells for entry in arena}
        additions[target] = geometries[len(arenas) :]
    draft = set_cells(draft, changes)
    for target, rows in additions.items():
        draft = add_entries(draft, target, rows)
    return draft


def _group_by_arena(entries: Iterable[DraftEntry]) -> list[list[DraftEntry]]:
    return list_groups(entries, lambda entry: entry["crop"])


def _assign_names(draft: Draft, video: str) -> Draft:
    """Name the unnamed entries of `video`, whose ids would otherwise change with crop and times."""
    entries = draft.find_entries(video)
    used_names = {entry["observation"] for entry in draft.entries}
    stem = PurePosixPath(entries[0].list_files()[0]).with_suffix("")
    digit_count = len(str(len(entries)))
    free_names = (
        name for n in count(1) if (name := f"{stem}-{n:0{digit_count}}") not in used_names
    )
    unnamed = (entry for entry in entries if not entry["observation"])
    return set_cells(draft, {entry.key: {"observation": next(free_names)} for entry in unnamed})


def _require_observation(draft: Draft, key: str) -> Observation:
    entry = draft.get_entry(key)
    if key in draft.errors:
        raise DataError(f"Correct {entry.title} first. {draft.errors[key]}")
    return draft.observations[key]


def _probe_frame_rectangle(observation: Observation) -> Arena:
    info = probe_video(observation.video)
    return Arena(0, 0, info.width, info.height)


def _transform_geometry(observation: Observation, source: Arena, target: Arena) -> Cells:
    """Return the crop, zones and ruler under the affine map from `source` to `target`."""
    scale = np.divide(target[2:], source[2:])

    def transform_points(coordinates: Sequence[float]) -> tuple[float, ...]:
        return tuple(((np.reshape(coordinates, (-1, 2)) - source[:2]) * scale + target[:2]).ravel())

    def transform_shape(coordinates: Sequence[float]) -> tuple[float, ...]:
        if len(coordinates) > 4:
            return transform_points(coordinates)
        size = coordinates[2:] * scale if len(coordinates) == 4 else [coordinates[2] * scale.min()]
        return *transform_points(coordinates[:2]), *size

    crop, ruler = observation.crop, observation.ruler
    zones = (Zone(zone.name, transform_shape(zone.coordinates)) for zone in observation.zones)
    return {
        # Rounding down keeps an arena at the frame's edge within the frame.
        "crop": str(Arena(*map(int, transform_shape(crop)))) if crop else "",
        "zones": format_zones(zones) or "",
        "ruler": str(replace(ruler, ends=transform_points(ruler.ends))) if ruler else "",
    }
