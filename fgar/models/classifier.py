"""The supervised part of a model: an SVM and its calibrator."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from fgar.attributes.linear import LinearModel
from fgar.attributes.svm import RbfModel, Svm
from fgar.core.arrays import FloatArray
from fgar.core.segment import Segment
from fgar.core.settings import Settings
from fgar.model_selection.calibrator import Calibrator
from fgar.model_selection.out_of_fold import encode_labels, fit_svm
from fgar.storage.schema import register_tagged_union

register_tagged_union(Svm, {"linear": LinearModel, "rbf": RbfModel})


@dataclass(frozen=True)
class ClipClassifier:
    classes: list[str]
    svm: Svm
    calibration: Calibrator

    @classmethod
    def fit(
        cls,
        vectors: FloatArray,
        segments: Iterable[Segment],
        settings: Settings,
        calibrator: Calibrator,
    ) -> Self:
        classes, labels = encode_labels(segments)
        return cls(classes, fit_svm(vectors, labels, settings), calibrator)
