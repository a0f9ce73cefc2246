"""Run `r3d_18` in two parts: the trunk on video, and the last stage on cached activations."""

from collections.abc import Iterator
from itertools import chain, product

import numpy as np
import torch
from torch import nn
from torchvision.models.video import r3d_18

from fgar.cache.records import Batch
from fgar.core.arrays import FloatArray, Image, RecordArray
from fgar.core.settings import ExtractionSettings
from fgar.descriptors.cnn3d.parts import MAP_SHAPE, REGION_DTYPE, SIDE, WINDOW_DTYPE, Trunk, Weights
from fgar.descriptors.cnn3d.sampling import iterate_windows
from fgar.descriptors.devices import select_device
from fgar.video.decoding import Frame
from fgar.video.view import View

LAST_STAGE = "layer4."
_KINETICS_COLOURS = (0.43216, 0.394666, 0.37645), (0.22803, 0.22145, 0.216989)
IMAGENET_COLOURS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def create_empty_network() -> nn.Module:
    """Return an `r3d_18` on the meta device, so that it cannot run with random weights."""
    with torch.device("meta"):
        return r3d_18().eval()


def build_trunk(trunk: Trunk) -> nn.Module:
    network = _build_network(trunk.weights)
    # The image network pools after its first layer, and so takes frames of twice the size.
    pooling = [nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1))] if trunk.is_inflated else []
    stages = [network.get_submodule(name) for name in ("stem", "layer1", "layer2", "layer3")]
    module = nn.Sequential(stages[0], *pooling, *stages[1:]).to(select_device())
    if select_device().type == "cpu":  # where this layout is a quarter faster
        module.to(memory_format=torch.channels_last_3d)
    return module


def build_last_stage(weights: Weights) -> nn.Module:
    return _build_network(weights).get_submodule(LAST_STAGE.rstrip(".")).to(select_device())


def extract_windows(
    frames: Iterator[Frame], settings: ExtractionSettings, trunk: Trunk
) -> Iterator[Batch]:
    """Yield one `WINDOW_DTYPE` record for every 16 frames."""
    module = build_trunk(trunk)
    first = next(frames)
    corners = View.from_video(first.info, settings).corners
    side = 2 * SIDE if trunk.is_inflated else SIDE
    for start, end, images in iterate_windows(chain([first], frames), settings, side):
        with torch.inference_mode():
            activations = module(_standardise_frames(images, trunk))[0].cpu().numpy()
        yield Batch((start + end) / 2, np.array([(start, end, corners, activations)], WINDOW_DTYPE))


def extract_regions(windows: Iterator[RecordArray], weights: Weights) -> Iterator[Batch]:
    """Yield the 49 regions of each of a window's two time steps."""
    module = build_last_stage(weights)
    time_count, row_count, column_count = MAP_SHAPE
    cells = [(column, row) for row, column in product(range(row_count), range(column_count))]
    positions = (np.array(cells) + 0.5) / (column_count, row_count)
    latest = 0.0
    for window in (window for chunk in windows for window in chunk):
        with torch.inference_mode():
            maps = module(as_tensor(window["activations"][None]))[0].cpu().numpy()
        first, last = window["corners"]
        points = (first + positions * (last - first))[:, None]
        cuts = np.linspace(window["start"], window["end"], time_count + 1)
        for time_index in range(time_count):
            # The last window overlaps the one before it.
            if (middle := (cuts[time_index] + cuts[time_index + 1]) / 2) > latest:
                regions = np.ones(len(cells), REGION_DTYPE)
                regions["start"], regions["end"] = cuts[time_index : time_index + 2]
                regions["position"], regions["points"] = positions, points
                regions["values"] = maps[:, time_index].reshape(len(maps), -1).T
                yield Batch(latest := middle, regions)


def as_tensor(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.array(array, np.float32)).to(select_device())


def as_stored(tensor: torch.Tensor) -> FloatArray:
    """Half precision halves the model file. The statistics of batch norms need the full range."""
    values = tensor.detach().cpu().float().numpy()
    return values.astype(np.float16 if tensor.ndim > 1 else np.float32)


def assign_weights(network: nn.Module, weights: Weights, strict: bool) -> None:
    """Load the weights into a network that was made on the meta device."""
    state = {name: torch.from_numpy(np.array(a, np.float32)) for name, a in weights.arrays.items()}
    for name, module in network.named_modules():
        if isinstance(module, nn.BatchNorm2d | nn.BatchNorm3d):
            state[f"{name}.num_batches_tracked"] = torch.tensor(0)
    network.load_state_dict(state, strict=strict, assign=True)


def _build_network(weights: Weights) -> nn.Module:
    assign_weights(network := create_empty_network(), weights, strict=False)
    return network


def _standardise_frames(frames: Image, trunk: Trunk) -> torch.Tensor:
    means, deviations = IMAGENET_COLOURS if trunk.is_inflated else _KINETICS_COLOURS
    return as_tensor(((frames / 255 - means) / deviations).transpose(3, 0, 1, 2)[None].copy())
