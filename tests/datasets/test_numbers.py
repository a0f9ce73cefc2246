import pytest
from hypothesis import given
from hypothesis import strategies as st

from fgar.datasets.errors import RowError
from fgar.datasets.numbers import parse_integer, parse_seconds, parse_timecode


@given(st.integers(0, 200_000))
def test_drop_frame_timecode_counts_every_frame(frame):
    tens, rest = divmod(frame, 17_982)
    counter = frame + 18 * tens + 2 * max(0, (rest - 2) // 1798)
    hours, minutes, seconds = counter // 108_000, counter // 1800 % 60, counter // 30 % 60
    text = f"{hours:02}:{minutes:02}:{seconds:02};{counter % 30:02}"
    assert parse_timecode(text, "start", 30_000 / 1001) == pytest.approx(frame * 1.001 / 30)


@given(st.integers(0, 10 * 3_600_000), st.sampled_from(".,"))
def test_parse_seconds_accepts_every_notation(milliseconds, mark):
    seconds, fraction = divmod(milliseconds, 1000)
    minutes = seconds // 60
    for integer_part in (
        f"{seconds}",
        f"{minutes}:{seconds % 60:02}",
        f"{minutes // 60}:{minutes % 60:02}:{seconds % 60:02}",
        f"{seconds:,}".replace(",", "," if mark == "." else "."),
        f"{seconds:,}".replace(",", "\N{NO-BREAK SPACE}"),
    ):
        assert (
            parse_seconds(f"{integer_part}{mark}{fraction:03}", "end", mark) == milliseconds / 1000
        )


@pytest.mark.parametrize("text", ["1:75", "0:01:02:12", "inf", "1e999", "1_0", "1 2", "1,234"])
def test_parse_seconds_rejects_invalid_or_ambiguous_text(text):
    with pytest.raises(RowError, match=f"the end '{text}'"):
        parse_seconds(text, "end", ".")


def test_parse_integer_requires_an_unambiguous_integer():
    assert [parse_integer(text, "end") for text in ("120", "120.0", "1.2E+02")] == [120] * 3
    for text in ("1.5", "1.000", "None", "1e999"):
        with pytest.raises(RowError, match="not a whole number"):
            parse_integer(text, "end")
