"""Predict the Label page's timelines with the classifier and decoder that training uses."""

from dataclasses import dataclass, replace
from typing import Self

from fgar.cache.resources import Resources
from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.core.timeline import BoutFilter
from fgar.encoding.clips import load_clips, select_usable
from fgar.encoding.features import Features
from fgar.labelling.active_learner import ActiveLearner
from fgar.models.timeline.bouts import decode_timeline
from fgar.models.timeline.classifier import TimelineClassifier
from fgar.models.timeline.stillness import find_still_classes
from fgar.models.training_clips import mark_clips_labelled
from fgar.runtime.parallel import limit_to_one_thread

MAX_LABEL_GROWTH = 1.5
"""The model is refitted from scratch when the label count changes by this factor."""


@dataclass(frozen=True)
class TimelinePredictor:
    """A timeline model without mirror augmentation or a temporal network, which are too slow."""

    features: Features
    classifier: TimelineClassifier
    still_classes: list[str]
    tuning_label_count: int
    """The number of labels on which the windows, calibration and decoder were tuned."""

    @classmethod
    def from_learner(
        cls, learner: ActiveLearner, resources: Resources, previous: Self | None = None
    ) -> Self | None:
        """Fit on the labels of `learner`. Return None if recordings have fewer than two classes.

        The windows, calibration and decoder of `previous` are reused while the label count is
        within a factor of `MAX_LABEL_GROWTH` of its `tuning_label_count`.
        """
        features, settings = learner.unweighted_index.reducer.features, learner.settings
        labels = [label for label in learner.labels if label.observation.is_recording]
        clips = select_usable(load_clips(labels, settings, resources, features.encoder.descriptors))
        if len({clip.segment.label for clip in clips}) < 2:
            return None
        mark_clips_labelled(clips)
        still_classes = find_still_classes(clips)
        growth = len(clips) / previous.tuning_label_count if previous else 0
        with limit_to_one_thread():
            if (
                previous
                and previous.features is features
                and 1 / MAX_LABEL_GROWTH < growth < MAX_LABEL_GROWTH
                and (
                    classifier := previous.classifier.refit_regression(
                        features, clips, settings.seed
                    )
                )
            ):
                return replace(previous, classifier=classifier, still_classes=still_classes)
            selected_features = replace(
                features, encoder=features.encoder.select_descriptors(learner.index.factors)
            )
            linear_settings = replace(settings, sequence_model="linear")
            classifier = TimelineClassifier.fit(
                selected_features, clips, (), linear_settings, None, 1
            )
        return cls(features, classifier, still_classes, len(clips)) if classifier else None

    def predict_bouts(self, observation: Observation, resources: Resources) -> list[Segment]:
        """Return the predicted bouts of `observation`; none if its video is unusable."""
        encoder = self.features.encoder
        clips = load_clips([Segment(observation)], encoder.settings, resources, encoder.descriptors)
        for full_clip in select_usable(clips):
            scores = self.classifier.compute_scores_without_novelty(self.features, full_clip)
            timeline = decode_timeline(
                full_clip, scores, self.still_classes, BoutFilter(), full_clip.cached.gaps
            )
            return [
                replace(bout, observation=observation, prediction=None)
                for bout in timeline.segments
            ]
        return []
