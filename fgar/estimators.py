"""scikit-learn estimators, whose `X` is a list of paths or segments, or a DataFrame of them.

Extracted features are stored in the workspace's cache, which clones, folds and processes share.
"""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from fgar.cache.resources import Resources
from fgar.core.arrays import FloatArray
from fgar.core.errors import DataError
from fgar.core.prediction import Prediction
from fgar.core.segment import Segment
from fgar.core.settings import EncodingName, Kernel, Preset, Settings
from fgar.datasets import in_memory
from fgar.datasets.dataset import Dataset
from fgar.datasets.tables import format_cell
from fgar.encoding.clips import list_failure_reasons, load_clips, select_usable
from fgar.encoding.features import Features
from fgar.model_selection.descriptor_selector import get_default_descriptors
from fgar.models.training_clips import MAX_REPORTED_CAUSES
from fgar.models.training_setup import plan_training
from fgar.recognizer import Recognizer

# ruff: noqa: N803, N806 (scikit-learn calls the samples X)

_NON_SETTING_PARAMETERS = ("settings", "preset", "background", "workspace", "jobs")


class _Estimator(BaseEstimator):  # type: ignore[misc]
    settings: Settings | None
    preset: Preset | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    def _resolve_settings(self) -> Settings:
        """Return `settings` or the preset, overridden by each parameter that is not None."""
        if self.settings and self.preset:
            raise DataError(
                "Give either `settings` or a `preset`. Settings.of(preset) combines them."
            )
        changes = {
            # Parameter grids built with NumPy hold NumPy scalars.
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params(deep=False).items()
            if name not in _NON_SETTING_PARAMETERS and value is not None
        }
        return replace(self.settings or Settings.of(self.preset or "default"), **changes)


class ActionClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A scikit-learn classifier of video clips, which wraps a `Recognizer`.

    `X` has one item for each clip: a list or array of paths or segments, or a DataFrame with the
    column `video`, and optionally `start` and `end` in seconds. A model parameter that is None
    takes its value from `settings` or from the preset.

    Args:
        settings: The base settings. Mutually exclusive with `preset`.
        preset: The name of the base settings, as for `Settings.of`.
        descriptors: The descriptor names, such as `("hof", "mbh")`. By default they are selected by
            inner cross-validation.
        mixtures: The number of components of each universal background model.
        rank: The maximum dimension of each descriptor's attribute vector.
        encoding: "attribute", "supervector" or "fisher".
        kernel: The SVM's kernel, "linear" or "rbf".
        cost: The SVM's regularisation parameter C.
        seed: The random seed.
        background: A model file or a directory of unlabelled video, as for `Recognizer`.
        workspace: The directory that holds the cache.
        jobs: The number of worker processes; by default one per core. Use 1 together with
            scikit-learn's `n_jobs`.

    Attributes:
        classes_: The sorted class labels.
        recognizer_: The fitted `Recognizer`.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        preset: Preset | None = None,
        descriptors: Sequence[str] | None = None,
        mixtures: int | None = None,
        rank: int | None = None,
        encoding: EncodingName | None = None,
        kernel: Kernel | None = None,
        cost: float | None = None,
        seed: int | None = None,
        background: str | Path | None = None,
        workspace: str | Path = ".",
        jobs: int | None = None,
    ) -> None:
        self.settings, self.preset, self.descriptors = settings, preset, descriptors
        self.mixtures, self.rank, self.encoding = mixtures, rank, encoding
        self.kernel, self.cost, self.seed = kernel, cost, seed
        self.background, self.workspace, self.jobs = background, workspace, jobs

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Train on the clips of `X`, with a `UserWarning` for each clip that cannot be used.

        Args:
            X: The clips.
            y: The labels, shape (n_clips,); by default those of the segments.
            groups: The groups that inner folds keep apart, shape (n_clips,); by default those of
                the segments.

        Returns:
            This estimator.

        Raises:
            FgarError: If a clip has no label, or fewer than two classes have usable clips.
        """
        segments = _to_segments(X)
        if y is None and not all(y := [segment.label for segment in segments]):
            raise DataError("Some clips have no label. Give `y`, or segments with labels.")
        check_classification_targets(y := column_or_1d(y, warn=True))
        groups = [segment.group for segment in segments] if groups is None else groups
        check_consistent_length(segments, y, groups)
        labelled = tuple(
            replace(segment, label=str(label), group=format_cell(group) or None)
            for segment, label, group in zip(segments, y, groups, strict=True)
        )
        dataset = Dataset(
            in_memory.find_common_directory(labelled), in_memory.FORMAT_NAME, labelled
        )
        dataset = dataset.report_missing_videos(can_search=False)
        recognizer = Recognizer(
            self._resolve_settings(),
            background=self.background,
            workspace=self.workspace,
            jobs=self.jobs,
        )
        self.recognizer_, self.classes_ = recognizer.fit(dataset, timeline=False), np.unique(y)
        missing_videos = [diagnostic.message for diagnostic in dataset.problems]
        _warn_each(
            "Excluded from training", [*missing_videos, *list_failure_reasons(recognizer.skipped_)]
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the predicted labels of `X`, shape (n_clips,).

        A clip that cannot be labelled issues a `UserWarning`, and gets a value outside `classes_`:
        "" for strings, or −1 for numbers (lower if a class is negative).
        """
        predictions = self._predict_clips(X)
        class_indices = {str(label): index for index, label in enumerate(self.classes_)}
        indices = [class_indices.get(prediction.label or "", -1) for prediction in predictions]
        if -1 not in indices:
            return self.classes_[indices]
        abstention_value = (
            "" if isinstance(self.classes_[0], str) else min(0, int(self.classes_[0])) - 1
        )
        return np.array([*self.classes_.tolist(), abstention_value])[indices]

    def predict_proba(self, X: Any) -> FloatArray:
        """Return the probabilities of `classes_` for `X`, shape (n_clips, n_classes).

        A clip that cannot be labelled issues a `UserWarning`, and gets uniform probabilities.
        """
        distributions = [
            prediction.probabilities or {prediction.label or "": 1.0}
            for prediction in self._predict_clips(X)
        ]
        rows = np.array(
            [
                [by_label.get(str(label), 0.0) for label in self.classes_]
                for by_label in distributions
            ]
        )
        rows[~rows.any(axis=1)] = 1 / len(self.classes_)
        return rows

    def _predict_clips(self, X: Any) -> list[Prediction]:
        check_is_fitted(self)
        predictions = self.recognizer_.predict(_to_segments(X))
        _warn_each("No label", filter(None, (prediction.reason for prediction in predictions)))
        return predictions


class AttributeVectorizer(TransformerMixin, _Estimator):  # type: ignore[misc]
    """A scikit-learn transformer from video clips to attribute vectors. It uses no labels.

    For each descriptor, `fit` learns a universal background model (a Gaussian mixture) and a
    low-rank factor model of the clips' adapted means. `transform` concatenates each descriptor's
    vector and the amount of motion, which is the input of fgar's classifier.

    `X` has one item for each clip: a list or array of paths or segments, or a DataFrame with the
    column `video`, and optionally `start` and `end` in seconds. A model parameter that is None
    takes its value from `settings` or from the preset.

    Args:
        settings: The base settings. Mutually exclusive with `preset`.
        preset: The name of the base settings, as for `Settings.of`.
        descriptors: The descriptor names, such as `("hof", "mbh")`; by default the motion
            descriptors only.
        mixtures: The number of components of each universal background model.
        rank: The maximum dimension of each descriptor's attribute vector.
        encoding: "attribute", "supervector" or "fisher".
        seed: The random seed.
        background: A model file or a directory of unlabelled video, as for `Recognizer`.
        workspace: The directory that holds the cache.
        jobs: The number of worker processes; by default one per core. Use 1 together with
            scikit-learn's `n_jobs`.

    Attributes:
        features_: The fitted encoder and fusion.
        settings_: The settings in effect, after `background` and the parameters are applied.
        resources_: The workspace and worker count that `transform` uses.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        preset: Preset | None = None,
        descriptors: Sequence[str] | None = None,
        mixtures: int | None = None,
        rank: int | None = None,
        encoding: EncodingName | None = None,
        seed: int | None = None,
        background: str | Path | None = None,
        workspace: str | Path = ".",
        jobs: int | None = None,
    ) -> None:
        self.settings, self.preset, self.descriptors = settings, preset, descriptors
        self.mixtures, self.rank, self.encoding, self.seed = mixtures, rank, encoding, seed
        self.background, self.workspace, self.jobs = background, workspace, jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the encoder on the clips of `X`, with a `UserWarning` for each unusable clip.

        Args:
            X: The clips.
            y: Ignored.

        Returns:
            This estimator.

        Raises:
            FgarError: If fewer than two clips are usable.
        """
        resources = Resources.from_directory(self.workspace, jobs=self.jobs)
        segments = _to_segments(X)
        observations = [segment.observation for segment in segments]
        training = plan_training(self._resolve_settings(), self.background, resources, observations)
        names = get_default_descriptors(training.settings)
        descriptors = training.get_descriptors(names)
        clips = load_clips(segments, training.settings, resources, descriptors.values())
        if len(usable_clips := select_usable(clips)) < 2:
            causes = list_failure_reasons(clips)[:MAX_REPORTED_CAUSES]
            raise DataError("\n".join(["At least two usable clips are needed.", *causes]))
        _warn_each("Excluded from training", list_failure_reasons(clips))
        frozen = training.encoder
        encoder = (
            frozen.select_descriptors(names)
            if frozen
            else training.fit_encoder(usable_clips, descriptors)
        )
        self.features_ = Features.fit(encoder, usable_clips, training.settings)
        self.settings_, self.resources_ = training.settings, resources
        return self

    def transform(self, X: Any) -> FloatArray:
        """Return the vectors of `X`, shape (n_clips, n_features).

        An unusable clip issues a `UserWarning`, and its row is NaN.
        """
        check_is_fitted(self)
        extractors = self.features_.encoder.descriptors
        clips = load_clips(_to_segments(X), self.settings_, self.resources_, extractors)
        _warn_each("No vector", list_failure_reasons(clips))
        return self.features_.transform_clips(clips)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the output column names, shape (n_features,). `input_features` is ignored."""
        check_is_fitted(self)
        return np.array(self.features_.names, object)


def _to_segments(X: Any) -> list[Segment]:
    """Return one segment for each sample of `X`. A directory is not expanded into its videos."""
    if isinstance(X, str | Path | Segment):
        raise DataError(f"X is one item, {X}. Give a list, with a path or a segment for each clip.")
    if isinstance(X, np.ndarray) and X.shape[1:] == (1,):
        X = X[:, 0]
    if not (segments := in_memory.parse_segments(X.segments if isinstance(X, Dataset) else X)):
        raise DataError("X is empty. Give a path or a segment for each clip.")
    return segments


def _warn_each(heading: str, reasons: Iterable[str]) -> None:
    for reason in dict.fromkeys(reasons):
        warnings.warn(f"{heading}: {reason}", UserWarning, stacklevel=3)
