"""The labels of the controls that correspond to command-line options."""

import re

INPUT_LABELS = {
    "pattern": "File name pattern",
    "use": "Label source",
    "tier": "Tiers",
    "subject": "Subject",
    "rater": "Raters, in order of preference",
    "empty_end": "An empty end means",
    "label_rate": "Frame rate of the labels (fps)",
    "true_rate": "True frame rate of all videos (fps)",
    "target": "Labels",
    "camera": "Camera",
    "group_by": "Group by",
}
"""The `ReadOptions` fields that take a generic input."""
CHECKBOX_LABELS = {
    "modifiers": "Treat modifiers as separate classes",
    "tier_labels": "Use tier names as classes",
}
OPTION_LABELS = {
    **INPUT_LABELS,
    **CHECKBOX_LABELS,
    "columns": "Assign the columns",
    "videos": "Search for missing videos in",
    "drop": "Exclude classes",
    "merge": "Merge",
    "no_action": "Unlabelled time is a class: no action",
    "partial": "Unlabelled time was not scored: exclude it",
    "trust_predictions": "Use unconfirmed predictions as labels",
    "timeline": "Also label the whole recordings",
    "bin": "Bin width (s)",
}


def replace_flags(message: str) -> str:
    """Return a library message with each command-line flag replaced by its control's label."""

    def format_label(match: re.Match[str]) -> str:
        label = OPTION_LABELS.get(match[1].replace("-", "_"))
        return f"“{label}”" if label else match[0]

    # `--flag=value` describes a run's settings, so it is left as it is.
    return re.sub(r"(?<!\S)--([a-z-]+)(?![\w=-])", format_label, message)
