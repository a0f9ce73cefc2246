"""Fine-tune descriptors on labelled clips, before an encoder is fitted to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fgar.attributes.linear import LinearModel, fit_logistic_regression
from fgar.cache.resources import Resources
from fgar.core.arrays import FloatArray, IntArray
from fgar.core.settings import ExtractionSettings, Settings
from fgar.descriptors.protocol import Descriptor, TunableDescriptor
from fgar.encoding.clips import Clip
from fgar.encoding.encoder import Encoder
from fgar.model_selection.out_of_fold import encode_labels
from fgar.runtime.progress import Stage
from fgar.storage.schema import hash_value

HEAD_COST = 0.1


@dataclass(frozen=True)
class DescriptorHead:
    """A baseline: a tunable descriptor's linear classifier on a clip's mean values."""

    descriptor: str
    classes: list[str]
    model: LinearModel

    def predict_label(self, encoder: Encoder, clip: Clip) -> str:
        mean = _compute_mean_values(encoder.parts[self.descriptor].descriptor, clip)
        return self.classes[self.model.compute_scores(mean).argmax()]


@dataclass(frozen=True)
class _TuningResult:
    descriptor: Descriptor
    model: LinearModel


def fine_tune_descriptors(
    descriptors: Mapping[str, Descriptor],
    clips: Sequence[Clip],
    settings: Settings,
    resources: Resources,
) -> tuple[dict[str, Descriptor], DescriptorHead | None]:
    """Return `descriptors` with the tunable ones fine-tuned on `clips`, and the head if any."""
    tuned, head, cache = dict(descriptors), None, resources.cache
    clips = sorted(clips, key=lambda clip: clip.identity)
    classes, labels = encode_labels(clip.segment for clip in clips)
    for name, descriptor in descriptors.items():
        if isinstance(descriptor, TunableDescriptor):
            examples = [clip.identity for clip in clips], labels.tolist()
            tuning_settings = (
                settings.select_fields(ExtractionSettings),
                settings.cnn_epochs,
                settings.seed,
            )
            path = cache.get_path("tuned", hash_value(descriptor), examples, tuning_settings)
            if (result := cache.load(path, _TuningResult)) is None:
                (result,) = resources.map_calls(
                    _tune_descriptor, [(descriptor, clips, labels, settings)], Stage.TUNE
                )
                cache.save(path, _TuningResult, result)
            tuned[name], head = result.descriptor, DescriptorHead(name, classes, result.model)
    return tuned, head


def _tune_descriptor(
    descriptor: TunableDescriptor, clips: Sequence[Clip], labels: IntArray, settings: Settings
) -> _TuningResult:
    means = np.array([_compute_mean_values(descriptor, clip) for clip in clips])
    std = means.std(axis=0).mean() + np.float32(1e-9)
    scaled = fit_logistic_regression(means / std, labels, labels.max() + 1, HEAD_COST)
    head = LinearModel(scaled.weights / std, scaled.biases)
    return _TuningResult(
        *descriptor.fine_tune([clip.load_records for clip in clips], labels, head, settings)
    )


def _compute_mean_values(descriptor: Descriptor, clip: Clip) -> FloatArray:
    records = clip.load_records(descriptor)
    sums = [descriptor.get_values(chunk).sum(axis=0) for chunk in records.read_chunks()]
    return np.sum(sums, axis=0) / len(records)
