"""Fine-tune the last stage and a new head on cached activations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import nn

from fgar.attributes.linear import LinearModel
from fgar.core.arrays import FloatArray
from fgar.descriptors.cnn3d.network import LAST_STAGE, as_stored, as_tensor, build_last_stage
from fgar.descriptors.cnn3d.parts import ResNetWeights, Weights
from fgar.runtime.task_progress import report_progress

BATCH_SIZE = 16
LEARNING_RATE = 1e-4


@dataclass(frozen=True)
class TrainingWindow:
    """One window of a training clip."""

    activations: Callable[[], FloatArray]
    label: int


def fine_tune(
    network: ResNetWeights,
    head: LinearModel,
    examples: Sequence[TrainingWindow],
    epoch_count: int,
    seed: int,
) -> tuple[ResNetWeights, LinearModel, list[float]]:
    """Return the fine-tuned last stage and head, and the mean loss of each epoch.

    Batch norms keep their pretrained statistics, since a few dozen clips give poor estimates.
    """
    rng = np.random.default_rng(seed)
    stage = build_last_stage(network.last_stage)
    weights, biases = (as_tensor(array).requires_grad_() for array in (head.weights, head.biases))
    optimiser = torch.optim.Adam([*stage.parameters(), weights, biases], LEARNING_RATE, fused=True)
    batch_count = -(-len(examples) // BATCH_SIZE)
    step_count, losses = epoch_count * batch_count, [0.0] * epoch_count
    for epoch in range(epoch_count):
        batches = np.array_split(rng.permutation(len(examples)), batch_count)
        for step, indices in enumerate(batches, epoch * batch_count + 1):
            batch = [examples[index] for index in indices]
            means = stage(as_tensor(np.stack([e.activations() for e in batch]))).mean((2, 3, 4))
            targets = as_tensor(np.array([e.label for e in batch])).long()
            loss = nn.functional.cross_entropy(means @ weights.T + biases, targets)
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * compute_rate_factor(step, step_count)
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            losses[epoch] += loss.item() / batch_count
            report_progress(step / step_count)
    state = {LAST_STAGE + name: tensor for name, tensor in stage.state_dict().items()}
    arrays = {name: as_stored(state[name]) for name in network.last_stage.arrays}
    head = LinearModel(*(tensor.detach().cpu().numpy() for tensor in (weights, biases)))
    return replace(network, last_stage=Weights(arrays)), head, losses


def compute_rate_factor(step: int, step_count: int) -> float:
    """Return the learning-rate factor for `step`, counted from 1.

    The schedule is linear warm-up over the first fifth, then linear decay to zero.
    """
    progress = step / (step_count + 1)
    return min(progress / 0.2, (1 - progress) / 0.8)
