"""Closed-form cross-validation of Gaussian process regression, without refitting for each fold."""

import numpy as np

from fgar.core.arrays import FloatArray, IntArray

NOISE_VARIANCE = 0.2  # for a kernel whose diagonal is about 1


def compute_held_out_residuals(
    kernel: FloatArray, targets: FloatArray, blocks: IntArray
) -> FloatArray:
    """Return the leave-one-block-out residuals, shape (n_samples, n_targets).

    With P = (K + noise · I)⁻¹, the residuals of block b are P_bb⁻¹ (P targets)_b.

    Args:
        kernel: The kernel matrix K, shape (n_samples, n_samples).
        targets: Shape (n_samples, n_targets).
        blocks: The block index of each sample, shape (n_samples,).
    """
    precision = np.linalg.inv(kernel + NOISE_VARIANCE * np.eye(len(kernel)))
    residuals = precision @ targets
    for rows in (np.flatnonzero(blocks == block) for block in np.unique(blocks)):
        residuals[rows] = np.linalg.solve(precision[np.ix_(rows, rows)], residuals[rows])
    return residuals


def compute_held_out_log_likelihood(
    kernel: FloatArray, labels: IntArray, blocks: IntArray
) -> float:
    """Return the leave-one-block-out log likelihood of centred one-hot `labels`, up to a constant.

    Errors are modelled as Gaussian, with the maximum-likelihood variance. A sample whose class
    occurs in no other block cannot be predicted, and is excluded. Samples of one class in one block
    have correlated errors, and count as one independent sample.
    """
    one_hot = np.eye(labels.max() + 1)[labels]
    is_predictable = ((labels[:, None] == labels) & (blocks[:, None] != blocks)).any(axis=1)
    errors = compute_held_out_residuals(kernel, one_hot - one_hot.mean(axis=0), blocks)[
        is_predictable
    ]
    class_blocks = set(zip(labels[is_predictable], blocks[is_predictable], strict=True))
    return float(-len(class_blocks) * len(one_hot.T) / 2 * np.log((errors**2).sum() + 1e-9))
