"""The interface that a method implements to be trained, cross-validated, saved and loaded."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, cast

from fgar.cache.resources import Resources
from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import FgarError
from fgar.core.prediction import Prediction
from fgar.core.registry import METHODS, load_class
from fgar.core.settings import Settings
from fgar.core.timeline import BoutFilter, Timeline
from fgar.descriptors.protocol import Descriptor, Extractor, create_descriptors
from fgar.encoding.clips import Clip, FailedClip, select_usable
from fgar.encoding.duplicates import Fingerprints
from fgar.encoding.encoder import Encoder
from fgar.model_selection.out_of_fold import OutOfFoldScores
from fgar.models.timeline.selection_summary import TimelineSelection
from fgar.storage import upgrades
from fgar.storage.container import FileFormat
from fgar.storage.schema import register_tagged_union


@dataclass(frozen=True)
class ExtractionPlan:
    """The records that training requests, so that they can be extracted in parallel in advance."""

    extractors: Sequence[Extractor] = ()
    is_required: bool = True
    """False if the records are only candidates, and training can proceed without them."""
    scores: Mapping[object, OutOfFoldScores] = field(default_factory=dict)
    """Out-of-fold scores computed during planning, cached for `Method.fit`."""
    unavailable_reason: str | None = None
    """Why the records could not be extracted, or None."""


@dataclass(frozen=True)
class TrainingContext:
    """The inputs of `Method.fit` other than the clips."""

    settings: Settings
    resources: Resources
    encoder: Encoder | None = None
    """A frozen encoder, used instead of fitting one."""
    background: Encoder | None = None
    """A pretrained encoder whose mixtures are used in addition to the fitted ones."""
    extraction_plan: ExtractionPlan = field(default_factory=ExtractionPlan)
    source: Path | None = None
    """The model file or video directory that the pretrained encoder came from."""

    @property
    def method(self) -> type[Method]:
        return load_method_class(self.settings)

    @property
    def pretrained_encoder(self) -> Encoder | None:
        """The frozen or background encoder, if there is one."""
        return self.encoder or self.background

    def get_descriptors(
        self, names: Collection[str], clips: Sequence[Clip] = ()
    ) -> dict[str, Descriptor]:
        """Return the descriptors in `names`, adapted to `clips`.

        The pretrained encoder's descriptors take precedence: its mixtures are valid only for them.
        """
        segments = [clip.segment for clip in clips]
        pretrained_parts = self.pretrained_encoder.parts if self.pretrained_encoder else {}
        created = create_descriptors(
            (name for name in names if name not in pretrained_parts), self.settings, segments
        )
        return {
            name: pretrained_parts[name].descriptor if name in pretrained_parts else created[name]
            for name in names
        }

    def fit_encoder(self, clips: Sequence[Clip], descriptors: Mapping[str, Descriptor]) -> Encoder:
        encoder = Encoder.fit(clips, descriptors, self.settings, self.resources)
        return (
            encoder.add_background(self.background, clips, self.resources)
            if self.background
            else encoder
        )


class Method(ABC):
    """A clip classification method. Each instance is a fitted model.

    Subclasses are dataclasses, whose fields are stored in the model file.
    """

    settings: Settings
    classes: list[str]
    true_rate: float | None = None
    """The most common frame rate of the training videos that have none in their header."""

    @classmethod  # noqa: B027
    def require_installed(cls, settings: Settings) -> None:
        """Raise an `FgarError` if a dependency is missing. Called before any video is read."""

    @classmethod
    def plan_extraction(cls, clips: Sequence[Clip], training: TrainingContext) -> ExtractionPlan:
        """Return the records to extract before `fit`. Any others are extracted on demand."""
        return ExtractionPlan()

    @classmethod
    @abstractmethod
    def fit(cls, clips: Sequence[Clip], training: TrainingContext) -> Self:
        """Fit a model using only `clips`, which have at least two classes."""

    @property
    def extractors(self) -> Sequence[Extractor]:
        """The extractors of the records that prediction reads."""
        return ()

    @property
    def warnings(self) -> list[Diagnostic]:
        """The warnings from training."""
        return []

    @property
    def training_fingerprints(self) -> Fingerprints | None:
        """The fingerprints of the training videos, or None if the method does not store them."""
        return None

    @abstractmethod
    def classify_clips(self, clips: Sequence[Clip]) -> list[Prediction]:
        """Return one prediction per clip. `clips` is not empty."""

    def predict(self, clips: Sequence[Clip | FailedClip]) -> list[Prediction]:
        """Return one prediction per clip. A failed clip gets its reason and no label."""
        predictions = iter(
            self.classify_clips(usable_clips) if (usable_clips := select_usable(clips)) else ()
        )
        return [
            replace(next(predictions), note=clip.cached.crop_warning)
            if isinstance(clip, Clip)
            else Prediction(clip.segment, reason=clip.reason)
            for clip in clips
        ]


class TimelineMethod(Method):
    """A method that also segments whole recordings into bouts."""

    @abstractmethod
    def fit_timeline(
        self, clips: Sequence[Clip], resources: Resources, hidden: Sequence[Clip] = ()
    ) -> Self:
        """Return a copy with a sequence model fitted on the recordings, excluding `hidden`."""

    @abstractmethod
    def segment_recording(
        self, full_clip: Clip, bout_filter: BoutFilter, thread_count: int = 1
    ) -> Timeline:
        """Return the timeline of the observation that `full_clip` covers."""

    @property
    @abstractmethod
    def timeline_extractors(self) -> Sequence[Extractor]:
        """The extractors of the records that `segment_recording` reads."""

    @property
    @abstractmethod
    def timeline_selection(self) -> TimelineSelection | None:
        """The selected sequence model, or None if the model was trained only on clips."""


def format_clips_only(settings: Settings) -> str:
    """Return the reason why a method that is not a `TimelineMethod` gives no timeline."""
    return f"The method '{settings.method}' labels only clips, not whole recordings."


def load_method_class(settings: Settings) -> type[Method]:
    return cast(type[Method], load_class(METHODS, settings.method))


register_tagged_union(Method, METHODS)
MODEL_FILE: FileFormat[Method] = FileFormat("model", Method, upgrades.MODEL)


def require_model_path(path: Path) -> None:
    """Raise an `FgarError` if saving a model as `path` would replace a file of another type."""
    if path.is_file() and path.stat().st_size and not MODEL_FILE.is_format_of(path):
        raise FgarError(f"{path} exists and is not a model. Name another file.")
