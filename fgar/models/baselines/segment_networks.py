"""TSN (Wang et al., 2016) and TSM (Lin et al., 2019), as methods."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from fgar.core.arrays import FloatArray
from fgar.core.diagnostic import Diagnostic
from fgar.core.prediction import Prediction
from fgar.core.settings import Settings
from fgar.descriptors.cnn3d.parts import Weights
from fgar.descriptors.devices import require_torch
from fgar.encoding.clips import Clip, find_common_frame_rate
from fgar.encoding.duplicates import Fingerprints, collect_fingerprints
from fgar.model_selection.calibrator import Calibrator
from fgar.model_selection.out_of_fold import encode_labels
from fgar.models.baselines.jpeg_frames import JpegFrames
from fgar.models.baselines.sampling import sample_test_view
from fgar.models.method import ExtractionPlan, Method, TrainingContext
from fgar.runtime.progress import ProgressCallback, Stage

TEST_PHASES = (0.25, 0.75)
MIN_TRAINING_ACCURACY = 0.8
_SOFTMAX = Calibrator(inverse_temperature=1.0)


@dataclass(frozen=True)
class Tsn(Method):
    """A temporal segment network. It scores frames independently, so it ignores their order."""

    default_shift_parts: ClassVar[int | None] = None

    settings: Settings
    classes: list[str]
    weights: Weights
    shift_parts: int | None
    """1 / `shift_parts` of the channels shift forward in time, and as many shift back."""
    phases: tuple[float, ...]
    """The offset within every segment at which each test-time view is sampled."""
    training_accuracy: float
    """The accuracy on augmented training clips over the last fifth of fine-tuning."""
    fingerprints: Fingerprints
    true_rate: float | None = None

    @classmethod
    def require_installed(cls, settings: Settings) -> None:
        require_torch(f"The method '{settings.method}'")

    @classmethod
    def plan_extraction(cls, clips: Sequence[Clip], training: TrainingContext) -> ExtractionPlan:
        return ExtractionPlan([_TrainingJpegFrames(training.settings.baseline_side)])

    @classmethod
    def fit(cls, clips: Sequence[Clip], training: TrainingContext) -> Self:
        settings, resources = training.settings, training.resources
        from fgar.models.baselines.tuning import fine_tune_network

        extractor = _TrainingJpegFrames(settings.baseline_side)
        extractor.prepare_weights(resources.progress)
        clips = sorted(clips, key=lambda clip: (clip.identity, clip.segment.span))
        classes, labels = encode_labels(clip.segment for clip in clips)
        arguments = (
            list(map(extractor.select_clip_frames, clips)),
            labels,
            settings,
            cls.default_shift_parts,
        )
        ((weights, accuracy),) = resources.map_calls(fine_tune_network, [arguments], Stage.TUNE)
        return cls(
            settings,
            classes,
            weights,
            cls.default_shift_parts,
            TEST_PHASES,
            accuracy,
            collect_fingerprints(clips),
            find_common_frame_rate(clips),
        )

    @property
    def training_fingerprints(self) -> Fingerprints:
        return self.fingerprints

    @property
    def extractors(self) -> Sequence[JpegFrames]:
        return [JpegFrames(self.settings.baseline_side)]

    @property
    def warnings(self) -> list[Diagnostic]:
        message = (
            f"A network of the method '{self.settings.method}' ended with a training accuracy "
            f"below {MIN_TRAINING_ACCURACY:.0%}. Increase baseline_steps or baseline_side."
        )
        is_underfitted = self.training_accuracy < MIN_TRAINING_ACCURACY
        return [Diagnostic.warning("network_underfitted", message)] if is_underfitted else []

    def classify_clips(self, clips: Sequence[Clip]) -> list[Prediction]:
        self.require_installed(self.settings)
        from fgar.models.baselines.network import SegmentNetwork

        network = SegmentNetwork(self.weights, len(self.classes), self.settings, self.shift_parts)
        views = (
            np.stack([sample_test_view(frames, phase, self.settings) for phase in self.phases])
            for frames in map(self.extractors[0].select_clip_frames, clips)
        )
        return list(map(self._create_prediction, clips, network.compute_scores(views), strict=True))

    def _create_prediction(self, clip: Clip, scores: FloatArray) -> Prediction:
        probabilities = _SOFTMAX.compute_probabilities(scores.astype(float))
        return Prediction(
            clip.segment,
            label=self.classes[scores.argmax()],
            confidence=float(probabilities.max()),
            probabilities=dict(zip(self.classes, probabilities.tolist(), strict=True)),
        )


class Tsm(Tsn):
    """TSN with a temporal shift: each frame takes some channels from its two neighbours."""

    default_shift_parts = 8


class _TrainingJpegFrames(JpegFrames):
    """`JpegFrames` that also fetch the ImageNet weights, which only training needs."""

    def prepare_weights(self, progress: ProgressCallback) -> None:
        from fgar.models.baselines.tuning import load_pretrained_weights

        load_pretrained_weights(1, progress)
