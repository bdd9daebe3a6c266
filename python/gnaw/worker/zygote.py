"""The parent. It must start no thread and touch no GPU, since neither survives a fork."""

import gc
import json
import os
import pkgutil
import sys
import threading
import warnings
from collections.abc import Callable

import torch

from gnaw.case import Case, settings
from gnaw.errors import GnawError, private_api
from gnaw.internals import cuda, gpu, inductor
from gnaw.internals.canaries import Canaries
from gnaw.internals.kernels import Kernels
from gnaw.native import Json
from gnaw.run import forking
from gnaw.run.job_dir import JobDir
from gnaw.worker import gpus, source  # noqa: F401 (so that no child has to import it)
from gnaw.worker.jobs import Job
from gnaw.worker.preload import Preloader

_RESTARTED = "_GNAW_CHILDREN"  # the variable in which the parent hands its children on when it starts again


def _tame_tqdm() -> None:
    """fx makes a hidden progress bar if tqdm is installed. It would start a thread, and make a lock that all
    children share, so that one which is killed while it holds the lock would block the rest."""
    if tqdm := sys.modules.get("tqdm"):
        tqdm.tqdm.monitor_interval = 0
        tqdm.tqdm.set_lock(threading.RLock())


def _in_background(build: Callable[[], None]) -> None:
    gc.freeze()  # or else a collection would write to all the pages that the fork shares
    if os.fork() == 0:
        try:
            os.close(forking.CHANNEL)
            build()
        finally:
            os._exit(0)


class Zygote:
    def __init__(self) -> None:
        self.threads = torch.get_num_threads()
        torch.set_num_threads(1)
        self.guard = cuda.Guard()
        inductor.prepare()
        inductor.prepare_for_queries()
        _tame_tqdm()
        self.preloader = Preloader()
        self.kernels, self.canaries = Kernels(), Canaries()

    def warm_up(self, backend: str, for_gpus: bool) -> None:
        """Pays once for what the first compile in a process loads, probes and builds."""
        # Inductor's passes register their patterns for the device that they first see, for good.
        stops_early = backend == "inductor" and for_gpus and self.guard.count > 0
        with self.guard.hiding_gpus(forget=for_gpus):
            if backend == "stablehlo":
                pkgutil.resolve_name("gnaw.backends.xla:warm_up")()
            elif backend == "export":
                torch.export.export(torch.nn.ReLU(), (torch.ones(2),)).module()
            else:
                self._compile_once("aot_eager" if stops_early else backend)
        if stops_early:
            inductor.load_for_gpus()
        gc.collect()
        gc.freeze()

    def _compile_once(self, backend: str) -> None:
        self.kernels.skipped = True
        # Autograd would start a thread for each GPU.
        with_backward = torch.accelerator.current_accelerator() is None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            square = torch.ones(4, 4, requires_grad=with_backward)
            result = torch.compile(lambda x: torch.sum((x @ x).softmax(-1)), backend=backend)(square)
            if with_backward:
                result.backward()
        self.kernels.skipped = False
        torch.compiler.reset()

    def obey(self, order: Json) -> None:
        if backend := order.get("warm") or order.get("warm_for_gpus"):
            self.warm_up(backend, "warm_for_gpus" in order)
        elif order.get("headers") == "now":
            inductor.build_headers()
        else:
            _in_background(inductor.build_headers if "headers" in order else inductor.build_probes)

    def _work(self, job_dir: JobDir, request: Json) -> None:
        case = Case(request["case"], request["store"], request.get("offload", False))
        self.guard.lift()
        try:
            with private_api():
                gpus.choose(request.get("gpus", {}), self.guard.count)
                settings.apply_to_process(case, self.threads)
                job = Job(case, request, job_dir, self.kernels, self.canaries, self.preloader)
                answer = {"result": pkgutil.resolve_name(request["function"])(job)}
        except GnawError as error:
            answer = error.as_answer()
        fault = gpu.fault()
        if fault and not {"gpu_fault", "invalid"} & answer.get("result", {}).keys():
            answer = {"result": {"invalid": fault, "eager": True}}
        job_dir.write("answer.json", answer)
        if not fault:
            gc.collect()  # freeing what the compiled code allocated is where a corrupt heap shows

    def start(self, folder: str) -> int:
        self.preloader.load()
        _tame_tqdm()
        return forking.fork(self._work, folder)


def main() -> None:
    os.setpgid(0, 0)  # Ctrl-C is for gnaw to act on
    zygote = Zygote()
    inherited = os.environ.pop(_RESTARTED, "{}")
    folders = {int(pid): folder for pid, folder in json.loads(inherited).items()}

    def obey(order: Json) -> None:
        zygote.obey(order)
        if zygote.guard.count and cuda.is_driver_initialised():
            print("warming up has initialised CUDA, so the queries start cold", flush=True)
            os.execve(sys.executable, sys.orig_argv, os.environ | {_RESTARTED: json.dumps(folders)})

    forking.serve(zygote.start, obey, folders)


def share() -> None:
    """Warms up once for all the reductions of a triage. Each gets a fork of this, for its jobs on the CPU."""
    os.setpgid(0, 0)
    zygote = Zygote()
    zygote.warm_up("inductor", for_gpus=False)
    inductor.build_headers()

    def serve(folders: dict[int, str]) -> None:
        zygote.preloader = Preloader()
        forking.serve(zygote.start, zygote.obey, folders)

    forking.share(serve)
