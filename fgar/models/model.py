"""The default method: attribute vectors, classified by an SVM."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from fgar.attributes.neighbours import compute_knn_similarities, find_nearest_neighbours
from fgar.cache.resources import Resources
from fgar.core.arrays import FloatArray
from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import FgarError
from fgar.core.prediction import Prediction
from fgar.core.segment import has_timeline_labels
from fgar.core.settings import Settings
from fgar.core.timeline import BoutFilter, Gap, Timeline, UnobservedReason
from fgar.descriptors.protocol import Extractor
from fgar.encoding.cached_video import CachedVideo
from fgar.encoding.clips import Clip, find_common_frame_rate
from fgar.encoding.duplicates import Fingerprints, create_empty_fingerprints
from fgar.encoding.features import Features
from fgar.encoding.scenes import Scenes, find_scenes
from fgar.model_selection.calibrator import Calibrator
from fgar.model_selection.descriptor_selector import DescriptorSelection
from fgar.models.classifier import ClipClassifier
from fgar.models.clip_vectors import ClipVectors
from fgar.models.fine_tuning import DescriptorHead
from fgar.models.method import MODEL_FILE, ExtractionPlan, Method, TimelineMethod, TrainingContext
from fgar.models.timeline.bouts import decode_timeline
from fgar.models.timeline.classifier import TimelineClassifier
from fgar.models.timeline.selection_summary import TimelineSelection
from fgar.models.timeline.sliding_window import SlidingWindow
from fgar.models.timeline.stillness import find_still_classes
from fgar.runtime.parallel import get_worker_count, limit_to_one_thread
from fgar.runtime.progress import Stage

MAX_UNOBSERVED_FRACTION = 0.95  # of a clip's duration


@dataclass(frozen=True)
class TrainingExample:
    """A training clip. Models are shared, so `name` never includes a directory."""

    name: str
    content: str
    label: str
    start: float | None
    end: float | None

    @classmethod
    def from_clip(cls, clip: Clip) -> Self:
        segment = clip.segment
        return cls(
            segment.observation.name or segment.video.name,
            clip.content,
            segment.label,
            segment.start,
            segment.end,
        )


@dataclass(frozen=True, kw_only=True)
class Model(TimelineMethod):
    settings: Settings
    selection: DescriptorSelection
    features: Features
    classifier: ClipClassifier
    head: DescriptorHead | None
    scenes: Scenes | None
    """The scenes of the training clips. Models of format 1 have none."""
    new_scene_calibration: Calibrator
    has_motionless_examples: bool
    still_classes: list[str]
    """The classes that may be predicted for a motionless interval of a recording."""
    labels_frozen_frames: bool = False
    """Models of formats 1 and 2 treat a frozen frame as a motionless subject."""
    examples: list[TrainingExample]
    example_features: FloatArray  # (n_examples, n_features)
    sliding_window: SlidingWindow
    timeline: TimelineClassifier | None = None
    true_rate: float | None = None

    @classmethod
    def plan_extraction(cls, clips: Sequence[Clip], training: TrainingContext) -> ExtractionPlan:
        return ClipVectors(clips, training).plan_extraction()

    @classmethod
    def fit(
        cls,
        clips: Sequence[Clip],
        training: TrainingContext,
        selection: DescriptorSelection | None = None,
    ) -> Self:
        source, settings = ClipVectors(clips, training), training.settings
        selection = selection or source.selector.select_descriptors(
            training.extraction_plan.unavailable_reason
        )
        _, scenes = find_scenes(
            (clip.cached.observation for clip in clips), training.resources.cache
        )
        features = source.fit_features(selection.nonzero_factors)
        training.resources.progress(Stage.CLASSIFY, 0, 1)
        vectors, segments = features.transform_clips(clips), [clip.segment for clip in clips]
        calibration, new_scene_calibration = source.fit_calibrators(selection.nonzero_factors)
        with limit_to_one_thread():
            classifier = ClipClassifier.fit(vectors, segments, settings, calibration)
        training.resources.progress(Stage.CLASSIFY, 1, 1)
        return cls(
            settings=settings,
            selection=selection,
            features=features,
            classifier=classifier,
            head=source.head,
            scenes=scenes,
            new_scene_calibration=new_scene_calibration,
            has_motionless_examples=any(clip.is_still for clip in clips),
            still_classes=find_still_classes(clips),
            examples=[TrainingExample.from_clip(clip) for clip in clips],
            example_features=vectors.astype(np.float16),
            sliding_window=SlidingWindow(
                float(np.median([clip.duration_seconds for clip in clips]))
            ),
            true_rate=find_common_frame_rate(clips),
        )

    def refit(self, clips: Sequence[Clip], resources: Resources) -> Self:
        """Return a model fitted on `clips` with the same encoders, windows and descriptors."""
        training = TrainingContext(self.settings, resources, self.features.encoder)
        model = self.fit(clips, training, self.selection)
        # The timelines of a model of format 3 may use a descriptor that its clips do not.
        model = replace(model, features=replace(model.features, encoder=self.features.encoder))
        return model.fit_timeline(clips, resources, previous=self.timeline)

    @classmethod
    def load(cls, path: str | Path) -> Model:
        return cls.require_attribute_model(MODEL_FILE.load(Path(path)))

    @staticmethod
    def require_attribute_model(model: Method) -> Model:
        """Return `model` if it has attribute vectors to inspect, or raise an `FgarError`."""
        if not isinstance(model, Model):
            raise FgarError(
                f"A model of the method '{model.settings.method}' has no attribute vectors, and so "
                "no trajectories or evidence to show. Choose one of the default method."
            )
        return model

    def fit_timeline(
        self,
        clips: Sequence[Clip],
        resources: Resources,
        hidden: Sequence[Clip] = (),
        previous: TimelineClassifier | None = None,
    ) -> Self:
        if not has_timeline_labels([clip.segment for clip in clips]):
            return self
        arguments = (
            self.features,
            clips,
            hidden,
            self.settings,
            previous,
            get_worker_count(resources.jobs),
        )
        (timeline,) = resources.map_calls(TimelineClassifier.fit, [arguments], Stage.TIMELINE)
        return replace(self, timeline=timeline)

    @property
    def classes(self) -> list[str]:  # type: ignore[override]
        return self.classifier.classes

    @property
    def timeline_selection(self) -> TimelineSelection | None:
        return self.timeline.selection if self.timeline else None

    @property
    def warnings(self) -> list[Diagnostic]:
        warning = Diagnostic.warning("looks_unavailable", self.selection.reason)
        return [warning] if self.selection.is_fallback else []

    @property
    def extractors(self) -> Sequence[Extractor]:
        return self.features.encoder.descriptors

    @property
    def timeline_extractors(self) -> Sequence[Extractor]:
        names = self.timeline.windows.axes if self.timeline else self.features.encoder.parts
        return self.features.encoder.select_descriptors(names).descriptors

    @property
    def training_fingerprints(self) -> Fingerprints:
        # A frozen encoder was fitted on other videos than the classifier.
        contents = (example.content for example in self.examples)
        return create_empty_fingerprints(contents) | self.features.encoder.training_fingerprints

    def count_head_correct(self, clips: Sequence[Clip]) -> int | None:
        """Count the clips that the descriptor head labels correctly. None if there is no head."""
        if self.head is None:
            return None
        return sum(
            self.head.predict_label(self.features.encoder, clip) == clip.segment.label
            for clip in clips
        )

    def classify_clips(self, clips: Sequence[Clip], thread_count: int = 1) -> list[Prediction]:
        vectors = self.features.transform_clips(clips, thread_count)
        scores = self.classifier.svm.compute_scores(vectors)
        similarities = compute_knn_similarities(
            vectors, self.example_features, self.classifier.calibration.n_neighbours
        )
        videos = {clip.cached.observation: clip.cached for clip in clips}
        is_new = {key: self.is_new_scene(cached) for key, cached in videos.items()}
        return [
            self._create_prediction(clip, clip_scores, similarity, is_new[clip.cached.observation])
            for clip, clip_scores, similarity in zip(clips, scores, similarities, strict=True)
        ]

    def is_new_scene(self, cached: CachedVideo) -> bool | None:
        return self.scenes.is_new(cached.observation, cached.cache) if self.scenes else None

    def segment_recording(
        self, full_clip: Clip, bout_filter: BoutFilter, thread_count: int = 1
    ) -> Timeline:
        gaps = self._get_gaps(full_clip)
        if reason := self._get_abstention_reason(full_clip):
            start, end = full_clip.cached.span
            return Timeline(full_clip.segment.observation, end - start, (), tuple(gaps), reason)
        scores = (self.timeline or self.sliding_window).compute_scores(
            self, full_clip, thread_count
        )
        return decode_timeline(full_clip, scores, self.still_classes, bout_filter, gaps)

    def find_nearest_examples(self, clip: Clip, count: int) -> list[TrainingExample]:
        """Return the `count` training clips most similar to `clip`, nearest first."""
        indices = find_nearest_neighbours(
            self.example_features, self.features.transform_clips([clip])[0], count
        )
        return [self.examples[index] for index in indices]

    def _get_gaps(self, clip: Clip) -> list[Gap]:
        ignored_reason = UnobservedReason.FROZEN_FRAMES if self.labels_frozen_frames else None
        return [gap for gap in clip.cached.gaps if gap.reason != ignored_reason]

    def _get_abstention_reason(self, clip: Clip) -> str | None:
        """Return why the model cannot label `clip`, or None if it can."""
        start, end = np.clip(clip.segment.span, *clip.cached.span)
        for gap in self._get_gaps(clip):
            if min(gap.end, end) - max(gap.start, start) >= MAX_UNOBSERVED_FRACTION * (end - start):
                return f"{clip.segment} has no usable picture, as {gap.reason}."
        if clip.is_still and not self.has_motionless_examples:
            return f"Nothing moves in {clip.segment}, and no training clip was motionless."
        return None

    def _create_prediction(
        self, clip: Clip, scores: FloatArray, knn_similarity: float, is_new: bool | None
    ) -> Prediction:
        if reason := self._get_abstention_reason(clip):
            return Prediction(clip.segment, reason=reason)
        calibration = self.new_scene_calibration if is_new else self.classifier.calibration
        probabilities = calibration.compute_probabilities(scores.astype(float))
        return Prediction(
            clip.segment,
            label=self.classes[scores.argmax()],
            confidence=float(probabilities.max()),
            calibrated=calibration.is_calibrated,
            unfamiliar=calibration.is_novel(scores, knn_similarity),
            new_scene=is_new,
            probabilities=dict(zip(self.classes, probabilities.tolist(), strict=True)),
            scores=dict(zip(self.classes, scores.tolist(), strict=True)),
        )
