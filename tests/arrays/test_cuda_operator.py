"""The operator keeps to PyTorch's streams, its allocator and its CUDA graphs."""

import pytest

import autoschedule
from tests.support.array_specimens import shared_out, shares

torch = pytest.importorskip("torch")

from tests.support.torch_layers import Model, compiled, gradients, images  # noqa: E402

pytestmark = pytest.mark.gpu
assert_close = torch.testing.assert_close


def warm_up(step):
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    torch.cuda.synchronize()


def test_a_training_step_is_captured():
    """A capture also fails if the step waits for the GPU, or allocates from the driver."""
    model, graph = Model(compiled("host-cuda")).cuda(), torch.cuda.CUDAGraph()
    image = images(2, 3, 5, 7, device="cuda")
    warm_up(lambda: gradients(model, image))
    with torch.cuda.graph(graph):
        found = gradients(model, image)
    image.copy_(images(2, 3, 5, 7, seed=1))
    graph.replay()
    assert_close(found, gradients(model, image))


def test_intermediates_come_from_pytorch_and_live_as_long_as_a_graph():
    f, graph = autoschedule.compile(shares()), torch.cuda.CUDAGraph()
    rows = 1 + images(1 << 18, 4, device="cuda")
    out = torch.empty_like(rows)
    warm_up(lambda: f(rows, out=out))
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    f(rows, out=out)
    assert torch.cuda.memory_allocated() == before <= torch.cuda.max_memory_allocated() - (4 << 18)
    with torch.cuda.graph(graph):
        f(rows, out=out)
    torch.cuda.empty_cache()
    rows += 1
    graph.replay()
    assert_close(out.cpu().numpy(), shared_out(rows.cpu().numpy()))


def test_the_backward_pass_waits_its_turn_on_the_stream():
    model, source = Model(compiled("host-cuda")).cuda(), images(2, 3, 5, 7, device="cuda")
    expected, image = gradients(model, source), torch.zeros_like(source)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        assert_close(gradients(model, image.copy_(source)), expected)
