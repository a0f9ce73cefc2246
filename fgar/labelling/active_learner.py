"""Predict the class of every window from the current labels."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fgar.core.arrays import FloatArray, IntArray
from fgar.core.segment import Segment, group_by_observation
from fgar.core.settings import Settings
from fgar.labelling.index import SimilarityIndex
from fgar.model_selection.calibrator import MIN_CLIPS, Calibrator
from fgar.model_selection.descriptor_selector import DescriptorSelector, get_default_descriptors
from fgar.model_selection.out_of_fold import (
    OutOfFoldScores,
    encode_labels,
    fit_svm,
    score_out_of_fold,
)
from fgar.model_selection.splitter import Fold, Folds, Splitter, compute_gap

MAX_TRAINING_ROWS = 1500  # approximate: every label contributes at least one row
MAX_SELECTION_LABELS = 400  # on which descriptors are selected and confidence is calibrated
DisputedLabel = tuple[Segment, str, float]
"""A label, its predicted class, and the confidence of that prediction."""


@dataclass(frozen=True)
class ActiveLearner:
    """A model's classifier on the index's vectors. It encodes no video, so it refits quickly."""

    unweighted_index: SimilarityIndex
    settings: Settings
    """The index's settings, with `descriptors` as the user specified them."""
    labels: list[Segment]
    classes: list[str]
    rows: IntArray
    """The training set: the rows of the index that represent the labels."""
    label_indices: IntArray
    """For each of `rows`, the index of its label in `labels`."""

    @classmethod
    def from_labels(
        cls, index: SimilarityIndex, labels: Sequence[Segment], settings: Settings
    ) -> Self:
        """Create a learner from the `labels` that overlap a window of `index`.

        The observations of `labels` must have `is_recording` set. `settings` are the user's, even
        if `index` was built with `add_appearance_descriptors`.
        """
        matches = [(label, index.windows.find_representative_rows(label)) for label in labels]
        matches = [(label, rows) for label, rows in matches if len(rows)]
        max_rows = max(1, MAX_TRAINING_ROWS // max(len(matches), 1))
        sampled_rows = [
            rows[(len(rows) // max_rows) // 2 :: -(-len(rows) // max_rows)] for _, rows in matches
        ]
        return cls(
            index,
            replace(index.settings, descriptors=settings.descriptors),
            [label for label, _ in matches],
            sorted({label.label for label, _ in matches}),
            np.concatenate([np.empty(0, int), *sampled_rows]),
            np.repeat(np.arange(len(sampled_rows)), list(map(len, sampled_rows))).astype(int),
        )

    @cached_property
    def index(self) -> SimilarityIndex:
        """The index with the descriptor weights that training would select for these labels."""
        factors = dict.fromkeys(get_default_descriptors(self.settings), 1.0)
        if len(self.classes) > 1:
            unavailable_reason = "The index has none." if self._is_appearance_missing else None
            factors = self._selector.select_descriptors(unavailable_reason).nonzero_factors
        return self.unweighted_index.with_factors(factors)

    @property
    def needs_appearance(self) -> bool:
        """Whether training would try appearance features that the index lacks.

        False below `MIN_CLIPS` labels: the Label page checks after every label, and the first few
        should not start a costly extraction.
        """
        can_select = len(self.classes) > 1 and len(self.labels) >= MIN_CLIPS
        return can_select and self._is_appearance_missing and self._selector.needs_appearance

    @cached_property
    def scores(self) -> FloatArray | None:
        """The scores, shape (n_windows, n_classes), or None with fewer than two classes."""
        if len(self.classes) < 2:
            return None
        vectors = self.index.vectors
        return fit_svm(vectors[self.rows], self._row_labels, self.settings).compute_scores(vectors)

    def predict_window(self, row: int) -> tuple[str | None, float | None]:
        """Return the predicted class of the window at `row`, and its confidence."""
        return (None, None) if self.scores is None else self._decode_scores(self.scores[row])

    def find_disputed_labels(
        self, candidates: Container[Segment]
    ) -> tuple[list[DisputedLabel], int]:
        """Return the `candidates` that cross-validation misclassifies, by decreasing margin.

        Also return the number of candidates that could be held out and scored.
        """
        if len(self.classes) < 2:
            return [], 0
        folds = [
            Fold(fold.name, self._select_rows(fold.train), self._select_rows(fold.test))
            for fold in self._create_splitter(self.labels).split(self.settings.seed)
        ]
        vectors = self.index.vectors[self.rows]
        held_out = score_out_of_fold(vectors, self._row_labels, folds, self.settings)
        label_indices, disputes = self.label_indices[held_out.rows], []
        scored = [i for i in np.unique(label_indices) if self.labels[i] in candidates]
        for i in scored:
            label, scores = self.labels[i], held_out.scores[label_indices == i].mean(axis=0)
            if (margin := float(scores.max() - scores[self.classes.index(label.label)])) > 0:
                disputes.append((margin, (label, *self._decode_scores(scores))))
        return [dispute for _, dispute in sorted(disputes, key=lambda pair: -pair[0])], len(scored)

    @property
    def _is_appearance_missing(self) -> bool:
        return not self.unweighted_index.reducer.columns.keys() >= set(self.settings.looks)

    @cached_property
    def _selector(self) -> DescriptorSelector:
        """A selector on a sample of the labels, each represented by its middle row."""
        order = np.random.default_rng(0).permutation(len(self.labels))
        sample = np.sort(order[:MAX_SELECTION_LABELS])
        starts, stops = np.searchsorted(self.label_indices, [sample, sample + 1])
        labels = [self.labels[label_index] for label_index in sample]
        raw_vectors = self.unweighted_index.raw_vectors[self.rows[(starts + stops) // 2]]
        source = _IndexVectors(self.unweighted_index, labels, raw_vectors)
        return DescriptorSelector(source, self._create_splitter(labels), self.settings)

    @cached_property
    def _calibrator(self) -> Calibrator:
        source, folds = self._selector.source, self._selector.folds
        return Calibrator.from_clips(source.score_out_of_fold(self.index.factors, folds))

    def _create_splitter(self, labels: Sequence[Segment]) -> Splitter:
        grouped = [
            replace(label, group=label.group or label.observation.subject) for label in labels
        ]
        sources = {
            observation: self.unweighted_index.provenance_by_observation[observation]
            for observation in group_by_observation(labels)
        }
        originals = {observation: source.original for observation, source in sources.items()}
        scenes = {observation: source.scene for observation, source in sources.items()}
        return Splitter(grouped, None, originals, scenes, compute_gap(grouped, self.settings))

    @property
    def _row_labels(self) -> IntArray:
        return encode_labels(self.labels)[1][self.label_indices]

    def _select_rows(self, label_indices: IntArray) -> IntArray:
        """Return the indices into `rows` that represent the labels at `label_indices`."""
        return np.flatnonzero(np.isin(self.label_indices, label_indices))

    def _decode_scores(self, scores: FloatArray) -> tuple[str, float]:
        confidence = float(self._calibrator.compute_probabilities(scores).max())
        return self.classes[scores.argmax()], confidence


@dataclass(frozen=True)
class _IndexVectors:
    """A `VectorSource` that reads the index. `raw_vectors` has a row for each of `labels`."""

    index: SimilarityIndex
    labels: Sequence[Segment]
    raw_vectors: FloatArray

    def compute_parts(self, names: Sequence[str]) -> Mapping[str, FloatArray]:
        columns = self.index.reducer.columns
        return {name: self.raw_vectors[:, columns[name]].astype(np.float32) for name in names}

    def score_out_of_fold(self, factors: dict[str, float], folds: Folds) -> OutOfFoldScores:
        vectors = self.index.with_factors(factors).normalise_vectors(self.raw_vectors)
        return score_out_of_fold(vectors, encode_labels(self.labels)[1], folds, self.index.settings)

    def compute_signatures(self) -> FloatArray:
        return np.array(
            [
                self.index.provenance_by_observation[label.observation].signature
                for label in self.labels
            ]
        )
