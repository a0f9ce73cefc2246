"""The directory layout of a workspace."""

import os
from pathlib import Path


class Workspace:
    """A directory for models, runs, labels and the cache. Subdirectories are created on demand."""

    def __init__(self, directory: str | Path = ".") -> None:
        self.directory = Path(os.path.abspath(Path(directory).expanduser()))  # noqa: PTH100
        self.models = self.directory / "models"
        self.runs = self.directory / "runs"
        self.studies = self.directory / "studies"
        self.labels = self.directory / "labels"
        self.observations = self.directory / "observations"
        self.demo = self.directory / "synthetic-demo"
        self.jobs = self.directory / ".fgar" / "jobs"
        self.uploads = self.directory / ".fgar" / "uploads"
        self.ui_state = self.directory / ".fgar" / "choices"
        self.setup_drafts = self.directory / ".fgar" / "drafts"
        self.timeline_cache = self.directory / ".fgar" / "segmented"
        self.cache = self.directory / ".fgar" / "cache"
