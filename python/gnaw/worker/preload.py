"""Importing in the warm parent the libraries that its children keep importing, which saves seconds."""

import contextlib
import importlib
import os
import sys
import threading

import torch

from gnaw.source import owners, state


class Preloader:
    def __init__(self) -> None:
        self._read, self._write = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._known = set(sys.modules)

    def suggest(self) -> None:
        """In a child: names the libraries that it has imported, if they have left a fork safe."""
        new = [
            name
            for name, module in list(sys.modules.items())
            if name not in self._known and owners.of_globals(state.own_dict(module)) == "library"
        ]
        if new and threading.active_count() == 1 and not torch.cuda.is_initialized():
            with contextlib.suppress(BlockingIOError):
                os.write(self._write, f"{' '.join(new)} ".encode())

    def load(self) -> None:
        """In the parent. What cannot be imported is left for a query to report."""
        with contextlib.suppress(BlockingIOError):
            for name in os.read(self._read, 1 << 20).decode().split():
                with contextlib.suppress(Exception):
                    importlib.import_module(name)
        self._known = set(sys.modules)
