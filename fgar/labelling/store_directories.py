"""Find the label store of a video source in a workspace, even after the videos have moved."""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import takewhile
from operator import eq
from pathlib import Path

from fgar.core.errors import DataError, FgarError
from fgar.core.formatting import format_list, replace_surrogates
from fgar.core.observation import Observation
from fgar.datasets.export import format_portable_path
from fgar.datasets.store.label import format_observation_cells
from fgar.datasets.video_finder import normalise_path
from fgar.labelling import journal_upgrade
from fgar.storage import label_database
from fgar.storage.label_database import (
    EXPORT_NAME,
    RENEW_TOKENS_SQL,
    DatabaseSetting,
    open_transaction,
    read_setting,
    write_setting,
)
from fgar.storage.workspace import Workspace
from fgar.video.files import compute_partial_digest


class AmbiguousStoreError(DataError):
    def __init__(self, source: Path, directories: list[Path]) -> None:
        super().__init__(
            f"Several label stores match {source}: "
            f"{format_list(path.name for path in directories)}. Choose one, or move the others "
            f"out of {directories[0].parent}."
        )
        self.directories = directories


def list_store_sources(workspace: Workspace, errors: list[str] | None = None) -> dict[Path, Path]:
    """Return the video source of each store directory, the most recently modified first.

    A store that cannot be read is skipped, and its error message is appended to `errors`.
    """
    names = label_database.DATABASE_NAME, journal_upgrade.JOURNAL_NAME
    files = (file for name in names for file in workspace.labels.glob(f"*/{name}"))
    source_by_directory = {}
    for directory in (file.parent for file in sorted(files, key=os.path.getmtime, reverse=True)):
        try:
            videos = read_setting(directory, DatabaseSetting.VIDEOS)
            if videos := videos or journal_upgrade.read_video_source(directory):
                source_by_directory[directory] = normalise_path(directory / videos)
        except FgarError as error:
            if errors is not None:
                errors.append(str(error))
    return source_by_directory


def find_export_path(observations: Iterable[Observation], workspace: Workspace) -> Path | None:
    """Return the export of the store with labels in the videos of `observations`, if unique."""
    videos = {video for observation in observations for video in observation.videos}
    query = """SELECT description FROM observations WHERE id IN
        (SELECT observation FROM labels WHERE removed_in IS NULL)"""
    directories = defaultdict(list)
    for directory, source in list_store_sources(workspace).items():
        with open_transaction(directory) as database:
            descriptions = (json.loads(text) for (text,) in database.execute(query))
            if any(normalise_path(directory / cells["video"]) in videos for cells in descriptions):
                directories[source].append(directory)
    if len(directories) == 1:
        ((source, candidates),) = directories.items()
        with suppress(AmbiguousStoreError):
            return _select_original(candidates, source, workspace) / EXPORT_NAME
    return None


def choose_store(chosen: Path, candidates: Iterable[Path]) -> None:
    """Resolve an `AmbiguousStoreError`: use `chosen`, and treat the other candidates as copies."""
    for directory in candidates:
        with open_transaction(directory, writable=True) as database:
            write_setting(database, DatabaseSetting.DIRECTORY, chosen.name)


def _select_original(candidates: list[Path], source: Path, workspace: Workspace) -> Path:
    """Return the store that is in use. A copy records the original's directory name."""
    default_name = derive_source_name(source, workspace)
    originals = [
        directory
        for directory in candidates
        if (read_setting(directory, DatabaseSetting.DIRECTORY) or default_name) == directory.name
    ]
    if 1 not in (len(candidates), len(originals)):
        raise AmbiguousStoreError(source, sorted(candidates))
    return (originals or candidates)[0]


def resolve_store_directory(
    source: Path, workspace: Workspace, current: Sequence[Observation]
) -> Path:
    """Return the directory of the store for `source`, updating its paths if the videos moved."""
    store_sources = list_store_sources(workspace)
    current_videos = [video for observation in current for video in observation.videos]
    candidates = [directory for directory, videos in store_sources.items() if videos == source] or [
        directory for directory in store_sources if _has_moved_to(source, current_videos, directory)
    ]
    if candidates:
        directory = _select_original(candidates, source, workspace)
        _relocate_videos(directory, store_sources[directory], source, current_videos)
        return directory
    directory = workspace.labels / derive_source_name(source, workspace)
    while directory in store_sources:  # The name belongs to a store whose videos moved.
        directory = directory.with_name(f"{directory.name}-2")
    return directory


def derive_source_name(source: Path, workspace: Workspace) -> str:
    """Return the name under which `workspace` stores files about `source`."""
    name = re.sub(r"\W+", "-", source.stem, flags=re.ASCII).strip("-")[:40] or "videos"
    key = hashlib.sha256(
        os.fsencode(format_portable_path(source, workspace.directory))
    ).hexdigest()[:6]
    return f"{name}-{key}"


def find_changed_videos(directory: Path) -> list[Path]:
    """Return the videos whose content has changed since they were first labelled."""
    digests = _read_video_digests(directory).items()
    return [
        video
        for video, digest in digests
        if digest and compute_partial_digest(video) not in (digest, None)
    ]


def _read_video_digests(directory: Path) -> dict[Path, str | None]:
    with open_transaction(directory) as database:
        return {
            normalise_path(directory / path): digest
            for path, digest in database.execute("SELECT * FROM videos")
        }


def _has_moved_to(source: Path, current_videos: list[Path], directory: Path) -> bool:
    """Return whether the store's videos have moved to `source`.

    That holds if more than half of them are among `current_videos`, and either are missing from
    their recorded paths or were at `source` before.
    """
    digests = _read_video_digests(directory)
    is_earlier = format_portable_path(source, directory) in (
        read_setting(directory, DatabaseSetting.EARLIER_VIDEOS) or ()
    )
    missing_digests = [
        digest
        for video, digest in digests.items()
        if is_earlier or compute_partial_digest(video) != digest
    ]
    current_digests = (
        set(map(compute_partial_digest, current_videos)) - {None} if missing_digests else set()
    )
    return 2 * sum(digest in current_digests for digest in missing_digests) > len(digests)


def _relocate_videos(
    directory: Path, earlier_source: Path, source: Path, current_videos: list[Path]
) -> None:
    """Rewrite the store's video paths to those of `current_videos` with the same content."""
    digests, is_current = _read_video_digests(directory), set(current_videos).__contains__
    missing = {
        video: digest
        for video, digest in digests.items()
        if digest and not (is_current(video) and compute_partial_digest(video) == digest)
    }
    videos_by_digest = defaultdict(list)
    for video in current_videos if missing else ():
        videos_by_digest[compute_partial_digest(video)].append(video)
    moves = {
        video: max(
            videos_by_digest[digest], key=lambda candidate: _count_common_suffix(candidate, video)
        )
        for video, digest in missing.items()
        # A duplicate in the collection does not inherit the labels of a video excluded from it.
        if videos_by_digest[digest]
        and (source != earlier_source or compute_partial_digest(video) != digest)
    }
    if not moves and source == earlier_source:
        return
    earlier_sources = [
        *(read_setting(directory, DatabaseSetting.EARLIER_VIDEOS) or ()),
        format_portable_path(earlier_source, directory),
    ]
    with open_transaction(directory, writable=True) as database:
        for key, text in database.execute("SELECT * FROM observations").fetchall():
            observation = Observation.from_row(
                json.loads(text), lambda path: normalise_path(directory / path)
            )
            cells = format_observation_cells(
                observation.with_paths(lambda path: moves.get(path, path)), directory
            )
            query = "UPDATE observations SET description = ? WHERE id = ?"
            database.execute(query, [json.dumps(cells), key])
        database.execute("DELETE FROM videos")
        for video in sorted(digests, key=moves.__contains__):
            path = replace_surrogates(format_portable_path(moves.get(video, video), directory))
            database.execute("REPLACE INTO videos VALUES (?, ?)", [path, digests[video]])
        write_setting(database, DatabaseSetting.VIDEOS, format_portable_path(source, directory))
        write_setting(database, DatabaseSetting.EARLIER_VIDEOS, sorted(set(earlier_sources)))
        database.execute(RENEW_TOKENS_SQL)


def _count_common_suffix(first: Path, second: Path) -> int:
    """Return the number of trailing path components in common, which distinguishes duplicates."""
    return sum(
        takewhile(bool, map(eq, reversed(first.parts), reversed(second.parts), strict=False))
    )
