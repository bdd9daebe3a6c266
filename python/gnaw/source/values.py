"""Source for the tensors of a script."""

import math
import re
import weakref
from typing import Any

import torch

from gnaw import native
from gnaw.case import tensors
from gnaw.native import Json
from gnaw.source import state

_MOST_WRITTEN_OUT = 12
_PLACEHOLDER = re.compile(r"load\(#(\d+), (\([\d, ]*\)), (torch\.\w+)\)")


def number(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(number, value))}]"
    if isinstance(value, complex):
        return f"complex({number(value.real)}, {number(value.imag)})"
    return repr(value) if not isinstance(value, float) or math.isfinite(value) else f"float('{value}')"


def _shortest(value: Any, dtype: torch.dtype) -> Any:
    """The same number in this dtype, with as few digits as will do."""
    if isinstance(value, list):
        return [_shortest(item, dtype) for item in value]
    if not isinstance(value, float) or dtype == torch.float64 or not math.isfinite(value):
        return value
    shorter = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    return next((s for s in shorter if torch.tensor(s, device="cpu").to(dtype).item() == value), value)


def fills_storage(tensor: torch.Tensor) -> bool:
    return tensor.is_contiguous() and tensor.nbytes == tensor.untyped_storage().nbytes()


class Values:
    """The values of a script's tensors. Large ones are not copied, or kept alive: when the script is saved
    they get the values that they have then, or zeros if they are gone."""

    def __init__(self) -> None:
        self._held: list[Any] = []
        self.devices: set[str] = set()

    def source(self, tensor: torch.Tensor, alive_with: Any = None) -> str:
        """For a contiguous tensor with these values. It counts as gone once `alive_with` is."""
        plain = tensor.detach().as_subclass(torch.Tensor)
        usual = (torch.get_default_dtype(), torch.int64, torch.bool)
        if not plain.numel() or plain.is_meta:
            text = f"torch.zeros({tuple(plain.shape)}, dtype={plain.dtype})"
        elif plain.numel() <= _MOST_WRITTEN_OUT:
            text = f"torch.tensor({number(_shortest(plain.tolist(), plain.dtype))}"
            text += ")" if plain.dtype in usual else f", dtype={plain.dtype})"
        else:
            is_small = plain.nbytes <= native.GNAW_SMALL_STORAGE or alive_with is None
            whole = (plain.shape, plain.stride(), plain.storage_offset(), plain.dtype)
            self._held.append(plain.to("cpu", copy=True) if is_small else (weakref.ref(alive_with), whole))
            text = f"load(#{len(self._held) - 1}, {tuple(plain.shape)}, {plain.dtype})"
        if plain.is_cpu:
            return text
        self.devices.add(str(plain.device))
        return f"{text}.to({str(plain.device)!r})"

    def _now(self, held: Any) -> torch.Tensor | None:
        if isinstance(held, torch.Tensor):
            return held
        owner, (shape, stride, offset, dtype) = held[0](), held[1]
        value = {"dtype": tensors.dtype_name(dtype), "shape": shape, "stride": stride, "offset": offset}
        return None if owner is None else tensors.view_storage(owner.untyped_storage(), value)

    def save(self, text: str, store: str) -> tuple[str, list[Json]]:
        """The text with the hashes of its tensors, and those as the inputs of a case."""
        saved: dict[str, int] = {}

        def put(found: re.Match[str]) -> str:
            tensor = self._now(self._held[int(found[1])])
            if tensor is None:
                return f"torch.zeros({found[2]}, dtype={found[3]})"
            whole = tensor.cpu().resolve_conj().resolve_neg()
            whole = whole if fills_storage(whole) else whole.clone(memory_format=torch.contiguous_format)
            name = tensors.put(whole.untyped_storage(), store)
            saved[name] = whole.nbytes
            return f"load({name!r}, {found[2]}, {found[3]})"

        with state.plain_torch():
            text = _PLACEHOLDER.sub(put, text)
        values = [{"dtype": "uint8", "shape": [size], "data": name} for name, size in saved.items()]
        return text, [{"name": f"tensor{index}", "value": value} for index, value in enumerate(values)]
