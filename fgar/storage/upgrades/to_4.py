"""Upgrade from format 3 to format 4."""

from collections.abc import Iterable
from typing import Any

Tree = dict[str, Any]
Renames = dict[str, dict[str, str]]
"""New keys by old key, for each path. Paths consist of old keys, so children come first."""

_REASON_CODES = {
    "no frame was recorded": "unrecorded",
    "the picture is blank": "blank_frames",
    "one frame is held": "frozen_frames",
    "the subject is not found": "subject_lost",
    "it was not scored": "unscored",
    "no class is probable enough": "improbable",
    "the movement is unlike every class": "novel_movement",
    "nothing moves": "motionless",
    "the classes are about equally probable": "ambiguous",
    "the confidence is below the least that was asked for": "below_min_confidence",
    "the bout is shorter than the shortest that was asked for": "below_min_duration",
}
"""Format 3 stored only the sentence of an unlabelled interval's reason."""

_CALIBRATOR_KEYS = {
    "lowest_familiar": "min_top_score",
    "spread_power": "std_power",
    "lowest_likeness": "min_knn_similarity",
}
_DESCRIPTOR_KEYS: Renames = {
    "attention": {"reach": "radius_seconds", "moment": "std_seconds", "least_side": "min_side"},
    "": {
        "least_frame_rate": "min_frame_rate",
        "least_change": "min_change",
        "longest_clip": "max_clip_seconds",
    },
}
_ENCODER_KEYS: Renames = {
    "vocabulary": {"place_scale": "coordinate_scale"},
    "encoding.attribute": {"recipe": "options"},
    "": {"period_spread": "period_width"},
}
_MODEL_KEYS: Renames = {
    "*.choice": {"is_forced": "is_fallback"},
    "*.features.encoder": {"seen": "training_fingerprints"},
    "*.classifier.calibration": _CALIBRATOR_KEYS,
    "*.new_scene_calibration": _CALIBRATOR_KEYS,
    "*.scenes": {"reach": "max_distance"},
    "*.sliding": {"least_probability": "min_probability", "duration_spread": "log_duration_std"},
    "*.timeline.networks.*.weights": {
        "entry": "input_weights",
        "entry_biases": "input_biases",
        "mixes": "pointwise_weights",
        "exit": "output_weights",
        "exit_biases": "output_biases",
    },
    "*.timeline.networks.*": {"spreads": "stds", "n_states": "state_counts"},
    "*.timeline.lane_models.*.calibration": _CALIBRATOR_KEYS,
    "*.timeline.lane_models.*.decoder": {"duration_spreads": "duration_stds"},
    "*.timeline.novelty.*": {"least": "min_distance", "most": "max_distance"},
    "*.timeline.novelty": {"picture": "foreground"},
    "*.timeline": {"lanes": "class_groups", "lane_models": "group_models", "choice": "selection"},
    "*": {
        "choice": "selection",
        "knows_stillness": "has_motionless_examples",
        "labels_held_frames": "labels_frozen_frames",
        "sliding": "sliding_window",
        "seen": "fingerprints",
    },
}
_SEGMENT_KEYS: Renames = {
    "observation.zones.*": {"numbers": "coordinates"},
    "guess": {"is_unfamiliar": "is_novel"},
    "": {"guess": "prediction"},
}
_RESULTS_KEYS: Renames = {
    "timelines.*": {"tested": "segment_indices", "cuts_out_unknown": "removes_unscored_frames"},
    "": {"reading": "read_flags"},
}
_STUDY_KEYS: Renames = {
    "sweep.*": {"answers": "predictions"},
    "transfer.*": {"before_answers": "before_predictions", "after_answers": "after_predictions"},
    "": {"data": "fingerprint"},
}


def upgrade_model(tagged_model: Tree) -> Tree:
    """Rename keys, and drop the image network's `activation_bits` and the decoder's `longest`.

    With 8-bit activations, probabilities depended on the processor; format 4 always has 16. A
    geometric tail replaces the limit on durations.
    """
    (model,) = tagged_model.values()
    encoders = _select(model, "features.encoder.parts.*.*")
    encoders += _select(model, "features.encoder.parts.*.paired.*")
    for descriptor in _select(encoders, "*.descriptor.*", "*.vocabulary.descriptor.*"):
        descriptor.pop("activation_bits", None)
        _rename_keys(descriptor, _DESCRIPTOR_KEYS)
    for encoder in encoders:
        _rename_keys(encoder, _ENCODER_KEYS)
    for decoder in _select(model, "timeline.lane_models.*.decoder"):
        del decoder["longest"]
    return _rename_keys(tagged_model, _MODEL_KEYS)


def upgrade_results(results: Tree) -> Tree:
    _upgrade_diagnostics(results)
    for timeline in _select(results, "timelines.*.predicted"):
        timeline["is_in_training"] = False
        for gap in timeline["unlabelled"]:
            gap["reason_code"] = _REASON_CODES.get(gap["reason"])
    paths = "outcomes.*.segment", "timelines.*.predicted", "timelines.*.predicted.segments.*"
    _upgrade_segments(_select(results, *paths))
    return _rename_keys(results, _RESULTS_KEYS)


def upgrade_study(study: Tree) -> Tree:
    _upgrade_diagnostics(study)
    _upgrade_segments(study["segments"])
    return _rename_keys(study, _STUDY_KEYS)


def upgrade_exploration(exploration: Tree) -> Tree:
    return _rename_keys(exploration, {"": {"rows": "outcome_indices", "atlases": "exemplars"}})


def _upgrade_diagnostics(node: Tree) -> None:
    """Add the code and the location, which format 3 did not store."""
    node["problems"] = [
        {
            "severity": "error" if diagnostic["is_error"] else "warning",
            "code": "unspecified",
            "description": diagnostic["message"],
            "location": None,
            "values": {},
        }
        for diagnostic in node["problems"]
    ]


def _upgrade_segments(nodes: list[Tree]) -> None:
    """Upgrade segments and timelines. Format 3 did not record an observation's table."""
    for node in nodes:
        node["observation"]["table"] = None
        _rename_keys(node, _SEGMENT_KEYS)


def _select(tree: Any, *paths: str) -> list[Tree]:
    """Return the objects at the dotted `paths`, in which `*` is any key or index."""
    selected = []
    for path in paths:
        nodes = [tree]
        for key in filter(None, path.split(".")):
            nodes = [child for node in nodes for child in _get_children(node, key)]
        selected += [node for node in nodes if isinstance(node, dict)]
    return selected


def _get_children(node: Any, key: str) -> Iterable[Any]:
    if isinstance(node, dict):
        return node.values() if key == "*" else [node.get(key)]
    return node if isinstance(node, list) else []


def _rename_keys(tree: Tree, renames: Renames) -> Tree:
    for path, new_keys in renames.items():
        for node in _select(tree, path):
            node.update({new: node.pop(old) for old, new in new_keys.items() if old in node})
    return tree
