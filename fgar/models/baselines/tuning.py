"""Fine-tune a segment network from ImageNet weights, with fixed hyperparameters."""

import math
from collections.abc import Sequence
from itertools import chain, count, islice

import numpy as np
import torch
from torch import nn

from fgar.cache.records import RecordSlice
from fgar.core.arrays import IntArray
from fgar.core.settings import Settings
from fgar.descriptors.cnn3d.network import as_stored, as_tensor
from fgar.descriptors.cnn3d.parts import CHANNEL_COUNT, Weights
from fgar.descriptors.cnn3d.tuning import compute_rate_factor
from fgar.descriptors.cnn3d.weights import load_imagenet_state
from fgar.models.baselines.network import SegmentNetwork, enable_deterministic_cudnn
from fgar.models.baselines.sampling import sample_augmented_view
from fgar.runtime.progress import ProgressCallback, discard_progress
from fgar.runtime.task_progress import report_progress

BATCH_SIZE = 4  # clips
MIN_STEPS, MIN_EPOCHS = 600, 25
LEARNING_RATE, HEAD_LEARNING_RATE = 2e-3, 5e-3
WEIGHT_DECAY = 0.05
DROPOUT = 0.2
HEAD_STD = 0.02


def load_pretrained_weights(
    n_classes: int, progress: ProgressCallback = discard_progress
) -> Weights:
    """Return the ImageNet weights, with a new head that is identical for every seed."""
    state = load_imagenet_state(progress)
    head = torch.randn(n_classes, CHANNEL_COUNT, generator=torch.Generator().manual_seed(0))
    state |= {"fc.weight": HEAD_STD * head, "fc.bias": torch.zeros(n_classes)}
    return Weights({name: as_stored(tensor) for name, tensor in state.items() if tensor.ndim})


def fine_tune_network(
    clips: Sequence[RecordSlice], labels: IntArray, settings: Settings, shift_parts: int | None
) -> tuple[Weights, float]:
    """Return the final weights, and the training accuracy over the last fifth of the steps.

    There is no early stopping, so no clip is held out.
    """
    rng, n_classes = np.random.default_rng(settings.seed), int(labels.max()) + 1
    weights = load_pretrained_weights(n_classes)
    network = SegmentNetwork(weights, n_classes, settings, shift_parts).train()
    groups = [{"params": part.parameters()} for part in (network.tuned, network.resnet.fc)]
    optimiser = torch.optim.AdamW(groups, weight_decay=WEIGHT_DECAY, fused=True)
    default_step_count = max(MIN_STEPS, math.ceil(MIN_EPOCHS * len(clips) / BATCH_SIZE))
    step_count, accuracies = settings.baseline_steps or default_step_count, []
    order = chain.from_iterable(rng.permutation(len(clips)).tolist() for _ in count())
    for step in range(1, step_count + 1):
        batch = list(islice(order, BATCH_SIZE))
        views = np.stack([sample_augmented_view(clips[index], settings, rng) for index in batch])
        dropout = (rng.random((*views.shape[:2], CHANNEL_COUNT)) >= DROPOUT) / (1 - DROPOUT)
        for group, learning_rate in zip(
            optimiser.param_groups, (LEARNING_RATE, HEAD_LEARNING_RATE), strict=True
        ):
            group["lr"] = learning_rate * compute_rate_factor(step, step_count)
        optimiser.zero_grad()
        with enable_deterministic_cudnn():
            scores = network(views, dropout)
            loss = nn.functional.cross_entropy(scores, as_tensor(labels[batch]).long())
            loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        accuracies.append(np.mean(scores.argmax(1).cpu().numpy() == labels[batch]))
        report_progress(step / step_count)
    return network.export_weights(), float(np.mean(accuracies[step_count * 4 // 5 :]))
