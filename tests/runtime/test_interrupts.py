import signal

import pytest

from fgar.runtime.interrupts import handle_interrupt
from tests.support import wait_until


def test_interrupt_is_raised_after_an_import_that_discards_exceptions(tmp_path, monkeypatch):
    (tmp_path / "discarding.py").write_text(
        "import contextlib, signal\n"
        "with contextlib.suppress(BaseException):\n"
        "    signal.raise_signal(signal.SIGINT)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    previous_handler = signal.signal(signal.SIGINT, handle_interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            wait_until(lambda: not __import__("discarding"), seconds=5)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
