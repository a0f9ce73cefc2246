"""The 3D CNN against MBH, on one grouped split that tests the first 30% of the groups."""

import time
from dataclasses import replace
from itertools import chain

import numpy as np
from baselines import split_by_group
from common import Paths, format_percentages, main, print_header, print_row

import fgar
from fgar import Recognizer, Settings
from fgar.descriptors.protocol import create_descriptors
from fgar.encoding.clips import load_clips
from fgar.models.model import Model

NETWORK = Settings(descriptors=("cnn3d",), cnn_weights="imagenet")
CONDITIONS = {
    "MBH": Settings(descriptors=("mbh",)),
    "3D CNN, frozen": replace(NETWORK, cnn_epochs=0),
    "3D CNN, fine-tuned": NETWORK,
    "MBH and 3D CNN, fine-tuned": replace(NETWORK, descriptors=("mbh", "cnn3d")),
}


def benchmark_ut_interaction(paths: Paths) -> None:
    _compare_conditions(paths, "ut-interaction")


def benchmark_egogestar(paths: Paths) -> None:
    _compare_conditions(paths, "egogestar")


def _compare_conditions(paths: Paths, name: str) -> None:
    """Print accuracy and single-process CPU seconds. Each row reuses the cache of earlier rows."""
    dataset = fgar.load_dataset(paths.data / name)
    train, test = split_by_group(dataset)
    print(f"{len(train.segments)} training and {len(test)} test clips\n")
    print_header(
        "", "Attribute vector", "The network's head", "Extraction (s)", "Training and test (s)"
    )
    for title, settings in CONDITIONS.items():
        recognizer = Recognizer(settings, workspace=paths.workspace / f"cnn-{name}", jobs=1)
        start = time.process_time()
        descriptors = create_descriptors(settings.descriptors, settings).values()
        dependencies = [descriptor.dependencies or [descriptor] for descriptor in descriptors]
        load_clips(dataset.segments, settings, recognizer.resources, chain(*dependencies))
        extracted = time.process_time()
        predicted = [[prediction.label for prediction in recognizer.fit(train).predict(test)]]
        model = Model.require_attribute_model(recognizer.model_)
        if head := model.head:
            clips = load_clips(test, settings, recognizer.resources)
            predicted.append([head.predict_label(model.features.encoder, clip) for clip in clips])
        scores = format_percentages(
            np.mean(np.array(predicted, object) == [segment.label for segment in test], axis=1)
        )
        times = (
            f"{seconds:.0f}" for seconds in (extracted - start, time.process_time() - extracted)
        )
        print_row(title, *[*scores, ""][:2], *times)


if __name__ == "__main__":
    main(benchmark_ut_interaction, benchmark_egogestar)
