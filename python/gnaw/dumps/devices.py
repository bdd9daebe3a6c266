"""The GPUs that a dumped script names."""

import ast
import re

_GPU = re.compile(r"cuda(?::(\d+))?")


class Mover(ast.NodeTransformer):
    """Records which GPUs a script uses. With a `device`, rewrites the script to use that instead."""

    def __init__(self, device: str | None) -> None:
        self.device = device
        self.last_gpu = -1

    def _move(self, node: ast.expr, index: int, form: str) -> ast.expr:
        self.last_gpu = max(self.last_gpu, index)
        return ast.parse(form.format(repr(self.device)), mode="eval").body if self.device else node

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        named = _GPU.fullmatch(node.value) if isinstance(node.value, str) else None
        return self._move(node, int(named[1] or 0), "{}") if named else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
        if name == "device" and (named := re.search(r"type='cuda'(?:, index=(\d+))?", ast.unparse(node))):
            return self._move(node, int(named[1] or 0), ast.unparse(node.func) + "({})")
        if name in ("_enter_autocast", "autocast") and self.device and node.args:
            node.args[0] = ast.Constant(self.device.partition(":")[0])
            return node
        self.generic_visit(node)
        if name == "cuda" and isinstance(node.func, ast.Attribute):
            receiver = ast.unparse(node.func.value).replace("{", "{{").replace("}", "}}")
            return self._move(node, 0, f"({receiver}).to({{}})")
        return node
