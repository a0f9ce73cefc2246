"""The network in two cached steps: its frozen trunk, and the last stage, which can be tuned."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

from fgar.attributes.linear import LinearModel
from fgar.cache.records import Batch, RecordFile, RecordSlice
from fgar.core.arrays import FloatArray, IntArray
from fgar.core.settings import ExtractionSettings, Settings
from fgar.descriptors.cnn3d.parts import REGION_DTYPE, WINDOW_DTYPE, ResNetWeights, Trunk
from fgar.descriptors.devices import require_torch
from fgar.descriptors.protocol import Extractor, TunableDescriptor
from fgar.runtime.progress import ProgressCallback
from fgar.video.decoding import Frame

_FEATURE_NAME = "The cnn3d descriptor"


@dataclass(frozen=True)
class _TrunkActivations(Extractor):
    file_suffix = "activations"
    dtype = WINDOW_DTYPE

    trunk: Trunk

    def get_cache_key(self, settings: ExtractionSettings) -> object:
        return settings.crop, settings.repeat_share, self.trunk.weights.digest

    def extract(self, frames: Iterator[Frame], settings: ExtractionSettings) -> Iterator[Batch]:
        require_torch(_FEATURE_NAME)
        from fgar.descriptors.cnn3d.network import extract_windows

        return extract_windows(frames, settings, self.trunk)


@dataclass(frozen=True)
class Cnn3d(TunableDescriptor):
    file_suffix = "regions"
    dtype = REGION_DTYPE
    inputs = ()
    title, summary = "3D CNN", "features from a 3D CNN, which are slow to compute"
    evidence_group = title
    describes_motion = False
    cost = 1.0
    max_components = 128

    network: ResNetWeights
    has_seen_labels: bool = False

    @classmethod
    def fetch_requirements(cls, settings: Settings, progress: ProgressCallback) -> None:
        require_torch(_FEATURE_NAME)
        from fgar.descriptors.cnn3d.weights import fetch_weights_file

        fetch_weights_file(settings.cnn_weights, progress)

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        require_torch(_FEATURE_NAME)
        from fgar.descriptors.cnn3d.weights import load_pretrained

        return cls(load_pretrained(settings.cnn_weights))

    @property
    def dependencies(self) -> Sequence[Extractor]:
        return [_TrunkActivations(self.network.trunk)]

    def get_cache_key(self, settings: ExtractionSettings) -> object:
        return self.network.last_stage.digest

    def extract(
        self, settings: ExtractionSettings, activations: Iterator[Batch]
    ) -> Iterator[Batch]:
        require_torch(_FEATURE_NAME)
        from fgar.descriptors.cnn3d.network import extract_regions

        return extract_regions((batch.records for batch in activations), self.network.last_stage)

    def fine_tune(
        self,
        clips: Sequence[Callable[[Extractor], RecordSlice]],
        labels: IntArray,
        head: LinearModel,
        settings: Settings,
    ) -> tuple[Self, LinearModel]:
        if settings.cnn_epochs == 0:
            return self, head
        from fgar.descriptors.cnn3d.tuning import TrainingWindow, fine_tune

        window_slices = (load_records(self.dependencies[0]) for load_records in clips)
        examples = [
            TrainingWindow(partial(_read_activations, windows.file, step), label)
            for windows, label in zip(window_slices, labels.tolist(), strict=True)
            for step in range(windows.first, windows.stop)
        ]
        epoch_count, seed = settings.cnn_epochs, settings.seed
        network, head, _ = fine_tune(self.network, head, examples, epoch_count, seed)
        return type(self)(network, has_seen_labels=True), head


def _read_activations(windows: RecordFile, step: int) -> FloatArray:
    return next(windows.read(step, step + 1))["activations"][0]
