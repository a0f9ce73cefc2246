"""The entry point of a background job's process: runs its specifications and stores its state."""

import signal
import sys
import traceback
from pathlib import Path

from fgar.core.errors import FgarError
from fgar.jobs.records import load_record
from fgar.runtime.interrupts import handle_interrupt
from fgar.runtime.jobs import Job, JobReporter


def run_job(job: Job) -> None:
    # An app started with `&` ignores SIGINT. Its jobs inherit that, which would disable cancelling.
    signal.signal(signal.SIGINT, handle_interrupt)
    reporter = JobReporter(job)
    try:
        record = load_record(job)
        for spec in record.specs:
            report = spec.run(record.common_options, reporter.report_progress)
            sys.stderr.writelines(f"{diagnostic.message}\n" for diagnostic in report.diagnostics)
        reporter.record_outcome("done", result=report.value)
    except KeyboardInterrupt:
        reporter.record_outcome("cancelled")
    except FgarError as error:
        reporter.record_outcome("failed", message=str(error))
    except Exception as error:  # noqa: BLE001
        traceback.print_exc()
        reporter.record_outcome("failed", message=f"{error!r}. The traceback is in {job.log_path}.")


if __name__ == "__main__":
    run_job(Job(Path(sys.argv[1])))
