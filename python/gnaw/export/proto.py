"""HloModuleProto as text and as JSON."""

import functools
import importlib.resources
import mmap
import re
from typing import Any

from gnaw import mlir

_SCHEMAS = (b"xla/xla_data.proto", b"xla/service/metrics.proto", b"xla/service/hlo.proto")


@functools.cache
def _module_class() -> Any:
    """jaxlib has no Python classes for its messages, but protoc left their descriptors in its library."""
    mlir.require("google.protobuf")
    from google.protobuf import any_pb2, descriptor_pool, duration_pb2, message_factory, timestamp_pb2

    pool = descriptor_pool.DescriptorPool()
    for standard in (any_pb2, duration_pb2, timestamp_pb2):
        pool.AddSerializedFile(standard.DESCRIPTOR.serialized_pb)
    library = importlib.resources.files("jaxlib") / "libjax_common.so"
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
        for name in _SCHEMAS:
            # A descriptor starts with its name and its package, and ends with its syntax.
            start = re.escape(b"\n%c%s\x12\x03xla" % (len(name), name))
            pool.AddSerializedFile(next(re.finditer(start + b".*?b\x06proto3", contents, re.DOTALL))[0])
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("xla.HloModuleProto"))


def _with_source_lines(serialised: bytes) -> Any:
    """XLA gives an op either stack frames or a file and a line. Readers look for both."""
    module = _module_class().FromString(serialised)
    index = module.stack_frame_index
    for computation in module.computations:
        for op in computation.instructions:
            frame_id = op.metadata.stack_frame_id
            while frame_id:
                frame = index.stack_frames[frame_id - 1]
                place = index.file_locations[frame.file_location_id - 1]
                file = index.file_names[place.file_name_id - 1]
                in_torch = "-packages/torch/" in file
                if not (in_torch and op.metadata.source_file):
                    op.metadata.source_file, op.metadata.source_line = file, place.line
                frame_id = frame.parent_frame_id if in_torch else 0
    return module


def as_json(serialised: bytes) -> str:
    module = _with_source_lines(serialised)
    from google.protobuf import json_format

    return json_format.MessageToJson(module) + "\n"


def as_text(serialised: bytes) -> str:
    from jaxlib import _hlo

    module = _hlo.HloModule.from_serialized_hlo_module_proto(
        _with_source_lines(serialised).SerializeToString()
    )
    options = _hlo.HloPrintOptions()
    options.print_large_constants = True
    return module.to_string(options)
