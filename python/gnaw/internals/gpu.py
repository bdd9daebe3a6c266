"""What any process needs to know of its GPUs. Nothing here initialises CUDA."""

import torch

from gnaw import internals, native


def is_capturing() -> bool:
    """Whether a CUDA graph is being captured. Synchronising or copying to the host would break that."""
    return torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()


def in_use() -> list[int]:
    if not torch.cuda.is_initialized():
        return []
    has_context = internals.find("torch._C:_cuda_hasPrimaryContext")
    return [index for index in range(torch.cuda.device_count()) if has_context(index)]


def synchronize() -> None:
    """Raises any pending CUDA error. It waits only for the current streams: a collective on another stream
    may be waiting for a rank that is waiting for this one."""
    for index in () if is_capturing() else in_use():
        torch.cuda.current_stream(index).synchronize()


def fault() -> str | None:
    """The error of a kernel that has faulted. From then on this process cannot use the GPU."""
    try:
        synchronize()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None


def is_out_of_memory(error: BaseException | str) -> bool:
    """Whether memory ran out, on a GPU or on the host."""
    message = error if isinstance(error, str) else f"{type(error).__name__}: {error}"
    return native.gnaw_is_out_of_memory(message.replace("\0", " ").encode(errors="replace"))


def free_bytes(index: int) -> int:
    """Free GPU memory, including what torch's caching allocator has reserved but is not using."""
    cached = torch.cuda.memory_reserved(index) - torch.cuda.memory_allocated(index)
    return torch.cuda.mem_get_info(index)[0] + cached
