"""On tensors, a compiled function behaves as a PyTorch operator should."""

import copy
import io
import pickle
import re
import runpy
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from autoschedule.arrays.binding import Binding
from autoschedule.runtime.workers import Worker

torch = pytest.importorskip("torch")

from tests.support import torch_layers  # noqa: E402
from tests.support.torch_layers import Model, compiled, gradients, images, reference  # noqa: E402

# The tests share their builds, so they should share a process.
pytestmark = pytest.mark.xdist_group("operator")
ROOT = Path(__file__).parents[2]
assert_close = torch.testing.assert_close


@pytest.fixture
def f(target):
    return compiled(target)


@pytest.fixture
def device(target, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    return "cuda" if target == "host-cuda" else "cpu"


def assert_trains_alike(model, image):
    assert_close(gradients(model, image), gradients(Model(reference).to(image.device), image))


def test_values_and_gradients_hold_as_sizes_change(f, device):
    for shape in ((2, 3, 5, 7), (5, 3, 5, 7), (1, 3, 4, 2)):
        image = images(*shape, device=device)
        assert_close(f(image, 3.0, shift=-1), reference(image, 3.0, -1))
        assert_trains_alike(Model(f).to(device), image)
    assert "d_gain" in f.backward_schedule.explain()


def test_the_first_large_step_gets_passes_of_its_own(target, device, monkeypatch):
    monkeypatch.setattr("autoschedule.arrays.layer._LARGE", 200)
    f, headers = pickle.loads(pickle.dumps(compiled(target))), []
    for shape in ((1, 3, 5, 7), (2, 3, 9, 11), (3, 3, 9, 11), (2, 3, 9, 11)):
        assert_trains_alike(Model(f).to(device), images(*shape, device=device))
        headers.append(f.schedule.header("f") + f.backward_schedule.header("f"))
    assert headers[0] == headers[2] != headers[1] == headers[3]


def test_only_the_gradients_that_are_needed_are_computed(f, device):
    image = images(2, 3, 5, 7, device=device).requires_grad_()
    _, second, bright = f(image)
    second.sum().backward()
    assert_close(image.grad, torch.ones_like(image))
    assert not bright.requires_grad
    assert f.backward_schedule.explain().startswith("1 kernel")


def test_the_operator_passes_opcheck(f, device):
    tensors = [images(2, 3, 5, 7, device=device), torch.tensor(0.5, device=device)]
    tensors = [each.requires_grad_() for each in tensors]
    arguments = (f._layer.key, tensors, [0], [2], [], [2, 3, 5, 7] * 3)
    results = torch.library.opcheck(torch.ops.autoschedule.call.default, arguments)
    assert set(results.values()) == {"SUCCESS"}


def test_one_graph_serves_every_size(f, device):
    model = Model(f).to(device)
    model.compile(
        fullgraph=True, dynamic=True, backend="inductor" if device == "cuda" else "aot_eager"
    )
    assert_trains_alike(model, images(2, 3, 5, 7, device=device))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_trains_alike(model, images(4, 3, 6, 9, device=device))


def test_a_traced_call_takes_numbers_shapes_and_out(f, device):
    def calls(image, shift, out):
        return f(image, shift=shift, shape=image.shape), f(image, 2.0, out=out)

    image = images(2, 3, 5, 7, device=device)
    out = tuple(map(torch.empty_like, reference(image)))
    shifted, _ = torch.compile(calls, fullgraph=True, dynamic=True, backend="aot_eager")(
        image, 5, out
    )
    assert_close((shifted, out), (reference(image, shift=5), reference(image, 2.0)))


def test_a_module_is_copied_and_saved(f, device):
    model, file = Model(f).to(device), io.BytesIO()
    torch.save(model, file)
    file.seek(0)
    image = images(2, 3, 5, 7, device=device)
    for other in (copy.deepcopy(model), torch.load(file, weights_only=False)):
        assert_trains_alike(other, image)
        assert_close(other.layer(image), reference(image))


def test_two_processes_train_together(opencl, tmp_path, monkeypatch):
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", loopback)
    arguments = pickle.dumps(Model(compiled(opencl))), tmp_path / "store"
    with Worker({}) as first, Worker({}) as second, ThreadPoolExecutor(2) as threads:
        calls = [
            threads.submit(worker.call, torch_layers.train_as_rank, rank, *arguments, seconds=120)
            for rank, worker in enumerate((first, second))
        ]
        found = [call.result() for call in calls]
    each = [gradients(Model(reference), images(2, 3, 5, 7, seed=rank)) for rank in range(2)]
    for arrays in found:
        assert_close(
            [*map(torch.tensor, arrays)], [(a + b) / 2 for a, b in zip(*each, strict=True)]
        )


def test_autocast_gives_the_pipeline_its_own_types(f, device):
    image = images(2, 3, 5, 7, device=device)
    with torch.autocast(device, torch.bfloat16):
        assert_close(f(image.bfloat16()), reference(image.bfloat16().float()))
        widened = Model(lambda values, gain: reference(values.float(), gain)).to(device)
        found, expected = gradients(Model(f).to(device), image), gradients(widened, image)
    assert_close(found, expected, rtol=0.02, atol=0.002)


def test_channels_last_goes_in_and_comes_out_with_no_copy(f, device, monkeypatch):
    passed, run = set(), Binding.run

    def spy(self, arrays, addresses, scalars):
        results = run(self, arrays, addresses, scalars)
        passed.update(addresses)  # A copy's address would have replaced the tensor's by now.
        return results

    monkeypatch.setattr(Binding, "run", spy)
    image, seed = (
        images(2, 3, 5, 7, device=device, seed=n).to(memory_format=torch.channels_last)
        for n in range(2)
    )
    result, expected = f(image.requires_grad_())[0], reference(image)[0]
    found = torch.autograd.grad(result, image, seed)
    assert_close((result, found), (expected, torch.autograd.grad(expected, image, seed)))
    for tensor in (image, seed, result, *found):
        assert tensor.stride() == image.stride()
        assert tensor.data_ptr() in passed


def test_an_empty_batch_gives_an_empty_result_and_zero_gradients(f, device):
    image = images(0, 3, 5, 7, device=device)
    assert_close(f(image), reference(image))
    gain = torch.tensor(2.0, requires_grad=True)
    f(image.requires_grad_(), gain)[0].sum().backward()
    assert (image.grad.shape, gain.grad.item()) == (image.shape, 0)


def test_meta_tensors_give_shapes(f):
    assert [each.shape for each in f(torch.empty(2, 3, 5, 7, device="meta"))] == [(2, 3, 5, 7)] * 3


def test_mistakes_are_explained(f, device):
    image = images(2, 3, 5, 7, device=device).requires_grad_()
    for error, message, call in (
        (TypeError, r"image holds float64.*double\(\)", lambda: f(image.double())),
        (ValueError, "image has the shape .* give 4 axes", lambda: f(image[0])),
        (ValueError, "gain has the shape .* give 0 axes", lambda: f(image, torch.ones(2))),
        (TypeError, "shift holds float32", lambda: f(image, shift=torch.tensor(1.5))),
        (TypeError, "shift is of type float", lambda: f(image, shift=1.5)),
        (ValueError, "the pipeline's bounds need", lambda: f(image, shape=(2, 3, 5, 8))),
        (TypeError, "would lose the gradient", lambda: f(image, out=reference(image.detach()))),
        (TypeError, "no forward mode", lambda: torch.func.jvp(f, (image.data,), (image.data,))),
        (TypeError, "only PyTorch tensors", lambda: f.double()(image.detach().cpu().numpy())),
    ):
        with pytest.raises(error, match=message):
            call()
    (slope,) = torch.autograd.grad(f(image)[1].square().sum(), image, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        slope.sum().backward()


@pytest.mark.thorough
def test_the_example_learns_and_the_manual_quotes_it(opencl, monkeypatch, capsys):
    example = ROOT / "examples" / "torch" / "denoise.py"
    monkeypatch.setattr(sys, "argv", [str(example), "--steps", "30"])
    runpy.run_path(str(example), run_name="__main__")
    noisy, denoised = map(float, re.findall(r"([\d.]+) dB", capsys.readouterr().out))
    assert denoised > noisy + 3
    page = (ROOT / "docs" / "pytorch.md").read_text()
    quoted = "".join(re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE))
    assert quoted
    assert [line for line in quoted.splitlines() if line not in example.read_text()] == []
