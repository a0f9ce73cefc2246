"""Leases, which protect the cache files that a running job needs from eviction."""

import json
import os
import weakref
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from uuid import uuid4

from fgar.core.errors import FgarError
from fgar.runtime.atomic import write_atomically
from fgar.runtime.processes import get_process_identity, is_alive


@dataclass(frozen=True)
class Lease:
    """A file whose first line identifies a process, and whose other lines name cache files."""

    path: Path

    @classmethod
    def create_in(cls, directory: Path) -> Self:
        """Create a lease that ends when this object is collected or the process exits.

        Pickled copies in other processes can add files to it.
        """
        lease = cls(directory / f"{uuid4().hex}.lease")
        # Nothing is evicted from a read-only cache, so it needs no lease.
        with (
            suppress(FgarError),
            write_atomically(lease.path, is_disposable=True) as temporary_path,
        ):
            temporary_path.write_text(f"{json.dumps(get_process_identity())}\n")
        weakref.finalize(lease, _delete_lease, lease.path)
        return lease

    def add_file(self, file: Path) -> Path:
        with (
            suppress(OSError),
            os.fdopen(os.open(self.path, os.O_WRONLY | os.O_APPEND), "w") as lease_file,
        ):
            lease_file.write(f"{file.name}\n")
        return file

    def read_names(self) -> set[str]:
        """Return the names of the leased files, or none if the owning process has exited."""
        with suppress(OSError, ValueError):
            process, *names = self.path.read_text().splitlines()
            if is_alive(json.loads(process)):
                return set(names)
            self.path.unlink()
        return set()


def read_leased_names(directory: Path) -> set[str]:
    return {name for path in directory.glob("*.lease") for name in Lease(path).read_names()}


def _delete_lease(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
