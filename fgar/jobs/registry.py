"""The `JobSpec` subclass of each command, by command name, in the order of `fgar --help`."""

from fgar.jobs import data, inference, tables, training
from fgar.jobs.spec import JobSpec

SPEC_TYPES: dict[str, type[JobSpec]] = {
    spec_type.get_command_name(): spec_type
    for spec_type in (
        data.DemoSpec,
        data.InspectSpec,
        data.ExtractSpec,
        training.SuggestSpec,
        training.EvaluateSpec,
        training.CurveSpec,
        training.SweepSpec,
        training.TrainSpec,
        training.ScoreSpec,
        training.TransferSpec,
        inference.TrackSpec,
        inference.PredictSpec,
        inference.SegmentSpec,
        inference.RenderSpec,
        tables.SummariseSpec,
        tables.AgreeSpec,
    )
}
