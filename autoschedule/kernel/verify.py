"""Refuses a loop tree that breaks a limit of the device, or that would meet a known defect."""

from __future__ import annotations

import math
from collections.abc import Callable

from autoschedule.analysis.atomics import is_native
from autoschedule.analysis.dag import StageDag
from autoschedule.analysis.index_sets import Shape
from autoschedule.analysis.summary import loops_of
from autoschedule.backends import quirks
from autoschedule.backends.quirks import Quirk
from autoschedule.devices.device import Device
from autoschedule.errors import IllegalError
from autoschedule.ir.graph import Stage
from autoschedule.kernel.byte_shuffles import shuffles_bytes
from autoschedule.kernel.groups import nonempty_conditions
from autoschedule.kernel.tangles import is_tangled, may_be_untangled, shares_a_quotient
from autoschedule.kernel.tree import OUTSIDE, Body, Kernel

TOO_MUCH_SHARED = "it needs too much shared memory"
LOOSE_BOUNDS = 1.25  # Halide's own bounds on a buffer that varies can be this much above ours.
_DEEPEST_THREADS = 64  # A block's third axis is no longer than this.
_BLOCK_REGISTERS = 1 << 15  # Every CUDA device gives a block at least so many.
_MANY_ADDRESSES = 256
_FEW_TAPS = 7

_Check = Callable[[StageDag, Kernel], object]
_REFUSALS: list[tuple[Quirk, str, _Check]] = []


def verify(dag: StageDag, kernel: Kernel, device: Device) -> None:
    threaded = [threads for _, threads in kernel.root.lanes]
    if len(threaded) > 3 or (len(threaded) == 3 and threaded[2] > _DEEPEST_THREADS):
        raise IllegalError("its threads span too many dimensions")
    if kernel.threads > device.max_threads:
        raise IllegalError("it has too many threads")
    if kernel.needs_passes and not (device.raises_registers and kernel.axes):
        raise IllegalError("it needs a lowering pass that this build does not run")
    if kernel.staging and not device.skips_barriers:
        raise IllegalError("a barrier would stand between the steps of its sum")
    if kernel.staging and not kernel.registers:  # A raised cap is what asks for our passes.
        raise IllegalError("its sums would not stay in registers")
    if -(-kernel.threads // 128) * 128 * kernel.registers > _BLOCK_REGISTERS:
        raise IllegalError("it takes too many registers")
    if most_shared_bytes(kernel) > device.max_shared_bytes:
        raise IllegalError(TOO_MUCH_SHARED)
    if sum([len(dag.nodes[func].func.types) for func in kernel.buffers]) > device.max_buffers:
        raise IllegalError("it takes too many buffers")
    for nest in kernel.nests[:-1]:
        node = dag.nodes[nest.stage[0]]
        # Halide puts all the stages of a Func under one condition.
        if nest.stage[1] and not device.skips_barriers:
            raise IllegalError(f"a barrier would stand between the stages of {node.func.label}")
        turns_serial = kernel.falls_back and nest.atomic and not is_native(dag, node, nest.stage[1])
        if turns_serial and nest.body.arrays:
            raise IllegalError("off the fast path, its threads would hold too much")
    if quirks.NESTED_SCOPES.applies(device.backend):
        counts = ((n.body.inline_arrays + len(n.body.arrays)) * n.batch for n in kernel.nests)
        if max(counts) > device.backend.most_arrays:
            raise IllegalError("a thread would compute too many reductions")
    for quirk, reason, check in _REFUSALS:
        if quirk.applies(device.backend) and check(dag, kernel):
            raise IllegalError(reason)


def most_shared_bytes(kernel: Kernel) -> float:
    return sum([b.bytes * (LOOSE_BOUNDS if b.varying else 1) for b in kernel.shared.values()])


def specializes_members(kernel: Kernel) -> bool:
    """Whether some Func inside the kernel has a schedule of its own for the fast path."""
    return any(array.lanes > 1 for array in kernel.arrays) or _has_fast_nests(kernel)


def hides_array_sizes(dag: StageDag, kernel: Kernel) -> bool:
    """Says whether Halide may fail to see that the kernel's arrays have constant sizes.

    It works out an intermediate's region before any fast path's test, so a width that the test
    pins is still a variable in the shared stages.
    """
    is_pinned = any(a.conditions and a.alignment == 0 and a.unroll > 1 for a in kernel.axes)
    is_pinned &= not dag.nodes[kernel.root.stage[0]].is_buffer
    is_pinned &= any(nest.body.arrays for nest in kernel.nests[:-1])
    return is_pinned or any([axis.hides_array_sizes for axis in kernel.axes])


def has_spaced_taps(body: Body) -> int:
    """Returns a bit for each loop along which many taps with gaps between them meet a boundary."""
    found = 0
    for at in (at for access in body.loads for at in access.indices) if body.has_edges else ():
        is_many = at.shape == Shape.CLAMPED and len(at.taps) > _FEW_TAPS
        if is_many and max(at.taps) - min(at.taps) >= len(at.taps):
            found |= at.loops
    return found


def _has_fast_nests(kernel: Kernel) -> bool:
    is_unrolled = any([nest.unrolls_only_if_fast for nest in kernel.nests[:-1]])
    return is_unrolled or kernel.falls_back or bool(kernel.staging)


def _is_looped(kernel: Kernel) -> bool:
    return any([axis.serial > 1 or axis.whole for axis in kernel.axes])


def _refusal(quirk: Quirk, reason: str) -> Callable[[_Check], None]:
    return lambda check: _REFUSALS.append((quirk, reason, check))


@_refusal(quirks.TANGLED_BOUNDS, "its indices would be too involved")
def _tangles(dag: StageDag, kernel: Kernel) -> object:
    is_looped = is_tangled(dag, kernel.group) and _is_looped(kernel)
    return is_looped or may_be_untangled(dag, kernel.group)


@_refusal(quirks.LOOSE_QUOTIENT, TOO_MUCH_SHARED)
def _loose_quotient(dag: StageDag, kernel: Kernel) -> object:
    return kernel.shared and shares_a_quotient(dag, kernel.group)


@_refusal(quirks.SHARED_REUSE, "a scalar in shared memory cannot be padded")
def _narrow_scalar(dag: StageDag, kernel: Kernel) -> object:
    nodes = [dag.nodes[func] for func in kernel.shared]
    sizes = [kind.bytes for node in nodes if not node.extents for kind in node.func.types]
    return sizes and min(sizes) < max([node.element_bytes for node in nodes])


@_refusal(quirks.TYPES_OF_SHARED, "its shared memory would hold several types")
def _several_shared_types(dag: StageDag, kernel: Kernel) -> object:
    return len({kind for func in kernel.shared for kind in dag.nodes[func].func.types}) > 1


@_refusal(quirks.WORDS_OF_SHARED, "its shared memory would hold a narrow type")
def _narrow_shared_type(dag: StageDag, kernel: Kernel) -> object:
    return any(kind.bits < 32 for func in kernel.shared for kind in dag.nodes[func].func.types)


@_refusal(quirks.SPACED_TAPS, "its input's bounds would be too involved")
def _spaced_taps(dag: StageDag, kernel: Kernel) -> object:
    """Halide copes only with a range that starts and ends plainly."""
    if kernel.shared:
        return any([has_spaced_taps(nest.body) for nest in kernel.nests])
    spaced = has_spaced_taps(kernel.root.body)
    return spaced and any(axis.grain > 1 and spaced >> axis.loop & 1 for axis in kernel.axes)


@_refusal(quirks.COPIED_ARRAYS, "it would hold a Func in several unrolled steps")
def _copied_arrays(dag: StageDag, kernel: Kernel) -> object:
    """Halide is slow to see an array's size in a tile that shifts within constant bounds. Guarded
    steps also nest their copies of a reduction, whose size is a formula in a short last round."""
    for nest in kernel.nests if kernel.arrays else ():
        body, is_short = nest.body, nest.tiles % nest.threads
        inside = (array for array in body.arrays if array.level != OUTSIDE)
        for array in (a for a in inside if body.levels[a.level].batch > 1):
            is_nested = is_short and not array.readers and math.prod(array.extents) > 1
            if is_nested or any(axis.shifts_in_constant_bounds for axis in kernel.axes):
                return True
    return False


@_refusal(quirks.GUARDED_FUSION, "its threads would hold a Func under a guard and a predicate")
def _guarded_fusion(dag: StageDag, kernel: Kernel) -> object:
    for nest in kernel.nests[:-1]:
        is_held = nest.body.arrays and dag.nodes[nest.stage[0]].is_predicated(nest.stage[1])
        if is_held and len(nest.lanes) > 1 and any(a.varying and a.threads > 1 for a in nest.axes):
            return True
    return False


@_refusal(quirks.SELECTED_ARRAY, "a thread would hold partial results that a tail's guard narrows")
def _guarded_partials(dag: StageDag, kernel: Kernel) -> object:
    """Only a cyclic split has a guard that depends on which part a thread takes."""
    held = {array.func for array in kernel.arrays}
    for node in (dag.nodes[func] for func, _ in kernel.group.stages(dag)):
        cuts = node.partial.cuts if node.partial and node.partial.merges else ()
        if any(cut.kind == "cyclic" for cut in cuts):
            sources = (dag.nodes[source] for source, _ in node.reads[1])
            fused = (n for n in sources if n.index not in (*kernel.shared, *kernel.buffers))
            if any(each.wrapped.index in held for each in fused):
                return True
    return False


@_refusal(quirks.PARTLY_KNOWN, "a part of its fast path's condition would be known elsewhere")
def _partly_known(dag: StageDag, kernel: Kernel) -> object:
    """Halide learns such a part from a path for an empty reduction, or from checking a bound()."""
    if not (kernel.conditions and _has_fast_nests(kernel)):
        return False
    computed = (*kernel.shared, *(array.func for array in kernel.arrays))
    is_bounded = any(any(dag.nodes[func].fixed_by_user) for func in computed)
    return is_bounded or nonempty_conditions(dag, kernel.group)


@_refusal(quirks.MANY_ADDRESSES, "one step of its loop would load from too many addresses")
def _many_addresses(dag: StageDag, kernel: Kernel) -> object:
    body, is_looped = kernel.root.body, _is_looped(kernel)
    for access in (each for each in body.loads if each.func not in kernel.group.staged):
        steps = body.levels[access.level].batch if access.level != OUTSIDE else int(is_looped)
        if access.points * steps >= _MANY_ADDRESSES and (access.copies > access.paths or steps > 1):
            return True
    return False


@_refusal(quirks.BYTE_SHUFFLES, "its threads would shuffle bytes")
def _byte_shuffles(dag: StageDag, kernel: Kernel) -> object:
    has_bytes = any([dag.nodes[func].has_bytes for func in (*kernel.buffers, *kernel.shared)])
    return has_bytes and any(shuffles_bytes(dag, kernel, nest) for nest in kernel.nests)


@_refusal(quirks.SHIFTED_ARRAY_CHECK, "it might need a check of an array's size in C source")
def _shifted_array(dag: StageDag, kernel: Kernel) -> object:
    copies = (array.readers or dag.nodes[array.func].is_pure for array in kernel.arrays)
    return any(copies) and hides_array_sizes(dag, kernel)


@_refusal(quirks.EMPTY_KERNEL, "it would have nothing to do while its reductions are empty")
def _empty_kernel(dag: StageDag, kernel: Kernel) -> object:
    root, stage = dag.nodes[kernel.root.stage[0]], kernel.root.stage[1]
    members = (*kernel.shared, *(array.func for array in kernel.arrays))
    may_idle = stage in root.with_tail or root.skips[stage]
    return may_idle and any(skips for member in members for skips in dag.nodes[member].skips)


@_refusal(quirks.NARROWED_SUMS, "a where() would vary the size of a thread's sums")
def _narrowed_sums(dag: StageDag, kernel: Kernel) -> object:
    held = (dag.nodes[array.func] for array in kernel.arrays if math.prod(array.extents) > 1)
    if not (sums := {node.origin(0)[0].id for node in held if not node.is_pure}):
        return False
    origins = (dag.nodes[func].origin(stage) for func, stage in kernel.group.stages(dag))
    skipping = {own.id for own, n in origins if _tests_a_var(dag.graph.funcs[own.id].stages[n])}
    return any(skipping - {func} for func in sums)


def _tests_a_var(stage: Stage) -> bool:
    tested = loops_of(stage.predicate) if stage.predicate else ()
    return any(stage.loops[loop].dim is not None for loop in tested)
