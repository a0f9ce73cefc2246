"""Many arenas in one video: twenty flies in tubes, labelled by a model trained on four."""

import resource
import shutil
from pathlib import Path

import numpy as np
from common import Paths, main, print_header, print_row, run_fgar

import fgar
from fgar.core.time_steps import find_label_bouts
from fgar.datasets.export import encode_csv, write_table
from fgar.datasets.observations import read_observations
from fgar.video.decoding import decode_video, probe_video

TRAINING_TUBES = [0, 5, 10, 15]
CLASSES = ("still", "move")
GREY_THRESHOLD, MIN_CHANGED_PIXELS = 25, 20  # between frames 0.25 s apart


def benchmark_tubes(paths: Paths) -> None:
    observations = read_observations(paths.data / "tubes/observations.csv")
    shutil.rmtree(directory := paths.workspace / "tubes", ignore_errors=True)
    is_moving = [_detect_movement(observation) for observation in observations]
    labels = [
        fgar.Segment(observations[tube], CLASSES[state], start=start, end=end)
        for tube in TRAINING_TUBES
        for state, start, end in find_label_bouts(is_moving[tube].astype(int))
    ]
    write_table(labels, directory / "labels.csv")
    run_fgar(
        "train", directory / "labels.csv", "-o", directory / "model.fgar", "--workspace", directory
    )
    print_header("Tubes", "CPU seconds", "Against one")
    costs = [
        _time_segmentation(observations[:count], directory) for count in (1, 1, len(observations))
    ][1:]
    for count, seconds in zip((1, len(observations)), costs, strict=True):
        print_row(count, f"{seconds:.1f}", f"{seconds / costs[0]:.1f}×")
    table = [
        record
        for record in fgar.summarise(directory / "predictions.csv")
        if record["label"] == "move"
    ]
    untrained = [tube for tube in range(len(observations)) if tube not in TRAINING_TUBES]
    predicted_seconds = np.array([table[tube]["total"] for tube in untrained])
    true_seconds = np.array([is_moving[tube].sum() for tube in untrained])
    mean_error = np.abs(predicted_seconds - true_seconds).mean()
    correlation = np.corrcoef(predicted_seconds, true_seconds)[0, 1]
    print(
        f"\n{len(table)} tubes in the table. In the {len(untrained)} that were not trained on, the "
        f"seconds of movement are off by {mean_error:.1f} on average, and their "
        f"correlation with frame differencing is {correlation:.2f}."
    )


def _detect_movement(observation: fgar.Observation) -> np.ndarray:
    """Return whether the fly moves in each second, by frame differencing."""
    info = probe_video(observation)
    frames = (frame for frame in decode_video(observation) if frame.is_nearest_to_sample(0.25))
    images = np.array(
        [frame.to_image(info.width, info.height, "gray") for frame in frames], np.int16
    )
    differences = np.abs(np.diff(images, axis=0, append=images[-1:]))
    changed = (differences > GREY_THRESHOLD).sum(axis=(1, 2))
    return np.median(changed[: len(changed) // 4 * 4].reshape(-1, 4), axis=1) >= MIN_CHANGED_PIXELS


def _time_segmentation(observations: list[fgar.Observation], directory: Path) -> float:
    """Return the CPU seconds of `fgar segment` with an empty cache, in one process."""
    (directory / "tubes.csv").write_bytes(
        encode_csv([tube.to_row() | {"crop": str(tube.crop)} for tube in observations])
    )
    shutil.rmtree(directory / ".fgar")
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    arguments = (
        directory / "model.fgar",
        directory / "tubes.csv",
        "-o",
        directory / "predictions.csv",
    )
    run_fgar("segment", *arguments, "--workspace", directory, "--jobs", 1)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


if __name__ == "__main__":
    main(benchmark_tubes)
