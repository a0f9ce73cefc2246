"""Find or fetch the weights of DINOv2-S (Oquab et al., 2023), from their publisher."""

import os
from dataclasses import dataclass
from pathlib import Path

from fgar.core.errors import FgarError, UnavailableError
from fgar.core.settings import WEIGHTS_VARIABLE
from fgar.descriptors.hub import FILE_NAME, HubWeights
from fgar.runtime.progress import ProgressCallback, Stage, discard_progress

PATCH_SIDE, TOKEN_SIZE = 14, 384


@dataclass(frozen=True)
class Checkpoint:
    """Identifies a weights file. A model stores this reference instead of the weights."""

    repository: str = "facebook/dinov2-small"
    revision: str = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
    sha256: str = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"

    def __post_init__(self) -> None:
        # An untrusted model file must not control what is downloaded, or where it is written.
        if (self.repository, self.revision, self.sha256) != _SUPPORTED_CHECKPOINT:
            raise FgarError(f"unsupported checkpoint {self.repository}, revision {self.revision}")

    def fetch_file(self, progress: ProgressCallback = discard_progress) -> Path:
        """Return the file in the directory that `FGAR_WEIGHTS` names, or else the hub's copy."""
        url = f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{FILE_NAME}"
        remedy = f"save {url} in a directory and specify it with --weights or {WEIGHTS_VARIABLE}"
        weights = HubWeights(self.repository, self.revision, self.sha256, Stage.DOWNLOAD, remedy)
        if not (directory := os.environ.get(WEIGHTS_VARIABLE)):
            return weights.fetch_file(progress)
        if not weights.matches_file(path := Path(directory).expanduser() / FILE_NAME):
            cause = "has the wrong SHA-256 digest" if path.exists() else "does not exist"
            raise UnavailableError(f"{path} {cause}. Save {url} there.")
        return path


_SUPPORTED_CHECKPOINT = Checkpoint.repository, Checkpoint.revision, Checkpoint.sha256
