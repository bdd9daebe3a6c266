"""The jobs that a reduction needs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gnaw import internals
from gnaw.case import Case
from gnaw.errors import GnawError
from gnaw.internals import dynamo
from gnaw.internals.canaries import Canaries
from gnaw.internals.kernels import Kernels
from gnaw.native import Json
from gnaw.run import harness, record
from gnaw.run.findings import Found, describe_failure, invalid
from gnaw.run.job_dir import JobDir
from gnaw.run.trial import Trial
from gnaw.worker.preload import Preloader

_LABEL = re.compile(r"# (\w+)$", re.MULTILINE)


@dataclass
class Job:
    case: Case  # its settings for the whole process are in force
    request: Json
    dir: JobDir
    kernels: Kernels
    canaries: Canaries
    preloader: Preloader


def query(job: Job) -> Json:
    """With "shallow", only whether the case compiles is of interest."""
    shallow = job.kernels.skipped = job.request.get("shallow", False)
    job.kernels.batched = job.request.get("may_batch", False)

    def compile(request: dynamo.CompileRequest) -> Callable[..., Any]:
        if job.dir.phase != "run":  # some ops use torch.compile even in eager mode
            return request.compile()
        labels = {
            node.name: label[1]
            for node in request.module.graph.nodes
            if (label := _LABEL.search(node.meta.get("stack_trace") or ""))
        }
        job.dir.write("names.json", labels)
        try:
            with job.dir.during("compile"):
                compiled = request.compile()
        except Exception as error:
            if dynamo.asks_to_restart(error) or isinstance(error, GnawError):
                raise
            raise Found(describe_failure(error, True)) from None
        if shallow and not job.case.settings.get("backward"):
            raise Found({})
        return compiled

    def build_package(build: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if shallow:
            raise Found({})
        return build(*args, **kwargs)

    dynamo.intercept(compile)
    internals.wrap("torch._inductor.codecache:AotCodeCompiler.compile", build_package)
    rules = job.request["rules"]
    return Trial(job.dir, job.canaries, rules).query(harness.Harness(job.case, job.dir, rules))


def record_values(job: Job) -> Json:
    request, deferred = job.request, harness.print_parts(job.case)["loaded"] if job.case.offload else ()
    try:
        return record.record(job.case, request.get("wanted"), request["budget"], deferred)
    except Exception as error:
        return invalid(error)


def verify_backend(job: Job) -> Json:
    if harness.print_parts(job.case)["compiled"]:
        harness.verify_backend(job.case.settings.get("backend", "inductor"))
    return {}


def export_case(job: Job) -> Json:
    from gnaw.export.files import export

    try:
        export(job.request["export"])
    except GnawError as error:
        return {"invalid": str(error)}
    return {}
