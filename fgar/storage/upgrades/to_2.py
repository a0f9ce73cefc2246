"""From format 1 to format 2."""

from typing import Any

Tree = dict[str, Any]

_FORMAT_1_ENCODINGS: dict[str, tuple[str, Tree]] = {
    "AttributeEncoder": (
        "attribute",
        {"recipe": {"usage": 0.5, "relevance": 4.0, "second_order": 0.0}},
    ),
    "LiteralEncoder": ("factors", {}),
    "SupervectorEncoder": ("supervector", {"relevance": 16.0}),
    "FisherEncoder": ("fisher", {"floor": 1e-4}),
}


def upgrade_model(model: Tree) -> Tree:
    background, classifier, timeline = model["background"], model["classifier"], model["timeline"]
    networks = [channel["vocabulary"]["network"] for channel in background["channels"].values()]
    head = next((network["head"] for network in networks if network), None)
    svm = "rbf" if classifier["machine"]["type"] == "RbfMachine" else "linear"
    content = _upgrade_node(
        model,
        without=("background",),
        settings=_upgrade_settings(model["settings"]),
        encoder={
            "settings": _upgrade_settings(background["settings"]),
            "parts": {
                name: {"mixture": _upgrade_channel(channel)}
                for name, channel in background["channels"].items()
            },
            "seen": {
                "contents": (contents := background["seen"]),
                "lengths": [0] * len(contents),
                "rows": None,
            },
        },
        classifier={
            "classes": classifier["classes"],
            "fusion": _upgrade_node(classifier["fusion"]),
            "svm": {svm: _upgrade_node(classifier["machine"])},
            "calibration": _upgrade_calibration(classifier["calibration"]),
        },
        head=head
        and {
            "descriptor": "cnn3d",
            "classes": head["classes"],
            "model": {"weights": head["weights"], "biases": head["biases"]},
        },
        choice={
            "factors": dict.fromkeys(background["channels"], 1.0),
            "reason": _describe_descriptors(model["settings"]),
            "is_forced": False,
        },
        scenes=None,
        true_rate=None,
        still_classes=classifier["classes"] if model["knows_stillness"] else [],
        new_scene_calibration=_upgrade_calibration(classifier["calibration"]),
        sliding={
            "seconds": model["clip_seconds"],
            "overlap": 4,
            "least_probability": 0.5,
            "evidence_weight": 2.0,
            "duration_spread": 0.7,
        },
        examples=[_upgrade_node(example) for example in model["examples"]],
        timeline=timeline and _upgrade_timeline(timeline),
    )
    del content["clip_seconds"]
    return {"attributes": content}


def upgrade_results(results: Tree) -> Tree:
    def upgrade_held_out(timeline: Tree) -> Tree:
        segments = [
            _upgrade_node(bout, true_rate=None) for bout in timeline["predicted"]["segments"]
        ]
        predicted = _upgrade_node(
            timeline["predicted"],
            segments=segments,
            unfamiliar=[False] * len(segments),
            unlabelled=[],
            true_rate=None,
        )
        return _upgrade_node(timeline, predicted=predicted, cuts_out_unknown=True)

    return _upgrade_node(
        results,
        without=("method", "cnn_head_accuracy"),
        settings=_upgrade_settings(results["settings"]),
        folds=results["method"],
        holds_for=None,
        coverage=None,
        timeline_choice="This run is of release 0.1.0, whose edit score and segment F1 join the "
        "bouts on either side of unlabelled time. Evaluate again for the usual definition.",
        choice=_describe_descriptors(results["settings"]),
        head_accuracy=results["cnn_head_accuracy"],
        problems=[_upgrade_node(problem) for problem in results["problems"]],
        outcomes=[
            _upgrade_node(outcome, segment=_upgrade_node(outcome["segment"], true_rate=None))
            for outcome in results["outcomes"]
        ],
        timelines=[upgrade_held_out(timeline) for timeline in results["timelines"]],
    )


def upgrade_exploration(exploration: Tree) -> Tree:
    atlases = {name: _upgrade_node(atlas) for name, atlas in exploration["atlases"].items()}
    return _upgrade_node(exploration, atlases=atlases)


def upgrade_study(study: Tree) -> Tree:
    """Upgrade a study. Format 1 stored no per-clip predictions."""
    no_answers: Tree = {"labels": [], "confidences": []}
    return _upgrade_node(
        study,
        without=("method",),
        settings=_upgrade_settings(study["settings"]),
        folds=study["method"],
        problems=[_upgrade_node(problem) for problem in study["problems"]],
        segments=[],
        sweep=[_upgrade_node(row, answers=no_answers) for row in study["sweep"]],
        transfer=[
            _upgrade_node(row, before_answers=no_answers, after_answers=no_answers)
            for row in study["transfer"]
        ],
    )


def _describe_descriptors(settings: Tree) -> str:
    return f"The descriptors were set: {', '.join(settings['descriptors'])}."


def _upgrade_settings(settings: Tree) -> Tree:
    return _upgrade_node(
        settings,
        # Format 1 accepted any preset name, and ignored all but "paper".
        preset="paper" if settings["preset"] == "paper" else "default",
        method="attributes",
        crop=settings["crop"] and _upgrade_node(settings["crop"]),
        least_steps=None,
        repeat_share=0.0,
        steady_camera=False,
        flow_iterations=3 if settings["flow"] == "dis" else 2,
        faint_gradient=3.0,
        rest_bias=0.6,
        seeding="rotating" if settings["seeding"] == "rotating" else "vacant",
        least_cornerness=0.001,
        most_spread=50.0,
        most_jump=20.0,
        most_jump_share=0.7,
        smoothing=0.05,
        usage=0.5,
        relevance=4.0,
        second_order=0.0,
        most_nested=0,
        sequence_model="linear",
        motion_weight=0.1,
        rare_class_size=20.0,
        baseline_side=96,
        baseline_segments=8,
        baseline_steps=None,
        baseline_frozen=2,
        baseline_mirror=False,
    )


def _upgrade_channel(channel: Tree) -> Tree:
    vocabulary, descriptor = channel["vocabulary"], {}
    if network := vocabulary["network"]:
        descriptor = {
            "network": {
                "trunk": _upgrade_node(
                    network["trunk"], weights=_upgrade_node(network["trunk"]["weights"])
                ),
                "last_stage": _upgrade_node(network["last_stage"]),
            },
            "has_seen_labels": network["is_tuned"],
        }
    name, defaults = _FORMAT_1_ENCODINGS[channel["encoder"]["type"]]
    encoding = _upgrade_node(channel["encoder"], **defaults)
    if name == "factors":
        encoding["model"] = _upgrade_node(encoding["model"])
    return {
        "vocabulary": {
            "descriptor": {vocabulary["descriptor"]: descriptor},
            "projection": _upgrade_node(vocabulary["projection"]),
            "mixture": _upgrade_node(vocabulary["mixture"]),
            "place_scale": 4.0,
        },
        "encoding": {name: encoding},
    }


def _upgrade_calibration(calibration: Tree) -> Tree:
    return _upgrade_node(calibration, evening=0.0, lowest_likeness=None, n_neighbours=1)


def _upgrade_timeline(timeline: Tree) -> Tree:
    return {
        "lanes": {"classes": timeline["classes"], "pairs": []},
        "windows": _upgrade_node(
            timeline["windows"], context=0.5, amount_weight=0.25, usage_weight=0.0
        ),
        "mirrors": [[]],
        "regression": {"model": _upgrade_node(timeline["machine"])},
        "networks": [],
        "calibrations": [_upgrade_calibration(timeline["calibration"])],
        "decoders": [_upgrade_node(timeline["grammar"], longest=600)],
        "reason": "Timelines come from logistic regression.",
        "evidence_weight": 1 / timeline["windows"]["widths"][0],
    }


def _upgrade_node(old: Tree, /, without: tuple[str, ...] = (), **changes: Any) -> Tree:
    """Return `old` with `changes`, minus the keys `without` and format 1's class tag "type"."""
    return {key: value for key, value in old.items() if key not in ("type", *without)} | changes
