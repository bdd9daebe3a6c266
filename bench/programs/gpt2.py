"""The pretrained openai-community/gpt2, under an Inductor that takes tanh for erf."""

import torch
import torch._inductor.config


def tanh_to_erf(graph: torch.fx.Graph) -> None:
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.tanh.default):
        node.target = torch.ops.aten.erf.default


if __name__ == "__main__":
    from transformers import AutoModelForCausalLM, AutoTokenizer

    torch._inductor.config.post_grad_custom_post_pass = tanh_to_erf
    name = "openai-community/gpt2"
    tokens = AutoTokenizer.from_pretrained(name)("A beaver gnaws at a tree until it", return_tensors="pt")
    model = torch.compile(AutoModelForCausalLM.from_pretrained(name, use_cache=False))
    with torch.no_grad():
        print(model(tokens["input_ids"]).logits[0, -1].argmax())
