"""The names of torch_xla.stablehlo, so that code written for it needs only another import."""

import os
from typing import Any

import torch

from gnaw.export import programs
from gnaw.export.bundle import StableHLOExportOptions
from gnaw.export.bundle import StableHloProgram as StableHLOGraphModule
from gnaw.export.marks import StableHLOCompositeBuilder
from gnaw.export.programs import save_as_stablehlo

__all__ = [
    "StableHLOCompositeBuilder",
    "StableHLOExportOptions",
    "StableHLOGraphModule",
    "exported_program_to_stablehlo",
    "save_as_stablehlo",
    "save_torch_model_as_stablehlo",
]


def exported_program_to_stablehlo(
    exported_model: torch.export.ExportedProgram, options: StableHLOExportOptions | None = None, **more: Any
) -> StableHLOGraphModule:
    return programs.exported_program_to_stablehlo(exported_model, options, **more)


def save_torch_model_as_stablehlo(
    torchmodel: torch.nn.Module,
    args: tuple[Any, ...],
    path: str | os.PathLike[str],
    options: StableHLOExportOptions | None = None,
    **more: Any,
) -> None:
    programs.save_torch_model_as_stablehlo(torchmodel, args, path, options, **more)
