"""Find the video of a training example that a model remembers."""

from fgar.cache.resources import Resources
from fgar.core.segment import Segment
from fgar.datasets.dataset import apply_true_rate
from fgar.models.model import Model, TrainingExample
from fgar.video.content import resolve_content_key


def locate_example(example: TrainingExample, model: Model, resources: Resources) -> Segment | None:
    """Return its clip at the rate of training, or None if the cache knows no such video."""
    observation = resolve_content_key(example.content, resources.cache.locate_video)
    clips = [Segment(observation, start=example.start, end=example.end)] if observation else []
    return next(iter(apply_true_rate(clips, None, model.true_rate)), None)
