"""Other forms of a module's graph: without its calls, and in float64."""

import itertools
from collections.abc import Iterator
from typing import Any

from gnaw.native import Json

_WIDE = {"complex64": "complex128", "float32": "float64", "float16": "float64", "bfloat16": "float64"}
# These depend on the bits of their types.
_KEEP_TYPES = ("constant", "bitcast_convert", "custom_call", "rng_bit_generator")


def _replaced(arg: Any, stand_ins: Json) -> Any:
    if isinstance(arg, list):
        return [_replaced(item, stand_ins) for item in arg]
    return stand_ins.get(arg.get("node", ""), arg) if isinstance(arg, dict) else arg


def _inline(graph: Json, stand_ins: Json, into: Json) -> list[Any]:
    """Appends the graph's ops, and gives its outputs. A call stands for the list of its results."""
    for op in graph["ops"]:
        args = _replaced(op.get("args", []), stand_ins)
        bodies = {arg["graph"]: graph["subgraphs"][arg["graph"]] for arg in args[:-2]}
        if op["target"] == "func.call" and bodies:
            (body,) = bodies.values()
            given = {node["name"]: arg for node, arg in zip(body["inputs"], args[-2], strict=True)}
            results = _inline(body, given, into)
            stand_ins[op["name"]] = results if "items" in op["value"] else results[0]
        elif op["target"] == "operator.getitem" and isinstance(args[0], list):
            stand_ins[op["name"]] = args[0][args[1]]
        else:
            into["ops"].append(op | {"args": args})
            into["subgraphs"] |= {name: without_calls(body) for name, body in bodies.items()}
    return _replaced(graph["outputs"], stand_ins)


def without_calls(graph: Json) -> Json:
    """No two nodes or subgraphs of a module that gnaw has read have the same name."""
    flat: Json = graph | {"ops": [], "subgraphs": {}}
    flat["outputs"] = _inline(graph, {}, flat)
    return flat


def wide_value(value: Json) -> Json:
    if "items" in value:
        return {"items": [wide_value(item) for item in value["items"]]}
    if "dtype" not in value:
        return value
    shape = {key: value[key] for key in ("shape", "sym") if key in value}
    return {"dtype": _WIDE.get(value["dtype"], value["dtype"])} | shape


def widened(graph: Json, numbers: Iterator[int] | None = None) -> Json:
    numbers, ops = numbers or itertools.count(), []
    values = {node["name"]: node["value"] for node in (*graph["inputs"], *graph["ops"])}
    narrow: set[str] = set()  # the ops of several results that keep their types

    def convert(arg: Json, value: Json, name: str = "") -> Json:
        name = name or f"converted_{next(numbers)}"
        ops.append({"name": name, "target": "stablehlo.convert", "args": [[arg], []], "value": value})
        return {"node": name}

    def own_type(arg: Json) -> Json:
        value = values[arg["node"]]
        return (
            convert(arg, wide_value(value) | {"dtype": value["dtype"]})
            if value.get("dtype") in _WIDE
            else arg
        )

    for op in graph["ops"]:
        is_picked = op["target"] == "operator.getitem" and op["args"][0]["node"] in narrow
        if not is_picked and op["target"].rpartition(".")[2] not in _KEEP_TYPES:
            ops.append(op | {"value": wide_value(op["value"])})
            continue
        args = op.get("args", [[], []])
        kept = op if is_picked else op | {"args": [*args[:-2], list(map(own_type, args[-2])), args[-1]]}
        narrow.add(op["name"])
        if op["value"].get("dtype") in _WIDE:
            ops.append(kept | {"name": f"{op['name']}_narrow"})
            convert({"node": ops[-1]["name"]}, wide_value(op["value"]), op["name"])
        else:
            ops.append(kept)
    return graph | {
        "inputs": [
            node
            | {
                "value": wide_value(node["value"]) | {"fill": 0}
                if "dtype" in node["value"]
                else node["value"]
            }
            for node in graph["inputs"]
        ],
        "ops": ops,
        "subgraphs": {name: widened(body, numbers) for name, body in graph.get("subgraphs", {}).items()},
    }
