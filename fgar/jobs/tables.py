"""Job specifications that compute summary and agreement tables from labels or predictions."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fgar
from fgar.core.errors import FgarError
from fgar.datasets.options import ReadOptions
from fgar.jobs.legends import AGREEMENT_LEGEND, COMPARISON_LEGEND, SUMMARY_LEGEND
from fgar.jobs.options import CommonOptions, CorrectionsOption, FinishedOption, create_output_option
from fgar.jobs.outputs import require_distinct_output, require_valid_output, write_output
from fgar.jobs.spec import JobReport, JobSpec, ReportTable
from fgar.runtime.progress import ProgressCallback

OutputTableOption = Annotated[
    Path | None, create_output_option(metavar="FILE.csv", description="Write the table.")
]


@dataclass(frozen=True, kw_only=True)
class SummariseSpec(JobSpec):
    """Report the count, duration and latency of each action in each observation."""

    table: Annotated[Path, Argument(metavar="TABLE", description="Predictions or manual labels.")]
    read_options: ReadOptions = field(default_factory=ReadOptions)
    bin_seconds: Annotated[
        float | None,
        Option("--bin", metavar="SECONDS", description="One row per time bin of this length."),
    ] = None
    output: OutputTableOption = None
    corrections: CorrectionsOption = None
    finished: FinishedOption = False
    by: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            description="Group by this metadata column: means over subjects, with 95% "
            "confidence intervals. Repeatable.",
        ),
    ] = None
    wide: Annotated[bool, Option("--wide", description="One row for each observation.")] = False
    track: Annotated[
        bool | None,
        Option(
            "--track/--no-track",
            description="Add distance and speed. Default: on if there are zones or tracks.",
        ),
    ] = None
    report: Annotated[
        Path | None,
        Option(metavar="FILE.html", description="Also write the Summary page's figures."),
    ] = None

    def run(self, common_options: CommonOptions, progress: ProgressCallback) -> JobReport:
        from fgar.cache.resources import Resources
        from fgar.datasets.export import encode_csv, with_portable_paths
        from fgar.datasets.loading import load_raters
        from fgar.measures import subjects
        from fgar.measures.annotations import collect_diagnostics, load_annotations
        from fgar.measures.summary import check_annotations, drop_uninformative_columns
        from fgar.measures.zone_visits import attach_tracks

        require_valid_output(self.output, ".csv")
        require_valid_output(self.report, ".html")
        by, read_options = self.by or [], asdict(self.read_options)
        if by and self.wide:
            raise FgarError("--by and --wide are mutually exclusive. Give one of them.")
        if self.finished and not self.corrections:
            raise FgarError("--finished requires --corrections. Give both, or neither.")
        if self.corrections:
            datasets = {
                "": fgar.corrected(self.table, self.corrections, self.finished, **read_options)
            }
        else:
            datasets = load_raters(self.table, **read_options)
        inputs = [self.corrections, *(dataset.source for dataset in datasets.values())]
        require_distinct_output(self.output, inputs, "the input labels")
        resources = Resources.from_directory(**common_options.prepare_runtime(progress))
        annotation_sets = attach_tracks(load_annotations(datasets), resources, self.track)
        long_rows = fgar.summarise(annotation_sets, self.bin_seconds, track=False)
        if by:
            rows = subjects.compare(long_rows, by)
        else:
            rows = subjects.to_wide(long_rows) if self.wide else long_rows
        if self.report:
            from fgar.plots.summary_report import render_summary_report

            html = render_summary_report(annotation_sets, self.bin_seconds, by, self.table.name)
            write_output(self.report, lambda _: html.encode())
        diagnostics = [*check_annotations(annotation_sets), *collect_diagnostics(datasets.values())]
        if self.output:
            write_output(
                self.output,
                lambda directory: encode_csv(rows if by else with_portable_paths(rows, directory)),
            )
            return JobReport(rows, [f"Wrote {len(rows):,} rows to {self.output}"], diagnostics)
        visible_rows = drop_uninformative_columns(rows)
        table = (
            ReportTable(visible_rows, (), COMPARISON_LEGEND)
            if by
            else ReportTable.from_observation_rows(visible_rows, ["share"], SUMMARY_LEGEND)
        )
        return JobReport(rows, [table, _build_held_out_table(long_rows)], diagnostics)


@dataclass(frozen=True, kw_only=True)
class AgreeSpec(JobSpec):
    """Report the per-class agreement of two label sets: Cohen's kappa, bout F1 and bias."""

    first: Annotated[Path, Argument(metavar="A", description="Manual labels or predictions.")]
    second: Annotated[
        Path | None,
        Argument(
            metavar="B", description="The labels to compare. Default: compare the raters in A."
        ),
    ] = None
    read_options: ReadOptions = field(default_factory=ReadOptions)
    output: OutputTableOption = None

    def run(self, common_options: CommonOptions, progress: ProgressCallback) -> JobReport:
        from fgar.datasets.export import encode_csv
        from fgar.measures.agreement import compute_pairwise_agreement, load_sources
        from fgar.measures.annotations import collect_diagnostics

        require_valid_output(self.output, ".csv")
        datasets = load_sources([self.first, *filter(None, [self.second])], self.read_options)
        inputs = (dataset.source for dataset in datasets.values())
        require_distinct_output(self.output, inputs, "the input labels")
        rows, diagnostics = compute_pairwise_agreement(datasets)
        if self.output:
            write_output(self.output, lambda _: encode_csv(rows))
        part = (
            f"Wrote {len(rows):,} rows to {self.output}"
            if self.output
            else ReportTable(rows, (), AGREEMENT_LEGEND)
        )
        return JobReport(rows, [part], [*diagnostics, *collect_diagnostics(datasets.values())])


def _build_held_out_table(rows: list[dict[str, Any]]) -> ReportTable:
    """Return a table of the model's held-out scores, with one row per label that has any."""
    from fgar.measures.summary import HELD_OUT_COLUMNS

    scores = {row["label"]: {name: row.get(name) for name in HELD_OUT_COLUMNS} for row in rows}
    return ReportTable(
        [{"label": label} | row for label, row in scores.items() if any(row.values())],
        (),
        SUMMARY_LEGEND,
    )
