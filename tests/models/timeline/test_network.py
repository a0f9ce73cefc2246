import numpy as np
import pytest

from fgar.core.time_steps import UNKNOWN
from fgar.models.timeline.network import TemporalWeights
from fgar.models.timeline.network_training import (
    NetworkOptions,
    TrainingBatch,
    compute_loss_and_gradient,
    fit_network,
    initialise_weights,
)

STATE_COUNTS = [3, 2, 2]
# The last dilation, 16, exceeds the window length, 12.
SMALL_OPTIONS = NetworkOptions(n_channels=4, n_layers=5)


def create_weights_and_batch(scale=1.0):
    rng = np.random.default_rng(0)
    shapes = [
        array.shape for array in initialise_weights(5, sum(STATE_COUNTS), SMALL_OPTIONS, rng).arrays
    ]
    weights = TemporalWeights(*(rng.normal(0, 0.3 * scale, shape) for shape in shapes))
    is_inside = (np.arange(12)[:, None] < [12, 7])[..., None]
    labels = np.where(
        is_inside, rng.integers(UNKNOWN, STATE_COUNTS, (12, 2, len(STATE_COUNTS))), UNKNOWN
    )
    return weights, TrainingBatch(
        rng.normal(size=(12, 2, 5)), labels, rng.uniform(1, 3, (12, 2, 1)), is_inside
    )


def evaluate_loss(weights, batch, options=SMALL_OPTIONS):
    return compute_loss_and_gradient(
        weights, batch, STATE_COUNTS, options, np.random.default_rng(1)
    )


@pytest.mark.parametrize("scale", [1.0, 2.0])  # At 2.0 the smoothing loss is truncated.
def test_gradient_matches_finite_differences(scale):
    weights, batch = create_weights_and_batch(scale)
    for array, gradient in zip(
        weights.arrays, evaluate_loss(weights, batch)[1].arrays, strict=True
    ):
        for index in np.ndindex(array.shape):
            value, losses = array[index], []
            for change in (1e-6, -1e-6):
                array[index] = value + change
                losses.append(evaluate_loss(weights, batch)[0])
            array[index] = value
            assert gradient[index] == pytest.approx((losses[0] - losses[1]) / 2e-6, abs=1e-6)


def test_class_group_without_labels_has_zero_gradient():
    weights, batch = create_weights_and_batch()
    batch.labels[..., 1] = UNKNOWN
    gradient = evaluate_loss(weights, batch, NetworkOptions(smoothing=0))[1]
    assert gradient.output_weights.any(axis=0).tolist() == [True] * 3 + [False] * 2 + [True] * 2


def test_padding_does_not_change_the_loss():
    weights, batch = create_weights_and_batch()
    options = NetworkOptions(input_dropout=0, hidden_dropout=0)
    padded, unpadded = (TrainingBatch(*(part[:stop, 1:] for part in batch)) for stop in (12, 7))
    assert evaluate_loss(weights, padded, options)[0] == pytest.approx(
        evaluate_loss(weights, unpadded, options)[0]
    )


def sample_sequence(seed):
    """Return features and states. The second group's signal precedes its state by 20 steps."""
    rng = np.random.default_rng(seed)
    states = rng.integers(0, [3, 2], (80, 2)).repeat(40, axis=0)
    signals = np.hstack([np.eye(3)[states[:, 0]], np.roll(states[:, 1:], -20, axis=0)])
    features = signals.repeat(4, axis=1) + rng.normal(0, 0.5, (len(states), 16))
    return features.astype(np.float32), states


@pytest.mark.slow
def test_planted_states_are_recovered_from_partial_labels():
    features, labels = sample_sequence(0)
    labels[:1000, 0] = labels[-1000:, 1] = UNKNOWN
    network = fit_network(
        [features], [labels], [np.ones(len(labels))], [3, 2], 0, NetworkOptions(min_updates=200)
    )
    features, labels = sample_sequence(1)
    for scores, true_states in zip(
        np.split(network.compute_scores(features), [3], axis=1), labels.T, strict=True
    ):
        assert (scores.argmax(axis=1) == true_states).mean() > 0.9


def test_scores_are_repeatable_and_independent_of_block_size(monkeypatch):
    features, labels = sample_sequence(0)
    first, second = (
        fit_network([features], [labels], [np.ones(len(labels))], [3, 2], 0, SMALL_OPTIONS)
        for _ in range(2)
    )
    unblocked_scores = first.compute_scores(features)
    np.testing.assert_array_equal(second.compute_scores(features), unblocked_scores)
    monkeypatch.setattr("fgar.models.timeline.network.BLOCK_STEPS", 50)
    np.testing.assert_allclose(first.compute_scores(features), unblocked_scores, atol=1e-4)


def test_fit_accepts_a_single_time_step():
    network = fit_network(
        [np.ones((1, 2), np.float32)], [np.array([[1]])], [np.ones(1)], [2], 0, SMALL_OPTIONS
    )
    assert network.compute_scores(np.ones((1, 2), np.float32))[0].argmax() == 1
