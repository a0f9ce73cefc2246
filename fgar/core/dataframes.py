"""Conversion of rows to pandas DataFrames. pandas is slow to import, so it is imported lazily."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas

type DataFrame = pandas.DataFrame
"""For annotations. The alias is lazy, so `inspect.signature` works without importing pandas."""

_FLOAT_COLUMNS = "start", "end", "true_rate", "confidence", "observation_start", "observation_end"


def build_dataframe(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> DataFrame:
    """Return `rows` as a DataFrame that starts with `columns`, even if there are no rows.

    Time, rate and confidence columns have a float dtype even if all their values are missing.
    """
    import pandas

    rows = list(rows)
    names = list(dict.fromkeys([*columns, *(name for row in rows for name in row)]))
    return pandas.DataFrame(rows, columns=names).astype(
        {name: float for name in _FLOAT_COLUMNS if name in names}
    )
