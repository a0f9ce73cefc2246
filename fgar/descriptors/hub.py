"""Download pinned weights with the Hugging Face client, which provides caching and retries."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from fgar.core.errors import UnavailableError
from fgar.runtime.progress import ProgressCallback, Stage, discard_progress

FILE_NAME = "model.safetensors"
MAX_TIMEOUT_SECONDS = 3600
"""Upper bound on the client's timeouts. `poll` overflows above 2**31 milliseconds."""


@dataclass(frozen=True)
class HubWeights:
    repository: str
    revision: str
    sha256: str
    stage: Stage
    """The progress stage under which the download is reported."""
    offline_remedy: str
    """The end of the error message when the download fails."""

    def matches_file(self, path: Path) -> bool:
        """Return whether `path` is readable and has the pinned SHA-256 digest."""
        try:
            return _compute_sha256(path, path.stat().st_ctime_ns) == self.sha256
        except OSError:
            return False

    def fetch_file(self, progress: ProgressCallback = discard_progress) -> Path:
        """Return the file's path in the hub cache, downloading it if absent or damaged."""
        from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

        constants.HF_HUB_DISABLE_TELEMETRY = True
        for name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
            setattr(constants, name, min(getattr(constants, name), MAX_TIMEOUT_SECONDS))
        cache_entry = try_to_load_from_cache(self.repository, FILE_NAME, revision=self.revision)
        cached_path = Path(cache_entry) if isinstance(cache_entry, str) else None
        if cached_path and self.matches_file(cached_path):
            return cached_path
        progress(self.stage, 0, 1)
        try:
            path = hf_hub_download(
                self.repository,
                FILE_NAME,
                revision=self.revision,
                force_download=cached_path is not None,
                token=False,
                tqdm_class=_create_progress_bar_class(self.stage, progress),
            )
        # The client's exceptions have no common base class.
        except Exception as error:
            raise self._create_error(error.__cause__ or error, cached_path) from error
        if not self.matches_file(Path(path)):
            raise self._create_error(f"expected the SHA-256 digest {self.sha256}")
        progress(self.stage, 1, 1)
        return Path(path)

    def _create_error(self, cause: object, damaged_path: Path | None = None) -> UnavailableError:
        damage = f"The cached file {damaged_path} is damaged. " if damaged_path else ""
        return UnavailableError(
            f"{damage}The weights of {self.repository} could not be downloaded ({cause}). "
            f"Check the connection, or {self.offline_remedy}."
        )


def _create_progress_bar_class(stage: Stage, progress: ProgressCallback) -> type:
    """Return a `tqdm` subclass that prints nothing and reports to `progress`.

    The client counts bytes received and bytes written separately. Writing lags behind buffering,
    and deduplicated chunks are written without being received, so the larger count is reported.
    """
    from tqdm import tqdm

    class ProgressBar(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})
            self._received_bytes = self.n

        def update(self, byte_count: float = 1) -> None:
            self.n += byte_count
            self._report_progress()

        # Without this method, the client creates a second bar for the bytes received.
        def update_transfer(self, byte_count: float = 1) -> None:
            self._received_bytes += byte_count
            self._report_progress()

        def set_transfer_postfix_str(self, text: str, refresh: bool = True) -> None:
            """Ignore the transfer rate, which the client sets after each `update_transfer`."""

        def _report_progress(self) -> None:
            if self.total:
                progress(stage, min(max(self.n, self._received_bytes), self.total), self.total)

    return ProgressBar


@lru_cache(maxsize=4)
def _compute_sha256(path: Path, _change_time: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
