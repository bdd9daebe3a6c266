"""Maps Inductor's buffers and nodes back to the ops of Dynamo's graph."""

from typing import Any

import torch


def source_nodes(thing: Any) -> list[torch.fx.Node]:
    """The fx nodes that a buffer, a scheduler's node or an fx node stands for."""
    if isinstance(thing, torch.fx.Node):
        return [thing]
    if not type(thing).__module__.startswith(("torch._inductor.ir", "torch._inductor.scheduler")):
        return []
    held = getattr(thing, "__dict__", {})
    parts = [*held.get("snodes", ()), held.get("node"), held.get("data"), *(held.get("origins") or ())]
    return [node for part in parts for node in source_nodes(part)]


def dynamo_name(node: torch.fx.Node) -> str:
    """The name, in Dynamo's graph, of the op that a node was traced from."""
    if "example_value" in node.meta and "val" not in node.meta:
        return node.name
    if sources := node.meta.get("from_node"):
        return sources[0].name
    return (node.meta.get("source_fn_stack") or [(node.name,)])[0][0]
