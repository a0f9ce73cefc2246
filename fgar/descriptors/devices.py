"""Detect PyTorch, and select its device."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from fgar.core.errors import FgarError

if TYPE_CHECKING:
    import torch

INSTALL_INSTRUCTION = 'In the source directory of fgar, run: pip install ".[cnn]"'


def has_torch() -> bool:
    return all(map(find_spec, ("torch", "torchvision")))


def require_torch(feature_name: str) -> None:
    if not has_torch():
        raise FgarError(f"{feature_name} needs PyTorch. {INSTALL_INSTRUCTION}")


def select_device() -> torch.device:
    import torch

    # As in the rest of fgar, a worker has one thread, so results do not depend on their number.
    torch.set_num_threads(1)
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
