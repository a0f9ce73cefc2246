from pathlib import Path

import pytest

from fgar.runtime import atomic


@pytest.fixture
def simulate_file_lock(monkeypatch):
    """Make a `Path` method fail `failure_count` times, as Windows does while a file is open."""
    monkeypatch.setattr(atomic, "LOCK_TIMEOUT_SECONDS", 0.5)

    def patch_method(method_name, failure_count):
        method, failures = getattr(Path, method_name), iter(range(failure_count))

        def call_or_raise(*arguments, **options):
            if next(failures, None) is not None:
                raise PermissionError(13, "The file is in use")
            return method(*arguments, **options)

        monkeypatch.setattr(Path, method_name, call_or_raise)

    return patch_method
