"""runtime-error in torch 2.13.0+cpu: the test command exits with 0"""

import pathlib
import subprocess

import torch

HERE = pathlib.Path(__file__).resolve().parent
import torch._dynamo.config

torch.set_num_threads(2)
torch._dynamo.config.automatic_dynamic_shapes = False


def model(x):
    t = x.t()  # model.py:7
    matmul = x @ t  # model.py:7
    tanh = torch.tanh(matmul)  # model.py:7
    x_1 = tanh + 2  # model.py:7
    lgamma = torch.lgamma(x_1)  # model.py:8
    cos = lgamma.cos()  # model.py:8
    y = cos.exp()  # model.py:8
    mul = x_1 * 0.5  # model.py:9
    sin = mul.sin()  # model.py:9
    softmax = sin.softmax(-1)  # model.py:9
    x_2 = torch.erf(softmax)  # model.py:9
    add = x_2 + y  # model.py:10
    relu = add.relu()  # model.py:10
    sum = relu.sum(-1)  # model.py:10
    return sum


def run(function):
    x = torch.tensor([1.5409961, -0.2934289, -2.1787894, 0.56843126, -1.08452237, -1.39859545, 0.40334684, 0.83802634, -0.7192576, -0.40334353, -0.59663534,
        0.18203649, -0.8566746, 1.1006042, -1.0711874]).view(3, 5)
    output = function(x)
    return output


run(model)
# The command gets this same model, and exits with 0 while the bug is there.
command = ["sh", "-c", "sh fails.sh \"$@\"", "sh", HERE / "case"]
for _ in range(1):
    done = subprocess.run(command, cwd="/tmp/project")
    assert done.returncode not in (0, 126, 127), "the bug is still there, or the command did not run"
