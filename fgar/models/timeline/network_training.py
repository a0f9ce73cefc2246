"""Train the temporal network, with hand-written backpropagation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fgar.attributes.linear import log_softmax
from fgar.core.arrays import BoolArray, FloatArray, IntArray
from fgar.core.time_steps import UNKNOWN
from fgar.models.timeline.network import (
    StepVectors,
    TemporalNetwork,
    TemporalWeights,
    as_rows,
    forward,
    get_tap_slices,
    iter_group_slices,
    multiply_rows,
)

SAMPLE_STEP_COUNT = 2000  # to estimate each feature's mean and standard deviation
MAX_SMOOTHED_JUMP = 4.0
"""A log probability that changes by more than this marks a boundary, and is not smoothed."""
_WARM_UP_FRACTION = 0.1  # of the updates, over which the learning rate rises
_BETA_1, _BETA_2 = 0.9, 0.99  # Adam's decay rates


@dataclass(frozen=True)
class NetworkOptions:
    """Hyperparameters. Lengths are in time steps."""

    n_channels: int = 32
    n_layers: int = 7
    window_length: int = 256
    batch_length: int = 1024
    max_speed_ratio: float = 1.5
    """Each window is resampled faster or slower, by up to this factor."""
    input_dropout: float = 0.5
    hidden_dropout: float = 0.3
    smoothing: float = 0.15
    """The weight of the squared change in log probabilities (Abu Farha and Gall, 2019)."""
    learning_rate: float = 5e-3
    weight_decay: float = 0.05
    n_epochs: int = 30
    """Passes over the labelled steps, clipped to between `min_updates` and `max_updates`."""
    min_updates: int = 50
    max_updates: int = 250


class TrainingBatch(NamedTuple):
    """A batch of equally long windows of recordings."""

    features: FloatArray  # (n_steps, n_windows, n_features)
    labels: IntArray  # (n_steps, n_windows, n_groups)
    label_weights: FloatArray  # (n_steps, n_windows, 1)
    is_inside: BoolArray  # False past a recording's end, (n_steps, n_windows, 1)


def fit_network(
    recordings: Sequence[StepVectors],
    labels: Sequence[IntArray],
    label_weights: Sequence[FloatArray],
    state_counts: Sequence[int],
    seed: int,
    options: NetworkOptions = NetworkOptions(),
) -> TemporalNetwork:
    """Fit a network by AdamW on random windows around labelled steps.

    Each recording's `labels` have shape (n_steps, n_groups), and hold each class group's state or
    UNKNOWN. Its `label_weights` have shape (n_steps,).
    """
    steps = [np.flatnonzero((states != UNKNOWN).any(axis=1)) for states in labels]
    recording_indices = np.repeat(np.arange(len(labels)), list(map(len, steps)))
    labelled_steps = np.column_stack([recording_indices, np.concatenate(steps)])
    rng = np.random.default_rng(seed)
    sampled = rng.permutation(labelled_steps)[:SAMPLE_STEP_COUNT]
    sample = np.concatenate([recordings[index][step : step + 1] for index, step in sampled])
    centre, stds = sample.mean(axis=0), sample.std(axis=0)
    # Scaling must not amplify a feature that holds only rounding noise.
    stds = np.maximum(stds, 1e-3 * stds.max() + 1e-6)
    weights = initialise_weights(len(centre), sum(state_counts), options, rng)
    requested_steps = options.n_epochs * len(labelled_steps) // options.batch_length
    update_count = min(max(requested_steps, options.min_updates), options.max_updates)
    max_length = math.ceil(max(map(len, labels)) * options.max_speed_ratio)
    optimiser = _AdamW(weights, update_count, options)
    length = min(options.window_length, max_length)
    for _ in range(update_count):
        midpoints = rng.choice(labelled_steps, max(options.batch_length // length, 1))
        speeds = options.max_speed_ratio ** rng.uniform(-1, 1, len(midpoints))
        windows = (
            _sample_window(
                recordings[index], labels[index], label_weights[index], midpoint, speed, length
            )
            for (index, midpoint), speed in zip(midpoints, speeds, strict=True)
        )
        features, *rest = (np.stack(part, 1) for part in zip(*windows, strict=True))
        batch = TrainingBatch((features - centre) / stds, *rest)
        optimiser.step(compute_loss_and_gradient(weights, batch, state_counts, options, rng)[1])
    return TemporalNetwork(centre, stds, weights, list(state_counts))


def initialise_weights(
    n_features: int, n_outputs: int, options: NetworkOptions, rng: np.random.Generator
) -> TemporalWeights:
    n_layers, n_channels = options.n_layers, options.n_channels

    def draw_uniform(n_inputs: int, *shape: int) -> FloatArray:
        return (rng.uniform(-1, 1, shape) / n_inputs**0.5).astype(np.float32)

    return TemporalWeights(
        draw_uniform(n_features, n_features, n_channels),
        np.zeros(n_channels, np.float32),
        draw_uniform(3 * n_channels, n_layers, 3, n_channels, n_channels),
        np.zeros((n_layers, n_channels), np.float32),
        draw_uniform(n_channels, n_layers, n_channels, n_channels),
        draw_uniform(n_channels, n_channels, n_outputs),
        np.zeros(n_outputs, np.float32),
    )


def compute_loss_and_gradient(
    weights: TemporalWeights,
    batch: TrainingBatch,
    state_counts: Sequence[int],
    options: NetworkOptions,
    rng: np.random.Generator,
) -> tuple[float, TemporalWeights]:
    """Return the summed cross-entropy and smoothing loss, and its gradient. `rng` draws dropout."""
    features = batch.features * _draw_dropout_mask(batch.features.shape, options.input_dropout, rng)
    shape = *features.shape[:2], len(weights.input_biases)
    gates = [
        batch.is_inside * _draw_dropout_mask(shape, options.hidden_dropout, rng)
        for _ in weights.taps
    ]
    logits, states, activations = forward(weights, features, batch.is_inside, gates)
    loss, upstream = _compute_loss(logits, batch, state_counts, options.smoothing)

    gradient = TemporalWeights(*map(np.zeros_like, weights.arrays))
    gradient.output_weights[:], gradient.output_biases[:] = (
        _sum_outer_products(states[-1], upstream),
        _sum_rows(upstream),
    )
    upstream = multiply_rows(upstream, weights.output_weights.T)
    for layer in reversed(range(len(weights.taps))):
        gradient.pointwise_weights[layer] = _sum_outer_products(activations[layer], upstream)
        inner = (
            multiply_rows(upstream, weights.pointwise_weights[layer].T)
            * gates[layer]
            * (activations[layer] > 0)
        )
        gradient.tap_biases[layer] = _sum_rows(inner)
        for tap, source, target in get_tap_slices(layer):
            gradient.taps[layer, tap] = _sum_outer_products(states[layer][source], inner[target])
            upstream[source] += multiply_rows(inner[target], weights.taps[layer, tap].T)
    upstream *= batch.is_inside
    gradient.input_weights[:], gradient.input_biases[:] = (
        _sum_outer_products(features, upstream),
        _sum_rows(upstream),
    )
    return loss, gradient


def _compute_loss(
    logits: FloatArray, batch: TrainingBatch, state_counts: Sequence[int], smoothing: float
) -> tuple[float, FloatArray]:
    """Return the loss, and its gradient with respect to `logits`."""
    # All class groups share one divisor, so labels in sparse groups get no extra weight.
    labelled_count = max(int((batch.labels != UNKNOWN).any(axis=2).sum()), 1)
    is_pair = batch.is_inside[1:] & batch.is_inside[:-1]
    loss, parts = 0.0, []
    for group_index, columns in enumerate(iter_group_slices(state_counts)):
        log_probabilities = log_softmax(logits[..., columns])
        is_true = batch.labels[..., group_index, None] == np.arange(state_counts[group_index])
        upstream = (is_true * batch.label_weights).astype(log_probabilities.dtype) / -labelled_count
        jumps = np.diff(log_probabilities, axis=0) * is_pair
        gain = smoothing / (int(batch.is_inside.sum()) * state_counts[group_index])
        loss += float(
            (upstream * log_probabilities).sum()
            + gain * np.minimum(jumps**2, MAX_SMOOTHED_JUMP**2).sum()
        )
        jump_gradient = 2 * gain * jumps * (np.abs(jumps) < MAX_SMOOTHED_JUMP)
        upstream[1:] += jump_gradient
        upstream[:-1] -= jump_gradient
        parts.append(upstream - np.exp(log_probabilities) * upstream.sum(axis=2, keepdims=True))
    return loss, np.concatenate(parts, axis=2)


class _AdamW:
    """Updates the weights in place, with linear warm-up and then linear decay to zero."""

    def __init__(
        self, weights: TemporalWeights, update_count: int, options: NetworkOptions
    ) -> None:
        self._arrays, self._options = weights.arrays, options
        self._gradient_means = [np.zeros_like(array) for array in self._arrays]
        self._squared_gradient_means = [np.zeros_like(array) for array in self._arrays]
        self._update_count, self._done_count = update_count, 0

    def step(self, gradient: TemporalWeights) -> None:
        fraction = (self._done_count + 0.5) / self._update_count
        learning_rate = self._options.learning_rate * min(
            fraction / _WARM_UP_FRACTION, (1 - fraction) / (1 - _WARM_UP_FRACTION)
        )
        self._done_count += 1
        correction = math.sqrt(1 - _BETA_2**self._done_count) / (1 - _BETA_1**self._done_count)
        for array, mean, square, derivative in zip(
            self._arrays,
            self._gradient_means,
            self._squared_gradient_means,
            gradient.arrays,
            strict=True,
        ):
            mean += (1 - _BETA_1) * (derivative - mean)
            square += (1 - _BETA_2) * (derivative**2 - square)
            array *= 1 - learning_rate * self._options.weight_decay
            array -= learning_rate * correction * mean / (np.sqrt(square) + 1e-8)


def _sample_window(
    recording: StepVectors,
    labels: IntArray,
    label_weights: FloatArray,
    midpoint: int,
    speed: float,
    length: int,
) -> TrainingBatch:
    """Return a training window around `midpoint`, shifted inside the recording if it fits."""
    start = max(min(midpoint - speed * length / 2, len(labels) - speed * length), 0)
    steps = (start + speed * (np.arange(length) + 0.5)).astype(int)
    is_inside, rows = steps[:, None] < len(labels), np.minimum(steps, len(labels) - 1)
    features = recording[rows[0] : rows[-1] + 1][rows - rows[0]]
    states = np.where(is_inside, labels[rows], UNKNOWN)
    return TrainingBatch(features, states, label_weights[rows, None], is_inside)


def _draw_dropout_mask(
    shape: tuple[int, ...], fraction: float, rng: np.random.Generator
) -> FloatArray:
    """Return an inverted dropout mask: factors with mean 1, of which about `fraction` are 0."""
    # Random bytes are drawn several times faster than random floats.
    size, threshold = math.prod(shape), round(256 * fraction)
    draws = rng.bit_generator.random_raw(size // 8 + 1).view(np.uint8)[:size]
    return (draws.reshape(shape) >= threshold) * np.float32(256 / (256 - threshold))


def _sum_outer_products(inputs: FloatArray, upstream: FloatArray) -> FloatArray:
    return as_rows(inputs).T @ as_rows(upstream)


def _sum_rows(upstream: FloatArray) -> FloatArray:
    return as_rows(upstream).sum(axis=0)
