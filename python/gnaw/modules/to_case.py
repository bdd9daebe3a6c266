"""A module of MLIR as the JSON of a case; src/print/module.c is the way back."""

import functools
import itertools
import json
import re
from typing import Any

from jaxlib.mlir import ir

from gnaw import mlir, native
from gnaw.errors import GnawError
from gnaw.native import Json

_CALLEES = {"func.call": "callee", "stablehlo.composite": "decomposition", "mhlo.composite": "decomposition"}
_MOST_NODES, _DEEPEST = 2_000_000, 32
EXAMPLE_SIZE = 4  # for a `?`, unless an input tells more


@functools.cache
def value_of(kind: Any) -> Json:
    dtype = (
        isinstance(kind, ir.RankedTensorType)
        and not kind.encoding
        and native.gnaw_dtype_of_mlir(str(kind.element_type))
    )
    if not dtype:
        return {"type": str(kind)}
    symbols = ["n" if kind.is_dynamic_size(size) else None for size in kind.shape]
    value = {
        "dtype": dtype,
        "shape": [EXAMPLE_SIZE if symbol else size for size, symbol in zip(kind.shape, symbols, strict=True)],
    }
    return value | {"sym": symbols} if any(symbols) else value


def _stack_of(location: Any, function: str | None = None) -> list[Json]:
    """From the outermost frame in."""
    if isinstance(location, ir.FileLineColLoc):
        return [
            {"file": location.filename, "line": location.start_line}
            | ({"function": function} if function else {})
        ]
    if isinstance(location, ir.NameLoc):
        return _stack_of(location.child_loc, location.name_str)
    if isinstance(location, ir.CallSiteLoc):
        return _stack_of(location.caller) + _stack_of(location.callee)
    return (
        _stack_of(location.locations[0]) if isinstance(location, ir.FusedLoc) and location.locations else []
    )


def _origin_of(location: Any) -> Json:
    # The outer name of two is the op's type.
    if isinstance(location, ir.NameLoc) and location.name_str.endswith(":"):
        location = location.child_loc
    if isinstance(location, ir.NameLoc):
        return {"name": location.name_str, "stack": _stack_of(location.child_loc)}
    return {"stack": stack} if (stack := _stack_of(location)) else {}


def _text_of(attributes: Json) -> str:
    return str(ir.DictAttr.get(attributes))[1:-1]


def _symbols_in(text: str) -> list[str]:
    return [quoted or bare for quoted, bare in re.findall(r'@(?:"([^"]*)"|([\w.$]+))', text)]


class _Converter:
    def __init__(self, module: Any) -> None:
        self.functions = mlir.functions_of(module)
        self.numbers = itertools.count()
        self.origins: dict[str, int] = {}
        self.mentioned: list[str] = []  # the symbols in attributes
        self.depth = 0

    def name(self, stem: str) -> str:
        if (number := next(self.numbers)) > _MOST_NODES:
            raise GnawError(f"with its calls inlined, the module is over the limit of {_MOST_NODES} nodes")
        return f"{stem}_{number}"

    def graph_of(self, block: Any, taken: list[Any]) -> Json:
        """`taken` are the values from outside that become its last inputs."""
        self.depth += 1
        if self.depth > _DEEPEST:
            raise GnawError(f"its calls and regions are nested deeper than the limit of {_DEEPEST} levels")
        graph: Json = {"inputs": [], "ops": [], "subgraphs": {}}
        names = {}
        for value in *block.arguments, *taken:
            names[value] = {"node": self.name("input")}
            graph["inputs"].append({"name": names[value]["node"], "value": value_of(value.type)})
        *ops, last = (op.operation for op in block.operations)
        for op in ops:
            self.add_op(graph, op, names)
        self.depth -= 1
        return graph | {
            "outputs": [names[value] for value in last.operands],
            "bare_output": len(last.operands) == 1,
        }

    def add_op(self, graph: Json, op: Any, names: dict[Any, Json]) -> None:
        attributes, kwargs = dict(op.attributes), {}
        if any(len(region.blocks) != 1 for region in op.regions):
            raise GnawError(f"a region of {op.name} has several blocks, which StableHLO does not allow")
        blocks, taken = [region.blocks[0] for region in op.regions], _taken_from(op, names)
        if op.name in _CALLEES and (callee := attributes[_CALLEES[op.name]].value) in self.functions:
            del attributes[_CALLEES[op.name]]
            blocks, kwargs["function"] = [self.functions[callee].regions[0].blocks[0]], callee
        if attributes:
            kwargs["attributes"] = _text_of(attributes)
            self.mentioned += _symbols_in(kwargs["attributes"])
            if "dense_resource<" in kwargs["attributes"]:
                raise GnawError("it keeps constants as dense_resource, which gnaw cannot read")
        subgraphs = {self.name("body"): self.graph_of(block, taken) for block in blocks}
        graph["subgraphs"] |= subgraphs
        values = [value_of(result.type) for result in op.results]
        node = {
            "name": self.name(re.sub(r"\W", "_", op.name.rpartition(".")[2])),
            "target": op.name,
            "args": [
                *({"graph": name} for name in subgraphs),
                [names[value] for value in op.operands],
                [names[value] for value in taken],
            ],
            "kwargs": kwargs,
            "value": values[0] if len(values) == 1 else {"items": values},
        }
        if origin := _origin_of(op.location):
            node["origin"] = self.origins.setdefault(json.dumps(origin), len(self.origins))
        graph["ops"].append(node)
        for index, result in enumerate(op.results):
            names[result] = {"node": node["name"] if len(values) == 1 else self.name("result")}
            if len(values) > 1 and any(result.uses):
                picked = {
                    "target": "operator.getitem",
                    "args": [{"node": node["name"]}, index],
                    "value": values[index],
                }
                graph["ops"].append({"name": names[result]["node"]} | picked)


def _taken_from(op: Any, outside: dict[Any, Json]) -> list[Any]:
    taken: dict[Any, None] = {}

    def note(inner: Any) -> Any:
        taken.update((value, None) for value in inner.operands if value in outside)
        return ir.WalkResult.ADVANCE

    for region in op.regions:
        for inner in region.blocks[0].operations:
            inner.operation.walk(note)
    return list(taken)


def _rest_of(module: Any, mentioned: list[str]) -> Json:
    """The meshes and functions that attributes name."""
    symbols = {
        op.attributes["sym_name"].value: op for op in module.body.operations if "sym_name" in op.attributes
    }
    kept: dict[str, str] = {}
    for name in mentioned:
        if name in symbols and name not in kept:
            kept[name] = symbols[name].operation.get_asm(use_local_scope=True) + "\n"
            mentioned += _symbols_in(kept[name])
    attributes = {
        name: part for name, part in dict(module.operation.attributes).items() if name != "sym_name"
    }
    return {"attributes": _text_of(attributes), "symbols": list(kept), "rest": "".join(kept.values())}


def convert(module: Any) -> Json:
    """Its inputs have no data yet."""
    converter = _Converter(module)
    with module.context:
        graph = converter.graph_of(mlir.main_of(module).regions[0].blocks[0], [])
        rest = _rest_of(module, converter.mentioned)
    origins = list(map(json.loads, converter.origins))
    return {
        "format": 3,
        "settings": {"backend": "xla"},
        "module": rest,
        "graph": graph | {"bare_output": False},
        "origins": origins,
    }
