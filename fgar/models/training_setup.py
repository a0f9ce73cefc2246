"""Create the training context, optionally with a pretrained encoder."""

from collections.abc import Sequence
from pathlib import Path

from fgar.cache.resources import Resources
from fgar.core.errors import DataError
from fgar.core.observation import Observation
from fgar.core.settings import Settings
from fgar.descriptors.protocol import load_descriptor_class
from fgar.encoding.follow_mode import resolve_follow_mode
from fgar.encoding.transfer import (
    fit_background_encoder,
    is_encoder_frozen,
    merge_encoder_settings,
    require_enough_clips,
)
from fgar.model_selection.descriptor_selector import get_required_descriptors
from fgar.models.method import TrainingContext, load_method_class
from fgar.models.model import Model


def plan_training(
    settings: Settings | None,
    background: str | Path | None,
    resources: Resources,
    observations: Sequence[Observation] = (),
) -> TrainingContext:
    """Return the training context, with the follow mode resolved from `observations`.

    `background` is a model file, or a directory of videos on which an encoder is fitted.
    """
    requested = settings or Settings()
    load_method_class(requested).require_installed(requested)
    if background is not None and load_method_class(requested) is not Model:
        raise DataError(f"The method '{requested.method}' takes no background. Omit it.")
    if background is None or Path(background).is_dir():
        settings = resolve_follow_mode(requested, observations, resources)
        for name in settings.descriptors or settings.looks:
            load_descriptor_class(name).fetch_requirements(settings, resources.progress)
        if background is None:
            return TrainingContext(settings, resources)
        names = get_required_descriptors(settings)
        encoder = fit_background_encoder(Path(background).absolute(), names, settings, resources)
    else:
        model = Model.load(background)
        encoder = model.features.encoder
        settings = merge_encoder_settings(model.features.encoder, settings)
        # If the model's encoder was itself pretrained, its videos outnumber the model's clips.
        require_enough_clips(
            Path(background), max(len(model.examples), len(encoder.training_fingerprints)), settings
        )
    settings = resolve_follow_mode(settings, observations, resources)
    if is_encoder_frozen(settings):
        return TrainingContext(settings, resources, encoder, source=Path(background))
    if encoder.vocabularies.keys().isdisjoint(get_required_descriptors(settings)):
        raise DataError(
            f"{background} has no mixture for any of the selected descriptors. Add a motion "
            "descriptor, such as mbh, or omit the background."
        )
    return TrainingContext(settings, resources, background=encoder, source=Path(background))
