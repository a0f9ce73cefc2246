"""The single-frame baseline, which classifies each clip's first frame and so has no motion."""

from collections.abc import Sequence

import numpy as np

from fgar.core.arrays import FloatArray
from fgar.core.settings import Settings
from fgar.descriptors.protocol import Descriptor
from fgar.encoding.clips import Clip
from fgar.encoding.frame_values import FrameValues
from fgar.encoding.scenes import load_signature
from fgar.encoding.thumbnails import THUMBNAILS
from fgar.model_selection.out_of_fold import encode_labels, fit_svm
from fgar.models.method import Method
from fgar.models.model import Model
from fgar.runtime.parallel import limit_to_one_thread


def count_single_frame_correct(
    model: Method, train_clips: Sequence[Clip], test_clips: Sequence[Clip]
) -> int:
    """Return how many of `test_clips` an SVM classifies correctly from their first frames.

    The features are the frame's colours and layout, and its appearance features if `model` uses
    them.
    """
    clips = [*train_clips, *test_clips]
    parts = model.features.encoder.parts if isinstance(model, Model) else {}
    appearance = [parts["appearance"].descriptor] if "appearance" in parts else []
    blocks = [[load_signature(clip.cached.observation, clip.cached.cache) for clip in clips]]
    blocks += [
        [_read_first_frame(descriptor, clip) for clip in clips]
        for descriptor in (THUMBNAILS, *appearance)
    ]
    vectors = np.hstack([_standardise_block(np.array(block), len(train_clips)) for block in blocks])
    classes, labels = encode_labels(clip.segment for clip in train_clips)
    with limit_to_one_thread():
        svm = fit_svm(vectors[: len(train_clips)], labels, Settings(cost=1.0))
    predicted = svm.compute_scores(vectors[len(train_clips) :]).argmax(axis=1)
    return sum(
        classes[index] == clip.segment.label
        for index, clip in zip(predicted, test_clips, strict=True)
    )


def _read_first_frame(descriptor: Descriptor, clip: Clip) -> FloatArray:
    return FrameValues.from_clip(descriptor, clip).values[:1].sum(axis=0)


def _standardise_block(vectors: FloatArray, train_count: int) -> FloatArray:
    """Centre and scale so that the first `train_count` rows have mean squared norm 1."""
    centred = vectors - vectors[:train_count].mean(axis=0)
    return centred / (np.linalg.norm(centred[:train_count]) / train_count**0.5 + 1e-6)
