"""The checks inside the program: they raise no false alarm, change nothing, and fit."""

import pytest

TRAINING = """
nn = torch.nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(12, 16), nn.BatchNorm1d(16), nn.ReLU())
        self.head = nn.Sequential(nn.Dropout(0.3), nn.Linear(16, 3))

    def forward(self, x):
        x = self.body(x)
        torch._dynamo.graph_break()
        return self.head(x)

net = Net().cuda()
compiled, optimizer = torch.compile(net, mode=MODE), torch.optim.SGD(net.parameters(), 0.1)
for step in range(4):
    optimizer.zero_grad()
    compiled(torch.randn(8, 12, device="cuda")).square().mean().backward()
    optimizer.step()
print([round(tensor.float().sum().item(), 4) for tensor in net.state_dict().values()])
"""


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_healthy_training(project, mode):
    said = project.assert_undisturbed(project.write(f"MODE = {mode!r}", TRAINING))
    assert "checked the first calls of 2 graphs" in said
    assert "not checked" not in said


def test_a_bug_that_only_the_replay_of_a_cuda_graph_shows(project):
    source = """
    compiled = torch.compile(lambda x: x.sin().cumsum(0) * 2, mode="reduce-overhead")
    for step in range(3):
        compiled(torch.randn(8, device="cuda"))
    """
    project.environment["BREAK_REPLAYS"] = "1"
    project.gnaw("run", "--import", "planted", project.write(source))
    assert len(project.targets()) == 1
    assert project.read("case/case.json")["settings"]["options"] == {"triton.cudagraphs": True}


OWN_CAPTURE = """
compiled, x = torch.compile(lambda x: (x.sin() + 1).sum(-1)), torch.randn(4, 8, device="cuda")
compiled(x)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    result = compiled(x)
x.fill_(0)
graph.replay()
print(result.tolist())
"""


def test_the_programs_own_cuda_graph(project):
    program = project.write(OWN_CAPTURE)
    assert "captures into a CUDA graph of its own are not checked" in project.assert_undisturbed(program)
    traced = project.gnaw("trace", program)
    assert "[8.0, 8.0, 8.0, 8.0]" in traced.stdout
    assert "a CUDA graph is being captured" in traced.stderr


STREAMS = """
side, done = torch.cuda.Stream(), torch.cuda.Event()

def model(x):
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        y = torch.erf(x.sin())
        done.record()
    torch.cuda.current_stream().wait_event(done)
    with torch.cuda.device(0), torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        return torch.nn.functional.scaled_dot_product_attention(y, y, x + torch.ones(8, device="cuda"))

x = torch.randn(1, 4, 8, device="cuda", requires_grad=True)
torch.compile(model, backend=BACKEND)(x).sum().backward()
print(round(x.grad.sum().item(), 3))
"""


def test_streams_events_and_switches(project):
    assert "not checked" not in project.assert_undisturbed(project.write("BACKEND = 'aot_eager'", STREAMS))
    project.gnaw("run", project.write("BACKEND = planted.wrong_gradient", STREAMS))
    assert project.targets() == ["torch.erf"]


def test_tf32_is_noise_only_where_it_is_allowed(project):
    source = """
    torch.set_float32_matmul_precision(PRECISION)
    for rows, inner in (1, 2), (1, 64), (48, 300):
        a = torch.randn(rows, inner, device="cuda", requires_grad=True)
        b = torch.randn(inner, rows, device="cuda", requires_grad=True)
        compiled = torch.compile(lambda a, b: torch.mm(a, b).tanh(), backend=planted.uses_tf32, dynamic=False)
        compiled(a, b).sum().backward()
    """
    said = project.gnaw("run", project.write("PRECISION = 'high'", source), status=1).stderr
    assert "checked the first calls of 3 graphs" in said
    project.gnaw("run", project.write("PRECISION = 'highest'", source))
    assert project.targets() == ["torch.mm"]


LARGE_MODEL = """
weights = [torch.nn.Parameter(torch.randn(1024, 4096, device="cuda") / 64) for _ in range(12)]
seen = torch.zeros(1, device="cuda")

def model(x):
    seen.add_(1)
    return sum(torch.erf(weight @ x) for weight in weights)

x = torch.randn(4096, 1, device="cuda")
with torch.no_grad():
    weights[0] @ x  # cuBLAS takes its workspace
    ballast = planted.leave_free(96 << 20)  # half of what the weights take
    compiled = torch.compile(model, backend=BACKEND)
    print(round(compiled(x).sum().item()), seen.item())
"""


def test_a_check_fits_beside_a_model_that_fills_the_gpu(project):
    said = project.assert_undisturbed(project.write("BACKEND = 'aot_eager'", LARGE_MODEL))
    assert "checked the first calls of 1 graph" in said
    assert "does not fit" not in said
    # The runs in float64 have no room on the GPU.
    found = project.gnaw("run", project.write("BACKEND = planted.wrong", LARGE_MODEL))
    assert "does not fit" not in found.stderr
    assert project.targets() == ["torch.erf"]


def test_a_check_that_does_not_fit_is_made_after_the_program(project):
    source = """
    state = torch.randn(16 << 20, device="cuda")
    ballast = planted.leave_free(48 << 20)
    compiled = torch.compile(lambda state: torch.erf(state.add_(1)[:5]), backend=planted.wrong)
    compiled(state)
    print("the program has ended")
    """
    found = project.gnaw("run", project.write(source))
    assert "the program has ended" in found.stdout
    assert "does not fit beside the program" in found.stderr
    assert project.targets() == ["torch.erf"]


def test_the_program_gets_its_own_out_of_memory_error(project):
    source = """
    compiled = torch.compile(lambda x, n: x.repeat(n).sum(), backend="aot_eager", dynamic=False)
    for count in torch.cuda.mem_get_info()[1], 2:
        try:
            print(compiled(torch.ones(4, device="cuda"), count).item())
        except torch.OutOfMemoryError:
            print("too large")
    """
    project.assert_undisturbed(project.write(source))


LATE_NAN = """
compiled = torch.compile(lambda x: x.log().sum(-1))
for step in range(1, 14):
    compiled(torch.full((4, 8), -1.0 if step == 11 else 2.0, device="cuda"))
    torch.cuda.synchronize()
"""


def test_a_late_nan_is_seen_at_the_next_call(project):
    said = project.assert_undisturbed(project.write(LATE_NAN))
    assert "call 11 has a new NaN in its results" in said and "first made by .log at " in said
