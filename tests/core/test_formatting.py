import pytest

from fgar.core.formatting import format_estimated_duration


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [(0.2, "1 second"), (134, "2 minutes"), (5000, "83 minutes"), (1e6, "12 days")],
)
def test_estimated_duration_is_rounded(seconds, expected):
    assert format_estimated_duration(seconds) == f"about {expected}"
