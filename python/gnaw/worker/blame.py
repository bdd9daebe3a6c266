"""Blame for a case, as a job of a worker; src/session/blame.c reads the trace that it leaves."""

import os
import shlex

from gnaw import native
from gnaw.case import settings
from gnaw.native import Json
from gnaw.run.findings import Found
from gnaw.run.harness import Harness
from gnaw.run.trial import Trial
from gnaw.trace import blame
from gnaw.worker.jobs import Job


def trace_case(job: Job) -> Json:
    os.environ["GNAW_TRACE"] = shlex.join(["--names", "--blame", "--output", job.request["folder"]])
    os.environ["GNAW_TAP"] = native.PATH
    blame.install(job.request["rules"]["tolerance"])
    case, trial = job.case, Trial(job.dir, job.canaries, job.request["rules"])
    try:
        with settings.compiler_config(case.settings):
            harness = Harness(case, job.dir, trial.rules)
            trial.guarded("run", harness.run, harness.compiled)
    except Found as found:
        return found.finding
    return {}
