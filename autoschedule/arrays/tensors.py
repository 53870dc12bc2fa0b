"""Sends a call on PyTorch tensors to the operator, or straight to the kernels if that is the same.

torch.compile traces all of this but the branches that test for it, so it keeps to plain Python.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from autoschedule.arrays.layer import Layer
from autoschedule.arrays.libraries import library_of_tensor
from autoschedule.arrays.operators import UNKNOWN, is_channels_last

_ORDINARY = (torch.Tensor, torch.nn.Parameter)


def call(layer: Layer, args: Sequence[Any], given: Sequence[Any], shape: Any) -> Sequence[Any]:
    inputs, scalars = args[: layer.inputs], args[layer.inputs :]
    if not torch.compiler.is_compiling():
        if layer.runner and _is_direct(layer, inputs, scalars, given):
            library = library_of_tensor((*inputs, *given)[0])
            results = layer.runner.run(args, given, shape, library)
            if given:  # Autograd must learn that a tensor which it saved has changed.
                torch.autograd.graph.increment_version(given)
            return results
        layer.signature.check_scalars([0 if isinstance(s, torch.Tensor) else s for s in scalars])
        pairs = zip(scalars, layer.are_floats, strict=True)
        scalars = [
            s if is_float or isinstance(s, torch.Tensor) else int(s) for s, is_float in pairs
        ]
        shape = list(layer.signature.shapes(shape)) if _is_concrete(shape) else shape
    if not given:
        return _through_the_operator(layer, inputs, scalars, shape)
    if torch.is_grad_enabled() and any(
        isinstance(a, torch.Tensor) and a.requires_grad for a in args
    ):
        raise TypeError("a call with out= would lose the gradient; leave out= out, or use no_grad")
    results = _through_the_operator(layer, inputs, scalars, [tuple(each.shape) for each in given])
    for each, result in zip(given, results, strict=True):
        if each.dtype != result.dtype:
            raise TypeError(f"out holds {each.dtype}; give a tensor of {result.dtype}")
        each.copy_(result)
    return given


def _is_direct(
    layer: Layer, inputs: Sequence[Any], scalars: Sequence[Any], given: Sequence[Any]
) -> bool:
    """Returns whether nothing needs the operator, whose dispatch takes longer than a launch."""
    state = torch._C
    if state._is_any_autocast_enabled() or state._len_torch_dispatch_stack():
        return False
    if state._are_functorch_transforms_active() or state._get_tracing_state():
        return False
    if forward_ad._current_level >= 0:
        return False
    is_recording = torch.is_grad_enabled()
    for tensor in inputs:
        if type(tensor) not in _ORDINARY or (is_recording and tensor.requires_grad):
            return False
        if tensor.is_meta or not tensor.numel():
            return False
        if is_channels_last(tensor) and not given and not layer.has_own_strides:
            return False
    return all(not isinstance(scalar, torch.Tensor) for scalar in scalars)


def _is_concrete(shape: Any) -> bool:
    if isinstance(shape, tuple | list):
        return all(map(_is_concrete, shape))
    return not isinstance(shape, torch.SymInt)


def _through_the_operator(
    layer: Layer, inputs: Sequence[Any], scalars: Sequence[Any], shape: Any
) -> Sequence[Any]:
    tensors, positions, integers, reals = list(inputs), [], [], []
    for n, scalar in enumerate(scalars):
        if isinstance(scalar, torch.Tensor):
            tensors.append(scalar)
            positions.append(n)
        elif layer.are_floats[n]:
            reals.append(float(scalar))
        else:
            integers.append(scalar + 0)  # This makes a bool an int, and keeps a size symbolic.
    extents = _extents(layer, shape)
    results: Sequence[Any] = torch.ops.autoschedule.call(
        layer.key, tensors, positions, integers, reals, extents
    )
    return results


def _extents(layer: Layer, shape: Any) -> list[Any]:
    """Returns the outputs' shapes as one flat list."""
    if shape is not None and not isinstance(shape, (tuple, list)):
        shape = (shape,)
    is_each = shape is not None and any(s is None or isinstance(s, (tuple, list)) for s in shape)
    extents: list[Any] = []
    for n, each in enumerate(shape if is_each else [shape] * len(layer.ranks)):
        if each is not None and len(each) != layer.ranks[n]:
            name = layer.signature.outputs[n].name
            raise ValueError(f"{name} has the shape {each}; give {layer.ranks[n]} axes")
        extents += [UNKNOWN] * layer.ranks[n] if each is None else list(each)
    return extents
