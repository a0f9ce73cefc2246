"""Scene confounding: darkened tennis, in whose training clips the scene predicts the class."""

from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import Paths, format_percentages, main, print_header, print_row

import fgar
from fgar.core.segment import Segment
from fgar.core.settings import Settings
from fgar.datasets.dataset import Dataset
from fgar.datasets.export import write_table
from fgar.evaluation.metrics import compute_calibration_error
from fgar.model_selection.descriptor_selector import DescriptorSelector
from fgar.recognizer import Recognizer
from fgar.runtime.parallel import map_in_processes
from fgar.video.decoding import Frame, decode_video
from fgar.video.writing import write_video

WIDTH, HEIGHT = 320, 180
BRIGHTNESS = 0.15


def benchmark_scene_confounding(paths: Paths) -> None:
    """Test each clip in a scene that occurs with a different class in training."""
    print_header(
        "Scenes per class", "Motion alone", "Appearance alone", "Without the guards", "Default"
    )
    for scene_count in (1, 3):
        dataset = fgar.load_dataset(render_confounded_dataset(paths, scene_count))
        scores = [
            score_confounded_dataset(paths, dataset, Settings(descriptors=names))
            for names in ("hof,mbh", "appearance")
        ]
        with patch.object(DescriptorSelector, "_appearance_prior", 1.0):
            scores.append(score_confounded_dataset(paths, dataset, Settings()))
        print_row(scene_count, *scores, score_confounded_dataset(paths, dataset, Settings()))


def score_confounded_dataset(paths: Paths, dataset: Dataset, settings: Settings) -> str:
    """Return the test accuracy, with the calibration error in brackets, as a table cell."""
    train = replace(
        dataset, segments=tuple(segment for segment in dataset.segments if segment.split == "train")
    )
    test = [segment for segment in dataset.segments if segment.split == "test"]
    recognizer = Recognizer(settings, workspace=paths.workspace)
    predictions = recognizer.fit(train).predict(test)
    is_correct = np.array(
        [prediction.label == prediction.segment.label for prediction in predictions]
    )
    error = compute_calibration_error(
        is_correct, np.array([prediction.confidence or 0.0 for prediction in predictions])
    )
    return "{} ({})".format(*format_percentages([is_correct.mean(), error]))


def render_confounded_dataset(paths: Paths, scene_count: int) -> Path:
    """Overlay a J-HMDB frame on each clip as its scene. A third of the groups form the test set."""
    directory, rng = paths.workspace / f"scenery-{scene_count}", np.random.default_rng(0)
    if not (directory / "labels.csv").exists():
        tennis, films = (fgar.load_dataset(paths.data / name) for name in ("tennis", "jhmdb"))
        class_count, calls = len(tennis.classes), []
        stills = rng.choice(films.videos, (class_count, scene_count), replace=False)
        for index, segment in enumerate(tennis.segments):
            is_test = segment.group in tennis.groups[1::3]
            scene_class = tennis.classes.index(segment.label) + is_test * rng.integers(
                1, class_count
            )
            split = "test" if is_test else "train"
            output = Segment(directory / f"{index}.mp4", segment.label, split=split)
            calls.append(
                (segment.video, rng.choice(stills[scene_class % class_count]), output, index)
            )
        write_table(
            list(map_in_processes(_render_dark_clip, calls, None)), directory / "labels.csv"
        )
    return directory


def _render_dark_clip(video: Path, scene: Path, output: Segment, seed: int) -> Segment:
    still = next(decode_video(scene)).to_image(WIDTH, HEIGHT, "rgb24")
    rng = np.random.default_rng(seed)

    def darken_frame(frame: Frame) -> np.ndarray:
        mixed = BRIGHTNESS * (0.4 * frame.to_image(WIDTH, HEIGHT, "rgb24") + 0.6 * still)
        return (mixed + rng.standard_normal((HEIGHT, WIDTH, 1))).clip(0, 255).astype(np.uint8)

    write_video(
        output.video, ((frame.time, darken_frame(frame)) for frame in decode_video(video)), 30
    )
    return output


if __name__ == "__main__":
    main(benchmark_scene_confounding)
