"""Text that describes a run's setup, including a Methods paragraph for a paper."""

from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

from fgar.core.crop import Crop
from fgar.core.flags import format_settings_flags
from fgar.core.formatting import format_count
from fgar.core.settings import Settings
from fgar.evaluation.results import Results

_ENCODING_DESCRIPTIONS = {
    "attribute": "an attribute vector of at most {rank} factors (after Yenduri et al., 2022)",
    "supervector": "the supervector of its adapted means",
    "fisher": "a Fisher vector",
}


def format_methods_paragraph(results: Results) -> str:
    """Return a Methods paragraph. It is meant for publication, so it names no directory."""
    settings, versions = results.settings, dict(results.versions)
    videos = {video for outcome in results.outcomes for video in outcome.segment.observation.videos}
    low, high = results.accuracy_interval
    sentences = [
        f"The data were {format_count(len(results.outcomes), 'labelled clip')} of "
        f"{format_count(len(results.classes), 'class', 'es')}, from "
        f"{format_count(len(videos), 'video')}.",
        results.coverage,
        *_describe_labels(results.read_flags),
        f"They were classified with fgar {versions.pop('fgar', '')}.",
        _describe_method(settings),
        results.choice,
        _describe_video_network(settings),
        results.background and f"The background was {Path(results.background).name}.",
        f"{results.timeline_choice.description}." if results.timeline_choice else None,
        f"The settings were {_describe_settings(settings)}, with seed {settings.seed}.",
        f"Testing was by {results.folds}.",
        results.holds_for,
        f"Accuracy on {format_count(len(results.test_outcomes), 'test clip')} was "
        f"{results.accuracy:.1%} (95% Wilson interval, widened for groups, {low:.1%} to "
        f"{high:.1%}; chance {results.confusion.chance:.1%}), and macro F1 {results.macro_f1:.1%}.",
        _describe_timeline_scores(results),
        f"The software was {', '.join(f'{name} {version}' for name, version in versions.items())}.",
    ]
    return " ".join(filter(None, sentences))


def describe_setup(results: Results) -> dict[str, str]:
    """Return the run's data, options and settings as text, by display name."""
    return {
        "data": results.title,
        "labels read with": " ".join(remove_path_flags(results.read_flags)) or "no options",
        "classes": ", ".join(results.classes),
        "folds": results.folds,
        "background": Path(results.background).name if results.background else "none",
    } | {
        field.name.replace("_", " "): _format_setting(results.settings, field.name)
        for field in fields(Settings)
    }


def list_non_default_flags(results: Results) -> list[str]:
    """Return the command-line options in which the run differs from a default run of its data."""
    flags = remove_path_flags(results.read_flags) + format_settings_flags(results.settings)
    if results.background:
        flags.append(f"--background={Path(results.background).name}")
    return [*flags, "--timeline"] if results.timelines else flags


def format_setting_value(value: object) -> str:
    """Format the value of a setting for display."""
    match value:
        case None:
            return "not set"
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:g}"
        case tuple():
            return ", ".join(value)
        case Crop():
            return f"{value} of {value.frame_width}×{value.frame_height}"
    return str(value)


def remove_path_flags(read_flags: list[str]) -> list[str]:
    return [flag for flag in read_flags if not flag.startswith("--videos=")]


def _format_setting(settings: Settings, name: str) -> str:
    value = getattr(settings, name)
    return Path(value).name if name == "cnn_weights" else format_setting_value(value)


def _describe_labels(read_flags: list[str]) -> Iterator[str]:
    options = [flag.removeprefix("--").partition("=") for flag in read_flags]
    if merged := [value.replace("=", " into ") for name, _, value in options if name == "merge"]:
        yield f"Classes were merged: {', '.join(merged)}."
    if dropped := [value for name, _, value in options if name == "drop"]:
        yield f"These were left out: {', '.join(dropped)}."
    if raters := [value for name, _, value in options if name == "rater"]:
        yield f"The labels were those of the rater {', or else '.join(raters)}."
    if "--no-action" in read_flags:
        yield "Unlabelled time was a class, no action."


def _describe_timeline_scores(results: Results) -> str | None:
    if not results.timeline_scores:
        return None
    scores = results.timeline_metrics
    return (
        f"In {format_count(len(results.timelines), 'held-out recording')}, labelled whole, "
        f"{scores['frame_accuracy']:.1%} of the frames were right. The edit score was "
        f"{scores['edit']:.1%}, and segment F1 at 50% overlap {scores['f1_50']:.1%}."
    )


def _describe_method(settings: Settings) -> str:
    if settings.method != "attributes":
        return f"The method was its baseline {settings.method.upper()}."
    size = f"a height of {settings.size} pixels" if settings.size else "the video's own size"
    rate = f"{settings.frame_rate:g} steps a second" if settings.frame_rate else "every frame"
    camera = ", with the camera's motion taken out" if settings.steady_camera else ""
    vector = _ENCODING_DESCRIPTIONS[settings.encoding].format(rank=settings.rank)
    return (
        f"Dense trajectories were followed at {size} and {rate}{camera}. Each of their descriptors "
        f"had a Gaussian mixture of {settings.mixtures} components, by which a clip became "
        f"{vector}, for a {'linear' if settings.kernel == 'linear' else 'radial-basis'} SVM with "
        f"C = {settings.cost:g}."
    )


def _describe_video_network(settings: Settings) -> str | None:
    if "video" not in (settings.descriptors or settings.looks):
        return None
    return (
        f"The video network on offer was V-JEPA 2 (ViT-L; Assran et al., 2025), frozen, on "
        f"{settings.video_frames} frames of {settings.video_side} pixels."
    )


def _describe_settings(settings: Settings) -> str:
    preset = Settings(preset=settings.preset)
    # Other sentences give the seed, and the working height where `most_aspect` is None.
    excluded = {"seed", "most_aspect"} if settings.most_aspect is None else {"seed"}
    changed = [
        f"{field.name.replace('_', ' ')} {_format_setting(settings, field.name)}"
        for field in fields(Settings)
        if field.name not in excluded
        and getattr(settings, field.name) != getattr(preset, field.name)
    ]
    exceptions = f", but for {'; '.join(changed)}" if changed else ""
    return f"those of the {settings.preset} preset{exceptions}"
