"""Assertions and projections that the tests of label loading share."""

TWO_VIDEOS = "a.mp4 b.mp4"


def list_spans(dataset):
    return [(s.video.name, s.label, s.start, s.end) for s in dataset.segments]


def list_labels(dataset):
    return [(segment.label, segment.group, segment.split) for segment in dataset.segments]


def format_rows(format_row, row_count=100):
    return "".join(f"{format_row(index)}\n" for index in range(row_count))


def assert_diagnostics(dataset, errors=(), warnings=()):
    """Require exactly `errors` and `warnings`, in the form of `assert_diagnostics_match`."""
    assert_diagnostics_match([item for item in dataset.problems if item.is_error], errors)
    assert_diagnostics_match([item for item in dataset.problems if not item.is_error], warnings)


def assert_diagnostics_match(diagnostics, expected):
    """Require one diagnostic for each (code, location, *fragments) in `expected`, and no other.

    The order is arbitrary. Each fragment is a substring of the diagnostic's description.
    """
    unmatched = list(diagnostics)
    for code, location, *fragments in expected:
        matches = [
            item
            for item in unmatched
            if (item.code, item.location) == (code, location)
            and all(fragment in item.description for fragment in fragments)
        ]
        assert matches, f"expected {(code, location, *fragments)} among {unmatched}"
        unmatched.remove(matches[0])
    assert not unmatched, f"unexpected diagnostics: {unmatched}"
