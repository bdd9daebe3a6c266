"""StableHLO as a portable artifact and as HLO, and running it on XLA's CPU compiler."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from gnaw.mlir import Shapes, parse, refine, require

# The oldest version of StableHLO that has every op that libgnaw writes, so that the most readers accept it.
VERSION = "1.4.0"


def serialize(text: str) -> bytes:
    """A portable artifact."""
    module = parse(text)
    from jaxlib.mlir.dialects import stablehlo

    return stablehlo.serialize_portable_artifact(module, VERSION)


def to_hlo(text: str, shapes: Shapes) -> bytes:
    """A serialised HloModuleProto."""
    refined = refine(text, shapes)
    from jaxlib import _jax

    return _jax.mlir.mlir_module_to_xla_computation(refined).as_serialized_hlo_module_proto()


@functools.cache
def _client() -> Any:
    from jaxlib import xla_client

    return xla_client.make_cpu_client(asynchronous=False)


def _packed(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().cpu().resolve_conj().resolve_neg().contiguous().view(-1).view(tensor.shape)


def shapes_of(tensors: Sequence[torch.Tensor]) -> Shapes:
    return tuple(tuple(tensor.shape) for tensor in tensors)


class Executable:
    """Compiles once for each set of sizes that it is called with. What XLA raises passes through."""

    def __init__(self, text: str | bytes) -> None:
        self._text = text
        self._compiled: dict[Shapes, Any] = {}

    def __call__(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        require()
        from jaxlib import _jax

        shapes, device = shapes_of(inputs), _client().local_devices()[0]
        if shapes not in self._compiled:
            self._compiled[shapes] = _client().compile_and_load(refine(self._text, shapes), [device])
        buffers = [
            _jax.dlpack_managed_tensor_to_buffer(_packed(tensor).__dlpack__(), device, None)
            for tensor in inputs
        ]
        results = self._compiled[shapes].execute_sharded(buffers).disassemble_into_single_device_arrays()
        return [
            torch.from_dlpack(_jax.buffer_to_dlpack_managed_tensor(result.block_until_ready()))
            for (result,) in results
        ]
