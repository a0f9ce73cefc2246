"""The commands that have no `JobSpec`: `fgar app`, `fgar search` and `fgar cache`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fgar
from fgar.cli.terminal import print_report, show_progress_bars
from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import FgarError
from fgar.jobs.options import (
    VIDEOS_HELP,
    CommonOptions,
    ComputeOptions,
    CountOption,
    ModelOptions,
    ObservationOption,
    TrueRateOption,
    VideoArguments,
    select_observation,
)
from fgar.jobs.spec import JobReport, ReportTable


def serve_app(
    workspace: Annotated[
        Path, Option(description="The directory for models, runs and the cache.")
    ] = Path(),
    port: Annotated[
        int | None, Option(ge=1, le=65535, description="Default: the first free port from 8501.")
    ] = None,
    browser: Annotated[bool, Option(description="Open a browser tab.")] = True,
) -> None:
    """Serve the app, on localhost only."""
    from fgar.cache.eviction import evict_files
    from fgar.cache.resources import Resources
    from fgar.ui import server

    evict_files(Resources.from_directory(workspace).cache)
    server.serve_app(workspace, port, browser)


def search_videos(
    example: Annotated[
        Path, Argument(metavar="EXAMPLE", description="A video, or a table of observations.")
    ],
    search_paths: Annotated[
        list[Path], Option("--in", metavar="VIDEO...", description=VIDEOS_HELP)
    ],
    model_options: ModelOptions,
    common_options: ComputeOptions,
    # A shell glob after --in expands to many values, of which the option consumes only the first.
    extra_paths: Annotated[list[Path] | None, Argument(hidden=True, metavar="")] = None,
    start: Annotated[
        float | None, Option(description="The start of the example, in seconds.")
    ] = None,
    end: Annotated[float | None, Option(description="The end of the example, in seconds.")] = None,
    count: CountOption = 10,
    true_rate: TrueRateOption = None,
    observation_name: ObservationOption = None,
) -> None:
    """List the clips or windows whose motion is most similar to an example."""
    segment = fgar.Segment(select_observation(example, observation_name), start=start, end=end)
    observations, diagnostics = VideoArguments(
        [*search_paths, *(extra_paths or ())], true_rate
    ).load_observations()
    with show_progress_bars() as progress:
        options = common_options.prepare_runtime(progress) | {"true_rate": true_rate}
        settings = model_options.build_model_settings(observations)
        rows = fgar.search(segment, observations, count, settings=settings, **options)
    diagnostics += (Diagnostic.error("unindexed_video", reason) for reason in rows.faults)
    print_report(
        JobReport(rows, [ReportTable.from_observation_rows(rows)], diagnostics), common_options.json
    )


def manage_cache(
    common_options: CommonOptions,
    clear: Annotated[
        bool, Option("--clear", description="Delete the cache. It is rebuilt on demand.")
    ] = False,
    limit: Annotated[
        str | None,
        Option(
            metavar="GB", description="Set the size limit. 'auto' is 25% of the free disk space."
        ),
    ] = None,
) -> None:
    """Show the cache's disk usage, set its size limit, or clear it."""
    from fgar.cache import eviction
    from fgar.cache.resources import Resources

    cache = Resources.from_directory(common_options.workspace).cache
    if limit is not None:
        eviction.set_size_limit(cache, _parse_limit_bytes(limit))
        eviction.evict_files(cache)
    video_count, byte_count = cache.measure_usage()
    contents, limit_bytes = eviction.measure_categories(cache), eviction.get_size_limit(cache)
    if clear:
        cache.clear()
    verb = "Cleared" if clear else "The cache holds"
    rows = [
        {"content": "appearance features" if name == "looks" else name, "MB": size / 1e6}
        for name, size in contents.items()
    ]
    report = JobReport(
        {"folder": cache.directory, "videos": video_count, "bytes": byte_count, "cleared": clear}
        | {"limit": limit_bytes, "contents": contents},
        [
            f"{verb} {byte_count / 1e6:,.1f} MB for {video_count} videos in {cache.directory}",
            None if clear else ReportTable(rows, ()),
            f"The size limit is {limit_bytes / 1e9:.3g} GB.",
        ],
    )
    print_report(report, common_options.json)


def _parse_limit_bytes(gigabytes: str) -> int | None:
    """Convert the value of `--limit` to bytes, or to None for "auto"."""
    if gigabytes.lower() == "auto":
        return None
    with suppress(ValueError):
        if 0 <= (value := float(gigabytes.lower().removesuffix("gb"))) <= 1e6:
            return int(value * 1e9)
    raise FgarError(f"--limit is '{gigabytes}'. Give a number of gigabytes, such as 20, or auto.")
