"""Custom ops and backends that the script itself defines."""

import json

import programs

MISTAKES = """
def main():
    @torch.library.custom_op("mine::center", mutates_args=())
    def center(x: torch.Tensor) -> torch.Tensor:
        x.sub_(SHIFT)
        return x.mean(0)

    @center.register_fake
    def _(x):
        return x.new_empty(x.shape[1:])

    def hidden_mutation(x):
        x = x.sin()
        center(x)
        return x.cos()

    torch.compile(hidden_mutation, backend="aot_eager")(torch.randn(6, 4))
    torch.compile(lambda x: torch.ops.mine.head(unused(x)).unbind(), backend="aot_eager")(torch.ones(6))

SHIFT = 2
library = torch.library.Library("mine", "FRAGMENT")
library.define("head(Tensor x) -> Tensor")
library.impl("head", lambda x: x[1:].clone(), "CPU")
torch.library.register_fake("mine::head", torch.empty_like)

@torch.library.custom_op("mine::unused", mutates_args=())
def unused(x: torch.Tensor) -> torch.Tensor:
    return x * 2

unused.register_fake(torch.empty_like)
main()
"""


def test_an_op_that_breaks_its_declaration_is_the_users_bug(gnaw, tmp_path):
    program = programs.write(tmp_path, MISTAKES)
    done = gnaw("run", "--keep-going", program)
    first, second = (
        json.loads((tmp_path / "gnaw-out" / name / "result.json").read_text()) for name in ("", "other/1")
    )
    assert first["confirmed"] and second["confirmed"]
    assert [(r["stage"], r["user_op"]["op"], r["user_op"]["fault"]) for r in (first, second)] == [
        ("user-op", "mine::center", "undeclared-mutation"),
        ("user-op", "mine::head", "wrong-fake"),
    ]
    assert "x.sub_(SHIFT)" in (tmp_path / "gnaw-out/repro.py").read_text()
    assert "unused(x: " not in (tmp_path / "gnaw-out/other/1/repro.py").read_text()
    assert "The op mine::center changes an argument without declaring" in done.stdout
    assert "Another bug is saved in gnaw-out/other/1/repro.py" in done.stdout
    issue = (tmp_path / "gnaw-out/other/1/issue.md").read_text()
    assert (
        "has a fake implementation that" in issue
        and "not of the compiler" in issue
        and "mine::head: " in issue
    )


def test_a_backend_and_a_sound_op_travel_into_the_repro(gnaw, tmp_path):
    source = """
    OFFSET = 1

    def off(x):
        return torch.erf(x) + OFFSET

    def my_backend(module, _):
        for node in module.graph.find_nodes(op="call_function", target=torch.erf):
            if "mine" in str(node.args[0].target):
                node.target = off
        module.recompile()
        return module.forward

    @torch.library.custom_op("mine::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    twice.register_fake(torch.empty_like)
    torch.compile(lambda x: torch.erf(twice(layers(x))), backend=my_backend)(torch.randn(6, 40) / 100)
    """
    program = programs.write(tmp_path, source)
    gnaw("run", program)
    assert programs.targets(tmp_path) == ["torch.ops.mine.twice.default", "torch.erf"]
    assert "user_op" not in programs.result(tmp_path)
    for name in program, "planted.py":
        (tmp_path / name).unlink()
    assert "AssertionError" in programs.run_repro(tmp_path).stderr
