"""Plan folds without leakage, and state the data to which their score generalises."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fgar.cache.directory import Cache
from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import DataError
from fgar.core.formatting import format_count, format_list
from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.core.settings import Settings
from fgar.datasets.dataset import Dataset
from fgar.model_selection.splitter import (
    Fold,
    Folds,
    SceneConfounding,
    Splitter,
    SplitUnit,
    compute_gap,
)

MAX_LEAVE_ONE_OUT_FOLDS = 10
CONFOUNDING_WARNING = (
    "Class and scene are confounded: each class is filmed in its own scene, so the score may "
    "measure scene recognition. Film each class in more than one scene."
)
_FALLBACK_WARNINGS = {
    SplitUnit.VIDEO: (
        "There are fewer than two groups, so each video is a group. The same person may then be "
        "in both training and test, and scores on a new person may be lower."
    ),
    SplitUnit.ARENA: "There is only one recording, so its arenas are tested in turn.",
    SplitUnit.TIME: "There is only one recording, so the scores may not generalise to another "
    "person or day.",
}


@dataclass(frozen=True)
class EvaluationPlan:
    folds: list[Fold]
    method: str
    warnings: list[Diagnostic]
    segments: tuple[Segment, ...]
    """The data set's segments. If the folds separate scenes, each group is a scene."""
    scenes: dict[Observation, str]
    holds_for: str
    """A sentence that states the data to which the score generalises."""


def plan_evaluation(
    dataset: Dataset,
    settings: Settings = Settings(),  # noqa: B008
    cache: Cache | None = None,
    originals: Mapping[Observation, str] | None = None,
) -> EvaluationPlan:
    """Return the data set's own split, or folds by group, scene, video, arena or time.

    `originals` maps each observation to a key that duplicate videos share.
    """
    segments = dataset.segments
    units = [SplitUnit.GROUP, SplitUnit.SCENE, SplitUnit.VIDEO, SplitUnit.ARENA]
    if not segments:
        raise DataError("There are no clips to evaluate.")
    if dataset.options.group_by == "video":
        segments, units = tuple(replace(s, group=None) for s in segments), units[2:]
    gap = compute_gap(segments, settings)
    splitter = Splitter(segments, cache, originals, gap=gap)
    if any(segment.split for segment in segments):
        folds, warnings = _get_predefined_split(splitter), list(_check_predefined_split(segments))
    else:
        folds = splitter.split(
            settings.seed, units=units, max_leave_one_out=MAX_LEAVE_ONE_OUT_FOLDS
        )
        warnings = list(_check_units(splitter, folds.unit))
    if originals:
        warnings += _check_copies(splitter.originals)
    if withheld_count := sum(len(segments) - len(fold.train) - len(fold.test) for fold in folds):
        message = (
            f"Clips that are copies of a test video, or lie within {gap:g} s of a test clip, "
            f"are kept out of that fold's training ({withheld_count} in all)."
        )
        warnings.append(Diagnostic.warning("clips_withheld", message, count=withheld_count))
    warnings += _check_rare_classes(segments, folds)
    scenes = [splitter.scenes.get(segment.observation) for segment in segments]
    in_new_scenes = _are_mostly_new(scenes, folds)
    if splitter.scene_confounding is SceneConfounding.SCENE_PER_CLASS and not in_new_scenes:
        warnings.append(Diagnostic.warning("scenes_confounded", CONFOUNDING_WARNING))
    holds_for = _format_scope(splitter, folds, in_new_scenes)
    if folds.unit is SplitUnit.SCENE:
        names = zip(segments, splitter.compute_unit_keys(SplitUnit.SCENE) or (), strict=True)
        segments = tuple(replace(segment, group=name) for segment, name in names)
    return EvaluationPlan(folds.folds, folds.method, warnings, segments, splitter.scenes, holds_for)


def _get_predefined_split(splitter: Splitter) -> Folds:
    is_test = np.array([segment.split == "test" for segment in splitter.segments])
    if is_test.all() or not is_test.any():
        missing = "train" if is_test.all() else "test"
        raise DataError(
            f"The split has no '{missing}' clips. Add some, or remove the split to cross-validate."
        )
    return splitter.create_folds(
        {"test": is_test}, SplitUnit.TIME, "the stated train and test split"
    )


def _check_predefined_split(segments: Sequence[Segment]) -> Iterator[Diagnostic]:
    test_segments = [segment for segment in segments if segment.split == "test"]
    train_segments = [segment for segment in segments if segment.split != "test"]
    if groups := sorted(
        {s.group for s in test_segments if s.group} & {s.group or "" for s in train_segments}
    ):
        yield Diagnostic.warning(
            "groups_on_both_sides",
            f"The split puts these groups on both sides: {', '.join(groups)}.",
        )
    if videos := sorted({s.video for s in test_segments} & {s.video for s in train_segments}):
        names = format_list([video.name for video in videos], 3)
        yield Diagnostic.warning(
            "videos_on_both_sides",
            f"The split puts {format_count(len(videos), 'video')} on both sides: {names}.",
            count=len(videos),
        )


def _check_units(splitter: Splitter, unit: SplitUnit) -> Iterator[Diagnostic]:
    segments = splitter.segments
    groups = sorted({segment.group for segment in segments if segment.group})
    if unit is SplitUnit.GROUP:
        keys = zip(segments, splitter.compute_unit_keys(unit) or (), strict=True)
        joined = [(key, s.group) for s, key in keys if s.group and key != s.group]
        if joined_groups := sorted({group for key, group in joined if key == joined[0][0]}):
            yield Diagnostic.warning(
                "groups_joined",
                f"Groups such as {format_list(joined_groups, 3)} share videos, and are tested "
                "together.",
            )
        if ungrouped_count := sum(segment.group is None for segment in segments):
            yield Diagnostic.warning(
                "clips_without_group",
                f"For {format_count(ungrouped_count, 'clip')} without a group, each video is a "
                "group.",
            )
    elif len(groups) > 1 and unit is not SplitUnit.ARENA:
        yield Diagnostic.warning(
            "groups_inseparable",
            f"Groups such as {format_list(groups, 3)} share videos, so the folds cannot separate "
            "them.",
        )
    elif unit in _FALLBACK_WARNINGS:
        yield Diagnostic.warning(f"folds_by_{unit.name.lower()}", _FALLBACK_WARNINGS[unit])


def _check_copies(originals: Mapping[Observation, str]) -> Iterator[Diagnostic]:
    first_by_key: dict[str, Observation] = {}
    copies = {
        observation.video: first.video
        for observation in sorted(originals, key=lambda observation: observation.video)
        if (first := first_by_key.setdefault(originals[observation], observation)).video
        != observation.video
    }
    for copy, original in list(copies.items())[:1]:
        yield Diagnostic.warning(
            "duplicate_videos",
            f"Of the videos, {len(copies)} duplicate another; for example, {copy} duplicates "
            f"{original}. Copies are never on both sides of a fold.",
        )


def _check_rare_classes(segments: Sequence[Segment], folds: Folds) -> Iterator[Diagnostic]:
    labels = [segment.label for segment in segments]
    if untrained := sorted({labels[index] for index in folds.find_novel_test_indices(labels)}):
        subject = (
            format_list(untrained) if len(untrained) == 1 else f"Each of {format_list(untrained)}"
        )
        yield Diagnostic.warning(
            "rare_classes",
            f"{subject} is too rare for the folds: a fold tests the class without training clips "
            "of it, and those test clips count as errors. Add clips of the class from another "
            "group, or drop it.",
        )


def _are_mostly_new(keys: Sequence[Hashable], folds: Folds) -> bool:
    """Return whether most test segments have a key that is absent from their fold's training."""
    return 2 * len(folds.find_novel_test_indices(keys)) > sum(len(fold.test) for fold in folds)


def _format_scope(splitter: Splitter, folds: Folds, in_new_scenes: bool) -> str:
    """Return a sentence that states the data to which the score generalises."""
    segments = splitter.segments
    if not _are_mostly_new([segment.video for segment in segments], folds):
        are_new = _are_mostly_new([(s.video, s.observation.crop) for s in segments], folds)
        population = "other subjects in" if are_new else "other time intervals of"
        return (
            f"The score holds only for {population} the videos that were trained on, since "
            "they are on both sides of the folds. On a new recording it may be far lower."
        )
    groups = [segment.group for segment in segments]
    # The app can save scenes as groups, and such groups do not identify the subjects.
    are_scenes = not set(groups).isdisjoint(splitter.scenes.values())
    is_grouped = len(set(groups) - {None}) > 1 and not are_scenes and _are_mostly_new(groups, folds)
    if in_new_scenes and is_grouped:
        return "The score holds for new groups (such as people) in new scenes."
    if in_new_scenes:
        return "The score holds for new scenes. Without groups, a person may be in several of them."
    is_one_scene = splitter.scene_confounding is SceneConfounding.SINGLE_SCENE
    scene_scope = (
        "the single scene of the data" if is_one_scene else "scenes like those that were filmed"
    )
    subject_scope = (
        "new groups (such as people)" if is_grouped else "new clips, perhaps of the same people"
    )
    return (
        f"The score holds for {subject_scope}, but only in {scene_scope}. "
        "In a new scene it may be far lower."
    )
