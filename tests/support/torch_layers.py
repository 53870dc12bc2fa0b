"""One layer for the tests of the operator, in Halide and in PyTorch."""

import functools
import pickle

import halide as hl
import torch

import autoschedule


def shaded():
    """It has a boundary condition, a Param of each kind, a Tuple, and an output of integers."""
    image, gain = hl.ImageParam(hl.Float(32), 4, "image"), hl.Param(hl.Float(32), "gain", 0.5)
    shift, edged = hl.Param(hl.Int(32), "shift", 2), hl.BoundaryConditions.repeat_edge(image)
    x, y, c, n = place = hl.vars("x y c n")
    pair, bright = hl.funcs("pair bright")
    pair[x, y, c, n] = (gain * edged[x + 1, y, c, n] * edged[x, y, c, n], image[x, y, c, n] + shift)
    bright[x, y, c, n] = hl.u8(image[x, y, c, n] > 0.5)
    for dim, var in enumerate(place):
        for func in (pair, bright):
            func.bound(var, 0, image.dim(dim).extent())
    return [pair, bright]


def reference(image, gain=0.5, shift=2):
    right = torch.cat([image[..., 1:], image[..., -1:]], -1)
    return gain * right * image, image + shift, (image > 0.5).to(torch.uint8)


@functools.cache
def compiled(target):
    return autoschedule.compile(shaded(), target=target)


class Model(torch.nn.Module):
    def __init__(self, layer):
        super().__init__()
        torch.manual_seed(0)
        self.conv, self.layer = torch.nn.Conv2d(3, 3, 1), layer
        self.gain = torch.nn.Parameter(torch.tensor(0.7))

    def forward(self, image):
        first, second, _ = self.layer(self.conv(image), gain=self.gain)
        return first.square().mean() + second.sin().mean()


def images(*shape, device="cpu", seed=0):
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed)).to(device)


def gradients(model, image):
    return torch.autograd.grad(model(image), list(model.parameters()))


_running = []


def train_as_rank(rank, pickled, store):
    """Returns the gradients that two processes agree on, when each has its own image."""
    model = pickle.loads(pickled)
    torch.distributed.init_process_group("gloo", f"file://{store}", world_size=2, rank=rank)
    # The group lives until its process is killed, since taking one down can deadlock.
    _running.append(torch.nn.parallel.DistributedDataParallel(model))
    _running[-1](images(2, 3, 5, 7, seed=rank)).backward()
    return [each.grad.numpy() for each in model.parameters()]
