"""Assign labels to observations, for readers, label stores, corrections and agreement.

A label's source is the observation on which it was made. Its target is found by these rules:

1. The observation with the source's id, unless that lies in another arena.
2. Else the one with its name, in any spelling, if that has its file or its file is absent.
3. Else those with its file, narrowed by subject, group, crop and time.

A stored label, a correction or another rater's label moves only to a target that `is_compatible`.
A prediction belongs to the pixels that the model saw, so for it the view outranks the id.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from fgar.core.errors import VideoError
from fgar.core.formatting import format_list
from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.datasets.errors import RowError
from fgar.datasets.tables import group_by, list_groups
from fgar.datasets.text import get_name_key
from fgar.datasets.video_finder import is_absent
from fgar.video.sequence import HeaderReader, SequenceFile, VideoSequence, find_file_index


class ObservationIndex:
    """An index of target observations by id, name, file and time."""

    def __init__(
        self, observations: Iterable[Observation] = (), read_header: HeaderReader | None = None
    ) -> None:
        self.observations, self._read_header = list(observations), read_header
        self._by_id = group_by(self.observations, lambda target: target.id)
        named = (target for target in self.observations if target.name)
        self._by_name = group_by(named, lambda target: get_name_key(target.id))
        self._by_file: dict[Path, list[Observation]] = {}
        self._trial_indexes: dict[object, list[_TrialIndex]] = {}
        for target in self.observations:
            for video in target.videos:
                self._by_file.setdefault(video, []).append(target)

    def __contains__(self, observation: Observation) -> bool:
        return observation in self._by_id.get(observation.id, ())

    def find_by_name(self, name: str) -> Observation | None:
        """Return the target called `name`. Case, spaces and leading zeros only break ties."""
        similar = self._by_name.get(get_name_key(name), [])
        matches = [target for target in similar if target.name == name] or similar
        return matches[0] if len(matches) == 1 else None

    def get_by_file(self, video: Path) -> list[Observation]:
        return self._by_file.get(video, [])

    def get_by_id_and_file(self, source: Observation) -> list[Observation]:
        """Return the targets that have the id and the first file of `source`."""
        return [
            target for target in self._by_id.get(source.id, ()) if source.video in target.videos
        ]

    def find_by_id(self, source: Observation) -> Observation | None:
        """Return the target that has the id of `source`, and starts in its file and arena."""
        targets = (
            target for target in self.get_by_id_and_file(source) if target.video == source.video
        )
        return next((target for target in targets if _can_share_arena(source, target)), None)

    def assign_segment(
        self, segment: Segment, preserve_frames: bool = False, default: Observation | None = None
    ) -> Segment:
        """Return the only result of `find_assignments`. Raise a `RowError` if there are several."""
        if len(matches := self.find_assignments(segment, preserve_frames, default)) > 1:
            names = format_list([match.observation for match in matches], 4)
            raise RowError(
                f"{segment.video.name} holds several observations, and this label fits {names}. "
                "Specify one in a column 'observation' or 'subject'."
            )
        return matches[0]

    def find_assignments(
        self, segment: Segment, preserve_frames: bool = False, default: Observation | None = None
    ) -> list[Segment]:
        """Return `segment` on each target that the module's rules select.

        Without a target, it is moved to `default`, or unchanged. See `move_segment` for
        `preserve_frames`.
        """
        source, targets = segment.observation, self._find_candidates(segment)
        if len(targets) < 2:
            target = targets[0] if targets else default if default != source else None
            return [
                move_segment(segment, target, preserve_frames, self._read_header)
                if target
                else segment
            ]
        if (key := (source, segment.group, targets[0], len(targets))) not in self._trial_indexes:
            self._trial_indexes[key] = _index_trials(_filter_by_subject(segment, targets))
        indexes = self._trial_indexes[key]
        matches = [
            move_segment(segment, index.first, preserve_frames, self._read_header)
            for index in indexes
        ]
        pairs = zip(matches, indexes, strict=True)
        overlapping = (
            match.with_observation(trial)
            for match, index in pairs
            for trial in index.find_overlapping(*match.span)
        )
        return list(filter(is_within_observation, overlapping)) or matches[:1]

    def reassign_segment(self, segment: Segment, preserve_frames: bool = False) -> Segment:
        """Return a stored label on its current observation, or unchanged if that is uncertain.

        A target with another id must have the subject and the crop that the source declares.
        """
        try:
            assigned = self.assign_segment(segment, preserve_frames)
        except RowError:
            return segment
        source, target = segment.observation, assigned.observation
        is_identified = (
            (source.subject or source.crop or not source.name)
            and (target.subject or not source.subject)
            and source.crop in (None, target.crop)
            and is_within_observation(assigned)
        )
        if source.id != target.id and not (is_identified and is_compatible(source, target)):
            return segment
        # Earlier journals store a directory's rate, unused, on videos that have their own.
        has_unused_rate = source.is_plain and target.is_plain and not target.true_rate
        return segment.with_observation(target) if has_unused_rate else assigned

    def match_predicted(self, source: Observation) -> list[Observation]:
        """Return the targets that `source`, on which a model ran, may have become."""
        same_id = list(dict.fromkeys(self.get_by_id_and_file(source)))
        if unchanged := [target for target in same_id if has_same_pixels(source, target)]:
            return unchanged
        if source.video not in self._trial_indexes:
            self._trial_indexes[source.video] = _index_trials(self.get_by_file(source.video))
        start, end = source.span
        nearby = (
            target
            for index in self._trial_indexes[source.video]
            for target in index.find_overlapping(start, end)
        )
        concurrent = [
            target
            for target in dict.fromkeys(nearby)
            if target.span[0] < end and start < target.span[1]
        ]
        in_arena = (
            target for target in concurrent if source.crop and is_inside_arena(target, source)
        )
        return (
            [target for target in concurrent if has_same_pixels(source, target)]
            or [target for target in in_arena if target.track == source.track]
            or same_id
            or (concurrent if source.is_plain else [])
        )

    def _find_candidates(self, segment: Segment) -> list[Observation]:
        source, video = segment.observation, segment.video
        if not self.observations:
            return []
        if target := self.find_by_id(source):
            return [target]
        if (target := self.find_by_name(source.name or "")) and (
            video in target.videos or is_absent(video)
        ):
            return [target]
        if len(source.videos) > 1:
            with suppress(VideoError):
                video = _get_file_at(
                    VideoSequence.from_observation(source, self._read_header).files, segment.span[0]
                ).path
        return self.get_by_file(video)


def is_compatible(source: Observation, target: Observation, ignore_subject: bool = False) -> bool:
    """Return whether the observations have one id, or differ in neither arena nor subject."""
    subjects = {get_name_key(name) for name in (source.subject, target.subject) if name}
    is_same_subject = ignore_subject or len(subjects) < 2
    return source.id == target.id or (is_same_subject and _can_share_arena(source, target))


def has_same_pixels(source: Observation, target: Observation) -> bool:
    return (source.videos, source.view) == (target.videos, target.view)


def is_inside_arena(inner: Observation, outer: Observation) -> bool:
    """Return whether the arena of `outer` contains the centre of that of `inner`."""
    return outer.crop is None or (
        inner.crop is not None and outer.crop.contains_centre_of(inner.crop)
    )


def _can_share_arena(source: Observation, target: Observation) -> bool:
    return target.crop is None or is_inside_arena(target, source)


def _filter_by_subject(segment: Segment, candidates: list[Observation]) -> list[Observation]:
    """Keep the candidates with the segment's subject, else its group, and then with its crop."""
    source = segment.observation
    subjects = [get_name_key(name) for name in (source.subject, segment.group) if name]
    predicates: list[Callable[[Observation], object]] = [
        lambda candidate: get_name_key(candidate.subject or "") in subjects[:1],
        lambda candidate: get_name_key(candidate.subject or "") in subjects,
        lambda candidate: source.crop and candidate.crop == source.crop,
    ]
    for predicate in predicates:
        candidates = list(filter(predicate, candidates)) or candidates
    return candidates


class _TrialIndex:
    """An interval index over observations that have the same files and clock."""

    def __init__(self, trials: list[Observation]) -> None:
        self.first = trials[0]
        self._trials = trials
        self._order = sorted(range(len(trials)), key=lambda index: trials[index].span[0])
        self._starts = [trials[index].span[0] for index in self._order]
        self._max_ends = list(accumulate((trials[index].span[1] for index in self._order), max))

    def find_overlapping(self, start: float, end: float) -> list[Observation]:
        """Return a superset of the trials that meet the closed interval from `start` to `end`."""
        indexes = self._order[bisect_left(self._max_ends, start) : bisect_right(self._starts, end)]
        return [self._trials[index] for index in sorted(indexes)]


def _index_trials(observations: list[Observation]) -> list[_TrialIndex]:
    groups = list_groups(observations, lambda key: (key.videos, key.true_rate, key.timestamps))
    return list(map(_TrialIndex, groups))


def is_within_observation(segment: Segment) -> bool:
    """Return whether part of `segment` lies between its observation's start and end."""
    (start, end), (min_time, max_time) = segment.span, segment.observation.span
    return (
        min_time <= start <= max_time if segment.is_point else start < max_time and end > min_time
    )


def move_segment(
    segment: Segment,
    target: Observation,
    preserve_frames: bool = False,
    read_header: HeaderReader | None = None,
) -> Segment:
    """Return `segment` on `target`, with times from the first frame of `target`.

    With `preserve_frames`, or if the source observation declares a clock, the segment covers the
    same frames. Otherwise its times are treated as true seconds.
    """
    source, unshifted = segment.observation, segment.with_observation(target)
    clock = source.true_rate, source.timestamps
    preserve_frames = (preserve_frames or any(clock)) and clock != (
        target.true_rate,
        target.timestamps,
    )
    has_same_files = source.videos == target.videos
    if (has_same_files and not preserve_frames) or set(source.videos).isdisjoint(target.videos):
        return unshifted
    try:
        source_sequence = VideoSequence.from_observation(source, read_header)
        target_sequence = VideoSequence.from_observation(target, read_header)
    except VideoError as error:
        if source.video == target.video:
            return unshifted
        raise RowError(
            f"the offset of {source.video.name} in {target} is unknown. {error}"
        ) from error
    target_files = {file.path: file for file in target_sequence.files}
    common_files = [file for file in source_sequence.files if file.path in target_files]

    def to_target_time(time: float, by_frame: bool = preserve_frames) -> float:
        target_file = target_files[(file := _get_file_at(common_files, time)).path]
        if by_frame:
            return target_file.to_true_time(file.to_header_time(time))
        return round(float(time - file.true_times[0] + target_file.true_times[0]), 9)

    start = (
        (to_target_time(0.0) or None) if segment.start is None else to_target_time(segment.start)
    )
    if segment.end is not None:
        return replace(unshifted, start=start, end=to_target_time(segment.end))
    is_last = source.videos[-1] == target.videos[-1]
    end = None if is_last else to_target_time(source_sequence.info.duration, by_frame=True)
    return replace(unshifted, start=start, end=end)


def _get_file_at(files: list[SequenceFile], time: float) -> SequenceFile:
    return files[find_file_index(files, time)]
