"""The options that control how labels are read."""

import math
from collections.abc import Collection
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Literal, get_args, get_origin

from fgar.core.errors import DataError
from fgar.core.formatting import format_list
from fgar.core.observation import require_true_rate
from fgar.datasets.errors import ChoiceNeededError, InapplicableOptionError

TRUE_RATE_HELP = "Frames per second, for video that states none or a wrong one."
_COMMON_OPTIONS = (
    "observations",
    "drop",
    "merge",
    "no_action",
    "partial",
    "trust_predictions",
    "true_rate",
    "rater",
)


@dataclass(frozen=True)
class ReadOptions:
    """The options of `load_dataset`. The last eight apply to every format, the others to some.

    Each field is also a command-line option, with its annotation as the help text.
    """

    pattern: Annotated[str | None, "Read labels from file names: '{group}_{label}_{n}.avi'."] = None
    target: Annotated[Literal["task", "gesture"] | None, "JIGSAWS labels."] = None
    camera: Annotated[Literal["1", "2", "both"] | None, "JIGSAWS camera."] = None
    group_by: Annotated[
        Literal["video", "surgeon", "supertrial"] | None,
        "What folds keep whole, in place of groups or scenes. The last two: JIGSAWS.",
    ] = None
    columns: Annotated[
        str | None, "What a table's columns are: video=Film,label=Was,start=Von,end=Bis."
    ] = None
    use: Annotated[
        tuple[str, ...], "Which label files of a directory to read, or 'folders'. Repeatable."
    ] = ()
    tier: Annotated[tuple[str, ...], "The ELAN tier that holds the labels. Repeatable."] = ()
    tier_labels: Annotated[bool, "The names of ELAN's tiers are the classes."] = False
    modifiers: Annotated[bool, "Keep a behaviour's modifiers apart: groom/face."] = False
    subject: Annotated[str | None, "Keep only this subject's events."] = None
    label_rate: Annotated[
        float | None, "The rate at which the labels count frames, if not the video's."
    ] = None
    empty_end: Annotated[
        Literal["point", "next", "video"] | None,
        "A row without an end is a point event, or lasts until the next label or the video ends.",
    ] = None
    videos: Annotated[Path | None, "A directory in which to search for videos."] = None
    observations: Annotated[
        Path | None, "Who is where, and from when. Default: observations.csv beside the labels."
    ] = None
    true_rate: Annotated[float | None, TRUE_RATE_HELP] = None
    rater: Annotated[
        tuple[str, ...], "Whose labels. Repeatable: the first who scored an observation is taken."
    ] = ()
    drop: Annotated[tuple[str, ...], "Leave this label out; * is a wildcard. Repeatable."] = ()
    merge: Annotated[tuple[str, ...], "Rename: OLD=NEW, with * in OLD. Repeatable."] = ()
    no_action: Annotated[bool, "Every bout is labelled: the rest is a class, 'no action'."] = False
    partial: Annotated[bool, "Only some bouts are labelled: the rest was not scored."] = False
    trust_predictions: Annotated[bool, "Train and score on unconfirmed predictions too."] = False

    def __post_init__(self) -> None:
        for option in (field.name for field in fields(self)):
            if (choices := get_option_choices(option)) and (value := getattr(self, option)) not in (
                None,
                *choices,
            ):
                raise DataError(
                    f"{format_flag(option)} is {value!r}. Use one of {format_list(choices)}."
                )
        for option in ("drop", "merge", "tier", "use", "rater"):
            if isinstance(value := getattr(self, option), str) and option not in ("drop", "merge"):
                value = (value,)
            if isinstance(value, str):
                raise DataError(f"`{option}` takes several values. Write {option}=({value!r},).")
            object.__setattr__(self, option, tuple(value or ()))
        if self.label_rate is not None and not 0 < self.label_rate < math.inf:
            raise DataError(f"--label-rate is {self.label_rate:g}. Give a rate above 0.")
        if self.no_action and self.partial:
            raise DataError("--no-action and --partial contradict each other. Give one of them.")
        require_true_rate(self.true_rate)
        if self.videos is not None and not Path(self.videos).expanduser().is_dir():
            raise DataError(f"--videos is {self.videos}, which is not a directory.")

    def to_arguments(self) -> list[str]:
        """Return the equivalent command-line arguments."""
        arguments = []
        for field in fields(self):
            value = getattr(self, field.name)
            if value is True:
                arguments.append(format_flag(field.name))
            elif value not in (None, False):
                values = value if isinstance(value, tuple) else [value]
                arguments += [f"{format_flag(field.name)}={item}" for item in values]
        return arguments

    def require_applicable(self, applicable: Collection[str], data: str) -> None:
        """Raise a `DataError` if an option is set that would have no effect on `data`."""
        inapplicable = [
            field.name
            for field in fields(self)
            if field.name not in (*applicable, *_COMMON_OPTIONS)
            and getattr(self, field.name) != field.default
            and (field.name, self.group_by) != ("group_by", "video")
        ]
        if inapplicable:
            flags = " and ".join(map(format_flag, inapplicable))
            raise InapplicableOptionError(
                f"Leave out {flags}, which cannot apply to {data}.", inapplicable[0]
            )


def get_option_choices(option: str) -> tuple[str, ...]:
    """Return the values that `option` allows, or an empty tuple if it is unrestricted."""
    types = get_args(get_args(ReadOptions.__annotations__[option])[0])
    return get_args(types[0]) if types and get_origin(types[0]) is Literal else ()


def resolve_choice(option: str, requested: str | None, choices: list[str], source: Path) -> str:
    """Return the choice that matches `requested` in any case, or the only choice if it is None."""
    matches = [
        choice
        for choice in choices
        if requested is None or choice.casefold() == requested.strip().casefold()
    ]
    if requested in choices or len(matches) == 1:
        return requested if requested in choices else matches[0]
    description = (
        f"has several {option}s"
        if requested is None
        else f"has no {option} '{requested}' with labels"
    )
    raise ChoiceNeededError(
        f"{source} {description}. Choose with {format_flag(option)} from {format_list(choices)}.",
        option,
        choices,
    )


def format_flag(option: str) -> str:
    return "--" + option.replace("_", "-")
