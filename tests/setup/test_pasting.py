import pytest

from fgar.core.errors import DataError
from fgar.setup import edits
from fgar.setup.pasting import paste_block
from tests.setup.draft_helpers import list_cells, set_cells


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ("m1\tlow\r\n\t\r\nm3\thigh\r\n", [("m1", "low"), ("", ""), ("m3", "high")]),
        ("mouse\nmouse\nrat", [("mouse", ""), ("mouse", ""), ("rat", "")]),
        ('Animal\tDOSE\nm1\t"two\nlines"', [("m1", "two lines"), ("old", ""), ("", "")]),
        ("dose\tFile\n1\tc\n2\ta.mp4\n3\tz.mp4", [("", "2"), ("old", ""), ("", "1")]),
        ("subject\tdose\nother\t1\nold\t2", [("", ""), ("old", "2"), ("", "")]),
        ("video\tsubject\na.mp4\tf\na.mp4\tm", [("f", ""), ("m", ""), ("old", ""), ("", "")]),
    ],
)
def test_paste_matches_rows_and_columns(open_setup, block, expected):
    draft = set_cells(edits.add_metadata_column(open_setup().draft, "dose"), 1, subject="old")
    draft, _ = paste_block(draft, block, draft.entries[0].key, ["subject", "dose"])
    assert (list_cells(draft, "subject", "dose"), draft.metadata_columns) == (expected, ["dose"])


def test_pasted_header_adds_metadata_and_sets_the_time_unit(open_setup):
    draft = open_setup().draft
    block = "video\tStart (min)\tsex\nb.mp4\t0,05\tf\nz.mp4\t1\tm"
    draft, status = paste_block(draft, block, draft.entries[0].key, ["subject"])
    second = draft.observations[draft.entries[1].key]
    assert (second.start, second.facts, "'z.mp4'" in status) == (3, {"sex": "f"}, True)


@pytest.mark.parametrize(
    ("block", "message"),
    [("1\n2\n3\n4", "has 4 rows"), ("1\t2", "2 columns"), ("video\tclass\na.mp4\tx", "of labels")],
)
def test_paste_rejects_an_incompatible_block(open_setup, block, message):
    draft = open_setup().draft
    with pytest.raises(DataError, match=message):
        paste_block(draft, block, draft.entries[0].key, ["subject"])
