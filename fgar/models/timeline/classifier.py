"""The sequence classifier, which is trained on recordings and scores each time step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fgar.core.class_groups import ClassGroups
from fgar.core.settings import Settings
from fgar.core.time_steps import UNKNOWN
from fgar.core.timeline import BoutFilter
from fgar.encoding.clips import Clip
from fgar.encoding.features import Features
from fgar.encoding.recordings import Mirror, Recording, group_into_recordings
from fgar.encoding.time_scales import TimeScales
from fgar.encoding.windows import FeatureSequence, WindowEncoder
from fgar.model_selection.splitter import Splitter, SplitUnit
from fgar.models.timeline.bouts import decode_timeline
from fgar.models.timeline.decoder_training import (
    ClassGroupModel,
    DecoderTrainer,
    compute_step_scores,
)
from fgar.models.timeline.labelled_recording import LabelledRecording
from fgar.models.timeline.network import TemporalNetwork
from fgar.models.timeline.novelty import NoveltyDetector
from fgar.models.timeline.regression import StepRegression
from fgar.models.timeline.scores import ClipModel, TimeStepScores
from fgar.models.timeline.selection import (
    FOLD_COUNT,
    SINGLE_RECORDING_DESCRIPTION,
    SequenceCandidate,
    compute_mean_scores,
    select_optional_descriptors,
    select_sequence_model,
    select_window_widths,
)
from fgar.models.timeline.selection_summary import TimelineSelection
from fgar.models.timeline.stillness import find_still_classes
from fgar.runtime.parallel import limit_to_one_thread
from fgar.storage.schema import hash_value


@dataclass(frozen=True)
class TimelineClassifier:
    class_groups: ClassGroups
    windows: WindowEncoder
    mirrors: list[Mirror]
    """The mirrored views of a recording, whose scores are averaged."""
    regression: StepRegression
    networks: list[TemporalNetwork]
    """An optional ensemble, whose mean score has the same weight as the regression's."""
    group_models: list[ClassGroupModel]
    novelty: NoveltyDetector | None
    """Models of formats 1 and 2 have none."""
    selection: TimelineSelection

    @classmethod
    def fit(
        cls,
        features: Features,
        clips: Sequence[Clip],
        hidden: Sequence[Clip],
        settings: Settings,
        previous: TimelineClassifier | None,
        thread_count: int,
    ) -> Self | None:
        """Fit a classifier, or return None if the labelled steps have fewer than two states.

        The `hidden` clips are excluded even as context. If `previous` is given, its window encoder
        is reused.
        """
        class_groups = ClassGroups.from_segments(clip.segment for clip in clips)
        seed = settings.seed
        recordings = [recording for recording, _ in group_into_recordings(clips, hidden)]
        windows = (
            previous.windows if previous else WindowEncoder.fit(features.encoder, recordings, seed)
        )
        labelled = _create_labelled_recordings(clips, hidden, class_groups, windows.hop)
        all_states = np.concatenate([recording.states for recording in labelled])
        if len(np.unique(all_states[all_states[:, 0] != UNKNOWN], axis=0)) < 2:
            return None
        folds = Splitter.from_clips(clips, settings).split(seed, FOLD_COUNT)
        with_labels = [
            recording for recording in labelled if (recording.segment_indices != UNKNOWN).any()
        ]
        baseline = SequenceCandidate(
            features,
            windows,
            [()],
            with_labels,
            folds.folds,
            class_groups.state_counts,
            seed,
            thread_count,
        )
        baseline = baseline if previous else select_optional_descriptors(baseline, settings)
        if not previous and 2 * sum(clip.segment.is_sampled for clip in clips) > len(clips):
            baseline = select_window_widths(baseline)
        if folds.unit is SplitUnit.TIME or not baseline.folds:
            best, networks, held_out = baseline, list[TemporalNetwork](), baseline.regression_scores
            selection = TimelineSelection(SINGLE_RECORDING_DESCRIPTION)
        else:
            best, networks, held_out, selection = select_sequence_model(baseline, settings)
        regression, motionless_classes = best.fit_regression(), find_still_classes(clips)
        decoder_trainer = DecoderTrainer(
            class_groups,
            TimeScales.from_recordings(recordings),
            windows.hop,
            labelled,
            held_out,
            motionless_classes,
        )
        novelty = NoveltyDetector.fit(
            best.recordings, [views[0] for views in best.views], best.folds
        )
        classifier = cls(
            class_groups,
            best.windows,
            best.mirrors,
            regression,
            networks,
            decoder_trainer.fit_group_models(),
            novelty,
            selection,
        )
        labels_nothing = not any(
            decode_timeline(
                labelled.full_clip, classifier._score_views(views), motionless_classes, BoutFilter()
            ).segments
            for labelled, views in zip(best.recordings, best.views, strict=True)
        )
        selection = replace(
            selection, held_out=decoder_trainer.compute_agreement(), labels_nothing=labels_nothing
        )
        return replace(classifier, selection=selection)

    def refit_regression(self, features: Features, clips: Sequence[Clip], seed: int) -> Self | None:
        """Return a copy with only the regression refitted, or None if the class groups differ."""
        class_groups = ClassGroups.from_segments(clip.segment for clip in clips)
        if hash_value(class_groups) != hash_value(self.class_groups):
            return None
        labelled = _create_labelled_recordings(clips, (), class_groups, self.windows.hop)
        candidate = SequenceCandidate(
            features, self.windows, self.mirrors, labelled, (), class_groups.state_counts, seed, 1
        )
        return replace(self, regression=candidate.fit_regression())

    def compute_scores_without_novelty(self, features: Features, full_clip: Clip) -> TimeStepScores:
        """Return the scores of `full_clip`, with no step flagged as novel."""
        with limit_to_one_thread():
            return self._score_views(
                features.encode_sequences(Recording(full_clip.cached), self.windows, self.mirrors)
            )

    def compute_scores(
        self, model: ClipModel, full_clip: Clip, thread_count: int
    ) -> TimeStepScores:
        with limit_to_one_thread():
            recording = Recording(full_clip.cached)
            views = model.features.encode_sequences(
                recording, self.windows, self.mirrors, thread_count
            )
            scores = self._score_views(views)
            if self.novelty:
                is_novel = self.novelty.find_novel_steps(recording, views[0])
                scores = replace(scores, is_novel=is_novel)
        return replace(scores, is_novel_scene=bool(model.is_new_scene(full_clip.cached)))

    def _score_views(self, views: Sequence[FeatureSequence]) -> TimeStepScores:
        scores = compute_mean_scores([self.regression], views)
        if self.networks:
            scores = (scores + compute_mean_scores(self.networks, views)) / 2
        return compute_step_scores(self.group_models, self.class_groups, self.windows.hop, scores)


def _create_labelled_recordings(
    clips: Sequence[Clip], hidden: Sequence[Clip], class_groups: ClassGroups, hop: float
) -> list[LabelledRecording]:
    grouped = group_into_recordings(clips, hidden)
    scales = TimeScales.from_recordings([recording for recording, _ in grouped])
    return [
        LabelledRecording.from_clips(
            recording, {index: clips[index] for index in indices}, class_groups, scales, hop
        )
        for recording, indices in grouped
    ]
