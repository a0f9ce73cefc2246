"""Infer the role of each table column from its name, or from the --columns mapping."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from fgar.core.errors import DataError
from fgar.core.formatting import format_list

TIME_ROLES = ("start", "end", "duration", "time")
SECONDS_PER_UNIT = {"s": 1.0, "ms": 0.001, "min": 60.0}
FRAMES = "frames"

# Names are matched without spaces or punctuation. Earlier alternatives have priority.
_ROLE_PATTERNS = {
    "video": "video|(video|media|movie)?(file)?(path|name)|(video|media|movie)?files?|videos|"
    "(clip|movie|media|recording|vid)(name|path|file|id)?|(video|youtube)id|observation(id)?",
    "label": "label|labels|(behaviou?r|class|action|activity|gesture|label)(s|es|name|label)?|"
    "category|verb|annotation|event|state|(behaviou?r|class|action|activity|gesture|label)id",
    "group": "group|groups|groupid|(subject|participant|person|animal|actor|performer|individual"
    "|patient|surgeon|mouse|rat)(id|name|no|number)?",
    "rater": "(rater|observer|coder|scorer|annotator|labell?er)(id|name|initials|no|number)?|"
    "(rated|observed|coded|scored|annotated|labell?ed)by|eventlog",
    "split": "split|subset|partition|set",
    "event": "eventtype|behaviou?rtype|status|type",
    "rate": "truerate|fps|framerate",
}
_TIME_ROLE_PATTERNS = {
    "start": "start|begin|beginning|onset|from|first(?=frame)|in(?=frame|point)",
    "end": "end|stop|finish|offset|to|until|last(?=frame)|out(?=frame|point)",
    "duration": "duration|dur|length|(n|num|numberof|total)(?=frames)|(?=frames$|framecount)",
    "time": "time(stamp|relative)?|t|(?=frame|seconds|timecode)",
}
_UNIT_PATTERNS = {
    "s": "s|secs?|seconds|sf|h+m+s+f?|mmss|ssmsec|timecode|tc|point|",
    "ms": "ms|msecs?|millis(econds)?",
    "min": "mins?|minutes",
    FRAMES: "frames?(index|idx|id|no|nr|num|number|count)?",
}
_TIME_PREFIX_PATTERN = "(event|action|bout|segment|clip|behaviou?r|label)?"
ROLES = (*_ROLE_PATTERNS, *TIME_ROLES)


@dataclass(frozen=True)
class Column:
    index: int
    unit: str = "s"
    is_explicit: bool = False
    """Whether the column has fgar's own name for its role, or --columns assigns the role."""


Columns = dict[str, Column]


def normalise_column_names(cells: list[str]) -> list[str]:
    return list(map(_normalise_column_name, cells))


@lru_cache(maxsize=4096)
def _normalise_column_name(cell: str) -> str:
    """Return the canonical form of a header cell: "Start_Time (s)" becomes "start time"."""
    name = unicodedata.normalize("NFKC", cell).casefold().replace("_", " ")
    return " ".join(re.sub(r"[(\[](s|secs?|seconds)[)\]]", "", name).split())


def parse_column_mapping(text: str | None) -> dict[str, str]:
    """Parse "video=Film,start=Von,unit=frames". An empty name declares that a role is absent."""
    pairs = [part.partition("=") for part in re.split(r",(?=\s*\w+\s*=)", text)] if text else []
    mapping = {role.strip().lower(): name.strip() for role, _, name in pairs}
    if "frame" in mapping:
        mapping |= {"time": mapping.pop("frame"), "unit": FRAMES}
    if mapping.get("start") == "":
        mapping = dict.fromkeys(TIME_ROLES, "") | mapping
    if not (all(separator for _, separator, _ in pairs) and mapping.keys() <= {*ROLES, "unit"}):
        raise DataError(
            f"--columns is '{text}'. Write it as video=Film,label=Was,start=Von,end=Bis. "
            f"The roles are {format_list((*ROLES, 'frame', 'unit'))}."
        )
    if mapping.get("unit", "s") not in _UNIT_PATTERNS:
        raise DataError(
            f"--columns has the unit '{mapping['unit']}'. Use {format_list(_UNIT_PATTERNS)}."
        )
    return mapping


def rank_column_candidates(names: list[str], mapping: dict[str, str]) -> dict[str, list[Column]]:
    """Return the candidate columns of each role, best first."""
    ranked = defaultdict(list)
    mapped_names = dict(zip(mapping, normalise_column_names(list(mapping.values())), strict=True))
    for index, name in enumerate(names):
        inferred_role, unit, rank = infer_column_role(name)
        roles = [role for role in ROLES if name and mapped_names.get(role) == name]
        for role in roles or (
            [inferred_role] if inferred_role and inferred_role not in mapping else []
        ):
            column_unit = mapping.get("unit", unit) if roles or unit == "s" else unit
            column = Column(index, column_unit, bool(roles) or name == role)
            ranked[role].append((not column.is_explicit, rank, index, column))
    return {role: [column for *_, column in sorted(columns)] for role, columns in ranked.items()}


def mask_column_names(names: list[str], indices: Collection[int]) -> list[str]:
    """Return `names` with those at `indices` emptied, so that those columns get no role."""
    return ["" if index in indices else name for index, name in enumerate(names)]


def is_subject_column(name: str) -> bool:
    """Return whether a column names an animal or a person, which a "group" column need not."""
    return infer_column_role(name)[0] == "group" and not name.startswith("group")


def is_rater_column(name: str) -> bool:
    return infer_column_role(name.casefold())[0] == "rater"


def is_unambiguous_label(name: str) -> bool:
    """Return whether a column certainly holds labels, which "state" or "category" may not."""
    return bool(re.match("label|behavio|class|action|activit|gesture", name))


def find_absent_columns(names: list[str], mapping: dict[str, str]) -> list[str]:
    """Return the columns of the --columns mapping that the header `names` lacks."""
    expected = (name for role, name in mapping.items() if name and role != "unit")
    return [name for name in expected if _normalise_column_name(name) not in names]


def has_mapped_columns(names: list[str], mapping: dict[str, str]) -> bool:
    return not find_absent_columns(names, mapping)


@lru_cache(maxsize=4096)
def infer_column_role(name: str) -> tuple[str | None, str, int]:
    """Return the role that a column's `name` suggests, its unit, and its rank within the role."""
    letters = re.sub(r"[\W_]", "", name)
    if not letters.isalpha():
        return None, "s", 0
    for role, patterns in _ROLE_PATTERNS.items():
        for rank, pattern in enumerate(re.split(r"\|(?![^(]*\))", patterns)):
            if re.fullmatch(pattern, letters):
                return role, "s", rank
    for role, stem in _TIME_ROLE_PATTERNS.items():
        for rank, (unit, pattern) in enumerate(_UNIT_PATTERNS.items()):
            suffixed = f"(time|t)?({stem})(time(stamp)?)?(in)?({pattern})"
            if re.fullmatch(f"{_TIME_PREFIX_PATTERN}({suffixed}|({pattern})({stem}))", letters):
                return role, unit, rank
    return None, "s", 0
