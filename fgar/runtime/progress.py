"""Progress callbacks for long operations. The library itself never prints."""

from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum


class Stage(StrEnum):
    """A phase of a long operation. Its value is the text to display."""

    TIME_ESTIMATE = "Expecting to take"
    """Reported once before long video processing. Its total is the estimated time in seconds."""
    RENDER = "Rendering the demo"
    TRACK = "Tracking the subject"
    EXTRACT = "Extracting descriptors"
    EXTRACT_ADDITIONAL = "Extracting additional descriptors"
    DOWNLOAD = "Downloading an image network (88 MB)"
    DOWNLOAD_RESNET = "Downloading ResNet-18 (47 MB)"
    DOWNLOAD_KINETICS = "Downloading a video network (134 MB)"
    DOWNLOAD_VIDEO = "Downloading a large video network (1.5 GB)"
    WRITE = "Writing files"
    LEARN = "Learning attributes"
    INDEX = "Encoding windows"
    TUNE = "Fine-tuning the network"
    CLASSIFY = "Training the classifier"
    TIMELINE = "Learning timelines"
    VALIDATE = "Training and testing"
    PREDICT = "Labelling"


DOWNLOAD_SOURCES = {
    Stage.DOWNLOAD: "the Hugging Face Hub",
    Stage.DOWNLOAD_RESNET: "the Hugging Face Hub",
    Stage.DOWNLOAD_VIDEO: "the Hugging Face Hub",
    Stage.DOWNLOAD_KINETICS: "download.pytorch.org",
}


ProgressCallback = Callable[[Stage, float, float], None]
"""A callback for (stage, completed work, total work). It may be called from another thread."""


def discard_progress(stage: Stage, completed: float, total: float) -> None:
    """Discard a progress report. This is the default callback."""


def iter_with_progress[T](
    items: Iterable[T], total: int, stage: Stage, progress: ProgressCallback
) -> Iterator[T]:
    """Yield `items`, reporting each to `progress` as completed when it is produced."""
    progress(stage, 0, total)
    for completed, item in enumerate(items, 1):
        progress(stage, completed, total)
        yield item
