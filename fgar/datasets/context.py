"""The options and services that every label reader receives."""

from dataclasses import dataclass, field
from pathlib import Path

from fgar.core.observation import is_valid_frame_rate
from fgar.datasets.clocks import VideoClocks
from fgar.datasets.diagnostics import DiagnosticCollector, SourceLocation
from fgar.datasets.options import ReadOptions
from fgar.datasets.resolver import ObservationIndex
from fgar.datasets.video_finder import VideoFinder


@dataclass(frozen=True)
class ParseContext:
    directory: Path
    """The source directory, or the parent of the source file."""
    options: ReadOptions
    finder: VideoFinder
    table: ObservationIndex
    """The table of observations, which may be empty."""
    clocks: VideoClocks
    diagnostics: DiagnosticCollector = field(default_factory=DiagnosticCollector)

    def get_relative_name(self, path: Path) -> str:
        """Return `path` relative to `directory`, in POSIX form."""
        return path.relative_to(self.directory).as_posix()

    def get_location(self, path: Path, row: int | None = None) -> SourceLocation:
        return SourceLocation(self.get_relative_name(path), row=row)

    def find_video(
        self, label_file: Path, *names: str, length: float | None, rate: float | None
    ) -> Path:
        """Find a video. `length` in seconds and `rate` are those that `label_file` declares."""
        rate = rate if is_valid_frame_rate(rate) else None
        video = self.finder.find_video(label_file, *names, length=length, rate=rate)
        if rate:
            self.clocks.copied_rates[video] = rate
        return video
