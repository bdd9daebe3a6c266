"""Reduces the StableHLO of a JAX transformer's training step, with a --test that needs one op, or two."""

import argparse
from typing import Any

import jax
import jax.numpy as jnp
from measure import GNAW, fresh, print_head, print_row

LAYERS, WIDTH = 11, 16
# The model has one of each. The first is within a call.
TESTS = {
    "one": "grep -q stablehlo.cbrt",
    "two far apart": r"grep -Pzq '(?s)\A(?=.*stablehlo.cbrt)(?=.*stablehlo.floor)'",
}


def norm(x: Any) -> Any:
    return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


def loss(layers: Any, x: Any) -> Any:
    for number, (query, key, value, up, down) in enumerate(layers):
        y = norm(x)
        x += jax.nn.softmax((y @ query) @ (y @ key).mT / WIDTH**0.5) @ (y @ value)
        x += jax.nn.gelu(norm(x) @ up) @ down
        x = (
            jax.jit(lambda x: jnp.cbrt(x) + x)(x)
            if number == 1
            else x + jnp.floor(x)
            if number == LAYERS - 2
            else x
        )
    return jnp.mean(x * x)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-j", default="1")
    jobs = parser.parse_args().j
    layers = [[jnp.ones((WIDTH, WIDTH))] * 5] * LAYERS
    text = jax.jit(jax.value_and_grad(loss)).lower(layers, jnp.ones((2, 8, WIDTH))).as_text(debug_info=True)
    print_head("Culprits", "Ops", "Left", "Queries", "Time")
    for name, test in TESTS.items():
        with fresh() as place:
            (place.folder / "step.mlir").write_text(text)
            run = place.run(GNAW, "reduce", "step.mlir", "-j", jobs, "--test", test)
            result = place.result("gnaw-out")
        assert result.get("confirmed"), run.output
        left = ", ".join(op["target"] for op in result["ops"])
        print_row(
            [
                name,
                f"{result['ops_before']} → {result['ops_after']}",
                left,
                result["queries"],
                f"{run.seconds:.0f} s",
            ]
        )


if __name__ == "__main__":
    main()
