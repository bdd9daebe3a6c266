"""The kinds of edit that src/fix/changes.c proposes. Each says in words what it has done."""

import ast
import os
import re
from collections.abc import Callable
from typing import Any

from gnaw.fix.source_file import SourceFile, Unfit, first_line

Edit = dict[str, Any]
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_HELPER = "run_eagerly"
_OPERATORS = {"Mult": "mul", "Div": "truediv", "MatMult": "matmul"}


def _setting(file: SourceFile, edit: Edit) -> str:
    name, statement = edit["name"], f"{edit['name']} = {edit['value']}"
    own = [
        node
        for node in ast.walk(file.tree)
        if isinstance(node, ast.Assign) and [*map(ast.unparse, node.targets)] == [name]
    ]
    for node in own:
        file.insert_above(node.lineno, edit["comment"])
        file.replace(file.start(node), file.end(node), statement)
    if not own:
        # torch loads Dynamo and Inductor when they are first named.
        is_lazy = name.startswith(("torch._dynamo.", "torch._inductor."))
        file.need_import("torch" if is_lazy else name.rpartition(".")[0])
        file.add_below_imports("", edit["comment"], statement)
    return f"sets {statement}"


def _find_compiles(file: SourceFile, line: int) -> list[Any]:
    """The calls of torch.compile and its other mentions: those at this line if there are any, or else all."""
    nodes = list(ast.walk(file.tree))
    calls = {node.func: node for node in nodes if isinstance(node, ast.Call)}
    found: list[Any] = [
        calls.get(node, node)
        for node in nodes
        if isinstance(node, ast.Attribute)
        and node.attr == "compile"
        and (ast.unparse(node) == "torch.compile" or node.lineno == line)
    ]
    return [node for node in found if node.lineno <= line <= node.end_lineno] or found


def _add_keyword(file: SourceFile, node: Any, text: str) -> None:
    if isinstance(node, ast.Call):
        close, given = file.end(node) - 1, [*node.args, *node.keywords]
        rest = re.sub("#.*", "", file.text[max(map(file.end, given), default=close) : close])
        file.replace(close, close, f", {text}" if given and "," not in rest else text)
    elif any(node in getattr(each, "decorator_list", ()) for each in ast.walk(file.tree)):
        file.replace(file.end(node), file.end(node), f"({text})")
    else:
        file.need_import("functools")
        file.replace(file.start(node), file.end(node), f"functools.partial(torch.compile, {text})")


def _keyword(file: SourceFile, edit: Edit) -> str:
    """With "only_replaces", a call that lacks the keyword stays as it is."""
    text, changed = f"{edit['name']}={edit['value']}", []
    for node in _find_compiles(file, edit["line"]):
        own = next((each for each in getattr(node, "keywords", ()) if each.arg == edit["name"]), None)
        if ast.unparse(own) == text if own else edit.get("only_replaces"):
            continue
        if own:
            file.replace(file.start(own), file.end(own), text)
        else:
            _add_keyword(file, node, text)
        changed.append(first_line([*file.around(node.lineno)][-1]))
    if not changed:
        raise Unfit(f"no call of torch.compile needs {text}")
    for line in set(changed):
        file.insert_above(line, edit["comment"])
    return f"gives {text} to torch.compile"


def _name_of(node: Any) -> str:
    """As Dynamo names the op, or as the code does."""
    if isinstance(node, ast.BinOp):
        return _OPERATORS.get(type(node.op).__name__, type(node.op).__name__.lower())
    callee = getattr(node, "func", None)
    return str(getattr(callee, "attr", None) or getattr(callee, "id", "")).removesuffix("_")


def _where(edit: Edit, line: int) -> str:
    return f"{os.path.basename(edit['file'])}:{line}"


def _statement_at(file: SourceFile, line: int) -> Any:
    statements = list(file.around(line))
    if not any(isinstance(each, _FUNCTIONS) for each in statements):
        raise Unfit("the line is in no function")
    return statements[-1]


def _eager(file: SourceFile, edit: Edit) -> str:
    """The call of "name" in the statement at the line, which may be a function; or else all of its value."""
    statement, line = _statement_at(file, edit["line"]), edit["line"]
    named: list[Any] = [
        node for node in ast.walk(statement) if _name_of(node) == edit["name"].removesuffix("_")
    ]
    named.sort(key=lambda node: not node.lineno <= line <= node.end_lineno)
    node = named[0] if named else getattr(statement, "value", None)
    if not node or _name_of(node) == _HELPER:
        raise Unfit("the line has no expression to run eagerly")
    if named and isinstance(node, ast.Call):
        opening = file.text.index("(", file.end(node.func))
        file.replace(file.start(node), file.start(node), f"{_HELPER}(")
        file.replace(opening, opening + 1, ", " if node.args or node.keywords else "")
    else:
        file.replace(file.start(node), file.start(node), f"{_HELPER}(lambda: ")
        file.replace(file.end(node), file.end(node), ")")
    if f"def {_HELPER}(" not in file.text:
        file.need_import("torch")
        helper = [
            "@torch.compiler.disable",
            f"def {_HELPER}(op, /, *args, **kwargs):",
            "    return op(*args, **kwargs)",
        ]
        file.add_below_imports("", "", edit["comment"], *helper)
    return f"runs {ast.unparse(node)[:100]} eagerly, at {_where(edit, node.lineno)}"


def _break(file: SourceFile, edit: Edit) -> str:
    line = first_line(_statement_at(file, edit["line"]))
    file.need_import("torch")
    file.insert_above(line, edit["comment"], "torch._dynamo.graph_break()")
    return f"breaks the graph before {_where(edit, line)}"


def _definitions_at(file: SourceFile, line: int) -> list[Any]:
    """The classes and functions around a line, down to the innermost function."""
    found = [node for node in file.around(line) if isinstance(node, (*_FUNCTIONS, ast.ClassDef))]
    if not found or not isinstance(found[-1], _FUNCTIONS):
        raise Unfit("the line is in no function")
    return found


def _disable(file: SourceFile, edit: Edit) -> str:
    definitions = _definitions_at(file, edit["line"])
    file.need_import("torch")
    file.insert_above(definitions[-1].lineno, edit["comment"], "@torch.compiler.disable")
    return f"runs {'.'.join(node.name for node in definitions)} eagerly"


def _disable_in_library(file: SourceFile, edit: Edit) -> str:
    """The function is at "line" of the file "library"."""
    *outer, function = _definitions_at(SourceFile(edit["library"]), edit["line"])
    while any(isinstance(node, _FUNCTIONS) for node in outer):  # a nested one cannot be reached by name
        function = outer.pop()
    module = edit["library"].rpartition("-packages/")[2].removesuffix(".py").removesuffix("/__init__")
    module = module.replace("/", ".")
    name = ".".join([module, *(node.name for node in (*outer, function))])
    disabled = f"torch.compiler.disable({name})"
    if any(
        ast.unparse(decorator) in ("staticmethod", "classmethod") for decorator in function.decorator_list
    ):
        disabled = f"staticmethod({disabled})"
    file.need_import("torch")
    file.need_import(module)
    file.add_below_imports("", edit["comment"], f"{name} = {disabled}")
    return f"runs {name} eagerly"


KINDS: dict[str, Callable[[SourceFile, Edit], str]] = {
    "setting": _setting,
    "keyword": _keyword,
    "eager": _eager,
    "break": _break,
    "disable": _disable,
    "disable-in-library": _disable_in_library,
}
