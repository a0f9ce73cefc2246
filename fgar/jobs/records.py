"""Serialise a background job's specifications as versioned JSON, and load them."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from cattrs.errors import CattrsError
from typer import TyperException

from fgar.core.errors import FgarError
from fgar.core.settings import Settings
from fgar.jobs.command_line import parse_arguments
from fgar.jobs.options import ComputeOptions, ModelOptions
from fgar.jobs.registry import SPEC_TYPES
from fgar.jobs.spec import JobSpec
from fgar.runtime.jobs import Job
from fgar.storage.schema import Attachments, from_tree, register_tagged_union, to_tree
from fgar.storage.workspace import Workspace

register_tagged_union(JobSpec, SPEC_TYPES)
register_tagged_union(ModelOptions | Settings, {"options": ModelOptions, "settings": Settings})


@dataclass(frozen=True)
class JobRecord:
    """The specifications and common options of a job, as stored at `Job.record_path`.

    The fields of each `JobSpec` are stored keys, so changing them requires a new `version`.
    Version 1, written by fgar 0.3.0, is a list of command lines.
    """

    specs: list[JobSpec]
    common_options: ComputeOptions
    version: Literal[2] = 2


def start_job(
    job_type: str, specs: Sequence[JobSpec], common_options: ComputeOptions, /, **page_context: str
) -> Job:
    """Run `specs` in order in a new process. All paths in `specs` must be absolute."""
    tree = to_tree(JobRecord(list(specs), common_options), JobRecord, Attachments())
    return Job.start(Workspace(common_options.workspace).jobs, job_type, tree, **page_context)


def load_record(job: Job) -> JobRecord:
    tree = json.loads(job.record_path.read_bytes())
    if isinstance(tree, list):
        return JobRecord(list(map(parse_command_line, tree)), ComputeOptions())
    return from_tree(tree, JobRecord, Attachments())


def load_specs(job: Job) -> list[JobSpec]:
    """Return the specifications of `job`, or [] if its record is corrupt or of a newer version."""
    with suppress(
        FgarError,
        OSError,
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        CattrsError,
        TyperException,
    ):
        return load_record(job).specs
    return []


def parse_command_line(command_line: Sequence[str]) -> JobSpec:
    """Parse the arguments of `fgar` into a specification, ignoring `--workspace=`."""
    name, *arguments = (
        argument for argument in command_line if not argument.startswith("--workspace=")
    )
    return parse_arguments(SPEC_TYPES[name], arguments)
