"""Blame for a case, as a job of a worker; src/session/blame.c reads the trace that it leaves."""

import os
import shlex

from gnaw import backends, lib, settings
from gnaw.backends import printed
from gnaw.judge import observe
from gnaw.judge.trial import Found, Trial
from gnaw.lib import Json
from gnaw.trace import blame
from gnaw.worker.jobs import Job


def trace_case(job: Job) -> Json:
    os.environ["GNAW_TRACE"] = shlex.join(["--names", "--blame", "--output", job.request["folder"]])
    os.environ["GNAW_TAP"] = lib.PATH
    blame.install(job.request["rules"]["tolerance"])
    case, trial = job.case, Trial(job.scene, job.canaries, job.request["rules"])
    try:
        with settings.compiler_config(case.settings):
            compiled = trial.guarded("compile", backends.build, case)
            inputs = observe.load(case, printed.loaded_inputs(case))
            trial.guarded("run", observe.observe, case, compiled, inputs, job.scene.folder)
    except Found as found:
        return found.finding
    return {}
