"""A `JobSpec`, its stored record and its command line are equivalent."""

import json
from dataclasses import MISSING, fields, replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fgar
from fgar import Crop, Settings
from fgar.datasets.options import ReadOptions
from fgar.jobs.inference import BoutOptions, PredictSpec, SegmentSpec
from fgar.jobs.options import (
    ComputeOptions,
    ExtractionOptions,
    ModelOptions,
    VideoArguments,
    resolve_settings,
)
from fgar.jobs.records import JobRecord, load_record, load_specs, parse_command_line
from fgar.jobs.registry import SPEC_TYPES
from fgar.jobs.training import EvaluateSpec, SweepSpec, TrainSpec
from fgar.runtime.jobs import Job
from fgar.runtime.progress import discard_progress
from fgar.storage.schema import Attachments, to_tree
from tests.support import extract_archive, run_command

PATHS = st.sampled_from(["a b.csv", "--x=1", "切る's", "caf\udce9"]).map(Path.cwd().joinpath)
TEXTS = st.sampled_from(["a", "two words", "x=y", "--json", "'"])
RATES = st.none() | st.floats(1, 240)
FIELD_VALUES = {
    **dict.fromkeys(["data", "model", "video", "output", "directory", "table", "first"], PATHS),
    **dict.fromkeys(["background", "labels", "corrections", "report", "second"], PATHS),
    **dict.fromkeys(["timeline", "clips", "finished", "wide", "track"], st.booleans()),
    **dict.fromkeys(["by", "rater"], st.lists(TEXTS, min_size=1, max_size=2)),
    **dict.fromkeys(["seconds", "bin_seconds", "true_rate"], RATES),
    "observation_name": TEXTS,
    "count": st.integers(1, 99),
    "draw": st.sampled_from(["nothing", "evidence"]),
    "videos": st.builds(VideoArguments, st.lists(PATHS, min_size=1, max_size=3), RATES),
    "bout_options": st.builds(BoutOptions, st.floats(0, 1), st.floats(0, 9)),
    "extraction_options": st.sampled_from(
        [ExtractionOptions(size=64, assignments=["flow=farneback"])]
    ),
    "read_options": st.builds(
        ReadOptions,
        pattern=st.none() | TEXTS,
        camera=st.sampled_from([None, "1"]),
        merge=st.lists(TEXTS, max_size=2).map(tuple),
        observations=st.none() | PATHS,
        true_rate=RATES,
        no_action=st.booleans(),
    ),
    "settings": st.just(ModelOptions(preset="fast", mixtures="8", seed=2))
    | st.builds(
        Settings.of,
        st.sampled_from(["default", "fast", "paper"]),
        mixtures=st.sampled_from([8, 64]),
        rank=st.sampled_from([5, 1000]),
        cost=st.floats(0.01, 100),
        crop=st.sampled_from([None, Crop(1, 2, 30, 40, 333, 222)]),
    ),
}


def build_specs(spec_type):
    strategies = {field: FIELD_VALUES[field.name] for field in fields(spec_type)}
    values = st.fixed_dictionaries(
        {
            field.name: strategy
            for field, strategy in strategies.items()
            if field.default is field.default_factory is MISSING
        },
        optional={
            field.name: strategy
            for field, strategy in strategies.items()
            if not field.default is field.default_factory is MISSING
        },
    )
    return values.map(lambda arguments: spec_type(**arguments))


def write_record(directory, tree):
    (job := Job(directory)).record_path.write_text(json.dumps(tree))
    return job


@pytest.mark.parametrize("spec_type", SPEC_TYPES.values())
@given(data=st.data())
def test_spec_round_trips_through_its_command_line_and_its_record(
    tmp_path_factory, spec_type, data
):
    spec = data.draw(build_specs(spec_type))
    parsed = parse_command_line(spec.to_command_line())
    if isinstance(getattr(spec, "settings", None), Settings):
        # A study would parse these options as lists of values to compare, and `spec` has none.
        assert not any(getattr(parsed.settings, name) for name in getattr(spec, "list_options", ()))
        parsed = replace(parsed, settings=resolve_settings(parsed.settings, []))
    assert parsed == spec
    record = JobRecord([spec], ComputeOptions(Path.cwd(), jobs=2))
    tree = to_tree(record, JobRecord, Attachments())
    assert load_record(write_record(tmp_path_factory.getbasetemp(), tree)) == record


def test_command_line_does_not_inherit_settings_from_the_background_model(model_file):
    settings = replace(
        fgar.Recognizer.load(model_file).settings, descriptors=None, preset="default"
    )
    spec = EvaluateSpec(data=Path("labels.csv"), settings=settings, background=model_file)
    parsed = parse_command_line(spec.to_command_line())
    assert resolve_settings(parsed.settings, [], model_file) == settings


def test_spec_and_its_command_line_write_the_same_table(
    model_file, held_out_segments, shared_workspace, tmp_path
):
    videos = VideoArguments([held_out_segments[0].video])
    spec = PredictSpec(model=model_file, videos=videos, output=tmp_path / "out.csv")
    report = spec.run(ComputeOptions(shared_workspace), discard_progress)
    content = spec.output.read_bytes()
    spec.output.write_text("edited")
    result = run_command(*spec.to_command_line(ComputeOptions(shared_workspace, json=True)))
    assert json.loads(result.stdout) == json.loads(json.dumps(report.value, default=str))
    assert spec.output.read_bytes() == content
    assert "out.csv.1.bak" in result.stderr
    spec.output.rename(labels := tmp_path / "labels.csv").write_text("video,label\na.mp4,mine")
    with pytest.raises(fgar.FgarError, match="holds the labels"):
        replace(spec, output=labels).run(ComputeOptions(shared_workspace), discard_progress)


def test_load_specs_reads_a_record_of_release_0_3(tmp_path):
    commands = [
        "train /l/labels.csv --preset=fast --output=/w/m.fgar --workspace=/w",
        "segment /w/m.fgar --output=/w/t.csv /a.mp4 /b.mp4 --true-rate=5.0 --shortest-bout=2",
    ]
    model, videos = Path("/w/m.fgar"), VideoArguments([Path("/a.mp4"), Path("/b.mp4")], 5)
    assert load_specs(write_record(tmp_path, [command.split() for command in commands])) == [
        TrainSpec(data=Path("/l/labels.csv"), settings=ModelOptions(preset="fast"), output=model),
        SegmentSpec(
            model=model, videos=videos, output=Path("/w/t.csv"), bout_options=BoutOptions(0, 2)
        ),
    ]


@pytest.mark.parametrize(
    "tree",
    [
        None,
        [[]],
        [["evaluate"]],
        [["unknown"]],
        [["evaluate", "a", "--videos=/absent"]],
        {"specs": [{"unknown": {}}], "common_options": {}, "version": 2},
        to_tree(JobRecord([SweepSpec(data=Path())], ComputeOptions()), JobRecord, Attachments())
        | {"version": 3},
    ],
)
def test_load_specs_is_empty_for_an_unreadable_record(tmp_path, tree):
    assert load_specs(write_record(tmp_path, tree)) == []


@pytest.mark.parametrize("archive", ["2/workspace", "2/more", "3/workspace", "3/more"])
def test_from_results_restores_the_read_options_of_a_stored_run(tmp_path, archive):
    workspace = extract_archive(Path(__file__).parents[1] / f"formats/{archive}.tar.xz", tmp_path)
    paths = list(workspace.glob("runs/*/results.fgar"))
    assert paths
    for path in paths:
        results = fgar.Run(path.parent).results
        if "--videos=/lab/videos" in results.read_flags:
            with pytest.raises(fgar.FgarError, match="/lab/videos, which is not a directory"):
                SweepSpec.from_results(results)
        else:
            assert SweepSpec.from_results(results).read_options.to_arguments() == results.read_flags
