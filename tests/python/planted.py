"""Backends for torch.compile that go wrong on torch.erf, whatever the version of torch."""

import ctypes
import os
import random
import sys
import tempfile
import time

import torch


def _find(module, target):
    graphs = [part.graph for part in module.modules() if isinstance(part, torch.fx.GraphModule)]
    return [node for graph in graphs for node in graph.nodes if node.target is target]


def _replace(module, function, target=torch.erf):
    for node in _find(module, target):
        node.target = function
    for part in module.modules():
        if isinstance(part, torch.fx.GraphModule):
            part.recompile()
    return module.forward


def _off(x):
    return torch.erf(x) + 1


def wrong(module, _):
    return _replace(module, _off)


def wrong_in_aten_too(module, _):
    _replace(module, _off, torch.ops.aten.erf.default)
    return _replace(module, _off)


def _finite(x):
    return torch.erf(x).nan_to_num()


def hides_nan(module, _):
    return _replace(module, _finite)


def _steep(x):
    return torch.erf(x) + (x - x.detach())


def wrong_gradient(module, _):
    return _replace(module, _steep)


def _off_when_large(x):
    return torch.erf(x) + (x > 1000)


def wrong_when_large(module, _):
    return _replace(module, _off_when_large)


def _off_at_times(x):
    return torch.erf(x) + (random.SystemRandom().random() < 1 / 3)


def flaky(module, _):
    return _replace(module, _off_at_times)


def wrong_when_symbolic(module, _):
    shapes = [node.meta["example_value"].shape for node in _find(module, torch.erf)]
    symbolic = any(isinstance(size, torch.SymInt) for shape in shapes for size in shape)
    return wrong(module, _) if symbolic else module.forward


def wrong_after_lgamma(module, _):
    return wrong(module, _) if _find(module, torch.lgamma) else module.forward


def wrong_beside_custom_op(module, _):
    custom = any(str(node.target).startswith("mine.") for node in module.graph.nodes)
    return wrong(module, _) if custom else module.forward


def wrong_when_set_up(module, _):
    is_set_up = (
        torch.backends.cuda.matmul.fp32_precision == "tf32" and torch.get_deterministic_debug_mode() == 1
    )
    return wrong(module, _) if is_set_up and "empty_ish(" in module.code else module.forward


def wrong_under_flags(module, _):
    is_set_up = (
        torch.backends.cudnn.benchmark
        and not torch.backends.cudnn.allow_tf32
        and not torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction
        and not torch.backends.mkldnn.enabled
        and sys.float_info.min / 2 == 0
        and not torch.fx.experimental._config.use_duck_shape
        and torch.compiler.config.dynamic_sources
        and not torch.backends.cuda.mem_efficient_sdp_enabled()
        and torch._C._get_sdp_priority_order()[0] == int(torch.nn.attention.SDPBackend.MATH)
    )
    return wrong(module, _) if is_set_up else module.forward


def notes_its_temporary_folder(module, _):
    with open("folders", "a") as file:
        print(tempfile.gettempdir(), file=file)
    return wrong(module, _)


def _dangling(x):
    result = torch.erf(x)
    result.untyped_storage().resize_(result.itemsize // 2)
    return result


def dangling(module, _):
    return _replace(module, _dangling)


def compile_error(module, _):
    if _find(module, torch.erf):
        raise KeyError(f"buf{len(module.graph.nodes)}")
    return module.forward


def two_bugs(module, _):
    if _find(module, torch.lgamma) and not _find(module, torch.erf):
        raise ZeroDivisionError("lgamma alone")
    return compile_error(module, _)


def other_error_in_the_program(module, _):
    if os.path.basename(sys.argv[0]) == "train.py":
        raise ZeroDivisionError("only in the program")
    return compile_error(module, _)


def _raise(_):
    raise IndexError("a planted fault")


def runtime_error(module, _):
    return _replace(module, _raise)


def _crash(_):
    ctypes.string_at(0)


def _crash_when_large(x):
    return _crash(x) if x.max() > 1000 else torch.erf(x)


def crash_when_large(module, _):
    return _replace(module, _crash_when_large)


def crash(module, _):
    return _replace(module, _crash)


def crash_in_compiler(module, _):
    if _find(module, torch.erf):
        os.abort()
    return module.forward


def hang(module, _):
    while _find(module, torch.erf):
        time.sleep(1)
    return module.forward


def greedy(module, _):
    """Out of memory on lgamma alone, and wrong on erf."""
    hoard = []
    while _find(module, torch.lgamma) and not _find(module, torch.erf):
        hoard.append(b"x" * (32 << 20))
        time.sleep(0.01)
        assert len(hoard) < 128, "nothing stopped it"
    return wrong(module, _)


def count_mapped(module, _):
    """Healthy. Writes down how many stored tensors were mapped at once."""

    class Counter(torch.fx.Interpreter):
        most = 0

        def run_node(self, node):
            with open("/proc/self/maps") as maps:
                self.most = max(self.most, len({line.split()[-1] for line in maps if "/tensors/" in line}))
            with open("mapped", "w") as file:
                file.write(str(self.most))
            return super().run_node(node)

    return Counter(module).run


def _off_when_strided(x):
    return torch.erf(x) + (x.requires_grad and not x.is_leaf and x.stride() == (8, 2))


def wrong_on_a_strided_non_leaf(module, _):
    return _replace(module, _off_when_strided)


def _doubled(*args, **kwargs):
    return 2 * torch.nn.functional.dropout(*args, **kwargs)


def wrong_dropout(module, _):
    return _replace(module, _doubled, torch.nn.functional.dropout)


def _in_a_script():
    return os.path.basename(sys.argv[0]) == "repro.py"


def wrong_but_not_in_a_script(module, _):
    return module.forward if _in_a_script() else wrong(module, _)


def wrong_in_a_script_only_when_large(module, inputs):
    return module.forward if _in_a_script() and inputs[0].numel() < 36 else wrong(module, inputs)
