"""Cross-platform identification of processes, and options for starting detached ones."""

import os
from contextlib import suppress
from typing import Any

ProcessIdentity = list[Any]
"""A pid and a process name, as a list so that it survives a JSON round trip."""

# `subprocess` defines these creation flags only on Windows.
_CREATE_NEW_PROCESS_GROUP, _CREATE_NO_WINDOW = 0x200, 0x8000000


def get_process_identity() -> ProcessIdentity:
    """Return this process's pid and, because pids are reused, its name.

    The creation time would be more specific, but it changes when the system clock is adjusted.
    """
    import psutil

    return [os.getpid(), psutil.Process().name()]


def is_alive(process_identity: ProcessIdentity) -> bool:
    """Return whether a process with this pid and name exists, and is not a zombie."""
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(process_identity[0])
        return bool(
            process.name() == process_identity[1] and process.status() != psutil.STATUS_ZOMBIE
        )
    return False


def get_detach_options(os_name: str = os.name) -> dict[str, Any]:
    """Return the `subprocess.Popen` options for a process that outlives its console."""
    if os_name == "nt":
        return {"creationflags": _CREATE_NEW_PROCESS_GROUP | _CREATE_NO_WINDOW}
    return {"start_new_session": True}
