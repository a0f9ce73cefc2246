"""Aggregate summary rows by subject, the experimental unit, and reshape them."""

from collections.abc import Iterable, Sequence
from statistics import fmean, stdev

from fgar.core.errors import DataError
from fgar.core.formatting import format_list
from fgar.core.student_t import compute_critical_t
from fgar.datasets.tables import group_by
from fgar.measures.summary import HELD_OUT_COLUMNS, MEASURES, SummaryRow

_NON_METADATA_COLUMNS = {"video", "observation", "bin_start", "bin_end", "label", "reason"}


def list_metadata_columns(rows: Sequence[SummaryRow]) -> list[str]:
    """Return the columns by which subjects can be compared."""
    names = list(rows[0])[: list(rows[0]).index("label")] if rows else []
    return [
        name
        for name in names
        if name not in _NON_METADATA_COLUMNS and any(row[name] for row in rows)
    ]


def get_subject(row: SummaryRow) -> str:
    """Return the row's subject, or else its group, or else its observation."""
    return row["subject"] or row.get("group") or row["observation"]


def average_by_subject(rows: Sequence[SummaryRow], by: Sequence[str] = ()) -> list[SummaryRow]:
    """Return each subject's mean over observations, per value of `by`, rater, bin and label.

    The mean bout length is averaged only over observations that have a bout.
    """
    metadata_columns = {name.casefold(): name for name in list_metadata_columns(rows)}
    if unknown := [name for name in by if name.casefold() not in metadata_columns]:
        available = (
            format_list(metadata_columns.values())
            or "none: add columns to the table of observations"
        )
        raise DataError(
            f"There is no metadata column {format_list(unknown)}. The observations have "
            f"{available}."
        )
    key_columns = [metadata_columns[name.casefold()] for name in by]
    key_columns += [name for name in ("rater", "bin_start") if rows and name in rows[0]]
    rows = [row | {"subject": get_subject(row)} for row in rows]
    return [
        identity
        | {name: _compute_mean(_collect_values(members, name)) for name in list_measures(rows)}
        | {"observations": len(members)}
        for identity, members in _group_rows(rows, [*key_columns, "subject", "label"])
    ]


def compare(rows: Sequence[SummaryRow], by: str | Sequence[str] = ()) -> list[SummaryRow]:
    """Average each measure over subjects, with a 95% confidence interval from Student's t.

    Args:
        rows: The output of `summarise`.
        by: The metadata column or columns that define the groups, such as "treatment".

    Returns:
        One row per group, rater, bin, label and `measure`, with `subjects` (their count), `mean`,
        `low` and `high`. The interval is None for fewer than two subjects.

    Raises:
        DataError: If a name in `by` is not a metadata column.
    """
    by = [by] if isinstance(by, str) else by
    subjects, measures, result = average_by_subject(rows, by), list_measures(rows), []
    label_cells = {
        row["label"]: {name: row[name] for name in ("unit", *HELD_OUT_COLUMNS) if name in row}
        for row in rows
    }
    excluded = {*measures, "observations"} | ({"subject"} - {name.casefold() for name in by})
    columns = [name for row in subjects[:1] for name in row if name not in excluded]
    for identity, members in _group_rows(subjects, columns):
        for measure in measures:
            values = [row[measure] for row in members if row[measure] is not None]
            mean, subject_count, low, high = _compute_mean(values), len(values), None, None
            if mean is not None and subject_count > 1:
                radius = compute_critical_t(subject_count - 1) * stdev(values) / subject_count**0.5
                low, high = round(mean - radius, 6), round(mean + radius, 6)
            statistics = {"subjects": subject_count, "mean": mean, "low": low, "high": high}
            result.append(
                identity | {"measure": measure} | statistics | label_cells[identity["label"]]
            )
    return result


def to_wide(rows: Sequence[SummaryRow]) -> list[SummaryRow]:
    """Return one row per observation, with columns like `groom_count`, or `groom_count_60`.

    The last number is the start of the bin, if the rows are binned.
    """
    measures, result = [*list_measures(rows), "unfamiliar", "confirmed"], []
    identity_columns = "video", "observation", "subject", *list_metadata_columns(rows), "unit"
    for cells, members in _group_rows(rows, identity_columns):
        for row in members:
            suffix = f"_{row['bin_start']:.10g}" if "bin_start" in row else ""
            for name in "unlabelled", "unseen", "reason":
                cells.setdefault(f"{name}{suffix}", row[name])
            cells |= {f"{row['label']}_{name}{suffix}": row[name] for name in measures}
        result.append(cells)
    return result


def filter_by_zone(rows: Sequence[SummaryRow], zone: str | None) -> list[SummaryRow]:
    return [row for row in rows if row.get("zone") == zone]


def list_measures(rows: Sequence[SummaryRow]) -> list[str]:
    return [name for name in MEASURES if rows and name in rows[0]]


def _collect_values(rows: Iterable[SummaryRow], measure: str) -> list[float]:
    defined_rows = (row for row in rows if measure != "mean" or row["count"])
    return [row[measure] for row in defined_rows if row[measure] is not None]


def _compute_mean(values: Sequence[float]) -> float | None:
    return round(fmean(values), 6) if values else None


def _group_rows(
    rows: Iterable[SummaryRow], columns: Sequence[str]
) -> list[tuple[SummaryRow, list[SummaryRow]]]:
    """Return each distinct combination of values in `columns`, with the rows that have it."""
    groups = group_by(rows, lambda row: tuple((name, row[name]) for name in columns if name in row))
    return [(dict(key), members) for key, members in groups.items()]
