"""A temporal convolutional network (Lea et al., 2017).

Each residual layer is a dilated convolution with three taps, and the dilation doubles from layer to
layer. The outputs are split into class groups, each with its own softmax. Time is the first axis of
every batch, so a shift in time is a slice.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import accumulate, pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fgar.attributes.linear import log_softmax
from fgar.core.arrays import BoolArray, FloatArray

BLOCK_STEPS = 4096  # scored at once


class StepVectors(Protocol):
    """A vector for each time step of a recording, read by slices."""

    def __len__(self) -> int: ...

    def __getitem__(self, steps: slice, /) -> FloatArray: ...


@dataclass(frozen=True)
class TemporalWeights:
    """The parameters of a network, or the gradient of a loss with respect to them."""

    input_weights: FloatArray  # (n_features, n_channels)
    input_biases: FloatArray  # (n_channels,)
    taps: FloatArray  # before, at and after: (n_layers, 3, n_channels, n_channels)
    tap_biases: FloatArray  # (n_layers, n_channels)
    pointwise_weights: FloatArray  # (n_layers, n_channels, n_channels)
    output_weights: FloatArray  # (n_channels, n_outputs)
    output_biases: FloatArray  # (n_outputs,)

    @property
    def arrays(self) -> list[FloatArray]:
        return [getattr(self, field.name) for field in fields(self)]


@dataclass(frozen=True)
class TemporalNetwork:
    centre: FloatArray  # (n_features,)
    stds: FloatArray  # (n_features,)
    weights: TemporalWeights
    state_counts: list[int]
    """The number of states in each class group."""

    def compute_scores(self, sequence: StepVectors) -> FloatArray:
        """Return the states' log probabilities, ordered by class group, (n_steps, n_outputs)."""
        logits = np.empty((len(sequence), sum(self.state_counts)), np.float32)
        radius = 2 ** len(self.weights.taps) - 1
        for start in range(0, len(sequence), BLOCK_STEPS):
            first = max(start - radius, 0)
            features = (sequence[first : start + BLOCK_STEPS + radius] - self.centre) / self.stds
            is_inside = np.ones((len(features), 1, 1), bool)
            gates = [is_inside] * len(self.weights.taps)
            block, _, _ = forward(self.weights, features[:, None], is_inside, gates)
            logits[start : start + BLOCK_STEPS] = block[start - first :][:BLOCK_STEPS, 0]
        return np.hstack(
            [log_softmax(logits[:, columns]) for columns in iter_group_slices(self.state_counts)]
        )


def forward(
    weights: TemporalWeights,
    features: FloatArray,
    is_inside: BoolArray,
    gates: Sequence[NDArray[Any]],
) -> tuple[FloatArray, list[FloatArray], list[FloatArray]]:
    """Return the logits, the hidden states before and after each layer, and the activations.

    `gates` multiply the activations. They are 0 past a recording's end, so the state stays 0 there,
    which matches the zero padding beyond the array.
    """
    states: list[FloatArray] = [
        multiply_rows(features, weights.input_weights) + weights.input_biases
    ]
    states[0] *= is_inside
    activations = []
    for layer, gate in enumerate(gates):
        sums = np.full_like(states[-1], weights.tap_biases[layer])
        for tap, source, target in get_tap_slices(layer):
            sums[target] += multiply_rows(states[-1][source], weights.taps[layer, tap])
        activations.append(np.maximum(sums, 0) * gate)
        states.append(states[-1] + multiply_rows(activations[-1], weights.pointwise_weights[layer]))
    return (
        multiply_rows(states[-1], weights.output_weights) + weights.output_biases,
        states,
        activations,
    )


def get_tap_slices(layer: int) -> list[tuple[int, slice, slice]]:
    """Return each tap's index, source slice and target slice along the time axis."""
    early, late, all_steps = slice(None, -(2**layer)), slice(2**layer, None), slice(None)
    return [(0, early, late), (1, all_steps, all_steps), (2, late, early)]


def iter_group_slices(state_counts: Sequence[int]) -> Iterator[slice]:
    """Yield each class group's slice of the output columns."""
    return (slice(*bounds) for bounds in pairwise(accumulate(state_counts, initial=0)))


def multiply_rows(values: FloatArray, matrix: FloatArray) -> FloatArray:
    """Return `values @ matrix` as one matrix product. NumPy would compute one per time step."""
    return (as_rows(values) @ matrix).reshape(*values.shape[:-1], matrix.shape[1])


def as_rows(values: FloatArray) -> FloatArray:
    return values.reshape(-1, values.shape[-1])
