"""Encode the training clips for the descriptor selector and the calibrator."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fgar.core.arrays import FloatArray
from fgar.encoding.clips import Clip
from fgar.encoding.encoder import Encoder
from fgar.encoding.features import Features
from fgar.encoding.scenes import load_signature
from fgar.model_selection.calibrator import MIN_CLIPS, Calibrator
from fgar.model_selection.descriptor_selector import DescriptorSelector
from fgar.model_selection.out_of_fold import OutOfFoldScores, encode_labels, score_out_of_fold
from fgar.model_selection.splitter import Folds, Splitter
from fgar.models.fine_tuning import DescriptorHead, fine_tune_descriptors
from fgar.models.method import ExtractionPlan, TrainingContext
from fgar.runtime.parallel import limit_to_one_thread
from fgar.runtime.progress import discard_progress


class ClipVectors:
    """A `VectorSource` that fits each descriptor's encoder when it is first needed."""

    def __init__(self, clips: Sequence[Clip], training: TrainingContext) -> None:
        self._clips, self._training, self._settings = clips, training, training.settings
        self._labels = encode_labels(clip.segment for clip in clips)[1]
        self._encoder = training.encoder or Encoder(self._settings, {}, {})
        self._scores = dict(training.extraction_plan.scores)
        splitter = Splitter.from_clips(clips, self._settings)
        self.selector = DescriptorSelector(self, splitter, self._settings)
        self.head: DescriptorHead | None = None

    def plan_extraction(self) -> ExtractionPlan:
        """Return the extraction plan, without reading any expensive records."""
        needs_appearance = self.selector.needs_appearance
        names = self._settings.looks if needs_appearance else self._settings.descriptors or ()
        extractors = list(self._training.get_descriptors(names, self._clips).values())
        return ExtractionPlan(extractors, is_required=not needs_appearance, scores=self._scores)

    def fit_features(self, factors: dict[str, float]) -> Features:
        return Features.fit(self._fit_encoder(factors), self._clips, self._settings, factors)

    def compute_parts(self, names: Sequence[str]) -> Mapping[str, FloatArray]:
        features = self.fit_features(dict.fromkeys(names, 1.0))
        return features.fusion.split(features.transform_clips(self._clips))

    def compute_signatures(self) -> FloatArray:
        return np.array(
            [load_signature(clip.cached.observation, clip.cached.cache) for clip in self._clips]
        )

    def score_out_of_fold(self, factors: dict[str, float], folds: Folds) -> OutOfFoldScores:
        # A video may fail after extraction is planned, so the key includes the clip count.
        if (key := (*factors.items(), len(self._clips))) not in self._scores:
            vectors = self.fit_features(factors).transform_clips(self._clips)
            with limit_to_one_thread():
                self._scores[key] = score_out_of_fold(vectors, self._labels, folds, self._settings)
        return self._scores[key]

    def fit_calibrators(self, factors: dict[str, float]) -> tuple[Calibrator, Calibrator]:
        """Return calibrators for training scenes and for new scenes, where scores are lower."""
        if len(self._clips) < MIN_CLIPS or not self._can_hold_out(self._fit_encoder(factors)):
            return Calibrator(), Calibrator()
        splitter, folds = self.selector.splitter, self.selector.folds
        # With few clips, a shared encoder biases out-of-fold scores upward.
        is_nested = len(self._clips) <= self._settings.most_nested and not self._training.encoder
        scores = (self._score_nested if is_nested else self.score_out_of_fold)(factors, folds)
        scenes = [splitter.scenes.get(segment.observation) for segment in splitter.segments]
        is_in_new_scene = np.isin(scores.rows, folds.find_novel_test_indices(scenes))
        calibrator = Calibrator.from_clips(scores)
        return calibrator, calibrator.fit_thresholds(scores.select_rows(is_in_new_scene))

    def _fit_encoder(self, names: Collection[str]) -> Encoder:
        missing = [name for name in names if name not in self._encoder.parts]
        if new_descriptors := self._training.get_descriptors(missing, self._clips):
            new_descriptors, self.head = fine_tune_descriptors(
                new_descriptors, self._clips, self._settings, self._training.resources
            )
            self._encoder |= self._training.fit_encoder(self._clips, new_descriptors)
        return self._encoder.select_descriptors(names)

    def _score_nested(self, factors: dict[str, float], folds: Folds) -> OutOfFoldScores:
        """As `score_out_of_fold`, but refit the encoder in each fold."""
        descriptors = {name: self._encoder.parts[name].descriptor for name in factors}
        resources = replace(self._training.resources, progress=discard_progress)
        training, settings = replace(self._training, resources=resources), self._settings
        fold_scores = [score_out_of_fold(np.empty(0), self._labels, [], settings)]
        for fold in folds:
            clips = [self._clips[index] for index in fold.train]
            if any(not clip.is_still for clip in clips):
                encoder = training.fit_encoder(clips, descriptors)
                vectors = Features.fit(encoder, clips, settings, factors).transform_clips(
                    self._clips
                )
                with limit_to_one_thread():
                    fold_scores.append(score_out_of_fold(vectors, self._labels, [fold], settings))
        return OutOfFoldScores(*map(np.concatenate, zip(*fold_scores, strict=True)))

    def _can_hold_out(self, encoder: Encoder) -> bool:
        """Return whether out-of-fold scores are valid for clips that `encoder` was fitted on."""
        if set(encoder.training_fingerprints).isdisjoint(clip.content for clip in self._clips):
            return True
        # A fine-tuned descriptor was trained on the clips' labels. Raw factors become nearly
        # equidistant as the rank approaches the clip count.
        is_high_rank = encoder.settings.uses_raw_factors and 4 * encoder.settings.rank > len(
            self._clips
        )
        is_tuned = any(descriptor.has_seen_labels for descriptor in encoder.descriptors)
        return not (is_high_rank or is_tuned)
