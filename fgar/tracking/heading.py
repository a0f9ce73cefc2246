"""Resolve the head-tail ambiguity of a body axis from the direction of travel and the shape."""

import numpy as np

from fgar.core.arrays import FloatArray

FLIP_COST = 2.0
"""The cost of a head-tail flip at elongation 1, in body lengths of backward travel."""
SHAPE_WEIGHT = 1.0  # body lengths per second


def estimate_headings(
    times: FloatArray,
    velocities: FloatArray,
    axes: FloatArray,
    elongations: FloatArray,
    skews: FloatArray,
) -> FloatArray:
    """Return the headings in radians, shape (n_samples,), with NaN where `axes` is NaN.

    `velocities`, shape (n_samples, 2), are in body lengths per second. `axes`, `elongations` and
    `skews` are the fields of each sample's `Blob`.

    A subject mostly moves forward, and flips only while its blob is round, as in rearing. The
    correlation of travel with skew shows which end tapers, which gives the heading at rest.
    """
    headings, is_detected = np.full(len(axes), np.nan), np.isfinite(axes)
    if not is_detected.any():
        return headings
    angles = np.unwrap(axes[is_detected], period=np.pi)
    skews = skews[is_detected] * np.cos(angles - axes[is_detected])
    speeds = (velocities[is_detected] * np.column_stack([np.cos(angles), np.sin(angles)])).sum(1)
    speeds, tapers = speeds.clip(-3, 3), np.tanh(skews / (np.abs(skews).mean() + 1e-9))
    correlation = speeds @ tapers / (np.abs(speeds).sum() + 1e-9)
    intervals = np.diff(times[is_detected])
    interval = float(np.median(intervals)) if len(intervals) else 1.0
    confidence = np.minimum(elongations[is_detected][1:], elongations[is_detected][:-1]) ** 2
    flip_costs = FLIP_COST * confidence * np.cos(np.diff(angles)) ** 2 * (intervals < 3 * interval)
    is_forward = _decode_two_states(
        interval * (speeds + SHAPE_WEIGHT * correlation * tapers), flip_costs
    )
    headings[is_detected] = angles + np.pi * ~np.array(is_forward)
    return headings


def _decode_two_states(evidence: FloatArray, switch_costs: FloatArray) -> list[bool]:
    """Return the best sequence of two states, by the Viterbi algorithm.

    `evidence`, shape (n,), is the score of True relative to False. `switch_costs`, shape (n - 1,),
    is the cost of changing state between consecutive samples.
    """
    margins = [float(evidence[0])]
    for score, cost in zip(evidence[1:].tolist(), switch_costs.tolist(), strict=True):
        margins.append(score + max(-cost, min(margins[-1], cost)))
    states = [margins.pop() >= 0]
    for margin, cost in zip(reversed(margins), reversed(switch_costs.tolist()), strict=True):
        states.append(states[-1] if abs(margin) <= cost else margin > 0)
    return states[::-1]
