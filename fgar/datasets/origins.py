"""The values of a label table's `origin` column, which declare what a row means."""

from enum import StrEnum


class Origin(StrEnum):
    EXAMPLE = "example"
    RANDOM = "random"
    SUGGESTED = "suggested"
    SEARCH = "search"
    SAMPLED = "sampled"
    """A sampled interval of any other kind."""
    MARKED = "marked"
    ACCEPTED = "accepted"
    """A prediction that a person confirmed."""
    IMPORTED = "imported"
    PREDICTED = "predicted"
    """A prediction that has no confidence."""
    REMOVED = "removed"
    """A row without a label: the class in the column `removed` does not occur in its interval."""
    FINISHED = "finished"
    """A row without a label: its interval, or whole observation, was scored exhaustively."""
    PARTIAL = "partial"
    """A row without a label: the observation's unlabelled time was not scored."""


SAMPLE_ORIGINS = frozenset(
    {Origin.EXAMPLE, Origin.RANDOM, Origin.SUGGESTED, Origin.SEARCH, Origin.SAMPLED}
)
"""Labels of sampled intervals, whose boundaries are not those of a bout."""
SELECTED_ORIGINS = SAMPLE_ORIGINS | {Origin.ACCEPTED}
"""Labels of intervals that fgar selected. They imply nothing about the time between them."""
MARKER_ORIGINS = frozenset({Origin.REMOVED, Origin.FINISHED, Origin.PARTIAL})
"""Rows that have no label."""
