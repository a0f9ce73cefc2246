"""Precomputed views of a run's final model: the t-SNE layout and each component's exemplars."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fgar.attributes.neighbours import find_nearest_neighbours
from fgar.attributes.projection import compute_principal_components
from fgar.cache.records import compute_midpoints, concatenate_records
from fgar.core.arrays import FloatArray, IntArray
from fgar.encoding.clips import Clip, FailedClip, select_usable
from fgar.encoding.features import Features
from fgar.encoding.vocabulary import Vocabulary

EXEMPLAR_COUNT = 8
SAMPLE_RECORD_COUNT = 40_000
_TSNE_INPUT_SIZE = 50


@dataclass(frozen=True)
class ComponentExemplars:
    """Usage and exemplars of one descriptor's mixture components, which are its attributes.

    Clip indices refer to the usable clips.
    """

    factors: FloatArray  # the first two factors, (n_clips, 2)
    weights: FloatArray  # each attribute's weight in each clip, (n_clips, n_mixtures)
    descriptors: FloatArray  # each attribute's mean descriptor, (n_mixtures, n_values)
    exemplar_clips: IntArray  # (n_mixtures, EXEMPLAR_COUNT), −1 where there are fewer
    exemplar_times: FloatArray  # (n_mixtures, EXEMPLAR_COUNT)
    exemplar_scales: FloatArray  # (n_mixtures, EXEMPLAR_COUNT)
    exemplar_points: FloatArray  # (n_mixtures, EXEMPLAR_COUNT, n_points, 2)


@dataclass(frozen=True)
class Exploration:
    outcome_indices: IntArray
    """The index of each usable clip among the run's outcomes, shape (n_clips,)."""
    features: FloatArray
    """The classifier's input, reduced to 200 principal components above 1,000 dimensions."""
    layout: FloatArray  # t-SNE, (n_clips, 2)
    exemplars: dict[str, ComponentExemplars]

    @classmethod
    def from_features(cls, source: Features, all_clips: Sequence[Clip | FailedClip]) -> Self:
        clips = select_usable(all_clips)
        outcome_indices = np.flatnonzero([isinstance(c, Clip) for c in all_clips])
        embedding = source.encoder.embed_clips(clips)
        features = source.fusion.transform(embedding)
        if features.shape[1] > 1000:
            features = compute_principal_components(features, 200)
        by_descriptor = {}
        for name, vocabulary in source.encoder.vocabularies.items():
            vectors, weights = embedding.vectors[name].values, embedding.vectors[name].weights
            if source.encoder.settings.encoding == "attribute":
                factors: FloatArray = vectors - vectors.mean(axis=0)
            else:
                factors = compute_principal_components(vectors, 2)
            exemplars = _find_exemplars(vocabulary, clips)
            by_descriptor[name] = ComponentExemplars(
                _pad_to_two_columns(factors[:, :2]), weights, *exemplars
            )
        return cls(outcome_indices, features, compute_tsne(features), by_descriptor)

    def find_neighbours(self, clip_index: int, count: int, candidates: IntArray) -> IntArray:
        """Return the `count` nearest neighbours of `clip_index` among the other `candidates`."""
        order = candidates[
            find_nearest_neighbours(self.features[candidates], self.features[clip_index], count + 1)
        ]
        return order[order != clip_index][:count]


def compute_tsne(features: FloatArray) -> FloatArray:
    """Return the t-SNE embedding, shape (n_clips, 2), or a PCA projection for under 5 clips."""
    from sklearn.manifold import TSNE

    reduced = compute_principal_components(features, _TSNE_INPUT_SIZE)
    if len(features) < 5 or not reduced.any():
        return _pad_to_two_columns(reduced[:, :2])
    perplexity = min(30.0, (len(features) - 1) / 3)
    mapping = TSNE(perplexity=perplexity, max_iter=500, angle=0.8, random_state=0)
    return mapping.fit_transform(_pad_to_two_columns(reduced))


def _pad_to_two_columns(vectors: FloatArray) -> FloatArray:
    return np.pad(vectors, ((0, 0), (0, max(0, 2 - vectors.shape[1]))))


def _find_exemplars(
    vocabulary: Vocabulary, clips: Sequence[Clip]
) -> tuple[FloatArray, IntArray, FloatArray, FloatArray, FloatArray]:
    """Return the fields of `ComponentExemplars` from `descriptors` on.

    A component's exemplars are its records of highest likelihood, at most one per clip.
    """
    rng, mixture = np.random.default_rng(0), vocabulary.mixture
    record_slices = [clip.load_records(vocabulary.descriptor) for clip in clips]
    samples = [
        records.sample_records(-(-SAMPLE_RECORD_COUNT // len(clips)), rng)
        for records in record_slices
    ]
    points = np.concatenate(
        list(map(vocabulary.project_records, samples, record_slices, strict=True))
    )
    samples = [clip.cached.map_to_arena(s) for clip, s in zip(clips, samples, strict=True)]
    clip_indices = np.repeat(np.arange(len(clips)), [len(sample) for sample in samples])
    records = concatenate_records(samples, vocabulary.descriptor.dtype)
    posteriors = mixture.compute_posteriors(points)
    sums = posteriors.T @ vocabulary.descriptor.get_values(records)
    order = np.argsort(-mixture.compute_log_likelihoods(points))
    attributes = posteriors.argmax(axis=1)[order]
    record_indices = np.full((len(mixture.weights), EXEMPLAR_COUNT), -1)
    for attribute, row in enumerate(record_indices):
        members = order[attributes == attribute]
        first_per_clip = np.sort(np.unique(clip_indices[members], return_index=True)[1])[
            :EXEMPLAR_COUNT
        ]
        row[: len(first_per_clip)] = members[first_per_clip]
    exemplars = records[record_indices]
    return (
        (sums + 1e-6 * vocabulary.projection.mean) / (posteriors.sum(axis=0)[:, None] + 1e-6),
        np.where(record_indices < 0, -1, clip_indices[record_indices]),
        compute_midpoints(exemplars),
        exemplars["scale"],
        exemplars["points"],
    )
