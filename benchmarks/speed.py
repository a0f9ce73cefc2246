"""Speed, each figure against a baseline in the same run. Run this on an idle computer."""

import os
import subprocess
import sys
import tempfile
import time
import venv
import warnings
from collections import deque
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import av
import cv2
import numpy as np
from common import (
    DATASETS,
    FGAR_COMMAND,
    HARD_DATASETS,
    Paths,
    main,
    measure_min_times,
    print_header,
    print_row,
)
from generated import generate_recording
from sklearn.mixture import GaussianMixture
from sklearn.svm import LinearSVC

import fgar
from fgar import Recognizer, Settings
from fgar.attributes.factors import FactorModel
from fgar.attributes.mixture import Mixture
from fgar.attributes.statistics import Statistics
from fgar.attributes.svm import fit_linear_svm
from fgar.cache.resources import Resources
from fgar.descriptors.appearance.network import ImageNetwork
from fgar.descriptors.appearance.weights import Checkpoint
from fgar.descriptors.protocol import create_descriptors
from fgar.descriptors.trajectories.descriptor import Mbh
from fgar.descriptors.trajectories.extraction import track_points
from fgar.encoding.clips import load_clips, select_usable
from fgar.model_selection.out_of_fold import fit_svm, score_out_of_fold
from fgar.model_selection.splitter import Fold
from fgar.models.model import Model
from fgar.runtime.parallel import get_worker_count, limit_to_one_thread
from fgar.video.decoding import decode_video
from fgar.video.files import find_videos
from fgar.video.writing import ENCODER_OPTIONS

RENDERED_MINUTES = 10
_BOB_SCRIPT = """
import sys, time
import numpy as np
from bob.learn.em import GMMMachine, GMMStats, IVectorMachine
inputs = np.load(sys.argv[1])
n_mixtures, n_dimensions, rank = inputs["variability"].shape
mixture = GMMMachine(n_mixtures)
mixture.means, mixture.variances = np.zeros((n_mixtures, n_dimensions)), inputs["variances"]
machine = IVectorMachine(mixture, dim_t=rank)
machine.dim_c, machine.dim_d = n_mixtures, n_dimensions
machine.T, machine.sigma = inputs["variability"].astype(float), inputs["variances"].astype(float)
clips = [GMMStats(n_mixtures, n_dimensions) for _ in range(20)]
for clip, counts, sums in zip(clips, inputs["counts"], inputs["sums"]):
    clip.n, clip.sum_px = counts.astype(float), sums.astype(float)
machine.transform(clips[:1])
start = time.perf_counter()
vectors = machine.transform(clips)
np.savez(sys.argv[1], seconds=(time.perf_counter() - start) / len(clips), vectors=vectors)
"""


def benchmark_extraction(paths: Paths) -> None:
    print_header("", "Frames/s", "Farnebäck's frames/s", "Ratio")
    speed, boxing = find_videos(paths.data / "speed"), [paths.data / "reference/boxing.avi"]
    with limit_to_one_thread():
        _compare_with_farneback(speed, "default")
        _compare_with_farneback(boxing, "paper")


def benchmark_appearance(paths: Paths) -> None:
    """Time the image network on one thread, against `transformers` at the same size."""
    import torch
    import transformers

    checkpoint, video = Checkpoint(), find_videos(paths.data / "speed")[0]
    image = next(decode_video(video)).to_image(196, 196, "rgb24")
    network = ImageNetwork(checkpoint, 14)
    reference = transformers.AutoModel.from_pretrained(
        checkpoint.repository, revision=checkpoint.revision
    )
    torch.set_num_threads(1)
    with limit_to_one_thread(), torch.inference_mode():
        fgar_seconds, reference_seconds = measure_min_times(
            partial(network.compute_tokens, image),
            partial(reference, torch.zeros(1, 3, 196, 196)),
            repeats=10,
        )
    print_header("fgar (ms a frame)", "transformers (ms a frame)", "Ratio")
    print_row(
        f"{1000 * fgar_seconds:.0f}",
        f"{1000 * reference_seconds:.0f}",
        f"{reference_seconds / fgar_seconds:.1f}",
    )


def benchmark_workers(paths: Paths) -> None:
    """Time `fgar extract` end to end, with an empty cache."""

    def extract_all(jobs: int) -> None:
        with tempfile.TemporaryDirectory() as directory:
            arguments = "-o", directory, "--workspace", directory, "--jobs", jobs
            _run_command("extract", paths.data / "egogestar", *arguments)

    one, two = measure_min_times(lambda: extract_all(1), lambda: extract_all(2))
    print_header("One worker (s)", "Two workers (s)", "Ratio")
    print_row(f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}")


def benchmark_one_recording(paths: Paths) -> None:
    """Time `fgar segment` on ten minutes at 640×480, with an empty cache."""
    video, model = generate_recording(paths.data, paths.workspace, 10), paths.workspace / "model"
    fgar.render_demo(demo := paths.workspace / "synthetic-demo")

    def segment_video(jobs: int) -> None:
        with tempfile.TemporaryDirectory() as directory:
            arguments = "-o", f"{directory}/out.csv", "--workspace", directory, "--jobs", jobs
            _run_command("segment", model, video, *arguments)
            tables.add(Path(directory, "out.csv").read_text())

    print_header("", "One core (s)", "Times real time", "Two cores (s)", "Ratio")
    for descriptors in ("hof,mbh", "hof,mbh,appearance,appearance-change"):
        arguments = "-o", model, "--descriptors", descriptors, "--workspace", paths.workspace
        _run_command("train", demo / "recordings", *arguments)
        tables = set()
        one, two = measure_min_times(
            partial(segment_video, 1), partial(segment_video, 2), repeats=2
        )
        assert len(tables) == 1
        print_row(descriptors, f"{one:.1f}", f"{600 / one:.1f}", f"{two:.1f}", f"{one / two:.2f}")


def benchmark_rendering(paths: Paths) -> None:
    """Time `render` on a cached recording at 640×480, against transcoding it with x264."""
    video = generate_recording(paths.data, paths.workspace, RENDERED_MINUTES)
    model = paths.workspace / "model"
    fgar.render_demo(demo := paths.workspace / "synthetic-demo")
    recognizer = Recognizer(Settings.of("fast"), workspace=paths.workspace)
    recognizer.fit(demo / "recordings").save(model)
    recognizer.segment(video)
    with tempfile.TemporaryDirectory() as directory:
        fgar_seconds, reference_seconds = measure_min_times(
            partial(fgar.render, model, video, f"{directory}/a.mp4", workspace=paths.workspace),
            partial(_transcode_video, video, f"{directory}/b.mp4"),
            repeats=1,
        )
    print_header("render (s)", "Decoding and encoding (s)", "Ratio")
    print_row(
        f"{fgar_seconds:.1f}", f"{reference_seconds:.1f}", f"{fgar_seconds / reference_seconds:.2f}"
    )


def _transcode_video(source: Path, target: str) -> None:
    with av.open(source) as original, av.open(target, "w") as copy:
        stream = copy.add_stream("libx264", 30, ENCODER_OPTIONS, width=640, height=480)
        stream.codec_context.thread_type = "FRAME"
        stream.codec_context.thread_count = get_worker_count(None)
        for frame in original.decode(video=0):
            frame.pict_type = 0
            copy.mux(stream.encode(frame))
        copy.mux(stream.encode())


def benchmark_many_bouts(paths: Paths) -> None:
    """Time the clip classifier and its calibration, on GRID's vectors repeated with noise."""
    recognizer = Recognizer(Settings.of("fast"), workspace=paths.workspace)
    model = Model.require_attribute_model(
        recognizer.fit(paths.data / "grid-lips", timeline=False).model_
    )
    _, labels = np.unique([example.label for example in model.examples], return_inverse=True)
    rng, times = np.random.default_rng(0), []

    def fit_classifier(vectors: np.ndarray, labels: np.ndarray) -> None:
        fold_indices = np.arange(len(labels)) % 5
        splits = (
            (np.flatnonzero(fold_indices != fold), np.flatnonzero(fold_indices == fold))
            for fold in range(5)
        )
        score_out_of_fold(vectors, labels, [Fold("", *split) for split in splits], model.settings)
        fit_svm(vectors, labels, model.settings)

    for count in (2200, 9600):
        vectors = model.example_features[rows := rng.choice(len(labels), count)].astype(np.float32)
        vectors += 3 * vectors.std(axis=0) * rng.standard_normal(vectors.shape, np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        with limit_to_one_thread():
            times += measure_min_times(partial(fit_classifier, vectors, labels[rows]), repeats=1)
    print_header("2,200 bouts (s)", "9,600 (s)", "Ratio")
    print_row(*(f"{value:.1f}" for value in (*times, times[1] / times[0])))


def benchmark_second_pass(paths: Paths) -> None:
    """Measure the CPU seconds of decoding each video a second time for appearance features."""
    print_header("", "Decoding", "Motion and appearance", "Fraction")
    for name in HARD_DATASETS:
        clips = fgar.load_dataset(paths.data / name).segments[::10]
        appearance = create_descriptors(Settings.looks, Settings()).values()
        with tempfile.TemporaryDirectory() as directory, limit_to_one_thread():
            load_clips(
                clips[:1],
                Settings(),
                resources := Resources.from_directory(directory, jobs=1),
                appearance,
            )
            times = [time.process_time()]
            for clip in clips[1:]:
                deque(decode_video(clip.video), maxlen=0)
            times.append(time.process_time())
            for extractors in ((), appearance):
                load_clips(clips[1:], Settings(), resources, extractors)
            decoding, total = np.diff([*times, time.process_time()])
        print_row(name, f"{decoding:.1f}", f"{total:.1f}", f"{decoding / total:.2f}")


def benchmark_em_step(paths: Paths) -> None:
    """Time the fourth EM step on 150,000 of UT-Interaction's MBH descriptors, with 256 mixtures."""
    segments = fgar.load_dataset(paths.data / "ut-interaction").segments
    clips = select_usable(
        load_clips(segments, Settings(), Resources.from_directory(paths.workspace))
    )
    records = np.concatenate([clip.trajectories.read_all() for clip in clips])
    rng = np.random.default_rng(0)
    samples = Mbh().get_values(rng.choice(records, 150_000, replace=False))
    samples -= samples.mean(axis=0)
    mixture = Mixture.fit(samples, 256, rng, n_iterations=3)
    reference = GaussianMixture(
        256, covariance_type="diag", max_iter=3, init_params="random_from_data"
    )
    with warnings.catch_warnings(action="ignore"):
        reference.fit(samples)
    with limit_to_one_thread():
        fgar_seconds, reference_seconds = measure_min_times(
            lambda: mixture.estimate_parameters(
                mixture.compute_statistics(samples), np.zeros(192, np.float32)
            ),
            lambda: reference._m_step(samples, reference._e_step(samples)[1]),
        )
    print_header("fgar (s)", "scikit-learn (s)", "Ratio")
    print_row(
        f"{fgar_seconds:.2f}", f"{reference_seconds:.2f}", f"{reference_seconds / fgar_seconds:.2f}"
    )


def benchmark_attribute_vectors(paths: Paths) -> None:
    """Compare with bob.learn.em, in its own environment: 128 mixtures, 192 features, rank 200."""
    python = paths.workspace / "bob/bin/python"
    if not python.exists():
        venv.create(paths.workspace / "bob", with_pip=True)
        packages = ["bob.learn.em", "scikit-learn<1.6", "setuptools<80"]
        subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
    rng = np.random.default_rng(0)
    variability = 0.05 * rng.standard_normal((128, 192, 200), np.float32)
    variances = np.ones((128, 192), np.float32)
    counts = 30 * rng.random((1000, 128), np.float32)
    sums = rng.standard_normal((1000, 128, 192), np.float32)
    clips = Statistics(counts, sums, sums)
    with limit_to_one_thread():
        (fgar_seconds,) = measure_min_times(
            lambda: FactorModel(variability, variances).extract_factors(clips)
        )
    file = paths.workspace / "bob/exchange.npz"
    np.savez(file, variability=variability, variances=variances, counts=counts[:20], sums=sums[:20])
    subprocess.run(
        [python, "-c", _BOB_SCRIPT, file],
        check=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
    reference = np.load(file)
    np.testing.assert_allclose(
        FactorModel(variability, variances).extract_factors(clips[:20]),
        reference["vectors"],
        atol=1e-5,
    )
    print_header("fgar (ms a clip)", "bob.learn.em (ms a clip)", "Ratio")
    print_row(
        f"{fgar_seconds:.2f}",
        f"{1000 * reference['seconds']:.0f}",
        f"{1000 * reference['seconds'] / fgar_seconds:.0f}",
    )


def benchmark_svm(paths: Paths) -> None:
    """Time the SVM on real clips' vectors, against the faster of scikit-learn's two solvers."""
    print_header("", "fgar (s)", "scikit-learn (s)", "Ratio")
    for name in ("grid-lips", "jhmdb"):
        recognizer = Recognizer(Settings.of("fast"), workspace=paths.workspace)
        model = Model.require_attribute_model(
            recognizer.fit(paths.data / name, timeline=False).model_
        )
        features, cost = model.example_features.astype(np.float32), model.settings.cost
        _, labels = np.unique([example.label for example in model.examples], return_inverse=True)
        solvers = [
            partial(LinearSVC(C=cost, dual=dual).fit, features, labels) for dual in (True, False)
        ]
        with limit_to_one_thread():
            fgar_seconds, *reference_seconds = measure_min_times(
                partial(fit_linear_svm, features, labels, cost), *solvers
            )
        print_row(
            name,
            f"{fgar_seconds:.2f}",
            f"{min(reference_seconds):.2f}",
            f"{min(reference_seconds) / fgar_seconds:.1f}",
        )


def benchmark_retraining(paths: Paths) -> None:
    """Time training with an empty cache, and retraining with two classes merged."""
    print_header("", "", "Cold (s)", "Again (s)", "Ratio")
    for name in DATASETS:
        first, second, *_ = fgar.load_dataset(paths.data / name).classes
        for title, train in {"Recognizer.fit": _fit_recognizer, "fgar train": _run_train}.items():
            with tempfile.TemporaryDirectory() as directory:
                (cold,) = measure_min_times(partial(train, paths.data / name, directory), repeats=1)
                (warm,) = measure_min_times(
                    partial(train, paths.data / name, directory, f"{first}={second}")
                )
            print_row(name, title, f"{cold:.1f}", f"{warm:.2f}", f"{cold / warm:.0f}")
        with tempfile.TemporaryDirectory() as directory:
            cold, warm = _time_refit(paths.data / name, directory)
        print_row(name, "Recognizer.refit", f"{cold:.1f}", f"{warm:.2f}", f"{cold / warm:.0f}")


def benchmark_startup(paths: Paths) -> None:
    """Time `fgar predict` on one new clip, with and without the compiled kernels on disk."""
    model, video = paths.workspace / "model", find_videos(paths.data / "egogestar-other")[0]
    _run_command("train", paths.data / "egogestar", "-o", model, "--workspace", paths.workspace)

    def predict() -> None:
        with tempfile.TemporaryDirectory() as directory:
            _run_command("predict", model, video, "--workspace", directory)

    with (
        tempfile.TemporaryDirectory() as directory,
        patch.dict(os.environ, NUMBA_CACHE_DIR=directory),
    ):
        (first,) = measure_min_times(predict, repeats=1)
        (later,) = measure_min_times(predict)
    (help_seconds,) = measure_min_times(lambda: _run_command("--help"))
    print_header("The first predict (s)", "A later one (s)", "--help (s)")
    print_row(f"{first:.1f}", f"{later:.1f}", f"{help_seconds:.2f}")


def benchmark_vector_instructions(paths: Paths) -> None:
    """Compile into an empty cache, since Numba keeps no LLVM listing of cached code."""
    print_header("Loop", "Vector additions and multiplications in its LLVM code")
    with tempfile.TemporaryDirectory() as directory:
        command = [
            sys.executable,
            Path(__file__).with_name("count_vector_instructions.py"),
            paths.data / "reference/boxing.avi",
        ]
        subprocess.run(command, check=True, env=os.environ | {"NUMBA_CACHE_DIR": directory})


def _run_command(*arguments: object) -> None:
    """Run fgar without the memory polling of `run_fgar`, which would compete with the workers."""
    subprocess.run([*FGAR_COMMAND, *map(str, arguments)], check=True, capture_output=True)


def _fit_recognizer(data: Path, workspace: str, *merges: str) -> None:
    Recognizer(workspace=workspace).fit(fgar.load_dataset(data, merge=merges, partial=True))


def _time_refit(data: Path, workspace: str) -> tuple[float, float]:
    """Return the seconds to fit without one segment, and to refit with it on a frozen encoder."""
    dataset, recognizer = fgar.load_dataset(data, partial=True), Recognizer(workspace=workspace)
    subset = replace(dataset, segments=dataset.segments[1:])
    cold, warm = measure_min_times(
        partial(recognizer.fit, subset), partial(recognizer.refit, dataset), repeats=1
    )
    return cold, warm


def _run_train(data: Path, workspace: str, *merges: str) -> None:
    options = "--partial", "--workspace", workspace, *(f"--merge={merge}" for merge in merges)
    _run_command("train", data, *options)


def _compare_with_farneback(videos: list[Path], preset: str) -> None:
    fgar_seconds, reference_seconds, frame_count = np.sum(
        [_time_extraction(video, preset) for video in videos], axis=0
    )
    print_row(
        preset,
        f"{frame_count / fgar_seconds:.0f}",
        f"{frame_count / reference_seconds:.1f}",
        f"{reference_seconds / fgar_seconds:.2f}",
    )


def _time_extraction(video: Path, preset: str) -> tuple[float, float, int]:
    """Return the seconds of `track_points` and of OpenCV's Farnebäck flow, and the frame count."""
    images = [
        frame.to_image(frame.info.width, frame.info.height, "gray") for frame in decode_video(video)
    ]

    def run_farneback() -> None:
        flags = cv2.OPTFLOW_FARNEBACK_GAUSSIAN
        for previous, current in pairwise(images):
            cv2.calcOpticalFlowFarneback(previous, current, None, 0.5, 3, 10, 2, 7, 1.5, flags)

    fgar_seconds, reference_seconds = measure_min_times(
        lambda: deque(track_points(decode_video(video), Settings.of(preset)), maxlen=0),
        run_farneback,
    )
    return fgar_seconds, reference_seconds, len(images)


if __name__ == "__main__":
    main(
        benchmark_extraction,
        benchmark_appearance,
        benchmark_workers,
        benchmark_one_recording,
        benchmark_rendering,
        benchmark_many_bouts,
        benchmark_second_pass,
        benchmark_em_step,
        benchmark_attribute_vectors,
        benchmark_svm,
        benchmark_retraining,
        benchmark_startup,
        benchmark_vector_instructions,
    )
