"""The record files of one view in the cache."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from fgar.cache.directory import Cache
from fgar.cache.leases import Lease
from fgar.cache.records import RecordFile
from fgar.core.settings import ExtractionSettings
from fgar.descriptors.protocol import Extractor


@dataclass(frozen=True)
class RecordStore:
    """Locates and opens record files, and adds them to the lease. It extracts nothing."""

    cache: Cache
    view_identity: str
    settings: ExtractionSettings
    lease: Lease | None
    files: dict[Path, RecordFile] = field(default_factory=dict)
    """The files that have been opened or written."""

    def get_path(self, extractor: Extractor) -> Path:
        dependency_names = [self.get_path(dependency).name for dependency in extractor.dependencies]
        return self.cache.get_path(
            extractor.file_suffix,
            self.view_identity,
            extractor.get_cache_key(self.settings),
            dependency_names,
        )

    def open(self, extractor: Extractor) -> RecordFile | None:
        """Return the extractor's record file, or None if it is missing or corrupt."""
        return self._open_file(self.get_path(extractor), extractor)

    def find_missing(self, extractors: Iterable[Extractor]) -> dict[Path, Extractor]:
        """Return the extractors without a record file by path, each after its dependencies."""
        missing: dict[Path, Extractor] = {}
        for extractor in extractors:
            if not self._open_file(path := self.get_path(extractor), extractor):
                missing |= self.find_missing(extractor.dependencies) | {path: extractor}
        return missing

    def add_to_lease(self, path: Path) -> Path:
        """Protect `path` from eviction for as long as the lease lasts, and return it."""
        return self.lease.add_file(path) if self.lease else path

    def _open_file(self, path: Path, extractor: Extractor) -> RecordFile | None:
        if path not in self.files and (
            file := RecordFile.open(self.add_to_lease(path), extractor.dtype)
        ):
            self.files[path] = file
        return self.files.get(path)
