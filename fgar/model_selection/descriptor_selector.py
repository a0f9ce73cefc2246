"""Select and weight descriptors by cross-validation, for training and the Label page alike."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Protocol

import numpy as np

from fgar.attributes.gaussian_process import compute_held_out_log_likelihood
from fgar.attributes.linear import log_softmax
from fgar.core.arrays import FloatArray, IntArray
from fgar.core.settings import PRESETS, Settings
from fgar.descriptors.protocol import list_inputs, load_descriptor_class
from fgar.model_selection.out_of_fold import OutOfFoldScores, encode_labels
from fgar.model_selection.splitter import (
    BLOCK_COUNT,
    Fold,
    Folds,
    SceneConfounding,
    Splitter,
    SplitUnit,
)
from fgar.runtime.parallel import limit_to_one_thread

MOTION_DESCRIPTORS: tuple[str, ...] = PRESETS["fast"]["descriptors"]
SUBJECT_DESCRIPTORS = "posture", "locomotion", "place"
TARGET_ACCURACY = 0.9
"""From this out-of-fold accuracy on, appearance features are skipped: they cost several times as
much.
"""
CONFOUNDED_PRIOR = 0.001
"""Where training scenes predict the class, some of that confounding leaks into held-out scenes."""
MAX_WEIGHTING_ROWS = 1000
MIN_WEIGHT_FRACTION = 0.03  # of the fused vector


@dataclass(frozen=True)
class DescriptorSelection:
    """The selected descriptors, and the explanation that users see."""

    factors: dict[str, float]
    """The factor on the fusion weight of each candidate descriptor. Zero excludes it."""
    reason: str
    """The explanation, as complete sentences."""
    is_fallback: bool = False
    """Whether appearance features should have been evaluated but were unavailable."""

    @property
    def nonzero_factors(self) -> dict[str, float]:
        return _drop_zeros(self.factors)


class VectorSource(Protocol):
    """Provides a row for each of a splitter's segments, from any encoder."""

    def compute_parts(self, names: Sequence[str]) -> Mapping[str, FloatArray]:
        """Return the centred vectors of each descriptor in `names`, (n_segments, n_values)."""

    def score_out_of_fold(self, factors: dict[str, float], folds: Folds) -> OutOfFoldScores:
        """Cross-validate an SVM on the vectors that are fused with `factors`."""

    def compute_signatures(self) -> FloatArray:
        """Return the colour signature of each segment's scene, (n_segments, n_bins)."""


@dataclass(frozen=True)
class DescriptorSelector:
    """Selects descriptors. It requests appearance vectors only if `needs_appearance`."""

    source: VectorSource
    splitter: Splitter
    settings: Settings

    @cached_property
    def folds(self) -> Folds:
        return self.splitter.split(self.settings.seed)

    @property
    def needs_appearance(self) -> bool:
        """Whether the descriptors in `settings.looks` should be extracted and evaluated."""
        return not (self.settings.descriptors or self._appearance_skip_reason)

    def select_descriptors(self, unavailable_reason: str | None = None) -> DescriptorSelection:
        """Return the selection. `unavailable_reason` says why appearance features are missing."""
        if unavailable_reason:
            factors = self._factors_without_appearance
            cause = f"appearance features were unavailable. {unavailable_reason.removesuffix('.')}"
        elif self.needs_appearance:
            factors = self._compute_factors(self.settings.looks)
            is_helpful = any(factors[name] for name in self.settings.looks)
            cause = (
                ""
                if is_helpful
                else f"appearance features add nothing on held-out {self._blocks.unit_plural}"
            )
        else:
            factors = self._factors_without_appearance
            cause = "" if self.settings.descriptors else self._appearance_skip_reason
        reason = ": ".join(filter(None, (format_factors(factors, self.settings), cause)))
        return DescriptorSelection(factors, f"{reason}.", is_fallback=bool(unavailable_reason))

    @cached_property
    def _labels(self) -> IntArray:
        return encode_labels(self.splitter.segments)[1]

    @cached_property
    def _blocks(self) -> Folds:
        """Many small folds, by scene where possible, since appearance features encode the scene."""
        units = SplitUnit.SCENE, SplitUnit.GROUP, SplitUnit.VIDEO, SplitUnit.ARENA
        return self.splitter.split(self.settings.seed, BLOCK_COUNT, units)

    @cached_property
    def _factors_without_appearance(self) -> dict[str, float]:
        return self._compute_factors(())

    def _compute_factors(self, appearance_names: Sequence[str]) -> dict[str, float]:
        required = get_required_descriptors(self.settings)
        if not (optional := [*appearance_names, *get_subject_descriptors(self.settings)]):
            return dict.fromkeys(required, 1.0)
        parts = self.source.compute_parts(list(dict.fromkeys([*required, *optional])))
        priors = compute_priors(optional, self._appearance_prior if appearance_names else 1.0)
        with limit_to_one_thread():
            return average_descriptor_subsets(parts, priors, self._labels, self._blocks)

    @cached_property
    def _appearance_skip_reason(self) -> str:
        """Why appearance features are not evaluated, or "" if they are."""
        scores = self.source.score_out_of_fold(
            _drop_zeros(self._factors_without_appearance), self.folds
        )
        if scores.accuracy >= TARGET_ACCURACY:
            accuracy = f"{scores.accuracy:.0%} on held-out {self.folds.unit_plural}"
            return f"its accuracy is {accuracy}, so appearance features were skipped"
        if (
            not len(scores.labels)
            and self.splitter.scene_confounding is SceneConfounding.SINGLE_SCENE
        ):
            return "the clips show one scene, and are too few to evaluate appearance features"
        if not self._appearance_prior:
            return "scenes are confounded with classes, so appearance features were skipped"
        return ""

    @cached_property
    def _appearance_prior(self) -> float:
        """The factor on appearance priors: 0 if even a held-out scene predicts its class."""
        splitter, labels = self.splitter, self._labels
        # With one clip of each class, each is in a scene of its own without any confounding.
        if splitter.scene_confounding is SceneConfounding.SCENE_PER_CLASS and len(
            labels
        ) >= 2 * len(set(labels)):
            return 0.0
        # Scenes may be too similar to be separated, as dark ones are.
        signatures = self.source.compute_signatures()
        if score_colour_baseline(signatures, labels, self._blocks) > 1 / 2:
            return 0.0
        folds = splitter.split(
            self.settings.seed, BLOCK_COUNT, (SplitUnit.GROUP, SplitUnit.VIDEO, SplitUnit.ARENA)
        )
        return CONFOUNDED_PRIOR if score_colour_baseline(signatures, labels, folds) > 3 / 4 else 1.0


def get_required_descriptors(settings: Settings) -> tuple[str, ...]:
    return settings.descriptors or MOTION_DESCRIPTORS


def get_subject_descriptors(settings: Settings) -> tuple[str, ...]:
    """Return the track descriptors to evaluate, unless the settings already name one.

    They restore the speed and rotation that a view following the subject removes.
    """
    is_selectable = settings.method == Settings.method and "track" not in list_inputs(settings)
    return SUBJECT_DESCRIPTORS if settings.is_following and is_selectable else ()


def get_default_descriptors(settings: Settings) -> list[str]:
    """Return the descriptors to use where there are no labels to select by."""
    likely_names = (
        name
        for name in get_subject_descriptors(settings)
        if load_descriptor_class(name).prior > 0.5
    )
    return [*get_required_descriptors(settings), *likely_names]


def compute_priors(names: Iterable[str], appearance_prior: float) -> dict[str, float]:
    """Return each descriptor's prior probability of inclusion."""
    descriptors = {name: load_descriptor_class(name) for name in names}
    return {
        name: descriptor.prior * (1.0 if descriptor.describes_motion else appearance_prior)
        for name, descriptor in descriptors.items()
    }


def average_descriptor_subsets(
    parts: Mapping[str, FloatArray],
    priors: Mapping[str, float],
    labels: IntArray,
    folds: Iterable[Fold],
) -> dict[str, float]:
    """Return each descriptor's factor, by Bayesian model averaging over subsets of descriptors.

    `parts` holds each descriptor's centred vectors, (n_rows, n_values). A descriptor absent from
    `priors` is in every subset. A subset's likelihood is that of each fold's labels, given the
    other folds.
    """
    blocks = np.zeros(len(labels), int)
    for index, fold in enumerate(folds):
        blocks[fold.test] = index
    rows = np.random.default_rng(0).permutation(len(labels))[:MAX_WEIGHTING_ROWS]
    kernels = np.array([_compute_kernel(vectors[rows]) for vectors in parts.values()])
    weights = np.array([load_descriptor_class(name).fusion_weight for name in parts])
    inclusion = np.array([priors.get(name, 1.0) for name in parts])
    subsets = np.array([*product(*({int(prior == 1), int(prior > 0)} for prior in inclusion))])
    mixing_weights = subsets * weights / (subsets @ weights)[:, None]
    log_posteriors = np.log(np.where(subsets, inclusion, 1 - inclusion)).sum(axis=1) + [
        compute_held_out_log_likelihood(np.tensordot(row, kernels, 1), labels[rows], blocks[rows])
        for row in mixing_weights
    ]
    mean_weights = np.exp(log_softmax(log_posteriors)) @ mixing_weights
    factors = np.where(
        (mean_weights < MIN_WEIGHT_FRACTION) & (inclusion < 1), 0, mean_weights / weights
    )
    return dict(zip(parts, (factors / factors.max()).round(3).tolist(), strict=True))


def score_colour_baseline(signatures: FloatArray, labels: IntArray, folds: Iterable[Fold]) -> float:
    """Return the accuracy of the nearest colour signature, scaled so that chance is 0."""
    is_correct = [
        labels[train[(signatures[test] @ signatures[train].T).argmax(axis=1)]] == labels[test]
        for train, test in ((fold.train, fold.test) for fold in folds)
        if len(train)
    ]
    chance = np.bincount(labels).max() / len(labels)
    accuracy = np.concatenate(is_correct).mean() if is_correct else chance
    return float((accuracy - chance) / max(1 - chance, 1e-9))


def format_factors(factors: Mapping[str, float], settings: Settings) -> str:
    """Format each descriptor's fraction of the fused vector, without a final full stop."""
    required = get_required_descriptors(settings)
    view = {"head-up": "turned head up", "upright": "without turning"}.get(settings.follow)
    prefix = f"The view follows the subject, {view}. " if view else ""
    weights = {
        name: factor * load_descriptor_class(name).fusion_weight for name, factor in factors.items()
    }
    total = sum(weights.values())
    optional_phrases = [
        f"{load_descriptor_class(name).title.lower()} for {weight / total:.0%}"
        for name, weight in weights.items()
        if weight and name not in required
    ]
    if not optional_phrases:
        explicit_phrase = f"The descriptors were set: {', '.join(required)}"
        return prefix + (explicit_phrase if settings.descriptors else "Motion alone is used")
    subject = "The named descriptors account" if settings.descriptors else "Motion accounts"
    *phrases, last_phrase = (
        f"{subject} for {sum(map(weights.__getitem__, required)) / total:.0%}",
        *optional_phrases,
    )
    return f"{prefix}{', '.join(phrases)} and {last_phrase}"


def _drop_zeros(factors: Mapping[str, float]) -> dict[str, float]:
    return {name: factor for name, factor in factors.items() if factor}


def _compute_kernel(vectors: FloatArray) -> FloatArray:
    products = vectors @ vectors.T
    return products / (products.diagonal().mean() + 1e-12)
