"""Fetch pre-trained weights for torchvision's `r3d_18`, and those of an image ResNet-18."""

import pickle
from functools import lru_cache
from http.client import HTTPException
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torchvision.models.video import R3D_18_Weights

from fgar.core.errors import FgarError, UnavailableError
from fgar.descriptors.cnn3d.network import LAST_STAGE, as_stored, create_empty_network
from fgar.descriptors.cnn3d.parts import ResNetWeights, Trunk, Weights
from fgar.descriptors.hub import HubWeights
from fgar.runtime.progress import ProgressCallback, Stage, discard_progress

IMAGENET = HubWeights(
    "timm/resnet18.a1_in1k",
    "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    Stage.DOWNLOAD_RESNET,
    "copy the Hugging Face cache from a computer that has them",
)

State = dict[str, torch.Tensor]
_PARSER_ERRORS = pickle.UnpicklingError, SafetensorError, RuntimeError, EOFError


@lru_cache(maxsize=1)
def load_pretrained(source: str) -> ResNetWeights:
    """Load `source`: "kinetics", "imagenet", or a file with the state of an `r3d_18`."""
    state = _read_state(fetch_weights_file(source))
    state = inflate_weights(state) if source == "imagenet" else state
    arrays = {}
    for name, shape in _get_parameter_shapes().items():
        if not isinstance(state.get(name), torch.Tensor) or state[name].shape != shape:
            raise FgarError(f"{source} is not an r3d_18: it lacks {name} of shape {tuple(shape)}.")
        arrays[name] = as_stored(state[name])
    last = {name: arrays.pop(name) for name in list(arrays) if name.startswith(LAST_STAGE)}
    return ResNetWeights(Trunk(Weights(arrays), source == "imagenet"), Weights(last))


def fetch_weights_file(source: str, progress: ProgressCallback = discard_progress) -> Path:
    if source == "imagenet":
        return IMAGENET.fetch_file(progress)
    return _fetch_kinetics_file(progress) if source == "kinetics" else Path(source)


def load_imagenet_state(progress: ProgressCallback = discard_progress) -> State:
    """Return a ResNet-18's state under torchvision's names."""
    return load_file(IMAGENET.fetch_file(progress))


def inflate_weights(image_state: State) -> State:
    """Repeat 2D filters in time (I3D inflation), so a static video gives its image's output."""
    state = {}
    for name, shape in _get_parameter_shapes().items():
        image_name = name.replace("stem.0", "conv1").replace("stem.1", "bn1")
        for digit in "12":
            image_name = image_name.replace(f"conv{digit}.0", f"conv{digit}")
            image_name = image_name.replace(f"conv{digit}.1", f"bn{digit}")
        tensor = image_state[image_name]
        state[name] = tensor.unsqueeze(2).expand(shape) / shape[2] if len(shape) > 1 else tensor
    return state


def _get_parameter_shapes() -> dict[str, torch.Size]:
    state = create_empty_network().state_dict()
    return {name: t.shape for name, t in state.items() if t.ndim and not name.startswith("fc.")}


def _fetch_kinetics_file(progress: ProgressCallback) -> Path:
    """Download and verify through PyTorch, since these weights are not on the hub."""
    weights = R3D_18_Weights.KINETICS400_V1
    path = Path(torch.hub.get_dir(), "checkpoints", Path(weights.url).name)
    if not path.exists():
        progress(Stage.DOWNLOAD_KINETICS, 0, 1)
        try:
            weights.get_state_dict(progress=False, check_hash=True, weights_only=True)
        except (OSError, HTTPException, RuntimeError) as error:
            raise UnavailableError(
                f"The kinetics weights could not be downloaded ({error}). Check the connection, "
                "or set cnn_weights to a file or to 'imagenet'."
            ) from error
        progress(Stage.DOWNLOAD_KINETICS, 1, 1)
    return path


def _read_state(path: Path) -> State:
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except OSError as error:
        raise FgarError(
            f"{path} cannot be read. Set cnn_weights to 'kinetics', 'imagenet' or a weights file."
        ) from error
    except (*_PARSER_ERRORS, LookupError, TypeError, ValueError) as error:
        message = f"{path} is not a weights-only file. Save only a state_dict."
        raise FgarError(message) from error
