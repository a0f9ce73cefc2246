"""The interface of extractors and descriptors. Other packages treat all descriptors alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np

from fgar.attributes.linear import LinearModel
from fgar.cache.records import Batch, RecordSlice
from fgar.core.arrays import FloatArray, IntArray, RecordArray
from fgar.core.registry import DESCRIPTORS, load_class
from fgar.core.segment import Segment
from fgar.core.settings import ExtractionSettings, Settings
from fgar.runtime.progress import ProgressCallback
from fgar.storage.schema import register_tagged_union
from fgar.video.decoding import Frame
from fgar.video.info import VideoInfo

LOCATION_FIELDS = [
    ("start", np.float64),  # seconds
    ("end", np.float64),
    ("scale", np.float32),
    ("position", np.float32, 2),  # from 0 to 1 across the view
    ("points", np.float32, (1, 2)),  # source pixels; a trajectory has one for each step
]
"""The fields that locate each record of a descriptor in time and space."""
Pooling = Literal["mixture", "mean", "change"]
"""How records are pooled into a clip's vector.

"mean" and "change" require a field "weight", whose values sum to 1 in each batch.
"""
Input = Literal["frames", "track"]
"""A source that an extractor can read. A track requires a view that follows the subject."""
CUT_PERIOD_SECONDS = 10.0
"""A long recording is split into parts only at multiples of this time."""
DEPENDENCY_WARMUP_SECONDS = 2.0
"""An extractor receives its dependencies' batches from this long before the start of a part."""


class Extractor(ABC):
    """Computes one video's records from its declared inputs. The records are cached."""

    file_suffix: ClassVar[str]
    """Extractors with the same suffix and `get_cache_key` share their records."""
    dtype: ClassVar[np.dtype[Any]]
    inputs: ClassVar[tuple[Input, ...]] = ("frames",)
    """The sources that `extract` receives, besides the records of `dependencies`."""
    uses_tracked_crop: ClassVar[bool] = True
    """False if it receives the fixed arena even when the view follows the subject."""
    cost: ClassVar[float] = 0.0
    """The approximate seconds of one laptop core per second of video."""
    shares_memory: ClassVar[bool] = False
    """True if it runs in threads, because a copy per process would take too much memory."""

    @property
    def dependencies(self) -> Sequence[Extractor]:
        """The extractors whose records this one reads."""
        return ()

    def get_cache_key(self, settings: ExtractionSettings) -> object:
        """Return all that determines the records, besides the video and `dependencies`."""
        return settings

    def prepare_weights(self, progress: ProgressCallback) -> None:  # noqa: B027
        """Fetch any weights before the workers start, or raise an `UnavailableError`."""

    def estimate_seconds(self, video: VideoInfo, worker_count: int) -> float:
        """Return the approximate extraction time of `video` when all workers are busy."""
        return self.cost * video.duration / worker_count

    def needs_frame(self, frame: Frame) -> bool:
        """Return whether `extract` receives `frame`, which stays in memory until it is read."""
        return True

    def get_warmup_seconds(self, settings: ExtractionSettings) -> float | None:
        """Return how long before a part to start, so that its batches equal those of one pass.

        With None, a video is never split into parts.
        """
        return None

    @abstractmethod
    def extract(self, *args: Any, **kwargs: Any) -> Iterator[Batch]:
        """Yield batches in time order, at least one per video.

        The positional arguments are, in order: an `Iterator[Frame]` or a `Track` for each of
        `inputs`, the `ExtractionSettings`, and an `Iterator[Batch]` per dependency.
        """


class Descriptor(Extractor):
    """An extractor whose records have `LOCATION_FIELDS` and feature values.

    A model file stores the descriptor's dataclass fields.
    """

    title: ClassVar[str]
    evidence_group: ClassVar[str] = "Other"
    """The heading under which its contribution to a decision is reported."""
    summary: ClassVar[str]
    """What it describes, in a few words."""
    describes_motion: ClassVar[bool] = True
    """False if it describes appearance, which the scene may confound."""
    can_mirror: ClassVar[bool] = False
    pooling: ClassVar[Pooling] = "mixture"
    fusion_weight: ClassVar[float] = 1.0
    """The descriptor's weight in the fused vector."""
    prior: ClassVar[float] = 0.9
    """The prior probability that it is useful. A costly descriptor needs more evidence."""
    timeline_gain: ClassVar[float] = 1.0
    """A factor on `fusion_weight` for timelines, which weakens its regularisation."""
    max_components: ClassVar[int | None] = None
    """The number of PCA components if the settings would keep all dimensions."""

    has_seen_labels: bool = False

    @classmethod
    def fetch_requirements(cls, settings: Settings, progress: ProgressCallback) -> None:
        """Fetch what `from_settings` needs before workers start, or raise if not installed."""

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Return the descriptor for a new model."""
        return cls()

    def adapt_to_segments(self, segments: Sequence[Segment]) -> Self:
        """Return the descriptor adapted to the durations of `segments`."""
        return self

    @classmethod
    def get_context_seconds(cls, segments: Sequence[Segment]) -> float:
        """Return how far records may extend past the ends of `segments`, if above 1 second."""
        return 0.0

    def get_values(self, records: RecordArray) -> FloatArray:
        """Return the feature values as float32, shape (n_records, n_values)."""
        return records["values"].astype(np.float32)

    def mirror_records(self, records: RecordArray, axis: int) -> RecordArray:
        """Return the records of the video flipped in x (0) or y (1), if `can_mirror`."""
        return records


class TunableDescriptor(Descriptor):
    """A descriptor that is fine-tuned on labels before the encoder is fitted."""

    @abstractmethod
    def fine_tune(
        self,
        clips: Sequence[Callable[[Extractor], RecordSlice]],
        labels: IntArray,
        head: LinearModel,
        settings: Settings,
    ) -> tuple[Self, LinearModel]:
        """Fine-tune jointly with `head`, which classifies the mean of a clip's values.

        Each of `clips` is a function from an extractor to that clip's records.
        """


register_tagged_union(Descriptor, DESCRIPTORS)


def load_descriptor_class(name: str) -> type[Descriptor]:
    return cast(type[Descriptor], load_class(DESCRIPTORS, name))


def list_inputs(settings: Settings) -> set[Input]:
    """Return the inputs that the descriptors named in `settings` declare."""
    return {
        source
        for name in settings.descriptors or ()
        for source in load_descriptor_class(name).inputs
    }


def is_track_only(settings: Settings) -> bool:
    """Return whether the named descriptors read only a track, and so need no trajectories."""
    return settings.is_following and list_inputs(settings) == {"track"}


def create_descriptors(
    names: Iterable[str], settings: Settings, segments: Sequence[Segment] = ()
) -> dict[str, Descriptor]:
    return {
        name: load_descriptor_class(name).from_settings(settings).adapt_to_segments(segments)
        for name in names
    }
