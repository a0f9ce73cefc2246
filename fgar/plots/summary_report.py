"""The Summary page, as a self-contained HTML document."""

from collections.abc import Sequence

from fgar.core.naming import build_display_names
from fgar.core.track import Track
from fgar.measures.annotations import Annotations, collect_classes
from fgar.measures.subjects import list_measures
from fgar.measures.summary import summarise
from fgar.plots.documents import render_document, render_figure
from fgar.plots.positions import plot_heat_maps, plot_paths
from fgar.plots.subjects import get_measure_title, plot_subjects, plot_time_course
from fgar.plots.timelines import plot_ethogram


def render_summary_report(
    annotation_sets: Sequence[Annotations], bin_seconds: float | None, by: Sequence[str], title: str
) -> str:
    totals = summarise(annotation_sets, track=False)
    binned = bin_seconds and summarise(annotation_sets, bin_seconds, track=False)
    names = build_display_names({annotations.observation: None for annotations in annotation_sets})
    sections = {
        "Timelines": render_figure(
            plot_ethogram(annotation_sets, names, list(collect_classes(annotation_sets)))
        )
    }
    for measure in list_measures(totals) if totals else ():
        figures = [
            plot_subjects(totals, measure, by),
            *([plot_time_course(binned, measure, by)] if binned else []),
        ]
        sections[get_measure_title(measure, totals)] = "".join(map(render_figure, figures))
    if any(isinstance(annotations.track, Track) for annotations in annotation_sets):
        sections["Paths"] = render_figure(plot_paths(annotation_sets, names))
        sections["Where each action occurs"] = render_figure(plot_heat_maps(annotation_sets))
    introduction = (
        "A dot is a subject. A square is the mean over subjects, with its 95% interval. The camera "
        "button of a figure saves it as SVG."
    )
    title += f", by {' and '.join(by)}" if by else ""
    return render_document(title, introduction, sections)
