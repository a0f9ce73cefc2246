"""Playback of a clip with its trajectories drawn over it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import streamlit as st

from fgar.core.arrays import Image
from fgar.core.errors import FgarError
from fgar.core.segment import Segment
from fgar.core.settings import ExtractionSettings
from fgar.descriptors.protocol import load_descriptor_class
from fgar.descriptors.trajectories.descriptor import Histograms
from fgar.encoding.cached_video import CachedVideo
from fgar.encoding.clips import FailedClip, load_clips
from fgar.jobs.inference import PredictSpec
from fgar.jobs.planning import to_video_arguments
from fgar.models.evidence import Evidence, compute_evidence
from fgar.models.model import Model
from fgar.plots.overlay_renderer import OverlayRenderer
from fgar.plots.overlays import FrameOverlay
from fgar.ui import jobs
from fgar.ui.artifacts import open_model
from fgar.ui.layout import get_resources, get_workspace
from fgar.ui.players import play_clip
from fgar.ui.text import escape_markdown
from fgar.ui.widgets import choose_inline_option, persist_widget
from fgar.video.decoding import probe_video
from fgar.video.previews import iter_preview_frames

OVERLAY_HEIGHT_PIXELS = 400
MAX_INLINE_EXTRACTION_SECONDS = 20.0


@dataclass(frozen=True)
class OverlayPlayer(OverlayRenderer):
    model_path: Path

    @classmethod
    def from_segment(cls, model_path: Path, segment: Segment) -> OverlayPlayer:
        """Load the clip's features, or stop the page and offer a job if extraction is slow."""
        model = Model.require_attribute_model(open_model(model_path))
        cached_video = CachedVideo.from_observation(
            segment.observation, model.settings, get_resources().cache
        )
        is_short = probe_video(segment.observation).duration <= MAX_INLINE_EXTRACTION_SECONDS
        can_extract_inline = is_short and model.settings.flow == "dis"
        slow_extractors = [
            extractor
            for extractor in model.extractors
            if not (can_extract_inline and isinstance(extractor, Histograms))
        ]
        if not all(map(cached_video.has_records, slow_extractors)):
            st.info("This video's features are no longer in the cache.")
            jobs.monitor_job("extraction")
            spec = PredictSpec(
                model=model_path, videos=to_video_arguments([segment.observation], get_workspace())
            )
            jobs.show_start_button("Extract features", "extraction", [spec], shows_commands=False)
            st.stop()
        (clip,) = load_clips([segment], model.settings, get_resources(), model.extractors)
        if isinstance(clip, FailedClip):
            raise FgarError(clip.reason)
        if clip.is_still:
            raise FgarError("Nothing moves in this clip, so it has no trajectories to show.")
        return cls(model, clip, model_path)

    @property
    def widget_key(self) -> str:
        """A suffix for the keys of widgets whose values apply only to this clip and model."""
        return f"{self.model_path} {self.clip.identity} {self.clip.segment.label}"

    def choose_evidence(self) -> FrameOverlay:
        """Ask for two classes, and return an overlay of the evidence between them.

        The default is the predicted class against the true class, or else against the runner-up.
        """
        if self.model.settings.kernel != "linear":
            st.info(
                "Evidence requires a linear SVM, whose score is a sum over trajectories. Colours "
                "show direction instead."
            )
            return self.colour_by_direction()
        ranked_classes, (left, right) = self.ranked_classes, st.columns(2)
        label = left.selectbox("For", ranked_classes, **persist_widget(f"for {self.widget_key}"))
        true_label = self.clip.segment.label
        alternatives = sorted(
            (name for name in ranked_classes if name != label), key=lambda name: name != true_label
        )
        alternative = right.selectbox(
            "Against", alternatives, **persist_widget(f"against {label} {self.widget_key}")
        )
        evidence = compute_evidence(self.model, self.clip, label, alternative)
        _show_evidence_totals(evidence, label, alternative)
        if not (frame_overlay := self.colour_by_evidence(evidence)).heat_maps:
            return frame_overlay
        layers = {"All": frame_overlay, "Trajectories": replace(frame_overlay, heat_maps=())}
        layers |= {
            regions.source: frame_overlay.select_heat_maps(regions.source)
            for regions in frame_overlay.heat_maps
        }
        return layers[choose_inline_option("Draw", list(layers), f"draw {list(layers)}")]

    def play_overlay(self, frame_overlay: FrameOverlay, name: str) -> None:
        def draw_frames() -> Iterator[tuple[float, Image]]:
            for time, image in iter_preview_frames(
                self.clip.segment.observation, *self.span, OVERLAY_HEIGHT_PIXELS
            ):
                yield time, frame_overlay.draw(image, time)

        render_options = (
            self.model.settings.select_fields(ExtractionSettings),
            frame_overlay.fingerprint,
        )
        play_clip(self.clip.segment, f"trajectories: {name}", draw_frames, *render_options)


def _show_evidence_totals(evidence: Evidence, label: str, alternative: str) -> None:
    """Show the colour legend, and each descriptor source's contribution to the score margin."""
    totals_by_source = defaultdict[str, float](float)
    for name, total in evidence.totals.items():
        totals_by_source[load_descriptor_class(name).evidence_group] += total
    totals_by_source["Constant"] = (margin := evidence.margin) - sum(totals_by_source.values())
    st.markdown(
        f":orange[●] for **{escape_markdown(label)}** (+) &nbsp; "
        f":blue[●] for **{escape_markdown(alternative)}** (−)  \n"
        + " &nbsp; ".join(f"{source}: {total:+.2f}" for source, total in totals_by_source.items())
        + f"  \nSo **{escape_markdown(label if margin >= 0 else alternative)}** "
        f"leads by {abs(margin):.2f}."
    )
