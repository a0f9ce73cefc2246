"""Colour a clip's trajectories by direction, scale, mixture component or evidence."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import starmap
from typing import Any

import numpy as np

from fgar.cache.records import RecordSlice
from fgar.core.arrays import FloatArray, Image, RecordArray
from fgar.descriptors.protocol import Descriptor
from fgar.descriptors.trajectories.descriptor import Histograms
from fgar.descriptors.trajectories.scales import SCALE_STEP
from fgar.encoding.clips import Clip
from fgar.models.evidence import Evidence
from fgar.models.model import Model
from fgar.plots import overlays
from fgar.plots.overlays import FrameOverlay, RegionHeatMap
from fgar.video.decoding import probe_video
from fgar.video.previews import MAX_PREVIEW_SECONDS


@dataclass(frozen=True)
class OverlayRenderer:
    """Builds overlays from a model's features of a clip, up to the maximum preview duration."""

    model: Model
    clip: Clip

    @cached_property
    def trajectories(self) -> RecordArray:
        return self.clip.cached.map_to_arena(_read_preview_records(self.clip.trajectories))

    @property
    def span(self) -> tuple[float, float]:
        """The clip's start and end in seconds, extended by half a trajectory on each side."""
        times = self.clip.cached.trajectories.times
        start = float(times[self.clip.first] - times[0])
        return start, min(float(times[self.clip.stop - 1] + times[0]), start + MAX_PREVIEW_SECONDS)

    @property
    def ranked_classes(self) -> list[str]:
        """The model's classes, by descending score for the clip."""
        classifier = self.model.classifier
        scores = classifier.svm.compute_scores(self.model.features.transform_clips([self.clip]))[0]
        return [classifier.classes[index] for index in np.argsort(-scores)]

    def colour_by_direction(self) -> FrameOverlay:
        return self._create_overlay(overlays.compute_direction_colours(self.trajectories))

    def colour_by_scale(self) -> FrameOverlay:
        levels = np.rint(np.log(self.trajectories["scale"]) / np.log(SCALE_STEP)).astype(int)
        return self._create_overlay(overlays.get_palette_colours(levels))

    def colour_by_component(self, descriptor: str) -> FrameOverlay:
        vocabulary = self.model.features.encoder.vocabularies[descriptor]
        record_slice = self.clip.load_records(vocabulary.descriptor)
        records = _read_preview_records(record_slice)
        posteriors = vocabulary.mixture.compute_posteriors(
            vocabulary.project_records(records, record_slice)
        )
        colours = overlays.get_palette_colours(posteriors.argmax(axis=1))
        if isinstance(vocabulary.descriptor, Histograms):
            return self._create_overlay(colours)
        heat_map = self._create_heat_map(vocabulary.descriptor, colours, np.ones(len(records)))
        return replace(self.colour_by_direction(), heat_maps=(heat_map,)).select_heat_maps(
            heat_map.source
        )

    def colour_by_evidence(self, evidence: Evidence) -> FrameOverlay:
        """Colour by contribution. Descriptors that share records share one heat map."""
        trajectory_contributions = np.zeros(len(self.trajectories))
        region_contributions = dict[str, Any]()
        for name, contributions in evidence.parts.items():
            descriptor = self.model.features.encoder.parts[name].descriptor
            if isinstance(descriptor, Histograms):
                trajectory_contributions += contributions[: len(trajectory_contributions)]
            else:
                _, subtotal = region_contributions.get(descriptor.file_suffix, (descriptor, 0))
                region_contributions[descriptor.file_suffix] = descriptor, subtotal + contributions
        heat_maps = tuple(starmap(self._create_evidence_map, region_contributions.values()))
        overlay = self._create_overlay(overlays.compute_evidence_colours(trajectory_contributions))
        return replace(overlay, importance=np.abs(trajectory_contributions), heat_maps=heat_maps)

    def _create_evidence_map(
        self, descriptor: Descriptor, contributions: FloatArray
    ) -> RegionHeatMap:
        colours = np.where(
            contributions[:, None] > 0, overlays.POSITIVE_COLOUR, overlays.NEGATIVE_COLOUR
        ).astype(np.uint8)
        strengths = np.minimum(
            np.abs(contributions) / (np.quantile(np.abs(contributions), 0.97) + 1e-12), 1
        )
        return replace(
            self._create_heat_map(descriptor, colours, strengths),
            weight=np.abs(contributions).sum(),
        )

    def _create_heat_map(
        self, descriptor: Descriptor, colours: Image, strengths: FloatArray
    ) -> RegionHeatMap:
        cached = self.clip.cached
        records = cached.map_to_arena(_read_preview_records(self.clip.load_records(descriptor)))
        max_spacing = cached.tracked_crop.track.size if cached.tracked_crop else np.inf
        count = len(records)
        return RegionHeatMap(
            descriptor.evidence_group, records, colours[:count], strengths[:count], max_spacing
        )

    def _create_overlay(self, colours: Image) -> FrameOverlay:
        importance = np.random.default_rng(0).random(len(colours))
        width = probe_video(self.clip.segment.observation).width
        return FrameOverlay(self.trajectories, colours, importance, width)


def _read_preview_records(records: RecordSlice) -> RecordArray:
    times = records.file.times
    stop = min(
        records.stop, int(np.searchsorted(times, times[records.first] + MAX_PREVIEW_SECONDS))
    )
    return replace(records, stop=stop).read_all()
