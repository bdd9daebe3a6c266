"""A case in core ATen ops."""

import torch
from torch.fx.experimental.proxy_tensor import make_fx

from gnaw.case import retrace, settings
from gnaw.case.from_fx import Converter
from gnaw.native import Json
from gnaw.run.findings import invalid
from gnaw.worker.jobs import Job


def decompose(job: Job) -> Json:
    case = job.case
    try:
        module = retrace.CaseModule(case)
        table = torch.export.default_decompositions().materialize()
        with settings.modes(case.settings), torch.fx.traceback.preserve_node_meta():
            traced = make_fx(module, table, tracing_mode="fake", _allow_non_fake_inputs=True)(
                *module.examples
            )
        plain = {key: setting for key, setting in case.settings.items() if key != "autocast"}
        return Converter(traced).case(retrace.CaseModule(case).examples, case.store, plain)
    except Exception as error:
        return invalid(error)
