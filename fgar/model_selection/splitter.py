"""Leak-free folds, for evaluation, inner model selection and label checks."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from functools import cached_property
from itertools import accumulate

import numpy as np

from fgar.cache.directory import Cache
from fgar.core.arrays import BoolArray, IntArray
from fgar.core.errors import DataError, VideoError
from fgar.core.formatting import replace_surrogates
from fgar.core.observation import Arena, Observation
from fgar.core.segment import Segment, group_by_observation
from fgar.core.settings import Settings
from fgar.core.union_find import find_component_roots
from fgar.descriptors.protocol import load_descriptor_class
from fgar.encoding.clips import Clip
from fgar.encoding.scenes import find_scenes
from fgar.video.content import compute_content_key, get_file_digests
from fgar.video.decoding import probe_video

BLOCK_COUNT = 20
MIN_GAP_SECONDS = 1.0
"""Trajectories extend past their segment's ends, and adjacent frames are correlated."""
DOMINANT_SCENE_FRACTION = 0.8


class SceneConfounding(Enum):
    """How scenes are distributed over the classes, which limits what can be held out."""

    SINGLE_SCENE = auto()
    """Nearly all the clips show one scene."""
    SCENE_PER_CLASS = auto()
    """Most clips belong to a class with only one scene, which therefore cannot be held out."""
    MULTIPLE_SCENES = auto()


class SplitUnit(StrEnum):
    """The unit that is never divided between a fold's training and test sets."""

    GROUP = "group"
    SCENE = "scene"
    VIDEO = "video"
    ARENA = "arena"
    TIME = "time block"


@dataclass(frozen=True)
class Fold:
    """A train and test split, as indices into the list of segments."""

    name: str
    train: IntArray
    test: IntArray


@dataclass(frozen=True)
class Folds:
    folds: list[Fold]
    unit: SplitUnit
    method: str
    """A description of the split, for users."""

    def __iter__(self) -> Iterator[Fold]:
        return iter(self.folds)

    @property
    def unit_plural(self) -> str:
        return "blocks of time" if self.unit is SplitUnit.TIME else f"{self.unit}s"

    def find_novel_test_indices(self, keys: Sequence[Hashable]) -> list[int]:
        """Return the test indices whose key, such as the scene, is absent from `fold.train`."""
        novel_indices = []
        for fold in self.folds:
            train_keys = {keys[index] for index in fold.train}
            novel_indices += [
                index for index in fold.test.tolist() if keys[index] not in train_keys
            ]
        return novel_indices


class Splitter:
    """Splits labelled segments, respecting their groups, scenes, files and duplicates."""

    def __init__(
        self,
        segments: Sequence[Segment],
        cache: Cache | None = None,
        originals: Mapping[Observation, str] | None = None,
        scenes: Mapping[Observation, int] | None = None,
        gap: float = MIN_GAP_SECONDS,
    ) -> None:
        """Create a splitter that keeps `gap` seconds between training and test segments.

        `originals` maps each observation to its `Clip.original_content`; without it, only
        byte-identical duplicates are detected. `scenes` are clustered on demand if omitted.
        """
        self.segments, self._cache, self._scenes, self._gap = segments, cache, scenes, gap
        self.originals = {
            observation: (originals or {}).get(observation) or _compute_key(observation)
            for observation in group_by_observation(segments)
        }

    @classmethod
    def from_clips(cls, clips: Sequence[Clip], settings: Settings) -> Splitter:
        segments = [
            Segment(clip.cached.observation, s.label, s.group, s.start, s.end)
            for clip in clips
            for s in [clip.segment]
        ]
        gap = compute_gap([clip.segment for clip in clips], settings)
        originals = {clip.cached.observation: clip.original_content for clip in clips}
        return cls(segments, clips[0].cached.cache, originals, gap=gap)

    @cached_property
    def scenes(self) -> dict[Observation, str]:
        """The name of each readable observation's scene."""
        scene_indices = self._scenes or find_scenes(self.originals, self._cache)[0]
        width = len(str(max(scene_indices.values(), default=0) + 1))
        return {key: f"scene {index + 1:0{width}}" for key, index in scene_indices.items()}

    @cached_property
    def scene_confounding(self) -> SceneConfounding:
        readable = [segment for segment in self.segments if segment.observation in self.scenes]
        scenes, labels = [self.scenes[s.observation] for s in readable], [s.label for s in readable]
        if max(Counter(scenes).values(), default=0) >= DOMINANT_SCENE_FRACTION * len(scenes):
            return SceneConfounding.SINGLE_SCENE
        pair_counts = Counter(zip(labels, scenes, strict=True)).most_common()
        max_scene_counts = {label: count for (label, _), count in reversed(pair_counts)}
        confined_count = sum(
            count
            for label, count in Counter(labels).items()
            if max_scene_counts[label] >= 0.9 * count
        )
        return (
            SceneConfounding.SCENE_PER_CLASS
            if 2 * confined_count > len(labels)
            else SceneConfounding.MULTIPLE_SCENES
        )

    def split(
        self,
        seed: int = 0,
        fold_count: int = 5,
        units: Sequence[SplitUnit] = (
            SplitUnit.GROUP,
            SplitUnit.SCENE,
            SplitUnit.VIDEO,
            SplitUnit.ARENA,
        ),
        max_leave_one_out: int = 0,
    ) -> Folds:
        """Split by the first of `units` that has several values, or else into blocks of time.

        With at most `max_leave_one_out` values, each value is its own fold.
        """
        for unit in units:
            if (keys := self.compute_unit_keys(unit)) is None:
                continue
            if len(set(keys)) <= max_leave_one_out:
                test_masks = {
                    name: np.array(keys) == key for name, key in self._assign_key_names(keys)
                }
                return self.create_folds(test_masks, unit, f"leave one {unit} out")
            fold_indices = assign_folds(
                keys, [segment.label for segment in self.segments], fold_count, seed
            )
            test_masks = {
                f"fold {fold_index + 1}": fold_indices == fold_index
                for fold_index in np.unique(fold_indices)
            }
            return self.create_folds(test_masks, unit, f"{len(test_masks)} folds of whole {unit}s")
        if len(self.segments) < 2:
            raise DataError(
                f"Evaluation needs at least 2 clips, but got {len(self.segments)}. Label more."
            )
        order = np.argsort([segment.span[0] for segment in self.segments], kind="stable")
        blocks = enumerate(np.array_split(order, min(fold_count, len(order))), 1)
        test_masks = {
            f"block {block_number}": np.isin(np.arange(len(order)), block)
            for block_number, block in blocks
        }
        return self.create_folds(test_masks, SplitUnit.TIME, f"{len(test_masks)} blocks of time")

    def create_folds(
        self, test_masks: Mapping[str, BoolArray], unit: SplitUnit, method: str
    ) -> Folds:
        """Return a fold for each test mask, training on all other segments that do not leak."""
        folds = [
            Fold(
                name, np.flatnonzero(~is_test & ~self._find_leaks(is_test)), np.flatnonzero(is_test)
            )
            for name, is_test in test_masks.items()
        ]
        return Folds(folds, unit, method)

    def compute_unit_keys(self, unit: SplitUnit) -> list[str] | None:
        """Return each segment's key for `unit`, or None if there are fewer than two keys.

        Keys that share a video are merged.
        """
        segments, originals = self.segments, self.originals
        if unit is SplitUnit.SCENE:
            if self.scene_confounding is not SceneConfounding.MULTIPLE_SCENES:
                return None
            # A video that cannot be read is tested with the first scene, not as a fold of its own.
            first = min(self.scenes.values())
            keys = [self.scenes.get(segment.observation, first) for segment in segments]
        elif unit is SplitUnit.VIDEO:
            keys = [originals[segment.observation] for segment in segments]
        else:
            if (
                unit is SplitUnit.GROUP
                and len({segment.group for segment in segments} - {None}) < 2
            ):
                return None
            keys = [segment.group or originals[segment.observation] for segment in segments]
        keys = self._merge_keys(keys, by_arena=unit is SplitUnit.ARENA)
        is_by_video = unit in (SplitUnit.VIDEO, SplitUnit.ARENA)
        return (
            None if len(set(keys)) < 2 or (is_by_video and self._has_one_readable(keys)) else keys
        )

    def _merge_keys(self, keys: list[str], by_arena: bool) -> list[str]:
        """Merge the keys that share a video, or with `by_arena`, an arena of a video."""
        first_keys: dict[object, str] = {}
        links = {
            (first_keys.setdefault((video, by_arena and observation.crop), key), key)
            for observation, key in dict.fromkeys(
                zip((segment.observation for segment in self.segments), keys, strict=True)
            )
            for video in observation.videos
        }
        members, content_keys = defaultdict[str, list[str]](list), set(self.originals.values())
        for key, first in sorted((roots := find_component_roots(links)).items()):
            members[first] += [] if key in content_keys else [key]
        return [" + ".join(members[roots[key]]) or roots[key] for key in keys]

    def _has_one_readable(self, keys: list[str]) -> bool:
        """Return whether exactly one key has a readable video. Missing or corrupt ones do not
        count.
        """
        readable = set()
        for key, segment in dict(zip(keys, self.segments, strict=True)).items():
            with suppress(VideoError):
                probe_video(segment.observation)
                readable.add(key)
            if len(readable) > 1:
                break
        return len(readable) == 1

    def _assign_key_names(self, keys: list[str]) -> list[tuple[str, str]]:
        """Return sorted (display name, key) pairs. Content keys are shown as observation names."""
        content_keys, names = set(self.originals.values()), {}
        for position, key in enumerate(dict.fromkeys(keys), 1):
            title = self.segments[keys.index(key)].observation.short_name
            names[f"{position}. {replace_surrogates(title)}" if key in content_keys else key] = key
        return sorted(names.items())

    def _find_leaks(self, is_test: BoolArray) -> BoolArray:
        """Return a mask of the segments in a duplicate of a test video, or near a test segment."""
        test_segments = group_by_observation(
            self.segments[index] for index in np.flatnonzero(is_test).tolist()
        )
        by_file, test_intervals = defaultdict(list), {}
        for observation, segments in test_segments.items():
            starts, ends = zip(*sorted(segment.span for segment in segments), strict=True)
            test_intervals[observation] = starts, [-math.inf, *accumulate(ends, max)]
            for file in get_file_digests(self.originals[observation]):
                by_file[file].append(observation)

        def is_leak(segment: Segment, test_observation: Observation) -> bool:
            if test_observation.videos != segment.observation.videos:
                return True
            (start, end), (starts, ends) = segment.span, test_intervals[test_observation]
            is_near = start < ends[bisect_left(starts, end + self._gap)] + self._gap
            return is_near and _has_majority_overlap(
                segment.observation.crop, test_observation.crop
            )

        files = {
            observation: get_file_digests(content)
            for observation, content in self.originals.items()
        }
        return np.array(
            [
                any(
                    is_leak(s, test_observation)
                    for file in files[s.observation]
                    for test_observation in by_file[file]
                )
                for s in self.segments
            ]
        )


def compute_gap(segments: Sequence[Segment], settings: Settings) -> float:
    """Return the seconds between training and test segments, in outer and inner folds alike.

    It is the longest window of any descriptor that `settings` may use.
    """
    descriptor_classes = map(load_descriptor_class, settings.descriptors or settings.looks)
    return max(
        [MIN_GAP_SECONDS, *(cls.get_context_seconds(segments) for cls in descriptor_classes)]
    )


def assign_folds(
    groups: Sequence[str], labels: Sequence[str], fold_count: int, seed: int
) -> IntArray:
    """Return each item's fold index, (n_items,), by greedy stratified group k-fold.

    scikit-learn's `StratifiedGroupKFold` rejects classes with fewer items than folds, which are
    common when labelling starts.
    """
    _, group_ids = np.unique(groups, return_inverse=True)
    _, label_ids = np.unique(labels, return_inverse=True)
    class_fractions = np.zeros((group_ids.max() + 1, label_ids.max() + 1))
    np.add.at(class_fractions, (group_ids, label_ids), 1 / np.bincount(label_ids)[label_ids])
    shuffled = np.random.default_rng(seed).permutation(len(class_fractions))
    fold_fractions = np.zeros((fold_count, class_fractions.shape[1]))
    fold_of_group = np.empty(len(class_fractions), int)
    for group in sorted(shuffled, key=lambda group: -class_fractions[group].sum()):
        # Choose the fold with the fewest items of this group's classes; break ties by size.
        fold = np.lexsort((fold_fractions.sum(axis=1), fold_fractions @ class_fractions[group]))[0]
        fold_fractions[fold] += class_fractions[group]
        fold_of_group[group] = fold
    return fold_of_group[group_ids]


def _has_majority_overlap(first: Arena | None, second: Arena | None) -> bool:
    """Return whether the arenas share over half of the smaller one. None is the full frame."""
    if first is None or second is None:
        return True
    overlap_width = min(first.x + first.width, second.x + second.width) - max(first.x, second.x)
    overlap_height = min(first.y + first.height, second.y + second.height) - max(first.y, second.y)
    min_area = min(arena.width * arena.height for arena in (first, second))
    return 2 * max(overlap_width, 0) * max(overlap_height, 0) > min_area


def _compute_key(observation: Observation) -> str:
    """Return the content key, or a key of the path if the video cannot be read."""
    try:
        return compute_content_key(observation)
    except VideoError:
        return str(observation.video).encode(errors="replace").hex()
