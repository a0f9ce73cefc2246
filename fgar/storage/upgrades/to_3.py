"""From format 2 to format 3, in which segments belong to observations."""

import re
from collections import defaultdict
from typing import Any

Tree = dict[str, Any]


def upgrade_model(tagged: Tree) -> Tree:
    ((method, model),) = tagged.items()
    model = model | {"settings": _upgrade_settings(model["settings"])}
    return {method: _upgrade_attribute_model(model) if "encoder" in model else model}


def upgrade_results(results: Tree) -> Tree:
    return results | {
        "settings": _upgrade_settings(results["settings"]),
        "timeline_choice": results["timeline_choice"]
        and _parse_timeline_choice(results["timeline_choice"]),
        "outcomes": [
            outcome | {"segment": _upgrade_segment(outcome["segment"])}
            for outcome in results["outcomes"]
        ],
        "timelines": [
            held_out | {"predicted": _upgrade_timeline(held_out["predicted"])}
            for held_out in results["timelines"]
        ],
        "still_accuracy": None,
        "reported": {"accuracy_interval": _compute_wilson_interval(results["outcomes"])},
    }


def upgrade_study(study: Tree) -> Tree:
    segments = list(map(_upgrade_segment, study["segments"]))
    return study | {"settings": _upgrade_settings(study["settings"]), "segments": segments}


def _compute_wilson_interval(outcomes: list[Tree]) -> list[float]:
    """Recompute the Wilson interval at the effective sample size, which format 2 omitted."""
    is_correct_by_group = defaultdict(list)
    for outcome in (outcome for outcome in outcomes if outcome["fold"] is not None):
        segment = outcome["segment"]
        is_correct_by_group[segment["group"] or segment["video"]].append(
            outcome["predicted"] == segment["label"]
        )
    sample_size = float(sum(map(len, is_correct_by_group.values())))
    group_count = len(is_correct_by_group)
    mean = sum(map(sum, is_correct_by_group.values())) / sample_size
    if 0 < mean < 1 and group_count > 1:
        squares = sum(
            (sum(group) - mean * len(group)) ** 2 for group in is_correct_by_group.values()
        )
        sample_size /= max(
            1.0, squares * group_count / (group_count - 1) / (sample_size * mean * (1 - mean))
        )
    shrinkage = 1.96**2 / sample_size
    radius = (shrinkage * mean * (1 - mean) + shrinkage**2 / 4) ** 0.5
    return [min(max((mean + shrinkage / 2 + r) / (1 + shrinkage), 0), 1) for r in (-radius, radius)]


def _upgrade_attribute_model(model: Tree) -> Tree:
    """Move the encoder and the fusion under "features", and restructure the timeline model."""
    encoder, classifier, timeline = model.pop("encoder"), model["classifier"], model["timeline"]
    encoder["settings"] = _upgrade_settings(encoder["settings"])
    for paired in (part["paired"] for part in encoder["parts"].values() if "paired" in part):
        paired["learned"], paired["n_learned"] = paired.pop("own"), paired.pop("n_own")
    model["features"] = {"encoder": encoder, "fusion": classifier.pop("fusion")}
    model["labels_held_frames"] = True
    calibrations = [classifier["calibration"], model["new_scene_calibration"]]
    if timeline:
        timeline["choice"] = _parse_timeline_choice(timeline.pop("reason"))
        timeline["novelty"] = None
        calibrations += timeline["calibrations"]
        weights = [timeline.pop("evidence_weight")]
        timeline["lane_models"] = [
            {"calibration": calibration, "evidence_weights": weights, "decoder": decoder}
            for calibration, decoder in zip(
                timeline.pop("calibrations"), timeline.pop("decoders"), strict=True
            )
        ]
    for calibration in calibrations:
        calibration["inverse_temperature"] = calibration.pop("sharpness")
        calibration["spread_power"] = calibration.pop("evening")
    return model


def _parse_timeline_choice(sentence: str) -> Tree:
    """Extract the accuracies that format 2 stored inside `sentence`."""
    description, *rest = re.split(r": (?=\d+% of the moments)", sentence.removesuffix("."))
    accuracies = [int(percent) / 100 for percent in re.findall(r"(\d+)%", "".join(rest))]
    accuracy, regression_accuracy, *_ = *accuracies, None, None
    return {
        "description": description,
        "accuracy": accuracy,
        "regression_accuracy": regression_accuracy,
        "held_out": {},
        "labels_nothing": False,
    }


def _upgrade_settings(settings: Tree) -> Tree:
    follow = "off" if settings["preset"] == "paper" else "auto"  # In a model, both are fixed views.
    appearance = {
        "looks": ["appearance", "appearance-change"],
        "video_side": 176,
        "video_frames": 16,
    }
    return settings | appearance | {"most_aspect": None, "follow": follow}


def _upgrade_segment(segment: Tree) -> Tree:
    return _with_observation(segment) | {"is_sampled": False, "guess": None}


def _upgrade_timeline(timeline: Tree) -> Tree:
    values = zip(timeline.pop("confidences"), timeline.pop("unfamiliar"), strict=True)
    predictions = (
        {"confidence": confidence, "is_unfamiliar": is_novel, "confirmed": []}
        for confidence, is_novel in values
    )
    pairs = zip(timeline["segments"], predictions, strict=True)
    segments = [_upgrade_segment(segment) | {"guess": prediction} for segment, prediction in pairs]
    return _with_observation(timeline) | {"segments": segments, "notes": [], "classes": {}}


def _with_observation(node: Tree) -> Tree:
    """Replace "video" and "true_rate" with an observation of that one video."""
    defaults = dict.fromkeys(("name", "subject", "start", "end", "crop", "is_recording"))
    defaults |= {"tracks": None, "track": None, "zones": [], "ruler": None}
    observation = {"videos": [node["video"]], "true_rate": node["true_rate"], **defaults}
    other_fields = {key: value for key, value in node.items() if key not in ("video", "true_rate")}
    return other_fields | {"observation": observation | {"timestamps": [], "facts": {}}}
