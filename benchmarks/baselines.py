"""fgar against other methods, on one grouped split of each data set, from an empty cache.

Each cell has the accuracy in per cent, and the CPU seconds to decode, train and test.
"""

import os
import shutil
import tempfile
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from accuracy import PAPER_SETTINGS
from common import Paths, format_percentages, main, print_header, print_row, run_fgar
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fgar
from fgar import Recognizer, Segment, Settings
from fgar.cache.resources import Resources
from fgar.datasets.dataset import Dataset
from fgar.encoding.clips import load_clips
from fgar.models.baselines.segment_networks import Tsn
from fgar.runtime.parallel import limit_to_one_thread
from fgar.video.decoding import decode_video

DATASET_NAMES = ("ut-interaction", "egogestar", "tennis")
XCLIP = "microsoft/xclip-base-patch32"


def benchmark_methods(paths: Paths) -> None:
    configurations = {
        "default": {},
        "paper's recipe": PAPER_SETTINGS,
        "idt-fv": {"method": "idt-fv"},
    }
    _compare_methods(paths, configurations)


def benchmark_networks(paths: Paths) -> None:
    """Train the networks with the defaults of `--method`. This takes about an hour."""
    _compare_methods(paths, {name: {"method": name} for name in ("tsn", "tsm")})


def benchmark_xclip(paths: Paths) -> None:
    """Fit logistic regression on frozen X-CLIP features. This needs the [peers] extra."""
    print_header("", "X-CLIP")
    extract_features = _load_xclip_extractor()
    for name in DATASET_NAMES:
        train, test = split_by_group(fgar.load_dataset(paths.data / name))
        start = get_cpu_seconds()
        with limit_to_one_thread():
            classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
            classifier.fit(
                list(map(extract_features, train.segments)),
                [segment.label for segment in train.segments],
            )
            predicted = classifier.predict(list(map(extract_features, test)))
        print_row(name, _format_cell(list(predicted), test, get_cpu_seconds() - start))


def benchmark_full_pipeline(paths: Paths) -> None:
    """Measure CPU seconds on J-HMDB from an empty cache. X-CLIP runs on a tenth of the clips."""
    dataset, extract_features = fgar.load_dataset(paths.data / "jhmdb"), _load_xclip_extractor()
    sample, start = dataset.segments[::10], get_cpu_seconds()
    with limit_to_one_thread():
        deque(map(extract_features, sample), maxlen=0)
    xclip_seconds = (get_cpu_seconds() - start) * len(dataset.segments) / len(sample)
    print_header("", "fgar (s)", "X-CLIP's features (s)", "Ratio")
    for command in ("train", "evaluate"):
        with tempfile.TemporaryDirectory() as directory:
            start = get_cpu_seconds()
            run_fgar(command, dataset.source, "--jobs=1", "--workspace", directory)
            fgar_seconds = get_cpu_seconds() - start
        print_row(
            command,
            f"{fgar_seconds:.0f}",
            f"{xclip_seconds:.0f}",
            f"{xclip_seconds / fgar_seconds:.1f}",
        )


def _load_xclip_extractor() -> Callable[[Segment], np.ndarray]:
    import torch
    from transformers import XCLIPModel
    from transformers.image_utils import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

    torch.set_num_threads(1)
    network = XCLIPModel.from_pretrained(XCLIP).eval()
    frame_count, side = (
        getattr(network.config.vision_config, key) for key in ("num_frames", "image_size")
    )

    def extract_features(segment: Segment) -> np.ndarray:
        frames = list(decode_video(segment.video))
        frame_indices = ((np.arange(frame_count) + 0.5) * len(frames) / frame_count).astype(int)
        images = np.stack([frames[index].to_image(side, side, "rgb24") for index in frame_indices])
        values = ((images / 255 - OPENAI_CLIP_MEAN) / OPENAI_CLIP_STD).astype(np.float32)
        with torch.inference_mode():
            video = torch.from_numpy(values).permute(0, 3, 1, 2)[None]
            return network.get_video_features(video).pooler_output[0].numpy()

    return extract_features


def split_by_group(dataset: Dataset) -> tuple[Dataset, list[Segment]]:
    """Return the training set and the test segments: the first 30% of the groups."""
    test_groups = dataset.groups[: round(0.3 * len(dataset.groups))]
    train = tuple(segment for segment in dataset.segments if segment.group not in test_groups)
    test = [segment for segment in dataset.segments if segment.group in test_groups]
    return replace(dataset, segments=train), test


def get_cpu_seconds() -> float:
    """Return the CPU time of this process and its children, which excludes other load."""
    return sum(os.times()[:4])


def _compare_methods(paths: Paths, configurations: dict[str, dict[str, object]]) -> None:
    """Compare methods on trajectories that are extracted once, adding that time to each."""
    print_header("", "Clips", "Trajectories (s)", *configurations)
    paths.workspace.mkdir(parents=True, exist_ok=True)
    for name in DATASET_NAMES:
        dataset, cells = fgar.load_dataset(paths.data / name), []
        train, test = split_by_group(dataset)
        with tempfile.TemporaryDirectory(dir=paths.workspace) as directory:
            # Warm up: loading or compiling the Numba kernels is not charged to any method.
            _time_extraction(test[:1], Path(directory, "warming"))
            extraction_seconds = _time_extraction(list(dataset.segments), Path(directory, "shared"))
            for index, overrides in enumerate(configurations.values()):
                workspace = shutil.copytree(Path(directory, "shared"), Path(directory, str(index)))
                start = get_cpu_seconds()
                with limit_to_one_thread():
                    recognizer = Recognizer(Settings(**overrides), workspace=workspace, jobs=1)
                    predicted = [
                        prediction.label for prediction in recognizer.fit(train).predict(test)
                    ]
                cells.append(
                    _format_cell(predicted, test, extraction_seconds + get_cpu_seconds() - start)
                )
                if isinstance(model := recognizer.model_, Tsn):
                    cells[-1] += f", {100 * model.training_accuracy:.0f} in training"
        print_row(name, f"{len(train.segments)} + {len(test)}", f"{extraction_seconds:.0f}", *cells)


def _time_extraction(segments: list[Segment], workspace: Path) -> float:
    start = get_cpu_seconds()
    load_clips(segments, Settings(), Resources.from_directory(workspace, jobs=1))
    return get_cpu_seconds() - start


def _format_cell(predicted: list[str | None], test: list[Segment], seconds: float) -> str:
    is_correct = [label == segment.label for label, segment in zip(predicted, test, strict=True)]
    return f"{format_percentages([np.mean(is_correct)])[0]} ({seconds:.0f} s)"


if __name__ == "__main__":
    main(benchmark_methods, benchmark_networks, benchmark_xclip, benchmark_full_pipeline)
