"""A SIGINT handler that defers `KeyboardInterrupt` until no import is in progress."""

import _thread
import threading
import traceback
from types import FrameType

RETRY_DELAY_SECONDS = 0.05


def handle_interrupt(_signal_number: int, frame: FrameType | None) -> None:
    """Raise `KeyboardInterrupt`, as Python's SIGINT handler does, but not during an import.

    Extension modules and the callbacks of `importlib` discard exceptions while a module loads.
    """
    module_names = (caller.f_globals.get("__name__") for caller, _ in traceback.walk_stack(frame))
    if "importlib._bootstrap" not in module_names:
        raise KeyboardInterrupt
    threading.Timer(RETRY_DELAY_SECONDS, _thread.interrupt_main).start()
