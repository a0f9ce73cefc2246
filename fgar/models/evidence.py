"""Decompose a decision into the contributions of individual records.

With posteriors, counts and norms held fixed, every step from descriptors to a linear SVM's score is
linear, so the score is a sum over records plus a constant.
"""

from dataclasses import dataclass

from fgar.attributes.linear import LinearModel
from fgar.core.arrays import FloatArray
from fgar.core.errors import FgarError
from fgar.encoding.clips import Clip
from fgar.models.model import Model


@dataclass(frozen=True)
class Evidence:
    """`parts` and `constant` sum to the margin: one class's score minus its rival's."""

    parts: dict[str, FloatArray]
    """The contribution of each record, by descriptor. Positive values favour the class."""
    constant: float
    """The biases, the centring and the amount of motion."""
    totals: dict[str, float]
    """Each descriptor's contribution to the margin: its parts and its centring term."""

    @property
    def margin(self) -> float:
        return float(sum(parts.sum() for parts in self.parts.values()) + self.constant)


def compute_evidence(model: Model, clip: Clip, label: str, rival: str) -> Evidence:
    """Decompose the margin of class `label` over class `rival` for one clip."""
    svm, fusion = model.classifier.svm, model.features.fusion
    if not isinstance(svm, LinearModel):
        raise FgarError("Only a linear classifier's score is a sum over trajectories.")
    label_index, rival_index = (model.classes.index(name) for name in (label, rival))
    weights = svm.weights[label_index] - svm.weights[rival_index]
    embedding, parts, totals = model.features.encoder.embed_clips([clip]), {}, {}
    constant = svm.biases[label_index] - svm.biases[rival_index]
    constant += weights[-1] * fusion.transform(embedding)[0, -1]
    for name, part_weights in fusion.split(weights).items():
        direction = part_weights * fusion.compute_gains(embedding, name)[0]
        constant -= (centring := direction @ fusion.centres[name])
        parts[name] = model.features.encoder.parts[name].compute_contributions(clip, direction)
        totals[name] = float(parts[name].sum() - centring)
    return Evidence(parts, float(constant), totals)
