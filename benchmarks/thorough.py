"""The video network. Its first run takes hours on a CPU, and later runs use the cache."""

import tempfile
from functools import partial

import numpy as np
from accuracy import SEEDS, compute_accuracy, score_few_labels
from baselines import get_cpu_seconds, split_by_group
from common import (
    HARD_DATASETS,
    Paths,
    format_percentages,
    main,
    measure_min_times,
    print_header,
    print_row,
)
from scene_confounding import render_confounded_dataset, score_confounded_dataset

import fgar
from fgar import Dataset, Recognizer, Settings
from fgar.cache.resources import Resources
from fgar.descriptors.protocol import create_descriptors
from fgar.descriptors.video.weights import WEIGHTS
from fgar.encoding.clips import load_clips
from fgar.video.decoding import decode_video

THOROUGH = Settings.of("thorough")
NETWORK_ONLY = {"descriptors": ("video",), "motion_weight": 0.0}


def benchmark_hard_sets(paths: Paths) -> None:
    print_header(
        "",
        "Thorough, by seed",
        "Mean",
        "The network alone",
        "3 clips per class: default",
        "thorough",
    )
    for name in HARD_DATASETS:
        scores = [compute_accuracy(paths, name, preset="thorough", seed=seed) for seed in SEEDS]
        few_label_settings = (
            Settings.of(preset, most_nested=0) for preset in ("default", "thorough")
        )
        print_row(
            name,
            ", ".join(format_percentages(scores)),
            *format_percentages([np.mean(scores), compute_accuracy(paths, name, **NETWORK_ONLY)]),
            *(
                score_few_labels(paths, 3, name, settings).split()[0]
                for settings in few_label_settings
            ),
        )


def benchmark_full_size(paths: Paths) -> None:
    """Evaluate tennis at 256 pixels, in its five folds and on the baselines' split."""
    train, test = split_by_group(fgar.load_dataset(paths.data / "tennis"))
    print_header("", "Folds", "One split")
    for side in (Settings.video_side, 256):
        for title, overrides in {"alone": NETWORK_ONLY, "thorough": {"preset": "thorough"}}.items():
            settings = Settings(**overrides, video_side=side)
            predictions = Recognizer(settings, workspace=paths.workspace).fit(train).predict(test)
            split_accuracy = np.mean(
                [prediction.label == prediction.segment.label for prediction in predictions]
            )
            fold_accuracy = compute_accuracy(paths, "tennis", **overrides, video_side=side)
            print_row(
                f"{title}, {side} pixels", *format_percentages([fold_accuracy, split_accuracy])
            )


def benchmark_dark(paths: Paths) -> None:
    print_header("Scenes per class", "Thorough")
    for scene_count in (1, 3):
        print_row(
            scene_count,
            score_confounded_dataset(
                paths, fgar.load_dataset(render_confounded_dataset(paths, scene_count)), THOROUGH
            ),
        )


def benchmark_flies(paths: Paths) -> None:
    _evaluate_timelines(paths, fgar.load_dataset(paths.data / "flies"))


def benchmark_room(paths: Paths) -> None:
    _evaluate_timelines(paths, fgar.load_dataset(paths.data / "room", no_action=True))


def _evaluate_timelines(paths: Paths, dataset: Dataset) -> None:
    keys = "accuracy", "frame_accuracy", "frame_macro_f1", "f1_50"
    print_header("", *keys, "Kappa", "Chosen")
    for settings in THOROUGH, Settings():
        run = fgar.evaluate(dataset, settings, timeline=True, workspace=paths.workspace)
        scores, selection = run.summary(), f"{run.results.choice} {run.results.timeline_choice}"
        kappas = ", ".join(
            f"{record['label']} {record['kappa']:.2f}" for record in scores["agreement"]
        )
        print_row(
            settings.preset, *format_percentages(scores[key] for key in keys), kappas, selection
        )


def benchmark_against_transformers(paths: Paths) -> None:
    """Time the pretrained network at full size on one thread, and the preset's full extraction."""
    import torch
    from safetensors.torch import load_file
    from transformers import VJEPA2ForVideoClassification

    from fgar.descriptors.video.network import VideoNetwork, select_precision

    torch.set_num_threads(1)
    cpu, clips = torch.device("cpu"), fgar.load_dataset(paths.data / "tennis").segments[::40]
    window = np.stack(
        [frame.to_image(256, 256, "rgb24") for frame in decode_video(clips[0].video)][:48:3]
    )
    pixels = torch.tensor((window / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225))
    reference = VJEPA2ForVideoClassification.from_pretrained(
        WEIGHTS.repository, revision=WEIGHTS.revision
    )

    @torch.inference_mode()
    def run_reference() -> np.ndarray:
        tokens = reference.vjepa2.encoder(pixels.permute(0, 3, 1, 2)[None].to(reference.dtype))[0]
        return reference.pooler(tokens).float().numpy()

    expected = run_reference()
    network = VideoNetwork(load_file(WEIGHTS.fetch_file()), cpu, select_precision(cpu))
    error = np.linalg.norm(network(window[None])[0] - expected) / np.linalg.norm(expected)
    reference.to(select_precision(cpu))
    reference_seconds, fgar_seconds = measure_min_times(
        run_reference, partial(network, window[None]), repeats=2
    )
    extractors = create_descriptors(THOROUGH.looks, THOROUGH).values()
    with tempfile.TemporaryDirectory() as directory:
        load_clips(
            clips[:1],
            THOROUGH,
            resources := Resources.from_directory(directory, jobs=1),
            extractors,
        )
        start = get_cpu_seconds()
        load_clips(clips[1:], THOROUGH, resources, extractors)
        preset_seconds = (get_cpu_seconds() - start) / len(clips[1:])
    print_header(
        "Error", "transformers (s)", "fgar at full size (s)", "The preset (s a clip)", "Ratio"
    )
    times = (f"{seconds:.2f}" for seconds in (reference_seconds, fgar_seconds, preset_seconds))
    print_row(f"{error:.3f}", *times, f"{preset_seconds / reference_seconds:.2f}")


if __name__ == "__main__":
    main(
        benchmark_hard_sets,
        benchmark_full_size,
        benchmark_dark,
        benchmark_flies,
        benchmark_room,
        benchmark_against_transformers,
    )
