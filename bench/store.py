"""How fast the store takes tensors, beside PyTorch's content store and a plain write of the same bytes."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable

import torch
from gnaw.case import tensors
from torch.utils._content_store import ContentStoreWriter

Writer = Callable[[str, list[torch.UntypedStorage]], None]
ROUNDS = 3


def plain(folder: str, storages: list[torch.UntypedStorage]) -> None:
    for number, storage in enumerate(storages):
        torch.empty(0, dtype=torch.uint8).set_(storage).numpy().tofile(os.path.join(folder, str(number)))


def gnaw_store(folder: str, storages: list[torch.UntypedStorage]) -> None:
    for storage in storages:
        tensors.put(storage, folder)


def content_store(stable_hash: bool) -> Writer:
    def write(folder: str, storages: list[torch.UntypedStorage]) -> None:
        writer = ContentStoreWriter(folder, stable_hash)
        for storage in storages:
            writer.write_storage(storage)

    return write


WRITERS = {
    "gnaw": gnaw_store,
    "Plain write": plain,
    "PyTorch, default": content_store(stable_hash=False),
    "PyTorch, SHA-1": content_store(stable_hash=True),
}


def seconds(write: Writer, storages: list[torch.UntypedStorage]) -> float:
    with tempfile.TemporaryDirectory(dir=".") as folder:
        os.sync()
        start = time.perf_counter()
        write(folder, storages)
        return time.perf_counter() - start


def main() -> None:
    torch.manual_seed(0)
    columns = " | ".join(f"{name} (MB/s)" for name in WRITERS)
    print(f"| Tensors | {columns} | gnaw over PyTorch's default | gnaw over plain |")
    print("|---" * (len(WRITERS) + 3) + "|")
    for count, mebibytes in ((8, 64), (256, 1)):
        storages = [torch.randn(mebibytes << 18).untyped_storage() for _ in range(count)]
        speeds = []
        for write in WRITERS.values():
            seconds(write, storages[:1])  # PyTorch compiles its hash function here
            taken = statistics.median(seconds(write, storages) for _ in range(ROUNDS))
            speeds.append((count * mebibytes << 20) / taken / 1e6)
        own, disk, peer, _ = speeds
        cells = " | ".join(f"{speed:.0f}" for speed in speeds)
        print(f"| {count} of {mebibytes} MiB | {cells} | {own / peer:.1f} | {own / disk:.2f} |")


if __name__ == "__main__":
    main()
