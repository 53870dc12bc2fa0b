"""The defects of Halide, LLVM and the drivers that the scheduler works round.

Each workaround asks whether its quirk `applies`, so searching for a name finds all of its code.
tests/backends/test_quirks.py turns each one off and expects the defect, so it fails once that is
mended. It also lists the few that have no reproducer.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from autoschedule.backends.backend import BACKENDS, Backend

IGNORED: set[Quirk] = set()
_IN_C = tuple(name for name, backend in BACKENDS.items() if backend.prints_source)
_SHADERS = ("vulkan", "d3d12compute", "webgpu")


class Quirk(NamedTuple):
    defect: str
    backends: Collection[str] = tuple(BACKENDS)
    halide: range = range(21, 22)  # It has been seen in these major versions.
    upstream: str = ""

    def applies(self, backend: Backend | None = None) -> bool:
        return (backend is None or backend.name in self.backends) and self not in IGNORED


# These give wrong results.
RACY_SWAP = Quirk("An atomic update other than an add loads the old value twice, and can be lost.")
OPENCL_ATOMICS = Quirk("Atomics on floats or in shared memory are miscompiled.", ("opencl",))
BRANCHED_BARRIER = Quirk("PoCL miscompiles a barrier in a branch that all take.", ("opencl",))
HEAP_ARRAYS = Quirk("A thread's array whose size varies goes to the heap, and is indexed wrongly.")
SHARED_REUSE = Quirk("Shared space that is reused for wider elements is rounded down.")
SHARED_VECTORS = Quirk("Shared buffers are moved, but keep their vectors' old alignment.")
HINTED_PARTITION = Quirk("A guard that is partitioned with a boundary condition stalls or errs.")
LIFTED_PREDICATE = Quirk("An expression that is lifted out of a predicate is no longer narrowed.")
LIFTED_MASK = Quirk("A predicate's read of an input is lifted above the guard of a split's tail.")
UNLIMITED_VAR = Quirk("A tail's guard limits the Var in a predicate only after a rename.")
NEGATIVE_ROOT = Quirk("The bounds of a root or a logarithm are NaN if its operand may be negative.")
LOOSE_QUOTIENT = Quirk("The clamp round a quotient with a varying divisor may be dropped.")
KERNEL_NAMESAKES = Quirk("Two Funcs whose names are alike in C get kernels of one name.")
INVERTED_BOOL = Quirk("The inverse of a bool is printed with C's ~, and is always true.", _IN_C)
SCRAMBLED_BUFFER = Quirk("An embedded Buffer is serialized by its strides, and read back without.")
REUSED_NAMES = Quirk("Deserializing does not wind on the counters from which new names are made.")
STALE_EXTERN_INPUT = Quirk("An extern stage's input is not copied back from the device.")
FALSE_SATURATION = Quirk("rfactor takes some integer selects for saturating sums.")
CHAINED_SUMS = Quirk("rfactor has a false pattern for a Tuple in which one sum feeds another.")
EMPTY_ARGMAX = Quirk("rfactor starts each part of an argmax at index zero, which can win a tie.")
FACTORED_PREDICATE = Quirk("After an rfactor, a predicate no longer narrows the inputs' bounds.")
LOGICAL_SHIFT = Quirk("A signed shift brings in zeros, which spoils quotients too.", ("vulkan",))
UNSIGNED_LOOP = Quirk("A loop of a negative extent runs for billions of steps.", ("vulkan",))
ZERO_DIVISOR = Quirk("An unsigned quotient by zero is not zero.", _SHADERS)
FLOAT_REMAINDER = Quirk("The remainder of a float has the sign of the dividend.", _SHADERS)
FLOAT_LERP = Quirk("A lerp of integers is worked out in floats, and rounds otherwise.", ("vulkan",))
UNWRAPPED_INTEGERS = Quirk("Integers of 8 and 16 bits do not wrap round.", ("webgpu",))
FINITE_INFINITY = Quirk("An infinite constant is printed as the number in its bits.", ("webgpu",))
WORDS_OF_SHARED = Quirk(
    "A narrow element of shared memory takes 32 bits, but is counted at its own size.",
    ("d3d12compute", "webgpu"),
)
UNROUNDED_SIZES = Quirk(
    "The runtime's buffers overlap unless the driver rounds their sizes up to their alignment.",
    ("vulkan",),
    upstream="https://github.com/halide/Halide/issues/8868",
)

# These abort Halide, LLVM or the driver.
FUSED_START = Quirk("Skipping stages confuses two variables of a fused loop that was not renamed.")
EMPTY_BUFFER = Quirk("A device buffer of no bytes aborts the run.")
MEMOIZED_INPUT = Quirk("A kernel cannot be handed a memoized Func.")
OVERLAP_TEST = Quirk("A member's test for overlap is not seen to be the same as the root's.")
PARTLY_KNOWN = Quirk("A member keeps its fast path elsewhere if a part of its condition is known.")
COPIED_ARRAYS = Quirk("Lowering fails on two copies of an array whose size is not yet simplified.")
RESAMPLED_ARRAY = Quirk("Lowering fails on an array whose size varies from point to point.")
SELECTED_ARRAY = Quirk("Lowering fails on an array whose size a select's condition narrows.")
NARROWED_SUMS = Quirk("Lowering fails on a producer's sums whose number a where narrows.")
GUARDED_FUSION = Quirk("A fused loop's variable is declared twice under a guard and a predicate.")
SHIFTED_ARRAY = Quirk("The ends of a tile that shifts within constant bounds may not cancel.")
SHIFTED_ARRAY_CHECK = Quirk("The check of such a tile's array is printed into the kernel.", _IN_C)
BYTE_SHUFFLES = Quirk(
    "LLVM joins bytes from several words into a shuffle, and fails an assertion about it.",
    ("cuda",),
    upstream="https://github.com/llvm/llvm-project/issues/148261",
)
NESTED_SCOPES = Quirk("Each array nests a scope in the source, past the compilers' limit.", _IN_C)
EMPTY_KERNEL = Quirk("A kernel that is left with no argument does not compile.", _IN_C)
BIT_COUNTS = Quirk("The counts of bits and extract_bits cannot be printed.", _IN_C)
CANCELLED_VAR = Quirk("A split loop is cut short where its Var cancels out of a comparison.")
BFLOAT_ARITHMETIC = Quirk("Arithmetic on bfloat16 does not compile for a GPU.")
BROKEN_COMMENT = Quirk("A Func's name is printed in a comment, which it may break.")
STRICT_RUNTIME = Quirk("The runtime cannot be compiled by itself under strict_float.")
DEEP_RECURSION = Quirk("The serializer overflows a usual stack on a sum that Halide compiles.")
IDLE_GUARD = Quirk("The size of a thread's array may be lost under a guard that never fails.")
SHADER_BOOLS = Quirk("A bool cannot be loaded, passed, compared or be a constant.", _SHADERS)
LONG_GRID = Quirk("A launch may have more blocks along its first axis than is allowed.", _SHADERS)
DEEP_BRANCHES = Quirk("The guards of unrolled steps nest deeper than WGSL allows.", ("webgpu",))
TYPES_OF_SHARED = Quirk("Each type in shared memory is given the size of them all.", _SHADERS)

# This one is slow at every run.
REBUILT_KERNEL = Quirk("Shared memory of no constant size costs a compile a launch.", ("vulkan",))

# These take minutes to compile.
TANGLED_BOUNDS = Quirk("The bounds of nested products of Vars grow exponentially.")
SPACED_TAPS = Quirk("Each tap's range is clamped by itself, and their union is slow to simplify.")
MANY_ADDRESSES = Quirk("LLVM is slow to step hundreds of addresses through a loop.")
BRANCHING_STEPS = Quirk("LLVM multiplies out the unrolled steps of a second-order recurrence.")
